"""Every node reads the rulebook back from the database, and must find the same one."""

from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.rules import exact
from gatekeeper.rules.policy import Policy
from gatekeeper.rules.rulebook import Rulebook

names = st.sampled_from(["dana", "no", "Zoë", "007", "a.b/c"])
some_names = st.lists(names, max_size=3)
short = st.integers(1, 3_600_000).map("{}ms".format)
unopened = st.sampled_from(["hold", "Release"])
rules = st.fixed_dictionaries(
    {"when": st.sampled_from(["true", "args.a > 1.5", "run == 'é'"]), "hold": short},
    optional={
        "reason": st.text(),
        "deny": st.sampled_from(["true", "no"]),
        "approvals": st.integers(0, 3),
        "reviewers": some_names,
        "unopened": unopened,
    },
)
policies = st.fixed_dictionaries(
    {
        "action": names,
        "kind": st.sampled_from(["send", "WRITE"]),
        "identity": st.sampled_from(["args", "run, args.a", ["args.a.0"]]),
    },
    optional={
        "ignore": st.just(["args.note"]),
        "summary": st.text(st.characters(codec="utf-8", exclude_characters="{")),
        "expire": st.sampled_from(["24h", "1.5h", "2 weeks"]),
        "undo": st.fixed_dictionaries({"action": names}, optional={"within": short}),
        "rules": st.lists(rules, max_size=2),
        "unopened": unopened,
        **dict.fromkeys(["hold", "remember", "escalate_after"], short),
        **dict.fromkeys(["notify", "approvers", "reviewers"], some_names),
    },
).map(Policy.model_validate)
rulebooks = st.builds(
    Rulebook,
    policies=st.lists(policies, max_size=2).map(lambda some: {p.action: p for p in some}),
    people=st.dictionaries(names, st.fixed_dictionaries({"groups": some_names})),
    fallback=some_names,
    destinations=st.dictionaries(
        names, st.fixed_dictionaries({"timeout": short}, optional={"dedupes_for": short})
    ),
)


def digests(rulebook):
    return {action: policy.digest for action, policy in rulebook.policies.items()}


@given(rulebooks, rulebooks)
def test_a_rulebook_is_the_same_after_it_is_stored(old, new):
    rulebook = new.succeeding(old)

    stored = Rulebook.model_validate_json(exact.dumps(rulebook.document))

    assert stored == rulebook
    assert digests(stored) == digests(new)


@given(rulebooks)
def test_a_restart_with_the_same_files_installs_nothing_new(rulebook):
    stored = Rulebook.model_validate_json(exact.dumps(rulebook.document))

    assert rulebook.succeeding(stored).document == stored.document


def test_a_digest_follows_what_a_policy_means_and_not_how_it_is_spelt():
    def digest(**keys):
        return Policy(action="a", kind="send", identity=["args.a"], **keys).digest

    assert digest(hold="90s") == digest(hold="1m30s", approvals="0") != digest(hold="91s")
