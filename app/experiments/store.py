"""Experiments in the database: their specs, the work done so far, and their results."""

import io
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Literal, NamedTuple, TypeAlias
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import orjson

from rlengine.experiments import Results
from rlengine.experiments.batches import Batch
from rlengine.experiments.findings import with_conclusion
from rlengine.experiments.names import default_name
from rlengine.experiments.plan import Plan, make_plan
from rlengine.experiments.running import Execution
from rlengine.experiments.spec import NO_LIMITS, ExperimentSpec
from rlengine.experiments.sweeps import SweptValue
from rlengine.learning.learner import Learner, stored_learner
from rlengine.long_text import to_json

from ..errors import Full, NotFound, Refusal
from ..settings import Settings
from ..storage.compression import compressed, decompressed
from ..storage.database import Database
from ..storage.keys import new_key
from ..work.large_json import read_json

Status: TypeAlias = Literal["queued", "running", "done", "cancelled", "failed"]

_OUTLINES_KEPT = 2000
_RELEASE = version("rholab")
_UNFINISHED = "status IN ('queued', 'running')"
_STATES = "SELECT id, watch_id, title, coalesce(name, title), status, progress, failure FROM experiments"


@dataclass(frozen=True)
class ExperimentState:
    """How far an experiment has got."""

    id: str | None
    """The owner's key. It is None in a state that was asked for by `watch_id`, so that no reply can give it away."""
    watch_id: str
    title: str
    name: str
    """What its page and the list call it. Its owner can change this."""
    status: Status
    progress: float
    failure: str | None
    seconds_left: float | None = None
    waiting_for: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.status not in ("queued", "running")


class ExperimentOutline(NamedTuple):
    """What a list shows of an experiment's spec."""

    task_title: str
    task_numbers: dict[str, float]
    learners: list[Learner]
    sweep: dict[str, list[SweptValue]]
    runs: int
    length: int
    unit: str
    seed: int
    created_at: float


