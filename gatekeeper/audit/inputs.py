"""Which files are read. One that is named always is, and one that is passed over is named."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from gatekeeper.monitor.event import Problem
from gatekeeper.rules.text import visible

STDIN = "-"

_PAPER = re.compile(
    r"(readme|licen[cs]e|copying|notice|authors|changelog|makefile|dockerfile)"
    r"(-(mit|apache|bsd))?(\.txt)?",
    re.IGNORECASE,
)
# Nothing here can be a log in a format that is read. Any other file is tried.
_NO_LOGS = {
    f".{suffix}": what
    for what, suffixes in {
        "configuration": "yaml yml toml ini",
        "documentation": "md rst html pdf",
        "a program": "py pyc sh js ts",
        "a picture": "png jpg jpeg gif svg",
        "a key": "key pub pem",
        "a database": "db db-wal db-shm lock",
    }.items()
    for suffix in suffixes.split()
}


class Skipped(Struct, frozen=True):
    file: str
    reason: str


def find(names: Iterable[str]) -> Iterator[str | Skipped | Problem]:
    """The files to read, in the order given, with each directory's sorted by name."""
    seen: set[Path] = set()
    for name in dict.fromkeys(names):
        if name != STDIN and Path(name).is_dir():
            yield from _walk(Path(name), seen)
        else:
            yield name


def shown(name: str) -> str:
    """A file's name may hold control characters, or bytes that are no text."""
    return "stdin" if name == STDIN else visible(name)


def unreadable(name: str, error: OSError) -> Problem:
    return Problem(shown(name), 0, f"This cannot be read: {error.strerror or error}.")


def _walk(top: Path, seen: set[Path]) -> Iterator[str | Skipped | Problem]:
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            if path != top and (reason := _why_no_log(path)):
                yield Skipped(shown(str(path)), reason)
            elif not path.is_dir():
                yield str(path.absolute() if str(path) == STDIN else path)
            elif (real := path.resolve()) not in seen:  # a link may lead back up
                seen.add(real)
                waiting += sorted(path.iterdir(), reverse=True)
        except OSError as error:
            yield unreadable(str(path), error)


def _why_no_log(path: Path) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    if path.is_dir():
        return None
    if path.exists() and not path.is_file():
        return "a pipe, socket or device"
    return "documentation" if _PAPER.fullmatch(path.name) else _NO_LOGS.get(path.suffix.lower())
