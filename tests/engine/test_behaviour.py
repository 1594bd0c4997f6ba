"""How often actions are chosen and outcomes drawn. Counts must be within five standard deviations."""

from collections import Counter

import numpy as np
import pytest

import rlengine as rl
from rlengine.learning.records import Choice
from tests.support.tasks import ACTING_ALGORITHMS, row, table, updates_of

STEPS = 30_000


def assert_shares(drawn, shares):
    counts = Counter(drawn)
    total = counts.total()
    assert set(counts) == {name for name, share in shares.items() if share}
    for name, share in shares.items():
        assert abs(counts[name] - total * share) <= 5 * (total * share * (1 - share)) ** 0.5, (name, counts)


def choices(values, **settings):
    """The updates of a learner whose values never move."""
    spec = table(*(row("s", str(action), "s") for action in range(len(values))))
    q = {"s": {str(action): value for action, value in enumerate(values)}}
    return rl.Run(spec, {"alpha": 0, "initial_q": q, **settings}).step(STEPS).updates()


@pytest.mark.parametrize("algorithm", ACTING_ALGORITHMS)
@pytest.mark.parametrize("values", [(1, 1, 1, 0), (0, 1, 1, 1), (1, 0, 1, 1), (2, 2, 2), (1, 1 + 2**-52, 1)])
def test_exact_ties_are_drawn_uniformly(algorithm, values):
    shares = {action: (value == max(values)) / values.count(max(values)) for action, value in enumerate(values)}
    assert_shares(choices(values, algorithm=algorithm, epsilon=0)["pair"].tolist(), shares)


@pytest.mark.parametrize("algorithm", ACTING_ALGORITHMS)
def test_exploring_may_take_any_legal_action(algorithm):
    updates = choices((0, 1, 0), algorithm=algorithm, epsilon=0.3)
    shares = {(1, Choice.GREEDY): 0.7} | {(action, Choice.EXPLORE): 0.1 for action in range(3)}
    assert_shares(updates[["pair", "choice"]].tolist(), shares)


@pytest.mark.parametrize("algorithm", ["r-learning", "differential-sarsa"])
def test_epsilon_decays_with_the_steps(algorithm):
    explored = choices((0, 1), algorithm=algorithm, epsilon={"start": 1, "half_at": 3000})["choice"] == Choice.EXPLORE
    for part in np.split(np.arange(STEPS), 5):
        epsilon = 3000 / (3000 + part)
        assert abs(explored[part].sum() - epsilon.sum()) < 5 * (epsilon * (1 - epsilon)).sum() ** 0.5


def test_a_greedy_choice_is_always_among_the_best_of_many():
    spec = table(*(row("s", str(a), "s", reward, probability=0.5) for a in range(50) for reward in (0, a % 3)))
    q = np.zeros(50)
    for update in rl.Run(spec, {"alpha": 1, "beta": 0.5}).step(5000).updates():
        assert update["choice"] == Choice.EXPLORE or q[update["pair"]] == q.max()
        assert update["next_value"] == q.max()
        q[update["pair"]] = update["q_after"]


@pytest.mark.parametrize("weights", [(1, 1, 1), (900, 90, 9, 1, 0), tuple(range(1, 41))])
def test_outcomes_come_as_often_as_the_table_says(weights):
    shares = {number: weight / sum(weights) for number, weight in enumerate(weights)}
    spec = table(*(row("s", "a", "s", reward, probability=share) for reward, share in shares.items()))
    assert_shares(rl.Run(spec).step(STEPS).updates()["reward"].tolist(), shares)


def test_the_choice_the_outcome_and_the_restart_are_independent():
    ends = [row(s, a, end, probability=0.5, terminated=True) for s in "ST" for a in "ab" for end in "xy"]
    updates = updates_of(rl.Run(table(*ends, start={"S": 0.2, "T": 0.8}), {"epsilon": 1}).step(STEPS))
    shares = {(a, end, s): share / 4 for a in "ab" for end in "xy" for s, share in (("S", 0.2), ("T", 0.8))}
    assert_shares([(each["action"], each["next_state"], each["restart_state"]) for each in updates], shares)


def test_the_first_state_is_drawn_from_the_start():
    task = rl.load_task(table(row("S", "a", "T"), row("T", "a", "S"), start={"S": 0.2, "T": 0.8}))
    assert_shares([rl.Run(task, seed=seed).state for seed in range(500)], {"S": 0.2, "T": 0.8})


def test_a_slip_is_recorded_with_the_action_chosen_and_the_move_made():
    lake = {"kind": "grid", "map": ["HHH", "HSH", "HHH"], "slip": 2 / 3}
    learner = {"epsilon": 0, "alpha": 0, "initial_q": {"1,1": {"up": 1}}}
    moves = [(each["action"], each["next_state"]) for each in updates_of(rl.Run(lake, learner).step(3000))]
    assert_shares(moves, {("up", cell): 1 / 3 for cell in ("0,1", "1,0", "1,2")})
