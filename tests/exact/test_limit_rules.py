"""Limit rules: what they earn, the search for the best one, and its words."""

from itertools import product

import numpy as np
import pytest
from typer.testing import CliRunner

from rholab.cli import cli
from rlengine import InputError, Run, exact, greedy, load_task
from rlengine.tasks import limit_search
from tests.exact.pools import TIERS, pool


def test_the_figures_of_a_separate_implementation():
    policies = {"all": "accept-all", "a": {"limits": [5, 6, 3]}, "b": {"limits": [6, 5, 2]}, "c": "best-limits"}
    compared = exact.compare_policies(TIERS, policies)
    gains = [compared.best_gain, *(each.gain for each in compared.policies)]
    assert gains == pytest.approx([45.094532, 32.407706, 40.132813, 44.923905, 44.923905], abs=1e-6)
    assert compared.as_dict()["best_limits"]["cost"] == pytest.approx(45.094532 - 44.923905, abs=2e-6)
    assert str(compared.best_limits).splitlines() == [
        "Admit Gold whenever there is room.",
        "Admit Silver while fewer than 5 jobs are present.",
        "Admit Bronze while fewer than 2 jobs are present.",
        "This rule earns 44.9239, which is 0.171 (0.38%) less than the best policy. No other limit rule earns more.",
    ]


def test_a_result_stands_for_its_policy():
    run = Run(TIERS).step(1000)
    results = {"rule": exact.best_limit_rule(TIERS), "best": exact.solve(TIERS), "run": run, "agent": run.agent}
    learned = exact.evaluate(TIERS, greedy(TIERS, run.q)).start_gain
    gains = [each.gain for each in exact.compare_policies(TIERS, results).policies]
    assert gains == pytest.approx([44.923905, 45.094532, learned, learned], abs=1e-6)
    for result in (run, results["best"]):
        with pytest.raises(InputError, match="policy: it was found on a task with other states"):
            exact.evaluate(TIERS | {"classes": TIERS["classes"][::-1]}, result)


def test_the_command_prints_a_pools_rule_and_little_else():
    lines = CliRunner().invoke(cli, ["solve", "server-pool", "--no-critical-gamma"]).stdout.splitlines()
    assert "Admit Bronze while fewer than 2 jobs are present." in lines
    assert len(lines) < 50


def test_every_function_takes_a_policy_by_name():
    task = load_task(TIERS)
    assert exact.evaluate(task, "best-limits").start_gain == pytest.approx(44.923905)
    assert exact.gain(task.table, {"limits": [5, 6, 3]})[0] == pytest.approx(40.132813)
    assert exact.start_gains(task, ["accept-all", "best"]) == pytest.approx([32.407706, 45.094532])
    assert exact.cumulative_reward(task, {"limits": [0, 0, 0]}, 1000).rewards[-1] == pytest.approx(-10_000, rel=1e-3)
    assert exact.episode_steps("maze", "best") == pytest.approx(14)
    with pytest.raises(InputError, match=r"policy\.limits: give one for each of the 3 classes, not 2"):
        exact.evaluate(task, {"limits": [1, 2]})
    with pytest.raises(InputError, match="only a task that admits"):
        exact.best_limit_rule("maze")


def random_pool(random):
    """Rates may lie a million apart. Payoffs go by the service time, so that it is rarely plain whom to admit."""
    classes, spread = random.integers(2, 4), random.choice([0.7, 0.7, 1, 3])
    service_rate = 10 ** random.uniform(-spread, spread, classes)
    arrival_rate = service_rate * 10 ** random.uniform(-spread / 2, spread / 2, classes)
    payoff = random.uniform(-1, 20, classes) / service_rate
    costs = random.uniform(0, 3, (classes, 2)) * (random.random((classes, 2)) < 0.8)
    numbers = np.column_stack([arrival_rate, service_rate, payoff, costs]).tolist()
    return pool(int(random.integers(2, 4)), int(random.integers(0, 5 - classes)), *numbers)


def test_the_search_finds_what_brute_force_finds():
    random, searched = np.random.default_rng(0), 0
    for _ in range(30):
        task = load_task(random_pool(random))
        rules = product(range(task.spec.capacity + 1), repeat=len(task.spec.classes))
        most = exact.start_gains(task, [{"limits": list(limits)} for limits in rules]).max()
        rule = exact.best_limit_rule(task)
        assert rule.is_proved
        assert rule.gain == pytest.approx(most, rel=1e-9)
        from_afar = task.spec.search_limits([0] * len(task.spec.classes))
        assert exact.evaluate(task, {"limits": from_afar.limits}).start_gain == pytest.approx(most, rel=1e-7)
        searched += rule.cost > 0
    assert searched >= 5


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(limit_search, "MOST_WORK", 30_000)
    rule = exact.best_limit_rule(TIERS)
    assert not rule.as_dict()["is_proved"]
    assert "too large to rule out every other limit rule" in str(rule)


@pytest.mark.parametrize(
    ("task", "limits", "gain", "first_sentence"),
    [
        ("waiting-line", [2], 30, "Admit a job while fewer than 2 jobs are present."),
        ({"kind": "line", "payoff": 1}, [0], 0, "Never admit a job."),
        ("access-control", [0, 7, 10, 10], 2.747642, "Never admit class 1."),
    ],
)
def test_in_a_line_or_a_queue_a_limit_rule_costs_nothing(task, limits, gain, first_sentence):
    rule = exact.best_limit_rule(task)
    assert (rule.limits, rule.cost, rule.is_proved, rule.words[0]) == (limits, 0, True, first_sentence)
    assert exact.evaluate(task, {"limits": limits}).start_gain == pytest.approx(gain)
