"""Several policies on one task: what each earns, whom it serves, how it starts up and how it recovers."""

import math
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Floats
from rlengine.exact.choices import ChoiceLike, Solver, chosen_policy, usual_choices
from rlengine.exact.cumulative import cumulative_reward, longest_horizon
from rlengine.exact.limit_rules import LimitRule, LimitRuleData, best_limit_rule
from rlengine.exact.policies import PairPolicy
from rlengine.exact.policy_evaluation import episode_steps, evaluate, time_averages
from rlengine.exact.reachability import reachable_states
from rlengine.exact.solutions import Solution, solve
from rlengine.exact.solver.budget import Unsolvable
from rlengine.exact.solver.precision import optional_work
from rlengine.inputs import InputError, inside
from rlengine.interop.notebooks import Displayable
from rlengine.interop.progress import showing_progress
from rlengine.tasks.kind import Service
from rlengine.tasks.task import Task, TaskLike, load_task

MAX_POLICIES = 16


class ServiceData(TypedDict):
    """For each class, the share that is admitted, its mean `wait` for a server, and its part of the `busy` time.

    `busy` is the share of their time that the servers work.
    """

    served: list[float | None]
    busy: float
    busy_with: list[float]
    wait: list[float | None]


class MeanEpisode(TypedDict):
    """The expected steps and undiscounted reward of an episode. Both are null if an episode may never end."""

    steps: float | None
    total_reward: float | None


class ComparedPolicyData(TypedDict):
    """One policy's gain from the start, and its expected cumulative reward at each of the comparison's `times`."""

    name: str
    gain: float
    service: ServiceData | None
    from_start: list[float]
    from_state: list[float]
    episode: NotRequired[MeanEpisode]


class ComparisonData(TypedDict):
    """Several policies on one task. `state` is where each `from_state` begins."""

    best_gain: float
    state: str
    times: list[float]
    policies: list[ComparedPolicyData]
    missing: NotRequired[dict[str, str]]
    """Why a policy is left out, by its name."""
    best_limits: NotRequired[LimitRuleData]


@dataclass(frozen=True, eq=False)
class ComparedPolicy:
    """One policy of a comparison."""

    name: str
    policy: PairPolicy
    gain: float
    """The gain from the task's start."""
    service: Service | None
    from_start: Floats
    """The expected cumulative reward from the task's start, at each of the comparison's `times`."""
    from_state: Floats
    """The same from the comparison's `state`."""
    episode: MeanEpisode | None
    """None if the task has no episodes, or if the solver could not settle them."""

    def as_dict(self) -> ComparedPolicyData:
        data: ComparedPolicyData = {
            "name": self.name,
            "gain": self.gain,
            "service": cast(ServiceData, asdict(self.service)) if self.service else None,
            "from_start": self.from_start.tolist(),
            "from_state": self.from_state.tolist(),
        }
        return data | {"episode": self.episode} if self.episode else data


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    """The result of `compare_policies`. `comparison[name]` gives one of its policies."""

    best_gain: float
    state: str
    times: Floats
    policies: list[ComparedPolicy]
    missing: dict[str, str]
    """The policies that the solver could not settle, each with the cause."""
    task: Task
    best_limits: LimitRule | None = None
    """The best limit rule, if it is among the policies."""

    def __repr__(self) -> str:
        figures = [f"{each.name}: {each.gain:.6g}" for each in self.policies]
        return f"Comparison({', '.join(figures + [f'{name}: unsolved' for name in self.missing])})"

    def __getitem__(self, name: str) -> ComparedPolicy:
        if name in self.missing:
            raise Unsolvable(self.missing[name])
        return {each.name: each for each in self.policies}[name]

    def as_dict(self) -> ComparisonData:
        data: ComparisonData = {
            "best_gain": self.best_gain,
            "state": self.state,
            "times": self.times.tolist(),
            "policies": [each.as_dict() for each in self.policies],
        }
        if self.best_limits:
            data["best_limits"] = self.best_limits.as_dict()
        return data | {"missing": self.missing} if self.missing else data


@showing_progress("Comparing policies")
def compare_policies(
    task: TaskLike,
    policies: Mapping[str, ChoiceLike] | None = None,
    *,
    state: str | None = None,
    horizon: float | None = None,
    solver: Solver | None = None,
) -> Comparison:
    """Compare the `policies`, given as `{name: policy}`. By default they are the usual ones for this kind of task.

    A policy that the solver cannot settle is listed in the result's `missing`.

    The curves of cumulative reward go up to `horizon`. Recovery begins in `state`: by default the one that the kind
    names, or else the worst one that a run can reach. A `solver` can supply solutions that are already known.
    """
    task = load_task(task)
    solver = solver or cache(partial(solve, task))
    if policies is not None and not (isinstance(policies, Mapping) and 0 < len(policies) <= MAX_POLICIES):
        raise InputError("policies", f"give from 1 to {MAX_POLICIES}, as {{name: policy}}")
    best = solver(None)
    state = _recovery_state(task, best) if state is None else state
    state = task.table.states[task.table.state_number(state)]
    horizon = _usual_horizon(task) if horizon is None else horizon

    chosen, compared, missing = {}, [], {}
    choices = policies or usual_choices(task, best.policy)
    for name, choice in choices.items():
        with inside(f"policies.{name}"), nullcontext() if policies else optional_work():
            try:
                chosen[name] = chosen_policy(task.table, choice, solver)
            except Unsolvable as refusal:
                missing[name] = refusal.cause
    for name, policy in chosen.items():
        try:
            times, from_start = cumulative_reward(task, policy, horizon)
            from_state = cumulative_reward(task, policy, horizon, start=state).rewards
            service = task.spec.service(task.table, policy, time_averages)
            gain = evaluate(task, policy).start_gain
            episode = _mean_episode(task, policy, gain)
            compared.append(ComparedPolicy(name, policy, gain, service, from_start, from_state, episode))
        except Unsolvable as refusal:
            missing[name] = refusal.cause
    if not compared:
        raise Unsolvable(next(iter(missing.values())))
    has_best_limits = any(isinstance(choices[name], str) and choices[name] == "best-limits" for name in chosen)
    best_limits = best_limit_rule(task, best=best) if has_best_limits else None
    return Comparison(best.start_gain, state, times, compared, missing, task, best_limits)


def _mean_episode(task: Task, policy: PairPolicy, gain: float) -> MeanEpisode | None:
    if task.table.has_episodes:
        with suppress(Unsolvable), optional_work():
            if not math.isfinite(steps := episode_steps(task, policy)):
                return MeanEpisode(steps=None, total_reward=None)
            # Every episode begins at the start, so the gain per step is the return of one over its steps.
            per_step = evaluate(task, policy, timed=False).start_gain if task.table.has_durations else gain
            return MeanEpisode(steps=steps, total_reward=per_step * steps)
    return None


def _recovery_state(task: Task, best: Solution) -> str:
    table, state = task.table, task.spec.recovery_state()
    if state is None:
        others = np.flatnonzero(reachable_states(table) & (table.start == 0))
        state = int(others[best.values[others].argmin()] if len(others) else table.start.argmax())
    return table.states[state]


def _usual_horizon(task: Task) -> float:
    """Long enough to see a start-up settle, unless that would be slow."""
    quick = longest_horizon(task.table, most_ticks=20_000) / 8
    horizon = float(f"{min(task.spec.settling_time(task.table), quick):.2g}")
    return horizon if task.table.has_durations else math.ceil(horizon)
