"""Tables on which plain floating point gives a wrong answer, or none."""

import numpy as np
import pytest

from rlengine import exact, load_task
from rlengine.exact.solver import chains, gth, precision, refinement
from rlengine.exact.solver.budget import WorkLimit
from tests.exact.reference import table_from, walk
from tests.support.tasks import numbered_table, windy_grid


def everything(table):
    return np.ones(table.pair_count, bool)


def corridor(length, **more):
    return load_task({"kind": "grid", "map": ["S" + "." * (length - 1) + "G"], **more}).table


def tangled(count, actions, outcomes):
    draw = np.random.default_rng(count)
    state, action, _ = np.indices((count, actions, outcomes)).reshape(3, -1)
    next_state, chance = draw.integers(count, size=len(state)), draw.dirichlet(np.ones(outcomes), count * actions)
    return numbered_table(state, action, next_state, chance.ravel(), draw.normal(size=len(state)))


def next_mean(table, values):
    onward = np.where(table.terminated, values @ table.start, values.take(table.next_state, mode="clip"))
    return np.bincount(table.row_pair, table.probability * onward)


def optimality_residual(table, best):
    """Where all states have one gain, its error is at most the largest of these (Puterman, theorem 8.5.5)."""
    q = np.bincount(table.row_pair, table.probability * table.reward) + next_mean(table, best.values)
    return table.best(q) - best.gain - best.values


@pytest.mark.parametrize("reach", [20, 60, 150, 400])
def test_a_state_that_is_left_only_very_rarely(reach):
    table = table_from(*walk(reach))
    assert exact.gain(table, everything(table))[0] == pytest.approx(0.5, abs=1e-12)
    assert exact.start_gains(table, everything(table)[None]) == pytest.approx([0.5], abs=1e-12)
    if reach < 300:
        assert exact.solve(table).start_gain == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize("reach", [5, 20, 100])
def test_a_choice_whose_effect_is_invisible_one_step_ahead(reach):
    """Always stepping right from 0 never meets the bad end, though stepping left pays more at once."""
    table = table_from(*walk(reach, choices=[(0, "left", -1, 1, 5), (0, "right", 1, 1, 0)]))
    best = exact.solve(table)
    assert exact.named_policy(table, best.policy)["0"] == ["right"]
    assert best.start_gain == pytest.approx(1, abs=1e-12)


def test_a_long_climb_beats_a_safe_way_out():
    rows = [(place, "quit", "safe", 1, 3) for place in range(40)]
    rows += [(place, "climb", *end) for place in range(40) for end in ((place + 1, 0.1), (max(place - 1, 0), 0.9))]
    best = exact.solve(table_from(*rows, (40, "stay", 40, 1, 1), ("safe", "stay", "safe", 1, 0.5)))
    assert best.start_gain == pytest.approx(1, abs=1e-12)


def test_a_better_cycle_inside_a_trap_with_huge_relative_values():
    rows = [(*row[:4], 2) if row[0] != row[2] else row for row in walk(25)]
    table = table_from(*rows, (0, "swing", "x", 1, -5), ("x", "swing", 0, 1, 8))
    assert exact.solve(table).start_gain >= 1.5 - 1e-12


def test_a_tiny_chance_of_ruin_is_certain_ruin():
    table = table_from(
        ("A", "risk", "A", 1, 9), ("A", "risk", "B", 1e-30, 9), ("A", "wait", "A", 1, 1), ("B", "go", "B")
    )
    assert exact.solve(table).as_dict()["policy"]["A"] == ["wait"]


def test_a_fair_bet_ties_with_a_policy_that_has_no_rewards():
    bet = (("A", "bet", "A", 0.5, 1), ("A", "bet", "A", 0.5, -1))
    best = exact.solve(table_from(("A", "wait", "A"), *bet, ("A", "pay", "A", 1, -1)))
    assert (best.start_gain, best.as_dict()["policy"]) == (0, {"A": ["wait", "bet"]})


@pytest.mark.parametrize("bystanders", [0, 200])
def test_two_rare_ways_out_that_together_beat_staying(bystanders):
    """The loop of A and B is left for a gain of 1.1 or of 0.8, at odds of 2 to 3. That is 0.92 on average."""
    table = table_from(
        *(("A", "go", "B", 1, 1), ("A", "go", "good", 1e-15 / 3, 1)),
        *(("B", "go", "A", 1, 1), ("B", "go", "bad", 1e-15 / 2, 1), ("B", "stay", "B", 1, 0.905)),
        *(("good", "stay", "good", 1, 1.1), ("bad", "stay", "bad", 1, 0.8)),
        *((number, "go", "bad") for number in range(bystanders)),
    )
    assert exact.solve(table).start_gain == pytest.approx(0.92, abs=1e-12)


