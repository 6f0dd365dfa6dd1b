"""Printing. Data goes to stdout and chatter to stderr, and an agent's text stays text."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import msgspec
import typer

from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput, GatekeeperError
from gatekeeper.rules.text import is_visible

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.progress import Progress

T = TypeVar("T")

_BEYOND_ASCII = re.compile(r"[^\n -~]")


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    # In a pipe nothing is wrapped, so that grep sees whole lines.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def draw(renderable: "RenderableType", *, stderr: bool = False) -> None:
    """Print it without the spaces that Rich pads each line with."""
    screen = console(stderr=stderr)
    with screen.capture() as drawn:
        screen.print(renderable)
    lines = [line.rstrip(" ") for line in drawn.get().splitlines()]
    print(*lines, sep="\n", file=screen.file)


def say(message: str) -> None:
    """Chatter."""
    _print_words(message, sys.stderr)


def report(message: str) -> None:
    """What a command did."""
    _print_words(message, sys.stdout)


def done(data: Any, words: str, *, json: bool) -> None:
    """What a command did, for a program or for a person."""
    if json:
        print(as_json(data))
    else:
        report(words)


def _print_words(message: str, stream: TextIO) -> None:
    """A terminal would break a line in the middle of a word, or of an id."""
    if stream.isatty():
        width = shutil.get_terminal_size().columns
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        message = "\n".join(map(wrapper.fill, message.splitlines()))
    print(message, file=stream)


def as_json(value: Any) -> str:
    """Indented and exact, with every character that could hide something escaped."""
    text = msgspec.json.format(exact.dumps(value), indent=2).decode()
    return _BEYOND_ASCII.sub(lambda c: c[0] if is_visible(c[0]) else json.dumps(c[0])[1:-1], text)


def table(
    headings: Sequence[str], rows: Iterable[Sequence["RenderableType"]], *, stderr: bool = False
) -> None:
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        grid.add_column(heading, overflow="fold", no_wrap=index == 0)
    for row in rows:
        grid.add_row(*row)
    draw(grid, stderr=stderr)


def progress_bar(*, in_a_pipe: bool = False) -> "Progress":
    """On stderr. In a pipe it draws nothing, or with `in_a_pipe`, its last state."""
    from rich.progress import MofNCompleteColumn, Progress

    screen = console(stderr=True)
    return Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        console=screen,
        transient=screen.is_terminal,
        redirect_stdout=False,
        disable=not (screen.is_terminal or in_a_pipe),
    )


def with_progress(items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=doing)


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise BadInput(f"{question} There is no terminal to ask on: pass --yes.")
    typer.confirm(question, abort=True, err=True)


def refusal(error: GatekeeperError) -> dict[str, Any]:
    return {"code": error.code, "message": error.message, **error.details}
