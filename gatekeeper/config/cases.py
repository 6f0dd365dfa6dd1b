"""Reads the `.cases.yaml` files beside the policies, and plays them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gatekeeper.config import documents
from gatekeeper.config.documents import Document, Mistakes
from gatekeeper.config.policies import case_files, gather
from gatekeeper.rules import exact, rehearsal
from gatekeeper.rules.cases import Cases
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.forecast import Forecast
from gatekeeper.rules.rulebook import Rulebook
from gatekeeper.rules.schema import Place
from gatekeeper.rules.text import quoted

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-]?[0-9]+)?")
# 007, +5, 1_000 and 1,000 are numbers to some readers and text to others.
_NEARLY_A_NUMBER = re.compile(r"[+-]?[.,]?[0-9]+(_[0-9]+)*(,[0-9]+)*(\.[0-9]*)?")


@dataclass(frozen=True)
class Failure:
    where: str
    case: str
    key: str
    expected: Any
    actual: Any
    because: list[str]


@dataclass
class Results:
    passed: int = 0
    failed: int = 0
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def run(paths: tuple[Path, ...], rulebook: Rulebook) -> Results:
    """Raises Mistakes, and plays nothing, if any file of cases is malformed."""
    policies = {action: document for action, (_, document) in gather(paths, None, []).items()}
    results, matched = Results(), dict[str, set[int]]()
    for cases, document in _read(paths, rulebook):
        for n, case in enumerate(cases.cases):
            seen, mismatches = rehearsal.play(cases, case, rulebook)
            results.passed += not mismatches
            results.failed += bool(mismatches)
            because = list(_because(seen, policies[cases.action]))
            for m in mismatches:
                where = document.where(("cases", n, *m.place))
                results.failures += [
                    Failure(where, case.name, m.key, m.expected, m.actual, because)
                ]
            matched.setdefault(cases.action, set()).update(
                n for n, answer in enumerate(seen.answers) if answer.result == "matched"
            )
    results.warnings = [
        policies[action].at(("rules", n), "no case matches this rule. Add one.")
        for action, rules in matched.items()
        for n in range(len(rulebook.policies[action].rules))
        if n not in rules
    ]
    return results


def _because(seen: Forecast, policy: Document) -> Iterator[str]:
    if seen.refusal:
        yield seen.refusal
    for n, answer in enumerate(seen.answers):
        if answer.result != "not matched":
            why = f": {answer.why}" if answer.why else ""
            yield policy.at(("rules", n), f"{answer.result}: {quoted(answer.name)}{why}")
    if seen.change and (twin := seen.change.effect.twin):
        yield f"It needs a person, as {twin.why}."


def _read(paths: Iterable[Path], rulebook: Rulebook) -> list[tuple[Cases, Document]]:
    found, mistakes = [], []
    for file in dict.fromkeys(file for path in paths for file in case_files(path)):
        try:
            in_file = documents.read(file, split_lists=True)
        except Mistakes as error:
            mistakes += error.mistakes
            continue
        if not in_file:
            mistakes.append(f"{file}:1: this file has no case. Add one, or remove the file.")
        for document in in_file:
            _type_the_args(document)
            cases, own = document.examine(Cases)
            if cases and not own:
                own = list(rehearsal.mistakes(cases, rulebook))
                found.append((cases, document))
            mistakes += document.report(own)
    if mistakes:
        raise Mistakes(mistakes)
    return found


def _type_the_args(document: Document) -> None:
    """To a rule, 500 is not "500". So under `args`, what has no quotes is read as JSON would be."""

    def typed(text: str, place: Place) -> Any:
        if not (document.bare[place] and any(str(step).lower() == "args" for step in place)):
            return text
        try:
            return bare_value(text)
        except BadInput as error:
            document.flaws.append((place, error.message))
            return text

    document.rewrite(typed)


def bare_value(text: str) -> Any:
    """A number, true, false, or else text."""
    if _JSON_SCALAR.fullmatch(text.lower()):
        return exact.loads(text.lower())
    if _NEARLY_A_NUMBER.fullmatch(text):
        raise BadInput(
            f"{quoted(text)} could be a number or text. "
            'Write a number as 1000 or 0.5, and put text in "double quotes".'
        )
    return text
