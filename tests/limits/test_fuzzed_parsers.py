"""Whatever our own parsers are given, they answer or refuse in words. They never just raise."""

import contextlib
import gzip
import io
import json
import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from gatekeeper import BadInput, readers
from gatekeeper.cli import period
from gatekeeper.config import documents
from gatekeeper.config.load import load
from gatekeeper.console.times import Times
from gatekeeper.gate import inputs
from gatekeeper.readers import calls, lines, times
from gatekeeper.rules import conditions, exact, identity, paths, templates
from gatekeeper.rules.times import LONGEST, format_duration, parse_duration
from tests.readers.test_properties import holds_up
from tests.support.setup import PAYMENTS, PEOPLE, write_configuration
from tests.support.sizes import size

fuzz = settings(max_examples=size(30, full=1000), suppress_health_check=list(HealthCheck))
NOW = datetime(2026, 3, 29, 12, tzinfo=UTC)
ODD = ["\0", "\ud800", "\u0663", "\xb2", "\xa0", "\u0130", "\ufeff", "9" * 30, " ", "\n"]
zones = st.sampled_from(["UTC", "Europe/Berlin", "Pacific/Kiritimati", "America/Adak"])
keys = st.sampled_from(["a", "b", "0", "1", "\u0663"])
scalars = st.sampled_from(
    [
        *(None, True, 0, -1, 2**63, 10**99, "", "a", "..", "1e2", "a/b", "\0", "\xe9", "{key}"),
        *map(Decimal, ("1.50", "-0.0", "1e400", "1e-400", "1772446445.5")),
        *([], {}, [1, "a"], {"a": None}, [{"0": [2]}]),
    ]
)
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(keys, scalars, max_size=2)
arguments = st.dictionaries(keys, values, max_size=3)


def soup(*pieces, most=8):
    """Text made of a grammar's own words, which gets further into a parser than random text."""
    words = [word for piece in pieces for word in piece.split()]
    return st.lists(st.sampled_from(words * 3 + ODD), max_size=most).map("".join)


def spoilt(texts):
    """Good text, perhaps with a few characters changed."""

    def spoil(text, at, cut, junk):
        at %= len(text) + 1
        return text[:at] + junk + text[at + cut :]

    junk = soup("0 9 24 60 - + : . , / t z pm", most=2)
    return st.builds(spoil, texts, st.integers(0, 999), st.integers(0, 2), junk)


moments = st.datetimes() | st.sampled_from([datetime.min, datetime.max])  # noqa: DTZ901
typed_times = spoilt(moments.map(lambda moment: moment.isoformat())) | soup(
    "0001-01-01 9999-12-31 2026-03-29 today yesterday now ago 2h 36500d 02:30 23:59 :60 .5",
    "T pm am z utc +23:59 -1 + 1 mar Mon, / .",
    most=5,
)


@fuzz
@given(soup("0 1 1.5 .5 1e3 -1 36500 0.000000001 ms s m M h d w days", most=6))
def test_a_duration_is_refused_or_reads_back(text):
    with contextlib.suppress(ValueError):
        assert 0 <= (ms := parse_duration(text)) <= LONGEST
        assert parse_duration(format_duration(ms)) == ms


@fuzz
@given(typed_times | st.integers() | st.decimals() | values)
def test_an_events_time_is_refused_or_reads_back(given):
    with contextlib.suppress(BadInput):
        time_us, spelt, _ = times.read(given)
        assert times.read(spelt) == (time_us, spelt, True)


@fuzz
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(9997, 1, 1)),  # noqa: DTZ001
    st.integers(-1439, 1439),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "%d.%m.%Y %H:%M:%S,%f %z", "%b %d, %Y %I:%M %p %z"]),
)
def test_an_events_time_is_the_instant_that_python_takes_it_for(moment, minutes, layout):
    text = moment.replace(tzinfo=timezone(timedelta(minutes=minutes))).strftime(layout)
    instant = datetime.strptime(text, layout).astimezone(UTC)

    assert datetime.fromisoformat(times.read(text)[1]) == instant


@fuzz
@given(st.none() | typed_times, st.none() | typed_times, zones)
def test_a_typed_period_is_refused_or_in_order(since, until, zone):
    with contextlib.suppress(BadInput):
        first, last = period.read(since, until, ZoneInfo(zone), NOW)
        assert (bool(first), bool(last)) == (bool(since), bool(until))
        assert not (first and last) or first.timestamp() <= last.timestamp()


