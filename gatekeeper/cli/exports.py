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

import msgspec

from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.verify import Verifier
from gatekeeper.rules.views import Checkpoint

LINE_CHARS = 64 * 1024 * 1024

Line = tuple[int, Any]


def read(path: Path) -> Iterator[Line]:
    """Each line that is not blank, with its number: parsed, or the `BadInput` that it gave."""
    with _open(path) as text:
        try:
            for number, line in enumerate(iter(lambda: text.readline(LINE_CHARS), ""), 1):
                if len(line) == LINE_CHARS:
                    raise BadInput(f"{path}:{number}: no record is as long as this line.")
                if line := line.lstrip("\ufeff").strip():
                    yield number, _parsed(line)
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError):
            raise BadInput(f"{path}: this file is damaged or incomplete. Copy it again.") from None


def verify(lines: Iterable[Line], verifier: Verifier, path: Path) -> None:
    ended = recognised = False
    for number, entry in lines:
        ended = _is_checkpoint(entry)
        recognised |= ended or (isinstance(entry, dict) and "seq" in entry)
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
        verifier.problem("The export does not end with its checkpoint: it was cut off or added to.")


def last_checkpoint(path: Path) -> Checkpoint:
    """From an export, or from what `log checkpoint` or the API gave, on one line or several."""
    last = None
    for _, entry in read(path):
        last = entry
    if isinstance(last, BadInput) and path.is_file() and path.stat().st_size < LINE_CHARS:
        with _open(path) as text:
            last = _parsed(text.read())
    try:
        return msgspec.convert(
            last["checkpoint"] if last and _is_checkpoint(last) else last, Checkpoint
        )
    except msgspec.ValidationError:
        raise BadInput(
            f"{path}: this does not end with a checkpoint. "
            "Give what `gatekeeper log checkpoint` or `log export` wrote."
        ) from None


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
        try:
            utf16 = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            utf16 = False  # reading will meet the same fault, and report it
        # A byte that is not text is an edit, which the record's hash will show.
        yield io.TextIOWrapper(stream, "utf-16" if utf16 else "utf-8-sig", errors="replace")
