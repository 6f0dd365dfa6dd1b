"""The benchmarks' own arithmetic: a wrong count fails, and a verdict follows from the figures."""

import pytest

from benchmarks import receiver, targets, timing
from benchmarks.processes import Failed


@pytest.mark.parametrize(
    ("arrived", "complaint"),
    [
        (["A-1"], "1 never came, and 0"),
        (["A-1", "A-2", "A-2"], "0 never came, and 1 came twice"),
        (["A-1", "A-1"], "1 never came, and 1 came twice"),
        (["A-1", "A-2", "A-3"], "unasked, such as A-3"),
    ],
)
def test_a_wrong_count_fails_the_run(arrived, complaint):
    receiver.check(["A-2", "A-1"], ["A-1", "A-2"])

    with pytest.raises(Failed, match=complaint):
        receiver.check(arrived, ["A-1", "A-2"])


def embedded_row(on_sqlite, on_postgresql, *, without=None):
    rates = {"DBOS": 50, "LangGraph": 200, "agent-saga": 100}
    figures = {
        f"{name}, {database}": {"lives_per_second": rate}
        for database, ours in (("SQLite", on_sqlite), ("PostgreSQL", on_postgresql))
        for name, rate in (rates | {"Embedded": ours}).items()
    }
    figures.pop(without, None)
    *_, checks = targets.ROWS[0]
    return targets.judge(checks, figures)


def test_the_gate_is_set_beside_the_fastest_peer_on_each_database():
    assert embedded_row(2000, 1000) == ("SQLite: 10x<br>PostgreSQL: 5x", "met")
    assert embedded_row(1900, 1000) == ("SQLite: **9.5x**<br>PostgreSQL: 5x", "missed")


def test_no_target_is_met_while_a_peer_has_not_run():
    assert embedded_row(9000, 1000, without="DBOS, SQLite") == (
        "SQLite: not run<br>PostgreSQL: 5x",
        "partly run",
    )
    assert targets.table({}, whole=True).count("| not run |") == 9


def test_an_accept_is_set_beside_a_commit_and_a_round_trip_together():
    times = {"gate_ms": 3.5, "bare_commit_ms": 0.75, "bare_http_ms": 0.25}

    *_, row = targets.table({"Accept, SQLite": times}, whole=False).splitlines()

    assert row.endswith("| SQLite: **3.5x**<br>PostgreSQL: not run | missed |")


def test_a_percentile_is_a_value_that_was_seen():
    assert [timing.percentile(range(200, 0, -1), p) for p in (50, 99, 100)] == [100, 198, 200]
