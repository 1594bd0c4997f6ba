"""How a learner chooses its actions: ε-greedy, softmax, or by upper confidence bounds (UCB)."""

import math
from enum import IntEnum
from typing import NamedTuple

from rlengine.arrays import NONE
from rlengine.compiled import inlined, signed, subroutine
from rlengine.learning.draws import Bits, is_below, pick, threshold, uniform
from rlengine.learning.q_table import QTable, entry_of, greedy_pair, has_tie, max_q, pairs_of, ranking_of
from rlengine.learning.records import Choice
from rlengine.learning.schedules import Per, Schedule, Shape, scheduled


class Method(IntEnum):
    EPSILON_GREEDY = 0
    SOFTMAX = 1
    UCB = 2


class Exploration(NamedTuple):
    """A learner's way to explore, as compiled code reads it."""

    method: int
    amount: Schedule
    """ε, the temperature, or UCB's bonus."""
    epsilon_threshold: int
    """A constant ε as `draws.threshold` gives it, worked out once."""


class Decision(NamedTuple):
    """A choice to be made in `state`, after so many steps and episodes."""

    state: int
    steps: int
    episodes: int
    uncounted_pair: int
    """When a learner looks ahead from within a step: that step's pair, whose visit is yet to be counted. Or NONE."""


class Odds(NamedTuple):
    """What the probabilities of all a state's actions have in common."""

    amount: float
    best: float
    """The largest Q; for UCB, the largest Q plus bonus."""
    log_visits: float
    """For UCB: ln N(s)."""


@inlined
def explore(exploration: Exploration, table: QTable, decision: Decision, bits: Bits) -> tuple[int, int]:
    """The pair to try, and the `Choice` that it was."""
    if exploration.method != Method.EPSILON_GREEDY:
        pair = _draw_by_weight(exploration, table, decision, bits)
        is_greedy = entry_of(table, pair).q == max_q(table, decision.state)
        return pair, Choice.GREEDY.value if is_greedy else Choice.EXPLORE.value

    is_constant = exploration.amount.shape == Shape.CONSTANT
    if is_below(
        bits, exploration.epsilon_threshold if is_constant else threshold(_amount(exploration, table, decision))
    ):
        pairs = ranking_of(table, decision.state)
        return signed(pairs.first) + pick(bits, pairs.end - pairs.first), Choice.EXPLORE.value
    return greedy_pair(table, decision.state, bits), Choice.GREEDY.value


@inlined
def expected_q(exploration: Exploration, table: QTable, decision: Decision) -> float:
    """The mean of the state's entries, each weighted by the probability that its action is chosen."""
    # Summing what each falls short of the best keeps equal entries exactly equal.
    best, shortfall, pairs = max_q(table, decision.state), 0.0, pairs_of(table, decision.state)
    if exploration.method != Method.EPSILON_GREEDY:
        return best - _expected_shortfall(exploration, table, decision)
    for pair in pairs:
        shortfall += best - entry_of(table, pair).q
    return best - _amount(exploration, table, decision) / len(pairs) * shortfall


@inlined
def odds_in(exploration: Exploration, table: QTable, decision: Decision) -> Odds:
    amount = _amount(exploration, table, decision)
    if exploration.method != Method.UCB:
        return Odds(amount, max_q(table, decision.state), 0.0)
    odds = Odds(amount, -math.inf, math.log(max(_state_visits(table, decision), 1)))
    for pair in pairs_of(table, decision.state):
        bound = entry_of(table, pair).q + bonus_of(table, decision, odds, pair)
        odds = Odds(amount, max(odds.best, bound), odds.log_visits)
    return odds


@inlined
def weight_of(exploration: Exploration, table: QTable, decision: Decision, odds: Odds, pair: int) -> float:
    """The probability that a pair is chosen is in proportion to this."""
    q, ranking = entry_of(table, pair).q, ranking_of(table, decision.state)
    if exploration.method == Method.UCB:
        return 1.0 * (q + bonus_of(table, decision, odds, pair) == odds.best)
    if exploration.method == Method.SOFTMAX:
        return 1.0 if q == odds.best else math.exp((q - odds.best) / odds.amount)
    tied = signed(ranking.tied) if has_tie(table, decision.state) else 1
    return odds.amount / (ranking.end - ranking.first) + (1 - odds.amount) * (q == odds.best) / tied


@inlined
def total_weight(exploration: Exploration, table: QTable, decision: Decision, odds: Odds) -> float:
    total = 0.0
    for pair in pairs_of(table, decision.state):
        total += weight_of(exploration, table, decision, odds, pair)
    return total


@inlined
def bonus_of(table: QTable, decision: Decision, odds: Odds, pair: int) -> float:
    """UCB's bonus. An untried action goes before all others."""
    visits = visits_of(table, decision, pair)
    return odds.amount * math.sqrt(odds.log_visits / visits) if visits else math.inf


@inlined
def visits_of(table: QTable, decision: Decision, pair: int) -> int:
    return entry_of(table, pair).visits + (pair == decision.uncounted_pair)


@subroutine
def _draw_by_weight(exploration: Exploration, table: QTable, decision: Decision, bits: Bits) -> int:
    odds, chosen = odds_in(exploration, table, decision), NONE
    left = uniform(bits) * total_weight(exploration, table, decision, odds)
    for pair in pairs_of(table, decision.state):
        weight = weight_of(exploration, table, decision, odds, pair)
        if weight > 0:
            chosen, left = pair, left - weight
            if left < 0:
                break
    return chosen


@subroutine
def _expected_shortfall(exploration: Exploration, table: QTable, decision: Decision) -> float:
    odds, shortfall, total = odds_in(exploration, table, decision), 0.0, 0.0
    for pair in pairs_of(table, decision.state):
        weight = weight_of(exploration, table, decision, odds, pair)
        shortfall += weight * (max_q(table, decision.state) - entry_of(table, pair).q)
        total += weight
    return shortfall / total


@inlined
def _amount(exploration: Exploration, table: QTable, decision: Decision) -> float:
    visits = _state_visits(table, decision) if exploration.amount.per == Per.VISIT else 0
    return scheduled(exploration.amount, decision.steps, decision.episodes, visits)


@inlined
def _state_visits(table: QTable, decision: Decision) -> int:
    visits = 0
    for pair in pairs_of(table, decision.state):
        visits += visits_of(table, decision, pair)
    return visits
