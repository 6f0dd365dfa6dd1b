"""The packs that a team starts from, and the page on cases."""

import json
import re
from pathlib import Path

import pytest

from gatekeeper.demo import packs
from tests.cases.conftest import SETTINGS
from tests.support.served import ROOT, gatekeeper

STARTERS = ["payments", "email", "publishing", "repositories"]


def test_a_new_set_up_takes_every_pack_and_each_rule_has_a_case(tmp_path):
    assert (
        gatekeeper("init", *(f"--pack={name}" for name in STARTERS), cwd=tmp_path).returncode == 0
    )

    checked = gatekeeper("check", "--json", cwd=tmp_path)

    verdict = json.loads(checked.stdout)
    assert (checked.returncode, verdict["cases"]["failures"]) == (0, [])
    assert [warning for warning in verdict["warnings"] if "console" not in warning] == []
    written = "".join(file.read_text() for file in tmp_path.rglob("*.cases.yaml"))
    assert verdict["cases"]["passed"] == written.count("- name:")
    assert set(re.findall(r"^action: (.*)", written, re.MULTILINE)) == set(verdict["actions"])


@pytest.mark.parametrize("name", STARTERS)
def test_a_packs_readme_names_each_of_its_actions(name):
    readme = (ROOT / "policies" / name / "README.md").read_text()

    assert [
        a for a in packs.read(ROOT / "policies" / name).policies if f"`{a}`" not in readme
    ] == []


def test_the_payments_packs_cases_still_pass_with_the_destination_in_its_readme(
    folder, monkeypatch
):
    monkeypatch.setenv("STRIPE_KEY", "unused")
    pack = ROOT / "policies/payments"
    [destination] = re.findall(r"```yaml\n(.*?)```", (pack / "README.md").read_text(), re.DOTALL)
    folder.config.write_text(SETTINGS.replace("[sam]", "[payments]") + destination)
    folder.policy.write_text((pack / "refunds.yaml").read_text() + "destination: stripe-refunds")

    results = folder.run("", (pack / "refunds.cases.yaml").read_text())

    assert (results.passed > 0, results.failures) == (True, [])


def test_a_pack_joins_a_set_up_and_overwrites_nothing(folder):
    before = folder.config.read_text()
    assert gatekeeper("init", "--pack", "payments", cwd=".").returncode == 0
    Path("policies/payments/refunds.yaml").write_text("# mine")

    again = gatekeeper("init", "--pack", "email", "--pack", "payments", cwd=".")
    unknown = gatekeeper("init", "--pack", "emial", cwd=".")

    assert (again.returncode, "exists already" in again.stderr) == (2, True)
    assert (unknown.returncode, 'Did you mean "email"?' in unknown.stderr) == (2, True)
    assert Path("policies/payments/refunds.yaml").read_text() == "# mine"
    assert (folder.config.read_text(), Path("policies/email").exists()) == (before, False)


def test_the_pages_cases_pass(folder):
    page = (ROOT / "docs/platform/cases.md").read_text()
    policy, cases = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    folder.policy.write_text(policy)

    results = folder.run("", cases)

    assert (results.passed, results.failures, results.warnings) == (cases.count("- name"), [], [])
