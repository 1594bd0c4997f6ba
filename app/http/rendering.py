"""Templates and static files."""

from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import orjson
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from rlengine import ALGORITHMS
from rlengine.numerals import significant

from ..display import learner_form, numbers
from ..display.worlds.lettering import condensed
from .escaping import QuickEscapingEnvironment
from .framing import without_frame_key

_PACKAGE = Path(__file__).parents[1]
# An install has the templates and static files inside the package, and a checkout has them beside it.
_ASSETS = _PACKAGE if _PACKAGE.name == "rholab" else _PACKAGE.parent
STATIC = _ASSETS / "static"
# Not the system's table, which some Windows programs change: a browser runs no script that comes as text/plain.
_PLAIN_TEXT = "text/plain; charset=utf-8"
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".ttf": "font/ttf",
    ".woff2": "font/woff2",
}

templates = QuickEscapingEnvironment(
    loader=jinja2.FileSystemLoader(_ASSETS / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    fixed=numbers.fixed,
    plain=numbers.plain,
    brief=numbers.brief,
    count=numbers.count,
    significant=significant,
    without_frame_key=without_frame_key,
    json=lambda value: orjson.dumps(value, default=lambda array: array.tolist()).decode(),
)
templates.globals.update(
    ALGORITHMS=ALGORITHMS, learner_form=learner_form, places_for=numbers.places_for, condensed=condensed, zip=zip
)


class RevalidatedFiles(StaticFiles):
    """Static files that a browser may keep, but asks about: after an upgrade it must not mix old with new."""

    def file_response(self, full_path: str | PathLike[str], *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        response.headers["content-type"] = _MEDIA_TYPES.get(Path(full_path).suffix, _PLAIN_TEXT)
        response.headers["cache-control"] = "no-cache"
        return response


def root_of(request: Request) -> str:
    """What every path begins with: empty, or the sub-path."""
    return str(request.scope.get("app_root_path", request.scope.get("root_path", "")))


def server_url(request: Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc}{without_frame_key(root_of(request))}"


def page(request: Request, template: str, /, *, status: int = 200, **context: Any) -> HTMLResponse:
    """A whole page or a fragment. Templates write their links as `{{ root }}/…`."""
    root = root_of(request)
    path = request.scope["path"].removeprefix(root)
    return HTMLResponse(templates.get_template(template).render(root=root, path=path, **context), status)


def go_to(request: Request, path: str) -> Response:
    """Send the browser to one of our pages, from a plain form or from htmx."""
    if "hx-request" in request.headers:
        return Response(headers={"hx-redirect": root_of(request) + path})
    return RedirectResponse(root_of(request) + path, 303)
