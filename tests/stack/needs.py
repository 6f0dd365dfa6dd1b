import os

import pytest

from stack import programs


def missing(why):
    (pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip)(why)


def program(name):
    return programs.find(name) or missing(f"neither {name} nor micromamba was found")
