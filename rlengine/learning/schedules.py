"""How α, β, ε and the temperature change as a run goes on."""

import bisect
from collections.abc import Mapping
from enum import IntEnum
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Discriminator, Field, Tag

from rlengine.compiled import compiled, inlined
from rlengine.inputs import Fraction, Number, Positive, Spec

NotNegative = Annotated[Number, Field(ge=0)]
_LONGEST_RUN = 2**53


class Changing(Spec):
    """A setting that is a function of a count n."""

    start: Fraction
    per: Literal["step", "episode", "visit"] | None = Field(
        None,
        description="What n counts. A visit is to the pair for α and β, and to the state for ε and the temperature. "
        "By default α counts visits, and the others count steps.",
    )


class Decay(Changing):
    """start × half_at / (half_at + n)."""

    half_at: Positive


class Linear(Changing):
    """A straight line from `start` to `end`, which it reaches at n = `over` and then keeps."""

    end: Fraction
    over: Positive


class Exponential(Changing):
    """start × factor^n, but never less than `end`."""

    factor: Annotated[Fraction, Field(gt=0)]
    end: Fraction = 0.0


# A temperature has the unit of Q, so it may exceed 1.
class TemperatureDecay(Decay):
    start: NotNegative


class TemperatureLinear(Linear):
    start: NotNegative
    end: NotNegative


class TemperatureExponential(Exponential):
    start: NotNegative
    end: NotNegative = 0.0


def _shape_of(value: Any) -> str:
    """Which form was meant, so that an error speaks of that one alone."""
    if not isinstance(value, Mapping | Spec):
        return "<constant>"
    given = dict(value)
    if "half_at" in given or given.keys().isdisjoint(("factor", "over", "end")):
        return "<decay>"
    return "<exponential>" if "factor" in given else "<linear>"


ScheduleSpec = Annotated[
    Annotated[Fraction, Tag("<constant>")]
    | Annotated[Decay, Tag("<decay>")]
    | Annotated[Linear, Tag("<linear>")]
    | Annotated[Exponential, Tag("<exponential>")],
    Discriminator(_shape_of),
]
TemperatureSpec = Annotated[
    Annotated[NotNegative, Tag("<constant>")]
    | Annotated[TemperatureDecay, Tag("<decay>")]
    | Annotated[TemperatureLinear, Tag("<linear>")]
    | Annotated[TemperatureExponential, Tag("<exponential>")],
    Discriminator(_shape_of),
]


class Shape(IntEnum):
    CONSTANT = 0
    DECAY = 1
    LINEAR = 2
    EXPONENTIAL = 3


class Per(IntEnum):
    STEP = 0
    EPISODE = 1
    VISIT = 2


class Schedule(NamedTuple):
    """A `ScheduleSpec` as compiled code reads it."""

    shape: int
    per: int
    start: float
    end: float = 0.0
    length: float = 0.0
    """The count at which a decay has halved, or at which another shape reaches its `end`."""
    factor: float = 1.0


def schedule_of(spec: float | Changing, usually_per: Per, divided_by: float = 1.0) -> Schedule:
    if not isinstance(spec, Changing):
        return Schedule(Shape.CONSTANT.value, usually_per.value, spec / divided_by)
    per, start = (Per[spec.per.upper()] if spec.per else usually_per).value, spec.start / divided_by
    if isinstance(spec, Linear):
        return Schedule(Shape.LINEAR.value, per, start, spec.end / divided_by, float(spec.over))
    if isinstance(spec, Exponential):
        end, factor = spec.end / divided_by, float(spec.factor)
        length = bisect.bisect(range(_LONGEST_RUN), False, key=lambda count: start * whole_power(factor, count) <= end)
        return Schedule(Shape.EXPONENTIAL.value, per, start, end, float(length), factor)
    assert isinstance(spec, Decay)
    return Schedule(Shape.DECAY.value, per, start, length=float(spec.half_at))


@inlined
def scheduled(schedule: Schedule, steps: int, episodes: int, visits: int) -> float:
    """The value after so many earlier steps, episodes and visits."""
    count = steps if schedule.per == Per.STEP else visits if schedule.per == Per.VISIT else episodes
    if not has_end(schedule):
        halves = schedule.shape == Shape.DECAY
        return schedule.start * schedule.length / (schedule.length + count) if halves else schedule.start
    if count >= schedule.length:
        return schedule.end
    if schedule.shape == Shape.LINEAR:
        return schedule.start + (schedule.end - schedule.start) * (count / schedule.length)
    return schedule.start * whole_power(schedule.factor, count)


@inlined
def has_end(schedule: Schedule) -> bool:
    return schedule.shape >= Shape.LINEAR


@compiled
def whole_power(base: float, exponent: int) -> float:
    """By repeated squaring, which gives the same bits on every machine. The system's pow does not."""
    power = 1.0
    while exponent:
        power *= base if exponent & 1 else 1.0
        base, exponent = base * base, exponent >> 1
    return power
