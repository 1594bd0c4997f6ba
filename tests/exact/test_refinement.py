"""Choices that are far too small to show in a huge bias are settled without decimals."""

from fractions import Fraction

import numpy as np
import pytest

from rlengine import exact
from rlengine.exact.solver import precision
from rlengine.exact.solver.mdp import SparseRows
from rlengine.exact.solver.refinement_loops import exact_advantages
from tests.exact.reference import table_from
from tests.support.tasks import numbered_table

STAGES = 60


@pytest.fixture(autouse=True)
def no_decimals(monkeypatch):
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)


def test_advantages_are_those_of_fractions():
    """The large parts cancel, so that the answer lies 80 digits below them."""
    draw, count = np.random.default_rng(0), 50
    target, probability = draw.integers(count, size=3 * count), draw.dirichlet(np.ones(3), count).ravel()
    (huge, large), rewards = draw.normal(size=(2, count)) * [[1e80], [1e30]], draw.normal(size=3 * count)
    parts = np.array([huge, large, draw.normal(size=count), -huge, -large])
    values = [sum(map(Fraction, column)) for column in parts.T]
    expected = [0] * count
    for row, chance in enumerate(probability):
        expected[row // 3] += Fraction(chance) * (Fraction(rewards[row]) + values[target[row]] - values[row // 3])

    outcomes = SparseRows(3 * np.arange(count + 1), target, probability)
    found = exact_advantages(np.arange(count + 1), outcomes, rewards, parts)
    assert found == pytest.approx(list(map(float, expected)), rel=1e-15, abs=0)


def laps(risk):
    """At each stage, the upper way pays a millionth more than the lower, as much, or a millionth less.

    It does so a step after the choice. Each lap ends in a trap with this `risk`.
    """
    for stage in range(STAGES):
        for way, reward in (("lower", 1), ("upper", 1 + 1e-6 * (1 - stage % 3))):
            yield stage, way, f"{way} {stage}"
            yield f"{way} {stage}", "go", stage + 1, 1, reward
    yield from ((STAGES, "go", 0, 1 - risk), (STAGES, "go", "trap", risk), ("trap", "stay", "trap"))


@pytest.mark.parametrize("gamma", [None, 1])
@pytest.mark.parametrize("risk", [1e-9, 1e-20, 1e-45, 1e-100])
def test_small_choices_on_the_way_to_a_rare_trap(risk, gamma):
    best = exact.solve(table_from(*laps(risk)), gamma)
    policy = exact.named_policy(best.table, best.policy)
    assert [sorted(policy[str(stage)]) for stage in range(STAGES)] == [["upper"], ["lower", "upper"], ["lower"]] * 20
    assert best.start_value == pytest.approx((STAGES + 20e-6) / risk, rel=1e-12)


def test_a_bonus_that_is_lost_in_the_mean_reward_still_counts():
    """Both loops pay 1 for 1e20 steps. The first has 1 more at its start, and the second 1,000 more at its end."""
    rows = [("S", "early", "A", 1, 1), ("S", "late", "B"), ("S", "quit", "trap", 1, 5)]
    for loop, last in (("A", 1), ("B", 1001)):
        rows += [(loop, "go", loop, 1, 1), (loop, "go", "trap", 1e-20, last)]
    best = exact.solve(table_from(*rows, *laps(0.5))).as_dict()
    assert (best["policy"]["S"], best["q"]["S"]["quit"]) == (["late"], 5)


def test_classes_with_huge_offsets_are_left_to_decimals(monkeypatch):
    """Two classes swing between +1 and −1 in the same way, though one has a state in two halves. One costs a fee."""
    monkeypatch.undo()
    rows = [("S", "pay", "A+", 1, -100), ("S", "free", "B+"), ("A+", "go", "A+", 1, 1), ("A+", "go", "A-", 1e-20, 1)]
    for half in ("B+", "b+"):
        rows += [(half, "go", "B+", 0.25, 1), (half, "go", "b+", 0.75, 1), (half, "go", "B-", 1e-20, 1)]
    for name in "AB":
        rows += [(f"{name}-", "go", f"{name}-", 1, -1), (f"{name}-", "go", f"{name}+", 1e-20, -1)]
    assert exact.solve(table_from(*rows, *laps(0.5))).as_dict()["policy"]["S"] == ["free"]


def test_values_that_are_tiny_beside_huge_ones_are_still_told_apart():
    faint = [("far", way, f"far {way}") for way in ("more", "less")]
    faint += [("far more", "go", "trap", 1, 2e-30), ("far less", "go", "trap", 1, 1e-30)]
    best = exact.solve(table_from(*laps(0.5e-12), *faint), 1 - 1e-12)
    assert best.as_dict()["policy"]["far"] == ["more"]


def test_twin_actions_in_a_tangle_under_a_discount_near_1():
    """Such a table is too widely linked to be eliminated. Without its twins it has no ties to settle."""
    draw, gamma = np.random.default_rng(0), 1 - 1e-8
    state, action, _ = np.indices((3000, 2, 3)).reshape(3, -1)
    outcomes = (draw.integers(3000, size=len(state)), draw.dirichlet(np.ones(3), 6000).ravel(), draw.random(len(state)))
    single = exact.solve(numbered_table(state, action, *outcomes), gamma)
    both = np.append(action, action + 2)
    twins = exact.solve(numbered_table(np.tile(state, 2), both, *(np.tile(column, 2) for column in outcomes)), gamma)
    assert twins.values == pytest.approx(single.values, rel=1e-12)
    assert (twins.policy.reshape(-1, 2, 2) == single.policy.reshape(-1, 1, 2)).all()
