"""Check a log: is it what the stated learner would have written, and if not, what is it?"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rlengine.files.columns import ColumnChoice
from rlengine.inputs import InputError, listing
from rlengine.interop.notebooks import Displayable
from rlengine.interop.progress import showing_progress
from rlengine.learning.learner import Learner, LearnerLike, QValues, load_learner
from rlengine.numerals import counted
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE, TaskLike
from rlengine.traces.diagnosis.diagnosing import diagnose
from rlengine.traces.diagnosis.finding import CheckVerdict, Finding, Mismatch
from rlengine.traces.diagnosis.verdicts import Diagnosis
from rlengine.traces.explaining import check_results
from rlengine.traces.impossible_transitions import impossible_transitions
from rlengine.traces.loading import LogInputs, load_inputs
from rlengine.traces.log import RESULTS, LogLike, read_log
from rlengine.traces.log_recording import LogRecorder
from rlengine.traces.near_misses import NearMiss, near_misses
from rlengine.traces.offline import OfflineResult, learn_as_new_run, learn_offline
from rlengine.traces.recording_log import log_of
from rlengine.traces.recordings.log_notes import LogNotes, Replayed
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.replay import Hypothesis, Replay, prepare
from rlengine.traces.stated import settings_named, what_is_unseen
from rlengine.traces.tolerance import ONE_UPDATE
from rlengine.traces.variants import Variant

if TYPE_CHECKING:
    from rlengine.traces.report import CheckReport

_RESULTS_THAT_IDENTIFY = 30
# Results with fewer than two decimals are not taken to be cut off, since that is what an integer array does.
_COARSEST_CUT = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Check(Displayable):
    """What checking a log has shown. `report` turns it into plain data."""

    inputs: LogInputs
    learned: OfflineResult
    """What the stated learner learns from the log's transitions."""
    stated: Replay | None = None
    """The stated learner, as far as the log's results agree with it. None if the log has no results."""
    fitting: tuple[Variant, ...] = ()
    """The variants that fit the whole file."""
    needs_task: bool = False
    """Whether only the task can tell if the results are right."""
    near_misses: tuple[NearMiss, ...] = ()
    """Where the results are right: other step sizes, or another γ, with which they would be right too."""
    unreplayed: Recording | None = None
    """The recording that is judged in place of the replay: the user's own, or that of a log with no stated learner."""

    def __repr__(self) -> str:
        return f"Check({len(self.inputs.log):,} rows, {self.verdict}, matches={self.matches})"

    def recording(self) -> Recording:
        """The log as a recording, with its task if that is known. It has the same verdict and findings."""
        return self._recording

    def report(self) -> "CheckReport":
        """All of it as plain data, as a recording's `report` gives it."""
        from rlengine.traces.report import report  # It imports this module.

        return report(self)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self._recording)

    @property
    def verdict(self) -> CheckVerdict:
        """`faulty` if a finding is a fault, `undecided` if nothing could be judged, and otherwise `sound`."""
        return self.diagnosis.verdict

    @property
    def findings(self) -> list[Finding]:
        """What is wrong, the most important first."""
        return self.diagnosis.findings

    @property
    def learner(self) -> Learner:
        """The learner that the log was compared with, with the time scale that was used."""
        return self.learned.agent.learner

    @property
    def checked_columns(self) -> list[str]:
        return _checked_columns(self.inputs)

    @property
    def mismatch(self) -> Replay | None:
        """The replay, if it stopped at the first wrong result."""
        first = self.diagnosis.first_mismatch
        return self.stated if first and self.stated and self.stated.row + 1 == first["row"] else None

    @property
    def matches(self) -> bool | None:
        """Whether the learner would have written this log. None if it has no results, or they cannot tell."""
        codes = {finding["code"] for finding in self.findings}
        differs = self.diagnosis.wrong.any() or not codes.isdisjoint(("wrong-update", "end-sets-q"))
        if differs or (self.stated and "impossible-transition" in codes):
            return False
        if self.unreplayed is None:
            return self._results_agree
        return True if self.diagnosis.judged_as else self._results_agree or None

    @cached_property
    def shows_learning(self) -> bool:
        """Whether some result that was checked differs from what code that never learns would print."""
        if self.stated is None or not self.stated.agent.rule.alpha.start:
            return False
        log, (initial, transitions) = self.inputs.log, prepare(self.stated.hypothesis)
        unmoved: dict[str, Any] = {
            "delta": 0.0,
            "q_after": initial.entries["q"][transitions.pair],
            "rho_after": initial.rho,
        }
        for name in self.checked_columns:
            found, print_error = log.found[RESULTS.index(name)], log.print_error[RESULTS.index(name)]
            moved = np.abs(found - unmoved[name]) > print_error + ONE_UPDATE * np.abs(unmoved[name])
            if (moved & ~self.stated.unchecked).any():
                return True
        return False

    @cached_property
    def _recording(self) -> Recording:
        if self.unreplayed is not None:
            return self.unreplayed
        first_mismatch, cause = self._first_mismatch, ""
        if first_mismatch and self.fitting:
            cause = f"{'One explanation' if len(self.fitting) > 1 else 'The cause'}: {self.fitting[0].text}."
        is_sound = self._results_agree and self.shows_learning and not self._shows_too_few_results
        verdict: CheckVerdict = "faulty" if first_mismatch else "sound" if is_sound else "undecided"
        replayed = Replayed(verdict=verdict, summary=self._summary, first_mismatch=first_mismatch, cause=cause)
        actions = self.stated.hypothesis.actions if self.stated else self.inputs.action_sets[0]
        numbered = actions.numbered if actions.has_untried is None else self.inputs.numbered
        notes = LogNotes(replayed=replayed, impossible=impossible_transitions(self.inputs))
        is_known = self.inputs.is_stated or verdict != "undecided" or self.stated is None
        meant = self.learner.spelled_out() if is_known else None
        return LogRecorder(numbered, self.learner, meant, self.inputs.task, notes).recording()

    @property
    def _first_mismatch(self) -> Mismatch | None:
        if self.stated is None or self._results_agree is not False:
            return None
        row, column = self.stated.row, RESULTS[self.stated.reason]
        expected, found = float(self.stated.update[column][0]), float(self.inputs.log.found[self.stated.reason, row])
        return Mismatch(row=row + 1, column=column, expected=expected, found=found if math.isfinite(found) else None)

    @property
    def _summary(self) -> str:
        """What the replay has shown, in a sentence."""
        count, title, passes = len(self.inputs.log), self.learner.traits.title, self.inputs.passes
        rows, doubt = counted(count, "row"), _doubt(self.inputs)
        if wrong := self._first_mismatch:
            return f"Row {wrong['row']:,} of {count:,} differs from {title}, in {wrong['column']}."
        if self.stated is None:
            return f"Nothing to check, so {title} learned from the {rows} in {passes:,} pass{'es' * (passes != 1)}."
        if doubt and not self.needs_task:
            return f"No verdict: {doubt}"
        if self._results_agree is None:
            return "No verdict without the task." if self.needs_task else "No verdict: not every row can be checked."
        if not self.shows_learning:
            return f"No verdict: in {rows}, no result that was checked shows any learning."
        if (filled := self.inputs.log.rows_with_results) < count:
            rows = f"{filled:,} of {rows}"
        if self._shows_too_few_results:
            return f"No verdict: it has results in only {rows}, and other settings would fit those too."
        return f"The log matches {title}: {listing(self.checked_columns)} in {rows}."

    @property
    def _shows_too_few_results(self) -> bool:
        """Whether most rows have no result, and the rest do not pin down the learner's numbers."""
        return bool(self.near_misses) and 2 * self.inputs.log.rows_with_results < len(self.inputs.log)

    @property
    def _results_agree(self) -> bool | None:
        """Whether the replay matched every result. None if that cannot be told."""
        if self.stated is None or self.needs_task or self.stated.overflowed:
            return None
        if len(self.inputs.log) == 1 and self.stated.unchecked[0]:
            return None
        return None if self.stated.fits and _doubt(self.inputs) else self.stated.fits


