"""A run of a user's own rule as a recording, which a server can show without running or storing any code."""

import numpy as np

from rlengine.arrays import NONE, Records
from rlengine.learning.learner import Learner, load_learner
from rlengine.learning.wording import setting_in_words
from rlengine.pauses import pause
from rlengine.runs.run import Run
from rlengine.tasks.table import Table
from rlengine.traces.episodes import episode_ends
from rlengine.traces.recordings.recording import MOST_SETTINGS_SHOWN, RecordedBatch, Recording, RecordingHeader
from rlengine.traces.recordings.records import RECORDED_STEP, writes_of

_MOST_ENTRIES_SCANNED = 100_000_000
"""A rule may write anywhere, so a replay in detail reads all of Q after each step. This many take under a second."""


def as_shown(run: Run) -> Run | Recording:
    """The run itself, or if it has a user's own rule, the recording of the first such learner."""
    sides = [side for side, agent in enumerate(run.head.agents) if agent.learner.is_own]
    return recording_of(run, sides[0]) if sides else run


def recording_of(run: Run, side: int = 0) -> Recording:
    """One learner's transitions, and each change to its Q and ρ, edits included."""
    start, setups = run.at(0).agents[side], run.history.setups
    table, q = start.task.table, start.entries["q"]
    learner = run.head.agents[side].learner
    named = [name for name in learner.applicable[1:] if name in learner.named()][:MOST_SETTINGS_SHOWN]
    header = RecordingHeader(
        title=f"{learner.traits.title:.150}, seed {run.seed}",
        learner=_with_the_same_aim(learner),
        initial_rho=start.rho,
        own_rule=[setting_in_words(learner, name)[:200] for name in named],
    )
    recording = Recording(header, start.task if all(each.task is start.task for each in setups) else None)
    initial = _writes(table, 0, np.arange(len(q)), q, is_update=False)
    recording.append(RecordedBatch(list(table.all_states), list(table.actions), np.zeros(0, RECORDED_STEP), initial))

    edited_at = {each.step for each in run.history.interventions if each.edit}
    taken = [table.pair_action[batch.records["pair"]] for batch in run.replay(side=side, in_detail=False)]
    actions = np.concatenate([*taken, [NONE]])
    in_detail = run.steps * len(q) <= _MOST_ENTRIES_SCANNED or not _moves_only_entries_taken(run, side)
    for batch in run.replay(side=side, in_detail=in_detail):
        pause()
        updates, before = batch.records, len(recording)
        changes = batch.changes if in_detail else updates[updates["q_after"] != updates["q_before"]]
        values = changes["after" if in_detail else "q_after"]
        writes = _writes(table, changes["step"], changes["pair"], values, is_update=True)
        if before in edited_at:
            edited = run.at(before).agents[side].entries["q"]
            pairs = np.flatnonzero(edited != q)
            writes, q = np.append(_writes(table, before + 1, pairs, edited[pairs], is_update=False), writes), edited
        q[changes["pair"]] = values

        steps = np.zeros(len(updates), RECORDED_STEP)
        for name in ("state", "reward", "next_state", "terminated", "truncated", "duration", "delta"):
            steps[name] = updates[name]
        steps["action"], steps["next_action"] = actions[updates["step"] - 1], actions[updates["step"]]
        steps["restart_state"] = np.where(episode_ends(updates), updates["resume_state"], NONE)
        steps["rho_after"] = np.nan if start.rho is None else updates["rho_after"]
        recording.append(RecordedBatch([], [], steps, writes))
    return recording


def _moves_only_entries_taken(run: Run, side: int) -> bool:
    """Whether the updates of the entries taken explain each entry at each visit, and all of Q after each batch.

    This misses another write only if it, and every other, is undone exactly before the next such look.
    """
    q = run.at(0).agents[side].entries["q"].copy()
    for batch in run.replay(side=side, in_detail=False):
        pause()
        order = np.argsort(batch.records["pair"], kind="stable")
        pair, before, after = (batch.records[name][order] for name in ("pair", "q_before", "q_after"))
        expected = np.where(np.diff(pair, prepend=NONE) == 0, np.roll(after, 1), q[pair])
        q[pair] = after
        reached = run.at(int(batch.records["step"][-1])).agents[side].entries["q"]
        if not (np.array_equal(before, expected) and np.array_equal(q, reached)):
            return False
    return True


def _with_the_same_aim(own: Learner) -> Learner:
    """A built-in learner that the same exact figures suit. It names no α, so no step is explained by its rule."""
    if not own.traits.has_rho:
        aim = {"algorithm": "q-learning", "gamma": own.gamma}
    elif own.traits.discounts:
        aim = {"algorithm": "centered-q", "gamma": own.gamma}
    else:
        aim = {"algorithm": "differential-q"}
    return load_learner(aim, {"clock": own.clock, "time_limit": own.time_limit})


def _writes(table: Table, step: Records | int, pairs: Records, values: Records, *, is_update: bool) -> Records:
    return writes_of(step, table.pair_state[pairs], table.pair_action[pairs], values, is_update=is_update)
