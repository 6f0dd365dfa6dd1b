"""Says what would happen to a request, and by which rule. It opens no database."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.options import Config, Json
from gatekeeper.rules import exact, limits
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted, listed, quoted, visible

if TYPE_CHECKING:
    from gatekeeper.rules.explanation import Explanation, RuleAnswer


def explain(
    action: Annotated[str, typer.Argument(metavar="ACTION", help="What is asked for.")],
    pairs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...", help="Each is JSON or text: amount=500 currency=usd"
        ),
    ] = None,
    args: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="The arguments as an object, or @FILE, or - for stdin."),
    ] = None,
    agent: Annotated[str, typer.Option(metavar="NAME", help="Who asks.")] = "agent",
    run: Annotated[str, typer.Option(metavar="ID", help="In which run.")] = "run",
    json: Json = False,
    config: Config = None,
) -> None:
    """Say what would happen to a request, and by which rule. Exits with 1 if it is denied."""
    from gatekeeper.clock import SystemClock
    from gatekeeper.config.policies import gather
    from gatekeeper.config.secretless import load_secretless
    from gatekeeper.rules import explanation
    from gatekeeper.rules.effect import Moment, Request
    from gatekeeper.rules.world import World

    request = Request(action, _arguments(args, pairs or []), agent, run)
    configuration = load_secretless(options.config_path(config))
    configuration.rulebook.policy(action)
    _, document = gather(configuration.settings.policies, None, [])[action]
    world = World(Moment(SystemClock().wall_ms(), 0), configuration.rulebook)
    told = explanation.explain(request, world, document.where)
    print(output.as_json(told) if json else "\n".join(_lines(told)))
    if told.denied:
        raise typer.Exit(1)


def _arguments(whole: str | None, pairs: list[str]) -> dict[str, Any]:
    from gatekeeper.config.cases import bare_value

    given = exact.loads(_raw(whole)) if whole is not None else {}
    if not isinstance(given, dict):
        raise BadInput('--args takes a JSON object, such as {"amount": 500}.')
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise BadInput(f"{quoted(pair)} is not NAME=VALUE. Give JSON with --args.")
        if "." in name:
            raise BadInput(
                f"{quoted(name)} is a path. Name one argument, as in to='{{\"id\": 7}}'."
            )
        is_json = value.startswith(("{", "[", '"')) or value == "null"
        given[name] = exact.loads(value) if is_json else bare_value(value)
    return dict(exact.clean(given))


def _raw(given: str) -> str | bytes:
    if given != "-" and not given.startswith("@"):
        return given
    with sys.stdin.buffer if given == "-" else Path(given[1:]).open("rb") as file:
        raw = file.read(limits.BODY_BYTES + 1)
    exact.refuse_past_limit(len(raw))
    return raw


def _lines(told: "Explanation") -> Iterator[str]:
    facts = {
        "Summary": told.summary,
        "Policy": told.policy,
        "Identity": ", ".join(f"{path} = {_json(value)}" for path, value in told.identity.items()),
        "Told now": ", ".join(
            f"{to.person} ({to.channel}{'' if to.via == to.person else f', for {to.via}'})"
            for to in told.told
        ),
        "Approvers": ", ".join(told.approvers),
        "Expires": told.expire and f"after {told.expire}",
        "Goes to": None if told.denied else told.destination,
    }
    yield _headline(told)
    yield ""
    yield from (f"{label:<11}{fact}" for label, fact in facts.items() if fact)
    if told.rules:
        yield ""
    for rule in told.rules:
        yield from _rule(rule)
    yield f"\nNothing was stored. Not looked at: {listed(told.not_looked_at)}."


def _headline(told: "Explanation") -> str:
    if told.denied:
        return f"It would be denied: {visible(told.denied)}."
    window = [f"{told.hold} from when a person is told"] if told.hold != "0s" else []
    waits = [
        # The last approval ends the window, so it adds no wait.
        *([counted(told.approvals, "approval")] if told.approvals else window),
        *(["a person to look"] if told.unopened == "hold" and not told.approvals else []),
        *(f"a PASS from {reviewer}" for reviewer in told.reviewers),
    ]
    return f"It would be held for {listed(waits)}." if waits else "It would leave at once."


def _rule(rule: "RuleAnswer") -> Iterator[str]:
    yield f"{rule.result:<14}{rule.where}: {visible(rule.reason or rule.when)}"
    if rule.result == "not matched":
        return
    asks = dict(rule.asks)
    if rule.result == "unanswerable":  # a person decides, in place of any denial
        asks.pop("deny", None)
        asks["approvals"] = asks.get("approvals", 1)
    details = {
        "when": visible(" ".join(rule.when.split())),
        "but": rule.why,
        "so": ", ".join(f"{key}: {_json(value)}".replace('"', "") for key, value in asks.items()),
    }
    yield from (f"{'':<16}{word} {text}" for word, text in details.items() if text)


def _json(value: Any) -> str:
    return visible(exact.dumps(value).decode(), 200)
