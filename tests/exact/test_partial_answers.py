"""Neither states that no run can reach, nor a figure that only accompanies the answer, may take that answer away."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import rlengine as rl
from rholab.cli import cli
from rlengine import InputError, exact
from rlengine.evaluation import answers
from rlengine.exact.solver import precision, refinement
from tests.exact.reference import random_table, reachable_by_powers, table_from, walk
from tests.support.server import new_session

WALLED_OFF = {"kind": "grid", "map": ["S.G#."], "step_reward": -1}
UNDISCOUNTED = {"algorithm": "q-learning", "gamma": 1}
LONG_LINE = {"kind": "line", "servers": 500, "capacity": 1000, "arrival_rate": 3000}


def spec_of(*rows):
    return {"kind": "table", "rows": table_from(*rows).rows()}


@pytest.fixture
def no_optional_digits(monkeypatch):
    """Optional work that needs more digits fails at once, and its cached refusals are forgotten afterwards."""
    monkeypatch.setattr(refinement, "_MAX_PARTS", 0)
    monkeypatch.setattr(precision, "OPTIONAL_DECIMAL_SECONDS", -1)
    monkeypatch.setattr(answers, "_cache", answers._AnswerCache(10**7))


def test_the_reachable_table_is_the_same_task():
    trimmed = 0
    for seed in range(80):
        table = random_table(seed, durations=True, episodes=True)
        reachable = reachable_by_powers(table)
        assert (exact.reachable_states(table) == reachable).all()
        rows = [row for row in table.rows() if reachable[table.state_number(row["state"])]]
        assert exact.reachable_table(table).rows() == rows
        trimmed += not reachable.all()
    assert trimmed > 10


def test_a_walled_off_cell_leaves_the_start_its_value(client):
    """The first step costs 1, and the second costs 1 and wins the goal's 1."""
    assert exact.solve(WALLED_OFF, 1).start_value == pytest.approx(-1)
    reply = client.post("/api/solutions", json={"task": WALLED_OFF, "gamma": 1}).json()
    assert reply["values"] == pytest.approx({"0,0": -1, "0,1": 0, "0,4": None})
    assert (reply["start_gain"], list(reply["missing"])) == (pytest.approx(-0.5), ["unreachable_states"])
    printed = CliRunner().invoke(cli, ["solve", json.dumps(WALLED_OFF), "--gamma", "1"]).stdout
    assert "Its value from the start is −1.000000" in printed


def test_unreachable_states_keep_their_values_where_those_exist():
    assert exact.solve(WALLED_OFF, 0.5).values[-1] == pytest.approx(-2)
    assert exact.solve(WALLED_OFF).gain[-1] == pytest.approx(-1)


def test_a_trap_that_a_run_can_enter_is_still_refused():
    table = table_from(("A", "end", "Z", 1, 0, 1, True), ("A", "fall", "B"), ("B", "stay", "B", 1, -1))
    with pytest.raises(InputError, match="not finite"):
        exact.solve(table, 1)


def test_a_walled_off_cell_raises_no_false_notice(client):
    run = rl.Run(WALLED_OFF, UNDISCOUNTED | {"alpha": 1, "epsilon": 1}).step(5000)
    evaluation = rl.evaluate(run, simulated=False)
    assert [evaluation[name] for name in ("optimal_value", "greedy_value", "q_distance")] == pytest.approx([-1, -1, 0])
    assert evaluation["notices"] == []

    page = f"/sessions/{new_session(client, WALLED_OFF, 5000, learner=UNDISCOUNTED)['id']}"
    client.get(f"{page}/truth")
    frame = client.get(f"{page}/frame?layer=optimum").text
    assert 'best value from the start</dt><dd class="ink-muted">−1.000</dd>' in frame
    assert "no single ρ" not in frame


def test_an_unreachable_part_that_overflows_takes_nothing_with_it():
    table = table_from(("A", "low", "A", 1, 1), ("A", "high", "A", 1, 2), ("X", "go", "X", 1, 1e308, 1e-200))
    assert exact.solve(table).start_gain == pytest.approx(2)
    assert exact.solve(table, 0.5).start_value == pytest.approx(4)
    assert exact.evaluate(table, {"A": "low"}).as_dict()["gain"] == {"A": 1, "X": None}
    assert exact.start_gains(table, [{"A": "low"}]) == pytest.approx([1])
    assert exact.value(table, {"A": "low"}, 0.5)[0] == pytest.approx(2)
    assert exact.cumulative_reward(table, {"A": "low"}, 10).rewards[-1] == pytest.approx(10)


