"""`gatekeeper drill`."""

import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatekeeper.cli import output
from gatekeeper.cli.options import Json
from gatekeeper.extras import needing
from gatekeeper.rules.errors import BadInput
from gatekeeper.rules.text import counted, visible

if TYPE_CHECKING:
    from gatekeeper.drill.report import Report, Result
    from gatekeeper.drill.run import Drill
    from gatekeeper.drill.topics import Kafka

_PROBLEMS_SHOWN = 5


def drill(
    case: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this case, or those like 'kill-*'. Repeatable."),
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="How often each fault is made.")
    ] = 2,
    postgres: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Use scratch databases on this server, and not SQLite."),
    ] = None,
    kafka: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Also run the Kafka cases, on scratch topics."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Make the choices of an earlier run.")
    ] = None,
    jobs: Annotated[
        int, typer.Option(min=1, max=32, metavar="N", help="How many cases run at once.")
    ] = 4,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the evidence in a new directory.")
    ] = None,
    json: Json = False,
) -> None:
    """Crash scratch gates, and check that nothing is lost, doubled or sent after a stop.

    It reads no configuration, and touches no live data or destination. Exits with 1 if a case
    fails, or if one that you asked for is blocked.
    """
    if sys.platform == "win32":
        raise BadInput("The drill needs POSIX signals. Run it on Linux, macOS or WSL.")
    import asyncio
    import secrets

    from gatekeeper.drill import cases
    from gatekeeper.drill.databases import Postgres
    from gatekeeper.drill.run import Drill

    named = cases.named(case or [])
    server = None if postgres is None else Postgres(postgres)
    cluster = None if kafka is None else _kafka(kafka)
    os.environ["PYTHONSAFEPATH"] = "1"  # the fork server must import nothing from this directory
    with _directory(keep) as directory:
        plan = Drill(
            directory=Path(directory).resolve(),
            seed=secrets.randbelow(10**6) if seed is None else seed,
            rounds=rounds,
            jobs=jobs,
            named=named,
            postgres=server,
            kafka=cluster,
        )
        try:
            report = asyncio.run(_run(plan))
        except asyncio.CancelledError:
            output.say("Interrupted, with no verdict.")
            raise typer.Exit(130) from None
        (plan.directory / "report.json").write_text(output.as_json(report) + "\n")
    if json:
        print(output.as_json(report))
    else:
        _show(report, keep)
    raise typer.Exit(0 if report.ok else 1)


def _kafka(bootstrap: str) -> "Kafka":
    with needing("kafka", "--kafka"):
        from gatekeeper.drill.topics import Kafka
    return Kafka(bootstrap)


def _directory(keep: Path | None) -> contextlib.AbstractContextManager[str]:
    if keep is None:
        return tempfile.TemporaryDirectory(prefix="gatekeeper-drill-")
    if keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise BadInput(f"{keep} exists already, and may be evidence. Choose another name.")
    keep.mkdir(mode=0o700, parents=True, exist_ok=True)
    return contextlib.nullcontext(str(keep))


async def _run(plan: "Drill") -> "Report":
    import asyncio

    total, done = 2 * len(plan.cases), 0

    def progress(result: "Result") -> None:
        nonlocal done
        done += 1
        output.say(f"[{done}/{total}] {result.verdict}: {result.case}, {result.receiver}")

    output.say(f"Drilling {counted(len(plan.cases), 'case')}, with the seed {plan.seed}.")
    running = asyncio.create_task(plan.run(progress))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Only once, so that a second Ctrl-C does not cut the cleaning up short.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: running.cancelling() or running.cancel()
        )
    return await running


def _show(report: "Report", keep: Path | None) -> None:
    headings = ("Case", "Receiver", "Verdict", "Kills", "Effects", "Paid", "Stopped", "In doubt")
    output.table(headings, map(_row, report.results))
    reasons: dict[str, dict[str, None]] = {}
    for result in report.results:
        if result.problems:
            print(f"\nFAILED: {result.case}, {result.receiver}")
            for problem in result.problems[:_PROBLEMS_SHOWN]:
                print(f"  {problem.kind}: {visible(problem.message)}")
            if (more := len(result.problems) - _PROBLEMS_SHOWN) > 0:
                print(f"  and {more:,} more")
        elif result.reason:
            reasons.setdefault(result.reason, {})[result.case] = None
    for reason, names in reasons.items():
        output.report(f"\nBlocked: {', '.join(names)}. {visible(reason)}")
    where = "PostgreSQL" if report.database == "postgresql" else "SQLite"
    output.report(
        f"\n{report.passed} passed, {report.failed} failed and {report.blocked} blocked, on "
        f"{where}, with {counted(report.kills, 'kill')} and the seed {report.seed}.\n"
        f"{report.caveat}"
    )
    if keep:
        output.say(f"The evidence is in {keep}.")
    elif not report.ok:
        output.say(f"To keep the evidence, run it again with: --seed {report.seed} --keep DIR")


def _row(result: "Result") -> list[str]:
    effects = result.effects
    counts = [result.kills, sum(effects.values()), result.payments]
    counts += [effects.get("stopped", 0), effects.get("in_doubt", 0)]
    shown = [f"{count:,}" if result.ran else "" for count in counts]
    return [result.case, result.receiver, result.verdict, *shown]
