"""A pool's rates as a log gives them, and the rest of the pool as its owner does."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.special import gammaincinv

from rlengine.arrivals.log import ArrivalLog, class_key
from rlengine.inputs import Count, InputError, Name, Number, Spec, Whole, inside, listing
from rlengine.tasks.kinds.pool import MOST_CLASSES, Cost, PoolSpec

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A figure with the ends of its 95% interval."""

    value: float
    low: float
    high: float


class ClassMoney(Spec):
    name: Name
    payoff: Number = Field(1.0, description="For each admitted job.")
    holding_cost: Cost = Field(0.0, description="For each job present, per unit of time.")
    rejection_cost: Cost = Field(0.0, description="For each job turned away.")


def _as_list(classes: Any) -> Any:
    """A class may be just its name, and the classes may be `{name: money}` or `{name: payoff}`."""
    if isinstance(classes, Mapping):
        return [
            {"name": name, **(money if isinstance(money, Mapping) else {"payoff": money})}
            for name, money in classes.items()
        ]
    if isinstance(classes, list | tuple):
        return [{"name": each} if isinstance(each, str) else each for each in classes]
    return classes


class PoolOptions(Spec):
    """What a log cannot say about its pool."""

    servers: Count
    waiting: Whole = 0
    classes: Annotated[
        Annotated[list[ClassMoney], Field(max_length=MOST_CLASSES, fail_fast=True)] | None, BeforeValidator(_as_list)
    ] = None


class FittedClass(NamedTuple):
    name: str
    arrivals: int
    service_times: int
    """How many of the arrivals have one."""
    arrival_rate: Estimate
    service_rate: Estimate


def money_of_classes(log: ArrivalLog, given: list[ClassMoney] | None) -> list[ClassMoney]:
    """Return the classes in the order in which they are served. Those that are given must be the log's own."""
    if given is None:
        return [ClassMoney(name=name) for name in log.classes]
    logged, named = _keys(log.classes), _keys([each.name for each in given])
    for number, (key, each) in enumerate(zip(named, given, strict=True)):
        if key not in logged or key in named[:number]:
            cause = "is listed twice" if key in logged else f"is not among the log's classes, {listing(log.classes)}"
            raise InputError(f"classes.{number}.name", f"{each.name!r} {cause}")
    if left_out := [name for name, key in zip(log.classes, logged, strict=True) if key not in named]:
        raise InputError("classes", f"the log also has {listing(left_out)}; list every class")
    return given


def in_order_of(log: ArrivalLog, money: list[ClassMoney]) -> ArrivalLog:
    """Return the log with its classes numbered and spelt as in `money`."""
    names = tuple(each.name for each in money)
    numbers = np.array([_keys(names).index(key) for key in _keys(log.classes)])
    return replace(log, classes=names, job_class=numbers[log.job_class])


def _keys(names: Iterable[str]) -> list[str]:
    return list(map(class_key, names))


def fit_classes(log: ArrivalLog) -> list[FittedClass]:
    """Estimate each rate as a count over a time. The intervals are exact if the model holds."""
    if not log.exposure > 0:
        raise InputError("file", "all its arrivals have the same time, so it shows no rate")
    fitted = []
    for number, name in enumerate(log.classes):
        times = log.service_time[log.job_class == number]
        known = times[~np.isnan(times)]
        if not known.sum() > 0:
            raise InputError("file", f"no job of the class {name!r} has a service time above 0, so it shows no rate")
        arrival_rate, service_rate = _rate(len(times), log.exposure, 1), _rate(len(known), float(known.sum()), 0)
        fitted.append(FittedClass(name, len(times), len(known), arrival_rate, service_rate))
    return fitted


def _rate(count: int, time: float, under_way: int) -> Estimate:
    """A count in a fixed time leaves one event `under_way` (Garwood, 1936). A sum of whole services leaves none."""
    tail = (1 - CONFIDENCE) / 2
    return Estimate(
        count / time, float(gammaincinv(count, tail)) / time, float(gammaincinv(count + under_way, 1 - tail)) / time
    )


def pool_spec(options: PoolOptions, money: list[ClassMoney], fitted: list[FittedClass]) -> dict[str, Any]:
    classes = [
        dict(given) | {"arrival_rate": rates.arrival_rate.value, "service_rate": rates.service_rate.value}
        for given, rates in zip(money, fitted, strict=True)
    ]
    with inside("task"):
        spec = PoolSpec.model_validate({"servers": options.servers, "waiting": options.waiting, "classes": classes})
    return spec.model_dump(include={"kind", "servers", "waiting", "classes"})
