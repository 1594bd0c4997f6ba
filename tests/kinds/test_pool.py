"""The kind `pool`. Expected figures come from a separate implementation, from `line` and from Erlang's formula."""

import math
import re
from itertools import product

import pytest

import rlengine as rl
from rlengine import exact
from rlengine.tasks.kind import Size
from tests.support.tasks import pool

PRESET_GAIN = 45.094532


def admitting_all(task):
    return exact.evaluate(task.table, task.spec.rule_policy(task.table, "accept-all")).start_gain


def outcomes(task, state, action):
    table = task.table
    pair = table.pair_number(state, action)
    return {row.pop("next_state"): row for row in table.rows(slice(*table.row_start[pair : pair + 2]))}


def test_the_preset_has_the_known_gains():
    task = rl.load_task("server-pool")
    assert exact.solve(task).start_gain == pytest.approx(PRESET_GAIN, abs=1e-6)
    assert admitting_all(task) == pytest.approx(32.407706, abs=1e-6)


@pytest.mark.parametrize(("servers", "waiting"), [(1, 0), (1, 9), (3, 0), (3, 4)])
def test_one_class_earns_what_the_same_line_does(servers, waiting):
    job = {"arrival_rate": 7, "service_rate": 2.5, "payoff": 12, "holding_cost": 10}
    line = rl.load_task({"kind": "line", "servers": servers, "capacity": servers + waiting, **job})
    task = rl.load_task({"kind": "pool", "servers": servers, "waiting": waiting, "classes": [{"name": "A", **job}]})
    assert exact.solve(task).start_gain == pytest.approx(exact.solve(line).start_gain)
    assert admitting_all(task) == pytest.approx(admitting_all(line))


@pytest.mark.parametrize("servers", [1, 2, 7])
def test_without_waiting_places_each_class_is_lost_as_erlang_says(servers):
    task = rl.load_task(pool(servers, 0, classes=4))
    classes = task.spec.classes
    load = sum(each.arrival_rate / each.service_rate for each in classes)
    terms = [load**busy / math.factorial(busy) for busy in range(servers + 1)]
    lost = terms[-1] / sum(terms)
    earned = sum(
        each.arrival_rate
        * ((1 - lost) * (each.payoff - each.holding_cost / each.service_rate) - lost * each.rejection_cost)
        for each in classes
    )
    assert admitting_all(task) == pytest.approx(earned)


def test_a_step_by_hand_in_which_a_freed_server_takes_the_first_class_that_waits():
    task = rl.load_task("server-pool")
    rows = outcomes(task, "Silver arrives, serving 1/0/3, waiting 0/0/1", "admit")
    # The pool is now full. Gold leaves at rate 1 and Bronze at 1.5; holding costs 10, and losing Gold another 10.
    assert {state: row["probability"] for state, row in rows.items()} == {
        "no arrival, serving 0/1/3, waiting 0/0/1": 0.4,
        "no arrival, serving 1/1/2, waiting 0/0/1": 0.6,
    }
    assert {(row["reward"], row["duration"]) for row in rows.values()} == {(8 - 20 / 2.5, 0.4)}


@pytest.mark.parametrize(("servers", "waiting", "classes"), [(1, 0, 1), (1, 3, 4), (3, 0, 3), (2, 2, 2), (5, 1, 1)])
def test_the_states_are_all_that_can_be_and_are_counted_beforehand(servers, waiting, classes):
    task = rl.load_task(pool(servers, waiting, classes))
    expected = [
        (arriving, serving, queued)
        for serving in product(range(servers + 1), repeat=classes)
        for queued in product(range(waiting + 1), repeat=classes)
        for arriving in range(-1, classes if sum(serving + queued) < servers + waiting else 0)
        if sum(serving) <= servers and sum(queued) <= (waiting if sum(serving) == servers else 0)
    ]
    states, size = task.spec.states, task.spec.size()
    built = zip(states.arriving, map(tuple, states.in_service), map(tuple, states.waiting), strict=True)
    assert sorted(built) == sorted(expected)
    assert size.states == len(set(task.table.states)) == len(expected)
    assert size.rows / 2 <= len(task.table.reward) <= size.rows


def test_a_state_can_be_typed_as_pages_show_it():
    task = rl.load_task("server-pool")
    for typed, name in {
        "no arrival, pool empty": "no arrival, serving 0/0/0, waiting 0/0/0",
        "gold arrives,serving 1 silver + 3 bronze,waiting 1 gold": "Gold arrives, serving 0/1/3, waiting 1/0/0",
    }.items():
        assert task.table.states[task.table.state_number(typed)] == name
    assert task.table.state_numbers([task.label(state) for state in range(410)]).tolist() == list(range(410))


