"""What each policy would have earned on the days of a log that were not used to find it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple, cast

import numpy as np
from pydantic import Field, TypeAdapter
from scipy.special import stdtrit
from typing_extensions import TypedDict

from rlengine.arrays import NONE, Floats, Ints
from rlengine.arrivals import events
from rlengine.arrivals.estimates import CONFIDENCE, ClassMoney, Estimate, PoolOptions, fit_classes, pool_spec
from rlengine.arrivals.log import ArrivalLog
from rlengine.arrivals.periods import CannotReplay, HeldOut, hold_out
from rlengine.evaluation.answers import solution
from rlengine.exact import evaluate
from rlengine.exact.choices import ChoiceLike, chosen_policy
from rlengine.exact.comparison import MAX_POLICIES
from rlengine.exact.policies import PairPolicy
from rlengine.exact.policy_evaluation import time_averages
from rlengine.inputs import InputError, Number, inside, listing, parse
from rlengine.interop.notebooks import Displayable
from rlengine.learning.agent import Agent
from rlengine.pauses import pause
from rlengine.runs.run import Run
from rlengine.tasks.admission import admission_probability
from rlengine.tasks.kind import Size
from rlengine.tasks.kinds.pool import PoolSpec
from rlengine.tasks.task import Task, load_task

USUAL_POLICIES: dict[str, ChoiceLike] = {"Best": "best", "Best limit rule": "best-limits", "Accept all": "accept-all"}
HELD_OUT = 1 / 3
HeldOutShare = Annotated[Number, Field(gt=0, lt=1)]
_SHARE: TypeAdapter[float] = TypeAdapter(HeldOutShare)
_SERVICES_IN_A_PERIOD = 5
_SEED = (*b"replay",)
"""Not a small number, with which a made-up log may have been drawn."""


class PoolFigures(TypedDict):
    """The gain per unit of open time, the share admitted, and an admitted job's mean wait for a server.

    A figure is null where there is no job to average over.
    """

    gain: float
    admitted: float
    mean_wait: float | None
    admitted_by_class: list[float | None]
    mean_wait_by_class: list[float | None]


class ReplayedPolicy(NamedTuple):
    name: str
    limits: list[int] | None
    """None unless it is a limit rule."""
    earned: float
    earned_by_period: Floats
    """A job's payoff and all its costs count for the period in which it arrived."""
    replayed: PoolFigures
    predicted: PoolFigures
    """By the pool that was fitted on the first periods."""


@dataclass(frozen=True, eq=False, repr=False)
class LogReplay(Displayable):
    """The result of `PoolFit.replay`. `replay[name]` gives one of its policies."""

    task: dict[str, Any]
    """The pool as the first periods alone give it. The policies were found on this."""
    unit: str | None
    periods: HeldOut
    arrivals: int
    """How many were held out."""
    policies: list[ReplayedPolicy]
    notices: dict[str, str]
    """What to bear in mind, as `{code: text}`."""

    def __repr__(self) -> str:
        earned = ", ".join(f"{each.name}: {each.earned:.6g}" for each in self.policies)
        return "\n".join([f"LogReplay({earned})", *self.notices.values()])

    def __getitem__(self, name: str) -> ReplayedPolicy:
        return {each.name: each for each in self.policies}[name]

    def difference(self, name: str, other: str) -> Estimate:
        """How much more one policy earned than another, in all.

        Both met the same jobs, so the interval comes from their differences period by period, each set against the
        period's length. It covers what as much open time would bring on average.
        """
        by_period, lengths = self[name].earned_by_period - self[other].earned_by_period, self.periods.open_times
        total, count = float(by_period.sum()), len(by_period)
        spread = (by_period - total * lengths / lengths.sum()).std(ddof=1)
        margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * spread * np.sqrt(count))
        return Estimate(total, total - margin, total + margin)


def replay_log(
    log: ArrivalLog,
    options: PoolOptions,
    money: list[ClassMoney],
    policies: Mapping[str, ChoiceLike] | None,
    held_out: float,
    max_size: Size,
) -> LogReplay:
    """Do the work of `PoolFit.replay`. The log's classes are in the order of `money`."""
    if policies is not None and not (isinstance(policies, Mapping) and 0 < len(policies) <= MAX_POLICIES):
        raise InputError("policies", f"give from 1 to {MAX_POLICIES}, as {{name: policy}}")
    periods = hold_out(log, parse(_SHARE, held_out, "held_out"))
    try:
        spec = pool_spec(options, money, fit_classes(log.first(periods.starts[0])))
    except InputError as error:
        raise CannotReplay("file", f"in its part that is not held out, {error.problems[0].cause}") from None
    try:
        task = load_task(spec, max_size)
    except InputError as error:
        raise CannotReplay(*error.problems[0]) from None

    chosen, notices = {}, dict(_notices(log, periods))
    for name, policy in (policies or USUAL_POLICIES).items():
        with inside(f"policies.{name}"):
            agent = policy.agent if isinstance(policy, Run) else policy
            if not isinstance(agent, Agent):
                chosen[name] = chosen_policy(task.table, agent, partial(solution, task))
                continue
            chosen[name] = _learned_policy(agent, task)
            if _rates(agent.task) != _rates(task):
                notices["other-rates"] = (
                    f"{name} was learned on a pool with other rates than the first part of the log gives. If those "
                    "came from the whole log, the held-out part is not new to it, and its figures may flatter it."
                )
    player = _Player(log, task, periods)
    replayed = [player.play(name, policy) for name, policy in chosen.items()]
    return LogReplay(spec, log.unit, periods, len(log) - int(periods.starts[0]), replayed, notices)


