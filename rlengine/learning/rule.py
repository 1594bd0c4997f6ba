"""The update rule. Every algorithm is this one, with its own choice of `Target`, `AfterEnd` and `RhoRule`:

δ = r − ρτ + γ^τ V(s′) − Q(s, a)        Q(s, a) += αδ        ρ += βδ, if the gate is open

A learner with no ρ keeps it at 0, and one that does not discount has γ = 1. The order of the arithmetic is a storage
format, because a stored run is replayed.
"""

from enum import IntEnum
from typing import NamedTuple

from rlengine.arrays import NONE, Floats
from rlengine.compiled import inlined, signed
from rlengine.learning.cursor import Cursor
from rlengine.learning.discounting import power
from rlengine.learning.double_q import picked_by, q_in, set_q_in, valued_by_other
from rlengine.learning.draws import Bits, coin_bits
from rlengine.learning.eligibility import spread_credit
from rlengine.learning.exploration import Decision, Exploration, expected_q
from rlengine.learning.own_code import OwnCode
from rlengine.learning.q_table import QTable, entry_of, max_q, ranking_of, set_q
from rlengine.learning.records import Choice, QUpdate, RhoUpdate, Transition, ends_episode, onward_state
from rlengine.learning.reference import LARGEST, MEAN, change_in, follow_largest
from rlengine.learning.schedules import Schedule, scheduled
from rlengine.learning.time_scale import running_mean


class Target(IntEnum):
    """What stands for V(s′)."""

    MAXIMUM = 0
    """The largest Q(s′, ·)."""
    NEXT_ACTION = 1
    """Q(s′, a′), where a′ is the action that is then taken."""
    EXPECTATION = 2
    """The mean of Q(s′, ·), weighted as the learner would choose there."""
    OTHER_TABLE = 3
    """One of two tables names the best action in s′, and the other says what it is worth."""
    ALL_OUTCOMES = 4
    """There is no one s′: see `value_iteration.py`."""


class AfterEnd(IntEnum):
    """What follows the end of an episode."""

    RESTART = 0
    """The process never ends: s′ is the state that the run restarts in."""
    TERMINAL_VALUE = 1
    """Nothing: V(s′) is the learner's `terminal_value`."""


class RhoRule(IntEnum):
    """How ρ moves."""

    NONE = 0
    """There is no ρ."""
    LEARNED = 1
    """By β times an error, if the gate is open."""
    READ_OFF = 2
    """It is read off the table: see `reference.py`."""


class Gate(IntEnum):
    """A learned ρ moves if the action is greedy after the change to Q, if it was greedy before, or always."""

    AFTER = 0
    BEFORE = 1
    NONE = 2


class RhoError(IntEnum):
    """What β multiplies. Published versions of R-learning differ here."""

    REUSED = 0
    """δ itself."""
    RECOMPUTED = 1
    """r − ρτ + V(s′) − V(s), with both values from the updated table."""
    RECOMPUTED_OWN = 2
    """The same, but with the V(s′) that δ was made from."""
    REWARD = 3
    """r − ρτ, which makes ρ a running mean of the rewards."""


class Rule(NamedTuple):
    """A learner's settings as compiled code reads them. `Learner.rule` makes one."""

    target: int
    after_end: int
    rho_rule: int
    gate: int
    rho_error: int
    alpha: Schedule
    beta: Schedule
    beta_follows_alpha: bool
    """Then `beta` holds η, and β = ηα."""
    exploration: Exploration
    has_traces: bool
    trace_decay: float
    planning: int
    time_limit: int
    """0 for none."""
    gamma: float
    terminal_value: float
    timed: bool
    """Whether a step counts for its duration, or for 1."""
    measures_time_scale: bool
    """Whether T follows the durations seen. A fixed T is already divided into `beta` and `reference_weight`."""
    reference: int
    """The pair that ρ is read off, or `MEAN` or `LARGEST`."""
    reference_weight: float
    """What a change of 1 in such an entry adds to ρ."""
    own: OwnCode
    """A user's own rule, which takes the place of all that follows here."""


@inlined
def update_q(rule: Rule, table: QTable, cursor: Cursor, powers: Floats, rho: float, transition: Transition) -> QUpdate:
    """Move Q(s, a) towards its target. `powers` is from `discounting.remembered_powers`."""
    state, pair, reward = transition.state, transition.pair, transition.reward
    is_double, coin = rule.target == Target.OTHER_TABLE, _toss(rule, cursor)
    q_before, best_before = entry_of(table, pair).q, max_q(table, state)
    q = q_in(table, picked_by(coin), pair) if is_double else q_before
    tau = transition.duration if rule.timed else 1.0
    discount = power(rule.gamma, tau, powers)
    next_value, next_pair = bootstrap(rule, table, cursor, transition, coin)
    alpha = scheduled(rule.alpha, transition.step - 1, cursor.episodes, entry_of(table, pair).visits)

    delta = reward - rho * tau + discount * next_value - q
    q_after = q + alpha * delta

    if is_double:
        q_after = set_q_in(table, picked_by(coin), pair, q_after)
    set_q(table, state, pair, q_after)
    if rule.has_traces and transition.choice != Choice.PLANNED:
        _follow_traces(rule, table, cursor, transition, delta, discount, q_before, best_before)
    return QUpdate(
        tau=tau,
        discount=discount,
        next_value=next_value,
        next_pair=next_pair,
        delta=delta,
        alpha=alpha,
        q_before=q_before,
        q_after=q_after,
        best_before=best_before,
        best_after=max_q(table, state),
        next_value_after=max_q(table, onward_state(transition)),
        picked_table=picked_by(coin),
    )


