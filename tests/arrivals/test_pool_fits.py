"""The rates of a fit, and what it says of logs that depart from the model."""

import math
import re

import numpy as np
import polars as pl
import pytest

import rlengine as rl
from tests.support.arrivals import ARRIVAL_RATES, POOL, SERVICE_RATES, arrivals_log, thinned

SMALL = "time,class,service_time\n6,b,\n0,b,1\n2,a,4\n4,b,3\n"


def test_rates_by_hand():
    """Three gaps in 6 units make 4 arrivals stand for 8. One exponential time of 4 has its quantiles in closed form."""
    fit = rl.fit_pool(SMALL, servers=2, waiting=1)
    free = {"payoff": 1, "holding_cost": 0, "rejection_cost": 0}
    classes = [
        {"name": "a", "arrival_rate": 1 / 8, "service_rate": 1 / 4, **free},
        {"name": "b", "arrival_rate": 3 / 8, "service_rate": 2 / 4, **free},
    ]
    assert fit.task == {"kind": "pool", "servers": 2, "waiting": 1, "classes": classes}
    assert fit.classes[0].service_rate == pytest.approx((1 / 4, -math.log(0.975) / 4, -math.log(0.025) / 4))
    assert fit.classes[1].arrival_rate == pytest.approx((3 / 8, 0.6187 / 8, 8.7673 / 8), rel=1e-4)  # Garwood's table.


@pytest.mark.parametrize("classes", [[{"name": "b", "payoff": 5}, "a"], {"b": 5, "a": {}}])
def test_classes_give_the_order_and_the_money(classes):
    fitted = rl.fit_pool(SMALL, servers=1, classes=classes).task["classes"]
    assert [(each["name"], each["payoff"], each["arrival_rate"]) for each in fitted] == [
        ("b", 5, 3 / 8),
        ("a", 1, 1 / 8),
    ]


@pytest.mark.parametrize(
    ("file", "options", "cause"),
    [
        (SMALL, {"classes": ["a"]}, "classes: the log also has b"),
        (SMALL, {"classes": ["a", "b", "c"]}, "classes.2.name: 'c' is not among"),
        (SMALL, {"classes": ["a", "A", "b"]}, "listed twice"),
        (SMALL, {"servers": 0}, "servers: must be at least 1"),
        (SMALL.replace("2,a,4", "2,a,"), {}, "no job of the class 'a' has a service time"),
        ("time,class,service_time\n1,a,1\n1,a,2", {}, "the same time"),
    ],
)
def test_refusals(file, options, cause):
    with pytest.raises(rl.InputError, match=cause):
        rl.fit_pool(file, **{"servers": 1} | options)


def test_intervals_cover_the_truth_and_true_poisson_logs_rarely_get_a_notice():
    fits = [rl.fit_pool(arrivals_log(60 + 20 * seed, seed), **POOL, unit="hour") for seed in range(40)]
    covered = [
        estimate.low <= true <= estimate.high
        for fit in fits
        for each, *rates in zip(fit.classes, ARRIVAL_RATES, SERVICE_RATES, strict=True)
        for estimate, true in zip((each.arrival_rate, each.service_rate), rates, strict=True)
    ]
    assert 0.91 < np.mean(covered) < 0.99
    assert sum(bool(fit.notices) for fit in fits) <= 1


def daily(depth):
    return lambda time: (1 + depth * np.sin(time * np.pi / 12)) / (1 + depth)


@pytest.mark.parametrize(
    ("log", "codes"),
    [
        (arrivals_log(3000, gap_shape=0.4), ["not-poisson"]),
        (arrivals_log(3000, gap_shape=3), ["not-poisson"]),
        (arrivals_log(3000, service_shape=0.5), ["not-exponential"]),
        (arrivals_log(3000, service_shape=3), ["not-exponential"]),
        (thinned(arrivals_log(3000), daily(0.6)), ["load-varies"]),
        (thinned(arrivals_log(3000), lambda time: np.where(time < 250, 0.5, 1)), ["load-varies"]),
        (arrivals_log(3000).with_columns(pl.col("service_time") * 60), ["odd-load"]),
        (arrivals_log(3000).with_columns((pl.col("time") * 4).floor() / 4), []),
        (thinned(arrivals_log(100_000, gap_shape=1.05, service_shape=1.05), daily(0.05)), []),
    ],
    ids=["bursts", "even", "spread", "alike", "daily", "step", "minutes", "rounded", "trifles"],
)
def test_notices(log, codes):
    assert list(rl.fit_pool(log, **POOL, unit="hour").notices) == codes


@pytest.mark.parametrize(("unit", "share"), [("hour", 1), ("hour", 0.15), (None, 1)])
def test_nights_and_weekends_do_not_lower_the_rates(unit, share):
    """At 15% of the rate there are eight arrivals a day, and no single weekend is beyond chance."""
    log = thinned(arrivals_log(100_000), lambda time: share * (abs(time % 24 - 13) < 4.5) * (time % 168 < 120))
    fit = rl.fit_pool(log, **POOL, unit=unit)
    assert [each.arrival_rate.value for each in fit.classes] == pytest.approx(share * ARRIVAL_RATES, rel=0.07)
    assert list(fit.notices) == ["closed-hours"]
    assert unit is None or "from 17:30 to 08:30 on any day" in repr(fit)


def test_stray_arrivals_do_not_cut_the_night_into_pieces():
    by_day = np.arange(10)[:, None] * 24 + np.linspace(8, 17, 300)
    times = np.append(by_day, [24 + 22, 48 + 3, 72 + 19])
    fit = rl.fit_pool({"time": times, "service_time": np.full(len(times), 0.1)}, servers=4, unit="hour")
    assert re.search(r"arrives from 17:0. to 0(7:59|8:00) on any day", fit.notices["closed-hours"])
