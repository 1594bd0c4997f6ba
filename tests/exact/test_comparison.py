import numpy as np
import pytest
from scipy.linalg import expm

from rlengine import InputError, exact, load_task


def test_admission_limits_earn_what_the_formulas_say():
    """With equal rates, each of the limit + 1 levels is as likely as any other."""
    compared = exact.compare_policies("waiting-line", {str(limit): {"limit": limit} for limit in range(1, 5)})
    assert [each.gain for each in compared.policies] == pytest.approx([25, 30, 30, 28])
    for limit, each in enumerate(compared.policies, 1):
        assert [*each.service.served, each.service.busy] == pytest.approx([limit / (limit + 1)] * 2)


@pytest.mark.parametrize("limit", [2, 3])
def test_a_line_s_curves_are_those_of_its_generator(limit):
    generator = np.zeros((12, 12))
    for jobs in range(11):
        generator[jobs, jobs + 1], generator[jobs, jobs - 1] = 5 * (jobs < limit), 5 * (jobs > 0)
        generator[jobs, jobs] = -generator[jobs].sum()
        generator[jobs, 11] = 60 * (jobs < limit) - 10 * jobs
    compared = exact.compare_policies("waiting-line", {"it": {"limit": limit}})
    expected = np.array([expm(generator * time)[[0, 10], 11] for time in compared.times[::20]])
    assert compared["it"].from_start[::20] == pytest.approx(expected[:, 0], abs=1e-9)
    assert compared["it"].from_state[::20] == pytest.approx(expected[:, 1], abs=1e-9)


def test_a_queue_s_figures_agree_with_each_other():
    policies = {"all": "accept-all", "coin": "random", "picky": {"thresholds": [None, 4, 1, 1]}}
    compared = exact.compare_policies("access-control", policies)
    assert compared.state == "0 free, class 1"
    assert [each.gain for each in compared.policies] == pytest.approx([2.181413, 1.698242, 2.747642], abs=5e-7)
    for each in compared.policies:
        taken = np.array(each.service.served) / 4
        assert taken @ [1, 2, 4, 8] == pytest.approx(each.gain)
        assert each.service.busy * 10 * 0.06 == pytest.approx(taken.sum())  # As many leave as come.


def test_curves_count_whole_steps_and_go_on_after_an_end():
    curve = exact.cumulative_reward("two-cycles", {"start": "burst"}, 5)
    assert (curve.times.tolist(), curve.rewards.tolist()) == ([0, 1, 2, 3, 4, 5], [0, 9, 9, 9, 18, 18])
    curve = exact.cumulative_reward("maze", exact.solve("maze").policy, 50)
    assert curve.rewards == pytest.approx(curve.times // 14)


@pytest.mark.parametrize(
    ("task", "more", "message"),
    [
        ("maze", {"policies": {"a": "accept-all"}}, "policies.a: accept-all is for"),
        ("maze", {"policies": {"a": {"limit": 1}}}, "policies.a.limit"),
        ("maze", {"policies": {"a": {"gamma": 0.5, "limit": 1}}}, "exactly one"),
        ("maze", {"policies": {}}, "policies: give from 1"),
        ("maze", {"horizon": 1e12}, "horizon: .* at most"),
        ("maze", {"state": "nowhere"}, "state: no state 'nowhere'"),
        ("access-control", {"policies": {"a": {"thresholds": [1]}}}, "each of the 4 classes"),
        ("forest", {"policies": {"a": {"actions": {"young": ["cut"]}}}}, "no action for state 'grown'"),
    ],
)
def test_bad_comparisons_name_their_cause(task, more, message):
    with pytest.raises(InputError, match=message):
        exact.compare_policies(load_task(task), **more)


def test_a_random_policy_over_six_actions_has_a_total_for_each_whole_step():
    """Six sixths add up to a hair less than 1."""
    rows = [{"state": "s", "action": reward, "next_state": "s", "reward": reward} for reward in range(6)]
    compared = exact.compare_policies({"kind": "table", "rows": rows}, {"random": "random"}, horizon=30)
    assert compared["random"].from_start == pytest.approx(2.5 * np.arange(31))


def test_policies_of_one_gain_are_told_apart_by_their_episodes(client):
    """Along the cliff's edge it is one step up, eleven to the right and one down, at −1 each."""
    policies = {"edge": {"gamma": 0.9}, "up": {"actions": {state: ["up"] for state in load_task("cliff").table.states}}}
    edge, up = client.post("/api/policy-comparisons", json={"task": "cliff", "policies": policies}).json()["policies"]
    assert [edge["gain"], up["gain"]] == pytest.approx([-1, -1])
    assert edge["episode"] == pytest.approx({"steps": 13, "total_reward": -13})
    assert up["episode"] == {"steps": None, "total_reward": None}
    assert '>13.0</td><td data-heading="return per episode">−13.000</td>' in client.get("/policies?task=cliff").text
    assert exact.compare_policies("forest")["Best"].episode is None


def test_a_refused_threshold_is_named_by_its_label(client):
    detail = client.get("/policies?sent=true&class-3=x").json()["detail"]
    assert detail == "thresholds: “pays 4” must be a whole number"


@pytest.mark.parametrize("duration", [1, 7])
def test_an_episodes_return_does_not_depend_on_its_duration(duration):
    """Each step pays 3 and ends the episode with probability 1/4, so there are 4 steps on average."""
    step = {"state": "s", "action": "a", "next_state": "s", "reward": 3, "duration": duration}
    rows = [step | {"probability": 0.75}, step | {"probability": 0.25, "terminated": True}]
    compared = exact.compare_policies({"kind": "table", "rows": rows}, {"only": "random"})
    assert compared["only"].episode == pytest.approx({"steps": 4, "total_reward": 12})


def test_a_long_curve_rises_at_the_gain():
    curve = exact.cumulative_reward("waiting-line", {"limit": 3}, 20_000)
    assert np.diff(curve.rewards)[1:] / np.diff(curve.times)[1:] == pytest.approx(30)
