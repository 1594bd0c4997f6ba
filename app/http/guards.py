"""The checks and headers that every request and reply get, whatever the route."""

import ipaddress
import re
import secrets
from functools import lru_cache
from urllib.parse import quote

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import Forbidden
from ..settings import Settings
from ..work.callers import CALLER, Caller
from .error_replies import refusal_reply
from .framing import granted_prefix

FRAMEABLE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; font-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
CONTENT_SECURITY_POLICY = f"{FRAMEABLE_POLICY}; frame-ancestors 'none'"
_DEFAULT_HEADERS = {
    b"content-security-policy": CONTENT_SECURITY_POLICY.encode(),
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
    b"cache-control": b"no-store",
}
# No list of ancestors would do: VS Code's have schemes of their own, and change with each window.
_FRAMED_HEADERS = _DEFAULT_HEADERS | {b"content-security-policy": FRAMEABLE_POLICY.encode()}
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# It tells apart the browsers of a class that shares one address, so that each gets its turn. It grants nothing.
_BROWSER_COOKIE = "rholab_browser"
_COOKIE_LENGTH = 16


@lru_cache
def _without_port(host: str) -> str:
    return re.sub(r":\d*$", "", host).strip("[]")


@lru_cache
def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


class Guards:
    """Middleware that refuses foreign hosts and origins, notes who is calling, and adds the security headers."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._names = {_without_port(host) for host in settings.allowed_hosts}
        self._checks_host = bool(self._names) or _is_loopback(settings.host.lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        self._place_under_root(scope)
        default_headers = _FRAMED_HEADERS if self._place_in_frame(scope) else _DEFAULT_HEADERS
        # Of a header that is repeated the first counts, as in Starlette, whose own look-ups are slow.
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in reversed(scope["headers"])}
        browser = Request(scope).cookies.get(_BROWSER_COOKIE, "")[:_COOKIE_LENGTH] if "cookie" in headers else ""
        address, _port = scope.get("client") or ("", 0)
        caller = Caller(address, browser, may_be_refused=True)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caller.may_be_refused = False
                own = dict(message["headers"])
                added = [header for header in default_headers.items() if header[0] not in own]
                if not browser and own.get(b"content-type", b"").startswith(b"text/html"):
                    added.append((b"set-cookie", self._new_cookie().encode()))
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            self._check_host(headers)
            if scope["method"] not in _SAFE_METHODS:
                self._check_origin(headers)
        except Forbidden as refusal:
            return await refusal_reply(Request(scope), refusal)(scope, receive, send_with_headers)
        token = CALLER.set(caller)
        try:
            return await self._app(scope, receive, send_with_headers)
        finally:
            CALLER.reset(token)

    def _check_host(self, headers: dict[str, str]) -> None:
        """Another site can point a name of its own at this machine, and its pages would then count as ours."""
        name = _without_port(headers.get("host", "").lower())
        if self._checks_host and name not in self._names and not _is_loopback(name):
            raise Forbidden("Host", f"this server does not answer to {name[:80]!r}; RHOLAB_ALLOWED_HOSTS adds names")

    def _check_origin(self, headers: dict[str, str]) -> None:
        """Browsers send Sec-Fetch-Site over TLS and to localhost, and Origin always. Other programs send neither."""
        if site := headers.get("sec-fetch-site"):
            is_ours = site in ("same-origin", "none")
        elif origin := headers.get("origin"):
            # No page can add X-Forwarded-Host to a request for another site, since we allow no preflight.
            forwarded = headers.get("x-forwarded-host", "").partition(",")[0].strip()
            hosts = (headers.get("host", ""), forwarded, *self._settings.allowed_hosts)
            is_ours = origin.lower().partition("://")[2] in (host.lower() for host in hosts if host)
        else:
            is_ours = True
        if not is_ours:
            raise Forbidden(
                "Origin",
                "another site's page cannot change anything here; "
                "if this is rholab's own page, its proxy must pass the Host header on, with the port",
            )

    def _new_cookie(self) -> str:
        value, path = secrets.token_hex(_COOKIE_LENGTH // 2), self._settings.root_path or "/"
        return f"{_BROWSER_COOKIE}={value}; Path={quote(path)}; HttpOnly; SameSite=Lax"

    def _place_under_root(self, scope: Scope) -> None:
        """A proxy may or may not strip the sub-path; routing needs it to be there."""
        if root := self._settings.root_path:
            scope["root_path"] = root
            if not scope["path"].startswith(f"{root}/"):
                scope["path"] = root + ("/" if scope["path"] == root else scope["path"])

    def _place_in_frame(self, scope: Scope) -> bool:
        """If the path goes on with a frame key, make that a part of the sub-path. Return whether it does."""
        root = self._settings.root_path
        if prefix := granted_prefix(scope["path"].removeprefix(root), self._settings):
            scope["root_path"] = root + prefix
        return bool(prefix)
