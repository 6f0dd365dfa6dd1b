"""Where the command starts. The hook runs before every tool call, so it loads no other command."""

import sys


def main() -> None:
    words = sys.argv[1:]
    if words and words[0].partition("=")[0] == "--config":  # the hook reads no configuration
        words = words[1 if "=" in words[0] else 2 :]
    if words[:1] == ["hook"]:
        from gatekeeper.integrations._hook import guard

        guard.main(words[1:])
    from gatekeeper import cli

    cli.main()


if __name__ == "__main__":
    main()