@fuzz
@given(typed_times, zones)
def test_a_time_from_a_form_is_refused_or_can_be_shown_again(typed, zone):
    clock = Times(zone, NOW)
    with contextlib.suppress(ValidationError):
        moment = TypeAdapter(inputs.Time).validate_python(clock.read(typed))
        assert clock.exactly(moment)


@fuzz
@given(soup(".a .b .0 .1 .- . .\u0663 .\xb2", most=4).map("args".__add__), arguments)
def test_what_is_put_at_a_path_is_found_there(path, args):
    if paths.PATH.fullmatch(path):
        request = {"args": args}
        changed = paths.put(request, path, paths.MASK)
        assert paths.pick(changed, path) == paths.MASK or (
            changed == request and paths.pick(request, path) is None
        )
        assert paths.pick(paths.without(request, path), path) is None


@fuzz
@given(soup("{ } {{ }} ? / x {args.a} {args.b?} {args.a.0} {key} {args} args.a", most=4), arguments)
def test_a_template_is_refused_or_fits_exactly_when_its_slots_do(text, args):
    fields = {"args": args, "key": "k", "id": "i", "run": "r", "agent": "a"}
    for kind, use, fill in (
        (templates.Template, "value", templates.fill),
        (templates.Text, "text", templates.text),
        (templates.Text, "segment", templates.url_path),
    ):
        with contextlib.suppress(ValidationError):
            misfits = templates.misfits(templates.slots(CHECK[kind](text), use), fields)
            try:
                fill(text, fields)
                assert not misfits
            except templates.Unfit:
                assert misfits


CHECK = {kind: TypeAdapter(kind).validate_python for kind in (templates.Template, templates.Text)}
JSON = '{ } [ ] , : " "a" "a": 1 -0 .10 e400 E-9 e99999999999999999999 null NaN \\ud800 \\u0000'


@fuzz
@given(soup(JSON, most=10) | spoilt(values.map(lambda value: exact.dumps(value).decode())))
def test_json_is_refused_or_has_one_canonical_form(text):
    try:
        value = exact.loads(text.encode(errors="surrogatepass"))
    except BadInput:
        return
    canonical = exact.canonical(value)
    assert exact.canonical(exact.loads(canonical)) == canonical
    assert json.loads(canonical, parse_float=Decimal) == value
    assert exact.same(exact.by_value(value), value)
    assert exact.canonical(identity.fold(value))


@fuzz
@given(st.dictionaries(keys, values), st.randoms(use_true_random=True))
def test_the_order_of_keys_changes_no_digest(value, chance):
    shuffled = dict(chance.sample(list(value.items()), len(value)))

    assert exact.digest(shuffled) == exact.digest(value)


@fuzz
@given(
    soup("{ } ( ) [ ] , : ' 'a' 1 1.5 1e999 - 1j 0x1f True None b'a' f'{a}' * ** \\ # a=", most=9)
)
def test_a_python_literal_is_refused_or_is_json(text):
    with contextlib.suppress(BadInput):
        assert isinstance(exact.loads(exact.dumps(exact.clean(calls.arguments(text)))), dict)


@fuzz
@given(
    soup(
        "args args.a args.b args.a[0] .size() .all(x, .map(x, .contains( x ) ( 1 1.5 1e999 'a' '",
        "== > && ! + / % in [ ] true double( int( has( ? :",
        most=7,
    ),
    arguments,
)
def test_a_rule_is_refused_or_answers_or_says_why_not(source, args):
    try:
        condition = conditions.Condition(source.replace("\ud800", ""))  # YAML has refused that
    except ValueError:
        return
    with contextlib.suppress(conditions.Unanswerable):
        assert condition.holds(args, agent="billing", run="r") in (True, False)


class Trickle(io.BytesIO):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, raw, at_once):
        super().__init__(raw)
        self._at_once = at_once

    def read1(self, _=-1):
        return super().read1(self._at_once)


