"""What `gatekeeper replay` found, for a person to read. The first line is the answer."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.replay import changes
from gatekeeper.replay.backtest import Report
from gatekeeper.replay.certify import Certificate, Place
from gatekeeper.replay.decisions import Divergence, Replay
from gatekeeper.replay.gaps import Gap
from gatekeeper.replay.verdict import Verdict
from gatekeeper.rules import exact
from gatekeeper.rules.exact import Args
from gatekeeper.rules.text import counted, listed, visible

_GAPS = {
    Gap.ERASED: "erased",
    Gap.RESTS_ON_ERASED: "of decisions that may rest on erased ones",
    Gap.OTHER_RULES: "that another version of the rules decided, or that may rest on those",
    Gap.AFTER_DIVERGENCE: "that follow from a divergence",
    Gap.UNREADABLE: "that could not be understood",
}
_CHARS = 300


def decisions(replay: Replay) -> Iterator[str]:
    same = f"{counted(replay.matched, 'decision')} came out as recorded"
    if replay.verdict is Verdict.PASSED:
        yield f"Passed: {same}, in {counted(replay.records, 'record')}."
    elif replay.first_divergence:
        yield f"Failed: {counted(replay.diverged, 'effect')} diverged, and {same}."
        yield from _divergence(replay.first_divergence)
    elif replay.blocked or replay.problems:
        yield f"Blocked: not all of the log could be replayed. Otherwise {same}."
    else:
        yield "Blocked: there is no decision to replay, in this log or this period."
    if replay.blocked:
        yield f"\nBlocked, of which the first is record {replay.first_blocked}:"
        for gap, words in _GAPS.items():
            if count := replay.blocked[gap]:
                yield f"  {counted(count, 'record')} {words}"
    if replay.blocked[Gap.OTHER_RULES]:
        yield from _other_rules(replay)
    yield from _problems(replay.problems)


def _other_rules(replay: Replay) -> Iterator[str]:
    yield f"\nThis release has version {replay.rules_version} of the rules, and judges no other."
    for version, until in replay.other_rules.items():
        yield f"  Version {version} last decided at {until}."
    yield "Replay that part with the release that wrote it, or skip it with --since or --until."


def _divergence(found: Divergence) -> Iterator[str]:
    yield f"\nThe first is record {found.seq}, at {found.time}:"
    yield f"  effect      {_text(found.effect)} ({_text(found.action)})"
    alike = "type" not in found.fields and "effect" not in found.fields
    fields = found.fields if alike else []
    yield f"  recorded    {_record(found.recorded, fields)}"
    yield f"  recomputed  {_record(found.recomputed, fields)}"
    if found.state:
        waits = f", waiting for {listed(found.waiting_for)}" if found.waiting_for else ""
        yield f"By the rules of that moment it is {found.state}{visible(waits)}."


def _record(gist: Args | None, fields: list[str]) -> str:
    if gist is None:
        return "nothing"
    by = f" by {_text(gist['actor'])}" if "actor" in gist else ""
    values = ", ".join(f"{_text(name)} = {_text(gist.get(name))}" for name in fields)
    return f"{_text(gist['type'])}{by}{values and ': '}{values}"


def backtest(report: Report) -> Iterator[str]:
    if not report.requests:
        yield "There is no request to try these policies on, in this log or this period."
    else:
        how_many = f"{report.changed:,}" if report.changed else "None"
        yield f"{how_many} of {counted(report.requests, 'request')} would be treated differently."
    for name, action in report.actions.items():
        if action.changed:
            yield f"\n{_text(name)}: {action.changed:,} of {action.requests:,}"
        for difference in action.differences:
            yield f"  {difference.count:,} {changes.WORDS[difference.change]}"
            for example in difference.examples:
                yield f"      {example.time}  {_text(example.effect)}  {_text(example.summary)}"
                why = f" ({'; '.join(example.why)})" if example.why else ""
                yield f"        {_text(f'was {example.was}, now {example.now}{why}')}"
    if report.requests:
        yield from _notices(report)
    if report.left_out:
        yield f"\nLeft out, as erased or unreadable: {counted(report.left_out, 'record')}."
    yield from _problems(report.problems)
    if report.requests:
        yield "\nThis assumes:"
        yield from (f"  - {assumption}" for assumption in report.assumptions)


def _notices(report: Report) -> Iterator[str]:
    changed = {_text(name): its for name, its in report.notices.items() if its.more}
    yield "\nNotices:" if changed else "\nNobody would get more or fewer notices."
    width = max(map(len, changed), default=0)
    for name, its in changed.items():
        how = "more" if its.more > 0 else "fewer"
        yield f"  {name:<{width}}  {abs(its.more):,} {how} ({its.was:,} to {its.now:,})"


def certificate(found: Certificate) -> Iterator[str]:
    yield f"{found.verdict.capitalize()}: {visible(found.message)}"
    if difference := found.difference:
        yield f"  reference  {_place(difference.reference)}"
        yield f"  restored   {_place(difference.restored)}"


def _place(place: Place | None) -> str:
    if place is None:
        return "no more steps"
    return _text(f"{place.file}:{place.line}  {place.type} {place.action or ''}".rstrip())


def _problems(problems: list[str]) -> Iterator[str]:
    if problems:
        yield "\nThe log is not intact:"
        yield from (f"  {visible(problem)}" for problem in problems)


def _text(value: Any) -> str:
    return visible(value if isinstance(value, str) else exact.dumps(value).decode(), _CHARS)
