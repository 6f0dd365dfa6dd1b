"""Seeded random input: nothing raises, the formats agree, and the short cut changes nothing."""

import copy
import gzip
import json
import os
import random

import pytest

from gatekeeper import BadInput, readers
from gatekeeper.monitor.event import Entry
from gatekeeper.readers import native, plain
from gatekeeper.rules import exact
from tests.readers import test_cloudevents, test_mapping, test_traces, test_transcripts
from tests.readers.samples import CHAT, STORY, event, export, ndjson, read, span, table, tool_span

ROUNDS = int(os.environ.get("READER_ROUNDS", "150"))
ODD = [
    *(None, True, False, 0, -1, 2.5, 1e300, 10**120, float("nan"), [], {}, [None], [{}], [[]]),
    *("", " ", " x", "x ", "\0", "\ud800", "é", '"', "a,b;c\nd", "{", "[1]", '{"a": 1}', "x" * 600),
    *("e\u0301", "\u00a0x", "x\n", "a\0b", 'say "hi" now', "\\", {"é": " \n", "a": ['"']}),
    *("pass", "PASS", "ok", "Executed", "executed", "reviewed", "tool", "TOOL", "2", "²"),
    *("2026-03-02t10:14:05.1z", "2026-03-02 10:14:05.9999996+0530", "2026-03-02T10:14:05.0000004Z"),
    *("1969-12-31T23:59:59Z", "2026-03-02T10:14:05-00:00", "2026-03-02T10:14:60Z"),
    *("2026-03-02 10:14", "2026-03-02T24:00:00Z", {"type": "tool_use"}, {"name": "pay"}),
]
NAMES = [*sorted(native.FIELDS), "host", "Host", "Outcome", "args.a", "specversion", "events"]
NAMES += ["é", "x" * 600]
SAMPLES = [
    STORY,
    {"events": STORY},
    test_cloudevents.ENVELOPE | {"data": test_cloudevents.DATA},
    test_mapping.RECORD,
    export(tool_span(2, "{'a': 1.5}", 1, status={"code": 2}), span(1, test_traces.TOKENS)),
    {
        "trace": {"id": "t"},
        "observations": [
            test_traces.observation("1", "GENERATION", output=CHAT[1], totalUsage=3),
            test_traces.observation("2", "SPAN", metadata={"attributes": {"agent.name": "a"}}),
        ],
    },
    {"task_id": 1, "traj": test_transcripts.OPENAI},
    test_transcripts.ANTHROPIC,
    {"input": test_transcripts.RESPONSES},
    {"history": [{"role": "Lead", "content": "FINAL ANSWER: 1"}, {"role": "x", "content": "y"}]},
]


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def holds_up(raw):
    for item in readers.read_bytes(raw, "log", [test_mapping.BILLING]) + read(raw).items:
        if isinstance(item, Entry):
            assert exact.dumps(exact.clean(item.fields)) == exact.dumps(item.fields)
            assert native.entry(item.fields, "log", 1).event.digest == item.event.digest
        else:
            assert item.message.isprintable()


@pytest.mark.parametrize("sample", SAMPLES)
def test_no_value_in_any_place_raises(sample):
    chance = random.Random(1)
    for _ in range(ROUNDS):
        changed = copy.deepcopy(sample)
        for holder, key in chance.sample(list(slots(changed)), 2):
            holder[key] = copy.deepcopy(chance.choice(ODD))
        holds_up(json.dumps(changed).encode())


def test_no_damage_to_the_bytes_raises():
    chance = random.Random(2)
    texts = [ndjson(*STORY), table(STORY), table([test_mapping.RECORD])]
    files = [text.encode() for text in (*texts, *(json.dumps(one, indent=1) for one in SAMPLES))]
    files += [gzip.compress(files[0], mtime=0), texts[1].encode("utf-16")]
    for _ in range(5 * ROUNDS):
        raw = bytearray(chance.choice(files))
        for _ in range(chance.randint(1, 3)):
            at, junk = (
                chance.randrange(len(raw) + 1),
                chance.choices(b'"{}[],:\n\r\\\0\xff e9', k=2),
            )
            raw[at : at + chance.choice([0, 1, 1, 30])] = junk[: chance.randint(0, 2)]
        holds_up(bytes(raw))


def test_the_short_cut_gives_what_the_long_way_does():
    chance, taken = random.Random(3), 0
    for _ in range(20 * ROUNDS):
        fields = event(type_=chance.choice(sorted(native.TYPES)), action="pay")
        fields |= {name: chance.choice(ODD) for name in chance.sample(NAMES, chance.randint(1, 2))}
        fields |= {"time": chance.choice(ODD[-10:])} if chance.random() < 0.2 else {}
        text = json.dumps(fields, ensure_ascii=chance.random() < 0.5)
        if chance.random() < 0.1:  # two quotes appear in decoding, as two go with a repeated key
            text = '{"tokens": 1, "tokens": 2, "reason": "\\u0022\\u0022", ' + text[1:]
        raw = text.encode(errors="surrogatepass")
        if quick := plain.entries([(1, raw), (2, ndjson(STORY[0]).strip())], "log").get(1):
            taken += 1
            try:
                assert quick == native.entry(exact.parse(raw), "log", 1)
                assert readers.read_plain([None, raw], "log", ()) == {1: quick}
            except BadInput:
                pytest.fail(f"The short cut let through {raw}")
    assert taken > ROUNDS


def test_a_name_that_is_too_long_spoils_only_its_own_line():
    reading = read(ndjson(event("e1"), event("e2", **{"x" * 600: 1}), event("e3")))

    assert (reading.ids, reading.bad_lines) == (["e1", "e3"], [2])


def test_json_and_csv_agree():
    chance = random.Random(4)
    names = sorted((native.LABELS | native.TEXTS) - {"id", "type"})

    def text():
        return "".join(chance.choices("ab1.0é\"',;|\t\n {}\\", k=chance.randint(0, 6)))

    for _ in range(ROUNDS):
        events = [
            event(f"e{n}", args={text(): text()}, **{k: text() for k in chance.sample(names, 3)})
            for n in range(3)
        ]
        logs = ndjson(*events), json.dumps(events, indent=1), table(events, chance.choice(",;\t|"))
        first, *others = (read(log).clean().fields() for log in logs)
        assert others == [first, first]
