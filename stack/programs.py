"""Programs from conda-forge, kept outside the checkout. `python -m stack.programs` fetches all."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from stack import cache, kafka

_VERSIONS = {"docker-compose": "5.5.1", "prometheus": "2.34.0"}


class StackFailed(Exception):
    pass


def find(name: str, package: str = "") -> Path | None:
    """The one on the PATH, or else conda-forge's. None if there is no micromamba to fetch it."""
    if found := shutil.which(name):
        return Path(found)
    package = package or f"{name}={_VERSIONS[name]}"
    prefix = cache() / package.replace("=", "-")
    program, whole = prefix / "bin" / name, prefix / "installed"
    if whole.exists():
        return program
    if not shutil.which("micromamba"):
        return None
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not whole.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
            source = ["--override-channels", "-c", "conda-forge", package]
            done = subprocess.run([*create, *source], capture_output=True, text=True)
            if done.returncode:
                raise StackFailed(f"micromamba could not fetch {name}.\n{done.stderr[-3000:]}")
            whole.touch()
    return program


if __name__ == "__main__":
    kafka.fetch()
    for _name in _VERSIONS:
        if not find(_name):
            raise SystemExit(f"Install {_name}, or micromamba to fetch it.")
