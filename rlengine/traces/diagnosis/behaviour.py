"""Findings about how the agent acts, whatever its updates are."""

import numpy as np

from rlengine.traces.diagnosis.exploring import findings_about_choices
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.impossible_steps import impossible_step
from rlengine.traces.recordings.recording import Recording

_FEWEST_STEPS_WITHOUT_REWARD, _FEWEST_STALE_WRITES, _FEWEST_STALE_STATES = 20, 3, 10
_ADVANCE = "The usual cause is that `state = next_state` is missing at the end of the loop, or is indented wrongly."


def behaviour_findings(recording: Recording, *, is_table_known: bool = True) -> list[Finding]:
    """What the agent's choices and transitions show, the most important first. Choices are judged by the table."""
    stated = recording.header.learner
    if not len(recording) or (stated and not stated.traits.acts):
        return []
    stale = _writes_stay_in_one_row(recording) or _state_does_not_follow(recording)
    found = [stale, impossible_step(recording), _no_reward_seen(recording)]
    # Code that has lost track of the state chooses by another row of Q than the recorded state's.
    found += findings_about_choices(recording) if is_table_known and not stale else ()
    return [each for each in found if each]


def _not_advanced(text: str, step: int, *, fault: bool = True) -> Finding:
    title = "Its state is never advanced"
    return {"code": "state-not-advanced", "title": title, "text": text, "fault": fault, "step": step}


def _writes_stay_in_one_row(recording: Recording) -> Finding | None:
    """Find a state that is never advanced, in a wrapped environment: all updates go to the state of the start."""
    steps, updates = recording.steps, recording.writes[recording.writes["is_update"] & (recording.writes["step"] > 0)]
    begins = np.append(True, recording.episode_ends[:-1])
    at = updates["step"] - 1
    for start in (steps["state"][begins][np.cumsum(begins) - 1][at], np.full(len(at), steps["state"][0])):
        has_left = steps["state"][at] != start
        stale = np.flatnonzero(has_left & (updates["state"] == start) & (updates["action"] == steps["action"][at]))
        if len(stale) >= max(_FEWEST_STALE_WRITES, 0.9 * has_left.sum()):
            step, names = at[stale[0]], recording.states
            text = (
                f"After the agent had moved on, {len(stale):,} of its {has_left.sum():,} updates still went to the "
                f"state in which it began. In step {step + 1:,} it was in {names[steps['state'][step]]!r}, but updated "
                f"{names[start[stale[0]]]!r}. {_ADVANCE} Set it after each update."
            )
            return _not_advanced(text, int(step) + 1)
    return None


def _state_does_not_follow(recording: Recording) -> Finding | None:
    """Find a state that is never advanced, in steps that the code reports: each begins where the last one began."""
    steps, goes_on = recording.steps, ~recording.episode_ends[:-1]
    state, landed, following = steps["state"][:-1], steps["next_state"][:-1], steps["state"][1:]
    moves, is_same = goes_on & (landed != state), following == state
    stale = np.flatnonzero(moves & is_same)
    if len(stale) < max(_FEWEST_STALE_STATES, 0.9 * moves.sum()):
        return None
    # Code that samples each state in turn also repeats states. But it moves on without an end, and gets to most.
    reached = np.unique(landed[moves])
    if not is_same[goes_on].all() and np.isin(reached, state).mean() >= 0.5:
        return None
    # Episodes of one step, whose ends are not marked, look the same.
    has_rho = recording.header.initial_rho is not None
    is_sure = recording.task or has_rho or not goes_on.all() or len(reached) > 3 or (landed == state).any()
    row, names = int(stale[0]), recording.states
    text = (
        f"After {len(stale):,} of the {moves.sum():,} steps that led to another state, the next began in the old one. "
        f"Step {row + 1:,} led to {names[landed[row]]!r}, but step {row + 2:,} is again in {names[state[row]]!r}. "
        f"{_ADVANCE} Set it after each update. If these steps end an episode, mark them as terminated."
    )
    return _not_advanced(text, row + 2, fault=bool(is_sure))


def _no_reward_seen(recording: Recording) -> Finding | None:
    if len(recording) < _FEWEST_STEPS_WITHOUT_REWARD or recording.steps["reward"].any():
        return None
    ends = np.flatnonzero(recording.episode_ends)
    span = f"{len(recording):,} steps" + (f" and {len(ends):,} episodes" if len(ends) > 1 else "")
    text = (
        f"Every reward in its {span} was 0, so it has had nothing to learn from. Usually it explores too little to "
        "reach the goal. Draw among tied actions, keep ε high until the first rewards arrive, and run more episodes."
    )
    title, step = "It has never been rewarded", int(ends[0]) + 1 if len(ends) else 1
    return {"code": "no-reward-seen", "title": title, "text": text, "fault": False, "step": step}
