"""The best policy of a task, for the average reward or for a discounted total."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Bools, Floats
from rlengine.exact.arguments import check_discounting, check_flag
from rlengine.exact.policies import TableLike, named_policy, table_of
from rlengine.exact.policy_gain import PolicyGain, start_mean
from rlengine.exact.reachability import reachable_pairs, whole_or_reachable, with_gaps
from rlengine.exact.solver.budget import Unsolvable
from rlengine.exact.solver.mdp import absorbing_mdp, centered_mdp, continuing_mdp
from rlengine.exact.solver.objectives import best_average, best_discounted, best_total
from rlengine.exact.solver.precision import as_floats, optional_work, with_enough_precision
from rlengine.inputs import InputError
from rlengine.interop.notebooks import Displayable
from rlengine.interop.progress import showing_progress
from rlengine.tasks.table import Table

_UNREACHABLE = (
    "some of the states that no run can reach have no finite or trustworthy answer, so none of them was solved"
)


class SolutionData(TypedDict):
    """A solution by the names of states and actions. A state that no run can reach may have null for a figure."""

    start_gain: float | None
    start_value: float
    gain: dict[str, float | None] | None
    values: dict[str, float | None]
    q: dict[str, dict[str, float | None]]
    policy: dict[str, list[str]]
    critical_gamma: NotRequired[float | None]
    missing: NotRequired[dict[str, str]]
    """Why a part is null or left out: `gain` (only with a γ), `critical_gamma` or `unreachable_states`."""


@dataclass(frozen=True, eq=False, repr=False)
class Solution(PolicyGain[Bools], Displayable):
    """The optimum of a task. `policy` marks all best actions, and `gain` is what that policy earns.

    If states that no run can reach had to be left unsolved, their `q` is NaN and `policy` marks all their actions.
    """

    gamma: float | None
    q: Floats
    """Q* for each pair or, without a γ, its relative value."""
    terminal_value: float = 0.0
    _known_gain: Floats | None = None

    @cached_property
    def gain(self) -> Floats:
        """The long-run reward per unit of time from each state."""
        return super().gain if self._known_gain is None else self._known_gain

    @cached_property
    def values(self) -> Floats:
        """The value of each state's best actions."""
        return self.table.best(np.where(self.policy, self.q, -np.inf))

    @property
    def start_value(self) -> float:
        """The value from the task's start."""
        return start_mean(self.table, self.values)

    def as_dict(self) -> SolutionData:
        """The solution by the names of states and actions."""
        q, missing = self.table.by_name(self.q), {}
        if np.isnan(self.q).any():
            q = {state: {name: None if math.isnan(x) else x for name, x in row.items()} for state, row in q.items()}
            missing["unreachable_states"] = _UNREACHABLE
        try:
            # With a γ, the values are the answer and the gain only comes with them.
            with nullcontext() if self.gamma is None else optional_work():
                start_gain, gain = self.start_gain, self._by_state(self.gain)
        except Unsolvable as refusal:
            if self.gamma is None:
                raise
            start_gain, gain, missing["gain"] = None, None, refusal.cause
        data: SolutionData = {
            "start_gain": start_gain,
            "start_value": self.start_value,
            "gain": gain,
            "values": self._by_state(self.values),
            "q": q,
            "policy": named_policy(self.table, self.policy),
        }
        return data | {"missing": missing} if missing else data


@showing_progress("Solving")
def solve(
    task: TableLike,
    gamma: float | None = None,
    *,
    timed: bool = True,
    terminal_value: float = 0.0,
    restarts: bool = False,
) -> Solution:
    """Find the best policy of `task` for the average reward or, with `gamma`, for the total discounted by γ^duration.

    Under a discount an ended episode is worth `terminal_value` or, with `restarts`, as much as the start. γ = 1 is
    refused unless the best total is finite in every state that a run can reach.
    """
    check_flag(timed, "timed")
    if gamma is not None:
        check_discounting(gamma, terminal_value, restarts)
    elif terminal_value:
        raise InputError("terminal_value", "it goes with gamma, since for the average reward an ended episode restarts")

    def optimum(table: Table) -> tuple[Floats, Bools, Floats | None]:
        if gamma is None:
            mdp = centered_mdp(table, timed)
            q, best, gains = with_enough_precision(mdp, best_average)
            # Centering changes the gains, and those in decimals may not fit in floats.
            gain = gains[:-1] + 0.0 if mdp is continuing_mdp(table, timed) and gains.dtype != object else None
        else:
            mdp, gain = absorbing_mdp(table, gamma, timed, terminal_value, restarts), None
            q, best = with_enough_precision(mdp, best_discounted if mdp.discounted else best_total)
        return as_floats(q[: table.pair_count], "values"), best[: table.pair_count], gain

    whole = table_of(task)
    q, best, gain = whole_or_reachable(whole, optimum)
    if len(q) < whole.pair_count:
        solved, policy = reachable_pairs(whole), np.ones(whole.pair_count, bool)
        policy[solved] = best
        q, best, gain = with_gaps(q, solved), policy, None
    return Solution(whole, best, timed, gamma, q, terminal_value, gain)