@showing_progress("Checking")
def check_log(
    log: LogLike,
    learner: LearnerLike = None,
    task: TaskLike | None = None,
    *,
    columns: ColumnChoice | None = None,
    passes: int = 1,
    max_size: Size = DEFAULT_MAX_SIZE,
) -> Check:
    """Replay a log's transitions with the stated learner, and compare the results. A log with none is learned from.

    Args:
        log: A file's bytes, or one mapping for each row.
        learner: The settings that the log's code was meant to have, or an algorithm's name. If α is not among
            them, those that are left out are fitted. With None, the algorithm is identified too.
        task: It gives the legal actions, and the transitions that are possible.
        columns: Which column is which, as in `{"reward": "Profit", "duration": None}`.
        passes: How many times to learn from a log that has no results.
        max_size: The largest task to accept, or to infer from the log.

    Returns:
        The check, with its `verdict` and `findings`. `rlengine.traces.report` gives all of it as plain data.
    """
    inputs = load_inputs(read_log(log, columns=columns), learner, task, passes, max_size)
    if inputs.passes > 1 and _checked_columns(inputs):
        raise InputError("passes", f"a log with results is checked in one pass; remove {', '.join(inputs.log.results)}")
    check = _replayed(inputs)
    if inputs.is_stated or check.stated is None or check._results_agree:
        return check
    named = None if learner is None else load_learner({"algorithm": inputs.learner.algorithm} | settings_named(learner))
    return _identified(check, check.stated, named)


