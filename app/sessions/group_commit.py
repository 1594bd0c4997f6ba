"""Store the small sessions that start together in one transaction, so that they wait for the disk only once."""

import asyncio
from contextvars import Context

from ..errors import Refusal
from ..work.workers import Workers
from .session import Session
from .store import SessionStore

_MOST_GATHERED = 16


class GroupCommit:
    def __init__(self, store: SessionStore, workers: Workers) -> None:
        self._store, self._workers = store, workers
        self._group: list[Session] = []
        self._commit: asyncio.Task[bool]
        self._one_at_a_time = asyncio.Lock()

    async def add(self, session: Session) -> None:
        """Return once the session is on the disk, or raise `Full`."""
        if not self._group:
            # In an empty context it works for no one client, so it goes on if the first one leaves.
            self._commit = asyncio.create_task(self._store_group(), context=Context())
        self._group.append(session)
        if not await asyncio.shield(self._commit):
            # There may be room for some of the group, so each gets an answer of its own.
            await self._workers.run(lambda: self._store.add(session))

    async def _store_group(self) -> bool:
        async with self._one_at_a_time:
            gathered = 0
            while gathered < len(self._group) < _MOST_GATHERED:  # While each round of the event loop brings more.
                gathered = len(self._group)
                await asyncio.sleep(0)
            group, self._group = self._group, []
            try:
                await self._workers.run(lambda: self._store.add(*group))
            except Refusal:
                return False
            return True
