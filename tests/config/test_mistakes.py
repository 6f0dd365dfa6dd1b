"""Every mistake is told once, with its file, its line, its cause and its fix."""

from pathlib import Path

import pytest

from gatekeeper.config.documents import Mistakes
from gatekeeper.config.load import load, load_storage
from tests.config.conftest import POLICY, SETTINGS

SECRET = "hunter2"


def test_a_misspelt_key_is_told_with_the_nearest_one(files):
    assert files.mistakes(POLICY + "aprovals: 2\n") == [
        'policies/pay.yaml:4: unknown key "aprovals". Did you mean "approvals"?'
    ]


def test_a_misspelt_key_is_not_also_missing(files):
    assert files.mistakes(POLICY.replace("identity", "identiy")) == [
        'policies/pay.yaml:3: unknown key "identiy". Did you mean "identity"?'
    ]


def test_all_the_mistakes_in_a_policy_are_told_at_once_and_in_order(files):
    more = "hold: 5\naprovals: 2\nnotify: [dna]\nkind: send\nrules:\n  - {wen: x, deny: true}\n"

    lines = [mistake.split(":")[1] for mistake in files.mistakes(POLICY + more)]

    assert lines == ["4", "5", "6", "7", "9"]


def test_a_broken_configuration_does_not_hide_the_mistakes_of_its_policies(files):
    settings = SETTINGS + "    timeout: ${NOT_SET}\nlisen: x\n"

    assert files.mistakes(POLICY + "notify: [dana]\nhld: 5m\n", settings) == [
        'gatekeeper.yaml:10: the environment variable "NOT_SET" is not set. Set it.',
        'gatekeeper.yaml:11: unknown key "lisen". Did you mean "listen"?',
        'policies/pay.yaml:5: unknown key "hld". Did you mean "hold"?',
    ]


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        ("approvals: 2", "2 approvals are needed, but only 1 may approve"),
        ("approvals: 2", 'in the configuration\'s "fallback", or add "notify"'),
        ("notify: [dana, payments]\napprovals: 3", 'approve. Name more people in "notify"'),
        ("notify: [payments]\napprovers: [lee]\napprovals: 2", 'more people in "approvers"'),
        ("rules:\n  - when: 'true'\n    approvals: 2", "only 1 may approve"),
        ("approvals: 2\nnotify: [dana, lea]", 'Did you mean "lee"?'),
        ("approvals: 2\nnotfy: [payments]", 'Did you mean "notify"?'),
        ("hold: 25h", "does not end before the effect expires, after 1d"),
        ("expire: 5m\nhold: 5m", "does not end before"),
        ("rules:\n  - when: 'true'\n    hold: 2d", "a hold of 2d does not end"),
        ("destination: bank\nremember: 1h", 'shorter than the 1d for which "bank" dedupes'),
        ("destination: bnak", 'Did you mean "bank"?'),
        ("expire: 0s", "longer than 0s"),
        ("hold: 300", "with its unit"),
        ("hold:", "with its unit"),
        ("reviewers:", "must be a list"),
        ("approvals: two", "must be a whole number"),
        ("approvals: -1", "greater than or equal to 0"),
        ("unopened: never", "'release' or 'hold'"),
        ("ignore: [args.invoice]", "is in the identity"),
        ("lookalike: [amount]", "a path such as args.invoice"),
        ("summary: Pay {amount}", "a path such as args.invoice"),
        ("undo: {within: 30d}", '"action" is required'),
        ("rules: [args.amount > 5]", 'each of "rules" must be a mapping'),
        ("rules:\n  - {when: 'true', approvals: 0}", "can only tighten"),
        ("rules:\n  - {when: 'true', aprovals: 1}", 'Did you mean "approvals"?'),
        ("rules:\n  - {when: arg.amount > 5, deny: true}", "A rule reads args.NAME"),
        ("hold: 1m\nhold: 0s", "given twice"),
        ("hold: 1m\nHold: 0s", "given twice"),
        ("action: payments.refund", "begin a new policy with a line of ---"),
        ("undo:\n\taction: x", "Indent with spaces"),
        ("summary: Pay: now", 'quote any text that holds ": "'),
        ("notify: [dana", "Close the ["),
        ("summary: \x07", "control character"),
        (r'summary: "\ud800"', "half a character"),
        (r'summary: "\0"', "NUL"),
    ],
)
def test_one_mistake_in_a_policy_gets_one_message_on_its_line(files, lines, told):
    text = POLICY + lines

    [mistake] = files.mistakes(text)

    assert mistake.startswith(f"policies/pay.yaml:{len(text.splitlines())}: ")
    assert told in mistake


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ("when: ! args.trusted\n    deny: true", "must be in quotes"),
        ("when: !args.trusted\n    deny: true", "must be in quotes"),
        ("when: !args.x['y']\n    deny: true", "!"),
        ('when: args.to == "team #all" || args.big\n    deny: true', 'holds " #"'),
        ("when: >\n      args.a > 1 // big\n      || args.b\n    deny: true", "comment"),
        ("{when: args.amount > 1,000, deny: true}", "quote text that has a comma"),
        ("{when: args.to.replace('a', 'b') == 'c', deny: true}", "Quote text that holds one of ,"),
        ("{when: args.big, hold: 1m, reason: Large, unusual}", "quote text that has a comma"),
        ("{when: args.big, hold: 1m, deny:true}", "write `key: value`"),
    ],
)
def test_yaml_that_would_quietly_change_a_rule_is_refused(files, rule, told):
    [mistake] = files.mistakes(f"{POLICY}rules:\n  - {rule}\n")

    assert mistake.startswith("policies/pay.yaml:5: ")
    assert told in mistake


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("fallback: [dana]", '1: "dana" is no person, group or rota'),
        ("people: {dana: {}}", "pay.yaml:1: this policy names nobody"),
        (SETTINGS + "listen: 8470", '10: "listen": give HOST:PORT'),
        (SETTINGS + "policies: elsewhere/", "10: there is no .yaml file at elsewhere"),
        (SETTINGS + "---\nlisten: a:1", "11: the configuration is one document"),
        (SETTINGS.replace("bank:", "caller:"), '6: "caller" is built in'),
        (SETTINGS.replace("lee:", "payments:"), '3: "payments" is both a person and a group'),
        ("- dana", "1: it must be a mapping"),
    ],
)
def test_one_mistake_in_the_configuration_gets_one_message(files, settings, told):
    [mistake] = files.mistakes(settings=settings)

    assert told in mistake


