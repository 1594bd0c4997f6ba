"""The share admitted, the mean wait and the busy servers, against Erlang's formulas and a simulator."""

from math import factorial

import ciw
import numpy as np
import pytest
from scipy import stats

from rlengine import exact
from tests.exact.pools import CLASSES, TIERS, pool


def service(task, policy):
    return exact.compare_policies(task, {"it": policy}, horizon=1)["it"].service


@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_erlangs_loss_formula(scale):
    classes = [(arrivals * scale, *rest) for arrivals, *rest in CLASSES]
    loads = np.array([arrivals / rate for arrivals, rate, *_ in classes])
    terms = [loads.sum() ** jobs / factorial(jobs) for jobs in range(7)]
    admitted = 1 - terms[-1] / sum(terms)
    found = service(pool(6, 0, *classes), "accept-all")
    assert found.served == pytest.approx([admitted] * 3)
    assert [found.busy, *found.busy_with] == pytest.approx(np.append(loads.sum(), loads) * admitted / 6)
    assert found.wait == [0, 0, 0]


@pytest.mark.parametrize(
    "task",
    [pool(3, 77, (4, 2, 1)), {"kind": "line", "servers": 3, "capacity": 80, "arrival_rate": 4, "service_rate": 2}],
)
def test_erlangs_delay_formula(task):
    """With a load of 2 on 3 servers, 4/9 of the jobs wait. Their mean wait is 1 / (3 × 2 − 4)."""
    found = service(task, "accept-all")
    assert [*found.served, *found.wait, found.busy] == pytest.approx([1, 4 / 9 / 2, 2 / 3])


def test_cobhams_formula_for_priorities():
    """On one server, class k waits Σ λ/μ² over (1 − σ(k−1)) (1 − σ(k)), where σ(k) is the load of the first k."""
    found, residual = service(pool(1, 30, (0.2, 2, 1), (0.2, 1, 1)), "accept-all"), 0.2 / 4 + 0.2
    assert found.wait == pytest.approx([residual / 0.9, residual / (0.9 * 0.7)])


def test_a_class_that_is_never_admitted_has_no_wait():
    found = service(TIERS, {"limits": [6, 0, 2]})
    assert (found.served[1], found.wait[1], found.busy_with[1]) == (0, None, 0)


def test_a_queue_with_many_classes_serves_as_its_gain_says():
    rewards = np.arange(1, 61)
    task = {"kind": "queue", "servers": 2, "classes": [{"reward": int(pay), "share": 1 / 60} for pay in rewards]}
    for each in exact.compare_policies(task, {"best": "best", "random": "random"}).policies:
        assert np.dot(each.service.served, rewards) / 60 == pytest.approx(each.gain)
        assert np.array(each.service.busy_with) * 2 * 0.06 == pytest.approx(np.array(each.service.served) / 60)


def simulated(limits, share, seed, until=160, warm_up=10):
    """One run of Ciw, in which a job below its limit is admitted with probability `share`."""
    names = {each["name"]: each for each in TIERS["classes"]}
    network = ciw.create_network(
        arrival_distributions={name: [ciw.dists.Exponential(each["arrival_rate"])] for name, each in names.items()},
        service_distributions={name: [ciw.dists.Exponential(each["service_rate"])] for name, each in names.items()},
        number_of_servers=[4],
        priority_classes={name: rank for rank, name in enumerate(names)},
        baulking_functions={
            name: [lambda present, limit=limit, **_: 1 - share * (present < limit)]
            for name, limit in zip(names, limits, strict=True)
        },
    )
    ciw.seed(seed)
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(until + 20)  # So that the last jobs to be counted have left.
    totals = np.zeros((3, 3))
    for job in simulation.get_all_records(only=["service"]):
        if warm_up <= job.arrival_date < until:
            totals[list(names).index(job.customer_class)] += 1, job.waiting_time, job.service_time
    return totals / (until - warm_up)


@pytest.mark.parametrize(
    ("policy", "limits", "share"), [({"limits": [6, 6, 5]}, [6, 6, 5], 1), ("random", [6] * 3, 0.5)]
)
def test_an_independent_simulator_agrees(policy, limits, share):
    found = service(TIERS, policy)
    admitted = np.array(found.served) * [each[0] for each in CLASSES]
    expected = np.column_stack([admitted, admitted * found.wait, np.array(found.busy_with) * 4])
    runs = np.array([simulated(limits, share, seed) for seed in range(12)])
    # Intervals that together hold all nine figures 99 times in 100.
    half_width = stats.t.ppf(1 - 0.005 / 9, len(runs) - 1) * stats.sem(runs)
    assert (abs(runs.mean(axis=0) - expected) < half_width).all()
    assert np.median(half_width / expected) < 0.2
