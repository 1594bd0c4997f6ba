"""Why the loop ends: it took all its steps, a step met a breakpoint, or the numbers overflowed."""

import math
from enum import IntEnum
from typing import NamedTuple

from rlengine.arrays import NONE
from rlengine.compiled import inlined
from rlengine.learning.records import QUpdate, RhoUpdate, Transition, ends_episode


class Status(IntEnum):
    FINISHED = 0
    STOPPED = 1
    DIVERGED = 2


class Event(IntEnum):
    NEVER = 0
    RHO_MOVES = 1
    GATE_SHUT = 2
    DELTA_PASSES = 3
    STATE_REACHED = 4
    PAIR_TRIED = 5
    REWARD_ARRIVES = 6
    GREEDY_CHANGES = 7
    EPISODE_ENDS = 8


class Breakpoint(NamedTuple):
    event: int = Event.NEVER.value
    state_or_pair: int = NONE
    bound: float = -math.inf
    """For |δ| or the reward."""


@inlined
def is_met(stop: Breakpoint, transition: Transition, q: QUpdate, rho: RhoUpdate, tie_changed: bool) -> bool:
    """`tie_changed` says whether the step made or broke a tie for the best action in s."""
    if stop.event == Event.NEVER:
        return False
    if stop.event == Event.RHO_MOVES:
        return rho.rho_after != rho.rho_before
    if stop.event == Event.GATE_SHUT:
        return not rho.rho_updated
    if stop.event == Event.DELTA_PASSES:
        return abs(q.delta) > stop.bound
    if stop.event == Event.STATE_REACHED:
        return transition.next_state == stop.state_or_pair or transition.resume_state == stop.state_or_pair
    if stop.event == Event.PAIR_TRIED:
        return transition.pair == stop.state_or_pair
    if stop.event == Event.REWARD_ARRIVES:
        return transition.reward != 0 and transition.reward >= stop.bound
    if stop.event == Event.GREEDY_CHANGES:
        was_greedy, is_greedy = q.q_before == q.best_before, q.q_after == q.best_after
        return was_greedy != is_greedy or (was_greedy and tie_changed)
    return ends_episode(transition)


@inlined
def overflows(q: float, rho: float, reward: float, time: float) -> bool:
    # If their sum is finite, all are. If not, look closer: zero times anything finite is zero.
    return not abs((q + rho) + (reward + time)) < math.inf and q * 0 + rho * 0 + reward * 0 + time * 0 != 0