def test_unreachable_states_set_neither_the_critical_gamma_nor_the_state_of_recovery():
    """From X, waiting a step for 2 a step beats taking 1.9 at once only above γ = 0.95."""
    task = spec_of(
        *(("A", "go", "B"), ("B", "go", "A", 1, 1)),
        *(("X", "now", "X", 1, 1.9), ("X", "wait", "Y"), ("Y", "go", "Y", 1, 2)),
    )
    assert exact.critical_gamma(task) == 0
    assert exact.compare_policies(task).state == "B"


def test_a_huge_unreachable_reward_hides_no_notice():
    task = spec_of(
        ("S", "a", "A"), ("S", "b", "B"), ("A", "go", "A", 1, 1), ("B", "go", "B", 1, 2), ("X", "go", "X", 1, 1e12)
    )
    assert "from 1 to 2" in rl.evaluate(rl.Run(task), simulated=False)["notices"][0]["text"]


@pytest.mark.usefixtures("no_optional_digits")
class TestWithoutTheCriticalGamma:
    def test_the_command_solves(self):
        result = CliRunner().invoke(cli, ["solve", json.dumps(LONG_LINE)])
        assert result.exit_code == 0
        for words in ("fewer than 509 jobs", "24907.615688", "The critical γ is left out"):
            assert words in result.stdout

    def test_rest_solves(self, client):
        reply = client.post("/api/solutions", json={"task": LONG_LINE, "critical_gamma": True}).json()
        assert reply["start_gain"] == pytest.approx(24907.615688, abs=1e-6)
        assert ("critical_gamma" in reply, list(reply["missing"])) == (False, ["critical_gamma"])

    def test_a_run_is_evaluated(self):
        evaluation = rl.evaluate(rl.Run(LONG_LINE, {"algorithm": "q-learning", "gamma": 0.5}), simulated=False)
        assert evaluation["optimal_gain"] == pytest.approx(24907.615688, abs=1e-6)
        assert evaluation["notices"][0]["text"].endswith("not 2.491e4.")


def test_a_slow_search_for_the_critical_gamma_is_given_up():
    with pytest.raises(exact.Unsolvable, match="search would take more"):
        exact.critical_gamma("two-cycles", max_seconds=-1)


@pytest.mark.usefixtures("no_optional_digits")
class TestWithoutADiscountedOptimum:
    def test_a_run_keeps_its_gains(self, client):
        session = new_session(client, LONG_LINE, 10, learner={"algorithm": "q-learning", "gamma": 0.999999})
        reply = client.get(f"/api/sessions/{session['id']}/evaluation?simulated=false").json()
        assert reply["optimal_gain"] == pytest.approx(24907.615688, abs=1e-6)
        assert (reply["q_distance"], list(reply["missing"])) == (None, ["q_distance"])
        client.get(f"/sessions/{session['id']}/truth")
        frame = client.get(f"/sessions/{session['id']}/frame").text
        assert "24907.6" in frame
        assert "The solver cannot give the distance to the best Q" in frame

    def test_the_other_policies_are_still_compared(self, client):
        page = client.get(f"/sessions/{new_session(client, LONG_LINE)['id']}/policies?gamma=0.999999&horizon=0.01").text
        assert "24907.615688" in page
        assert "“Best at γ = 0.999999” is left out" in page


@pytest.mark.usefixtures("no_optional_digits")
def test_a_gain_that_is_out_of_reach_leaves_the_discounted_values():
    table = table_from(*walk(150))
    data = exact.solve(table, 0.5).as_dict()
    assert (data["values"]["150"], data["gain"], list(data["missing"])) == (pytest.approx(2), None, ["gain"])
    evaluated = exact.evaluate(table, np.ones(table.pair_count, bool)).as_dict()
    assert (evaluated["start_gain"], evaluated["bias"]) == (pytest.approx(0.5), None)


@pytest.mark.usefixtures("no_optional_digits")
def test_a_run_is_still_shown_and_simulated_where_no_gain_can_be_settled(client, monkeypatch):
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)
    task = spec_of(*walk(150))
    printed = CliRunner().invoke(cli, ["run", json.dumps(task), "--steps", "10"])
    assert (printed.exit_code, "The solver cannot give" in printed.stdout) == (0, True)
    page = f"/sessions/{new_session(client, task, 10)['id']}"
    client.get(f"{page}/truth")
    assert "The solver cannot give" in client.get(f"{page}/frame").text
    dialog = client.get(f"{page}/dialogs/simulation").text
    assert "the 95% interval is" in dialog
    assert "cannot give this policy" in dialog
