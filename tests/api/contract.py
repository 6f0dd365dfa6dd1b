"""Holds real requests and answers to the OpenAPI document."""

import json
import re
from http import HTTPStatus

from jsonschema import Draft202012Validator


class Contract:
    def __init__(self, document):
        self._document = document

    def check(self, method, path, body, reply):
        assert reply.status < 500, reply.raw
        if reply.status >= 400:
            _check_problem(reply)
        operation = self._operation(method, path.partition("?")[0])
        if operation is None:
            assert reply.status in (404, 405) or path == "/openapi.json"
            return
        responses = operation["responses"]
        described = responses["4XX" if reply.status >= 400 else str(reply.status)]
        content = described["content"][reply.headers.get_content_type()]
        if "schema" in content:
            self._validate(json.loads(reply.raw), content["schema"])
        if reply.status < 400 and body and isinstance(body, dict):
            self._validate(body, operation["requestBody"]["content"]["application/json"]["schema"])

    def _operation(self, method, path):
        for template, methods in self._document["paths"].items():
            if re.fullmatch(template.format(id="[^/]+"), path):
                return methods.get(method.lower())
        return None

    def _validate(self, value, schema):
        Draft202012Validator(schema | {"components": self._document["components"]}).validate(value)


def _check_problem(reply):
    """RFC 9457."""
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply["status"] == reply.status
    assert reply["title"] == HTTPStatus(reply.status).phrase
    assert reply["type"] == f"urn:gatekeeper:problem:{reply['code']}"
    assert reply["detail"].isprintable()
