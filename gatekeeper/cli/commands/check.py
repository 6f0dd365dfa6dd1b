"""`gatekeeper check`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli import options, output
from gatekeeper.cli.options import Config, Json
from gatekeeper.rules import exact
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted, visible

if TYPE_CHECKING:
    from gatekeeper.config.cases import Results
    from gatekeeper.config.load import Configuration
    from gatekeeper.config.settings import Settings


def check(
    live: Annotated[
        bool, typer.Option("--live", help="Also try each channel, and exit with 1 if one fails.")
    ] = False,
    policies_only: Annotated[
        bool,
        typer.Option("--policies-only", help="Only the policies and their cases. Needs no secret."),
    ] = False,
    json: Json = False,
    config: Config = None,
) -> None:
    """Check the configuration and every policy, and run the cases beside them.

    Exits with 2 on a mistake, and with 1 if a case fails. --live tries "url", Slack, email,
    PagerDuty, OpenID Connect, webhooks and called reviewers, and says who is on call.
    """
    from gatekeeper.config import cases
    from gatekeeper.config.documents import Mistakes
    from gatekeeper.config.secretless import load_secretless

    if live and policies_only:
        raise BadInput("--live needs the secrets that --policies-only leaves out. Give one.")
    verdict: dict[str, object] = {"ok": False, "mistakes": [], "warnings": [], "actions": []}
    try:
        path = options.config_path(config)
        configuration = load_secretless(path) if policies_only else _load_as_serve_does(path)
        results = cases.run(configuration.settings.policies, configuration.rulebook)
    except BadInput as error:
        if json:
            mistakes = error.mistakes if isinstance(error, Mistakes) else [error.message]
            print(output.as_json(verdict | {"mistakes": mistakes}))
        raise
    actions = list(configuration.rulebook.policies)
    warnings = configuration.warnings + results.warnings
    verdict |= {"ok": not results.failed, "warnings": warnings, "actions": actions}
    verdict["cases"] = {key: getattr(results, key) for key in ("passed", "failed", "failures")}
    if not json:
        for warning in warnings:
            output.say(f"warning: {warning}")
        print(f"No mistakes, in the policies for {counted(len(actions), 'action')}.")
        _show_cases(results)
    if live:
        from gatekeeper.cli.live import show, try_everything

        trials = try_everything(configuration.settings)
        verdict |= {"ok": verdict["ok"] and all(trial.ok for trial in trials), "trials": trials}
        if not json:
            show(trials)
    if json:
        print(output.as_json(verdict))
    if not verdict["ok"]:
        raise typer.Exit(1)


def _show_cases(results: "Results") -> None:
    for (case, because), failures in groupby(results.failures, lambda f: (f.case, f.because)):
        print(f"\nFAILED: {visible(case)}")
        for failure in failures:
            expected, actual = (exact.dumps(v).decode() for v in (failure.expected, failure.actual))
            print(visible(f"  {failure.where}: {failure.key}: expected {expected}, got {actual}"))
        for line in because:
            print(f"    {line}")
    total = results.passed + results.failed
    if results.failed:
        print(f"\n{results.failed:,} of {counted(total, 'case')} failed.")
    elif total:
        print(f"{counted(total, 'case')} passed.")


def _load_as_serve_does(path: Path) -> "Configuration":
    from gatekeeper import keys
    from gatekeeper.config.load import load

    configuration = load(path)
    if configuration.settings.signing_key.exists():
        keys.read_signing_key(configuration.settings.signing_key)
    _check_what_serving_needs(configuration.settings)
    return configuration


def _check_what_serving_needs(settings: "Settings") -> None:
    """Each of these raises what `serve` would, and connects to nothing."""
    from gatekeeper.node.destinations import destinations_for

    destinations_for(settings)
    if settings.email:
        from gatekeeper.mail.smtp import Smtp

        Smtp(settings.email)
    if settings.oidc:
        from gatekeeper.console.ways_in import provider

        provider(settings)
