"""How the rules that the code follows deviate from those that were meant, with the usual cause and the fix."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlengine.learning.schedules import Changing
from rlengine.traces.diagnosis.accounts import Account
from rlengine.traces.diagnosis.formulas import GATES, RHO_ERRORS, number, size_in_words
from rlengine.traces.diagnosis.moves import StepSize, UnknownDecay, initial_size, step_sizes
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.rho_rule import RuleForRho


class Deviation(NamedTuple):
    """One way in which the code's rule differs from the one that was meant."""

    title: str
    advice: str
    """The usual cause, and the fix."""
    is_known_slip: bool = True
    """False for a weight that no usual slip gives. It may come from something that the recording does not show."""


_WHOLE_ERROR = "`Q[s, a] += alpha * (target - Q[s, a])`"
OTHER_TABLE = "If you record code that makes a new table after rholab was given this one, give `q=lambda: Q`"
SKIPPED_UPDATE = "Is the update indented under an `if`, or outside the loop over steps? Update on every step"
_WEIGH_ACTIONS = "Expected Sarsa weighs each entry of s′ by its probability: `np.dot(probabilities, Q[s2])`."
_TARGETS = {
    "next_value": Deviation("The target is Q-learning's maximum", "Sarsa reads `Q[s2, a2]`, for the a′ it then takes."),
    "next_taken": Deviation("The target is Sarsa's Q(s′,a′)", "Read the best action's value: `Q[s2].max()`."),
    "next_expected": Deviation(
        "The target is Expected Sarsa's mean over s′", "If that is meant, state `expected-sarsa`.", is_known_slip=False
    ),
    "own_value": Deviation(
        "The maximum is over s, not s′",
        "The code reads the state that it left, or has overwritten the next one. Use `Q[s2].max()`.",
    ),
    "next_argmax": Deviation(
        "It uses argmax where max was meant", "`argmax` gives the best action's number, and `max` its value."
    ),
    "next_same": Deviation(
        "The target reads Q(s′,a), of the action just taken", "Index the next state's row by its own best action."
    ),
    "next_least": Deviation("The target reads the least Q in s′", "Use `max` in place of `min`."),
}
_AFTER_END = {
    "state-reached": Deviation(
        "It bootstraps past the end of an episode",
        "Where `terminated` is true, the target is r alone. Multiply V(s′) by `(not terminated)`.",
    ),
    "restart-state": Deviation(
        "After an end it reads the next episode's first state", "Where `terminated` is true, the target is r alone."
    ),
    "terminal-value": Deviation(
        "The end of an episode is worth 0", "A learner with a ρ never ends: reset first, and read Q in the new state."
    ),
}
_GATE_ADVICE = {
    "not-exploring": "An exploring draw may pick the best action too. Test `Q[s, a] == Q[s].max()`, not the branch.",
    "argmax": "`a == argmax(Q[s])` is true of only the first best action. Test `Q[s, a] == Q[s].max()`.",
    "none": "R-learning moves it only `if Q[s, a] == Q[s].max()`. With no such test, it is Differential Q.",
}


def deviations_of(account: Account) -> list[Deviation]:
    """Return the deviations that make a difference to some step."""
    found: list[Deviation] = []
    if not account.has_enough_updates:
        return list(filter(None, [deviation_of_the_rest(account)]))
    if account.fit and account.meant.differs.any():
        found += _deviations_in_q(account.fit.rule, account.meant.rule, account.learner.traits.discounts)
    if left := deviation_of_the_rest(account):
        found.append(left)
    if account.fit_for_rho and account.meant_for_rho and account.differs["rho_after"].any():
        found += _deviations_in_rho(account.fit_for_rho, account.meant_for_rho)
    if not found and account.is_complete and account.differs["delta"].any():
        advice = "Q moves as it should. Report the error that α multiplies, from before the update."
        found.append(Deviation("The δ that it reports is not the one that it uses", advice))
    return found


def deviation_of_the_rest(account: Account) -> Deviation | None:
    """Return what is wrong with the steps that no rule accounts for, if they all leave Q as it was."""
    rest = account.readings.only(np.flatnonzero((account.fit or account.meant).differs))
    if not len(rest.step) or (rest.q_after != rest.q).any():
        return None
    if rest.terminated.all():
        advice = "Does the loop `break` before the update, or make Q anew for each episode? Update on every step."
        return Deviation("The step that ends an episode leaves Q as it was", advice)
    if not account.readings.has_moved.any():
        advice = "Does the update go to a copy of the table, or to a plain variable? Assign it to `Q[s, a]`."
        return Deviation("Q never changes", f"{advice} {OTHER_TABLE}.")
    return Deviation("Some steps leave Q as it was", f"{SKIPPED_UPDATE}.") if len(rest.step) >= 3 else None