@pytest.mark.parametrize("bystanders", [0, 200, 15_000])
def test_a_rare_risk_is_shunned_for_a_still_rarer_prize(bystanders):
    """Without the risk, the prize is reached for certain, after some 1e30 steps."""
    table = table_from(
        *(("A", "go", "B"), ("A", "go", "door", 1e-15), ("door", "go", "A"), ("door", "go", "prize", 1e-15)),
        *(("B", "risk", "A"), ("B", "risk", "trap", 1e-15), ("B", "safe", "A")),
        *(("trap", "stay", "trap"), ("prize", "stay", "prize", 1, 1)),
        *((number, "go", "trap") for number in range(bystanders)),
    )
    assert exact.solve(table).start_gain == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(("length", "gamma"), [(250, 0.01), (9000, 0.9)])
def test_the_way_is_known_where_values_underflow(length, gamma):
    table = corridor(length)
    best = exact.solve(table, gamma)
    assert (table.pair_action[best.policy] == 1).all()
    assert best.start_gain == pytest.approx(1 / length)
    for values in (best.values, exact.value(table, best.policy, gamma)):
        assert values == pytest.approx(gamma ** np.arange(length)[::-1], rel=1e-9, abs=1e-300)


def test_a_cost_on_every_step_hides_no_choice():
    assert exact.solve(corridor(9000, step_reward=-1)).start_gain == pytest.approx(-1 + 1 / 9000, abs=1e-12)


def test_ties_are_relative_on_a_large_grid():
    rows = ["S" + "." * 99, *["." * 100] * 98, "." * 99 + "G"]
    table = load_task({"kind": "grid", "map": rows, "slip": 0.2}).table
    near_sighted, best = exact.solve(table, 0.9), exact.solve(table)
    assert near_sighted.start_value == pytest.approx(1.4e-11, rel=0.02, abs=0)
    assert exact.named_policy(table, near_sighted.policy)["0,0"] == ["right", "down"]
    assert 0.999 * best.start_gain < near_sighted.start_gain <= best.start_gain


def test_two_equal_prizes_far_apart_earn_as_much_as_one():
    def solved(second):
        rows = ["S" + "." * 38 + "A", *["." * 40] * 38, "B" + "." * 39]
        legend = {"A": {"reward": 1, "on": "action"}, "B": {"reward": second, "on": "action"}}
        return exact.solve({"kind": "grid", "map": rows, "slip": 0.2, "legend": legend})

    both = solved(1)
    assert both.start_gain == pytest.approx(solved(0).start_gain, abs=1e-11)
    assert both.values[39] == pytest.approx(both.values[39 * 40], abs=1e-9)


def test_a_long_overloaded_line_has_the_gain_of_the_formula():
    """All but 2^−5000 of the time the server is busy, so jobs are admitted as fast as it serves them."""
    task = load_task({"kind": "line", "capacity": 5000, "arrival_rate": 10, "holding_cost": 0})
    policy = task.table.pair_action == 0
    policy[-1] = True
    assert exact.evaluate(task, policy).start_gain == pytest.approx(5 * 12, abs=1e-10)


@pytest.mark.parametrize(
    "table",
    [
        lambda: tangled(5000, 3, 3),
        lambda: tangled(3000, 4, 1),
        lambda: tangled(200, 50, 4),
        lambda: load_task({"kind": "queue", "servers": 100, "release": 0.006}).table,
    ],
)
@pytest.mark.parametrize("gamma", [None, 0.99])
def test_large_tables_satisfy_the_optimality_equation(table, gamma):
    table = table()
    best = exact.solve(table, gamma)
    paid = table.reward - (best.start_gain if gamma is None else 0)
    q = np.bincount(table.row_pair, table.probability * (paid + (gamma or 1) * best.values[table.next_state]))
    assert abs(q - best.q).max() < 1e-9
    assert abs(table.best(q) - best.values).max() < 1e-9


@pytest.mark.parametrize(
    ("side", "seed", "walls", "traps", "winds", "slip", "trap"),
    [
        (70, 173, 0.2, 0.002, [0, 0, 0, 1], 0.1, {"reward": -1}),
        (70, 182, 0.2, 0.002, [0, 0, 1, 1, 2], 0.05, {"reward": -1, "send_to": "S"}),
        (70, 224, 0.2, 0.03, [-1, 0, 1], 0.05, {"reward": -10, "terminated": True}),
        (70, 285, 0.1, 0.002, [-1, 0, 1], 0.05, {"reward": -100, "terminated": True}),
        (120, 102991, 0.1, 0.002, [-1, 0, 1], 0.05, {"reward": -1, "send_to": "S"}),
    ],
)
def test_windy_grids_with_traps_need_no_decimals(side, seed, walls, traps, winds, slip, trap, monkeypatch):
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)
    table = windy_grid(side, seed, walls, traps, winds, slip=slip, legend={"T": trap})
    best = exact.solve(table)

    # The two optimality equations of a multichain task (Puterman, section 9.1).
    assert table.best(next_mean(table, best.gain)) == pytest.approx(best.gain, abs=1e-12)
    q = np.bincount(table.row_pair, table.probability * table.reward) + next_mean(table, best.values)
    keeps_gain = next_mean(table, best.gain) >= best.gain[table.pair_state] - 1e-12
    assert keeps_gain[best.policy].all()
    assert (q - best.gain[table.pair_state])[best.policy] == pytest.approx(best.q[best.policy], abs=1e-8)
    assert best.gain.max() > 0.005


