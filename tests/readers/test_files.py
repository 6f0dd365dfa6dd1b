"""A log reads the same however it was saved, and a bad part spoils no other."""

import gzip
import io
import json
from decimal import Decimal

import pytest

from gatekeeper import readers
from gatekeeper.monitor.event import Entry
from gatekeeper.readers import lines
from gatekeeper.rules import limits
from tests.readers.samples import STORY, Reading, event, ndjson, read, table

FORMATS = {
    "NDJSON": ndjson(*STORY),
    "array": json.dumps(STORY),
    "pretty array": json.dumps(STORY, indent=2, ensure_ascii=False),
    "an item a line": "[\n" + ",\n".join(map(json.dumps, STORY)) + "\n]",
    "wrapped": json.dumps({"events": STORY, "next": None}, indent=1),
    "wrapped late": json.dumps({"count": 4, "events": STORY}),
    "concatenated": "".join(json.dumps(one, indent=1) for one in STORY),
    "lines then documents": ndjson(*STORY[:2]) + json.dumps(STORY[2:], indent=1),
    **{f"CSV {mark!r}": table(STORY, mark).replace("\r\n", "\n") for mark in ",;\t|"},
    "titled CSV": "sep=,\nAgent log, March\n,,,\n" + table(STORY).replace("\r\n", "\n\n"),
    "joined CSV": (table(STORY[:2]) + table(STORY[2:])).replace("\r\n", "\n"),
}
SAVINGS = {
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-be"),
    "two gzips": lambda text: b"".join(gzip.compress(t.encode()) for t in (text[:99], text[99:])),
}


class Pipe(io.RawIOBase):
    """Gives one chunk a read, and cannot seek."""

    def __init__(self, chunks):
        self.chunks = list(chunks)

    def read(self, size=-1):
        return self.chunks.pop(0) if self.chunks else b""


def content(reading):
    return [(entry.event.digest, entry.fields) for entry in reading.clean().entries]


@pytest.mark.parametrize("text", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_events(text):
    expected = content(read(ndjson(*STORY)))

    assert len(expected) == len(STORY)
    for name, save in SAVINGS.items():
        raw = save(text)
        byte_by_byte = Pipe(raw[at : at + 1] for at in range(len(raw)))
        assert content(read(raw)) == expected, name
        assert Reading(list(readers.read(byte_by_byte, "log"))).items == read(raw).items, name


@pytest.mark.parametrize(
    "text", [ndjson(event("a"), '{"id": "cut",', event("b")), table([event("a"), event("b")])]
)
def test_an_event_comes_out_before_the_next_line_is_asked_for(text):
    pipe = Pipe([*text.encode().splitlines(keepends=True), b"not yet written"])
    waiting = [len(pipe.chunks) for item in readers.read(pipe, "log") if isinstance(item, Entry)]

    assert waiting[-1] == 1
    assert len(waiting) == 2


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "bad",
    [
        "oops",
        "[INFO] started",
        '{"id": "cut',
        '{"id": "cut",',
        "{",
        '{"args":',
        "7",
        "{}",
        "\udcff",
    ],
)
def test_a_bad_line_anywhere_is_one_problem(bad, place):
    records = [event("a"), event("b")]
    records.insert(place, bad)
    reading = read(ndjson(*records).encode(errors="surrogateescape"))

    assert (reading.ids, reading.bad_lines) == (["a", "b"], [place + 1])


def test_bad_lines_before_the_first_event_are_all_reported():
    reading = read(ndjson({"a": 1}, {"b": 2}, "{oops", event()))

    assert (reading.ids, reading.bad_lines) == (["e1"], [1, 2, 3])


def test_an_item_of_an_array_has_its_own_line_and_spoils_no_other():
    text = json.dumps([event("a"), event("b"), event("c")], indent=1).replace('"b"', "b")
    reading = read(text)

    assert [(one.id, one.line) for one in reading.events] == [("a", 2), ("c", 12)]
    assert reading.bad_lines == [8]
    assert "Lines 7 to 11 were not read" in reading.problems[0][1]


