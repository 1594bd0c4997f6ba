"""The replay of a log: by hand, against Ciw, and against exact gains."""

import ciw
import numpy as np
import polars as pl
import pytest

import rlengine as rl
from rlengine.arrivals import report
from tests.support.arrivals import POOL, arrivals_log

LIMITS = {"Limits": {"limits": [6, 5, 2]}, "All": "accept-all"}


def test_by_hand():
    """One server and two places. Every day, low jobs come at 1, 2 and 4 o'clock, and high ones at 3 and 5.

    Admitting all: the first runs from 1 to 5, and the pool is full at 4. The high job of 3 o'clock overtakes, and runs
    from 5 to 6. The one of 5 o'clock takes the place that has just been freed, and runs from 6 to 8. The low job of 2
    o'clock runs from 8 to 9. They stay for 4, 3, 3 and 7 hours, so the day earns 2 × 20 + 2 × 10 − 2 × 6 − 11 − 3 = 34.
    With a limit of 1 on low jobs, the second is turned away too: 2 × 20 + 10 − 2 × 6 − 4 − 2 × 3 = 28.
    """
    day = [(1, "low", 4), (2, "low", 1), (3, "high", 1), (4, "low", 9), (5, "high", 2)]
    log = [{"time": 24 * n + time, "class": name, "service_time": took} for n in range(6) for time, name, took in day]
    money = {"high": {"payoff": 20, "holding_cost": 2}, "low": {"payoff": 10, "holding_cost": 1, "rejection_cost": 3}}
    fit = rl.fit_pool(log, servers=1, waiting=2, unit="hour", classes=money)
    replay = fit.replay({"All": "accept-all", "Strict": {"limits": [3, 1]}})
    assert (replay.periods.labels, replay.arrivals) == (["day 5", "day 6"], 10)
    assert replay["All"].earned_by_period.tolist() == [34, 34]
    assert list(replay["All"].replayed.values())[1:] == [4 / 5, (2 + 1 + 6) / 4, [1, 2 / 3], [3 / 2, 3]]
    assert (replay["Strict"].earned, replay["Strict"].limits) == (56, [3, 1])
    assert replay.difference("All", "Strict") == pytest.approx((12, 12, 12))


def test_against_ciw():
    log = arrivals_log(1500)
    replay = rl.fit_pool(log, **POOL).replay(LIMITS)
    money = {each["name"]: each for each in POOL["classes"]}
    jobs = {name: log.filter(pl.col("class") == name) for name in money}
    took = dict(log.select(pl.col("time").round(7), "service_time").rows())

    class Logged(ciw.dists.Distribution):
        def sample(self, t=None, ind=None):
            return took[round(ind.arrival_date, 7)]

    for name, limits in (("Limits", [6, 5, 2]), ("All", [6, 6, 6])):
        network = ciw.create_network(
            arrival_distributions={
                each: [ciw.dists.Sequential([*np.diff(own["time"], prepend=0).tolist(), 1e9])]
                for each, own in jobs.items()
            },
            service_distributions={each: [Logged()] for each in money},
            number_of_servers=[4],
            priority_classes={each: place for place, each in enumerate(money)},
            baulking_functions={
                each: [lambda present, limit=limit, **_: float(present >= limit)]
                for each, limit in zip(money, limits, strict=True)
            },
        )
        simulation = ciw.Simulation(network)
        simulation.simulate_until_max_time(1e6)
        records = sorted(simulation.get_all_records(), key=lambda record: record.arrival_date)[-replay.arrivals :]
        served = [record for record in records if record.record_type == "service"]
        earned = sum(
            own["payoff"] - own["holding_cost"] * (record.exit_date - record.arrival_date)
            if record.record_type == "service"
            else -own.get("rejection_cost", 0)
            for record in records
            for own in [money[record.customer_class]]
        )
        assert replay[name].earned == pytest.approx(earned)
        assert replay[name].replayed["admitted"] == len(served) / len(records)
        assert replay[name].replayed["mean_wait"] == pytest.approx(np.mean([record.waiting_time for record in served]))


def test_against_exact_gains_with_service_times_missing():
    """The gains of the true pool are from a separate implementation."""
    log = arrivals_log(150_000).with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("service_time"))
    replay = rl.fit_pool(log, **POOL, unit="hour").replay(LIMITS | {"Best": "best", "Random": "random"})
    for name, gain in {"Best": 45.094532, "Limits": 44.923905, "All": 32.407706}.items():
        assert replay[name].replayed["gain"] == pytest.approx(gain, rel=0.02)
    for each in replay.policies:
        for figure in ("gain", "admitted", "mean_wait"):
            assert each.replayed[figure] == pytest.approx(each.predicted[figure], rel=0.06)
    more = replay.difference("Limits", "All")
    assert more.low < (44.923905 - 32.407706) * replay.periods.open_times.sum() < more.high < 1.1 * more.value
    assert list(replay.notices) == ["drawn-service-times"]


def test_the_interval_of_a_difference_covers_the_truth():
    covered = 0
    for seed in range(20):
        replay = rl.fit_pool(arrivals_log(1500, seed), **POOL).replay(LIMITS)
        more = replay.difference("Limits", "All")
        covered += more.low < (44.923905 - 32.407706) * replay.periods.open_times.sum() < more.high
    assert covered >= 17


def test_held_out_days_change_the_fit_but_no_policy():
    log = arrivals_log(4000).filter(pl.col("time") < 24 * 21)
    slower = log.with_columns(pl.col("service_time") * pl.when(pl.col("time") < 24 * 14).then(1).otherwise(5))
    one, other = (rl.fit_pool(each, **POOL, unit="hour") for each in (log, slower))
    assert one.task != other.task
    first_days = rl.fit_pool(log.filter(pl.col("time") < 24 * 14), **POOL, unit="hour")
    assert one.replay().task == other.replay().task == first_days.task
    assert one.replay()["Best"].predicted == other.replay()["Best"].predicted


def test_a_learned_policy_is_noted_if_it_may_have_seen_the_held_out_part():
    fit = rl.fit_pool(arrivals_log(1000), **POOL)
    fair = rl.Run(fit.replay(LIMITS).task).step(1000)
    replay = fit.replay({"Learned": fair, "Its table": fair.agent.policy})
    assert replay["Learned"].earned == replay["Its table"].earned
    assert "other-rates" not in replay.notices
    assert "other-rates" in fit.replay({"Learned": rl.Run(fit.task)}).notices
    with pytest.raises(rl.InputError, match=r"policies\.Learned: it must be learned on a pool with 4 servers"):
        fit.replay({"Learned": rl.Run("access-control")})


def test_a_single_day_is_cut_into_stretches():
    periods = rl.fit_pool(arrivals_log(1000), **POOL, unit="minute").replay(LIMITS).periods
    assert (periods.word, periods.fitted_periods, len(periods.labels)) == ("stretch", 20, 10)


@pytest.mark.parametrize(
    ("log", "servers", "cause"),
    [
        ("time,class,service_time\n1,a,1\n2,a,1", 1, "too few arrivals"),
        ("time,class,service_time\n1,a,1\n2,a,1\n3,a,1\n4,b,1", 1, "not held out, no job of the class 'b'"),
        (arrivals_log(100), 500, "reduce the servers"),
    ],
    ids=["short", "late class", "large"],
)
def test_a_log_that_cannot_be_replayed_is_still_fitted(log, servers, cause):
    data = report(rl.fit_pool(log, servers=servers))
    assert (data["task"]["servers"], data["replay"]) == (servers, None)
    assert cause in data["notices"]["no-replay"]
