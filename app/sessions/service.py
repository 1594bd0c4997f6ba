"""Open sessions. Requests on one session take turns, and a change is stored before it is answered."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
from cachetools import LRUCache

from rlengine import Run
from rlengine.runs.costs import most_cost_of_step

from ..errors import Busy, Forbidden, NotFound
from ..settings import Settings
from ..storage.database import WouldWait
from ..work.callers import current_caller
from ..work.workers import Workers
from .group_commit import GroupCommit
from .recorded import session_of
from .session import Readiness, Session
from .store import SessionStore
from .turns import Turn

T = TypeVar("T")


class Sessions:
    def __init__(self, store: SessionStore, workers: Workers, settings: Settings) -> None:
        self.store, self.workers, self.settings = store, workers, settings
        self._group_commit = GroupCommit(store, workers)
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        most, least = settings.cache_bytes, max(1, settings.cache_bytes // settings.max_open_sessions)
        self._open: LRUCache[str, Session] = LRUCache(
            most, getsizeof=lambda session: min(max(session.nbytes, least), most)
        )

    async def add(self, run: Run) -> Session:
        """Store a run that nothing else uses. From then on it is reached through `use`."""
        return await self.start(lambda: run, lambda turn: turn.session, is_brief=session_of(run).is_brief(0))

    async def start(self, make_run: Callable[[], Run], reply: Callable[[Turn], T], *, is_brief: bool = False) -> T:
        """Make a run, work out a reply from it, and store it.

        If that `is_brief`, the run and the reply are made on the event loop, and others may share its commit.
        """

        def draft() -> tuple[Session, T]:
            turn = Turn.on_draft(make_run(), self.settings)
            return turn.session, reply(turn)

        def draft_and_store() -> tuple[Session, T]:
            session, result = draft()
            self.store.add(session)
            return session, result

        if is_brief:
            session, result = draft()
            await self._group_commit.add(session)
        else:
            session, result = await self.workers.run(draft_and_store)
        current_caller().may_be_refused = False
        self._open[session.id] = session
        return result

    def step_at_once(self, session_id: str, count: int) -> Turn | None:
        """Take brief steps on the event loop, and return a turn that ends at the caller's next `await`.

        If they are not brief, or would be refused or have to wait, nothing changes and it returns None.
        """
        session, lock = self._open.get(session_id), self._locks.get(session_id)
        if not session or (lock and lock.locked()) or not session.is_brief(count):
            return None
        if count * most_cost_of_step(session.run) > self.settings.max_steps:
            return None
        with suppress(WouldWait, NotFound):
            with self.store.saving_at_once(session):
                del self._open[session_id]  # Unless the steps are stored it stays out, which undoes them.
                session.run.step(count)
            self._open[session_id] = session
            return Turn(session, session_id, self.settings, self.store)
        return None

    async def use(self, key: str, work: Callable[[Turn], T], *, needs: Readiness = Readiness.EXPLAINED) -> T:
        """Wait for a turn on the session that has this id or watch id, and do `work` with it on a worker."""
        async with self.turn(key, needs=needs) as turn:
            return await self.workers.run(lambda: work(turn))

    @asynccontextmanager
    async def turn(self, key: str, *, needs: Readiness = Readiness.EXPLAINED) -> AsyncIterator[Turn]:
        """Like `use`, but the block runs on the event loop, so it may only look at what is there already."""
        session_id = self.store.find(key)
        async with self._alone_with(session_id):
            session = self._open.get(session_id) or await self.workers.run(lambda: self.store.load(session_id))
            turn = Turn(session, key, self.settings, self.store)
            try:
                if not session.is_ready(needs):
                    await self.workers.run(lambda: session.get_ready(needs))
                yield turn
            finally:
                self._open.pop(session_id, None)
                if not turn.is_ahead_of_store:
                    self._open[session_id] = session  # Put in again, because its size has changed.

    async def rename(self, key: str, name: str) -> None:
        self._check_owner(key, "rename")
        async with self._alone_with(key):
            await self.workers.run(lambda: self.store.rename(key, name))
            if session := self._open.get(key):
                session.given_name = name

    async def delete(self, key: str) -> None:
        self._check_owner(key, "delete")
        async with self._alone_with(key):
            await self.workers.run(lambda: self.store.delete(key))
            self._open.pop(key, None)

    def _check_owner(self, key: str, verb: str) -> None:
        if self.store.find(key) != key:
            raise Forbidden("id", f"a watch id cannot {verb} a session")

    @asynccontextmanager
    async def _alone_with(self, session_id: str) -> AsyncIterator[None]:
        caller, seconds = current_caller(), self.settings.max_wait_seconds
        caller.session = session_id
        lock = self._locks.setdefault(session_id, anyio.Lock(fast_acquire=True))
        try:
            lock.acquire_nowait()
        except anyio.WouldBlock:
            with anyio.move_on_after(seconds if caller.may_be_refused else None) as wait:
                await lock.acquire()
            if wait.cancelled_caught:
                cause = f"other requests kept this session busy for the limit of {seconds:g} seconds"
                raise Busy("id", f"{cause}; try again") from None
        try:
            yield
        finally:
            lock.release()
