"""`gatekeeper demo`."""


def demo() -> None:
    """Run a whole gate with nothing to configure."""
