"""A short cut for the request that a class sends most: a few plain steps on a small session that is already open.

Routing, FastAPI's parameters and the hand-over to a worker thread cost several times what such steps do. So they are
taken right on the event loop. Whatever is refused, unusual or would have to wait goes on to `sessions.take_steps`.
"""

import re
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rlengine.inputs import from_json

from ..services import Services
from .sessions import Shown, StepRequest, snapshot_reply

_PATH = re.compile(r"/api/sessions/(\w+)/steps")
_SHOWN_BY_QUERY = {b"": Shown(), b"q=true": Shown(q=True), b"q=false": Shown(q=False)}


class BriefSteps:
    """Middleware that answers brief steps itself, and hands every other request on unchanged."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (key := _session_to_step(scope)) is None:
            return await self._app(scope, receive, send)
        unread = [await receive()]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await (_reply(scope, key, unread[0]) or self._app)(scope, receive_again, send)


def _session_to_step(scope: Scope) -> str | None:
    if scope.get("method") != "POST" or scope["query_string"] not in _SHOWN_BY_QUERY:
        return None
    path = _PATH.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))
    if not path or (headers := dict(reversed(scope["headers"]))).get(b"content-type") != b"application/json":
        return None
    return path[1] if len(headers.get(b"content-length", b"")) in (1, 2) else None  # A body of under 100 bytes.


def _reply(scope: Scope, key: str, message: Message) -> Response | None:
    body = message.get("body", b"")
    server: Services = scope["state"]["services"]
    is_whole = not message.get("more_body") and len(body) <= server.settings.max_body_bytes
    if not is_whole or (count := _plain_count(body)) is None:
        return None
    turn = server.sessions.step_at_once(key, count)
    return snapshot_reply(turn, _SHOWN_BY_QUERY[scope["query_string"]]) if turn else None


@lru_cache
def _plain_count(body: bytes) -> int | None:
    """How many steps a body asks for, or None if it is not valid or asks for anything else."""
    try:
        asked = StepRequest.model_validate(from_json(body, "body"))
    except ValueError:
        return None
    return None if asked.action or asked.until else asked.count or 1
