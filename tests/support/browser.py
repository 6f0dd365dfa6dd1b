"""Real Chromium. A tab fails its test on any error, blocked content or request to another host."""

import contextlib
import os
import shutil

import pytest

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}

# The first is the same engine without the browser around it, and much quicker.
_PROGRAMS = ["chromium-headless-shell", "chromium"]
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium():
    """Keep it to one module: while Playwright runs, this thread can start no event loop."""
    from playwright.sync_api import expect, sync_playwright

    names = [os.environ["CHROMIUM"]] if "CHROMIUM" in os.environ else _PROGRAMS
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        missing = pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip
        missing("chromium is not on PATH, and CHROMIUM does not name it")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@contextlib.contextmanager
def tab(browser, origin, **options):
    with browser.new_context(base_url=origin, **options) as context:
        page, faults = context.new_page(), []

        def on_message(message):
            # A refusal is a page like any other, and a test may cut the connection.
            expected = ("status of 409", "status of 422", "ERR_INTERNET_DISCONNECTED")
            if message.type == "error" and not any(words in message.text for words in expected):
                faults.append(message.text)

        page.on("console", on_message)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda sent: sent.url.startswith(f"{origin}/") or faults.append(sent.url)
        )
        yield page
        assert not faults, faults
