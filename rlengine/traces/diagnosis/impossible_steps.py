"""Compare a recording's steps with what its task can do, in the way that a log's rows are compared."""

import numpy as np

from rlengine.arrays import NONE
from rlengine.tasks.table import Table
from rlengine.tasks.task import DEFAULT_MAX_SIZE
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.impossible_transitions import TITLE, impossible_transitions
from rlengine.traces.loading import load_inputs
from rlengine.traces.recording_log import transitions_of
from rlengine.traces.recordings.recording import Recording

_FEWEST_ENDS_WITHOUT_RESET = 5
_CAUSE = (
    "Either the code's environment has a mistake, or it is not this task: compare the numbers of its states and "
    "actions, its rewards and its options."
)


def impossible_step(recording: Recording) -> Finding | None:
    """The finding for the steps that the task cannot make, if it is known and there are any."""
    if log := recording.header.log:
        # A log's transitions were compared with the task when it was read, as finely as they were printed.
        return log.impossible
    task = recording.task
    if task is None or not task.table.has_outcomes:
        return None
    if outside := _outside_the_task(recording, task.table) or _never_reset(recording, task.table):
        return outside
    # Durations and ends are compared only if the code has given any.
    given = {"duration": (recording.steps["duration"] != 1).any(), "terminated": recording.steps["terminated"].any()}
    transitions = transitions_of(recording, [name for name, is_given in given.items() if is_given])
    inputs = load_inputs(transitions, recording.header.learner, task, 1, DEFAULT_MAX_SIZE)
    if finding := impossible_transitions(inputs, unit="step"):
        finding["text"] += f" {_CAUSE}"
    return finding


def _outside_the_task(recording: Recording, table: Table) -> Finding | None:
    """Find a state that the task lacks, or an action that it does not allow."""
    steps, numbers = recording.steps, table.state_numbers(recording.states)
    state, next_state = numbers[steps["state"]], numbers[steps["next_state"]]
    pair = table.pair_numbers(state, table.action_numbers(recording.actions)[steps["action"]])
    if not len(wrong := np.flatnonzero((pair == NONE) | (next_state == NONE))):
        return None
    at = int(wrong[0])
    here, there = (recording.states[steps[name][at]] for name in ("state", "next_state"))
    # An environment may answer an illegal action in a way of its own, so that alone is no fault.
    is_fault = True
    if NONE in (state[at], next_state[at]):
        what = f"the task has no state {here if state[at] == NONE else there!r}. {_CAUSE}"
    elif state[at] >= len(table.states):
        what = f"it acts in {here!r}, where the episode has ended. Reset the environment after each end."
    else:
        action, is_fault = recording.actions[steps["action"][at]], False
        what = f"{action!r} is not legal in {here!r}. Choose among the legal actions, and take the maximum over those."
    text = f"{len(wrong):,} of its {len(steps):,} steps are outside the task. In step {at + 1:,}, {what}"
    return {"code": "impossible-transition", "title": TITLE, "text": text, "fault": is_fault, "step": at + 1}


def _never_reset(recording: Recording, table: Table) -> Finding | None:
    """Find a loop that goes on from where its episodes end, though none can begin there."""
    steps = recording.steps
    ends = np.flatnonzero(steps["terminated"][:-1])
    following = steps["state"][ends + 1]
    cannot_start = table.start[table.state_numbers(recording.states)[following]] == 0
    stays = ends[(following == steps["next_state"][ends]) & cannot_start]
    if len(stays) < max(_FEWEST_ENDS_WITHOUT_RESET, 0.9 * len(ends)):
        return None
    text = (
        f"After {len(stays):,} of its {len(ends):,} ends it went on from the same state, where no episode begins. "
        "Leave the loop over steps when `terminated or truncated` is true, and call `env.reset()`."
    )
    title, step = "It steps on after the episode has ended", int(stays[0]) + 2
    return {"code": "impossible-transition", "title": title, "text": text, "fault": True, "step": step}