@pytest.mark.parametrize("text", [FORMATS["array"], FORMATS["pretty array"], FORMATS["wrapped"]])
def test_a_document_that_is_cut_off_anywhere_is_never_clean(text):
    for end in range(1, len(text)):
        assert read(text[:end]).problems, text[:end]
    assert read(text[: text.index("e4")]).ids == ["e1", "e2", "e3"]


@pytest.mark.parametrize("spoil", [lambda raw: raw[:-200], lambda raw: raw[:-8] + b"12345678"])
def test_a_damaged_gzip_keeps_what_came_before(spoil):
    ids = [f"e{n * 7919}" for n in range(400)]
    reading = read(spoil(gzip.compress(ndjson(*map(event, ids)).encode())))

    assert len(reading.ids) > 200
    assert reading.ids == ids[: len(reading.ids)]
    assert reading.problems == [(len(reading.ids) + 1, "The file is damaged or cut off here.")]


@pytest.mark.parametrize(
    "raw",
    [
        "Dear all,\nno log, no time\n" * 600,
        ndjson(*({"level": "info", "n": n} for n in range(300))),
        bytes(range(256)) * 20,
        "id,when,type\n" + "1,2,3\n" * 300,
        "id,time,type,ID\n" + "1,2,3,4\n" * 300,
        "[" * 100_000,
    ],
    ids=["prose", "other JSON", "binary", "missing column", "repeated column", "deep"],
)
def test_what_is_no_log_is_one_problem(raw):
    reading = read(raw)

    assert (reading.ids, len(reading.problems)) == ([], 1)


def test_the_limits_on_a_line_and_a_document(monkeypatch):
    monkeypatch.setattr(lines, "DOCUMENT_BYTES", 200)
    reading = read(ndjson(event("a"), event("long", note="n" * 70_000), event("b")))

    assert (reading.ids, reading.bad_lines) == (["a", "b"], [2])
    assert "limit of 200 bytes" in read(FORMATS["pretty array"]).problems[0][1]


def test_the_limits_on_a_body():
    bomb = gzip.compress(b" " * (limits.EVENTS_BODY_BYTES + 1), compresslevel=1)
    (too_large,) = readers.read_bytes(bomb, "body")
    (empty,) = readers.read_bytes(b"", "body")
    many = readers.read_bytes(b"[" + b"{}," * 50_000 + b"{}]", "body")

    assert "past the limit" in too_large.message
    assert "nothing in it" in empty.message
    assert len(many) == readers.BODY_PROBLEMS + 1


def test_csv_from_a_spreadsheet():
    reading = read(
        " ID ;Time;TYPE;Action;Version;args.payee.Name;args.amount;args.code;args.rush\n"
        'e1;22.03.2026 10:14;Executed;pay;1.10;"Zoë" ;12.50;007;TRUE\n'.encode("cp1252")
    )
    (fields,) = reading.clean().fields()
    args = {"payee": {"Name": "Zoë"}, "amount": Decimal("12.50"), "code": "007", "rush": True}

    assert (fields["version"], fields["args"]) == ("1.10", args)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('x,2026-03-02T10:14:05Z,produced,"never closed', "quote"),
        ("x,2026-03-02T10:14:05Z,produced,one,too many", "5 cells"),
        ("x,soon,produced,", "time"),
    ],
)
def test_a_bad_row_spoils_no_other(row, cause):
    header, first, last = table([event("a", note="n"), event("b", note="n, n")]).splitlines()
    reading = read("\n".join([header, row, first, last]))

    assert (reading.ids, reading.bad_lines) == (["a", "b"], [2])
    assert cause in reading.problems[0][1]


def test_a_short_row_is_read_but_may_be_cut_off():
    reading = read("ID,TIME,TYPE,ARGS.SUM,NOTE\ne1,2026-03-02T10:14:05Z,produced,1.2E+02")

    assert reading.fields()[0]["args"] == {"sum": 120}
    assert "cut off" in reading.problems[0][1]


def test_a_row_above_the_header_is_no_title():
    header, first, last = table([event("a"), event("b")]).splitlines()
    reading = read("\n".join([first, header, last]))

    assert (reading.ids, reading.bad_lines) == (["b"], [1])
