"""Logs of arrivals that are drawn from a known pool."""

import numpy as np
import polars as pl

NAMES = np.array(["Gold", "Silver", "Bronze"])
ARRIVAL_RATES, SERVICE_RATES = np.array([1, 3, 2]), np.array([1, 2, 0.5])
POOL = {
    "servers": 4,
    "waiting": 2,
    "classes": [
        {"name": "Gold", "payoff": 30, "holding_cost": 4, "rejection_cost": 10},
        {"name": "Silver", "payoff": 8, "holding_cost": 2},
        {"name": "Bronze", "payoff": 12, "holding_cost": 1},
    ],
}


def arrivals_log(count, seed=0, gap_shape=1, service_shape=1):
    """Six arrivals an hour. Gaps and service times are gamma distributed, which with a shape of 1 is exponential."""
    random = np.random.default_rng(seed)
    job_class = random.choice(3, count, p=ARRIVAL_RATES / 6)
    service = random.gamma(service_shape, 1 / service_shape, count) / SERVICE_RATES[job_class]
    time = random.gamma(gap_shape, 1 / gap_shape / 6, count).cumsum()
    return pl.DataFrame({"time": time, "class": NAMES[job_class], "service_time": service})


def thinned(log, share):
    """Keep each arrival with the probability `share(time)`, which leaves a Poisson stream with a varying rate."""
    return log.filter(np.random.default_rng(1).random(len(log)) < share(log["time"].to_numpy()))