def _learned_policy(agent: Agent, task: Task) -> PairPolicy:
    own, pool = agent.task.spec, cast(PoolSpec, task.spec)
    shape = (pool.servers, pool.waiting, pool.class_names())
    if not isinstance(own, PoolSpec) or (own.servers, own.waiting, own.class_names()) != shape:
        wanted = f"{pool.servers} servers, {pool.waiting} waiting places and the classes {listing(pool.class_names())}"
        raise InputError("", f"it must be learned on a pool with {wanted}, in that order")
    return agent.policy


def _rates(task: Task) -> list[tuple[float, float]]:
    return [(each.arrival_rate, each.service_rate) for each in cast(PoolSpec, task.spec).classes]


def _notices(log: ArrivalLog, periods: HeldOut) -> Iterator[tuple[str, str]]:
    if lacking := int(np.isnan(log.service_time[periods.starts[0] :]).sum()):
        text = f"The log has no service time for {lacking:,} of the held-out jobs. Each was given that of another job"
        yield "drawn-service-times", f"{text} of its class, the same under every policy."
    if periods.open_times.mean() < _SERVICES_IN_A_PERIOD * np.nanmean(log.service_time):
        text = f"A {periods.word} is hardly longer than a service, so each depends on the one before"
        yield "short-periods", f"{text}, and the intervals are only rough."


class _Player:
    """Plays the whole log, so that the held-out periods begin with the jobs that the policy would have had there."""

    def __init__(self, log: ArrivalLog, task: Task, periods: HeldOut) -> None:
        self.log, self.task, self.periods = log, task, periods
        self.pool = pool = cast(PoolSpec, task.spec)
        random = np.random.default_rng(_SEED)
        self.draws, self.service_time = random.random(len(log)), log.service_time.copy()
        for number in range(len(log.classes)):
            own, lacks = log.job_class == number, np.isnan(log.service_time)
            self.service_time[own & lacks] = random.choice(log.service_time[own & ~lacks], (own & lacks).sum())

        # With random codes of 64 bits, two of a million states share a key about once in 40 million pools.
        self.codes = random.integers(-(2**63), 2**63, (3, len(log.classes)))
        states = pool.states
        keys = (
            self.codes[events.ARRIVING, states.arriving]
            + states.in_service @ self.codes[events.IN_SERVICE]
            + states.waiting @ self.codes[events.WAITING]
        )
        deciding = np.flatnonzero(states.arriving != NONE)
        self.states: Ints = deciding[np.argsort(keys[deciding])]
        self.keys = keys[self.states]

    def play(self, name: str, policy: PairPolicy) -> ReplayedPolicy:
        pause()
        log, pool, table, first = self.log, self.pool, self.task.table, self.periods.starts[0]
        admits = admission_probability(table, policy)[self.states]
        jobs = (log.time, log.job_class, self.service_time, self.draws)
        wait = events.waits(*jobs, pool.servers, pool.waiting, self.codes, self.keys, admits)[first:]
        pause()

        job_class, is_admitted = log.job_class[first:], ~np.isnan(wait)
        payoff, holding, rejection = (
            pool.per_class(field)[job_class] for field in ("payoff", "holding_cost", "rejection_cost")
        )
        earned = np.where(is_admitted, payoff - holding * (wait + self.service_time[first:]), 0.0 - rejection)
        replayed = _figures(
            float(earned.sum() / self.periods.open_times.sum()),
            *(np.bincount(job_class, each, len(log.classes)) for each in (None, is_admitted, np.nan_to_num(wait))),
        )
        by_period = np.add.reduceat(earned, self.periods.starts - first)
        limits = pool.limits_of(table, policy)
        return ReplayedPolicy(name, limits, float(earned.sum()), by_period, replayed, self._predicted(policy))

    def _predicted(self, policy: PairPolicy) -> PoolFigures:
        service = self.pool.service(self.task.table, policy, time_averages)
        arriving = self.pool.per_class("arrival_rate")
        admitted = arriving * [share or 0 for share in service.served]
        waited = admitted * [wait or 0 for wait in service.wait]
        return _figures(evaluate(self.task, policy).start_gain, arriving, admitted, waited)


def _figures(gain: float, arriving: Floats | Ints, admitted: Floats | Ints, waited: Floats | Ints) -> PoolFigures:
    """From each class's arrivals, admissions and total wait, as counts or as rates."""

    def ratio(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    return PoolFigures(
        gain=gain,
        admitted=float(admitted.sum() / arriving.sum()),
        mean_wait=ratio(waited.sum(), admitted.sum()),
        admitted_by_class=list(map(ratio, admitted, arriving)),
        mean_wait_by_class=list(map(ratio, waited, admitted)),
    )
