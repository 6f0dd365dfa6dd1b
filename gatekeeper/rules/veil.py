"""A log record as people may see it: with no secret, and nothing that one could be guessed from."""

from collections.abc import Callable

from gatekeeper.rules import masking, paths
from gatekeeper.rules.effect import Effect
from gatekeeper.rules.exact import Args
from gatekeeper.rules.rulebook import Rulebook


class Veil:
    """`effect` gives None for one that cannot be read, all of whose arguments are then masked."""

    def __init__(self, rulebook: Rulebook, effect: Callable[[str], Effect | None]) -> None:
        self._rulebook, self._effect = rulebook, effect
        self._of_effects: dict[str, tuple[tuple[str, ...], list[str]]] = {}
        # The monitor reads an event's action in any letter case.
        self._of_actions = {a.casefold(): p.secret for a, p in rulebook.policies.items()}

    def over(self, content: object, effect: str | None) -> Args | str | None:
        """With a salt, a short secret could be found from its digest, so no salt is shown."""
        if not isinstance(content, dict):  # none, or damaged so that no secret can be placed
            return masking.MASK if content else None
        shown = content.copy()
        shown.pop("salt", None)
        secret, words = self._secrets(effect, shown.get("action"))
        if not secret:
            return shown
        args = shown.pop("args", None)
        words = masking.words_in([words, *(paths.pick({"args": args}, path) for path in secret)])
        if "result" in shown:
            shown["result"] = masking.masked_args(shown["result"], secret)
        shown = masking.blank(shown, words)
        if args is not None:
            hidden = masking.masked_args(args, secret) if isinstance(args, dict) else masking.MASK
            shown = {"args": hidden, **shown}
        return shown

    def _secrets(self, id_: str | None, action: object) -> tuple[tuple[str, ...], list[str]]:
        if id_ is None:
            return self._of_actions.get(str(action).casefold(), ()), []
        if id_ not in self._of_effects:
            effect = self._effect(id_)
            if effect is None:
                return ("args",), []
            secret = masking.secret_paths(effect, self._rulebook)
            words = masking.words_at(secret, effect.request.args) if secret else []
            self._of_effects[id_] = secret, words
        return self._of_effects[id_]
