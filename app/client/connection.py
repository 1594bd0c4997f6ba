"""Requests to a rholab server."""

import sys
from typing import Any

import httpx2

from rlengine import InputError, RholabError
from rlengine.long_text import to_json

_TIMEOUT = httpx2.Timeout(90, connect=3)


class ServerError(RholabError):
    """A server could not be reached, or it refused. `status` is that of its reply, or None if there was none."""

    status: int | None = None


def say(text: str) -> None:
    """Tell the user something, apart from their program's own output."""
    print(f"rholab: {text}", file=sys.stderr, flush=True)


class Connection:
    def __init__(self, address: str) -> None:
        if not isinstance(address, str) or not address.startswith(("http://", "https://")):
            raise InputError("server", "give an address such as http://localhost:8000")
        self.address = address.rstrip("/")
        self.is_local = httpx2.URL(address).host in ("localhost", "127.0.0.1", "::1")
        # A proxy that the environment names is for other machines.
        self._client = httpx2.Client(timeout=_TIMEOUT, trust_env=not self.is_local)

    def is_up(self) -> bool:
        try:
            return bool(self._request("GET", "/healthz"))
        except ServerError:
            return False

    def post(self, path: str, body: object) -> Any:
        return self._request("POST", path, content=to_json(body), headers={"content-type": "application/json"})

    def upload(self, path: str, file: bytes) -> Any:
        return self._request("POST", path, files={"file": file})

    def workbench_of(self, session_id: str) -> str:
        return f"{self.address}/sessions/{session_id}"

    def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            reply = self._client.request(method, self.address + path, **options)
            if reply.is_success:
                return reply.json()
            error = ServerError("server", f"it refused: {reply.json()['detail']}")
        except httpx2.RequestError as cause:
            raise ServerError("server", f"{self.address} does not answer ({cause})") from None
        except (ValueError, LookupError, TypeError):
            raise ServerError("server", f"{self.address} does not answer as rholab does") from None
        error.status = reply.status_code
        raise error
