"""A task's table as the solver sees it: mean rewards and durations, and one extra state, which comes last.

For the average reward, the extra state restarts an ended episode and takes no time. For a total reward it is absorbing:
the process enters it when an episode ends or, with probability 1 − γ^τ, after any step.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.compiled import compiled, unsigned
from rlengine.tasks.table import Table


class SparseRows(NamedTuple):
    """Transition probabilities in compressed sparse rows. What a row lacks to make 1 is the probability of staying."""

    start: Ints
    target: Ints
    probability: Floats

    @property
    def source(self) -> Ints:
        """The row that each entry belongs to."""
        return np.arange(len(self.start) - 1).repeat(np.diff(self.start))

    def mean_stay(self) -> Floats:
        """For how many steps a chain without self-loops stays in each state. It is 1 for a state that is never left."""
        leaving, stay = np.diff(self.start) > 0, np.ones(len(self.start) - 1)
        stay[leaving] /= np.add.reduceat(self.probability, self.start[:-1][leaving])
        return stay


@dataclass(frozen=True, eq=False)
class Mdp:
    """A Markov decision process. `outcomes` has a row, and each of the arrays after it an entry, for each pair."""

    pair_start: Ints
    outcomes: SparseRows
    reward: Floats
    abs_reward: Floats
    """The mean of |reward|. The rounding error of `reward` is proportional to it."""
    duration: Floats
    discounted: bool = False
    """Whether every policy ends in the absorbing state, so that every gain is 0."""
    per_outcome: tuple[Floats, Floats] | None = None
    """The reward and the duration of each of the table's rows, from which the means can be taken with more digits."""

    @property
    def state_count(self) -> int:
        return len(self.pair_start) - 1

    @property
    def size(self) -> int:
        """The operations that one pass over all outcomes takes."""
        return len(self.outcomes.target) + 3 * len(self.reward)

    @cached_property
    def pair_state(self) -> Ints:
        return np.arange(self.state_count).repeat(self.pair_start[1:] - self.pair_start[:-1])

    def with_rewards(self, reward: Floats, abs_reward: Floats) -> "Mdp":
        return replace(self, reward=reward, abs_reward=abs_reward, per_outcome=None)

    def outcome_rewards(self, gain: Floats) -> Floats:
        """Each outcome's reward less `gain` × its duration. Where the table's own are not known, its pair's means."""
        pair = self.outcomes.source
        reward, duration = self.reward[pair], self.duration[pair]
        if self.per_outcome:
            rows = self.outcomes.start[-2]
            reward[:rows], duration[:rows] = self.per_outcome
        return reward - gain[self.pair_state[pair]] * duration

    def state_max(self, per_pair: Floats) -> Floats:
        """The largest value in each state."""
        return np.maximum.reduceat(per_pair, self.pair_start[:-1])

    def tied(self, pairs: Bools) -> Bools:
        """Those of the given pairs whose state has more than one of them."""
        counts: Ints = np.add.reduceat(pairs, self.pair_start[:-1], dtype=np.int64)
        return pairs & (counts > 1)[self.pair_state]

    def whole_policy(self, policy: Bools | Floats) -> Floats:
        """A policy of the table, extended by the only action of each extra state."""
        whole = np.empty(len(self.reward))
        whole[: len(policy)], whole[len(policy) :] = policy, 1
        return whole


_UNIT_DURATION = np.ones(1)
_CONTINUING: WeakKeyDictionary[Table, dict[bool, Mdp]] = WeakKeyDictionary()


def continuing_mdp(table: Table, timed: bool) -> Mdp:
    """The process that never ends, because an ended episode restarts. It is kept for as long as the table lives."""
    known = _CONTINUING.setdefault(table, {})
    timed = timed and table.has_durations
    if timed not in known:
        starts = np.flatnonzero(table.start)
        outcomes = SparseRows(
            np.append(table.row_start, len(table.reward) + len(starts)),
            np.append(table.next_state, starts),
            np.append(table.probability, table.start[starts]),
        )
        outcomes.target[np.flatnonzero(table.terminated)] = len(table.states)
        known[timed] = Mdp(
            np.append(table.pair_start, table.pair_count + 1),
            outcomes,
            *_pair_means(table, table.reward),
            _pair_means(table, table.duration)[0] if timed else np.append(np.ones(table.pair_count), 0),
            per_outcome=(table.reward, _row_durations(table, timed)),
        )
    return known[timed]


