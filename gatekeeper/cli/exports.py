"""Reading an export of the log, however it was saved on its way to the auditor."""

import codecs
import contextlib
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gatekeeper.rules import chain, exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.verify import Verifier
from gatekeeper.rules.views import Checkpoint

LINE_CHARS = 64 * 1024 * 1024
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError)

Line = tuple[int, Any]


class Damaged(BadInput):
    """The file's compression or encoding breaks off."""


def read(path: Path) -> Iterator[Line]:
    """Each line that is not blank, with its number: parsed, or the `BadInput` that it gave."""
    number = 0
    try:
        with _open(path) as text:
            for number, line in enumerate(iter(lambda: text.readline(LINE_CHARS), ""), 1):
                if len(line) == LINE_CHARS:
                    yield number, BadInput("No record is as long as that.")
                    return
                if line := line.lstrip("\ufeff").strip():
                    yield number, _parsed(line)
    except _DAMAGE:
        yield number + 1, Damaged("The file is damaged or cut off here.")


def verify(lines: Iterable[Line], verifier: Verifier, path: Path) -> None:
    ended = recognised = False
    for number, entry in lines:
        if ended:
            verifier.problem(f"Line {number} comes after the checkpoint that ends the export.")
        ended = _is_checkpoint(entry)
        recognised |= ended or isinstance(entry, Damaged) or _is_record(entry)
        if isinstance(entry, BadInput):
            verifier.problem(f"Line {number} is not a record. {entry.message}")
        elif ended:
            verifier.checkpoint(entry["checkpoint"])
        else:
            verifier.record(entry)
    if not recognised:
        raise BadInput(
            f"{path}: this is not an export, which has one JSON record on each line. "
            "Give the file that `gatekeeper log export` wrote."
        )
    if not ended:
        verifier.problem(
            "The export does not end with its checkpoint: it was cut off or added to, "
            "or the gate would not sign it."
        )


def last_checkpoint(path: Path) -> Checkpoint:
    """From an export, or from what `log checkpoint` or the API gave, on one line or several."""
    last = None
    for _, entry in read(path):
        last = entry
    if isinstance(last, BadInput) and path.is_file():
        with contextlib.suppress(*_DAMAGE), _open(path) as text:
            last = _parsed(text.read(LINE_CHARS))
    checkpoint = chain.read_checkpoint(
        last["checkpoint"] if last and _is_checkpoint(last) else last
    )
    if checkpoint is None:
        raise BadInput(
            f"{path}: this does not end with a checkpoint. "
            "Give what `gatekeeper log checkpoint` or `log export` wrote."
        )
    return checkpoint


def _is_record(entry: Any) -> bool:
    return isinstance(entry, dict) and "seq" in entry


def _is_checkpoint(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() == {"checkpoint"}


def _parsed(text: str) -> Any:
    try:
        return exact.parse(text)
    except BadInput as error:
        return error


@contextlib.contextmanager
def _open(path: Path) -> Iterator[io.TextIOWrapper]:
    with open(sys.stdin.fileno() if str(path) == "-" else path, "rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        # A byte that is not text is an edit, which is kept for the record's hash to show.
        if stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            yield io.TextIOWrapper(stream, "utf-16", errors="surrogatepass")
        else:
            yield io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape")
