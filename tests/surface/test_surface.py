"""The public surface changes only on purpose, and what is made from the code is current."""

import pytest

from tests.surface import keys, written


@pytest.mark.parametrize("part", written.PARTS)
def test_the_surface_is_as_promised(part):
    gone, new = written.changes(part)

    if gone:
        advice = "This BREAKS a promise. Keep these working: see docs/reference/compatibility.md."
        pytest.fail("\n".join([advice, *(f"- {line}" for line in gone)]), pytrace=False)
    if new:
        advice = "These would be promised for ever. Make them private, or run `make surface`."
        pytest.fail("\n".join([advice, *(f"+ {line}" for line in new)]), pytrace=False)


def test_the_schemas_and_the_reference_are_current():
    stale = [path.name for path, text in written.generated().items() if path.read_text() != text]

    assert not stale, "Run `make surface`. To change their words, edit the code or meanings.yaml."


def test_a_new_key_takes_a_fact_away_only_if_it_is_required():
    def facts(*names, required=()):
        properties = {name: {"type": "string"} for name in names}
        return set(keys.taken({"properties": properties, "required": required}, "policy"))

    assert facts("action", "note") > facts("action")
    assert facts("action") - facts("action", "note", required=["note"])
