"""Eligibility traces in a recording: does each step move earlier entries by a share that fades with their age?

Books differ on whether traces replace or accumulate, and on when they are cut. So an entry may move by anything from
its replacing trace to its accumulating one, or not at all.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.learning.learner import Learner
from rlengine.pauses import pause
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.formulas import number
from rlengine.traces.diagnosis.moves import shortest_decimal, step_sizes
from rlengine.traces.diagnosis.readings import Counts, Readings
from rlengine.traces.diagnosis.verdicts import Diagnosis
from rlengine.traces.episodes import episode_numbers
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.stated import has_stated

_CLOSE, _FEWEST_CLEAR, _STEPS_BETWEEN_PAUSES = 1e-4, 3, 50_000


class TracedWrites(NamedTuple):
    """One item for each write to an entry other than its step's own."""

    at: Ints
    visited_at: Ints
    """The write's step, and the latest step before it that tried its entry. Both are from 0."""
    moved: Floats
    slack: Floats


@dataclass(frozen=True, eq=False, repr=False)
class OwnTraces:
    """The traces that the user's code was found to keep."""

    fading: float
    """What a step multiplies them by. It should be γλ."""
    largest_own: Floats
    """For each step, the largest that its own entry's trace may be."""
    moves_neighbours: Bools
    """The steps that also move entries of s or of s′."""
    first_step: int
    first_after_end: int | None
    """The first step, from 1, that uses a trace; and the first that uses one from before the end of an episode."""

    def allowed_for(self, readings: Readings) -> Readings:
        """Return the readings with each step's own update scaled back to a trace of 1, and a slack to match."""
        moved, accumulates = readings.q_after - readings.q, self.largest_own > 1
        half_range = np.where(accumulates, moved * (1 - 1 / self.largest_own) / 2, 0.0)
        return readings._replace(
            q_after=readings.q_after - half_range,
            after_slack=readings.after_slack + np.abs(half_range),
            # R-learning's gate and its recomputed errors read those states after the update.
            best_other=np.where(self.moves_neighbours | accumulates, np.nan, readings.best_other),
        )

    def added_to(self, judged: Diagnosis, stated: Learner | None) -> Diagnosis:
        """Add what the traces show to `judged`, which is the diagnosis of each step's own entry."""
        if (learner := judged.judged_as) is None:
            return judged
        gamma = learner.gamma if learner.traits.discounts else 1.0
        if not has_stated(stated, "trace_decay"):
            trace_decay = min(shortest_decimal(self.fading / gamma, _CLOSE / 10), 1.0) if gamma else 0.0
            learner = learner.model_copy(update={"trace_decay": trace_decay})
        fitted, findings = judged.fitted, list(judged.findings)
        if fitted:
            text = f"{fitted['text']} Each δ also moves earlier entries, by traces that fade by {number(self.fading)}."
            fitted = fitted | {"text": text}
        if abs(self.fading - gamma * learner.trace_decay) > _CLOSE:
            title = f"Its traces fade by {number(self.fading)} a step, not by {number(gamma * learner.trace_decay)}"
            text = "After each update, multiply every trace by both γ and λ: `E *= gamma * lam`."
            findings.append(Finding(code="wrong-update", title=title, text=text, fault=True, step=self.first_step))
        if self.first_after_end and not learner.traits.restarts:
            title = "Its traces outlive the episode"
            text = "So a δ moves the entries of an episode that has ended. Set all traces to 0 when an episode begins."
            findings.append(Finding(code="wrong-update", title=title, text=text, fault=True, step=self.first_after_end))
        return replace(judged, judged_as=learner, fitted=fitted, findings=findings)


def find_traces(recording: Recording, readings: Readings, is_stray: Bools) -> OwnTraces | None:
    """The traces that account for every write marked in `is_stray`, or None if none do."""
    if (traced := _traced_writes(recording, readings, is_stray)) is None:
        return None
    stated, (at, visited_at) = recording.header.learner, traced[:2]
    outlives = bool((readings.episode[at] != readings.episode[visited_at]).any())
    earlier = _earlier_visits(readings, within_episode=not outlives)
    gamma = stated.gamma if stated and stated.traits.discounts else 1.0
    # A step that lasts τ multiplies a trace by γ^(τ − 1) more than one that lasts 1.
    overtime = readings.duration - 1 if stated is None or stated.clock == "time" else np.zeros(len(readings.step))
    timing = np.log(gamma or 1) * overtime

    shares = traced.moved / (readings.q_after - readings.q)[at] / np.exp(timing[visited_at])
    is_clear = (at == visited_at + 1) & (np.abs(traced.moved) * _CLOSE > traced.slack)
    is_first = is_clear & (earlier[at] < 0) & (earlier[visited_at] < 0)
    informative = shares[is_first if np.count_nonzero(is_first) >= _FEWEST_CLEAR else is_clear]
    fadings = [gamma * stated.trace_decay] if stated else []
    if len(informative) >= _FEWEST_CLEAR:
        fadings.append(shortest_decimal(float(np.median(informative)), _CLOSE / 100))

    for accumulates in (False, True):
        for fading in (each for each in fadings if 0 < each <= 1):
            faded = np.append(0.0, np.cumsum(np.log(fading) + timing))  # The logarithm of all fading before each step.
            largest = _accumulated(earlier, faded) if accumulates else np.ones(len(earlier))
            if _are_traced(traced, readings, faded, largest, stated):
                ends = episode_numbers(readings.terminated)
                after_end = next((int(step) + 1 for step in at[ends[at] != ends[visited_at]]), None)
                return OwnTraces(fading, largest, _moves_neighbours(recording, traced), int(at[0]) + 1, after_end)
    return None


