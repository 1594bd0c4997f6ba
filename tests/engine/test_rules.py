"""The loop against a plain statement of each rule."""

import itertools

import pytest

import rlengine as rl
from tests.support.plain_learner import PlainLearner
from tests.support.tasks import ACTING_ALGORITHMS, random_table, row, table, updates_of

CONVENTIONS = itertools.product(("after", "before", "none"), ("reused", "recomputed", "recomputed-own", "reward"))
LEARNERS = [
    *({"algorithm": "r-learning", "gate": gate, "rho_error": error} for gate, error in CONVENTIONS),
    {"algorithm": "q-learning", "gamma": 0.8, "terminal_value": 2.5},
    {"algorithm": "q-learning", "gamma": 1},
    {"algorithm": "q-learning", "gamma": 0},
    {"algorithm": "differential-q", "initial_rho": -1},
    {"algorithm": "differential-q", "eta": 0.3},
    {"algorithm": "r-learning", "time_scale": 4},
    {"algorithm": "r-learning", "time_scale": "auto"},
    {"algorithm": "rvi-q", "time_scale": 1},
    {"algorithm": "rvi-q", "initial_q": 0},
    {"algorithm": "rvi-q", "reference": "an entry", "time_scale": 2},
    {"algorithm": "sarsa", "gamma": 0.8, "terminal_value": 2.5},
    {"algorithm": "centered-q", "gamma": 0.7},
    {"algorithm": "differential-sarsa"},
]
SCHEDULES = {
    "constant": {"alpha": 0.5, "beta": 0.125, "epsilon": 0.3, "initial_q": 0},
    "decaying": {
        "alpha": {"start": 1, "half_at": 7},
        "beta": {"start": 0.3, "half_at": 40},
        "epsilon": {"start": 1, "half_at": 100},
        "initial_q": 1.5,
    },
}


@pytest.mark.parametrize("clock", ["time", "decision"])
@pytest.mark.parametrize("schedules", SCHEDULES)
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: "-".join(map(str, learner.values())))
def test_every_update_follows_the_plain_rule(learner, schedules, clock):
    applies = rl.ALGORITHMS[learner["algorithm"]].settings
    named = {name: value for name, value in SCHEDULES[schedules].items() if name in applies} | learner
    if "eta" in named:
        del named["beta"]
    for seed in range(3):
        spec = random_table(seed)
        if "reference" in learner:
            named["reference"] = {"state": "s0", "action": spec["rows"][0]["action"]}
        run = rl.Run(spec, named | {"clock": clock}, seed).step(400)
        plain = PlainLearner(spec, run.learner.settings() | named)
        for seen, following in itertools.pairwise(updates_of(run)):
            expected = plain.update(seen, following["action"])
            plain.count_visit(seen)
            plain.count_step(seen)
            # The loop keeps the mean of Q as a running total, which rounds differently.
            if run.learner.settings().get("reference") == "mean":
                expected = pytest.approx(expected, abs=1e-11)
            assert {name: seen[name] for name in getattr(expected, "expected", expected)} == expected, seen["step"]
            assert following["state"] == (seen["restart_state"] or seen["next_state"])


def test_many_different_durations_each_get_their_own_discount():
    spec = table(*(row("s", "a", "s", 1, probability=1e-4, duration=0.5 + n / 1e4) for n in range(10_000)))
    updates = rl.Run(spec, {"algorithm": "q-learning", "gamma": 0.5}).step(100_000).updates(90_000)
    assert updates["discount"].tolist() == [0.5**tau for tau in updates["duration"].tolist()]


@pytest.mark.parametrize("shift", [0, 100])
@pytest.mark.parametrize(
    ("action", "rho_error", "expected"),
    [
        ("A", "reused", (6, 3.6, 1)),
        ("B", "reused", (4, 5.4, 1.2)),
        ("B", "recomputed", (4, 5.4, 1.18)),
        ("B", "recomputed-own", (4, 5.4, 1.18)),
    ],
)
def test_the_worked_example(action, rho_error, expected, shift):
    last = rl.Run("worked-example", {"rho_error": rho_error}).edit(add_to_q=shift).act(action).last
    assert (last["delta"], last["q_after"] - shift, last["rho_after"]) == pytest.approx(expected)
    assert last["rho_updated"] == (action == "B")


def test_rho_moves_by_beta_times_the_error():
    spec = table(row("s", "a", "t", 4), row("t", "a", "s"))
    start = {"initial_q": {"s": {"a": 1}, "t": {"a": 3}}, "initial_rho": 0.5}
    last = rl.Run(spec, {"algorithm": "differential-q", "alpha": 0.1, "beta": 0.01, **start}).step().last
    assert (last["delta"], last["q_after"], last["rho_after"]) == pytest.approx((5.5, 1.55, 0.555))


@pytest.mark.parametrize("end", ["s", "a final state"])
@pytest.mark.parametrize(("terminated", "expected"), [(True, (-4, 3)), (False, (0.5, 5.25))])
def test_q_learning_does_not_bootstrap_past_an_end(end, terminated, expected):
    spec = table(row("s", "a", end if terminated else "s", 1, terminated=terminated))
    run = rl.Run(spec, {"algorithm": "q-learning", "initial_q": 5, "alpha": 0.5}).step()
    assert (run.last["delta"], run.last["q_after"]) == expected
    assert rl.snapshot(run)["q"] == {"s": {"a": expected[1]}}


@pytest.mark.parametrize("algorithm", ACTING_ALGORITHMS)
def test_illegal_actions_are_not_in_the_maximum(algorithm):
    spec = table(row("s", "a", "t", -1), row("s", "b", "t"), row("t", "b", "s"))
    last = rl.Run(spec, {"algorithm": algorithm, "initial_q": {"t": {"b": -2}}}).act("a").last
    assert last["next_value"] == -2
    if algorithm == "q-learning":
        assert last["delta"] == pytest.approx(-2.8)


def test_an_action_chosen_by_hand_replaces_sarsas_without_revising_its_update():
    spec = table(row("s", "low", "s"), row("s", "high", "s"))
    learner = {"algorithm": "differential-sarsa", "epsilon": 0, "initial_q": {"s": {"high": 8}}}
    first, second = updates_of(rl.Run(spec, learner).step().act("low"))
    assert (first["action"], first["next_value"]) == ("high", 8)
    assert (second["action"], second["choice"]) == ("low", "manual")


def test_sarsa_takes_the_action_that_it_read_even_after_an_edit():
    spec = table(row("s", "low", "s"), row("s", "high", "s"))
    run = rl.Run(spec, {"algorithm": "differential-sarsa", "epsilon": 0, "initial_q": {"s": {"high": 8}}}).step()
    assert run.edit(q={"s": {"low": 99}}).step().last["action"] == "high"


@pytest.mark.parametrize(("clock", "best", "rho"), [("time", "quick", 3), ("decision", "long", 10)])
def test_the_clock_decides_which_job_is_best(clock, best, rho):
    run = rl.Run("jobs", {"clock": clock}).step(100_000)
    q = rl.snapshot(run)["q"]["idle"]
    assert (max(q, key=q.get), run.rho) == (best, pytest.approx(rho, abs=1e-3))


def test_r_learning_finds_the_gain_of_the_queue():
    assert rl.Run("access-control").step(10_000_000).rho == pytest.approx(2.747642, abs=0.01)
