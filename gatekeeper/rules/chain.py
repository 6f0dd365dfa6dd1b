"""The log's format: a hash chain with signed checkpoints. `docs/reference/log.md` specifies it."""

import contextlib
from typing import Any

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from gatekeeper.rules import exact
from gatekeeper.rules.change import Record
from gatekeeper.rules.effect import Moment
from gatekeeper.rules.exact import Args
from gatekeeper.rules.times import format_time
from gatekeeper.rules.views import Checkpoint

FORMAT = 1
GENESIS = "0" * 64
HASHED = (
    *("seq", "time", "gate_ms", "type", "actor", "effect", "action", "agent", "run", "state"),
    *("policy", "data", "content_digest", "prev"),
)
# Content is kept beside the chain, so that it can be erased without breaking it.
BESIDE = ("hash", "salt", "content")
_SALT_CHARS = 32


def link(record: Record, *, seq: int, prev: str, now: Moment, salt: str) -> Args:
    effect = record.effect
    entry: Args = {
        "seq": seq,
        "time": format_time(now.wall_ms, "milliseconds"),
        "gate_ms": now.gate_ms,
        "type": record.type,
        "actor": record.by,
        "effect": effect and effect.id,
        "action": effect and effect.request.action,
        "agent": effect and effect.request.agent,
        "run": effect and effect.request.run,
        "state": effect and effect.state.value,
        "policy": effect and effect.terms.policy,
        "data": record.data,
        "content_digest": exact.digest(record.content, salt) if record.content else None,
        "prev": prev,
    }
    entry["hash"] = exact.digest(entry)
    entry["salt"], entry["content"] = (salt, record.content) if record.content else (None, None)
    return entry


def hash_of(entry: Args) -> str:
    return exact.digest({name: entry[name] for name in HASHED})


def content_intact(entry: Args) -> bool:
    """Whether the record's content is all there, and is what was logged."""
    salt, content = entry["salt"], entry["content"]
    if entry["content_digest"] is None:
        return salt is None and content is None
    # With a salt of any length, text could be moved between it and the content.
    salted = isinstance(salt, str) and len(salt) == _SALT_CHARS
    try:
        return salted and exact.digest(content, salt) == entry["content_digest"]
    except (UnicodeError, RecursionError):
        return False


def sign(key: Ed25519PrivateKey, *, seq: int, hash_: str, now_ms: int) -> Checkpoint:
    time = format_time(now_ms, "milliseconds")
    signature = key.sign(_statement(FORMAT, seq, hash_, time))
    public = key.public_key().public_bytes_raw()
    return Checkpoint(FORMAT, seq, hash_, time, public.hex(), signature.hex())


def read_checkpoint(given: Any) -> Checkpoint | None:
    """None unless `given` has a checkpoint's fields and no others, which nothing would sign."""
    if isinstance(given, dict) and given.keys() == set(Checkpoint.__struct_fields__):
        with contextlib.suppress(msgspec.ValidationError, UnicodeError):
            return msgspec.convert(given, Checkpoint)
    return None


def kept_checkpoint(line: Any) -> Checkpoint | None:
    """A checkpoint alone, or under the key `checkpoint`, as a file and a webhook are given it."""
    return read_checkpoint(line.get("checkpoint", line) if isinstance(line, dict) else None)


def signed(checkpoint: Checkpoint) -> bool:
    """Whether the key that the checkpoint names did sign it."""
    try:
        key, signature = bytes.fromhex(checkpoint.key), bytes.fromhex(checkpoint.signature)
        statement = _statement(checkpoint.format, checkpoint.seq, checkpoint.hash, checkpoint.time)
        Ed25519PublicKey.from_public_bytes(key).verify(signature, statement)
    except (InvalidSignature, ValueError):
        return False
    return (key.hex(), signature.hex()) == (checkpoint.key, checkpoint.signature)


def _statement(format_: int, seq: int, hash_: str, time: str) -> bytes:
    return f"gatekeeper-checkpoint\n{format_}\n{seq}\n{hash_}\n{time}\n".encode()
