"""A recording as JSON, in batches. This is a storage format: the database and session files hold what REST takes."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, TypeAdapter

from rlengine.arrays import NONE, Ints, Records
from rlengine.inputs import Flag, InputError, Number, Positive, Spec, Whole
from rlengine.pauses import pause
from rlengine.tasks.kind import Size
from rlengine.tasks.kinds.table import NameOrNumber
from rlengine.tasks.task import TaskSpec, load_task
from rlengine.traces.recordings.recording import RecordedBatch, Recording, RecordingHeader
from rlengine.traces.recordings.records import RECORDED_STEP, WRITE, RecordedStep, Write

_STEPS_AT_ONCE = _WRITES_AT_ONCE = 25_000
_STATE_FIELDS, _ACTION_FIELDS = ("state", "next_state", "restart_state"), ("action", "next_action")
_COMPARED = ("state", "action", "reward", "next_state")

Place = Annotated[Whole, Field(lt=2**31)]
PlaceOrNone = Annotated[int, Field(strict=True, ge=NONE, lt=2**31)]
AnyNumber = Annotated[Number | Literal["inf", "-inf"] | None, Field(union_mode="left_to_right")]
"""JSON has no infinity, and null is NaN."""


def _column(description: str | None = None) -> Any:
    return Field([], fail_fast=True, description=description)


class RecordingSpec(RecordingHeader):
    """The start of a recording."""

    task: TaskSpec | None = Field(None, description="Without it, the recording has no exact figures.")

    def start(self, max_size: Size) -> Recording:
        header = RecordingHeader(**{name: getattr(self, name) for name in RecordingHeader.model_fields})
        return Recording(header, None if self.task is None else load_task(self.task, max_size))


class StepColumns(Spec):
    """A list for each field, with an item for each step. States and actions are places in the batch's lists."""

    state: list[Place] = Field(min_length=1, fail_fast=True)
    action: list[Place] = _column()
    reward: list[Number] = _column()
    next_state: list[Place] = _column()
    terminated: list[Flag] = _column("Optional, like all that follow.")
    truncated: list[Flag] = _column("Whether a time limit cut the episode off.")
    duration: list[Positive] = _column()
    restart_state: list[PlaceOrNone] = _column("Where the next episode began, or −1.")
    next_action: list[PlaceOrNone] = _column("The action that was taken next, or −1.")
    delta: list[AnyNumber] = _column()
    rho_after: list[AnyNumber] = _column()


class WriteColumns(Spec):
    """A list for each field, with an item for each new value in the Q table, in order."""

    step: list[Whole] = _column("Counted from 1 through the whole recording. The initial table is at step 0.")
    state: list[Place] = _column()
    action: list[Place] = _column()
    value: list[AnyNumber] = _column('At step 0, "-inf" marks an action that is not legal.')
    is_update: list[Flag] = _column("Optional. False for a value that was in place before the step's update.")


class StepBatch(Spec):
    """Consecutive steps of a recording, with all their writes to Q."""

    after: Whole = Field(description="How many steps come before these. Steps that are there already are skipped.")
    states: list[NameOrNumber] = _column("The names of the states that this batch refers to.")
    actions: list[NameOrNumber] = _column()
    steps: StepColumns
    writes: WriteColumns = WriteColumns()

    def new_to(self, recording: Recording) -> RecordedBatch:
        """The part that the recording lacks, with the recording's numbers for states and actions."""
        if self.after > len(recording):
            raise InputError("after", f"it is {self.after:,}, but only {len(recording):,} steps come before")
        steps = _records(self.steps, RECORDED_STEP, RecordedStep._field_defaults, "steps")
        writes = _records(self.writes, WRITE, Write._field_defaults, "writes")
        writes["is_update"] &= writes["step"] > 0
        new_states, states = _numbered(self.states, recording.states)
        new_actions, actions = _numbered(self.actions, recording.actions)
        for field, records in (("steps", steps), ("writes", writes)):
            _renumber(records, _STATE_FIELDS, states, field)
            _renumber(records, _ACTION_FIELDS, actions, field)
        known = recording.steps[self.after : self.after + len(steps)]
        if not all(np.array_equal(known[name], steps[name][: len(known)]) for name in _COMPARED):
            raise InputError("after", "the recording has other steps in this place; is this another run?")
        if len(known) == len(steps):
            return RecordedBatch([], [], steps[:0], writes[:0])
        if len(known):
            writes = writes[writes["step"] > self.after + len(known)]
        return RecordedBatch(new_states, new_actions, steps[len(known) :], writes)


