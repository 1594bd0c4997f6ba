"""Queues, lines and tables against arithmetic, and what holds for every preset."""

import math

import numpy as np
import pytest

import rlengine as rl
from rlengine.tasks.kind import Size
from tests.support.tasks import ACTING_ALGORITHMS, outcomes, random_table, row, table, updates_of


def gain(task, actions_in):
    """Reward per unit of time, from the stationary distribution of a policy with one recurrent class."""
    found, states = outcomes(task), task.table.states
    moves, reward, time = np.zeros((len(states), len(states))), np.zeros(len(states)), np.zeros(len(states))
    for number, state in enumerate(states):
        actions = [action for action in actions_in(state) if (state, action) in found] or ["reject"]
        for action in actions:
            for (next_state, paid, duration, _), probability in found[state, action].items():
                moves[number, states.index(next_state)] += probability / len(actions)
                reward[number] += paid * probability / len(actions)
                time[number] += duration * probability / len(actions)
    stationary = np.linalg.matrix_power(moves + np.eye(len(states)), 1000)[0]
    return stationary @ reward / (stationary @ time)


def best_access(state):
    free, customer = int(state.split()[0]), int(state.split()[-1])
    return ["accept" if customer > 2 or (customer == 2 and free >= 4) else "reject"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [(lambda _: ["accept"], 2.181413), (lambda _: ["accept", "reject"], 1.698242), (best_access, 2.747642)],
)
def test_the_queue_gives_the_known_gains(policy, expected):
    assert gain(rl.load_task("access-control"), policy) == pytest.approx(expected, abs=5e-7)


def test_a_queue_frees_the_server_just_taken_too():
    classes = [{"reward": 1, "share": 0.25}, {"reward": 8, "share": 0.75}]
    task = rl.load_task({"kind": "queue", "servers": 3, "release": 0.2, "classes": classes})
    expected = {
        (f"{1 + freed} free, class {number}", 8, 1, False): math.comb(2, freed)
        * 0.2**freed
        * 0.8 ** (2 - freed)
        * share
        for freed in range(3)
        for number, share in ((1, 0.25), (2, 0.75))
    }
    assert outcomes(task)["2 free, class 2", "accept"] == pytest.approx(expected)
    assert ("0 free, class 2", "accept") not in outcomes(task)
    assert task.as_table()["start"] == {"3 free, class 1": 0.25, "3 free, class 2": 0.75}


@pytest.mark.parametrize(("limit", "expected"), [(1, 25), (2, 30), (3, 30), (4, 28)])
def test_the_waiting_line_gives_the_known_gains(limit, expected):
    earned = gain(rl.load_task("waiting-line"), lambda jobs: ["admit"] if int(jobs) < limit else [])
    assert earned == pytest.approx(expected)


def test_a_line_with_several_servers_follows_the_birth_and_death_formula():
    rates = {"arrival_rate": 4, "service_rate": 1.5, "payoff": 7, "holding_cost": 2}
    task = rl.load_task({"kind": "line", "servers": 3, "capacity": 6, **rates})
    weights = np.cumprod([1, *(4 / (1.5 * min(jobs, 3)) for jobs in range(1, 7))])
    present = weights / weights.sum()
    assert gain(task, lambda _: ["admit"]) == pytest.approx(7 * 4 * (1 - present[-1]) - 2 * present @ np.arange(7))


def test_repeated_rows_add_up():
    rows = [row("s", "a", "s", reward, probability=0.25) for reward in (1, 2, 1, 1)]
    found = outcomes(rl.load_task(table(rows[0], row("s", "b", "s"), *rows[1:])))
    assert found["s", "a"] == {("s", 1, 1, False): 0.75, ("s", 2, 1, False): 0.25}


def specs_with_shares(shares):
    named = {str(number): share for number, share in enumerate(shares)}
    yield table(*(row("s", "a", "s", int(name), probability=share) for name, share in named.items()))
    yield table(*(row(name, "a", name) for name in named), start=named)
    yield {"kind": "queue", "servers": 1, "classes": [{"reward": 1, "share": share} for share in shares]}


@pytest.mark.parametrize("shares", [[0.1] * 10, [0.333] * 3, [0.995], [1.005], [0.5025] * 2])
def test_probabilities_that_are_off_by_rounding_are_scaled(shares):
    for spec in specs_with_shares(shares):
        task = rl.load_task(spec)
        totals = [task.table.start.sum(), *(sum(each.values()) for each in outcomes(task).values())]
        assert totals == pytest.approx([1] * len(totals), abs=1e-14)


