"""A fit and its replay as plain data, which JSON can hold."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias, cast

from typing_extensions import TypedDict

from rlengine.arrivals.estimates import Estimate
from rlengine.arrivals.fitting import PoolFit
from rlengine.arrivals.periods import CannotReplay
from rlengine.arrivals.replay import HELD_OUT, LogReplay, PoolFigures
from rlengine.exact import Unsolvable
from rlengine.exact.choices import ChoiceLike
from rlengine.files.columns import about_unread
from rlengine.inputs import DescribedAs
from rlengine.tasks.kind import Size
from rlengine.tasks.kinds.pool import PoolSpec
from rlengine.tasks.task import DEFAULT_MAX_SIZE

PoolData: TypeAlias = Annotated[dict[str, Any], DescribedAs(PoolSpec)]


class EstimateData(TypedDict):
    """A figure with the ends of its 95% interval."""

    value: float
    low: float
    high: float


class FittedClassData(TypedDict):
    name: str
    arrivals: int
    service_times: int
    arrival_rate: EstimateData
    service_rate: EstimateData


class ReplayedPolicyData(TypedDict):
    """`more_than` says how much more it earned than each other policy."""

    name: str
    limits: list[int] | None
    earned: float
    earned_by_period: list[float]
    more_than: dict[str, EstimateData]
    replayed: PoolFigures
    predicted: PoolFigures


class ReplayData(TypedDict):
    """The held-out `periods` under each policy. `task` is the pool of the `fitted_periods` before them."""

    task: PoolData
    unit: str | None
    period: str
    fitted_periods: int
    periods: list[str]
    arrivals: int
    open_time: float
    policies: list[ReplayedPolicyData]
    notices: dict[str, str]


class PoolFitData(TypedDict):
    """`task` is the pool of the whole log. If `replay` is null, the notice `no-replay` says why."""

    task: PoolData
    unit: str | None
    reading: str
    arrivals: int
    open_time: float
    load: float
    classes: list[FittedClassData]
    notices: dict[str, str]
    replay: ReplayData | None


def report(
    fit: PoolFit,
    policies: Mapping[str, ChoiceLike] | None = None,
    *,
    held_out: float = HELD_OUT,
    max_size: Size = DEFAULT_MAX_SIZE,
) -> PoolFitData:
    """Return a fit with its replay, in the fields that `POST /api/pool-fits` replies with. See `PoolFit.replay`."""
    data = fit_data(fit)
    try:
        data["replay"] = replay_data(fit.replay(policies, held_out=held_out, max_size=max_size))
    except (CannotReplay, Unsolvable) as refusal:
        data["notices"]["no-replay"] = f"The log was not replayed: {refusal.problems[0].cause}."
    return data


def fit_data(fit: PoolFit) -> PoolFitData:
    unread = {"ignored-column": about_unread(fit.log.match.unread)} if fit.log.match.unread else {}
    return {
        "task": fit.task,
        "unit": fit.log.unit,
        "reading": fit.log.reading,
        "arrivals": len(fit.log),
        "open_time": fit.log.exposure,
        "load": fit.load,
        "classes": [
            {
                "name": each.name,
                "arrivals": each.arrivals,
                "service_times": each.service_times,
                "arrival_rate": _estimate(each.arrival_rate),
                "service_rate": _estimate(each.service_rate),
            }
            for each in fit.classes
        ],
        "notices": fit.notices | unread,
        "replay": None,
    }


def replay_data(replay: LogReplay) -> ReplayData:
    names = [each.name for each in replay.policies]
    return {
        "task": replay.task,
        "unit": replay.unit,
        "period": replay.periods.word,
        "fitted_periods": replay.periods.fitted_periods,
        "periods": replay.periods.labels,
        "arrivals": replay.arrivals,
        "open_time": float(replay.periods.open_times.sum()),
        "policies": [
            {
                "name": each.name,
                "limits": each.limits,
                "earned": each.earned,
                "earned_by_period": each.earned_by_period.tolist(),
                "more_than": {
                    name: _estimate(replay.difference(each.name, name)) for name in names if name != each.name
                },
                "replayed": each.replayed,
                "predicted": each.predicted,
            }
            for each in replay.policies
        ],
        "notices": replay.notices,
    }


def _estimate(estimate: Estimate) -> EstimateData:
    return cast(EstimateData, estimate._asdict())