class ExperimentStore:
    """Reads and writes experiments. One that is not there raises `NotFound`."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        # A spec never changes, and one with a large task is slow to read.
        self.outline = lru_cache(_OUTLINES_KEPT)(self._outline)

    def check_room(self) -> None:
        """Raise `Full` if the server may take no more experiments."""
        with self._database.reading() as db:
            self._check_room(db)

    def add(self, spec: ExperimentSpec) -> str:
        """Store a new experiment as queued, and return its id."""
        return self._add(spec.title or "", spec)

    def add_finished(self, results: Results) -> str:
        """Store results that were computed elsewhere, and return their id."""
        return self._add(results.summary["title"], results.spec, _packed(results))

    def _add(self, title: str, spec: ExperimentSpec | None, packed_results: tuple[bytes, bytes] | None = None) -> str:
        key, text, now = new_key(), spec and compressed(to_json(spec.as_json())), time.time()
        with self._database.writing() as db:
            self._check_room(db)
            db.execute(
                "INSERT INTO experiments (id, watch_id, title, name, status, created_at, changed_at)"
                " VALUES (?, ?, ?, ?, 'queued', ?, ?)",
                [key, new_key(), title, default_name(spec) if spec else title, now, now],
            )
            if text:
                db.execute("INSERT INTO experiment_specs VALUES (?, ?)", [key, text])
            if packed_results:
                _finish(db, key, packed_results)
        return key

    def find(self, key: str) -> str:
        """Return the id of the experiment that has this id or watch id. All other methods take the id."""
        return str(self._row("SELECT id FROM experiments WHERE id = :key OR watch_id = :key", key)["id"])

    def state(self, key: str) -> ExperimentState:
        return ExperimentState(*self._row(f"{_STATES} WHERE id = :key", key))

    def states(self, keys: Sequence[str]) -> list[ExperimentState]:
        """Return the states of those of these experiments that exist, the newest first."""
        query = f"{_STATES} WHERE id IN (SELECT value FROM json_each(?)) ORDER BY created_at DESC"
        with self._database.reading() as db:
            return [ExperimentState(*row) for row in db.execute(query, [orjson.dumps(keys).decode()]).fetchall()]

    def unfinished(self) -> list[str]:
        """Return the ids of the experiments that are queued or running, the oldest first."""
        with self._database.reading() as db:
            return [row["id"] for row in db.execute(f"{_STATES} WHERE {_UNFINISHED} ORDER BY created_at").fetchall()]

    def has_spec(self, key: str) -> bool:
        exists = "EXISTS (SELECT 1 FROM experiment_specs WHERE experiment = :key)"
        return bool(self._row(f"SELECT {exists} FROM experiments WHERE id = :key", key)[0])

    def spec(self, key: str) -> ExperimentSpec:
        if not self.has_spec(key):
            raise Refusal("id", "these results were imported without a spec, so this server cannot repeat their runs")
        stored = self._row("SELECT spec FROM experiment_specs WHERE experiment = :key", key)["spec"]
        spec = ExperimentSpec.model_validate(read_json(decompressed(stored), "experiment"))
        return spec.model_copy(update={"learners": [stored_learner(each) for each in spec.learners]})

    def batches(self, key: str, plan: Plan) -> dict[int, Batch]:
        """Return the saved batches that `plan` can go on from, by their numbers."""
        query = "SELECT number, batch FROM experiment_batches WHERE experiment = ? AND release = ?"
        with self._database.reading() as db:
            return {
                number: Batch.unpack(batch) for number, batch in db.execute(query, [key, _batch_stamp(plan)]).fetchall()
            }

    def results(self, key: str) -> Results:
        summary, stored = self._row("SELECT summary, runs FROM experiment_results WHERE experiment = :key", key)
        arrays = io.BytesIO(stored)
        finals = np.load(arrays)
        # The history is unpacked only when it is read. Earlier releases stored none.
        results = Results(orjson.loads(summary), finals, np.load(arrays) if arrays.tell() < len(stored) else {})
        if "finding" in results.summary:
            return results
        return with_conclusion(results, make_plan(self.spec(key), NO_LIMITS))  # Formats 1 and 2 stored none.

    def save_progress(self, key: str, execution: Execution, numbers: Iterable[int]) -> bool:
        """Store the batches with these numbers. Return False if the experiment has been cancelled or pruned since."""
        rows = [(key, number, _batch_stamp(execution.plan), execution.batches[number].pack()) for number in numbers]
        with self._database.writing(durable=False) as db:
            if is_wanted := _set_status(db, key, "running", execution.progress):
                db.executemany("INSERT OR REPLACE INTO experiment_batches VALUES (?, ?, ?, ?)", rows)
        return is_wanted

    def finish(self, key: str, results: Results) -> None:
        """Store the results, unless the experiment was cancelled first."""
        packed = _packed(results)
        with self._database.writing() as db:
            _finish(db, key, packed)

    def end_early(self, key: str, status: Status, progress: float | None = None, failure: str | None = None) -> None:
        """Mark an experiment as cancelled or failed, unless it has already ended."""
        with self._database.writing() as db:
            _set_status(db, key, status, progress, failure)

    def rename(self, key: str, name: str) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE experiments SET name = ? WHERE id = ?", [name, key])

    def delete(self, key: str) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM experiments WHERE id = ?", [key])

    def _outline(self, key: str) -> ExperimentOutline:
        created_at = self._row("SELECT created_at FROM experiments WHERE id = :key", key)["created_at"]
        if not self.has_spec(key):
            summary = self.results(key).summary
            length, unit = (
                (episodes, "episode") if (episodes := summary.get("episodes")) else (summary["steps"], "step")
            )
            size = (summary["runs"], length or 0, unit, summary["seed"])
            return ExperimentOutline(summary["task_title"], {}, [], summary["sweep"], *size, created_at)
        spec = self.spec(key)
        assert not isinstance(spec.task, str)
        return ExperimentOutline(
            task_title=spec.task_title,
            task_numbers={name: getattr(spec.task, name) for name in spec.task.number_fields()},
            # A table of initial values can be large, so it is not kept.
            learners=[
                each.model_copy(update={"initial_q": {}}) if isinstance(each.initial_q, dict) else each
                for each in spec.learners
            ],
            sweep=spec.sweep,
            runs=spec.runs,
            length=spec.length,
            unit=spec.unit,
            seed=spec.seed,
            created_at=created_at,
        )

    def _row(self, query: str, key: str) -> sqlite3.Row:
        with self._database.reading() as db:
            row: sqlite3.Row | None = db.execute(query, {"key": key}).fetchone()
        if row is None:
            raise NotFound("id", "there is no such experiment; it may have been deleted")
        return row

    def _check_room(self, db: sqlite3.Connection) -> None:
        stored, waiting = db.execute(f"SELECT count(*), total({_UNFINISHED}) FROM experiments").fetchone()
        if stored >= (limit := self._settings.max_experiments):
            raise Full("experiments", f"this server is full, at {limit:,} experiments; delete some first")
        if waiting >= (limit := self._settings.max_waiting_experiments):
            raise Full("experiments", f"the limit of {limit:,} waiting experiments is reached; try again later")


def _packed(results: Results) -> tuple[bytes, bytes]:
    """Return the summary and the arrays as they are stored."""
    summary, runs = orjson.dumps(results.summary), io.BytesIO()
    np.save(runs, results.runs)
    with ZipFile(runs, "w", ZIP_DEFLATED, compresslevel=1) as archive:  # As `np.savez_compressed`, but quicker.
        for measure, values in results.history.items():
            with archive.open(f"{measure}.npy", "w") as member:
                np.save(member, values)
    return summary, runs.getvalue()


def _finish(db: sqlite3.Connection, key: str, packed_results: tuple[bytes, bytes]) -> None:
    if _set_status(db, key, "done", 1.0):
        db.execute("INSERT INTO experiment_results VALUES (?, ?, ?)", [key, *packed_results])


def _batch_stamp(plan: Plan) -> str:
    """Say what wrote a batch. One with another stamp may mean something else, so its runs are done again."""
    return f"{_RELEASE} {plan.layout}"


def _set_status(
    db: sqlite3.Connection, key: str, status: Status, progress: float | None, failure: str | None = None
) -> bool:
    """Update an experiment unless it has ended, so that a cancel and a finish cannot both count. Say if it did."""
    changes = "status = ?, progress = coalesce(?, progress), failure = ?, changed_at = ?"
    updated = db.execute(
        f"UPDATE experiments SET {changes} WHERE id = ? AND {_UNFINISHED}",
        [status, progress, failure, time.time(), key],
    )
    if status != "running":
        db.execute("DELETE FROM experiment_batches WHERE experiment = ?", [key])
    return updated.rowcount > 0
