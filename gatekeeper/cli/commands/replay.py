"""`gatekeeper replay`: decide again, try other policies, or certify a restored run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gatekeeper.cli import options, output, period
from gatekeeper.cli.options import Config, Json
from gatekeeper.cli.period import Since, Until
from gatekeeper.rules.errors import BadInput

if TYPE_CHECKING:
    from gatekeeper.replay.backtest import Report
    from gatekeeper.replay.certify import Certificate
    from gatekeeper.replay.records import Logged, Period
    from gatekeeper.rules.rulebook import Rulebook


def replay(
    export: Annotated[
        Path | None,
        typer.Argument(metavar="[EXPORT]", help="An export, or - for stdin. [default: the gate]"),
    ] = None,
    policies: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Backtest these policies. With --certify, they say which actions only read.",
        ),
    ] = None,
    since: Since = None,
    until: Until = None,
    certify: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="REFERENCE RESTORED", help="Compare two runs' event logs."),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="The run to certify. Repeat if the two logs' names differ."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="One that may differ, such as result or args.note."),
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Make the log's decisions again, and compare. It sends nothing and writes nothing.

    Exits with 1 unless the answer is "passed". A backtest exits with 0 whatever differs.
    """
    from gatekeeper.cli.views import replays
    from gatekeeper.replay.decisions import Replayer

    if certify and (export or since or until):
        raise BadInput("--certify compares two files whole. Leave out EXPORT, --since and --until.")
    if not certify and (run or ignore):
        raise BadInput("--run and --ignore go with --certify REFERENCE RESTORED.")
    result: Any
    if certify:
        result = _certify(certify, run or [], ignore or [], policies, config)
        lines, good = replays.certificate(result), result.verdict == "passed"
    elif policies:
        result = _backtest(policies, export, _period(since, until, config), config)
        lines, good = replays.backtest(result), result.requests and not result.problems
    else:
        replayer = Replayer(_period(since, until, config))
        result = replayer.finish(_read_log(export, config, replayer.take))
        lines, good = replays.decisions(result), result.verdict == "passed"
    print(output.as_json(result) if json else "\n".join(lines))
    raise typer.Exit(0 if good else 1)


def _period(since: str | None, until: str | None, config: Path | None) -> "Period":
    from gatekeeper.replay.records import Period
    from gatekeeper.rules.times import ms_of

    first, last = period.given(since, until, config)
    return Period(ms_of(first) if first else None, ms_of(last) + 1 if last else None)


def _read_log(
    export: Path | None, config: Path | None, take: Callable[["Logged"], None]
) -> list[str]:
    """Give `take` each record, and return what is wrong with the chain."""
    from gatekeeper.cli import verifying
    from gatekeeper.replay import records
    from gatekeeper.rules.verify import Verifier

    class Reading(Verifier):
        def record(self, entry: Any) -> None:
            super().record(entry)
            if record := records.read(entry):
                take(record)
            else:
                self.problem("A record has a field of the wrong kind, and was not replayed.")

    verifier = Reading()
    verifying.feed(verifier, export, config, "Replaying")
    return verifier.finish().problems


def _backtest(path: Path, export: Path | None, span: "Period", config: Path | None) -> "Report":
    from gatekeeper.config.policies import load_with_reads
    from gatekeeper.config.secretless import load_secretless
    from gatekeeper.replay.backtest import Backtest
    from gatekeeper.replay.proposal import Proposal
    from gatekeeper.rules.rulebook import Rulebook

    def configured() -> "Rulebook":
        found = options.config_if_any(config)
        return load_secretless(found).rulebook if found else Rulebook()

    backtest = Backtest(Proposal(*load_with_reads(path), configured), span)
    return backtest.finish(_read_log(export, config, backtest.take))


def _certify(
    files: tuple[Path, Path],
    runs: list[str],
    ignore: list[str],
    policies: Path | None,
    config: Path | None,
) -> "Certificate":
    from gatekeeper import readers
    from gatekeeper.audit.inputs import shown
    from gatekeeper.config.load import load_only
    from gatekeeper.config.policies import load_with_reads
    from gatekeeper.replay import steps
    from gatekeeper.replay.certify import certify
    from gatekeeper.rules.text import quoted

    if len(runs) > len(files):
        raise BadInput("Give --run once, or twice: the reference's, then the restored run's.")
    reads = load_with_reads(policies)[1] if policies else []
    formats = (
        load_only(found, "formats").formats if (found := options.config_if_any(config)) else ()
    )
    recordings = []
    wanted = (runs[0], runs[-1]) if runs else (None, None)
    for file, run in zip(files, wanted, strict=True):
        with file.open("rb") as stream:
            name = shown(str(file))
            recordings.append(steps.read(readers.read(stream, name, formats), name, run, ignore))
    missing = [run for run in runs if all(run != recording.run for recording in recordings)]
    if missing and not any(recording.problems for recording in recordings):
        raise BadInput(f"There is no run {quoted(missing[0])} in these logs. Check --run.")
    return certify(recordings[0], recordings[1], reads)
