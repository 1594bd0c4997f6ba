"""What a given policy earns: its gain, its bias and its discounted value."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Floats, Ints
from rlengine.exact.arguments import check_discounting, check_flag
from rlengine.exact.choices import ChoiceLike, given_policy
from rlengine.exact.policies import PairPolicy, TableLike, table_of
from rlengine.exact.policy_gain import PolicyGain, for_each_state, start_mean
from rlengine.exact.solver.batch_gains import batch_start_gains
from rlengine.exact.solver.budget import Unsolvable
from rlengine.exact.solver.chains import PolicyChain, transitions_under
from rlengine.exact.solver.components import recurrent_classes
from rlengine.exact.solver.gth import SMALL_CHAIN
from rlengine.exact.solver.mdp import Mdp, absorbing_mdp, centered_mdp, continuing_mdp
from rlengine.exact.solver.precision import (
    Arithmetic,
    as_floats,
    optional_work,
    require_finite,
    with_enough_precision,
)
from rlengine.inputs import InputError
from rlengine.tasks.table import Table


class PolicyEvaluationData(TypedDict):
    """What a policy earns, by the names of states. A state that no run can reach may have null for a figure."""

    start_gain: float
    gain: dict[str, float | None]
    bias: dict[str, float | None] | None
    classes: list[list[str]]
    missing: NotRequired[dict[str, str]]
    """Why a part is null, by the part's name."""


class PolicyEvaluation(PolicyGain[PairPolicy]):
    """The gain, the bias and the recurrent classes of a policy."""

    @cached_property
    def bias(self) -> Floats:
        """The total reward beyond the gain, from each state. Over time it averages 0 in each recurrent class."""
        return for_each_state(self.table, self.policy, partial(centered_mdp, timed=self.timed), _bias_of)

    @cached_property
    def classes(self) -> list[Ints]:
        """The recurrent classes, each as the numbers of its states."""
        transitions, _, _ = transitions_under(continuing_mdp(self.table, self.timed), self.policy)
        return [states[states < len(self.table.states)] for states in recurrent_classes(transitions)]

    def as_dict(self) -> PolicyEvaluationData:
        """The figures by name. Where states are left very rarely, the gain may be known and the bias not."""
        data: PolicyEvaluationData = {
            "start_gain": self.start_gain,
            "gain": self._by_state(self.gain),
            "bias": None,
            "classes": [[self.table.states[state] for state in states] for states in self.classes],
        }
        try:
            with optional_work():
                data["bias"] = self._by_state(self.bias)
        except Unsolvable as refusal:
            data["missing"] = {"bias": refusal.cause}
        return data


def evaluate(task: TableLike, policy: ChoiceLike, *, timed: bool = True) -> PolicyEvaluation:
    """Evaluate `policy` on `task` for the average reward: its `.gain`, `.start_gain`, `.bias` and `.classes`."""
    check_flag(timed, "timed")
    table = table_of(task)
    return PolicyEvaluation(table, given_policy(table, policy), timed)


def gain(task: TableLike, policy: ChoiceLike, *, timed: bool = True) -> Floats:
    """The long-run reward per unit of time of `policy`, from each state of `task`."""
    return evaluate(task, policy, timed=timed).gain


def value(
    task: TableLike,
    policy: ChoiceLike,
    gamma: float,
    *,
    timed: bool = True,
    terminal_value: float = 0.0,
    restarts: bool = False,
) -> Floats:
    """The total reward of `policy` from each state of `task`, discounted by `gamma` to the power of the time.

    An ended episode is worth `terminal_value` or, with `restarts`, as much as the start. At γ = 1 a total may be ±inf,
    or NaN where it has no limit.
    """
    check_flag(timed, "timed")
    check_discounting(gamma, terminal_value, restarts)
    table = table_of(task)
    mdp_of = partial(absorbing_mdp, gamma=gamma, timed=timed, terminal_value=terminal_value, restarts=restarts)
    return for_each_state(table, given_policy(table, policy), mdp_of, _value_of)


def episode_steps(task: TableLike, policy: ChoiceLike) -> float:
    """The expected number of steps in an episode of `task` under `policy`. It is infinite if one may never end."""
    table = table_of(task)
    counting = replace(table, reward=np.ones_like(table.reward))
    return start_mean(counting, value(counting, given_policy(table, policy), 1.0, timed=False))


def start_gains(task: TableLike, policies: Iterable[ChoiceLike], *, timed: bool = True) -> Floats:
    """The gain from the start of `task` for each of many `policies`, such as the rows of an array of bools."""
    check_flag(timed, "timed")
    table = table_of(task)
    if isinstance(policies, Mapping) or not isinstance(policies, Iterable):
        raise InputError("policies", "give a list of policies; `gain` and `evaluate` take a single one")
    if isinstance(policies, np.ndarray) and policies.dtype == bool and policies.shape[1:] == (table.pair_count,):
        rows = policies  # A row that leaves a state without an action gets NaN, and is refused below.
    else:
        checked = [given_policy(table, policy, f"policies.{number}") for number, policy in enumerate(policies)]
        rows = np.array(checked, np.float64) if len({row.dtype for row in checked}) > 1 else np.array(checked)
        policies = checked
    mdp = continuing_mdp(table, timed)
    gains = batch_start_gains(mdp, rows) if mdp.state_count <= SMALL_CHAIN else np.full(len(rows), np.nan)
    for number in np.flatnonzero(~np.isfinite(gains)):
        policy = given_policy(table, policies[number], f"policies.{number}")
        gains[number] = PolicyGain(table, policy, timed).start_gain
    return gains


def time_averages(table: Table, policy: PairPolicy, quantities: Sequence[Floats]) -> list[float]:
    """The long-run average over time, from the start, of each of some quantities that have a value in every state."""

    def work(mdp: Mdp, arithmetic: Arithmetic) -> Floats:
        chain = PolicyChain(mdp, arithmetic, policy).check_underflow()
        per_step = (arithmetic.convert(np.append(quantity, 0.0)) * chain.duration for quantity in quantities)
        return require_finite(np.array([chain.long_run_rate(amount)[-1] for amount in per_step]))

    averages: list[float] = as_floats(with_enough_precision(continuing_mdp(table, True), work), "averages").tolist()
    return averages


def _bias_of(chain: PolicyChain) -> Floats:
    chain.check_underflow().check_bias()
    return as_floats(chain.bias[:-1], "bias")


def _value_of(chain: PolicyChain) -> Floats:
    """With no discount, a total is finite only from the states where rewards stop coming in the long run."""
    if chain.check_underflow().mdp.discounted:
        return as_floats(require_finite(chain.bias), "values")
    gain, activity = require_finite(chain.gain), chain.long_run_rate(abs(chain.reward))
    error = chain.gain_magnitude * chain.arithmetic.input_rounding
    totals = np.select([gain > error, gain < -error], [np.inf, -np.inf], np.nan)
    converges = activity <= error
    totals[converges] = as_floats(require_finite(chain.bias[converges]), "values")
    return totals
