"""The critical γ: the discount above which discounting no longer costs any gain."""

import math

import numpy as np

from rlengine.exact.policies import TableLike, table_of
from rlengine.exact.reachability import reachable_table
from rlengine.exact.solutions import Solution, SolutionData, solve
from rlengine.exact.solver.budget import Unsolvable, WorkLimit
from rlengine.exact.solver.gth import SMALL_CHAIN
from rlengine.exact.solver.precision import optional_work
from rlengine.interop.progress import showing_progress

UNASKED_SECONDS = 2.0
"""The work that the search may do where nobody has asked for it. Work is counted, not timed."""


@showing_progress("Finding the critical γ")
def critical_gamma(
    task: TableLike, *, timed: bool = True, terminal_value: float = 0.0, max_seconds: float = math.inf
) -> float | None:
    """The discount above which the discounted best policy also has the best gain, in every state that a run can reach.

    It is 0 if any γ will do, and None if not even 0.999999 does. Under the discount, an ended episode is worth
    `terminal_value`. The search scans downwards and then bisects, which takes some dozens of solutions. It raises
    `Unsolvable` if one of them fails, or after as many operations as an ordinary core does in `max_seconds`.
    """
    table = reachable_table(table_of(task))
    best = solve(table, timed=timed)
    lowest_best_gain = best.gain - 1e-11 * np.abs(best.gain).max()

    def has_best_gain(gamma: float) -> bool:
        found = solve(table, gamma, timed=timed, terminal_value=terminal_value)
        return not (found.policy & ~best.policy).any() or bool((found.gain >= lowest_best_gain).all())

    points = 40 if len(table.states) <= SMALL_CHAIN else 8
    high, *others = np.union1d(1 - np.geomspace(1e-6, 0.5, points), np.linspace(1e-7, 1, points, endpoint=False))[::-1]
    with WorkLimit(max_seconds, f"the search would take more than {max_seconds:g} seconds"):
        if not has_best_gain(high):
            return None
        for low in others:
            if not has_best_gain(low):
                while high - low > 1e-9:
                    middle = (low + high) / 2
                    low, high = (low, middle) if has_best_gain(middle) else (middle, high)
                return float(high)
            high = low
    return 0.0


def add_critical_gamma(data: SolutionData, solution: Solution, *, max_seconds: float = math.inf) -> None:
    """Add `critical_gamma` to the data of `solution` or, if it cannot be found, the reason to its `missing`."""
    try:
        with optional_work():
            data["critical_gamma"] = critical_gamma(
                solution.table, timed=solution.timed, terminal_value=solution.terminal_value, max_seconds=max_seconds
            )
    except Unsolvable as refusal:
        data.setdefault("missing", {})["critical_gamma"] = refusal.cause