def centered_mdp(table: Table, timed: bool) -> Mdp:
    """The continuing process, with any reward that nearly all steps pay subtracted from every step.

    That changes the gains but not the best actions, and rounding in the common reward can no longer hide a choice.
    """
    mdp = continuing_mdp(table, timed)
    pays_most = (mdp.reward == mdp.state_max(mdp.reward)[mdp.pair_state])[:-1].repeat(np.diff(table.row_start))
    paid = table.reward[pays_most]
    median = np.partition(paid, len(paid) // 2)[len(paid) // 2]
    if not 0 < abs(median) < 1e290 or (paid == median).mean() < 0.9 or (timed and table.has_durations):
        return mdp
    centered = table.reward - median
    reward, abs_reward = _pair_means(table, centered)
    return replace(mdp, reward=reward, abs_reward=abs_reward, per_outcome=(centered, _UNIT_DURATION))


def absorbing_mdp(table: Table, gamma: float, timed: bool, terminal_value: float, restarts: bool) -> Mdp:
    """The process whose total reward is the discounted value.

    An ended episode is worth `terminal_value` or, with `restarts`, leads on to the start.
    """
    base, durations = continuing_mdp(table, timed), _row_durations(table, timed)
    if restarts:
        return discounted_mdp(base, gamma, durations)
    outcomes = _discounted_outcomes(base.outcomes, base.state_count, durations, float(gamma), False)
    reward, abs_reward = base.reward, base.abs_reward
    if terminal_value:
        at_the_end, its_size = _pair_means(table, gamma**durations * table.terminated * terminal_value)
        reward, abs_reward = reward + at_the_end, abs_reward + its_size
    return Mdp(base.pair_start, outcomes, reward, abs_reward, np.ones(len(reward)), discounted=gamma < 1)


def discounted_mdp(mdp: Mdp, gamma: float, durations: Floats = _UNIT_DURATION) -> Mdp:
    """A continuing process under a discount. It keeps its restart, and gets a second extra state, which absorbs."""
    outcomes = _discounted_outcomes(mdp.outcomes, mdp.state_count, durations, float(gamma), True)
    reward, abs_reward = np.append(mdp.reward, 0), np.append(mdp.abs_reward, 0)
    pair_start = np.append(mdp.pair_start, len(reward))
    return Mdp(pair_start, outcomes, reward, abs_reward, np.ones(len(reward)), discounted=gamma < 1)


def _row_durations(table: Table, timed: bool) -> Floats:
    """A duration for each row, or a single one that stands for all rows."""
    return table.duration if timed and table.has_durations else _UNIT_DURATION


@compiled
def _discounted_outcomes(
    outcomes: SparseRows, state_count: int, durations: Floats, gamma: float, restarts: bool
) -> SparseRows:
    """Multiply each probability by γ^τ, and give what is lost to the absorbing state, as each pair's last entry."""
    pairs, capacity = len(outcomes.start) - 2, len(outcomes.start) + len(outcomes.target)
    start = np.zeros(pairs + 2 + restarts, np.int64)
    target, probability = np.empty(capacity, np.int64), np.empty(capacity)
    size, duration, kept, lost = 0, 1.0, gamma, 1 - gamma
    for pair in range(pairs + restarts):
        absorbed = 0.0
        for row in range(outcomes.start[pair], outcomes.start[pair + 1]):
            if pair == pairs:  # The restart takes no time.
                kept, lost = 1.0, 0.0
            elif durations[min(row, len(durations) - 1)] != duration:
                duration = durations[min(row, len(durations) - 1)]
                kept, lost = math.exp(duration * np.log(gamma)), -math.expm1(duration * np.log(gamma))
            target[size], probability[size] = outcomes.target[row], outcomes.probability[row] * kept
            size += probability[size] > 0
            absorbed += outcomes.probability[row] * lost
        target[size], probability[size] = state_count - 1 + restarts, absorbed
        size += absorbed > 0
        start[pair + 1] = size
    start[-1] = size
    return SparseRows(start, target[:size], probability[:size])


def _pair_means(table: Table, per_row: Floats) -> tuple[Floats, Floats]:
    """The mean of `per_row` over each pair's outcomes, and the mean of its absolute value. The extra state has 0."""
    return _weighted_sums(table.row_start, table.probability, np.ascontiguousarray(per_row, np.float64))


@compiled
def _weighted_sums(start: Ints, weights: Floats, values: Floats) -> tuple[Floats, Floats]:
    sums, abs_sums = np.zeros(len(start)), np.zeros(len(start))
    for pair in range(len(start) - 1):
        total = abs_total = 0.0
        for row in range(unsigned(start[pair]), unsigned(start[pair + 1])):
            total += weights[row] * values[row]
            abs_total += weights[row] * abs(values[row])
        sums[pair], abs_sums[pair] = total, abs_total
    return sums, abs_sums