@inlined
def bootstrap(rule: Rule, table: QTable, cursor: Cursor, transition: Transition, coin: Bits) -> tuple[float, int]:
    """V(s′), and the pair that it comes from, which "Why this value?" follows. Of several, that is the greedy one."""
    if transition.terminated and rule.after_end == AfterEnd.TERMINAL_VALUE:
        return rule.terminal_value, NONE
    onward = onward_state(transition)
    if rule.target == Target.MAXIMUM:
        return max_q(table, onward), signed(ranking_of(table, onward).greedy)
    if rule.target == Target.NEXT_ACTION:
        return entry_of(table, transition.next_pair).q, transition.next_pair
    if rule.target == Target.EXPECTATION:
        expected = expected_q(rule.exploration, table, next_decision(cursor, transition))
        return expected, signed(ranking_of(table, onward).greedy)
    return valued_by_other(table, onward, coin)


@inlined
def next_decision(cursor: Cursor, transition: Transition) -> Decision:
    """The choice in s′, as a learner foresees it before its update."""
    just_taken = NONE if transition.choice == Choice.PLANNED else transition.pair
    return Decision(onward_state(transition), transition.step, cursor.episodes + transition.terminated, just_taken)


@inlined
def _toss(rule: Rule, cursor: Cursor) -> Bits:
    if rule.target != Target.OTHER_TABLE:
        return Bits(0)
    cursor.coins_tossed += 1
    return coin_bits(cursor.key, cursor.coins_tossed)


@inlined
def _follow_traces(
    rule: Rule, table: QTable, cursor: Cursor, step: Transition, delta: float, discount: float, q: float, best: float
) -> None:
    if rule.target == Target.MAXIMUM and q < best:
        cursor.fading = 0.0  # Watkins: what follows an exploring action says nothing about the greedy policy.
    spread_credit(rule.alpha, table, cursor, step, delta, q)
    goes_on = not ends_episode(step) or (step.terminated and rule.after_end == AfterEnd.RESTART)
    cursor.fading = discount * rule.trace_decay if goes_on else 0.0


@inlined
def traced_by(rule: Rule, cursor: Cursor, transition: Transition) -> int:
    """How many entries besides its own an update has just moved. They are the first of `QTable.eligible`."""
    return cursor.eligible_count - 1 if rule.has_traces and transition.choice != Choice.PLANNED else 0


@inlined
def update_rho(
    rule: Rule, table: QTable, cursor: Cursor, rho: float, time_scale: float, transition: Transition, q: QUpdate
) -> RhoUpdate:
    """Move ρ, once Q has moved."""
    if rule.rho_rule == RhoRule.LEARNED:
        beta = scheduled(rule.beta, transition.step - 1, cursor.episodes, entry_of(table, transition.pair).visits)
        return learn_rho(rule, beta, rho, time_scale, transition, q)
    if rule.rho_rule == RhoRule.READ_OFF:
        return read_off_rho(rule, table, cursor, rho, time_scale, transition, q)
    return RhoUpdate(0.0, 0.0, time_scale, rho, rho, False)


@inlined
def learn_rho(rule: Rule, beta: float, rho: float, time_scale: float, transition: Transition, q: QUpdate) -> RhoUpdate:
    if rule.beta_follows_alpha:
        beta *= q.alpha
    if rule.measures_time_scale:
        time_scale = running_mean(time_scale, q.tau, beta)
        beta /= time_scale

    error, is_open = rho_error(rule, rho, transition, q), gate_is_open(rule, q)
    rho_after = rho + beta * error if is_open else rho
    return RhoUpdate(beta, error, time_scale, rho, rho_after, is_open)


@inlined
def gate_is_open(rule: Rule, q: QUpdate) -> bool:
    """R-learning's gate: ρ learns from greedy actions only. A tie counts as greedy."""
    if rule.gate == Gate.AFTER:
        return q.q_after >= q.best_after
    if rule.gate == Gate.BEFORE:
        return q.q_before >= q.best_before
    return True


@inlined
def rho_error(rule: Rule, rho: float, transition: Transition, q: QUpdate) -> float:
    if rule.rho_error == RhoError.REUSED:
        return q.delta
    surplus = transition.reward - rho * q.tau
    if rule.rho_error == RhoError.RECOMPUTED:
        return surplus + q.next_value_after - q.best_after
    if rule.rho_error == RhoError.RECOMPUTED_OWN:
        return surplus + q.next_value - q.best_after
    return surplus


@inlined
def read_off_rho(
    rule: Rule, table: QTable, cursor: Cursor, rho: float, time_scale: float, transition: Transition, q: QUpdate
) -> RhoUpdate:
    """RVI Q's ρ: the mean of Q, kept as a running total, or one entry."""
    reference, weight, traced = rule.reference, rule.reference_weight, traced_by(rule, cursor, transition)
    if reference == LARGEST:
        change = follow_largest(table, cursor, transition.state, traced)
    else:
        change = change_in(reference, table, transition.pair, q.q_after - q.q_before, traced)
    if not (reference == MEAN or change or reference == transition.pair):
        return RhoUpdate(0.0, 0.0, time_scale, rho, rho, False)

    if rule.measures_time_scale:
        # Only the change is divided by T. If all of ρ were, a policy with shorter steps would raise its own ρ.
        time_scale = running_mean(time_scale, q.tau, q.alpha * weight)
        rho_after = rho + change * weight / time_scale
    elif reference == MEAN:
        rho_after = rho + change * weight
    else:
        rho_after = (cursor.largest_q if reference == LARGEST else entry_of(table, reference).q) * weight
    return RhoUpdate(0.0, 0.0, time_scale, rho, rho_after, True)
