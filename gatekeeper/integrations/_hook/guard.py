"""Makes every failure of the hook an exit 2. On any other, a coding agent lets the call through.

Until its guards are up, it imports only the standard library.
"""

import argparse
import os
import signal
from typing import NoReturn

BLOCK = 2
SPARE_SECONDS = 10  # for everything but the wait
_CLEAN_UP_SECONDS = 2
_LONGEST_WAIT_SECONDS = 86_400
_SIGNALS = ("INT", "TERM", "HUP", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "VTALRM", "PROF", "XCPU")


class Tell(BaseException):
    """What the model is told. Before a call this blocks it. No `except Exception` swallows it."""


def failed(why: str) -> Tell:
    return Tell(
        f"Gatekeeper's hook failed: {why.removesuffix('.')}. If the call has not run yet, it is "
        "blocked. Do not repeat it or do it any other way: tell the user."
    )


def main(words: list[str]) -> NoReturn:
    """Ends the process, with 0 only if all went well and in time."""
    try:
        _answer(words)
    finally:
        os._exit(BLOCK)  # a signal came while another failure was being answered


def _answer(words: list[str]) -> NoReturn:
    try:
        for name in _SIGNALS:
            signal.signal(getattr(signal, f"SIG{name}"), _interrupt)
        options = _options(words)
        signal.alarm(options.wait + SPARE_SECONDS)
        from gatekeeper.integrations._hook.exchange import run

        run(options.action, options.wait)
    except Tell as tell:
        _block(tell)
    except ImportError as error:
        _block(failed(f"it cannot import {error.name or 'a module'}, so install it again"))
    except BaseException as error:
        _block(failed(f"it raised {type(error).__name__}"))  # its text can hold a secret
    os._exit(0)


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gatekeeper hook",
        description="Gate the tool call that a coding agent sends on stdin. Exit 2 blocks it.",
        allow_abbrev=False,
    )
    parser.add_argument("--action", metavar="NAME", help="the action (default: the tool's name)")
    parser.add_argument(
        "--wait",
        type=int,
        default=45,
        metavar="SECONDS",
        help="how long to wait for a held call (default: 45); the agent must allow 15 s more",
    )
    return parser


def _options(words: list[str]) -> argparse.Namespace:
    parser = command_line()
    try:
        options = parser.parse_args(words)
        if not 0 <= options.wait <= _LONGEST_WAIT_SECONDS:
            parser.error(f"--wait takes 0 to {_LONGEST_WAIT_SECONDS} seconds")
    except SystemExit as exit_:
        if exit_.code:
            raise failed("its command line is wrong") from None
        print(end="", flush=True)  # it was --help
        os._exit(0)
    return options


def _interrupt(number: int, _: object) -> NoReturn:
    for name in _SIGNALS:  # so that no second signal cuts the clean-up short
        signal.signal(getattr(signal, f"SIG{name}"), lambda *_: None)
    late = number == signal.SIGALRM
    tell = failed("it ran out of time" if late else f"it got {signal.Signals(number).name}")
    signal.signal(signal.SIGALRM, lambda *_: _block(tell))
    signal.alarm(_CLEAN_UP_SECONDS)
    raise tell


def _block(tell: Tell) -> NoReturn:
    try:
        os.write(2, f"{tell}\n".encode(errors="replace"))
    finally:
        os._exit(BLOCK)