def test_a_pool_past_the_limits_is_told_the_most_that_fits():
    limit, given = Size(2000, 10**6), {"servers": 7, "waiting": 3, "classes": 3}
    with pytest.raises(rl.InputError, match="it would have 2,136 states, and the limit is 2,000") as refusal:
        rl.load_task(pool(**given), limit)
    advice = re.findall(r"the (\w+)(?: places)? from \d+ to (\d+)", str(refusal.value))
    assert {name for name, _ in advice} == given.keys()
    for name, most in advice:
        assert len(rl.load_task(pool(**given | {name: int(most)}), limit).table.states) <= 2000
        assert len(rl.load_task(pool(**given | {name: int(most) + 1})).table.states) > 2000


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (pool(10**15, 10**15, 4), "countless states.*reduce the waiting places to 0 and the servers to 20$"),
        (pool(2, -1, 1), "task.waiting: must be at least 0"),
        (pool(2, 0, 0), "task.classes: must have 1 or more items"),
        ({"kind": "pool", "classes": pool(1, 0, 1)["classes"] * 2}, "task.classes: two classes are named 'Job 1'"),
        ({"kind": "pool", "classes": [pool(1, 0, 1)["classes"][0] | {"service_rate": 1e308}]}, "overflows"),
    ],
)
def test_refusals(spec, message):
    with pytest.raises(rl.InputError, match=message):
        rl.load_task(spec)


def share_of_the_best(run, best=PRESET_GAIN):
    return exact.evaluate(run.task.table, run.agent.policy).start_gain / best


def test_the_recommended_settings_come_within_one_percent_in_half_a_million_steps():
    assert min(share_of_the_best(rl.Run("server-pool", seed=seed).step(500_000)) for seed in range(5)) > 0.99


@pytest.mark.parametrize("algorithm", rl.ALGORITHMS)
def test_every_learner_does_far_better_than_admitting_all(algorithm):
    assert share_of_the_best(rl.Run("server-pool", algorithm).step(2_000_000)) > 0.9  # Admitting all gets 0.72.


def test_the_default_learner_suits_another_unit_of_time():
    spec = rl.load_task("server-pool").spec.as_json()
    rates = ("arrival_rate", "service_rate", "holding_cost")
    per_second = [each | {name: each[name] / 3600 for name in rates} for each in spec["classes"]]
    run = rl.Run(spec | {"classes": per_second}).step(1_000_000)
    assert share_of_the_best(run, PRESET_GAIN / 3600) > 0.99
    assert run.agent.rho == pytest.approx(PRESET_GAIN / 3600, rel=0.02)


def test_a_sweep_sets_a_classs_numbers_and_scales_all_rates():
    def best_gains(sweep):
        results = rl.run_experiment(pool(1, 0, 1), runs=1, steps=10, sweep=sweep)
        return [each["optimal_gain"] for each in results.summary["results"]]

    # One job takes a cycle of 1/λ + 1/μ, in which it pays 8 less 0.3/μ.
    def gain(arrival_rate, service_rate):
        return pytest.approx((8 - 0.3 / service_rate) / (1 / arrival_rate + 1 / service_rate))

    assert best_gains({"load": [1, 3], "class_1_arrival_rate": [5]}) == [gain(5, 2), gain(15, 2)]
    assert best_gains({"service_time": [4], "class_1_arrival_rate": [1]}) == [gain(1, 0.5)]
    with pytest.raises(rl.InputError, match=r"sweep\.service_time: the value 0 must be greater than 0"):
        best_gains({"service_time": [0]})
    with pytest.raises(rl.InputError, match=r"sweep\.class_2_payoff: neither the task nor a learner has"):
        best_gains({"class_2_payoff": [1]})


def test_a_dial_turns_during_a_run_and_the_page_offers_the_pools_own_numbers_to_sweep(client):
    session = client.post("/api/sessions", json={"task": "server-pool"}).json()["id"]
    assert "payoff (Silver) 8 → 9" in client.post(f"/sessions/{session}/edits", data={"dial.7": "9"}).text
    form = client.get("/experiments", params={"session": session}).text
    offered = [f'value="{name}"' in form for name in ("class_3_payoff", "class_4_payoff", "slip")]
    assert offered == [True, False, False]
