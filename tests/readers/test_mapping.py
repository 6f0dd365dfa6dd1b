"""A team's own format is read through a mapping from the configuration."""

from decimal import Decimal

import pytest
from pydantic import ValidationError

from gatekeeper.readers.mapping import FieldMapping
from gatekeeper.rules.schema import explain
from tests.readers.samples import event, ndjson, read, table

BILLING = FieldMapping(
    name="billing",
    match={"service": "billing"},
    fields={
        "id": "ref",
        "time": "at",
        "type": "kind",
        "outcome": "state",
        "action": "call.tool",
        "args.amount": "call.sums.0",
    },
    constants={"agent": "biller"},
    types={"tool_done": "executed"},
    outcomes={"200": "ok"},
    ignore=["version"],
    time_format="%d/%m/%Y %H:%M",
)
RECORD = {
    "service": "Billing",
    "ref": "007",
    "at": "03/02/2026 10:14",
    "kind": "TOOL_DONE",
    "state": 200,
    "call": {"tool": "pay", "sums": [12.5]},
    "run": "wf-1",
    "version": "the log's own",
}


def test_json_and_csv_give_the_same_event():
    (fields,) = read(RECORD, BILLING).clean().fields()

    assert (fields["id"], fields["time"]) == ("007", "2026-02-03T10:14:00Z")
    assert (fields["type"], fields["action"], fields["outcome"]) == ("executed", "pay", "ok")
    assert (fields["agent"], fields["run"]) == ("biller", "wf-1")
    assert fields["args"] == {"amount": Decimal("12.5")}
    assert "version" not in fields
    assert read(table([RECORD], ";"), BILLING).clean().fields() == [fields]


def test_other_records_are_read_as_they_would_be_without_it():
    reading = read(ndjson(RECORD, event(), RECORD | {"service": "mail"}), BILLING)

    assert (reading.ids, reading.bad_lines) == (["007", "e1"], [3])


def test_a_record_with_no_id_is_named_by_its_content():
    mapping = FieldMapping(name="ours", fields={"time": "log.at"}, constants={"type": "deployed"})
    one, other = {"log.at": 1772446445}, {"log": {"at": 1772446446}}
    first, again, second = read(ndjson(one, one, other), mapping).clean().ids

    assert first == again != second


def test_a_look_alike_is_not_translated_to_a_pass():
    mapping = FieldMapping(name="ours", outcomes={"ok": "PASS"})
    log = ndjson(*(event("e1", "reviewed", outcome=word) for word in ("OK", "O\u212a")))

    assert [one.outcome == "PASS" for one in read(log, mapping).events] == [True, False]


@pytest.mark.parametrize(
    ("change", "cause"), [({"at": "soon"}, "does not fit"), ({"ref": None}, 'has no "ref"')]
)
def test_a_record_that_does_not_fit_names_the_format(change, cause):
    ((_, message),) = read(RECORD | change, BILLING).problems

    assert cause in message
    assert '"billing"' in message


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"fields": {"tiem": "at"}}, 'Did you mean "time"'),
        ({"constants": {"id": "1"}}, "differs from event to event"),
        ({"fields": {"run": "r"}, "constants": {"run": "r"}}, "also in `fields`"),
        ({"time_format": "DD/MM/YYYY"}, "strptime"),
        ({"time_format": "%d %d"}, "strptime"),
        ({"types": {"done": "executd"}}, 'Did you mean "executed"'),
    ],
)
def test_a_mistake_in_a_mapping(given, cause):
    with pytest.raises(ValidationError) as raised:
        FieldMapping(name="ours", **given)

    assert cause in next(explain(raised.value))[1]