def _identified(check: Check, by_defaults: Replay, named: Learner | None) -> Check:
    """Fit the settings that were left open, for a log that their defaults do not match, and check it again."""
    inputs = check.inputs
    readings = filter(None, [inputs, inputs.with_time_limits()])
    judged = min((replace(check, unreplayed=_unreplayed(each, named)) for each in readings), key=_misfit)
    if (identified := judged.diagnosis.judged_as) is None:
        # Defaults that account for a good part of the log are what was meant, and no learner makes a NaN of numbers.
        so_far = np.unique(inputs.log.found[:, : by_defaults.row + 1])
        is_wrong = len(so_far) > _RESULTS_THAT_IDENTIFY or np.isnan(so_far).any()
        return check if is_wrong else replace(judged, needs_task=False)
    start = {name: value for name, value in inputs.learner.settings().items() if name.startswith("initial")}
    again = _replayed(load_inputs(inputs.log, load_learner(identified, start), inputs.task, 1, inputs.max_size))
    if again.stated and again.stated.fits:
        return again
    return replace(again, unreplayed=judged.unreplayed, needs_task=False)


def check_recording(recording: Recording) -> Check:
    """A recording that has steps, checked as a log is. Its verdict and findings are those of `diagnose`."""
    diagnosis, header, log = diagnose(recording), recording.header, log_of(recording)
    start: dict[str, Any] = {"initial_q": _initial_q(recording), "initial_rho": header.initial_rho or 0.0}
    loaded = header.likeliest_learner(diagnosis.judged_as)
    loaded = loaded.model_copy(update={name: start[name] for name in start if name in loaded.traits.settings})
    any_size = DEFAULT_MAX_SIZE._replace(states=max(DEFAULT_MAX_SIZE.states, len(recording.states)))
    try:
        check = _replayed(load_inputs(log, loaded, recording.task, 1, any_size))
    except InputError:  # The recording names a state or an action that its task lacks.
        check = _replayed(load_inputs(log, loaded, None, 1, any_size))
    check = replace(check, unreplayed=recording, needs_task=False)
    vars(check)["diagnosis"] = diagnosis
    return check


