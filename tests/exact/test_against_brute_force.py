from fractions import Fraction

import numpy as np
import pytest

from rlengine import InputError, exact
from rlengine.exact import policy_evaluation
from rlengine.exact.solver import chains, gth, objectives, ordering, policy_iteration, starts, sweeps
from tests.exact.reference import discounted, every_policy, gain_and_bias, random_table, reachable_by_powers

SEEDS = range(60)


@pytest.fixture(autouse=True, params=["small", "large"])
def methods(request, monkeypatch):
    """Small tables also go the ways of large ones, where brute force could not check them."""
    if request.param == "large":
        for module in (policy_evaluation, chains, gth):
            monkeypatch.setattr(module, "SMALL_CHAIN", 0)
        for module in (policy_iteration, objectives):
            monkeypatch.setattr(module, "MIN_STATES_TO_SWEEP", 0)
        monkeypatch.setattr(starts, "_MIN_ROWS", 0)
        monkeypatch.setattr(starts, "_CHEAP_ELIMINATION", 0)
        monkeypatch.setattr(ordering, "_DENSE_SHARE", 1)
        monkeypatch.setattr(sweeps, "_OPERATIONS_PER_PAUSE", 100)


def backed_up(table, values, paid):
    """Each pair's mean of `paid` plus the next state's value, with restarts."""
    following = np.where(table.terminated, values @ table.start, values[table.next_state])
    return np.bincount(table.row_pair, table.probability * (paid + following))


@pytest.mark.parametrize(("durations", "episodes"), [(False, False), (True, False), (False, True), (True, True)])
def test_the_average_reward_optimum(durations, episodes):
    for seed in SEEDS:
        table = random_table(seed, durations, episodes)
        policies = np.array(list(every_policy(table)))
        gains = np.array([gain_and_bias(table, policy)[0] for policy in policies])
        assert exact.start_gains(table, policies) == pytest.approx(gains @ table.start, abs=1e-12)

        best = exact.solve(table)
        assert best.gain == pytest.approx(gains.max(axis=0), abs=1e-12)
        own_gain, own_bias = gain_and_bias(table, best.policy)
        assert own_gain == pytest.approx(best.gain, abs=1e-12)
        if not durations:
            assert best.values == pytest.approx(own_bias, abs=1e-10)
        charged = best.gain[table.pair_state[table.row_pair]] * table.duration
        assert best.q == pytest.approx(backed_up(table, best.values, table.reward - charged), abs=1e-10)
        leads = backed_up(table, best.gain, 0) > best.gain[table.pair_state] - 1e-10
        ranked = np.where(leads, best.q, -np.inf)
        assert (best.policy == (ranked > table.best(ranked)[table.pair_state] - 1e-10)).all()


def test_probabilities_of_very_different_sizes():
    for seed in range(150):
        table = random_table(seed, episodes=seed % 2, rare=True)
        policies = np.array(list(every_policy(table)))
        gains = np.array([gain_and_bias(table, policy)[0] for policy in policies])
        assert exact.start_gains(table, policies) == pytest.approx(gains @ table.start, abs=1e-12)
        assert exact.solve(table).gain == pytest.approx(gains.max(axis=0), abs=1e-8), seed


def test_any_policy_with_its_ties():
    for seed in SEEDS:
        table = random_table(seed, episodes=seed % 2)
        score = np.random.default_rng(seed).integers(2, size=table.pair_count)
        policy = score == table.best(score)[table.pair_state]
        found, (gain, bias) = exact.evaluate(table, policy), gain_and_bias(table, policy)
        assert (found.gain, found.bias) == (pytest.approx(gain, abs=1e-12), pytest.approx(bias, abs=1e-11))

        reach = np.eye(len(table.states))
        for row in np.flatnonzero(policy[table.row_pair]):
            onward = table.start > 0 if table.terminated[row] else table.next_state[row]
            reach[table.pair_state[table.row_pair[row]], onward] = 1
        reach = np.linalg.matrix_power(reach, 8) > 0
        closed = {tuple(np.flatnonzero(onward)) for state, onward in enumerate(reach) if reach[onward, state].all()}
        assert {tuple(states) for states in found.classes} == closed


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 1 - 1e-13])
def test_the_discounted_optimum(gamma, restarts):
    for seed in range(25):
        table = random_table(seed, durations=seed % 2, episodes=True)
        policies = list(every_policy(table))
        values = np.array([discounted(table, policy, gamma, restarts) for policy in policies], float)
        assert exact.value(table, policies[0], gamma, restarts=restarts) == pytest.approx(values[0], rel=1e-9, abs=1e-9)
        assert exact.solve(table, gamma, restarts=restarts).values == pytest.approx(
            values.max(axis=0), rel=1e-9, abs=1e-9
        )


def test_totals_at_gamma_one_are_right_or_refused():
    solved = 0
    for seed in range(300):
        table = random_table(seed, episodes=True)
        nearly = 1 - Fraction(1, 10**20)
        best = np.array([discounted(table, policy, nearly) for policy in every_policy(table)], float).max(axis=0)
        reachable = reachable_by_powers(table)
        try:
            found = exact.solve(table, 1)
        except InputError as error:
            assert (abs(best[reachable]).max() > 1e10) == ("not finite" in str(error))  # noqa: PT017
        else:
            solved += 1
            given = reachable | ~np.isnan(found.values)
            assert found.values[given] == pytest.approx(best[given], abs=1e-10)
    assert solved > 30
