"""How the rules that the code follows depart from those that were meant, with the usual cause and the fix."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlengine.learning.schedules import Changing
from rlengine.traces.diagnosis.accounts import Account
from rlengine.traces.diagnosis.formulas import GATES, RHO_ERRORS, number, size_in_words
from rlengine.traces.diagnosis.moves import Falling, StepSize, first_of, sizes_of
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.rho_rule import RuleForRho


class Departure(NamedTuple):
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
    "next_value": Departure("The target is Q-learning's maximum", "Sarsa reads `Q[s2, a2]`, for the a′ it then takes."),
    "next_taken": Departure("The target is Sarsa's Q(s′,a′)", "Read the best action's value: `Q[s2].max()`."),
    "next_expected": Departure(
        "The target is Expected Sarsa's mean over s′", "If that is meant, state `expected-sarsa`.", is_known_slip=False
    ),
    "own_value": Departure(
        "The maximum is over s, not s′",
        "The code reads the state that it left, or has overwritten the next one. Use `Q[s2].max()`.",
    ),
    "next_argmax": Departure(
        "It uses argmax where max was meant", "`argmax` gives the best action's number, and `max` its value."
    ),
    "next_same": Departure(
        "The target reads Q(s′,a), of the action just taken", "Index the next state's row by its own best action."
    ),
    "next_least": Departure("The target reads the least Q in s′", "Use `max` in place of `min`."),
}
_AFTER_END = {
    "state-reached": Departure(
        "It bootstraps past the end of an episode",
        "Where `terminated` is true, the target is r alone. Multiply V(s′) by `(not terminated)`.",
    ),
    "restart-state": Departure(
        "After an end it reads the next episode's first state", "Where `terminated` is true, the target is r alone."
    ),
    "terminal-value": Departure(
        "The end of an episode is worth 0", "A learner with a ρ never ends: reset first, and read Q in the new state."
    ),
}
_GATE_ADVICE = {
    "not-exploring": "An exploring draw may pick the best action too. Test `Q[s, a] == Q[s].max()`, not the branch.",
    "argmax": "`a == argmax(Q[s])` is true of only the first best action. Test `Q[s, a] == Q[s].max()`.",
    "none": "R-learning moves it only `if Q[s, a] == Q[s].max()`. With no such test, it is Differential Q.",
}


def departures_of(account: Account) -> list[Departure]:
    """Those that make a difference to some step."""
    found: list[Departure] = []
    if not account.is_telling:
        return list(filter(None, [departure_of_the_rest(account)]))
    if account.fit and account.meant.differs.any():
        found += _of_q(account.fit.rule, account.meant.rule, account.learner.traits.discounts)
    if left := departure_of_the_rest(account):
        found.append(left)
    if account.fit_for_rho and account.meant_for_rho and account.differs["rho_after"].any():
        found += _of_rho(account.fit_for_rho, account.meant_for_rho)
    if not found and account.is_complete and account.differs["delta"].any():
        advice = "Q moves as it should. Report the error that α multiplies, from before the update."
        found.append(Departure("The δ that it reports is not the one that it uses", advice))
    return found


def departure_of_the_rest(account: Account) -> Departure | None:
    """What the steps that no rule accounts for have in common, if it is telling."""
    rest = account.readings.only(np.flatnonzero((account.fit or account.meant).differs))
    if not len(rest.step):
        return None
    if (rest.q_after == rest.q).all():
        if rest.terminated.all():
            advice = "Does the loop `break` before the update, or make Q anew for each episode? Update on every step."
            return Departure("The step that ends an episode leaves Q as it was", advice)
        if not account.readings.has_moved.any():
            advice = "Does the update go to a copy of the table, or to a plain variable? Assign it to `Q[s, a]`."
            return Departure("Q never changes", f"{advice} {OTHER_TABLE}.")
        if len(rest.step) >= 3:
            return Departure("Some steps leave Q as it was", f"{SKIPPED_UPDATE}.")
    return None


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
    alpha = sizes_of(meant.rule.alpha, readings.counts)
    slack = most.moved_slack + alpha * np.maximum(least.error_slack, most.error_slack)
    is_outside = (most.moved < alpha * least.error - slack) | (most.moved > alpha * most.error + slack)
    return not (is_outside & meant.differs).any()


def _of_q(code: RuleForQ, meant: RuleForQ, discounts: bool) -> Iterator[Departure]:
    alpha = first_of(code.alpha)
    yield from _of_own_entry(code, alpha)
    if code.target != meant.target:
        other = _TARGETS["next_value" if code.target == "next_tried" else code.target]
        yield other._replace(advice=_WEIGH_ACTIONS) if meant.target == "next_expected" else other
    if code.rho != meant.rho:
        titles = {0.0: "ρ is left out", -1.0: "ρ is added, not subtracted", 1.0: "A ρ is subtracted"}
        advice = "The error begins `r - rho`." if meant.rho else "This learner has no ρ, so leave it out."
        yield Departure(titles.get(code.rho, f"ρ has the weight {number(-code.rho)}"), advice, code.rho in titles)
    if code.gamma != meant.gamma:
        if code.gamma > 1 and _near(alpha * code.gamma, meant.gamma):
            yield Departure("A bracket is misplaced: α does not multiply V(s′)", f"Write {_WHOLE_ERROR}.")
        elif not discounts and 0 < code.gamma < 1:
            advice = "Subtracting ρ takes the place of discounting. Remove the γ."
            yield Departure(f"A γ of {number(code.gamma)} is left in", advice)
        else:
            advice = "Check its value, and that it multiplies V(s′) once."
            yield Departure(f"γ is {number(code.gamma)}, not {number(meant.gamma)}", advice, is_known_slip=False)
    yield from _of_size("α", code.alpha, meant.alpha)
    if code.reward != 1:
        is_bracket = _near(code.reward * alpha, 1) or _near(code.reward, code.gamma)
        title = f"{'A bracket is misplaced: r' if is_bracket else 'The reward'} has the weight {number(code.reward)}"
        yield Departure(title, "The target is `r + gamma * V`, and α multiplies all of the error.", is_bracket)
    if code.constant:
        title = f"{number(code.constant)} is added to each reward"
        yield Departure(title, "Log the reward that the update uses.", is_known_slip=False)
    if code.after_end != meant.after_end:
        yield _AFTER_END[code.after_end]
    if code.time_limit_ends:
        advice = "After a time limit V(s′) still counts. Leave it out only if `terminated`, not if `truncated`."
        yield Departure("A time limit is taken for an end", advice)
    if code.timed != meant.timed:
        title = "Each step counts for its duration" if code.timed else "Durations are ignored"
        yield Departure(title, "With the clock `time`, a step that lasts τ costs ρτ and is discounted by γ^τ.")


def _of_own_entry(code: RuleForQ, alpha: float) -> Iterator[Departure]:
    fix = f"Write {_WHOLE_ERROR}."
    if (code.keeps, code.own) != (1, 1) and _near(code.keeps, alpha * code.own):
        causes = "A bracket is misplaced, as in `Q += alpha * target - Q`, or `=` stands for `+=` and − Q is missing."
        yield Departure("The old Q(s,a) drops out of the update", f"{causes} {fix}")
        return
    if not code.keeps:
        yield Departure("It has = where += was meant", f"The entry is replaced by α·δ, not moved by it. {fix}")
    if not code.own:
        yield Departure("The − Q(s,a) is missing", f"So Q adds its targets up, and never settles on them. {fix}")
    elif code.own != 1 and _near(code.own, code.gamma):
        yield Departure(
            "A bracket is misplaced: γ multiplies Q(s,a) too", "Close it after V(s′): `gamma * V - Q[s, a]`."
        )
    elif code.own != 1 and _near(alpha * code.own, 1):
        yield Departure("A bracket is misplaced: α does not multiply Q(s,a)", fix)
    elif code.keeps and _near(alpha * code.own, alpha - 1):
        yield Departure("It has += where = was meant", "`(1 - alpha) * Q + alpha * target` is the new entry already.")
    elif code.own == -1:
        yield Departure("Q(s,a) is added, not subtracted", f"So Q runs away from its target. {fix}")
    elif code.own != 1:
        yield Departure(f"Q(s,a) has the weight {number(-code.own)} in the error, not −1", fix, is_known_slip=False)


def _of_size(symbol: str, code: StepSize, meant: StepSize) -> Iterator[Departure]:
    if code == meant:
        return
    if isinstance(code, Falling):
        title = f"{symbol} decays" + (" otherwise than stated" if isinstance(meant, Changing) else "")
        advice = f"It is {size_in_words(code)}. If that is meant, leave {symbol} out of the stated learner."
        yield Departure(title, advice)
    elif first_of(code) < 0:
        yield Departure(f"{symbol}·δ is subtracted", "That moves the estimate away from its target. Check the signs.")
    elif symbol == "α" and first_of(code) > 1:
        yield Departure(f"α is {size_in_words(code)}, which is above 1", "Each update overshoots its target. Try 0.1.")
    else:
        title = f"{symbol} is {size_in_words(code)}, not {size_in_words(meant)}"
        yield Departure(title, "Check the value that reaches the update, or state the one that you use.")


def _of_rho(code: RuleForRho, meant: RuleForRho) -> Iterator[Departure]:
    if code.beta == 0:
        yield Departure("ρ never moves, or is left out", "Is it a local variable, or is its test never true?")
        return
    if code.gate != meant.gate:
        yield Departure(
            f"ρ moves {GATES[code.gate]}", _GATE_ADVICE.get(code.gate, f"It should move {GATES[meant.gate]}.")
        )
    if code.error != meant.error:
        advice = f"The stated learner moves it by {RHO_ERRORS[meant.error]}. State `rho_error` if this is meant."
        yield Departure(f"ρ moves by {RHO_ERRORS[code.error]}", advice)
    if code.follows_alpha == meant.follows_alpha:
        yield from _of_size("η" if code.follows_alpha else "β", code.beta, meant.beta)
    else:
        sizes = [f"{size_in_words(rule.beta)}{' times α' * rule.follows_alpha}" for rule in (code, meant)]
        yield Departure(f"β is {sizes[0]}, not {sizes[1]}", "Check the step size that reaches the update of ρ.")


def _near(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=0.005)
