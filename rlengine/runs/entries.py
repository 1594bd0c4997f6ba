"""Why is this number what it is? The story of one entry of the Q table."""

from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import NONE
from rlengine.inputs import InputError
from rlengine.learning.agent import Agent
from rlengine.learning.records import CHANGE, joined
from rlengine.learning.rule import Target
from rlengine.runs.costs import cost_of_steps
from rlengine.runs.run import Run
from rlengine.runs.workings import planned_in_last_step, sweep_of

_MOST_STEPS_LISTED = 2**17
"""Every change to the entry is listed for a run that costs no more than so many steps of plain learners."""
_MOST_POINTS = 400
_MOST_EDITS = 32

ChangedBy: TypeAlias = Literal["step", "trace", "planning", "sweep", "code"]


class EntryRead(TypedDict):
    """The entry that an update read as its next value, and the moment just before it did."""

    state: str
    action: str
    step: int
    planned: NotRequired[int]
    """How many of that step's planning updates had been made."""


class EntryHistory(TypedDict):
    state: str
    action: str
    step: int
    q: float
    visits: int
    last_step: int | None
    last_by: ChangedBy | None
    """What last wrote to it: its own step, another step through a trace, planning, a sweep, or a user's code."""
    last_is_own: bool
    """Whether that was the update of a step that took this action in this state, or that swept it."""
    last_delta: float | None
    last_trace: float | None
    """The e by which that δ reached it."""
    last_planned: int | None
    """Which of that step's planning updates it was, counted from 1."""
    last_table: int | None
    """Which of Double Q's tables that update changed: 1 or 2."""
    last_sweep: int | None
    read: EntryRead | None
    """If that update read several entries, this is the greedy one, of the likeliest outcome that does not end."""
    edited_at: int | None
    steps: list[int]
    values: list[float]


class _Write(NamedTuple):
    """A write to one entry, and the `UPDATE` that caused it."""

    by: ChangedBy
    update: Any
    value: float
    trace: float | None = None
    planned: int | None = None


def entry_history(
    run: Run, state: str, action: str, step: int | None = None, side: int = 0, planned: int | None = None
) -> EntryHistory:
    """An entry at `step`: its last update, what that one read, and its values so far (thinned in a long run).

    With `planned`, it is as it stood after only so many of that step's planning updates. In the result, `edited_at`
    is the step of an edit that has changed the entry since its last update.
    """
    run.history.setups[0].check_side(side)
    table = run.task.table
    table.state_number(state)  # So that an unknown state is not blamed on the action.
    pair = table.pair_number(state, action)
    state, action = table.pair_names(pair)
    step = run.check_step(run.steps if step is None else step)
    agent = run.at(step).agents[side]
    entry, settled = agent.entries[pair], step
    q, visits, last_step = float(entry["q"]), int(entry["visits"]), int(entry["last_step"])

    write = None
    if planned is not None:
        if not (count := len(planned_in_last_step(agent))) or not 0 <= planned <= count:
            raise InputError("planned", f"step {step:,} has {count:,} planning updates")
        settled, write = step - 1, _last_write(agent, pair, planned)
        entry = run.at(settled).agents[side].entries[pair]
        q, last_step = (write.value, step) if write else (float(entry["q"]), int(entry["last_step"]))
    if last_step and not write:
        agent = agent if last_step == step else run.at(last_step).agents[side]
        # An edit that switches traces off also forgets what the step before it did with them.
        is_trace, value = agent.last_learner.trace_decay > 0, float(agent.entries["q"][pair])
        unlisted = _Write("trace", agent.recent[-1], value) if is_trace else _Write("code", None, value)
        write = _last_write(agent, pair) or unlisted

    edits = [
        each.step
        for each, setup in zip(run.history.interventions, run.history.setups[1:], strict=True)
        if each.step <= settled
        and (edit := each.edit)
        and edit.side == side
        and (edit.add_to_q or pair in setup.task.table.by_number(edit.q, "q"))
    ]
    update = write.update if write else None
    values = {last_step: write.value} if write else {}
    values = dict(sorted((values | _values_so_far(run, pair, step, side, edits) | {step: q}).items()))
    is_double = agent.learner.traits.target == Target.OTHER_TABLE
    return {
        "state": state,
        "action": action,
        "step": step,
        "q": q,
        "visits": visits,
        "last_step": last_step or None,
        "last_by": write.by if write else None,
        "last_is_own": write is not None and write.by in ("step", "sweep"),
        "last_delta": None if update is None else float(update["delta"]),
        "last_trace": write.trace if write else None,
        "last_planned": write.planned if write else None,
        "last_table": int(update["picked_table"]) + 1 if update is not None and is_double else None,
        "last_sweep": sweep_of(last_step, table) if write and write.by == "sweep" else None,
        "read": _read_by(run, side, write) if write and update is not None else None,
        "edited_at": edits[-1] if edits and edits[-1] >= last_step else None,
        "steps": list(values),
        "values": list(values.values()),
    }


def _last_write(agent: Agent, pair: int, planned: int | None = None) -> _Write | None:
    """The last write to an entry in the agent's latest step, up to and with planning update number `planned`."""
    update, updates = agent.recent[-1], planned_in_last_step(agent)[:planned]
    if (places := np.flatnonzero(updates["pair"] == pair)).size:
        last = int(places[-1])
        return _Write("planning", updates[last], float(updates[last]["q_after"]), planned=last + 1)
    if update["pair"] == pair:
        return _Write("step" if agent.learner.traits.acts else "sweep", update, float(update["q_after"]))
    if (traced := agent.eligible[agent.eligible["pair"] == pair]).size:
        return _Write("trace", update, float(traced[0]["q_after"]), float(traced[0]["trace"]))
    return None


def _read_by(run: Run, side: int, write: _Write) -> EntryRead | None:
    update = write.update
    step, pair = int(update["step"]) - 1, int(update["next_pair"])
    table = run.task_at(step).table
    if write.by == "sweep":
        rows = np.arange(*table.row_start[update["pair"] :][:2])
        if (onward := rows[~table.terminated[rows]]).size:
            step -= step % table.pair_count  # A sweep reads the values that the one before it left.
            likeliest = table.next_state[onward[table.probability[onward].argmax()]]
            pair = int(run.at(step).agents[side].rankings["greedy"][likeliest])
    if pair == NONE:
        return None
    state, action = table.pair_names(pair)
    if write.planned:
        return {"state": state, "action": action, "step": step + 1, "planned": write.planned - 1}
    return {"state": state, "action": action, "step": step}


def _values_so_far(run: Run, pair: int, step: int, side: int, edits: list[int]) -> dict[int, float]:
    """After each change if there are few enough to list, or else at evenly spaced steps."""
    values, marks = {}, {0, *edits[-_MOST_EDITS:]}
    if cost_of_steps(run, 0, step) <= _MOST_STEPS_LISTED * len(run.head.agents):
        own = joined([batch.changes[batch.changes["pair"] == pair] for batch in run.replay(1, step, side)], CHANGE)
        shown = own[:: 1 + len(own) // _MOST_POINTS]
        values = dict(zip(shown["step"].tolist(), shown["after"].tolist(), strict=True))
    else:
        marks.update(run.history.milestones(step))
    return values | {moment.step: float(moment.agents[side].entries["q"][pair]) for moment in run.walk(sorted(marks))}
