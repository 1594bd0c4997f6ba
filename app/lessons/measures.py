"""Measurements and policies that several lessons use."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rlengine import Run, exact, load_task, run_experiment
from rlengine.arrays import Bools, Floats
from rlengine.evaluation import answers
from rlengine.evaluation.assessment import Assessment
from rlengine.learning.agent import Agent
from rlengine.learning.learner import LearnerLike
from rlengine.learning.updates import Update
from rlengine.tasks.task import TaskLike


def near(found: ArrayLike | None, expected: ArrayLike | None, within: float = 1e-6) -> bool:
    """Return whether all numbers are `within` that distance of those expected. None is near nothing."""
    return bool(np.abs(np.asarray(found, float) - np.asarray(expected, float)).max() <= within)


def gain_of(task: TaskLike, policy: Bools, *, timed: bool = True) -> float:
    """Return the policy's exact gain from the start: per unit of time if `timed`, and otherwise per decision."""
    return float(exact.start_gains(task, policy[None], timed=timed)[0])


def best_gain(task: TaskLike) -> float:
    return gain_of(task, answers.solution(load_task(task)).policy)


def greedy_gain(agent: Agent) -> float:
    return Assessment(agent).greedy_gain


def q_of(agent: Agent) -> Floats:
    """Return a copy of the agent's Q values, one for each pair."""
    return agent.entries["q"].copy()


def each_episode(
    task: str, learners: Sequence[LearnerLike], measure: str, runs: int, episodes: int, seed: int
) -> Floats:
    """Return learners × episodes: the mean `return` or `steps` of the runs. Each `seed` has runs of its own."""
    results = run_experiment(task, learners, runs=runs, episodes=episodes, seed=seed * runs, gain_points=1, workers=1)
    means: Floats = results.episodes[measure].mean(axis=1)
    return means


def last_update(run: Run, side: int = 0) -> Update:
    update = run.head.agents[side].last
    if update is None:
        raise ValueError("the run has not taken a step")
    return update


def cycle_policy(task: TaskLike, cycle: str) -> Bools:
    """Return the policy that picks `cycle`, in a task whose only choice is made at the start."""
    table = load_task(task).table
    policy: Bools = (table.pair_state != table.state_number("start")) | (
        table.pair_action == table.actions.index(cycle)
    )
    return policy


def cycle_rewards(cycle: str) -> str:
    """Return the rewards of one round of a cycle in `two-cycles`, as text."""
    rows = load_task("two-cycles").table.rows()
    return ", ".join(f"{row['reward']:g}" for row in rows if cycle in (row["action"], row["state"].split()[0]))


def admitting_up_to(limit: int) -> Bools:
    """Return the policy for `waiting-line` that admits a job while fewer than `limit` are present."""
    task = load_task("waiting-line")
    return task.spec.rule_policy(task.table, "limit", limit)
