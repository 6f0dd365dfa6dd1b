"""The log's signing key, which lives in a file outside the database."""

import contextlib
import os
import tempfile
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from gatekeeper.rules.errors import BadInput

SigningKey = Ed25519PrivateKey

_KEY_BYTES = 4096


def ensure_signing_key(path: Path) -> SigningKey:
    """The key at `path`, which is made if it is missing, with its public half beside it."""
    if not path.exists():
        key = SigningKey.generate()
        try:
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:  # mode 0600
                draft.write(
                    key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
                )
                draft.flush()
                os.fsync(draft.fileno())
                # A link is atomic and never overwrites, so nodes that race agree on one key.
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
                    public_path(path).write_bytes(_public_pem(key))
        except OSError as error:
            raise BadInput(f"{path}: cannot write the signing key: {error.strerror}.") from None
    return read_signing_key(path)


def read_signing_key(path: Path) -> SigningKey:
    key = _read(path)
    if not isinstance(key, Ed25519PrivateKey):
        raise BadInput(f"{path}: this is a public key. Signing needs the private one.")
    return key


def read_public_key(path: Path) -> str:
    """In hex, as checkpoints name it. Either half of the pair will do."""
    key = _read(path)
    public = key.public_key() if isinstance(key, Ed25519PrivateKey) else key
    return public.public_bytes_raw().hex()


def public_path(path: Path) -> Path:
    return path.with_name(path.name + ".pub")


def _public_pem(key: SigningKey) -> bytes:
    return key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)


def _read(path: Path) -> Ed25519PrivateKey | Ed25519PublicKey:
    key: object = None
    try:
        with path.open("rb") as file:
            text = file.read(_KEY_BYTES)
    except OSError as error:
        raise BadInput(f"{path}: cannot read the key: {error.strerror}.") from None
    with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm):
        private = b"PRIVATE" in text
        key = pem.load_pem_private_key(text, None) if private else pem.load_pem_public_key(text)
    if not isinstance(key, Ed25519PrivateKey | Ed25519PublicKey):
        raise BadInput(f"{path}: this is not an unencrypted Ed25519 key in PEM form.")
    return key
