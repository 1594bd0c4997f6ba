"""The ways in which the code's own table may differ from what a recording seems to show."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from rlengine.arrays import Bools, Floats, Records
from rlengine.inputs import InputError
from rlengine.traces.diagnosis.deviations import Deviation
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.interpretation import Interpretation
from rlengine.traces.diagnosis.moves import step_sizes
from rlengine.traces.diagnosis.own_traces import OwnTraces, find_traces
from rlengine.traces.diagnosis.q_fitting import ANY_CHANGES
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.readings import Readings, read_table, table_of_legal_actions
from rlengine.traces.diagnosis.stray_writes import ClassedWrites
from rlengine.traces.recordings.recorded_run import RecordedRun
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.recordings.records import writes_of
from rlengine.traces.stated import expects_epsilon_by_step, has_stated

_MOST_DECIMALS = 6
_LEAST_MOVES = 20
"""An interpretation that leaves steps unjudged must leave this many updates to judge."""
_LOGGED_BEFORE = Deviation(
    "Q is logged before the update", "Each q_after is the entry as it was. Write the row after Q has changed."
)
_OTHER_START = Deviation("Q does not start at the stated values", "State `initial_q` as your code has it.")


class OwnTables:
    """The table as it is recorded, with its writes, and the other ways to interpret it."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._is_log = recording, recording.header.log is not None
        self._writes = _with_gaps_unknown(recording) if self._is_log else recording.writes
        readings, effects = read_table(recording, self._writes, recording.header.default_q)
        self.writes = ClassedWrites(recording, self._writes, effects)
        self.traces: OwnTraces | None = None
        if self._is_log:
            self._is_shown = _has_update(recording)
        else:
            self._is_shown = self.writes.shown_updates(np.abs(readings.rho_after - readings.rho) > 0)
            stated = recording.header.learner
            if not self.writes.strays_are_rare or (stated and stated.trace_decay):
                self.traces = find_traces(recording, readings._replace(is_shown=self._is_shown), self.writes.is_stray)
            if not self.traces:
                self._is_shown &= ~self.writes.has_strays
        self.sets_q_at_ends = _sets_q_at_ends(readings._replace(is_shown=self._is_shown), recording)
        if self.sets_q_at_ends:
            self._is_shown &= ~readings.terminated
        self._expected = _expected_values(recording, readings)
        self.as_recorded = self._completed(readings)

    def interpretations(self) -> Iterator[Interpretation]:
        """Yield each interpretation of the table that the recording allows, the likeliest first."""
        recorded, header = self.as_recorded, self._recording.header
        if header.learner and expects_epsilon_by_step(header.learner):
            # The rule has the ε of the next step, but code that uses this step's is right too.
            epsilon, best = step_sizes(header.learner.epsilon, recorded.counts, "step"), recorded.next_value
            yield Interpretation(recorded._replace(next_expected=best - epsilon * (best - recorded.next_mean)), 0)
        if self._is_log and (shifted := self._logged_before()) is not None:
            yield Interpretation(recorded, 0)
            yield Interpretation(shifted, deviation=_LOGGED_BEFORE)
        if (decimals := self._decimals_kept()) is not None:
            exact = recorded.as_exact()
            yield Interpretation(exact, 0 if header.q_type == "integer" else ANY_CHANGES)
            if not decimals:
                yield Interpretation(_before_rounding(exact, 0, cuts_off=True), decimals=0)
            if not self._is_log:  # In a log, rounding to the nearest is printing.
                yield Interpretation(_before_rounding(exact, decimals, cuts_off=False), decimals=decimals)
        if not self._is_log and (is_legal := table_of_legal_actions(self._recording)) is not None:
            # Most code that knows of illegal actions leaves their entries in the table, and never reads them.
            masked = self._masked(is_legal)
            yield from (Interpretation(masked, 0), Interpretation(recorded, 0), Interpretation(masked))
        yield Interpretation(recorded)
        if self._recording.task is None and (either := self._whatever_is_legal()) is not None:
            yield Interpretation(either)
        if header.log and not header.q_is_summed:
            unknown = self._read(self._writes[(self._writes["step"] > 0) | np.isneginf(self._writes["value"])], np.nan)
            unknown.rho[0] = np.nan
            if np.count_nonzero(unknown.has_moved & ~np.isnan(unknown.next_value)) >= _LEAST_MOVES:
                yield Interpretation(unknown, 1, _OTHER_START if header.log.replayed else None)

    def _read(self, writes: Records, start: float | Floats) -> Readings:
        return self._completed(read_table(self._recording, writes, start)[0])

    def _completed(self, readings: Readings) -> Readings:
        readings = readings._replace(is_shown=self._is_shown, next_expected=self._expected)
        return self.traces.allowed_for(readings) if self.traces else readings

    def _masked(self, is_legal: Bools) -> Readings:
        """Return the readings of a table that has only the legal entries."""
        kept = self._writes[is_legal[self._writes["state"], self._writes["action"]]]
        return self._read(kept, np.where(is_legal, self._recording.header.default_q, -np.inf))

    def _whatever_is_legal(self) -> Readings | None:
        """Return the readings with NaN wherever they depend on untried actions, which may not be legal."""
        recorded, is_tried = self.as_recorded, np.zeros(self._recording.shape, bool)
        is_tried.flat[recorded.pair] = True
        if (is_tried.all(axis=1) | ~is_tried.any(axis=1)).all():
            return None
        masked = self._masked(is_tried)
        names = ("best_other", "next_value", "next_argmax", "next_least", "next_mean", "restart_value")
        agreed: dict[str, Any] = {
            name: np.where(getattr(masked, name) == getattr(recorded, name), getattr(recorded, name), np.nan)
            for name in names
        }
        either = recorded._replace(**agreed)
        return either if np.count_nonzero(either.has_moved & ~np.isnan(either.next_value)) >= _LEAST_MOVES else None

    def _logged_before(self) -> Readings | None:
        """Return the readings for a log that prints Q before the update, or None if this one does not seem to.

        In such a log each pair's first row shows its initial value, and an update's result is in the pair's next row.
        """
        recorded = self.as_recorded
        is_first = recorded.pair_visits == 0
        is_unchanged = np.abs(recorded.q_after - recorded.q)[is_first] <= recorded.after_slack[is_first]
        if not (is_unchanged.all() and recorded.has_moved.any()):
            return None
        order, after = np.argsort(recorded.pair, kind="stable"), np.full(len(is_first), np.nan)
        after[order[:-1]] = np.where(is_first[order[1:]], np.nan, recorded.q_after[order[1:]])
        writes = self._writes.copy()
        writes["value"][writes["is_update"]] = after[writes["step"][writes["is_update"]] - 1]
        shifted = self._read(writes, self._recording.header.default_q)
        return shifted._replace(is_shown=self._is_shown & ~np.isnan(after))

    def _decimals_kept(self) -> int | None:
        """Return how many decimals the entries seem to keep. Printing rounds a log, so there only 0 counts."""
        recorded = self.as_recorded
        if self._recording.header.q_type == "integer":
            return 0
        if not self._is_log and not recorded.has_moved.any():
            return None
        values = recorded.q_after[recorded.is_shown]
        for decimals in range(1 if self._is_log else _MOST_DECIMALS + 1):
            if all((np.round(part, decimals) == part).all() for part in (values[-1000:], values)):
                return decimals
        return None