def test_a_second_policy_for_an_action_names_the_first(files):
    [mistake] = files.mistakes(f"{POLICY}---\n{POLICY}")

    assert mistake.startswith("policies/pay.yaml:5: ")
    assert "already, at policies/pay.yaml:1" in mistake


def test_a_missing_configuration_says_how_to_get_one(files):
    with pytest.raises(Mistakes, match="gatekeeper init"):
        load(Path("gatekeeper.yaml"))


@pytest.mark.parametrize(
    "line",
    [
        "database: mysql://gate:SECRET@db/gate",
        "database: postgresql://gate:SECRET@db:port/gate",
        "database: postgresql://gate:p@SECRET@db/gate",
        "database: postgresql://gate:SECRET/gate",
        "database: postgresql://gate:SECRET@[::1/gate",
        "database: postgresql://gate:SECRET@db:]/gate",
        "database: postgresql://gate:SECRET@db/gate?port=x",
        "database: postgresql://gate:SECRET@db/gate?plugin=x",
        "database: postgresql://gate:${PASSWORD:-SECRET}@db/gate",
        "database: [postgresql://gate:SECRET@db/gate]",
        "database:postgresql://gate:SECRET@db/gate",
        "database: 'sqlite:///:memory:'",
        "    headers: {Authorization:Bearer SECRET}",
        "    headers: {Authorization: Bearer abc,SECRET}",
        "    headers: {Authorization: *SECRET}",
        "    headers: {Authorization: !SECRET!x y}",
        '    headers: {Authorization: "Bearer SECRET\\n"}',
        '    headers: {Authorization: "Bearer ${SECRET"}',
        "    headers: Bearer SECRET",
        "  other: {type: http, url: 'bank.example.com/?key=SECRET'}",
        "  other: {type: http, url: 'https://me:SECRET@bank.example.com/'}",
        "  other: https://bank.example.com/?key=SECRET",
    ],
)
def test_a_mistake_near_a_secret_does_not_show_it(files, line):
    [mistake] = files.mistakes(settings=SETTINGS + line.replace("SECRET", SECRET))

    assert mistake.startswith("gatekeeper.yaml:10: ")
    assert SECRET not in mistake


@pytest.mark.parametrize(
    "url",
    [
        "postgres://gate:p%40ss/w:rd@db.example.com:5432/gate?sslmode=require",
        "postgresql+psycopg://gate@[::1]:5432/gate",
        "postgresql:///gate?host=/run/postgresql",
    ],
)
def test_the_usual_postgresql_urls_are_taken_and_never_shown(files, url):
    settings = files.load(settings=f"{SETTINGS}database: {url}").settings

    assert settings.database == url
    assert url not in repr(settings)


def test_the_environment_fills_a_value_but_cannot_add_a_key(files, monkeypatch):
    monkeypatch.setenv("KEY", "a, listen: ${OTHER}")

    settings = files.load(settings=SETTINGS + "    headers: {Key: '${KEY}'}").settings

    assert settings.destinations["bank"].headers["Key"].get_secret_value() == "a, listen: ${OTHER}"


def test_opening_the_database_needs_no_secret_of_a_destination(files):
    files.mistakes(settings=SETTINGS + "    headers: {Key: '${NOT_SET}'}\ndatabase: sqlite:///a.db")

    assert load_storage(Path("gatekeeper.yaml")).database == f"sqlite:///{Path.cwd()}/a.db"


@pytest.mark.parametrize(
    ("policy", "told"),
    [
        (POLICY.replace("args.invoice", "run"), 'pay.yaml:3: the identity names "run"'),
        (POLICY + "hold: 5m", "pay.yaml:4: people are told only in the console"),
        (POLICY + "rules:\n- {when: args.big, hold: 5m}", "pay.yaml:5: people are told only"),
        (POLICY + "rules:\n- {when: args.cents / 100 > 5, deny: true}", "5: dividing whole"),
        ("# nothing yet", "the files are empty"),
    ],
)
def test_what_is_allowed_but_risky_gets_a_warning(files, policy, told):
    [warning] = files.load(policy).warnings

    assert told in warning


@pytest.mark.parametrize(
    "lines",
    [
        "hold: 5m\nunopened: hold",
        "hold: 5m\napprovals: 1",
        "rules:\n- {when: args.big, hold: 5m, approvals: 1}",
        "rules:\n- {when: args.url == 'https://example.com', deny: true}",
        "destination: bank\nremember: 24h",
    ],
)
def test_what_is_safe_gets_no_warning(files, lines):
    assert files.load(POLICY + lines).warnings == []
