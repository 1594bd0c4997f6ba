"""Learners whose updates a log or a recording does not show in full, and the little that can be said of them."""

from dataclasses import replace

import numpy as np

from rlengine.learning.learner import Learner, load_learner
from rlengine.learning.rule import Target
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.readings import Readings
from rlengine.traces.diagnosis.verdicts import Diagnosis, undecided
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


def _lacking(judged: Diagnosis, title: str, text: str) -> Diagnosis:
    finding = Finding(code="wrong-update", title=title, text=text, fault=True, step=1)
    return replace(judged, verdict="faulty", findings=[*judged.findings, finding], is_explained=True)