def _replayed(inputs: LogInputs) -> Check:
    """Replay the log with its learner. If it does not match, try time limits, cut-off digits and traces in turn."""
    if not _checked_columns(inputs):
        return Check(inputs, learn_as_new_run(inputs))
    if what_is_unseen(inputs.learner):
        hypothesis = Hypothesis(inputs.learner_of_new_run, inputs.action_sets[0])
        if inputs.learner.traits.acts:
            learned = learn_offline(hypothesis)
        else:
            learned = OfflineResult(prepare(hypothesis)[0], np.zeros(len(inputs.log), bool))
        return Check(inputs, learned, unreplayed=_unreplayed(inputs, inputs.learner))
    results = check_results(inputs)
    limited = None if results.is_match else inputs.with_time_limits()
    if limited and (again := check_results(limited)).agreement > results.agreement:
        inputs, results = limited, again
    if not (results.is_match or results.fitting) and (cut := _with_digits_cut_off(inputs, results.stated)):
        inputs, results = cut, check_results(cut)
    stated, fitting, needs_task = results
    misses = tuple(near_misses(stated.hypothesis)) if results.is_match else ()
    return Check(inputs, _learned_by_rule(inputs, stated), stated, fitting, needs_task, misses)


def _with_digits_cut_off(inputs: LogInputs, stopped: Replay) -> LogInputs | None:
    """Return the inputs with a wider print error, if the results are right but were cut off and not rounded."""
    if stopped.fits or stopped.overflowed:
        return None
    log, cell = inputs.log, (stopped.reason, stopped.row)
    half_unit = np.where(log.print_error < _COARSEST_CUT, log.print_error, 0)
    if not 0 < abs(stopped.update[RESULTS[stopped.reason]][0]) - abs(log.found[cell]) < 2 * half_unit[cell]:
        return None
    before_cut = replace(log, found=log.found + np.copysign(half_unit, log.found))
    if not check_results(inputs.with_log(before_cut)).is_match:
        return None
    return inputs.with_log(replace(log, print_error=log.print_error + half_unit))


def _unreplayed(inputs: LogInputs, named: Learner | None) -> Recording:
    """Return the log as a recording that is judged by its own table alone."""
    notes = LogNotes(impossible=impossible_transitions(inputs), doubt=_doubt(inputs))
    return LogRecorder(inputs.numbered, inputs.learner, named, inputs.task, notes).recording()


def _misfit(check: Check) -> tuple[bool, int]:
    return check.diagnosis.fitted is None, int(check.diagnosis.wrong.sum())


def _initial_q(recording: Recording) -> float | QValues:
    """The user's table at the start, in the states that the agent acts in."""
    default, first = recording.header.default_q, recording.writes[: recording.writes_up_to(0)]
    first = first[np.isfinite(first["value"]) & np.isin(first["state"], recording.steps["state"])]
    if (first["value"] == default).all():
        return default
    table: QValues = {}
    for state, action, value in first[["state", "action", "value"]].tolist():
        table.setdefault(recording.states[state], {})[recording.actions[action]] = value
    return table


def _doubt(inputs: LogInputs) -> str:
    """Why there would be no verdict even if every result that was checked is right. Usually it is empty."""
    log = inputs.log
    for name, label in log.misspelt_results.items():
        return f"the column {label!r} may be meant as {name}. Choose it as that column, or say that there is none."
    if log.done_is_unclear and log.truncated.any() and not inputs.transition_check:
        return "the log matches only if done marks a time limit in some rows. The task would tell."
    return ""


def _checked_columns(inputs: LogInputs) -> list[str]:
    return [name for name in inputs.log.results if name != "rho_after" or inputs.learner.traits.has_rho]


def _learned_by_rule(inputs: LogInputs, stated: Replay) -> OfflineResult:
    """What the stated learner learns from all the rows, by the rule alone. Often the replay has done just that."""
    if stated.hypothesis.actions.has_untried is not None:
        return learn_offline(Hypothesis(stated.hypothesis.learner, inputs.action_sets[0]))
    if stated.fits and not stated.ties.any_reversed:
        return OfflineResult(stated.agent, stated.transitions.with_incomplete_marked().incomplete)
    return learn_offline(stated.hypothesis, next_pair=stated.transitions.next_pair)
