"""Random names, drawn here so that the rules need draw none."""

import secrets


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def new_salt() -> str:
    return secrets.token_hex(16)