def _traced_writes(recording: Recording, readings: Readings, is_stray: Bools) -> TracedWrites | None:
    """Return the stray writes. Return None if there are none, or if one goes to an untried entry, as no trace can."""
    writes, count = recording.writes, len(recording)
    pairs = writes["state"].astype(np.int64) * len(recording.actions) + writes["action"]
    order, before = np.argsort(pairs, kind="stable"), np.full(len(writes), recording.header.default_q)
    again = np.flatnonzero(np.diff(pairs[order]) == 0)
    before[order[again + 1]] = writes["value"][order[again]]
    pause()
    kept = is_stray & readings.is_shown[writes["step"] - 1] & np.isfinite(writes["value"] - before)
    at, pairs, before, after = writes["step"][kept] - 1, pairs[kept], before[kept], writes["value"][kept]
    visits = np.append(-1, np.sort(readings.pair * count + readings.step))
    visited_at = visits[visits.searchsorted(pairs * count + at) - 1] - pairs * count
    if not len(at) or (visited_at < 0).any():
        return None
    slack = readings.rounding[at] * (np.abs(before) + np.abs(after)) + readings.after_slack[at]
    return TracedWrites(at, visited_at, after - before, slack)


def _earlier_visits(readings: Readings, *, within_episode: bool) -> Ints:
    """For each step, the latest one before it with the same pair, or −1."""
    order, earlier = np.argsort(readings.pair, kind="stable"), np.full(len(readings.pair), -1)
    again = np.diff(readings.pair[order]) == 0
    if within_episode:
        again &= np.diff(readings.episode[order]) == 0
    earlier[order[1:][again]] = order[:-1][again]
    return earlier


def _accumulated(earlier: Ints, faded: Floats) -> Floats:
    """Each step's own trace, if traces accumulate and are never cut."""
    kept, traces = np.where(earlier < 0, 0.0, np.exp(faded[:-1] - faded[earlier])), [0.0] * len(earlier)
    for step, (last, share) in enumerate(zip(earlier.tolist(), kept.tolist(), strict=True)):
        traces[step] = 1 + share * traces[last]
        if not step % _STEPS_BETWEEN_PAUSES:
            pause()
    return np.array(traces)


def _are_traced(
    traced: TracedWrites, readings: Readings, faded: Floats, largest: Floats, stated: Learner | None
) -> bool:
    """Whether each write equals its step's own update, times the ratio of the two entries' traces."""
    pause()
    at, visited_at, counts = traced.at, traced.visited_at, readings.counts
    trace, own = np.exp(faded[at] - faded[visited_at]), (readings.q_after - readings.q)[at]
    least, most = trace / largest[at], trace * largest[visited_at]
    if stated and has_stated(stated, "alpha"):
        # Where α counts visits, code may use the step's α for all entries, or the α of each.
        visits = (counts.visit[at], counts.visit[visited_at], counts.visit[visited_at] + 1)
        sizes = np.array([step_sizes(stated.alpha, Counts(at, counts.episode[at], each)) for each in visits])
        least, most = least * sizes.min(axis=0) / sizes[0], most * sizes.max(axis=0) / sizes[0]
    slack = traced.slack + most * (_CLOSE * np.abs(own) + 2 * readings.rounding[at] * np.abs(readings.q[at]))
    along = np.where(own == 0, np.abs(traced.moved), traced.moved * np.sign(own))
    return not ((along < least * np.abs(own) - slack) | (along > most * np.abs(own) + slack)).any()


def _moves_neighbours(recording: Recording, traced: TracedWrites) -> Bools:
    steps = recording.steps
    state = steps["state"][traced.visited_at]
    is_near = [state == steps[name][traced.at] for name in ("state", "next_state", "restart_state")]
    return np.bincount(traced.at[np.any(is_near, axis=0)], minlength=len(steps)) > 0
