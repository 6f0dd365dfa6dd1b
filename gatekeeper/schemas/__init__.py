"""JSON Schemas of what people write, made from the models that read it.

They are for editors. They know one spelling of each key, and no rule that spans two keys.
"""

import json
from enum import StrEnum


class Schema(StrEnum):
    CONFIGURATION = "configuration"
    POLICY = "policy"
    CASES = "cases"
    EVENT = "event"

    @property
    def file_name(self) -> str:
        return f"{self}.schema.json"

    def text(self) -> str:
        from gatekeeper.schemas.files import document  # the command line lists names without it

        return json.dumps(document(self), indent=2) + "\n"
