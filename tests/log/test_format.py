"""A second verifier, written from docs/reference/log.md. It imports nothing of Gatekeeper's."""

import hashlib
import json
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_public_key


class Number(str):
    """As the export spells it."""


def canonical(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{canonical(k)}:{canonical(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def digest(value, salt=""):
    return hashlib.sha256((salt + canonical(value)).encode()).hexdigest()


def read(lines):
    return [json.loads(line, parse_int=Number, parse_float=Number) for line in lines]


def test_the_chain_and_its_signature_verify_as_documented(exported):
    *records, closing = read(exported)
    prev = "0" * 64
    for seq, record in enumerate(records, 1):
        beside = ("hash", "salt", "content", "checkpoint")
        assert (int(record["seq"]), record["prev"]) == (seq, prev)
        assert record["hash"] == digest({k: v for k, v in record.items() if k not in beside})
        content = record["content"] and digest(record["content"], record["salt"])
        assert record["content_digest"] == content
        prev = record["hash"]

    statement = f"gatekeeper-checkpoint\n1\n{seq}\n{prev}\n{closing['checkpoint']['time']}\n"
    key = load_pem_public_key(Path("gatekeeper.key.pub").read_bytes())
    key.verify(bytes.fromhex(closing["checkpoint"]["signature"]), statement.encode())


def test_what_was_sent_is_tied_to_its_arguments_and_its_policy_as_documented(exported):
    first = {record["type"]: record for record in reversed(read(exported[:-1]))}
    request, sending = first["requested"]["content"], first["sending"]
    action = sending["action"]

    act = {"action": action, "args": request["args"]}
    assert sending["data"]["digest"] == digest(act, request["salt"])
    assert sending["policy"] == digest(first["rulebook_installed"]["content"]["policies"][action])
