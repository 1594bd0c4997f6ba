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
from rlengine.traces.stated import what_is_unseen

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


def without_the_unseen(learner: Learner) -> Learner:
    """The nearest learner whose updates can be worked out."""
    has_one_table = learner.traits.acts and learner.traits.target != Target.OTHER_TABLE
    return load_learner(
        {"algorithm": learner.algorithm if has_one_table else "q-learning", "planning": 0}, learner.named()
    )


def verdict_on_unseen(recording: Recording, stated: Learner, simpler: Diagnosis) -> Diagnosis:
    """Give no verdict, unless the code is exactly the simpler learner, and so lacks its planning or second table.

    `simpler` is the diagnosis of the recording as `without_the_unseen(stated)`.
    """
    steps, verdict = recording.steps, undecided(recording, what_is_unseen(stated))
    if of_table := [each for each in simpler.findings if each["code"] in ("q-reset", "q-rounded")]:
        return replace(verdict, findings=of_table)
    # A pair's first update may well be the same for both learners.
    tried = len(np.unique(steps[["state", "action"]]))
    values = len(np.unique(recording.writes["value"][recording.writes["is_update"]]))
    if simpler.verdict != "sound" or values < tried + _LEAST_EVIDENCE or not stated.traits.acts:
        return verdict
    if stated.traits.target == Target.OTHER_TABLE:
        return _with_fault(simpler, *_ONE_TABLE)
    # Planning updates that are reported as steps do not follow on from one another.
    if (jumps(steps["state"], steps["next_state"]) & ~recording.episode_ends).mean() > 0.1:
        return simpler
    return _with_fault(simpler, *_NO_PLANNING) if len(np.unique(steps["state"])) > 1 else verdict


def verdict_without_traces(judged: Diagnosis, readings: Readings) -> Diagnosis:
    """Traces were stated, but each step wrote only its own entry. That is a fault if enough steps needed them."""
    follows_another = (np.diff(readings.episode) == 0) & (np.diff(readings.pair) != 0)
    # Q-learning cuts its traces at an action that is not the best.
    uncut = readings.q > readings.best_other if judged.judged_as and not judged.judged_as.traits.on_policy else True
    is_clear = np.abs(readings.q_after - readings.q) > 1000 * readings.rounding * np.abs(readings.q)
    if np.count_nonzero((readings.has_moved & is_clear & uncut)[1:] & follows_another) < _LEAST_EVIDENCE:
        return judged
    return _with_fault(judged, *_NO_TRACES)


def _with_fault(judged: Diagnosis, title: str, text: str) -> Diagnosis:
    finding = Finding(code="wrong-update", title=title, text=text, fault=True, step=1)
    return replace(judged, verdict="faulty", findings=[*judged.findings, finding], is_explained=True)
