"""When an offline ρ is in doubt. The task is small enough to solve by hand.

In A, `wait` pays 1 and stays, and `go` pays 0 and leads to B. In B, `back` pays 8 and leads to A. With steps of length
1 the best gain is 8 / 2 = 4. Choosing evenly in A earns (0.5 + 4) / 1.5 = 3.
"""

import io
import warnings

import numpy as np
import polars as pl
import pytest

import rlengine as rl
from rholab.display.traces import CheckView

OUTCOMES = {("A", "wait"): (1, "A"), ("A", "go"): (0, "B"), ("B", "back"): (8, "A")}
ROWS = [{"state": s, "action": a, "reward": r, "next_state": to} for (s, a), (r, to) in OUTCOMES.items()]
TASK = {"kind": "table", "rows": ROWS}


def log_of(going, count=3000, **changed):
    rows, state = [], "A"
    for draw in np.random.default_rng(0).random(count):
        rows.append(ROWS[2 if state == "B" else int(draw < going)] | changed)
        state = rows[-1]["next_state"]
    return rows


def doubts(log, learner, task=None):
    return dict(rl.check_log(log, learner, task).learned.doubts)


@pytest.mark.parametrize("algorithm", ["r-learning", "differential-q", "rvi-q"])
def test_a_sound_rho_raises_no_doubt(algorithm):
    with warnings.catch_warnings(action="error"):
        learned = rl.learn_from(log_of(0.5), algorithm, TASK, passes=5)
    assert learned.rho == pytest.approx(4, abs=0.1)
    assert learned.doubts == ()


def test_a_learner_without_a_rho_raises_none():
    assert doubts(log_of(0.5), "q-learning") == {}


def test_an_untried_pair_that_stays_greedy_lifts_rho_past_the_best_gain():
    """Without the task, every action is legal in B, and those that are never tried keep their high initial Q."""
    learner = {"alpha": 0.1, "beta": 0.01, "initial_q": {"B": {"wait": 1000}}}
    with pytest.warns(UserWarning, match=r"Do not trust ρ = .* no policy earns more than 4\."):
        learned = rl.learn_from(log_of(0.5), learner)
    assert learned.rho > 8
    assert "(B: wait)" in dict(learned.doubts)["rho-untried"]


@pytest.mark.parametrize("task", [TASK, None])
def test_a_rho_a_little_above_the_best_gain(task):
    found = doubts(log_of(0.5), {"initial_rho": 4.2, "beta": 1e-9}, task)
    assert found["rho-off"].endswith("no policy earns more than 4.")


def test_the_best_gain_is_per_unit_of_time():
    found = doubts(log_of(0.5, duration=4), "differential-sarsa")
    assert "the best policy earns at least 1." in found["rho-off"]


def test_an_on_policy_rho_is_the_behaviours():
    found = doubts(log_of(0.5, 20_000), "differential-sarsa", TASK)
    assert found["rho-off"].endswith("On this task the best policy earns at least 4.")
    assert float(found["rho-rule"].split()[-1].rstrip(".")) == pytest.approx(3, abs=0.05)


def test_a_rho_that_is_still_on_its_way():
    found = doubts(log_of(0.5, 400), {"algorithm": "differential-q", "alpha": 0.1, "beta": 0.002}, TASK)
    assert "has not settled" in found["rho-unsettled"]


def test_a_log_of_one_policy_says_nothing_of_others():
    assert list(doubts(log_of(1), "differential-sarsa")) == ["rho-unsupported"]


def test_a_log_without_a_cycle_shows_no_long_run():
    assert list(doubts(ROWS[1:2], "r-learning")) == ["rho-unsupported"]


def test_the_report_and_the_text_tell_of_it():
    pl.DataFrame(log_of(0.5)).write_csv(file := io.BytesIO())
    view = CheckView(rl.check_log(file.getvalue(), "differential-sarsa", TASK))
    assert [notice["code"] for notice in view.report["notices"]][:2] == ["rho-off", "rho-rule"]
    assert any(line.startswith("ρ = ") and "in doubt" in line for line in view.lines())