def test_no_trap_is_walked_into_where_waiting_is_free():
    """The goal is out of reach, so every policy that ends by waiting has the best gain. A γ near 1 tells them apart."""
    table = windy_grid(50, 5063, 0.2, 0.1, [0, 0, 1, 1, 2], legend={"T": {"reward": -100, "terminated": True}})
    assert exact.solve(table).values == pytest.approx(exact.solve(table, 1 - 1e-12, restarts=True).values, abs=1e-6)


@pytest.mark.parametrize(
    ("seed", "slip", "trap"),
    [(80025, 0.1, {"reward": -10, "terminated": True}), (30027, 0.2, {"reward": -1, "send_to": "S"})],
    ids=["a stay too long", "a gain too small"],
)
def test_tied_actions_whose_mixture_is_beyond_floats(seed, slip, trap, monkeypatch):
    """The goal is out of reach and waiting is free, so most actions tie, and the wind holds their mixture in place."""
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)
    table = windy_grid(160, seed, 0, 0.03, [0, 0, 1, 1, 2], slip=slip, legend={"T": trap})
    assert exact.solve(table).values == pytest.approx(exact.solve(table, 1 - 1e-12, restarts=True).values, abs=1e-8)


def test_tied_actions_whose_mixture_loses_next_to_nothing(monkeypatch):
    """The best policy earns nothing in the long run, and the mixture of its ties loses 1 in 1e20 steps."""
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)
    table = windy_grid(100, 102722, 0.2, 0.03, [0, 0, 0, 1], slip=0.1, legend={"T": {"reward": -1}})
    best = exact.solve(table)
    assert best.gain == pytest.approx(0, abs=1e-14)
    assert abs(optimality_residual(table, best)).max() < 1e-12


def test_a_long_river_is_swum_to_its_far_end():
    """Swimming always is a birth and death chain, which is at the top for 1 − 0.05 / 0.35 of the time."""
    state, swims, drift = np.indices((12_000, 2, 3)).reshape(3, -1)
    table = numbered_table(
        state,
        swims,
        np.where(swims, state + drift - 1, state - 1).clip(0, 11_999),
        np.array([0.05, 0.6, 0.35])[drift],
        np.where(swims, 1.0 * (state == 11_999), 0.005 * (state == 0)),
    )
    with WorkLimit(2, "too many rounds"):
        assert exact.solve(table).gain == pytest.approx(6 / 7, abs=1e-12)
    # Near its start this policy drifts back for good, after a stay upstream that no float can hold.
    assert exact.gain(table, table.pair_action == (table.pair_state > 5)) == pytest.approx(0.005, abs=1e-12)


def test_ties_do_not_cost_a_round_for_each_step_of_the_way():
    """The goal is 198 steps away, and until it is found every action ties at 0, but for those that fall in a hole."""
    rows = ["S" + "." * 99, *["." * 100, "." * 50 + "H" + "." * 49] * 49, "." * 99 + "G"]
    with WorkLimit(0.2, "too many rounds"):
        best = exact.solve({"kind": "grid", "map": rows, "legend": {"H": {"reward": -100, "terminated": True}}})
    assert best.start_gain == pytest.approx(1 / 198, abs=1e-12)


def test_a_random_table_that_is_nearly_deterministic():
    draw = np.random.default_rng(0)
    state, action, strays = np.indices((20_000, 3, 2)).reshape(3, -1)
    chance, reward = np.where(strays, 1e-4, 1 - 1e-4), draw.random(60_000).repeat(2)
    table = numbered_table(state, action, draw.integers(20_000, size=len(state)), chance, reward)
    with WorkLimit(1, "it was eliminated"):
        best = exact.solve(table)
    assert abs(optimality_residual(table, best)).max() < 1e-9


