"""A state or an action may be typed by its name, its label or its alias."""

import io

import gymnasium
import numpy as np
import pytest

import rlengine as rl
from rlengine.arrays import NONE

TWINS = [("frozen-lake", "FrozenLake-v1"), ("cliff", "CliffWalking-v1")]


def chain(*names):
    rows = [{"state": name, "action": "go", "next_state": names[0]} for name in names]
    return rl.load_task({"kind": "table", "rows": rows}).table


@pytest.mark.parametrize(("preset", "name"), TWINS)
def test_aliases_mean_what_the_numbers_mean_in_gymnasium(preset, name):
    table, theirs = rl.load_task(preset).table, gymnasium.make(name).unwrapped.P
    numbers = table.state_numbers([str(state) for state in theirs])
    acting = [state for state in theirs if 0 <= numbers[state] < len(table.states)]
    assert len(acting) == len(table.states)
    for state in acting:
        for action, outcomes in theirs[state].items():
            expected, pair = {}, table.pair_number(str(state), str(action))
            for probability, next_state, reward, ends in outcomes:
                outcome = (table.all_states[numbers[next_state]], reward, ends)
                expected[outcome] = expected.get(outcome, 0) + probability
            rows = table.rows(slice(*table.row_start[pair : pair + 2]))
            ours = {(row["next_state"], row["reward"], row["terminated"]): row["probability"] for row in rows}
            assert ours == pytest.approx(expected)


@pytest.mark.parametrize("typed", ["2,1", "(2, 1)", "(2,1)", " 2, 1", "9"])
def test_a_state_is_taken_however_it_is_typed(typed):
    run = rl.Run("frozen-lake", {"initial_q": {typed: {"0": 7}}})
    assert run.q[run.task.table.states.index("2,1"), 3] == 7
    assert run.until({"when": "visit", "state": typed}).met
    assert run.state == "2,1"
    assert run.act("1").history.interventions[-1].action == "down"


def test_a_name_wins_and_unclear_text_is_refused():
    assert chain("up", "Up", "down").state_numbers(["Up", "up", "UP", "DOWN"]).tolist() == [1, 0, NONE, 2]
    with pytest.raises(rl.InputError, match="'0,0' and '0' are the same state"):
        rl.Run("frozen-lake", {"initial_q": {"0,0": {"up": 1}, "0": {"up": 2}}})
    with pytest.raises(rl.InputError, match="no state '5' has actions"):
        rl.load_task("maze").table.state_number("5")


def test_a_reference_typed_as_a_label_outlasts_the_label():
    run = rl.Run("access-control", {"algorithm": "rvi-q", "reference": {"state": "0 free, pays 8", "action": "reject"}})
    reference = run.agent.rule.reference
    run.edit(task={"classes": [{"reward": reward, "share": 0.25} for reward in (8, 4, 2, 1)]})
    assert run.agent.rule.reference == reference == 3


@pytest.mark.parametrize(("preset", "name"), TWINS)
def test_gymnasiums_tables_and_policies_carry_across(preset, name):
    theirs = rl.from_gymnasium(gymnasium.make(name))
    q = np.random.default_rng(0).random((len(theirs.table.states), 4))
    best = q.argmax(axis=1)
    expected = rl.exact.evaluate(theirs, best).start_gain
    policies = [best, dict(enumerate(best.tolist())), np.eye(4)[best], rl.greedy(preset, q)]
    for policy in policies:
        assert rl.exact.evaluate(preset, policy).start_gain == pytest.approx(expected)
    np.savetxt(saved := io.BytesIO(), q)
    assert (rl.greedy(preset, rl.read_q(saved.getvalue(), preset)) == policies[-1]).all()


def test_an_action_may_be_given_as_gymnasiums_number():
    assert rl.Run("frozen-lake").act(1).last["action"] == "down"
    with pytest.raises(rl.InputError, match="0 is not legal"):
        rl.Run("access-control").act(0)
