"""Learners whose updates a log or a recording does not show in full, and the little that can be said of them."""

from dataclasses import replace

import numpy as np

from rlengine.learning.learner import Learner, load_learner
from rlengine.learning.rule import Target
from rlengine.traces.diagnosis.finding import Finding, Mismatch
from rlengine.traces.diagnosis.readings import Readings
from rlengine.traces.diagnosis.verdicts import OTHER_WEIGHTS, Diagnosis, mismatch_in_words, undecided
from rlengine.traces.episodes import jumps
from rlengine.traces.recordings.recording import Recording

_LEAST_EVIDENCE = 20
"""So many updates rule out that a simpler learner fits by chance."""
_ONE_TABLE = (
    "It is Q-learning with one table",
    "Every update is Q-learning's. `Q1 = Q2 = np.zeros(…)` gives one table two names, so make each of them apart.",
)
_NO_PLANNING = (
    "Its planning changes nothing",
    "Every update is what it would be with no planning. Does the planning loop run, and does it assign to Q?",
)
_NO_TRACES = (
    "Its traces move no other entry",
    "Each step changes only the entry that it tried. Move them all, as in `Q += alpha * delta * E`, and set the traces "
    "to 0 once in each episode, not on each step.",
)


def what_is_unseen(learner: Learner) -> str:
    """Why this learner's updates cannot be worked out from its transitions. It is empty if they can."""
    if not learner.traits.acts:
        return (
            "value iteration takes no actions, so there are no transitions to judge. Compare its Q with the exact one"
        )
    if learner.traits.target == Target.OTHER_TABLE:
        return (
            "each update of Double Q depends on a coin and on two tables, and rholab sees neither. To check the rest "
            "of the code, run it with one table in place of both, and state q-learning"
        )
    if learner.planning:
        return (
            "planning changes Q between the real steps, and rholab does not see its draws. To check the rest of the "
            "code, run it with no planning, or report each planning update as a step of its own"
        )
    return ""


def without_the_unseen(learner: Learner) -> Learner:
    """The nearest learner whose updates can be worked out."""
    has_one_table = learner.traits.acts and learner.traits.target != Target.OTHER_TABLE
    return load_learner(
        {"algorithm": learner.algorithm if has_one_table else "q-learning", "planning": 0}, learner.named()
    )


def verdict_on_unseen(recording: Recording, stated: Learner, simpler: Diagnosis) -> Diagnosis:
    """`simpler` judges the recording as `without_the_unseen(stated)`. Code that does what was stated is not that."""
    steps, verdict = recording.steps, undecided(recording, what_is_unseen(stated))
    if of_table := [each for each in simpler.findings if each["code"] in ("q-reset", "q-rounded")]:
        return replace(verdict, findings=of_table)
    # A pair's first update may well be the same for both learners.
    tried = len(np.unique(steps[["state", "action"]]))
    values = len(np.unique(recording.writes["value"][recording.writes["is_update"]]))
    if simpler.verdict != "sound" or values < tried + _LEAST_EVIDENCE or not stated.traits.acts:
        return verdict
    if stated.traits.target == Target.OTHER_TABLE:
        return _lacking(simpler, *_ONE_TABLE)
    # Planning updates that are reported as steps do not follow on from one another.
    if (jumps(steps["state"], steps["next_state"]) & ~steps["terminated"] & ~steps["truncated"]).mean() > 0.1:
        return simpler
    return _lacking(simpler, *_NO_PLANNING) if len(np.unique(steps["state"])) > 1 else verdict


def verdict_without_traces(judged: Diagnosis, readings: Readings) -> Diagnosis:
    """For a recording that was meant to have traces, and in which no step writes to another's entry."""
    follows_another = (np.diff(readings.episode) == 0) & (np.diff(readings.pair) != 0)
    # Q-learning cuts its traces at an action that is not the best.
    uncut = readings.q > readings.rival if judged.judged_as and not judged.judged_as.traits.on_policy else True
    is_clear = np.abs(readings.q_after - readings.q) > 1000 * readings.rounding * np.abs(readings.q)
    if np.count_nonzero((readings.has_moved & is_clear & uncut)[1:] & follows_another) < _LEAST_EVIDENCE:
        return judged
    return _lacking(judged, *_NO_TRACES)


def excuse_for(mismatch: Mismatch, recording: Recording, stated: Learner, own: Diagnosis) -> str:
    """Why a log may be right although it differs from its replay. `own` judges it by its own table."""
    if mismatch["found"] is None:
        return ""
    where = mismatch_in_words(mismatch, stated, is_log=True).removesuffix(".")
    if stated.trace_decay and _reads_what_was_learned(recording, mismatch["row"] - 1):
        return (
            "a log does not show the traces, and there are more kinds than the replacing and the accumulating ones "
            f"that rholab tried. {where}. Record the loop with `rl.record`, which sees every entry"
        )
    if stated.traits.target == Target.EXPECTATION and (own.verdict == "sound" or OTHER_WEIGHTS in own.summary):
        return f"{OTHER_WEIGHTS}. {where}"
    return ""


def _reads_what_was_learned(recording: Recording, row: int) -> bool:
    """Whether the row, from 0, may read an entry that an earlier one has changed."""
    step, acted_in = recording.steps[row], recording.steps["state"][:row]
    return bool(np.isin([step["state"], step["next_state"], step["restart_state"]], acted_in).any())


def _lacking(judged: Diagnosis, title: str, text: str) -> Diagnosis:
    finding = Finding(code="wrong-update", title=title, text=text, fault=True, step=1)
    return replace(judged, verdict="faulty", findings=[*judged.findings, finding], is_explained=True)
