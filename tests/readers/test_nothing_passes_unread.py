"""What may have been a call, and was not read as one, is a problem and not a remark."""

import pytest

from gatekeeper.readers.mapping import FieldMapping
from tests.readers.samples import CHAT, answers, asks, event, ndjson, read


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"type_": "exectued"}, 'Did you mean "executed"?'),
        ({"type_": "review"}, 'Did you mean "reviewed"?'),
        ({"type_": "tool_call", "action": "pay", "args": {}}, "yet it has arguments"),
    ],
)
def test_a_type_that_a_check_should_have_seen(fields, says):
    reading = read(ndjson(event(**fields)))

    assert (len(reading.entries), [says in why for _, why in reading.problems]) == (1, [True])


@pytest.mark.parametrize("type_", ["rejected", "reviewer_assigned", "approval_requested", "paused"])
def test_any_other_type_is_evidence(type_):
    assert read(ndjson(event(type_=type_, action="pay"))).problems == []


@pytest.mark.parametrize("key", ["toolCalls", "toolInvocations", "tool_uses"])
def test_calls_under_a_key_that_is_not_known(key):
    unknown = {"role": "assistant", "content": "", key: [{"toolName": "pay", "args": {}}]}

    [(_, why)] = read(ndjson({"messages": [*CHAT, unknown]})).problems

    assert "unknown shape" in why


def test_a_table_whose_line_breaks_were_lost():
    [(_, why)] = read(b"id,time,type,run" + b"e1,2026-03-02T10:00:00Z,message,r").problems

    assert "no rows" in why


@pytest.mark.parametrize(
    "result", ['{"success": false}', '{"status": "Failed"}', "An error occurred while running"]
)
def test_a_failure_in_a_tools_own_words_is_no_success(result):
    reading = read(ndjson({"messages": [asks("A"), answers("A", result)]}))

    assert [entry.event.outcome for entry in reading.entries] == ["error"]


def test_a_mapped_path_that_no_record_has_is_pointed_out():
    mapping = FieldMapping(name="ours", fields={"outcome": "stat", "agent": "who"})

    reading = read(ndjson(event(state="ok"), event("e2", who="bot")), mapping)

    assert [r for r in reading.remarks if "No record" in r and "stat" in r]
    assert not [r for r in reading.remarks if "who" in r]
