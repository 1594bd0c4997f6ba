"""Compare a log's results with the stated learner's, and find the known variants that explain them."""

import itertools
from typing import NamedTuple

from rlengine.learning.learner import Learner
from rlengine.traces.loading import LogInputs
from rlengine.traces.replay import Hypothesis, Replay, replay
from rlengine.traces.rounded_inputs import input_error_of, may_be_rounding
from rlengine.traces.search import ReplaySearch
from rlengine.traces.stated import expects_epsilon_by_step
from rlengine.traces.tolerance import RHO
from rlengine.traces.variants import STATED, Variant, variants_of


class ResultsCheck(NamedTuple):
    """What the comparison of a log's results has shown."""

    stated: Replay
    """The stated learner, as far as the results agree with it."""
    fitting: tuple[Variant, ...]
    """The variants that fit the whole file."""
    needs_task: bool
    """Whether only the task can tell if the stated learner fits."""

    @property
    def is_match(self) -> bool:
        return self.stated.fits and not self.needs_task

    @property
    def agreement(self) -> tuple[bool, bool, bool, int]:
        """A key to sort by: the larger it is, the better this check accounts for the log."""
        return self.is_match, self.stated.fits, bool(self.fitting), self.stated.row


def check_results(inputs: LogInputs) -> ResultsCheck:
    """Compare the results with the stated learner's. Where it can rightly be written in two ways, both are tried."""
    learner, checks = _with_time_scale_of_log(inputs), []
    ways = itertools.product({False, learner.trace_decay > 0}, {False, expects_epsilon_by_step(learner)})
    for accumulate, lags in sorted(ways):
        hypothesis = Hypothesis(learner, inputs.action_sets[0], traces_accumulate=accumulate, epsilon_lags=lags)
        checks.append(_check_allowing_rounding(inputs, hypothesis))
        if checks[-1].is_match:
            break
    return max(checks, key=lambda each: each.agreement)


def _check_allowing_rounding(inputs: LogInputs, as_printed: Hypothesis) -> ResultsCheck:
    """Take the rewards and durations as printed first, and as rounded only if nothing explains the log otherwise."""
    checked = _check(inputs, as_printed)
    if checked.stated.fits or checked.fitting:
        return checked
    if (input_error := input_error_of(inputs)) is not None:
        lenient = _check(inputs, as_printed._replace(input_error=input_error))
        is_explained = lenient.fitting and not lenient.stated.fits
        if is_explained or may_be_rounding(inputs, checked.stated):
            checked = lenient
    return checked


def _with_time_scale_of_log(inputs: LogInputs) -> Learner:
    """Return the learner with the time scale that fits better: 1, as in most code, or measured, as in rholab."""
    unscaled, scaled = inputs.learner.unscaled(), inputs.learner_of_new_run
    if scaled == unscaled:
        return unscaled
    actions, input_error = inputs.action_sets[0], input_error_of(inputs)
    without = replay(Hypothesis(unscaled, actions, input_error=input_error))
    if without.fits or replay(Hypothesis(scaled, actions, input_error=input_error)).row <= without.row:
        return unscaled
    return scaled


def _check(inputs: LogInputs, hypothesis: Hypothesis) -> ResultsCheck:
    """Replay the hypothesis and its variants. Without the task, also decide if the legal actions matter."""
    search = ReplaySearch(inputs.action_sets, inputs.inferred)
    stated = search.furthest(hypothesis, unnamed_actions=True)
    fitting = _fitting_variants(inputs, stated)
    variants, has_untried = tuple(variant for variant, _ in fitting), stated.hypothesis.actions.has_untried
    if not inputs.inferred or (stated.fits and has_untried is None):
        return ResultsCheck(stated, variants, needs_task=False)

    if stated.fits and has_untried is not None:
        # An action that the file never names is less likely than a known mistake.
        needs_unnamed_action = (has_untried & ~inputs.inferred.misses_some).any()
        if not (fitting and needs_unnamed_action):
            return ResultsCheck(stated, variants, needs_task=True)
    if fitting:
        # Show the mismatch with the legal actions under which the explanation holds.
        if (actions := fitting[0][1].hypothesis.actions) is not stated.hypothesis.actions:
            stated = replay(hypothesis._replace(actions=actions))
        return ResultsCheck(stated, variants, needs_task=False)
    # The mean of Q is over pairs that the log need not show at all. Only the first δ and Q do not depend on them.
    reads_mean = hypothesis.learner.settings().get("reference") == "mean" and (stated.row > 0 or stated.reason == RHO)
    return ResultsCheck(stated, (), needs_task=search.gave_up or reads_mean)


def _fitting_variants(inputs: LogInputs, stated: Replay) -> list[tuple[Variant, Replay]]:
    search = ReplaySearch(inputs.action_sets, inputs.inferred, ties_from=stated.row + 1)
    actions_are_settled = stated.fits and stated.hypothesis.actions.has_untried is None
    stopped_at_last_row = stated.row == len(inputs.log) - 1
    fitting, codes = [], {STATED} if stated.fits else set()
    for variant in variants_of(stated.hypothesis.learner, inputs):
        if not codes.isdisjoint((variant.code, *variant.unless)):
            continue
        hypothesis = stated.hypothesis._replace(learner=variant.learner, mistake=variant.mistake)
        if not stated.fits:
            hypothesis = hypothesis._replace(reversed_gates=frozenset())
        if variant.actions or actions_are_settled:
            tried = search.over_ties(hypothesis._replace(actions=variant.actions or hypothesis.actions))
        else:
            tried = search.furthest(hypothesis)
        # A variant that only passes over the row in question explains nothing.
        if tried.fits and not (stopped_at_last_row and tried.unchecked[-1]):
            fitting.append((variant, tried))
            codes.add(variant.code)
    return fitting
