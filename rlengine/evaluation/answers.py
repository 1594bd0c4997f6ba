"""Exact answers about tasks, each worked out once and kept in a bounded cache that all runs share."""

from collections.abc import Callable, Hashable
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache, cachedmethod

from rlengine import exact
from rlengine.inputs import InputError
from rlengine.learning.curves import unpack_policy
from rlengine.learning.learner import Learner
from rlengine.pauses import WorkCondition
from rlengine.tasks.task import Task

T = TypeVar("T")

_BYTES_PER_ANSWER = 500
_SAME_GAIN = 1e-9


class _AnswerCache:
    """Holds each answer with its size in bytes, and drops the least recently used ones beyond `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.kept: LRUCache[Hashable, Any] = LRUCache(
            max_bytes, getsizeof=lambda kept: min(_BYTES_PER_ANSWER + kept[1], max_bytes)
        )
        self.changed = WorkCondition()

    # The condition makes threads that want the same answer wait for the first, as when students all open one task.
    @cachedmethod(lambda self: self.kept, key=lambda _, key, *__: key, condition=lambda self: self.changed)
    def recall(self, key: Hashable, nbytes: int, work: Callable[[], Any]) -> tuple[Any, int]:
        try:
            return work(), nbytes
        except (InputError, exact.Unsolvable) as refusal:
            return copy(refusal), 0  # A copy has no traceback, which would keep a table alive.


_cache = _AnswerCache(200_000_000)


def limit_cache(max_bytes: int) -> None:
    """Start an empty cache of this size."""
    global _cache
    _cache = _AnswerCache(max_bytes)


def _cached(key: Hashable, work: Callable[[], T], nbytes: int = 0) -> T:
    """Return the cached result of `work`, which takes about `nbytes`. A refusal is cached too, and raised again."""
    answer, _ = _cache.recall(key, nbytes, work)
    if isinstance(answer, InputError | exact.Unsolvable):
        raise copy(answer)
    return cast(T, answer)


def solution(
    task: Task, gamma: float | None = None, timed: bool = True, terminal_value: float = 0, restarts: bool = False
) -> exact.Solution:
    """`exact.solve`, cached. Any objective but the average reward per unit of time counts as optional work."""
    table, timed = task.table, timed or not task.table.has_durations

    def work() -> exact.Solution:
        with nullcontext() if gamma is None and timed else exact.optional_work():
            return exact.solve(table, gamma, timed=timed, terminal_value=terminal_value, restarts=restarts)

    nbytes = 100 * len(table.states) + 33 * table.pair_count + 41 * len(table.reward)  # It keeps its table alive.
    return _cached(("solution", task.digest, gamma, timed, terminal_value, restarts), work, nbytes)


def objective_of(learner: Learner) -> tuple[float | None, bool, float, bool]:
    """The problem that this learner is set, as the `gamma`, `timed`, `terminal_value` and `restarts` of `solution`."""
    traits, timed = learner.traits, learner.clock == "time"
    if not traits.discounts or (traits.restarts and learner.gamma == 1):
        return None, timed, 0, False
    return learner.gamma, timed, 0 if traits.restarts else learner.terminal_value, traits.restarts


def aim_of(task: Task, learner: Learner) -> exact.Solution | None:
    """The solution of the problem that this learner is set. It is None if its values have no finite optimum."""
    try:
        return solution(task, *objective_of(learner))
    except InputError:
        if learner.traits.restarts:
            raise
        return None  # The learner's settings are valid, so the cause is γ = 1.


def start_gain(task: Task, packed_policy: bytes, *, timed: bool = True, optional: bool = False) -> float:
    """What a policy earns from the start. If it is `optional`, the solver gives up sooner."""

    def work() -> float:
        with exact.optional_work() if optional else nullcontext():
            policy = unpack_policy(packed_policy, task.table.pair_count)
            return float(exact.start_gains(task.table, policy[None], timed=timed)[0])

    return _cached(("gain", task.digest, packed_policy, timed, optional), work, len(packed_policy))


def start_value(task: Task, packed_policy: bytes, learner: Learner) -> float:
    """A policy's value from the start, by the learner's γ and clock. At γ = 1 it need not be finite."""
    table, gamma, timed, terminal_value = task.table, learner.gamma, learner.clock == "time", learner.terminal_value

    def work() -> float:
        policy = unpack_policy(packed_policy, table.pair_count)
        with exact.optional_work():
            return exact.start_mean(
                table, exact.value(table, policy, gamma, timed=timed, terminal_value=terminal_value)
            )

    return _cached(("value", task.digest, packed_policy, gamma, timed, terminal_value), work, len(packed_policy))


def episode_steps(task: Task, packed_policy: bytes) -> float:
    """The expected number of steps in an episode under a policy. It is infinite if the episode may never end."""

    def work() -> float:
        with exact.optional_work():
            return exact.episode_steps(task, unpack_policy(packed_policy, task.table.pair_count))

    return _cached(("episode steps", task.digest, packed_policy), work, len(packed_policy))


def critical_gamma(task: Task) -> float | None:
    """`exact.critical_gamma`, cached. It raises `exact.Unsolvable` rather than keep anyone waiting."""

    def work() -> float | None:
        with exact.optional_work():
            return exact.critical_gamma(task.table, max_seconds=exact.UNASKED_SECONDS)

    return _cached(("critical γ", task.digest), work)


def must_finish(task: Task) -> bool:
    """Whether every policy with the best gain keeps ending episodes. If so, a penalty for each end lowers that gain."""
    table = task.table

    def work() -> bool:
        best_gain, (largest_reward, longest_step) = solution(task).start_gain, scales(task)
        penalty = largest_reward or 1.0
        with exact.optional_work():
            penalized = exact.solve(replace(table, reward=table.reward - penalty * table.terminated))
            return best_gain - penalized.start_gain > _SAME_GAIN * penalty / longest_step

    return _cached(("must finish", task.digest), work)


def scales(task: Task) -> tuple[float, float]:
    """The largest |reward| and the longest duration that a run can meet."""

    def work() -> tuple[float, float]:
        table = task.table
        rows = exact.reachable_pairs(table)[table.row_pair]
        return float(np.abs(table.reward[rows]).max()), float(table.duration[rows].max())

    return _cached(("scales", task.digest), work)
