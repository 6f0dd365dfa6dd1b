"""The alert rules, by the real promtool. Each fires on one story, and is quiet on a near miss."""

import shutil
import subprocess

import yaml

from tests.stack.needs import missing
from tests.watch.prometheus import ALERTS, RULES


def on(node, series, values):
    name, _, labels = series.rstrip("}").partition("{")
    name = name if name == "up" else f"gatekeeper_{name}"
    return {
        "series": f'{name}{{job="gatekeeper", instance="{node}", {labels}}}',
        "values": values if " " in str(values) or "x" in str(values) else f"{values}+0x1500",
    }


def a(series, values):
    return [on("a", series, values)]


def b(series, values):
    return [on("b", series, values)]


def both(series, values):
    return a(series, values) + b(series, values)


ONCE = "0 0 0 1+0x200"
EVERY_5M = both("canary_interval_seconds", 300)
READY = both('effects{state="ready"}', 4)
DELIVERED = 'records_total{type="delivered"}'
TIMEOUTS, PASSES = (f'reviews_total{{reviewer="r", outcome="{o}"}}' for o in ("TIMEOUT", "PASS"))
SEEN, UNSEEN = (f'windows_total{{outcome="{o}"}}' for o in ("opened_in_time", "released_unseen"))
AUTHORIZED = both("model_tokens_authorized", 1000)
RELEASED = "canary_released_timestamp_seconds"
UNREVIEWED, OF_THE_CANARY = (
    f'incidents_open{{check="unreviewed", action="{action}"}}'
    for action in ("suite.publish", "gatekeeper.canary")
)

