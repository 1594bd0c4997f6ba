"""The exact truth beside a run. Expected figures are the presets' published ones, or arithmetic."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import rlengine as rl
from rholab.cli import cli
from rlengine.evaluation.assessment import Assessment
from rlengine.evaluation.report import evaluate
from rlengine.evaluation.simulation import simulate
from tests.support.server import new_session

Q_LEARNING = {"algorithm": "q-learning"}


def codes(run):
    return {notice["code"] for notice in evaluate(run, simulated=False)["notices"]}


def test_an_untrained_table_is_a_coin_flip(client):
    session = new_session(client, "access-control", 1000)
    for key in (session["id"], session["watch_id"]):
        reply = client.get(f"/api/sessions/{key}/evaluation?step=0").json()
        assert (reply["greedy_gain"], reply["optimal_gain"]) == pytest.approx((1.698242, 2.747642), abs=1e-6)
        assert reply["simulated"]["mean"] == pytest.approx(1.698242, abs=0.01)


def test_evaluating_leaves_the_run_untouched():
    checked, left = rl.Run("access-control").step(500), rl.Run("access-control").step(500)
    evaluate(checked)
    assert rl.snapshot(checked.step(500)) == rl.snapshot(left.step(500))


@pytest.mark.parametrize(("name", "gain"), [("access-control", 1.698242), ("two-traps", 3.5), ("jobs", 13 / 6)])
def test_the_simulations_interval_usually_holds_the_gain(name, gain):
    task = rl.load_task(name)
    checks = [simulate(task, np.ones(task.table.pair_count, bool), seed) for seed in range(10)]
    assert sum(check["low"] <= gain <= check["high"] for check in checks) >= 8
    assert all(check["high"] - check["low"] < 0.1 * gain for check in checks)


def test_the_interval_holds_the_gain_of_a_periodic_chain():
    check = evaluate(rl.Run("maze", Q_LEARNING).step(300_000))["simulated"]
    assert check["low"] <= 1 / 14 <= check["high"] < check["low"] + 1e-3


def test_the_simulation_shares_a_tie_among_thousands_of_actions_evenly():
    rows = [{"state": "s", "action": str(number), "next_state": "s", "reward": number % 4} for number in range(10_000)]
    task = rl.load_task({"kind": "table", "rows": rows})
    check = simulate(task, np.arange(10_000) % 2 == 1)
    assert check["low"] <= (1 + 3) / 2 <= check["high"]


def test_sarsa_is_judged_by_the_value_of_an_episode():
    evaluation = evaluate(rl.Run("maze", {"algorithm": "sarsa", "gamma": 0.9, "terminal_value": 5}), simulated=False)
    assert evaluation["optimal_value"] == pytest.approx(0.9**13 + 5 * 0.9**14)


def test_the_exact_answers_follow_the_task_in_force():
    run = rl.Run("near-far").step(10).edit(task={"step_reward": -1}).step(10)
    gains = [evaluate(run, step, simulated=False)["optimal_gain"] for step in (9, 10, 20)]
    assert gains == pytest.approx([1.25, 0.25, 0.25])


def test_q_learning_gets_its_distance_and_its_values():
    start, learned = (
        evaluate(rl.Run("cliff", {"epsilon": 1}).step(steps), simulated=False) for steps in (0, 2_000_000)
    )
    assert start["q_distance"] == pytest.approx(113)  # Into the cliff, and then the best path from the start.
    assert (learned["greedy_value"], learned["optimal_value"]) == pytest.approx((-13, -13))
    assert learned["q_distance"] < 1e-6


def test_a_policy_that_never_finishes_has_no_value_at_gamma_1():
    run = rl.Run("cliff", {"initial_q": {"3,0": {"left": 1}}})
    assert evaluate(run, simulated=False)["greedy_value"] is None


@pytest.mark.parametrize("algorithm", ["r-learning", "differential-q", "rvi-q", "centered-q"])
def test_relative_values_are_compared_up_to_their_offset(algorithm):
    task = {"kind": "grid", "map": ["S..", "..G"]}
    run = rl.Run(task, {"algorithm": algorithm, "epsilon": 1}).step(200_000).edit(add_to_q=100)
    assert Assessment(run.agent).q_distance < 1e-6
    run.edit(q={"0,0": {"up": run.q[0, 0] + 5}})
    assert Assessment(run.agent).q_distance > 4


@pytest.mark.parametrize(
    ("code", "task", "learner", "steps", "other_task", "other_learner"),
    [
        ("multichain", "two-traps", {}, 1000, "two-cycles", {}),
        ("hardly_tried", "forest", {"epsilon": 0}, 5000, "forest", {"epsilon": 1}),
        ("no_reason_to_finish", "cliff", "r-learning", 10, "maze", {}),
        ("no_reason_to_finish", "windy", "differential-q", 10, "windy", Q_LEARNING),
        ("never_ends", "cliff", {"alpha": 0, "initial_q": {"3,0": {"left": 1}}}, 0, "cliff", {}),
        ("per_decision", "jobs", {"clock": "decision"}, 10, "forest", {"clock": "decision"}),
        (
            "discount_prefers_lower_gain",
            "near-far",
            Q_LEARNING | {"gamma": 0.9},
            0,
            "near-far",
            Q_LEARNING | {"gamma": 0.94},
        ),
        ("drift", "two-cycles", Q_LEARNING | {"gamma": 1, "alpha": 0.1}, 50_000, "two-cycles", {"alpha": 0.1}),
        ("drift", "access-control", {"alpha": 0.1, "beta": 0.01}, 2_000_000, "access-control", {}),
        ("rho_far", "access-control", {"alpha": 0.1, "beta": 0.01}, 2_000_000, "access-control", {}),
        ("rho_far", "jobs", {"beta": 0}, 1000, "jobs", {"clock": "decision"}),
        ("diverged", "jobs", {"alpha": 1, "beta": 1, "epsilon": 1, "gate": "none"}, 100_000, "jobs", {}),
    ],
)
def test_a_notice_is_given_where_it_is_true_and_not_next_door(code, task, learner, steps, other_task, other_learner):
    assert code in codes(rl.Run(task, learner).step(steps))
    assert code not in codes(rl.Run(other_task, other_learner).step(steps))


def test_a_run_that_has_learned_gets_no_notice_even_after_a_shift():
    assert codes(rl.Run("forest", {"epsilon": 0.5}).step(200_000).edit(add_to_q=1000).step(200_000)) == set()


def test_the_critical_gamma_is_named():
    notices = evaluate(rl.Run("near-far", Q_LEARNING | {"gamma": 0.9}), simulated=False)["notices"]
    assert "earns 1, not 1.25" in notices[0]["text"]
    assert "0.932136" in notices[0]["text"]


def test_a_critical_gamma_of_zero_is_one_too():
    moves = (("S", "stay", "S", 0), ("S", "go", "T", 0), ("T", "back", "S", 1))
    rows = [dict(zip(("state", "action", "next_state", "reward"), move, strict=True)) for move in moves]
    notices = evaluate(rl.Run({"kind": "table", "rows": rows}, Q_LEARNING | {"gamma": 0}), simulated=False)["notices"]
    assert "Above γ = 0 the two agree" in notices[0]["text"]


def test_rounding_is_not_far_from_a_gain_of_zero():
    rows = [
        {"state": "a", "action": "go", "next_state": "b", "reward": 1, "duration": 2},
        {"state": "b", "action": "go", "next_state": "a", "reward": -1},
    ]
    assert "rho_far" not in codes(rl.Run({"kind": "table", "rows": rows}, {"clock": "decision"}).step(100_000))


def test_very_short_steps_are_named_as_the_cause_and_the_advice_works():
    line = {"kind": "line", "servers": 8, "capacity": 30, "arrival_rate": 120, "service_rate": 14}
    line |= {"payoff": 0.05, "holding_cost": 0.2}
    texts = [
        notice["text"]
        for notice in evaluate(rl.Run(line, {"time_scale": 1}).step(1_000_000), simulated=False)["notices"]
    ]
    assert any("try a β about 200 times as large" in text for text in texts)
    assert "rho_far" not in codes(rl.Run(line, {"time_scale": 0.005}).step(1_000_000))
    stuck = evaluate(rl.Run(line, {"initial_rho": 1000}).step(10), simulated=False)["notices"]
    assert [notice["text"].endswith("really earns.") for notice in stuck if notice["code"] == "rho_far"] == [True]
    assert "rho_far" not in codes(rl.Run(line, {"beta": {"start": 1, "half_at": 1000}}).step(1_000_000))


def test_states_that_cannot_be_reached_do_not_count_as_wrong():
    assert not Assessment(rl.Run("windy", {"epsilon": 1, "alpha": 1}).step(3_000_000).agent).differs.any()


def test_the_run_command_gives_what_rest_gives(client):
    arguments = ["run", "forest", "-n", "5000", "--seed", "3", "-l", "differential-q,alpha=0.2/50"]
    printed = json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout)
    learner = {"algorithm": "differential-q", "alpha": {"start": 0.2, "half_at": 50}}
    session = new_session(client, "forest", 5000, learner=learner, seed=3)
    assert printed["q"] == client.get(f"/api/sessions/{session['id']}").json()["q"]
    assert printed["evaluation"]["optimal_gain"] == pytest.approx(3.24)
    assert "3.240000" in CliRunner().invoke(cli, arguments).stdout


def test_the_run_command_names_what_is_wrong():
    result = CliRunner().invoke(cli, ["run", "forest", "-l", "gamma=0.5"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "learner.gamma: r-learning has no such setting" in result.stderr


def test_a_frame_of_a_new_task_does_not_wait_for_the_solver(client):
    page = f"/sessions/{new_session(client, {'kind': 'grid', 'map': ['S...G'], 'title': 'unsolved'})['id']}"
    assert "Working out the exact answers" in client.post(f"{page}/steps").text
    assert client.get(f"{page}/truth").status_code == 204
    assert '<dd class="ink-muted">0.250</dd>' in client.get(f"{page}/frame").text  # 1 in four steps.
