"""A learner's Q table, policy and updates, and a task's rows, as CSV and JSON."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray
from typing_extensions import TypedDict

from rlengine.arrays import NONE, Bools, Floats, Ints, Records
from rlengine.files.spreadsheet import csv_chunks, guarded
from rlengine.learning.agent import Agent
from rlengine.learning.learner import LearnerSettings
from rlengine.learning.updates import Named, Update, Updates
from rlengine.tasks.admission import AdmissionKind, has_choice
from rlengine.tasks.table import Table
from rlengine.tasks.task import Task

_ROWS_AT_ONCE = 2**14


class _Learned(TypedDict):
    step: int
    rho: float | None
    learner: LearnerSettings


class QExport(_Learned):
    q: dict[str, dict[str, float]]


class PolicyExport(_Learned):
    policy: dict[str, list[str]]


def q_json(agent: Agent) -> QExport:
    """Return the Q table in the shape of `initial_q`, with the step, ρ and settings that belong to it."""
    return {**_learned(agent), "q": agent.task.table.by_name(agent.entries["q"])}


def policy_json(agent: Agent) -> PolicyExport:
    """Return each state's greedy actions, and all of them where they tie."""
    greedy = agent.task.table.by_name(agent.policy)
    return {**_learned(agent), "policy": {state: [name for name in own if own[name]] for state, own in greedy.items()}}


def updates_json(batches: Iterable[Updates]) -> Iterator[bytes]:
    """Yield the JSON `{"updates": […]}` in pieces, one for each batch."""
    yield b'{"updates":['
    for number, batch in enumerate(batches):
        yield (b"," if number else b"") + orjson.dumps(list(batch))[1:-1]
    yield b"]}\n"


def updates_csv(batches: Iterable[Updates]) -> Iterator[str]:
    """The header line, then one chunk for each batch from `Run.replay`."""

    @cache
    def cells(names: tuple[str, ...]) -> pl.Series:
        """Each name guarded once, not in every row. As an enum it is not guarded again."""
        texts = pl.select(guarded(pl.lit(pl.Series(names, dtype=pl.String)))).to_series()
        return texts.cast(pl.Enum(texts))

    def column(array: Records | Named) -> Any:
        if isinstance(array, Named):
            return cells(array.names).gather(pl.Series(array.numbers).cast(pl.Int64).replace(NONE, None))
        return pl.Series(array)

    columns = ({name: column(array) for name, array in batch.arrays().items()} for batch in batches)
    return csv_chunks(list(Update.__annotations__), columns)


def q_csv(agent: Agent) -> Iterator[str]:
    """Yield CSV with a row for each pair of a state and an action."""
    table, entries = agent.task.table, agent.entries
    values = {"q": entries["q"], "visits": entries["visits"], "greedy": agent.policy}
    return _csv(_pair_names(table, np.arange(table.pair_count)) | values, _in_force(agent))


def policy_csv(agent: Agent) -> Iterator[str]:
    """Yield CSV with a row for each greedy action. Ties share the probability evenly."""
    return policy_rows(agent.task, agent.policy, _in_force(agent))


def policy_rows(task: Task, policy: Bools | Floats, constants: Mapping[str, Any] = {}) -> Iterator[str]:
    """Yield CSV with a row for each action that `policy` may take. Each row ends with the `constants`."""
    table, spec, pairs = task.table, task.spec, np.flatnonzero(policy)
    columns = _pair_names(table, pairs) | {"probability": action_probabilities(table, policy)[pairs]}
    if isinstance(spec, AdmissionKind) and (counts := spec.job_counts()):
        states, names = table.pair_state[pairs], spec.class_names()
        arriving = np.array(names, dtype=object)[spec.arrivals().job_class[states]]
        columns["class"] = np.where(has_choice(table)[states], arriving, np.array(None))
        for doing, jobs in counts.items():
            columns |= {f"{doing} {name}": jobs[states, number] for number, name in enumerate(names)}
    return _csv(columns, constants)


def action_probabilities(table: Table, policy: Bools | Floats) -> Floats:
    """Return the probability of each pair in its state."""
    probability: Floats = policy / np.bincount(table.pair_state, policy)[table.pair_state]
    return probability


def task_csv(task: Task) -> Iterator[str]:
    """Yield CSV of the task's outcome rows. A state's probability of being the start stands on its first row."""
    table = task.table
    table.check_outcomes()
    start = np.full(len(table.reward), None)
    starts = np.flatnonzero(table.start)
    start[table.row_start[table.pair_start[starts]]] = table.start[starts]
    outcomes = {name: getattr(table, name) for name in ("probability", "reward", "duration", "terminated")}
    next_state = np.array(table.all_states, dtype=object)[table.next_state]
    return _csv(
        {**_pair_names(table, table.row_pair), "next_state": next_state, **outcomes, "start_probability": start}
    )


def _learned(agent: Agent) -> _Learned:
    return {"step": agent.step, "rho": agent.rho, "learner": agent.learner.settings()}


def _in_force(agent: Agent) -> dict[str, Any]:
    return {"step": agent.step, "rho": agent.rho, **agent.learner.conventions()}


def _pair_names(table: Table, pairs: Ints) -> dict[str, NDArray[Any]]:
    return {
        "state": np.array(table.states, dtype=object)[table.pair_state[pairs]],
        "action": np.array(table.actions, dtype=object)[table.pair_action[pairs]],
    }


def _csv(columns: Mapping[str, NDArray[Any]], constants: Mapping[str, Any] = {}) -> Iterator[str]:
    count = len(columns["state"])
    whole = {**columns, **{name: np.broadcast_to(value, count) for name, value in constants.items()}}
    batches = (
        {name: column[first : first + _ROWS_AT_ONCE].tolist() for name, column in whole.items()}
        for first in range(0, count, _ROWS_AT_ONCE)
    )
    return csv_chunks(list(whole), batches)
