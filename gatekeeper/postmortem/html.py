"""A postmortem as one page, with no script and nothing to fetch."""

import base64
import hashlib
from datetime import datetime
from importlib.resources import files

from markupsafe import Markup

from gatekeeper.postmortem import picture, wording
from gatekeeper.postmortem.model import Postmortem
from gatekeeper.postmortem.pen import clock
from gatekeeper.web.templates import templates_of

_STYLE = files(__package__).joinpath("templates/postmortem.css").read_text("utf-8")
_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
# The page carries this itself. A server that sends a policy of its own must allow as much.
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_HASH}'; base-uri 'none'; form-action 'none'"
)


def render(model: Postmortem) -> str:
    def at(time: datetime | None) -> str:
        return clock(time, model.opened_at) if time else "Unknown"

    return _TEMPLATES.get_template("postmortem.html").render(
        m=model,
        at=at,
        picture=picture.draw(model),
        wording=wording,
        style=Markup(_STYLE),  # noqa: S704 (the package's own file)
        policy=CONTENT_SECURITY_POLICY,
    )


def _text(text: str) -> Markup:
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(piece) if quoted else piece
        for piece, quoted in wording.pieces(text)
    )


_TEMPLATES = templates_of("gatekeeper.postmortem")
_TEMPLATES.filters |= {"text": _text, "plain": lambda text: text.replace("`", "")}
