"""What each key means. `meanings.yaml` says it once, for editors and for the reference."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml


def described(models: Iterable[str], key: str) -> dict[str, str]:
    """By the first of these models that describes it: a model, then those that it extends."""
    for model in models:
        if meaning := _meanings().get(model, {}).get(key):
            return {"description": meaning}
    return {}


@cache
def _meanings() -> dict[str, dict[str, str]]:
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    meanings: dict[str, dict[str, str]] = yaml.safe_load(text)
    return meanings
