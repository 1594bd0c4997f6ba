"""Exact answers: the best policies of a task, and what any policy earns.

>>> from rlengine import exact
>>> round(exact.solve("access-control").start_gain, 6)
2.747642

These parameters mean the same in every function:

- `task` is a preset's name, a spec, a `Task` or a `Table`. Arrays follow the order of the table's states and pairs.
- `policy` is `{state: [actions]}`, `{state: {action: probability}}`, an action number for each state, a
  states × actions array of probabilities, or a bool or a probability for each pair. It may also be named:
  "best", "random", `{"gamma": …}`, or a rule of the task's kind, such as "best-limits" or `{"limits": [6, 5, 2]}`.
- `timed=False` counts each decision as one unit of time, whatever its duration.

Bad input raises `InputError`, and an answer that cannot be trusted raises `Unsolvable`. The numerical methods are in
`solver/`.
"""

import numpy as np

from rlengine.exact.comparison import ComparedPolicy, Comparison, ComparisonData, compare_policies
from rlengine.exact.critical_discount import UNASKED_SECONDS, add_critical_gamma, critical_gamma
from rlengine.exact.cumulative import CumulativeReward, cumulative_reward
from rlengine.exact.limit_rules import LimitRule, LimitRuleData, best_limit_rule
from rlengine.exact.policies import PolicyLike, greedy, named_policy
from rlengine.exact.policy_evaluation import (
    PolicyEvaluation,
    PolicyEvaluationData,
    episode_steps,
    evaluate,
    gain,
    start_gains,
    value,
)
from rlengine.exact.policy_gain import start_mean
from rlengine.exact.reachability import reachable_pairs, reachable_states, reachable_table
from rlengine.exact.solutions import Solution, SolutionData, solve
from rlengine.exact.solver import iterative_loops, refinement_loops
from rlengine.exact.solver.budget import Unsolvable
from rlengine.exact.solver.precision import optional_work

__all__ = [
    "UNASKED_SECONDS",
    "ComparedPolicy",
    "Comparison",
    "ComparisonData",
    "CumulativeReward",
    "LimitRule",
    "LimitRuleData",
    "PolicyEvaluation",
    "PolicyEvaluationData",
    "PolicyLike",
    "Solution",
    "SolutionData",
    "Unsolvable",
    "add_critical_gamma",
    "best_limit_rule",
    "compare_policies",
    "critical_gamma",
    "cumulative_reward",
    "episode_steps",
    "evaluate",
    "gain",
    "greedy",
    "named_policy",
    "optional_work",
    "reachable_pairs",
    "reachable_states",
    "reachable_table",
    "solve",
    "start_gains",
    "start_mean",
    "value",
    "warm_up",
]


def warm_up() -> None:
    """Compile this package's loops, or load them from the cache."""
    start_gains("jobs", np.ones((1, 2), bool))
    solve("jobs")
    cumulative_reward("jobs", np.ones(2, bool), 1)
    long_line = {"kind": "line", "capacity": 400}
    solve(long_line)
    solve(long_line, 0.9)
    iterative_loops.warm_up()
    refinement_loops.warm_up()
