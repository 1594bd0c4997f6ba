"""Sessions in the database: what defines each run, its latest step's number, and one recent checkpoint."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

import orjson

from rlengine.learning.learner import stored_learner
from rlengine.runs.packing import pack, unpack
from rlengine.runs.run import Run
from rlengine.tasks.task import NO_MAX_SIZE, Task, load_task

from ..errors import Full, NotFound
from ..settings import Settings
from ..storage.database import Database
from .listing import ListedSession, listed_sessions
from .recorded import RecordedSession, restored_run
from .session import STEPS_PER_CHECKPOINT, Session, Unsaved, as_stored, from_stored, restore_history

_NO_TASK = "unknown"
"""The digest that a recording refers to if it has no task."""


def no_such_session() -> NotFound:
    return NotFound("id", "there is no such session; it may have been deleted")


class _NewRows:
    """What the database holds of a session from its start, written out and ready to insert."""

    def __init__(self, session: Session) -> None:
        run, (title, task, learners, header) = session.run, session.definition()
        algorithms = " ".join(learner.algorithm for learner in run.history.setups[0].learners)
        digest, spec = (task.digest, as_stored(task.spec_json())) if task else (_NO_TASK, "")
        self.task, self._task_row = task, (digest, spec)
        self._session_row = (session.id, session.watch_id, digest, title, algorithms, run.seed, run.head.shared)
        self._learner_rows = [
            (session.id, side, as_stored(orjson.dumps(each.settings()))) for side, each in enumerate(learners)
        ]
        self._recording_row = (session.id, header) if header else None

    def insert(self, db: sqlite3.Connection) -> None:
        db.execute("INSERT OR IGNORE INTO tasks VALUES (?, ?)", self._task_row)
        db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, 0, NULL)", self._session_row)
        db.executemany("INSERT INTO learners VALUES (?, ?, ?)", self._learner_rows)
        if self._recording_row:
            db.execute("INSERT INTO recordings VALUES (?, ?)", self._recording_row)


class SessionStore:
    """Reads and writes sessions. One that is not there raises `NotFound`."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._tasks: WeakValueDictionary[str, Task] = WeakValueDictionary()

    def find(self, key: str) -> str:
        """Return the id of the session that has this id or watch id."""
        with self._database.reading() as db:
            row = db.execute("SELECT id FROM sessions WHERE id = :key OR watch_id = :key", {"key": key}).fetchone()
        if row is None:
            raise no_such_session()
        return str(row["id"])

    def summaries(self, ids: Sequence[str]) -> list[ListedSession]:
        """List those of these sessions that exist, the last changed first."""
        with self._database.reading() as db:
            return listed_sessions(db, ids)

    def name(self, key: str) -> str:
        """Return the name of the session that has this id or watch id."""
        for session in self.summaries([self.find(key)]):
            return session.name
        raise no_such_session()

    def rename(self, session_id: str, name: str) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE sessions SET name = ? WHERE id = ?", [name, session_id])

    def add(self, *sessions: Session) -> None:
        """Store all these new sessions, or raise `Full` and store none."""
        # All is written out before the transaction, which every other change waits for.
        written_out = [(session, _NewRows(session), session.unsaved()) for session in sessions]
        with self._database.writing() as db:
            self._check_room(db, len(sessions))
            for session, rows, progress in written_out:
                rows.insert(db)
                _write_progress(db, session, progress)
        for _, rows, _ in written_out:
            if rows.task:
                self._tasks.setdefault(rows.task.digest, rows.task)

    def save(self, session: Session) -> None:
        """Store what has changed. If this fails, `session` is ahead of the database and must be dropped."""
        # Plain steps can be taken again after a power cut, so they do not wait for the disk.
        progress = session.unsaved()
        with self._database.writing(durable=bool(progress.interventions or progress.batches)) as db:
            if progress.batches:
                self._check_bytes(db)
            _write_progress(db, session, progress)

    @contextmanager
    def saving_at_once(self, session: Session) -> Iterator[None]:
        """Store the plain steps that the block takes. It may raise `WouldWait`, before the block or after it."""
        with self._database.writing_at_once() as db:
            yield
            _write_progress(db, session, session.unsaved())

    def load(self, session_id: str) -> Session:
        """Rebuild a session at its latest step."""
        with self._database.reading() as db, db:
            db.execute("BEGIN")  # So that all queries see the same data, even while it is being pruned.
            row = db.execute("SELECT * FROM sessions WHERE id = ?", [session_id]).fetchone()
            if row is None:
                raise no_such_session()
            task = None if row["task"] == _NO_TASK else self._task(db, row["task"])
            learners, interventions, checkpoints, headers, batches = (
                [value for (value,) in db.execute(query, [session_id])]
                for query in (
                    "SELECT settings FROM learners WHERE session = ? ORDER BY side",
                    "SELECT intervention FROM interventions WHERE session = ? ORDER BY number",
                    "SELECT moment FROM checkpoints WHERE session = ?",
                    "SELECT header FROM recordings WHERE session = ?",
                    "SELECT batch FROM recorded_batches WHERE session = ? ORDER BY number",
                )
            )
        loaded = [stored_learner(from_stored(each)) for each in learners]
        names = (session_id, row["watch_id"], row["name"] or "")
        if headers:
            return RecordedSession(restored_run(headers[0], task, loaded, batches), *names, stored_steps=row["step"])
        assert task
        run = Run(task, loaded[0], row["seed"], rivals=loaded[1:], shared=bool(row["shared"]))
        stored = unpack(checkpoints[0], run.head) if checkpoints else None
        restore_history(run, interventions, stored)
        checkpoint_step = stored.step if stored else 0
        try:
            run.head = run.history.moment_at(row["step"])
        finally:
            # Also if the client has left, so that even the longest rebuild gets further with each attempt.
            reached = run.history.checkpoints.nearest(row["step"])
            if reached.step - checkpoint_step > max(STEPS_PER_CHECKPOINT, reached.nbytes):
                checkpoint_step, packed = reached.step, pack(reached)
                with suppress(Full), self._database.writing(durable=False) as db:
                    _write_checkpoint(db, session_id, packed)
        run.head.diverged = bool(row["diverged"])
        session = Session(run, *names, stored_interventions=len(interventions))
        session.cost_at_checkpoint = session.replay_cost - (run.steps - checkpoint_step) * len(learners)
        return session

    def delete(self, session_id: str) -> None:
        with self._database.writing() as db:
            delete_session(db, session_id)

    def _check_room(self, db: sqlite3.Connection, added: int) -> None:
        if db.execute("SELECT count(*) FROM sessions").fetchone()[0] + added > (most := self._settings.max_sessions):
            raise Full("sessions", f"this server is full, at {most:,} sessions; delete some first")
        self._check_bytes(db)

    def _check_bytes(self, db: sqlite3.Connection) -> None:
        used = "SELECT (page_count - freelist_count) * page_size"
        pages = "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        if db.execute(f"{used} {pages}").fetchone()[0] >= (most := self._settings.max_data_bytes):
            raise Full("sessions", f"this server is full, at {most:,} stored bytes; delete some first")

    def _task(self, db: sqlite3.Connection, digest: str) -> Task:
        if (task := self._tasks.get(digest)) is None:
            spec = db.execute("SELECT spec FROM tasks WHERE digest = ?", [digest]).fetchone()[0]
            # What was stored keeps opening, even under limits that were lowered since.
            task = self._tasks[digest] = load_task(from_stored(spec), NO_MAX_SIZE)
        return task