def shapes_reward(account: Account) -> bool:
    """Whether the updates are the learner's, but for a reward of the code's own that depends on the transition."""
    meant, fit = account.meant, account.fit
    if not (meant.differs.any() and account.readings.has_moved.any()) or not isinstance(meant.rule.alpha, float | int):
        return False
    if fit and not fit.differs.any():
        is_slip = (
            fit.rule.reward <= 0 or np.isclose(fit.rule.reward, [1 / meant.rule.alpha, fit.rule.gamma], 0.005).any()
        )
        return fit.rule._replace(reward=1.0, constant=0.0) == meant.rule and (fit.rule.reward == 1 or not is_slip)
    # A shaped reward adds the same amount each time that a transition comes again.
    steps = account.readings.only(np.flatnonzero(meant.is_judged)[:20_000])
    moves = meant.rule.moves(steps)
    added = moves.moved / meant.rule.alpha - moves.error
    slack = moves.moved_slack / meant.rule.alpha + moves.error_slack
    kinds = np.stack([steps.pair, steps.next_state, steps.reward, steps.terminated, steps.truncated])
    _, first, kind = np.unique(kinds, axis=1, return_index=True, return_inverse=True)
    is_alike = np.abs(added - added[first][kind]) <= slack + slack[first][kind] + 1e-6 * np.abs(added)
    is_repeat = np.arange(len(kind)) != first[kind]
    return bool(is_alike.all() and (is_repeat & (np.abs(added) > slack)).any())


def weighs_otherwise(account: Account) -> bool:
    """Whether the updates are Expected Sarsa's, but perhaps with other probabilities than the stated ones."""
    meant, readings = account.meant, account.readings
    if meant.rule.target != "next_expected" or not meant.differs.any():
        return False
    if account.fit and account.is_complete:
        return account.fit.rule._replace(epsilon=meant.rule.epsilon) == meant.rule
    least, most = (meant.rule._replace(target=target).moves(readings) for target in ("next_least", "next_value"))
    alpha = step_sizes(meant.rule.alpha, readings.counts)
    slack = most.moved_slack + alpha * np.maximum(least.error_slack, most.error_slack)
    is_outside = (most.moved < alpha * least.error - slack) | (most.moved > alpha * most.error + slack)
    return not (is_outside & meant.differs).any()


def _deviations_in_q(code: RuleForQ, meant: RuleForQ, discounts: bool) -> Iterator[Deviation]:
    alpha = initial_size(code.alpha)
    yield from _deviations_in_old_entry(code, alpha)
    if code.target != meant.target:
        other = _TARGETS["next_value" if code.target == "next_tried" else code.target]
        yield other._replace(advice=_WEIGH_ACTIONS) if meant.target == "next_expected" else other
    if code.rho != meant.rho:
        titles = {0.0: "ρ is left out", -1.0: "ρ is added, not subtracted", 1.0: "A ρ is subtracted"}
        advice = "The error begins `r - rho`." if meant.rho else "This learner has no ρ, so leave it out."
        yield Deviation(titles.get(code.rho, f"ρ has the weight {number(-code.rho)}"), advice, code.rho in titles)
    if code.gamma != meant.gamma:
        if code.gamma > 1 and _near(alpha * code.gamma, meant.gamma):
            yield Deviation("A bracket is misplaced: α does not multiply V(s′)", f"Write {_WHOLE_ERROR}.")
        elif not discounts and 0 < code.gamma < 1:
            advice = "Subtracting ρ takes the place of discounting. Remove the γ."
            yield Deviation(f"A γ of {number(code.gamma)} is left in", advice)
        else:
            advice = "Check its value, and that it multiplies V(s′) once."
            yield Deviation(f"γ is {number(code.gamma)}, not {number(meant.gamma)}", advice, is_known_slip=False)
    yield from _deviations_in_step_size("α", code.alpha, meant.alpha)
    if code.reward != 1:
        is_bracket = _near(code.reward * alpha, 1) or _near(code.reward, code.gamma)
        title = f"{'A bracket is misplaced: r' if is_bracket else 'The reward'} has the weight {number(code.reward)}"
        yield Deviation(title, "The target is `r + gamma * V`, and α multiplies all of the error.", is_bracket)
    if code.constant:
        title = f"{number(code.constant)} is added to each reward"
        yield Deviation(title, "Log the reward that the update uses.", is_known_slip=False)
    if code.after_end != meant.after_end:
        yield _AFTER_END[code.after_end]
    if code.time_limit_ends:
        advice = "After a time limit V(s′) still counts. Leave it out only if `terminated`, not if `truncated`."
        yield Deviation("A time limit is taken for an end", advice)
    if code.timed != meant.timed:
        title = "Each step counts for its duration" if code.timed else "Durations are ignored"
        yield Deviation(title, "With the clock `time`, a step that lasts τ costs ρτ and is discounted by γ^τ.")


