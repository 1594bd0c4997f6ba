"""The settings that the search may change, and the values that it tries. They are scaled to suit the task."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlengine import exact
from rlengine.learning.algorithms import EXPLORATION_SETTINGS
from rlengine.learning.learner import Learner
from rlengine.learning.time_scale import median_duration
from rlengine.tasks.table import Table

Changes: TypeAlias = dict[str, Any]

_EPSILONS = (0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0)
_ALPHAS = (0.01, 0.03, 0.1, 0.2, 0.5, 1.0)
_ALPHA_HALF_LIVES = (3, 10, 30, 100, 300, 1000, 10_000, None)
_BETAS = (1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 0.01, 0.1)
_ETAS = (1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.1, 1.0)
_FACTORS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 2, 5, 10, 30)
_SHARES_OF_SPREAD = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_LARGEST = 1e300
_MOST_ACTIONS_WEIGHED = 16
"""Softmax and UCB weigh every action in each step. With more actions than this, they would use up the budget."""
_OWN_AIMS = ("gamma", "discount")
_OWN_UNBOUNDED = ("eta", "bonus", "temperature", "c")
"""A rule's other settings that begin at 1 or less are taken for step sizes or probabilities."""


class Choice(NamedTuple):
    """Settings that change together, such as a way to explore and its amount."""

    options: list[list[Changes]]
    """Neighbours in a row or in a column are alike. All rows have the same length."""
    likely_rows: Sequence[int] = ()
    likely_columns: Sequence[int] = ()
    """Where the options that work are most often found. The first guesses come from there."""


class RewardScale(NamedTuple):
    """The rewards per unit of time of the pairs that a run can reach, and a typical step's duration."""

    typical: float
    spread: float
    """How far the highest rate lies above the typical one."""
    duration: float

    def amounts(self, times: float) -> list[float]:
        """From a small part of the spread to many times it, each multiplied by `times`."""
        return [max(_bounded(share * self.spread * times), 1 / _LARGEST) for share in _SHARES_OF_SPREAD]

    def high_rates(self, times: float = 1.0) -> list[float]:
        """Rates from just above the typical one to far above the highest, each multiplied by `times`."""
        base, steps = _bounded(self.typical * times), self.amounts(times)
        return [round(base + step, -math.floor(math.log10(step / 2))) + 0.0 for step in steps]


def choices_for(learner: Learner, table: Table, steps: int) -> list[Choice]:
    """List what may change in a learner that is to run for `steps`."""
    scale, own = _reward_scale(table, learner), getattr(learner, "values", {})
    free = set(learner.applicable) - own.keys()
    choices = list(_own_settings(own))
    if "exploration" in free and own.keys().isdisjoint(EXPLORATION_SETTINGS.values()):
        choices.append(_exploration(table, scale, steps))
    if "alpha" in free:
        alphas = [[{"alpha": _decay(start, half_at)} for start in _ALPHAS] for half_at in _ALPHA_HALF_LIVES]
        choices.append(Choice(alphas, _between(_ALPHA_HALF_LIVES, 3, 300), _between(_ALPHAS, 0.5, 1.0)))
    if "beta" in free:
        choices.append(_rho_step_size(learner, steps))
    if "initial_rho" in free:
        rates = [{"initial_rho": rate} for rate in scale.high_rates()]
        choices.append(Choice([rates], [0], _between(_SHARES_OF_SPREAD, 0.3, 3)))
    # Without a discount, a learned ρ makes the level of Q meaningless.
    if "initial_q" in free and (learner.traits.discounts or "beta" not in free):
        values = [{"initial_q": value} for value in scale.high_rates(_horizon(learner, table, scale.duration))]
        choices.append(Choice([values], [0], _between(_SHARES_OF_SPREAD, 0.03, 3)))
    return choices


def _exploration(table: Table, scale: RewardScale, steps: int) -> Choice:
    late, early = _rounded(steps / 3), _rounded(steps / 30)
    courses: list[Sequence[Any]] = [
        _EPSILONS,
        [start and {"start": start, "end": _rounded(start / 10), "over": steps} for start in _EPSILONS],
        [_decay(start, late) for start in _EPSILONS],
        [_decay(start, early) for start in _EPSILONS],
    ]
    rows = [[{"exploration": "epsilon-greedy", "epsilon": each} for each in course] for course in courses]
    if table.most_actions <= _MOST_ACTIONS_WEIGHED:
        amounts = [_rounded(each) for each in scale.amounts(scale.duration)]
        rows += [
            [{"exploration": way, EXPLORATION_SETTINGS[way]: each} for each in amounts] for way in ("softmax", "ucb")
        ]
    return Choice(rows, [0, 1], _between(_EPSILONS, 0.1, 0.5))


def _rho_step_size(learner: Learner, steps: int) -> Choice:
    """With the time scale on auto, the same β suits any unit of time."""
    if learner.eta is not None:
        return Choice([[{"eta": eta, "time_scale": "auto"} for eta in _ETAS]], [0], _between(_ETAS, 1e-4, 0.01))
    half_lives = (None, _rounded(steps / 10), _rounded(steps / 300))
    betas = [[{"beta": _decay(start, half_at), "time_scale": "auto"} for start in _BETAS] for half_at in half_lives]
    return Choice(betas, [0], _between(_BETAS, 1e-5, 3e-4))


def _own_settings(values: dict[str, Any]) -> Iterator[Choice]:
    for name, value in values.items():
        if isinstance(value, float) and value > 0 and name not in _OWN_AIMS:
            most = 1.0 if value <= 1 and name not in _OWN_UNBOUNDED else math.inf
            tried = sorted({min(_rounded(value * factor, 3), most) for factor in _FACTORS})
            yield Choice([[{name: each} for each in tried]])


def _reward_scale(table: Table, learner: Learner) -> RewardScale:
    durations = table.duration if learner.clock == "time" else np.ones_like(table.duration)
    rewards, times = (
        np.add.reduceat(table.probability * each, table.row_start[:-1])[exact.reachable_pairs(table)]
        for each in (table.reward, durations)
    )
    typical = float(rewards.sum() / times.sum())
    # The rate of a very short step says little, so none counts as shorter than the mean.
    above = (rewards - typical * times) / np.maximum(times, times.mean())
    spread = float(above.max()) if above.max() > 1e-9 * abs(typical) else abs(typical) or 1.0
    return RewardScale(typical, spread, median_duration(durations, table.probability))


def _horizon(learner: Learner, table: Table, duration: float) -> float:
    """For how long a rate of reward adds up in Q. RVI Q reads its ρ off Q, as the reward of one step."""
    if not learner.traits.discounts:
        return duration
    kept = float(learner.gamma**duration)
    return duration * (1 / (1 - kept) if kept < 1 else len(table.states))


def _between(values: Sequence[float | None], first: float, last: float) -> range:
    return range(values.index(first), values.index(last) + 1)


def _decay(start: float, half_at: float | None) -> float | dict[str, float]:
    return {"start": start, "half_at": half_at} if start and half_at else start


def _bounded(value: float) -> float:
    return float(np.nan_to_num(value).clip(-_LARGEST, _LARGEST))


def _rounded(value: float, digits: int = 1) -> float:
    return float(f"{value:.{digits}g}")
