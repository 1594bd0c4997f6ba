"""The best limit rule of a pool, by branch and bound.

A branch gives each class a lowest and a highest limit. Every rule in it admits below the lowest and rejects from the
highest. Left free to decide in between, policy iteration finds a gain that none of those rules can beat. A branch in
which that gain is no higher than the best rule's so far is dropped, and any other is split.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.tasks.admission import FoundLimits
from rlengine.tasks.pool_chain import ChainEvaluation, PoolChain

MOST_WORK = 150_000_000
"""In entries of LU factors, of which a processor makes roughly ten million in a second."""
_LEAST_WORK_PER_EVALUATION = 10_000
_MOST_IMPROVEMENTS = 20
_SAME_GAIN = 1e-11


class _Branch(NamedTuple):
    lowest: Ints
    highest: Ints
    bias: Floats
    """Of the last policy that was evaluated on the way here. Policy iteration goes on from it."""


class LimitSearch:
    def __init__(self, chain: PoolChain) -> None:
        self._chain, self._work = chain, 0

    def run(self, start: list[int]) -> FoundLimits:
        """Search all limit rules, depth first. The limits in `start` stand unless others earn more."""
        chain, best = self._chain, np.array(start)
        first = self._evaluate(chain.present[:, None] < best)
        best_gain = first.gain
        rounding = _SAME_GAIN * max(abs(best_gain), float(chain.arrival_rate @ np.abs(chain.worth)))
        branches = [_Branch(np.zeros_like(best), np.full_like(best, chain.present[-1]), first.bias)]
        while branches and self._work < MOST_WORK:
            branch = branches.pop()
            if (found := self._promising_policy(branch, best_gain + rounding)) is None:
                continue
            if (branch.lowest < branch.highest).any():
                branches += self._split(branch, found)
            elif found.gain > best_gain + rounding:
                best, best_gain = branch.lowest, found.gain
        return FoundLimits(best.tolist(), is_proved=not branches)

    def _promising_policy(self, branch: _Branch, bar: float) -> ChainEvaluation | None:
        """Improve a policy within the branch until it earns more than `bar`. Return None if none can."""
        chain = self._chain
        present = chain.present[chain.present <= branch.highest.max(), None]
        bias = branch.bias[: len(present)]
        for _ in range(_MOST_IMPROVEMENTS):
            admits = (present < branch.lowest) | ((present < branch.highest) & (chain.advantage(bias) > 0))
            if chain.gain_bound(admits, bias) <= bar:
                return None
            found = self._evaluate(admits)
            if found.gain > bar:
                break
            if np.array_equal(found.bias, bias):  # Policy iteration has converged.
                return None
            bias = found.bias
        return found

    def _split(self, branch: _Branch, found: ChainEvaluation) -> list[_Branch]:
        """Split on the class that loses most by keeping to a limit: below its best limit, above it, and last at it."""
        chain = self._chain
        present, stakes = chain.present[: len(found.bias)], found.time_share[:, None] * chain.advantage(found.bias)

        def losses_by_limit(number: int) -> Floats:
            levels, stake = slice(branch.lowest[number], branch.highest[number]), stakes[:, number]
            if_free = np.bincount(present, stake.clip(min=0))[levels].sum()
            if_limited = np.append(0, np.bincount(present, stake)[levels].cumsum())
            losses: Floats = chain.arrival_rate[number] * (if_free - if_limited)
            return losses

        losses = {number: losses_by_limit(number) for number in np.flatnonzero(branch.lowest < branch.highest).tolist()}
        chosen = max(losses, key=lambda number: losses[number].min())
        limit = branch.lowest[chosen] + losses[chosen].argmin()
        is_chosen = np.arange(len(branch.lowest)) == chosen
        return [
            _Branch(np.where(is_chosen, low, branch.lowest), np.where(is_chosen, high, branch.highest), found.bias)
            for low, high in ((branch.lowest[chosen], limit - 1), (limit + 1, branch.highest[chosen]), (limit, limit))
            if low <= high
        ]

    def _evaluate(self, admits: Bools) -> ChainEvaluation:
        found = self._chain.evaluate(admits)
        self._work += max(found.work, _LEAST_WORK_PER_EVALUATION)
        return found