STEP_BATCH = TypeAdapter(StepBatch)


def header_json(recording: Recording) -> dict[str, Any]:
    """The header as JSON would hold it. Its learner has only the settings that were stated."""
    learner = recording.header.learner
    return recording.header.model_dump() | {"learner": learner and learner.model_dump(exclude_unset=True)}


def spec_json(recording: Recording) -> dict[str, Any]:
    """A recording's start, as a `RecordingSpec` in JSON."""
    return header_json(recording) | {"task": recording.task and recording.task.spec.as_json()}


def batches_json(recording: Recording, after: int = 0) -> Iterator[dict[str, Any]]:
    """The steps that follow step `after`, each batch as a `StepBatch` in JSON."""
    last = len(recording)
    while after < last:
        pause()
        first_write = recording.writes_up_to(after) if after else 0
        end = min(after + _STEPS_AT_ONCE, last)
        if recording.writes_up_to(end) - first_write > _WRITES_AT_ONCE:
            end = max(int(recording.writes["step"][first_write + _WRITES_AT_ONCE]) - 1, after + 1)
        steps, writes = recording.steps[after:end], recording.writes[first_write : recording.writes_up_to(end)]
        yield _batch_json(recording, after, steps.copy(), writes.copy())
        after = end


def _batch_json(recording: Recording, after: int, steps: Records, writes: Records) -> dict[str, Any]:
    states = np.arange(len(recording.states))
    if after:  # The first batch has all the names, which keeps their order.
        states = np.setdiff1d(np.concatenate([writes["state"], *(steps[name] for name in _STATE_FIELDS)]), [NONE])
        for column in (writes["state"], *(steps[name] for name in _STATE_FIELDS)):
            column[column != NONE] = states.searchsorted(column[column != NONE])
    return {
        "after": after,
        "states": [recording.states[state] for state in states.tolist()],
        "actions": list(recording.actions),
        "steps": _columns(steps, RecordedStep._field_defaults),
        "writes": _columns(writes, Write._field_defaults),
    }


def _columns(records: Records, defaults: dict[str, Any]) -> dict[str, list[Any]]:
    """Without the fields that have their default throughout."""
    columns = {}
    for name in records.dtype.names or ():
        values = records[name]
        if name not in defaults or not np.array_equal(values, np.full_like(values, defaults[name]), equal_nan=True):
            columns[name] = values.tolist()
            for place in np.flatnonzero(~np.isfinite(values)).tolist():
                columns[name][place] = None if np.isnan(values[place]) else str(values[place])
    return columns


def _records(columns: Spec, dtype: np.dtype[np.void], defaults: dict[str, Any], field: str) -> Records:
    records = np.zeros(max(len(values) for _, values in columns), dtype)
    for name, values in columns:
        if not values and name in defaults:
            records[name] = defaults[name]
        elif len(values) == len(records):
            records[name] = np.array(values, dtype[name])
        else:
            raise InputError(f"{field}.{name}", f"it has {len(values):,} items, and another list has {len(records):,}")
    return records


def _numbered(names: list[str], known: list[str]) -> tuple[list[str], Ints]:
    """The names that are not yet known, and the number of each name once they are."""
    numbers = {name: number for number, name in enumerate(known)}
    numbered = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
    return list(numbers)[len(known) :], numbered


def _renumber(records: Records, names: tuple[str, ...], numbers: Ints, field: str) -> None:
    for name in set(names).intersection(records.dtype.names or ()):
        if (records[name] >= len(numbers)).any():
            raise InputError(f"{field}.{name}", f"it must be a place in the batch's list of {len(numbers):,} names")
        records[name] = np.append(numbers, NONE)[records[name]]
