"""The routes that are made from the settings: the console's, and Slack's."""

from collections.abc import Callable

from starlette.applications import Starlette

from gatekeeper.channels import Channel
from gatekeeper.config.settings import Settings
from gatekeeper.console.app import mount
from gatekeeper.gate.gate import Gate
from gatekeeper.rules.rulebook import SLACK


class Pages:
    def __init__(self, app: Starlette, gate: Gate) -> None:
        self._app, self._gate = app, gate
        self._first = len(app.router.routes)

    def prepare(self, settings: Settings, channels: dict[str, Channel]) -> Callable[[], None]:
        """Make them aside, which may fail. Return the step that serves them, which cannot."""
        aside = Starlette()
        aside.state = self._app.state
        mount(aside, self._gate, settings)
        if settings.slack:
            from gatekeeper.api import slack

            slack.mount(aside, channels[SLACK])

        def serve() -> None:
            self._app.router.routes[self._first :] = aside.router.routes

        return serve
