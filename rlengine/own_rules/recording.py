"""A run of a user's own rule as a recording, which a server can show without running or storing any code."""

import numpy as np

from rlengine.arrays import NONE, Records
from rlengine.pauses import pause
from rlengine.runs.run import Run
from rlengine.tasks.table import Table
from rlengine.traces.recordings.recording import RecordedBatch, Recording, RecordingHeader
from rlengine.traces.recordings.records import RECORDED_STEP, WRITE


def as_shown(run: Run) -> Run | Recording:
    """The run itself, or if it has a user's own rule, the recording of the first such learner."""
    sides = [side for side, agent in enumerate(run.head.agents) if agent.learner.is_own]
    return recording_of(run, sides[0]) if sides else run


def recording_of(run: Run, side: int = 0) -> Recording:
    """One learner's transitions, and each change to its Q and ρ, edits included."""
    start, setups = run.at(0).agents[side], run.history.setups
    table, q = start.task.table, start.entries["q"]
    header = RecordingHeader(title=f"{start.learner.algorithm}, seed {run.seed}", initial_rho=start.rho)
    recording = Recording(header, start.task if all(each.task is start.task for each in setups) else None)
    initial = _writes(table, 0, np.arange(len(q)), q, is_update=False)
    recording.append(RecordedBatch(list(table.all_states), list(table.actions), np.zeros(0, RECORDED_STEP), initial))

    edited_at = {each.step for each in run.history.interventions if each.edit}
    for batch in run.replay(side=side):
        pause()
        updates, changes, before = batch.records, batch.changes, len(recording)
        writes = _writes(table, changes["step"], changes["pair"], changes["after"], is_update=True)
        if before in edited_at:
            edited = run.at(before).agents[side].entries["q"]
            pairs = np.flatnonzero(edited != q)
            writes, q = np.append(_writes(table, before + 1, pairs, edited[pairs], is_update=False), writes), edited
        q[changes["pair"]] = changes["after"]

        steps, following = np.zeros(len(updates), RECORDED_STEP), run.updates(before + len(updates) + 1, 1, side)
        for name in ("state", "reward", "next_state", "terminated", "truncated", "duration", "delta"):
            steps[name] = updates[name]
        actions = table.pair_action[np.append(updates["pair"], following["pair"])]
        steps["action"], steps["next_action"] = actions[: len(steps)], np.append(actions, NONE)[1 : len(steps) + 1]
        steps["restart_state"] = np.where(updates["terminated"] | updates["truncated"], updates["resume_state"], NONE)
        steps["rho_after"] = np.nan if start.rho is None else updates["rho_after"]
        recording.append(RecordedBatch([], [], steps, writes))
    return recording


def _writes(table: Table, step: Records | int, pairs: Records, values: Records, *, is_update: bool) -> Records:
    writes = np.zeros(len(pairs), WRITE)
    writes["step"], writes["value"], writes["is_update"] = step, values, is_update
    writes["state"], writes["action"] = table.pair_state[pairs], table.pair_action[pairs]
    return writes