def _deviations_in_old_entry(code: RuleForQ, alpha: float) -> Iterator[Deviation]:
    fix = f"Write {_WHOLE_ERROR}."
    if (code.keeps, code.own) != (1, 1) and _near(code.keeps, alpha * code.own):
        causes = "A bracket is misplaced, as in `Q += alpha * target - Q`, or `=` stands for `+=` and − Q is missing."
        yield Deviation("The old Q(s,a) drops out of the update", f"{causes} {fix}")
        return
    if not code.keeps:
        yield Deviation("It has = where += was meant", f"The entry is replaced by α·δ, not moved by it. {fix}")
    if not code.own:
        yield Deviation("The − Q(s,a) is missing", f"So Q adds its targets up, and never settles on them. {fix}")
    elif code.own != 1 and _near(code.own, code.gamma):
        yield Deviation(
            "A bracket is misplaced: γ multiplies Q(s,a) too", "Close it after V(s′): `gamma * V - Q[s, a]`."
        )
    elif code.own != 1 and _near(alpha * code.own, 1):
        yield Deviation("A bracket is misplaced: α does not multiply Q(s,a)", fix)
    elif code.keeps and _near(alpha * code.own, alpha - 1):
        yield Deviation("It has += where = was meant", "`(1 - alpha) * Q + alpha * target` is the new entry already.")
    elif code.own == -1:
        yield Deviation("Q(s,a) is added, not subtracted", f"So Q runs away from its target. {fix}")
    elif code.own != 1:
        yield Deviation(f"Q(s,a) has the weight {number(-code.own)} in the error, not −1", fix, is_known_slip=False)


def _deviations_in_step_size(symbol: str, code: StepSize, meant: StepSize) -> Iterator[Deviation]:
    if code == meant:
        return
    if isinstance(code, UnknownDecay):
        title = f"{symbol} decays" + (" otherwise than stated" if isinstance(meant, Changing) else "")
        advice = f"It is {size_in_words(code)}. If that is meant, leave {symbol} out of the stated learner."
        yield Deviation(title, advice)
    elif initial_size(code) < 0:
        yield Deviation(f"{symbol}·δ is subtracted", "That moves the estimate away from its target. Check the signs.")
    elif symbol == "α" and initial_size(code) > 1:
        yield Deviation(f"α is {size_in_words(code)}, which is above 1", "Each update overshoots its target. Try 0.1.")
    else:
        title = f"{symbol} is {size_in_words(code)}, not {size_in_words(meant)}"
        yield Deviation(title, "Check the value that reaches the update, or state the one that you use.")


def _deviations_in_rho(code: RuleForRho, meant: RuleForRho) -> Iterator[Deviation]:
    if code.beta == 0:
        yield Deviation("ρ never moves, or is left out", "Is it a local variable, or is its test never true?")
        return
    if code.gate != meant.gate:
        yield Deviation(
            f"ρ moves {GATES[code.gate]}", _GATE_ADVICE.get(code.gate, f"It should move {GATES[meant.gate]}.")
        )
    if code.error != meant.error:
        advice = f"The stated learner moves it by {RHO_ERRORS[meant.error]}. State `rho_error` if this is meant."
        yield Deviation(f"ρ moves by {RHO_ERRORS[code.error]}", advice)
    if code.follows_alpha == meant.follows_alpha:
        yield from _deviations_in_step_size("η" if code.follows_alpha else "β", code.beta, meant.beta)
    else:
        sizes = [f"{size_in_words(rule.beta)}{' times α' * rule.follows_alpha}" for rule in (code, meant)]
        yield Deviation(f"β is {sizes[0]}, not {sizes[1]}", "Check the step size that reaches the update of ρ.")


def _near(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=0.005)
