"""The command line with a short lease for callers, so that a test can watch one lapse."""

from gatekeeper.cli import main
from gatekeeper.rules import life


def shorten():
    life.CALLER_LEASE_MS = 3_000


if __name__ == "__main__":
    shorten()
    main()
