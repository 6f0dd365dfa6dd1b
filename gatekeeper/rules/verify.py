"""Checking a log, one record at a time, and saying what that does and does not prove."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from gatekeeper.rules import chain, exact
from gatekeeper.rules.text import counted, visible
from gatekeeper.rules.views import Checkpoint

_MOST_PROBLEMS = 20
_WORD_BITS = 4_096
_FIELDS = {*chain.HASHED, *chain.BESIDE}


@dataclass
class Verification:
    ok: bool = True
    records: int = 0
    checkpoints: int = 0
    erased: int = 0
    signed_through: int = 0
    problems: list[str] = field(default_factory=list)
    proven: list[str] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)


class Blanks:
    """The records without their content that no `erased` record has named yet, at a bit each."""

    def __init__(self) -> None:
        self.erased = 0
        self._words: dict[int, int] = {}

    def see(self, entry: exact.Args) -> bool:
        """Whether this record is blank."""
        data = entry["data"]
        named = data.get("records") if entry["type"] == "erased" and type(data) is dict else None
        for seq in named if isinstance(named, list) else ():
            word, bit = divmod(seq, _WORD_BITS) if type(seq) is int else (-1, 0)
            if self._words.get(word, 0) >> bit & 1:
                self.erased += 1
                if left := self._words.pop(word) ^ 1 << bit:
                    self._words[word] = left
        if entry["content_digest"] is None or (entry["salt"], entry["content"]) != (None, None):
            return False
        word, bit = divmod(entry["seq"], _WORD_BITS)
        self._words[word] = self._words.get(word, 0) | 1 << bit
        return True

    def __bool__(self) -> bool:
        return bool(self._words)

    def __iter__(self) -> Iterator[int]:
        for word, bits in sorted(self._words.items()):
            yield from (word * _WORD_BITS + bit for bit in range(_WORD_BITS) if bits >> bit & 1)


class Verifier:
    """`keys` are trusted public keys, in hex. `pinned` are checkpoints that were kept elsewhere."""

    def __init__(self, keys: Collection[str] = (), *pinned: Checkpoint) -> None:
        self._keys, self._blanks = keys, Blanks()
        self._awaited = sorted(pinned, key=lambda checkpoint: -checkpoint.seq)
        self._pinned = self._awaited[0] if pinned else None
        self._seq, self._hash = 0, chain.GENESIS
        self._signed: Checkpoint | None = None
        self._expected: set[tuple[int, str]] = set()
        self._result = Verification()

    def record(self, entry: Any) -> None:
        self._result.records += 1
        if not isinstance(entry, dict) or entry.keys() - {"checkpoint"} != _FIELDS:
            return self.problem(f"What follows record {self._seq} is not a log record.")
        seq = entry["seq"]
        if type(seq) is not int:
            return self.problem(f"The record after {self._seq} has no number.")
        if seq != self._seq + 1:
            self.problem(
                f"Record {seq} is where record {self._seq + 1} should be: "
                "records were dropped, repeated or reordered."
            )
        elif entry["prev"] != self._hash:
            self.problem(f"Record {seq} does not follow from the one before: one was replaced.")
        blank = self._blanks.see(entry)
        if not (_hash_intact(entry) and (blank or chain.content_intact(entry))):
            self.problem(f"Record {seq} was edited.")
        self._seq, self._hash = seq, entry["hash"]
        self._expected.discard((seq, str(self._hash)))
        if "checkpoint" in entry:
            self.checkpoint(entry["checkpoint"])
        while self._awaited and self._awaited[-1].seq <= seq:
            pinned = self._awaited.pop()
            self._check(pinned, f"The checkpoint that you gave for record {pinned.seq}")
        return None

    def checkpoint(self, given: Any) -> None:
        """A checkpoint for the record just read."""
        checkpoint = chain.read_checkpoint(given)
        if checkpoint is None:
            self.problem(f"The checkpoint after record {self._seq} is malformed.")
        elif checkpoint != self._signed or checkpoint.seq != self._seq:
            self._result.checkpoints += 1
            self._check(checkpoint, f"The checkpoint of record {checkpoint.seq}")

    def expect(self, seq: int, hash_: str) -> None:
        """A record that the database says its log holds. Call this before the first `record`."""
        if seq:
            self._expected.add((seq, hash_))

    def problem(self, text: str) -> None:
        problems = self._result.problems
        if len(problems) <= _MOST_PROBLEMS:
            problems.append(text if len(problems) < _MOST_PROBLEMS else "There are more.")

    def finish(self) -> Verification:
        result = self._result
        for seq in sorted({visible(str(seq), 20) for seq, _ in self._expected}):
            self.problem(f"The database expects a record {seq} that was cut off or replaced.")
        if self._awaited:
            self.problem(
                f"The checkpoint that you gave covers record {self._awaited[0].seq}, which is "
                f"gone: the log ends at record {self._seq}."
            )
        for blank in islice(self._blanks, _MOST_PROBLEMS + 1):
            self.problem(f"Record {blank} has lost its content, and no erasure accounts for it.")
        result.erased = self._blanks.erased
        if self._keys and not self._signed and not result.problems:
            self.problem("Nothing in this log is signed, so the key proves none of it.")
        result.ok = not result.problems
        if result.ok:
            result.signed_through = self._signed.seq if self._signed else 0
            result.proven, result.unproven = list(self._proven()), list(self._unproven())
        return result

    def _proven(self) -> Iterator[str]:
        if self._keys and self._signed:
            time = visible(self._signed.time, 40)
            yield f"Records 1 to {self._signed.seq} are as your key signed them at {time}."
        if self._pinned:
            yield f"Records 1 to {self._pinned.seq} are as they were at the checkpoint you gave."

    def _unproven(self) -> Iterator[str]:
        kept = self._pinned.seq if self._pinned else 0
        if not self._keys and (kept < self._seq or not kept):
            what = f"all after record {kept}" if kept else "the whole log"
            yield (
                f"Who signed it. Without --key, {what} could have been rewritten "
                "and signed with another key."
            )
        if kept:
            yield f"That nothing after record {kept} was cut off, or replaced and signed anew."
        else:
            yield (
                "That its end is all there. Without --checkpoint, the newest records and their "
                "checkpoints could have been cut off, or replaced and signed anew."
            )
        if erased := self._result.erased:
            yield f"What {counted(erased, 'erased record')} said. Each erasure is in the log."
        if unsigned := self._seq - self._result.signed_through:
            last, them = ("record", "it") if unsigned == 1 else (f"{unsigned:,} records", "them")
            yield (
                f"The last {last}, which no checkpoint covers. Whoever can write the database "
                f"could have forged {them}. A running gate signs within seconds."
            )

    def _check(self, checkpoint: Checkpoint, name: str) -> None:
        if checkpoint.format != chain.FORMAT:
            self.problem(f"{name} is of format {checkpoint.format}. Upgrade Gatekeeper to read it.")
        elif not chain.signed(checkpoint):
            self.problem(f"{name} has a false signature.")
        elif self._keys and checkpoint.key not in self._keys:
            self.problem(f"{name} was signed by a key that you did not give.")
        elif (checkpoint.seq, checkpoint.hash) != (self._seq, self._hash):
            self.problem(f"{name} does not match the log: records were cut off or rewritten.")
        else:
            self._signed = checkpoint


def _hash_intact(entry: exact.Args) -> bool:
    try:
        return bool(chain.hash_of(entry) == entry["hash"])
    except (UnicodeError, RecursionError):
        return False
