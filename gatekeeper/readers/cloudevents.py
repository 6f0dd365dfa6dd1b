"""CloudEvents 1.0, whose `data` holds the native fields."""

import base64
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from gatekeeper.monitor.event import CHECKED
from gatekeeper.readers import calls, decode, native
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import quoted

# These say how it travelled, and may differ when it is delivered again.
_TRANSPORT = ("specversion", "datacontenttype", "dataschema", "traceparent", "tracestate")
_VERSION = re.compile(r"\.v[0-9]+$")


def is_attribute(header: str) -> bool:
    return header.lower().startswith(("ce-", "ce_"))


def from_headers(headers: Mapping[str, str], body: bytes) -> Args | None:
    """A binary-mode event in the structured form. HTTP has `ce-id`, and Kafka `ce_id`."""
    if headers.get("content-type", "").lower().startswith("application/cloudevents"):
        return None
    record = {
        name[3:]: unquote(value) if name.startswith("ce-") else value
        for name, value in headers.items()
        if is_attribute(name)
    }
    if not record:
        return None
    try:
        data: Args = {"data": calls.held(body.decode("utf-8-sig"))}
    except UnicodeDecodeError:
        data = {"data_base64": base64.b64encode(body).decode()}
    return {"specversion": "1.0", **record, **data}


def convert(record: Args) -> Args:
    envelope = {k: v for k, v in native.renamed(record).items() if v is not None and v != ""}
    for name in ("id", "source", "type"):
        if name not in envelope:
            raise BadInput(f'A CloudEvent needs its "{name}". Add it.')
    payload: Args = {
        name: envelope.pop(name) for name in ("data", "data_base64") if name in envelope
    }
    found, type_ = _data(payload), _type(envelope["type"])
    if found is None and type_ in CHECKED:
        raise BadInput(f'The data of a "{type_}" CloudEvent must be a JSON object of its fields.')
    data = payload if found is None else {k: v for k, v in found.items() if v is not None}
    inner = _type(data.get("type", type_))
    if inner != type_ and {inner, type_} <= native.TYPES:
        raise BadInput(f"Its type is {quoted(type_)}, but its data says {quoted(inner)}. Give one.")
    # Headers hold only text, so attributes are text in every mode.
    fields = {k: native.as_text(v) for k, v in envelope.items() if k not in _TRANSPORT}
    own = {"id": fields["id"], "source": fields["source"]}
    own["type"] = inner if inner in native.TYPES else type_
    for name, value in own.items():
        if name in data and (inner if name == "type" else native.as_text(data[name])) != value:
            data[f"data_{name}"] = data[name]
    if "time" not in fields and "time" not in data:
        # The time of arrival would make findings depend on delivery.
        raise BadInput(
            'The CloudEvent has no "time", which orders events. Add it, or put it in the data.'
        )
    return fields | data | own


def _type(given: Any) -> str:
    whole = native.as_text(given).strip().lower()
    last = _VERSION.sub("", whole).rpartition(".")[2]
    return last if last in native.TYPES else whole


def _data(payload: Args) -> Args | None:
    """The native fields, or None if the data is something else."""
    data = payload.get("data", {})
    if "data_base64" in payload:
        try:
            data = base64.b64decode(str(payload["data_base64"]), validate=True).decode()
        except ValueError:
            return None
    if isinstance(data, str) and data.lstrip().startswith("{"):
        data = decode.loads(data)
    return native.renamed(data) if isinstance(data, dict) else None
