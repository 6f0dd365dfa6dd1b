"""The services of a whole gate as local processes, for the tests and `make stack`."""

import os
from pathlib import Path


def cache() -> Path:
    """Where what is fetched is kept, outside the checkout."""
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "gatekeeper"
    )