def test_prizes_that_are_nearly_equal(monkeypatch):
    """Two equal prizes lie far apart, and a third is so little worse that leaving it pays only after 1e9 steps."""
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)
    cells = np.full((60, 60), ".")
    cells[0, 0], cells[15, 15], cells[44, 44], cells[5, 44] = "S", "A", "A", "C"
    legend = {"A": {"reward": 1, "on": "action"}, "C": {"reward": 1 - 1e-7, "on": "action"}}
    table = load_task({"kind": "grid", "map": ["".join(row) for row in cells], "slip": 0.1, "legend": legend}).table
    assert abs(optimality_residual(table, exact.solve(table))).max() < 1e-10


@pytest.mark.parametrize(
    ("side", "seed", "walls", "winds"),
    [(50, 106526, 0.2, [0, 1]), (60, 92, 0.1, [0, 1]), (60, 910, 0.1, [0, 0, 1, 1, 2])],
)
def test_a_policy_that_earns_for_billions_of_steps_before_it_is_trapped(side, seed, walls, winds, monkeypatch):
    monkeypatch.setattr(precision, "_MAX_DECIMAL_ROWS", 0)
    table = windy_grid(side, seed, walls, 0.002, winds, slip=0.1, legend={"T": {"reward": -1}})
    best = exact.solve(table)
    assert best.start_gain == 0
    assert best.start_value > 1e9
    assert abs(optimality_residual(table, best)).max() < 1e-12 * best.start_value
    monkeypatch.setattr(refinement, "_MAX_PARTS", 0)  # Growing horizons are another method, with six digits.
    assert exact.solve(table).values == pytest.approx(best.values, abs=1e-6 * best.start_value)


def test_an_overloaded_pair_of_queues_has_the_product_form():
    """Two independent queues of 150 places fill the plane. Each has a truncated geometric distribution."""
    state, event = np.indices((151**2, 4)).reshape(2, -1)
    first, second = divmod(state, 151)
    moved = (first + (event == 0) - (event == 1)).clip(0, 150), (second + (event == 2) - (event == 3)).clip(0, 150)
    chance = np.array([0.3, 0.2, 0.249, 0.251])[event]
    table = numbered_table(state, 0 * state, moved[0] * 151 + moved[1], chance, 1.0 * first + second)
    means = [np.average(np.arange(151), weights=load ** np.arange(151)) for load in (0.3 / 0.2, 0.249 / 0.251)]
    assert exact.solve(table).start_gain == pytest.approx(sum(means), rel=1e-12)


def test_iteration_and_elimination_agree_on_several_classes(monkeypatch):
    """Half of the states are transient, and the others form two tangles that have no link between them."""
    draw = np.random.default_rng(0)
    state, action, _ = np.indices((2400, 2, 4)).reshape(3, -1)
    anywhere = draw.integers(2400, size=len(state))
    table = numbered_table(
        state,
        action,
        next_state=np.where(state < 1200, state // 600 * 600 + anywhere % 600, anywhere),
        probability=draw.dirichlet(np.ones(4), 4800).ravel(),
        reward=draw.normal(size=len(state)),
        duration=draw.uniform(0.5, 2, len(state)),
    )
    with monkeypatch.context() as patch:
        patch.setattr(gth, "_MAX_ENTRIES", 100_000)  # Too few to eliminate these states.
        iterated = exact.solve(table)
    monkeypatch.setattr(chains, "_MIN_OPERATIONS_TO_ITERATE", np.inf)
    eliminated = exact.solve(table)
    assert (iterated.policy == eliminated.policy).all()
    assert iterated.gain == pytest.approx(eliminated.gain, abs=1e-12)
    assert iterated.q == pytest.approx(eliminated.q, abs=1e-9)


def test_huge_rewards_give_the_answer_or_a_clear_error():
    table = table_from(("A", "go", "B", 1, 1e308), ("B", "go", "A", 1, 1.5e308))
    assert exact.solve(table).gain == pytest.approx([1.25e308] * 2)
    assert exact.start_gains(table, everything(table)[None]) == pytest.approx([1.25e308])
    with pytest.raises(exact.Unsolvable, match="rewards are too large"):
        exact.solve(table, 0.9)
    with pytest.raises(exact.Unsolvable, match="rewards are too large"):
        exact.solve(table_from(("A", "go", "A", 1, 1e200, 1e-200))).gain  # noqa: B018


def test_what_is_out_of_reach_is_refused(monkeypatch):
    monkeypatch.setattr(precision, "DECIMAL_SECONDS", -1)
    with pytest.raises(exact.Unsolvable, match="too small"):
        exact.solve(table_from(*walk(150)))
    monkeypatch.setattr(gth, "_MAX_ENTRIES", 300)
    with pytest.raises(exact.Unsolvable, match="too widely"):
        exact.solve(corridor(200, slip=0.2))
    monkeypatch.setattr(precision, "FLOAT_SECONDS", -1)
    with pytest.raises(exact.Unsolvable, match="seconds"):
        exact.solve("maze")