def _sets_q_at_ends(readings: Readings, recording: Recording) -> Finding | None:
    """The finding for code that writes `Q[s, a] = r` at the end of an episode, as many tutorials do."""
    ends, stated = readings.only(np.flatnonzero(readings.terminated & readings.is_shown)), recording.header.learner
    has_rho = stated.traits.has_rho if stated else not np.isnan(readings.rho_after).all()
    if has_rho or readings.terminated.all() or not ends.has_moved.any():
        return None
    if not np.allclose(ends.q_after, ends.reward, rtol=ends.rounding[0], atol=ends.after_slack.max()):
        return None
    has_alpha = has_stated(stated, "alpha")
    if stated and has_alpha and not RuleForQ.of(stated).judge(ends)[1].any():
        return None
    does_harm = _has_uncertain_ends(readings)
    text = (
        "That is an update with α = 1. Where an action has several outcomes, Q then follows the latest one and never "
        f"settles. {'That is so here' if does_harm else 'Here each such action had only one'}. "
        "Write `Q[s, a] += alpha * (r - Q[s, a])`."
    )
    # A log is checked for the stated learner's very numbers, which a grader relies on.
    is_fault = does_harm or (has_alpha and recording.header.log is not None)
    step = int(ends.step[ends.has_moved.argmax()]) + 1
    return Finding(code="end-sets-q", title="At an end it sets Q to r", text=text, fault=is_fault, step=step)


def _has_uncertain_ends(readings: Readings) -> bool:
    """Whether a pair that has ended an episode has also gone on, or has paid another reward."""
    tries = readings.only(np.flatnonzero(np.isin(readings.pair, readings.pair[readings.terminated])))
    _, first, place = np.unique(tries.pair, return_index=True, return_inverse=True)
    return not tries.terminated.all() or bool((tries.reward != tries.reward[first][place]).any())


def _expected_values(recording: Recording, readings: Readings) -> Floats:
    """Expected Sarsa's V(s′) in the user's table, if the stated exploration is more than a constant ε."""
    stated = recording.header.learner
    if stated is None or (rule := RuleForQ.of(stated)).target != "next_expected" or rule.epsilon is not None:
        return readings.next_expected
    expected = readings.next_expected.copy()
    with suppress(InputError):  # The recording is too large to play back.
        played = RecordedRun(recording, judged_as=stated).updates()["next_value"]
        expected[: len(played)] = played
    return np.where(readings.terminated | np.isnan(readings.next_value), readings.next_value, expected)


def _before_rounding(readings: Readings, decimals: int, *, cuts_off: bool) -> Readings:
    """Each new entry as the range of numbers that would be stored so. An integer array cuts off towards 0."""
    half, after = 0.5 * 10.0**-decimals, readings.q_after
    if not cuts_off:
        return readings._replace(after_slack=np.full(len(after), half))
    return readings._replace(q_after=after + half * np.sign(after), after_slack=np.where(after == 0, 2 * half, half))


def _has_update(recording: Recording) -> Bools:
    """For each step, whether its update wrote to the table."""
    writes = recording.writes
    return np.bincount(writes["step"][writes["is_update"]] - 1, minlength=len(recording)) > 0


def _with_gaps_unknown(recording: Recording) -> Records:
    """Return a log's writes, with a write of NaN for each row whose entry is not printed."""
    writes, steps, missing = recording.writes, recording.steps, np.flatnonzero(~_has_update(recording))
    if not len(missing):
        return writes
    gaps = writes_of(missing + 1, steps["state"][missing], steps["action"][missing], np.nan, is_update=True)
    return np.insert(writes, writes["step"].searchsorted(gaps["step"], side="right"), gaps)
