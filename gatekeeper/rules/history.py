"""What an effect's log records prove, whatever the gate's own row for it says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from gatekeeper.rules.exact import Args
from gatekeeper.rules.states import Verdict
from gatekeeper.rules.tags import part

WORDINGS = ("requested", "revised")
WITH_TERMS = (*WORDINGS, "policy_applied")
ENDINGS = ("stopped", "rejected", "expired")
_STEPS = ("notice_delivered", "opened", "approved", "reviewed", "over_budget", "ready", "sending")
TYPES = (*WITH_TERMS, *_STEPS)
JUDGED_BY = (*WITH_TERMS, "opened", "reviewed")  # all that `seen` and `lacking` read
NO_VERDICT = "none"
_VOIDING = {"revised": "A revision", "over_budget": "Passing a budget"}


@dataclass(frozen=True, slots=True)
class History:
    """An effect's records of the `TYPES`, oldest first."""

    records: Sequence[Args]

    def before(self, seq: int) -> "History":
        return History(list(takewhile(lambda record: record["seq"] < seq, self.records)))

    def of(self, *types: str, digest: str | None = None) -> list[Args]:
        return [
            record
            for record in self.records
            if record["type"] in types and digest in (None, part(record, "data").get("digest"))
        ]

    @property
    def digest(self) -> str:
        """Of its latest arguments."""
        return next((str(part(r, "data").get("digest")) for r in self.of(*WORDINGS)[::-1]), "")

    @property
    def reviewers(self) -> list[str] | None:
        """Those whom its latest terms require. None if that record's content is gone or damaged."""
        latest = self.of(*WITH_TERMS)[-1:]
        terms = part(latest[0], "content").get("terms") if latest else None
        names = terms.get("reviewers", []) if isinstance(terms, dict) else None
        return list(map(str, names)) if isinstance(names, list) else None

    def voided(self, approval: Args) -> str | None:
        """What made an approval count no longer, if anything did."""
        shape = None
        for record in self.of(*WITH_TERMS, "over_budget"):
            terms, was = part(record, "content").get("terms"), shape
            shape = terms.get("shape") if isinstance(terms, dict) else was
            if record["seq"] > approval["seq"] and (record["type"] in _VOIDING or shape != was):
                return _VOIDING.get(record["type"], "A change of its destination's templates")
        return None

    def departures(self) -> Iterator[Args]:
        """Its attempts, less those that were proven to have sent nothing."""
        steps = self.of("sending", "ready")
        for step, then in zip(steps, [*steps[1:], None], strict=False):
            if step["type"] == "sending" and (then is None or then["type"] != "ready"):
                yield step

    def seen(self, digest: str) -> bool:
        """As `attention.seen`: a person looked at these very arguments in time, or wrote them."""
        looks = self.of("opened", digest=digest)
        return any(part(look, "data").get("in_time") for look in looks) or any(
            revision["actor"] != revision["agent"] for revision in self.of("revised")
        )

    def lacking(self, reviewers: Sequence[str], digest: str) -> dict[str, str]:
        """Each reviewer whose latest verdict on these arguments is not PASS, with that verdict."""
        said = {
            r["actor"]: part(r, "data").get("outcome") for r in self.of("reviewed", digest=digest)
        }
        verdicts = {name: said.get(name) or NO_VERDICT for name in reviewers}
        return {name: verdict for name, verdict in verdicts.items() if verdict != Verdict.PASS}

    def digest_at(self, record: Args) -> str:
        """An attempt names what it sent, which is not taken to be the latest on trust."""
        return part(record, "data").get("digest") or self.digest
