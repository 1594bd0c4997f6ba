"""Replies that a browser saves as a file, and long replies that are made piece by piece while they are read."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, TypeAlias

import anyio
from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from rlengine import Task, policy_csv, policy_python
from rlengine.exact.choices import ChoiceLike

from ..errors import Busy
from ..work.callers import Group, current_caller

PolicyFormat: TypeAlias = Literal["py", "csv"]


def attachment(filename: str) -> dict[str, str]:
    """The header of a download. Its name is always one of ours, never a user's."""
    return {"content-disposition": f'attachment; filename="{filename}"'}


def streamed(chunks: Iterable[str] | Iterable[bytes], filename: str, media_type: str = "text/csv") -> Response:
    """A download that is made while it is read."""
    return StreamedReply(chunks, media_type, attachment(filename))


def policy_download(task: Task, policy: ChoiceLike, form: PolicyFormat) -> Response:
    """A policy as a Python function or as a table."""
    write, media_type = (policy_csv, "text/csv") if form == "csv" else (policy_python, "text/plain")
    return streamed([write(task, policy)], f"policy.{form}", media_type)


class Downloads:
    """Limits how many replies are streamed at one time, since each holds memory for as long as its reader takes."""

    def __init__(self, most: int) -> None:
        self._most, self._most_each = most, max(1, most // 2)
        self._open: Counter[Group] = Counter()

    @contextmanager
    def one_more(self) -> Iterator[None]:
        client = current_caller().client
        if self._open.total() >= self._most or self._open[client] >= self._most_each:
            cause = f"the limit is {self._most:,} at one time, and {self._most_each:,} for one client"
            raise Busy("downloads", f"{cause}; try again when one has ended")
        self._open[client] += 1
        try:
            yield
        finally:
            self._open -= Counter([client])


class StreamedReply(StreamingResponse):
    """Each chunk is made on a worker. No thread is held while the reader catches up."""

    def __init__(self, chunks: Iterable[str | bytes], media_type: str, headers: dict[str, str] | None = None) -> None:
        super().__init__((), headers=headers, media_type=media_type)
        self._chunks = iter(chunks)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = scope["state"]["services"]

        async def made() -> AsyncIterator[str | bytes]:
            while (chunk := await server.workers.run(lambda: next(self._chunks, None))) is not None:
                yield chunk

        async def send_in_time(message: Message) -> None:
            with anyio.fail_after(server.settings.max_wait_seconds):
                await send(message)

        self.body_iterator = made()
        # A reply that is left unfinished closes its connection, so the reader cannot take it for the whole.
        with server.downloads.one_more(), suppress(TimeoutError):
            await super().__call__(scope, receive, send_in_time)