def delete_session(db: sqlite3.Connection, session_id: str) -> None:
    """Delete a session, and its task unless another session has that too."""
    for (digest,) in db.execute("DELETE FROM sessions WHERE id = ? RETURNING task", [session_id]).fetchall():
        db.execute(
            "DELETE FROM tasks WHERE digest = :task AND NOT EXISTS (SELECT 1 FROM sessions WHERE task = :task)",
            {"task": digest},
        )


def _write_progress(db: sqlite3.Connection, session: Session, progress: Unsaved) -> None:
    updated = db.execute(
        "UPDATE sessions SET step = ?, diverged = ?, changed_at = ? WHERE id = ?",
        [progress.step, session.run.diverged, time.time(), session.id],
    )
    if not updated.rowcount:
        raise no_such_session()  # It was pruned during this request.
    for table, rows in (("interventions", progress.interventions), ("recorded_batches", progress.batches)):
        if rows:
            db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", [(session.id, *row) for row in rows])
    if progress.checkpoint:
        _write_checkpoint(db, session.id, progress.checkpoint)
    session.note_saved(progress)


def _write_checkpoint(db: sqlite3.Connection, session_id: str, packed: bytes) -> None:
    db.execute("INSERT OR REPLACE INTO checkpoints SELECT id, ? FROM sessions WHERE id = ?", [packed, session_id])
