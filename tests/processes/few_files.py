"""`gatekeeper`, in a process that may open very few files."""

import resource

from gatekeeper.cli import main

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))
    main()