@fuzz
@given(
    st.lists(st.sampled_from(["a", "\xe9", "\U0001f600", "\n", "\r", "\r\n", "\u2028", "\f"])),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.booleans(),
    st.integers(1, 9),
)
def test_lines_do_not_depend_on_how_the_bytes_arrive(pieces, encoding, packed, at_once):
    raw = (text := "a" + "".join(pieces)).encode(encoding)
    stream = Trickle(gzip.compress(raw, mtime=0) if packed else raw, at_once)

    assert list(lines.read(stream)) == list(enumerate(text.encode().splitlines(), 1))


@fuzz
@given(
    soup(
        JSON,
        '{"events":[ {"id":"1","time":"2026-03-02T10:14:05Z","type":"executed","action":"a"',
        'id,time,type,args.a 1,2026-03-02T10:14:05Z,message, ,"args": ,"role":"user" \r ; \x1f\x8b',
    )
)
def test_no_mixture_of_formats_raises(text):
    holds_up(text.encode(errors="surrogatepass"))


@fuzz
@given(st.lists(st.sampled_from([0, 1, 2, 4, 8, 10, 18, 42, 57, 74, 255])).map(bytes))
def test_no_protobuf_raises(raw):
    with contextlib.suppress(BadInput):
        items = readers.read_otlp(b"\n" + bytes([len(raw) % 128]) + raw, "log", protobuf=True)
        assert isinstance(items, list)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("yaml")


def is_explained(error):
    return all(re.match(r".+\.yaml(:\d+)?: \S", mistake) for mistake in error.mistakes)


YAML = ["a: ", "- ", "? ", "<<: ", "&x ", "*x ", "\n", "\n  ", "---\n", "|\n ", "%YAML ", "! "]


@fuzz
@given(st.lists(st.sampled_from([*YAML, *"[]{},\"'#~=1\t", "\\U", "\\x", *ODD]), max_size=10))
@example(["a: ", "&x ", "[", "*x ", "]"])
def test_yaml_is_refused_with_a_place_or_is_text_in_containers(directory, pieces):
    (path := directory / "any.yaml").write_bytes("".join(pieces).encode(errors="surrogatepass"))
    try:
        found = documents.read(path)
    except documents.Mistakes as error:
        assert is_explained(error)  # noqa: PT017
    else:
        assert all(exact.clean(document.value) == document.value for document in found)


plain = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)


@fuzz
@given(
    st.dictionaries(
        plain,
        st.recursive(plain, lambda i: st.lists(i) | st.dictionaries(plain, i), max_leaves=4),
        max_size=3,
    ),
    st.sampled_from([yaml.safe_dump, json.dumps]),
)
def test_text_that_a_program_wrote_as_yaml_or_json_reads_back(directory, value, dump):
    (path := directory / "written.yaml").write_text(dump(value))

    assert [document.value for document in documents.read(path)] == [value]


POLICY = PAYMENTS | {
    "rules": [{"when": "args.amount > 1", "approvals": 1}],
    "budgets": [{"per": "agent", "count": 3, "window": "1h"}],
    "undo": {"action": "payments.refund", "args": {"transfer": "result.id"}, "within": "30d"},
}
SETTINGS = {
    "people": PEOPLE,
    "timezone": "Europe/Berlin",
    "listen": "127.0.0.1:0",
    "destinations": {"bank": {"type": "http", "url": "http://127.0.0.1/", "body": {"a": "{key}"}}},
    "limits": {"pending_effects": 5, "names": {"billing": {"requests_per_second": 5}}},
    "formats": [{"name": "own", "fields": {"id": "ref"}, "time_format": "%d/%m/%Y %H:%M"}],
}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(fuzz, max_examples=size(15, full=500))
@given(
    st.integers(0, 999),
    st.recursive(soup("1 -1 1e9 a : [ % { 5m"), st.lists, max_leaves=2) | st.just({}),
)
def test_a_wrong_value_anywhere_in_a_configuration_is_explained(directory, at, wrong):
    policy, keys = both = json.loads(json.dumps([POLICY, SETTINGS]))
    inside = [(holder, key) for holder, key in places(both) if holder is not both]
    holder, key = inside[at % len(inside)]
    holder[key] = wrong
    try:
        assert load(write_configuration(directory, [policy], **keys)).rulebook.document
    except documents.Mistakes as error:
        assert is_explained(error)  # noqa: PT017


def test_that_configuration_is_sound_until_it_is_spoilt(directory):
    assert load(write_configuration(directory, [POLICY], **SETTINGS)).rulebook.policies