# For each alert, stories of (series by the minute, the minute at which to look, how many fire).
STORIES = {
    "Down": [(both("up", 0), 2, 1), ([], 2, 1), (a("up", 0) + b("up", 1), 2, 0)],
    "NodeDown": [(a("up", 0) + b("up", 1), 6, 1), (a("up", "0 0 1+0x9") + b("up", 1), 6, 0)],
    "CanaryReleased": [
        (both(RELEASED, "0 0 100+0x9"), 2, 1),
        (both(RELEASED, "0 0 100 stale"), 60, 1),
        (both(RELEASED, 0), 2, 0),
        (both(RELEASED, 100), 24 * 60 + 5, 0),
    ],
    "CanaryQuiet": [
        (EVERY_5M + a("canary_quiet_seconds", 10) + b("canary_quiet_seconds", "0+60x30"), 20, 1),
        (EVERY_5M + both("canary_quiet_seconds", 610), 20, 0),
    ],
    "ReloadFailed": [
        (a("reload_failed", 1) + b("reload_failed", 0), 6, 1),
        (a("reload_failed", "1 1 0+0x9"), 6, 0),
    ],
    "ConfigurationStale": [
        (a("configuration_stale", 1) + b("configuration_stale", 0), 16, 1),
        (a("configuration_stale", "1+0x9 0+0x9"), 16, 0),
    ],
    "TokenExpiring": [
        (both('token_expires_in_seconds{name="billing"}', 6 * 86400), 1, 1),
        (both('token_expires_in_seconds{name="billing"}', 8 * 86400), 1, 0),
    ],
    "CanaryOff": [
        (both("canary_releases", 0), 11, 1),
        (both("canary_releases", 0) + EVERY_5M, 11, 0),
    ],
    "DoubtUnresolved": [
        (both("oldest_in_doubt_seconds", "0+60x30"), 16, 1),
        (both("oldest_in_doubt_seconds", "0+60x30"), 14, 0),
    ],
    "NothingLeaves": [
        (READY + both(DELIVERED, 7), 15, 1),
        (READY + a(DELIVERED, 7) + b(DELIVERED, "0+1x30"), 15, 0),
    ],
    "ReviewerNotAnswering": [
        (both(TIMEOUTS, "0 0 1 2+0x20") + both(PASSES, "0+1x20"), 10, 1),  # two on each node
        (a(TIMEOUTS, "0 0 1 2+0x20") + both(PASSES, 0), 10, 0),
        (both(TIMEOUTS, "0 0 1 2+0x20") + both(PASSES, "0+50x20"), 10, 0),
    ],
    "BudgetNearlySpent": [
        (both('budget_used_ratio{per="agent"}', 0.95), 6, 1),
        (both('budget_used_ratio{per="agent"}', 0.6), 6, 0),
        (both('budget_used_ratio{per="run"}', 1), 6, 0),
    ],
    "TokensPastBudget": [
        (AUTHORIZED + both("model_tokens_spent", "0+100x30"), 12, 1),
        (AUTHORIZED + both("model_tokens_spent", "0+100x30"), 9, 0),
        (AUTHORIZED + both("model_tokens_spent", 1500), 12, 0),
    ],
    "ModelMadeKeys": [
        (a('idempotency_keys_total{origin="model"}', ONCE), 5, 1),
        (
            a('idempotency_keys_total{origin="gate"}', ONCE)
            + a('idempotency_keys_total{origin="model"}', 3),
            5,
            0,
        ),
    ],
    "WebhookGaveUp": [
        (a("webhook_given_up_total", ONCE), 5, 1),
        (a("webhook_given_up_total", ONCE), 70, 0),
    ],
    "KafkaNotReady": [
        (a("kafka_ready", 0) + b("kafka_ready", 1), 6, 1),
        (both("kafka_ready", "0 0 1+0x9"), 6, 0),
    ],
    "NobodyLooks": [
        (a(SEEN, "0+1x90") + b(UNSEEN, "0+2x90"), 30, 1),
        (a(SEEN, "0+2x90") + b(UNSEEN, "0+1x90"), 30, 0),
        (a(SEEN, 0) + b(UNSEEN, ONCE), 30, 0),
    ],
    "NoticesFailing": [
        (a("notice_failures_total", ONCE), 5, 1),
        (a("notice_failures_total", "4 4 4 0+0x20"), 5, 0),  # a restart
    ],
    "SlackSocketDown": [
        (both("slack_socket_down", 1), 3, 1),
        (both("slack_socket_down", "1 0 0 1 0"), 3, 0),
    ],
    "ApprovalsLackPass": [
        (both(UNREVIEWED, 1), 1, 1),
        (both(UNREVIEWED, 0) + both(OF_THE_CANARY, 1), 1, 0),
    ],
    "IncidentOpen": [
        (both('incidents_open{check="bypass"}', 1), 1, 1),
        (both('incidents_open{check="bypass"}', 0) + both(UNREVIEWED, 1), 1, 0),
    ],
    "FreezeStanding": [(both("freezes", 1), 241, 1), (both("freezes", 1), 230, 0)],
    "UndoFailed": [(both("undos_failed", ONCE), 5, 1), (both("undos_failed", "1 1 0+0x9"), 5, 0)],
    "LedgerOpen": [(both("ledger_open", 2), 24 * 60 + 1, 1), (both("ledger_open", 2), 60, 0)],
}


def promtool(*arguments):
    command = [shutil.which("promtool") or missing("promtool was not found"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_rules_are_valid():
    assert f"{len(ALERTS)} rules found" in promtool("check", "rules", RULES)


def test_each_alert_fires_and_stays_quiet(tmp_path):
    assert {f"Gatekeeper{name}" for name in STORIES} == ALERTS.keys()
    files = []
    for name, stories in STORIES.items():
        assert {count for *_, count in stories} == {0, 1}
        # Each rule in a file of its own, or all would be run over every story's day.
        rules, alert = tmp_path / f"{name}.yml", ALERTS[f"Gatekeeper{name}"]
        rules.write_text(yaml.safe_dump({"groups": [{"name": name, "rules": [alert]}]}))
        firing = f'count(ALERTS{{alertname="{alert["alert"]}", alertstate="firing"}}) or vector(0)'
        tests = [
            {
                "interval": "1m",
                "input_series": series,
                "promql_expr_test": [
                    {"expr": firing, "eval_time": f"{minute}m", "exp_samples": [{"value": count}]}
                ],
            }
            for series, minute, count in stories
        ]
        files.append(tmp_path / f"{name}.test.yml")
        files[-1].write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": tests}))

    assert promtool("test", "rules", *files).count("SUCCESS") == len(ALERTS)
