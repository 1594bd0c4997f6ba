"""Will it hold? Against the closed form of a single server's line, and against pools that are changed by hand."""

import numpy as np
import pytest

from rlengine import InputError, exact, run_experiment, sensitivity
from rlengine.tasks.kinds.line import LineSpec
from tests.exact.pools import CLASSES, TIERS, pool


def line_gain(limit, parameter, percent):
    """`waiting-line` is M/M/1: jobs present are geometric, up to the limit."""
    factor = 1 + percent / 100
    arrivals, shares = 5 * factor if parameter == "load" else 5, factor ** np.arange(limit + 1)
    return (12 * arrivals * shares[:-1].sum() - 10 * shares @ np.arange(limit + 1)) / shares.sum()


@pytest.mark.parametrize("parameter", ["load", "service_time"])
@pytest.mark.parametrize(("limit", "tolerance"), [(2, 0.01), (3, 0.01), (3, 0.2), (2, 0)])
def test_a_line_against_its_closed_form(parameter, limit, tolerance):
    study = sensitivity("waiting-line", {"limit": limit}, parameter, tolerance=tolerance)
    gains = {percent: [line_gain(each, parameter, percent) for each in range(11)] for percent in range(-30, 31)}
    expected = [(percent, gains[percent][limit], max(gains[percent])) for percent in range(-30, 31, 10)]
    assert [(case.percent, case.gain, case.best_gain) for case in study.cases] == list(map(pytest.approx, expected))
    for found, percents in ((study.lower, range(-1, -31, -1)), (study.upper, range(1, 31))):
        failing = (at for at in percents if gains[at][limit] < (1 - tolerance) * max(gains[at]) - 1e-9)
        first = next(failing, None)
        assert (found and (found.percent, found.limits)) == (first and (first, [np.argmax(gains[first])]))


@pytest.mark.parametrize(("parameter", "scale"), [("load", (1.3, 1)), ("service_time", (1, 1 / 1.3))])
def test_a_pool_keeps_the_policy_of_today(parameter, scale):
    changed = pool(4, 2, *((arrivals * scale[0], rate * scale[1], *money) for arrivals, rate, *money in CLASSES))
    last = sensitivity(TIERS, "best-limits", parameter).cases[-1]
    assert last.gain == pytest.approx(exact.evaluate(changed, {"limits": [6, 5, 2]}).start_gain)
    assert last.best_gain == pytest.approx(exact.solve(changed).start_gain)


def test_any_other_policy_gives_way_to_the_best_of_the_changed_task():
    upper = sensitivity(TIERS, "best", spread=0.9).upper
    assert upper.limits is None
    assert upper.task["classes"][0]["arrival_rate"] == pytest.approx(1 + upper.percent / 100)
    assert upper.gain < 0.99 * upper.new_gain == pytest.approx(0.99 * exact.solve(upper.task).start_gain)


def test_a_poor_rule_should_be_changed_now():
    study = sensitivity(TIERS, "accept-all")
    assert (study.lower.percent, study.upper.limits, len(study.cases)) == (0, [6, 5, 2], 7)
    assert study.words[0].startswith("It should be changed as things are. The following rule earns 44.9239")


def test_impossible_cases_are_left_out_with_their_cause():
    study = sensitivity({"kind": "queue", "servers": 2, "release": 0.85}, "best", "service_time")
    assert list(study.missing) == ["−20%", "−30%"]
    assert "release" in study.missing["−20%"]
    assert "changes by −10% to +30%" in study.words[0]


def test_a_policy_is_not_carried_over_to_other_states(monkeypatch):
    monkeypatch.setattr(LineSpec, "scaled", lambda spec, _, factor: {"capacity": round(spec.capacity * factor)})
    study = sensitivity("waiting-line", "best")
    assert len(study.cases) == 1
    assert "its states or legal actions change" in study.missing["+10%"]


@pytest.mark.parametrize(
    ("task", "more", "message"),
    [
        ("access-control", {}, "choose from service_time"),
        ("jobs", {}, "nor has it any other"),
        (TIERS, {"spread": 30}, "spread"),
        (TIERS, {"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_questions_name_their_cause(task, more, message):
    with pytest.raises(InputError, match=message):
        sensitivity(task, "best", **more)


@pytest.mark.parametrize("parameter", ["load", "service_time"])
def test_a_sweep_takes_what_a_line_can_vary(parameter):
    results = run_experiment("waiting-line", sweep={parameter: [0.7, 1.3]}, runs=1, steps=10)
    expected = [max(line_gain(limit, parameter, percent) for limit in range(11)) for percent in (-30, 30)]
    assert [each["optimal_gain"] for each in results.summary["results"]] == pytest.approx(expected)


def test_a_sweep_takes_what_a_queue_can_vary():
    # The one server is free again after 4 steps on average, and each customer pays 8.
    queue = {"kind": "queue", "servers": 1, "release": 0.5, "classes": [{"reward": 8, "share": 1}]}
    results = run_experiment(queue, sweep={"service_time": [2]}, runs=1, steps=10)
    assert results.summary["results"][0]["optimal_gain"] == pytest.approx(2)