@pytest.mark.parametrize("shares", [[0.3] * 3, [0.994], [0.503] * 2, [0]])
def test_other_sums_are_refused_by_name(shares):
    for spec, place in zip(specs_with_shares(shares), ("state 's', action 'a'", "start", "share"), strict=True):
        with pytest.raises(rl.InputError, match=f"{place}.* sum to {sum(shares):g}, not 1"):
            rl.load_task(spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (table(row("s", "a", "nowhere")), "task.rows.0.next_state: 'nowhere' has no rows"),
        (table(row("s", "a", "end", terminated=True), start="end"), "task.start: state 'end' has no rows"),
        (table(row("s", "a", "s", duration=0)), "task.rows.0.duration: "),
        (table(row("s", "a", "s", probability=-1)), "task.rows.0.probability: "),
        (table(row("s", "a", "s", cost=1)), "task.rows.0.cost: unknown field"),
        (table(row(True, "a", "s")), "task.rows.0.state: "),
        (table(), "task.rows: "),
        ({"kind": "line", "servers": 3, "capacity": 2}, "task.capacity: "),
        ({"kind": "line", "arrival_rate": 1e308, "service_rate": 1e308}, "task: its numbers are so extreme"),
        ({"kind": "queue", "servers": 0}, "task.servers: "),
        ({"kind": "maze"}, "task: give a preset's name, or an object whose kind is"),
        ("labyrinth", "task: there is no preset 'labyrinth'"),
    ],
)
def test_a_bad_task_is_refused_with_its_cause(spec, message):
    with pytest.raises(rl.InputError) as refusal:
        rl.load_task(spec)
    assert str(refusal.value).startswith(message)


@pytest.mark.parametrize(
    ("spec", "states", "rows"),
    [
        ({"kind": "grid", "map": ["S.#", "..G"]}, 4, 16),
        ({"kind": "queue", "servers": 2, "classes": [{"reward": 1, "share": 1}]}, 3, 11),
        ({"kind": "line", "capacity": 3}, 4, 12),
        (table(row("s", "a", "t"), row("t", "a", "s"), row("t", "b", "s")), 2, 3),
    ],
)
def test_the_limits_on_size_are_exact(spec, states, rows):
    built = rl.load_task(spec, Size(states, rows)).table
    assert (len(built.states), len(built.reward)) == (states, rows)
    with pytest.raises(rl.InputError, match=f"{states} states, and the limit is {states - 1}"):
        rl.load_task(spec, Size(states - 1, rows))
    with pytest.raises(rl.InputError, match=f"{rows} outcome rows, and the limit is {rows - 1}"):
        rl.load_task(spec, Size(states, rows - 1))


@pytest.mark.parametrize(
    "spec",
    [{"kind": "queue", "servers": 10**15}, {"kind": "line", "capacity": 10**15}, table(*[None] * 2_000_001)],
    ids=lambda spec: spec["kind"],
)
def test_a_huge_task_is_refused_before_it_is_read_or_built(spec):
    with pytest.raises(rl.InputError, match="the limit is"):
        rl.load_task(spec)


@pytest.mark.parametrize("name", [*rl.PRESETS, "random"])
def test_every_task_keeps_the_contract(name):
    spec = random_table(0) if name == "random" else name
    task = rl.load_task(spec)
    found = outcomes(task)
    assert [sum(each.values()) for each in found.values()] == pytest.approx([1] * task.table.pair_count)
    assert all(task.label(state) for state in range(len(task.table.all_states)))
    assert task.preset is rl.PRESETS.get(name)

    for algorithm in ACTING_ALGORITHMS:
        run = rl.Run(spec, algorithm, seed=3).step(300)
        assert not run.diverged
        for each in (updates := updates_of(run)):
            outcome = (each["next_state"], each["reward"], each["duration"], each["terminated"])
            assert outcome in found[each["state"], each["action"]]
            assert (each["restart_state"] is not None) == each["terminated"]
        assert {(state, action) for state, q in rl.snapshot(run)["q"].items() for action in q} == set(found)
        assert updates_of(rl.Run(task.as_table(), run.learner, seed=3).step(300)) == updates
