"""Each algorithm with each way to explore and to spread credit, against plain Python on random tables."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

import rlengine as rl
from rlengine.inputs import InputError
from rlengine.learning.updates import Updates
from rlengine.runs.packing import pack, unpack
from tests.support.plain_learner import PlainLearner
from tests.support.tasks import random_table, row, table, updates_of

ALGORITHMS = [
    {"algorithm": "r-learning", "beta": {"start": 0.1, "end": 0.01, "over": 9, "per": "visit"}},
    {"algorithm": "r-learning", "rho_error": "recomputed", "eta": 0.1, "time_scale": "auto"},
    {"algorithm": "differential-q", "beta": {"start": 0.1, "factor": 0.9, "end": 0.02, "per": "episode"}},
    {"algorithm": "differential-sarsa", "beta": 0.05},
    {"algorithm": "centered-q", "gamma": 0.9, "beta": 0.05},
    {"algorithm": "rvi-q", "initial_q": 0},
    {"algorithm": "rvi-q", "reference": "max", "time_scale": 2},
    {"algorithm": "rvi-q", "reference": "an entry", "time_scale": 2},
    *({"algorithm": name, "terminal_value": 0.5} for name in ("q-learning", "sarsa", "expected-sarsa", "double-q")),
]
EXPLORATIONS = [
    {"epsilon": 0.3},
    {"epsilon": {"start": 1, "end": 0.1, "over": 20, "per": "visit"}, "alpha": {"start": 0.3, "factor": 0.99}},
    {"epsilon": {"start": 1, "factor": 0.8, "end": 0.2, "per": "episode"}, "time_limit": 7},
    {"exploration": "softmax", "temperature": {"start": 4, "half_at": 50}},
    {"exploration": "ucb", "bonus": 2, "alpha": {"start": 0.3, "end": 0.1, "over": 60, "per": "step"}, "time_limit": 9},
]
CREDITS = [{}, {"trace_decay": 0.6}, {"planning": 2}, {"trace_decay": 0.9, "planning": 1}]
COMBINATIONS = [
    {"alpha": 0.25, "initial_q": 1.5} | algorithm | exploration | credit
    for algorithm, exploration, credit in itertools.product(ALGORITHMS, EXPLORATIONS, CREDITS)
    if credit.keys() <= set(rl.ALGORITHMS[algorithm["algorithm"]].settings)
]


def started(seed):
    spec, learner = random_table(seed % 7), COMBINATIONS[seed]
    if learner.get("reference") == "an entry":
        learner = learner | {"reference": {"state": "s0", "action": spec["rows"][0]["action"]}}
    return spec, rl.Run(spec, learner, seed)


def check_update(plain, run, seen, record):
    """The loop says what it drew: a′, or Double Q's table and its best action there."""
    next_action = run.task.table.pair_names(record["next_pair"])[1]
    expected = plain.update(seen, next_action, record["picked_table"])
    assert {name: seen[name] for name in expected} == pytest.approx(expected, abs=1e-9), seen["step"]


@pytest.mark.parametrize("algorithm", dict.fromkeys(each["algorithm"] for each in ALGORITHMS))
def test_every_real_and_planned_update_follows_the_plain_rule(algorithm):
    for seed in (seed for seed, each in enumerate(COMBINATIONS) if each["algorithm"] == algorithm):
        spec, run = started(seed)
        plain, (batch,) = PlainLearner(spec, run.learner.settings() | {"clock": "time"}), run.step(80).replay()
        planned = list(zip(Updates(batch.planned, batch.table, batch.learner), batch.planned, strict=True))
        assert len(planned) == 80 * run.learner.planning
        outcomes, length = set(), 0
        for seen, record in zip(batch, batch.records, strict=True):
            check_update(plain, run, seen, record)
            plain.count_visit(seen)
            outcomes.add(outcome_of(seen))
            for imagined, its_record in (each for each in planned if each[0]["step"] == seen["step"]):
                assert outcome_of(imagined) in outcomes
                check_update(plain, run, imagined, its_record)
            plain.count_step(seen)
            length += 1
            assert seen["truncated"] == (length == run.learner.time_limit and not seen["terminated"])
            length *= seen["restart_state"] is None

        assert run.agent.entries["q"].tolist() == pytest.approx(by_pair(run, lambda s, a: plain.q[s][a]), abs=1e-9)  # noqa: B023
        assert run.agent.entries["visits"].tolist() == by_pair(run, lambda s, a: plain.visits[s, a])  # noqa: B023
        q = run.at(0).agents[0].entries["q"]
        for _, pair, before, after in batch.changes.tolist():
            assert q[pair] == before
            q[pair] = after
        assert q.tolist() == run.agent.entries["q"].tolist()


def outcome_of(seen):
    return tuple(seen[name] for name in ("state", "action", "reward", "duration", "next_state", "terminated"))


def by_pair(run, value):
    return [value(*run.task.table.pair_names(pair)) for pair in range(run.task.table.pair_count)]


def test_batches_replays_checkpoints_and_experiments_give_the_same_run():
    for seed in range(0, len(COMBINATIONS), 3):
        spec, run = started(seed)
        whole = run.fork().step(700)
        for count in (1, 60, 239):
            run.step(count)
        restored = unpack(pack(run.head), run.at(0))
        run.history.play(restored, 700)
        for moment in (run.step(400).head, restored, whole.step(5).at(700)):
            assert moment.agents[0].entries.tobytes() == run.agent.entries.tobytes()
            assert moment.agents[0].rho == run.rho
        if seed % 15 == 0:
            results = rl.run_experiment(spec, [run.learner], runs=2, steps=700, seed=seed - 1 if seed else 0)
            assert results.runs["reward_rate"][0][min(seed, 1)] == run.agent.reward_rate


@pytest.mark.parametrize("exploration", EXPLORATIONS[1:], ids=["per-visit", "per-episode", "softmax", "ucb"])
def test_the_probabilities_that_are_noted_are_the_plain_ones(exploration):
    spec = random_table(3)
    run = rl.Run(spec, {"algorithm": "expected-sarsa", "initial_q": 1} | exploration)
    plain = PlainLearner(spec, run.learner.settings())
    for _ in range(60):
        seen, options = run.step().last, run.agent.journal.latest(1).options
        own = plain.probabilities(seen["state"], plain.visits, plain.steps, plain.episodes)
        assert own[seen["action"]] > 0
        expected = [*own.values(), *plain.next_probabilities(seen).values()]
        assert options["probability"].tolist() == pytest.approx(expected)
        plain.update(seen, None)
        plain.count_visit(seen)
        plain.count_step(seen)


def assert_shares(counts, expected):
    total = sum(counts.values())
    assert counts.keys() == expected.keys()
    for name, share in expected.items():
        assert counts[name] / total == pytest.approx(share, abs=4 * math.sqrt(share * (1 - share) / total)), name


BANDIT = table(*(row("s", action, "s", terminated=True) for action in "abc"))


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"exploration": "softmax", "temperature": 2}, {"a": math.e, "b": math.e, "c": 1}),
        ({"exploration": "softmax", "temperature": 0}, {"a": 1, "b": 1}),
        ({"exploration": "ucb", "bonus": 0}, {"a": 1, "b": 1}),
        ({"epsilon": {"start": 0.9, "end": 0.3, "over": 3}}, {"a": 0.45, "b": 0.45, "c": 0.1}),
    ],
)
def test_actions_are_drawn_with_their_probabilities(settings, weights):
    learner = {"algorithm": "q-learning", "alpha": 0, "initial_q": {"s": {"a": 1002, "b": 1002, "c": 1000}}}
    pairs = rl.Run(BANDIT, learner | settings).step(20_000).updates(4)["pair"]
    assert_shares(Counter("abc"[pair] for pair in pairs), {a: w / sum(weights.values()) for a, w in weights.items()})


def test_double_q_tosses_a_fair_coin_and_draws_among_ties():
    spec = table(*(row("s", action, "s") for action in "abc"))
    updates = rl.Run(spec, {"algorithm": "double-q", "initial_q": {"s": {"b": -1}}, "alpha": 0}).step(20_000).updates()
    drawn = Counter(zip(updates["picked_table"].tolist(), updates["next_pair"].tolist(), strict=True))
    assert_shares(drawn, dict.fromkeys(itertools.product((0, 1), (0, 2)), 1 / 4))


def test_an_edit_reaches_both_of_double_qs_tables():
    run = rl.Run(table(row("s", "a", "s")), {"algorithm": "double-q", "alpha": 0.5, "gamma": 0.5})
    last = run.edit(q={"s": {"a": 6}}, add_to_q=2).step().last
    assert (last["next_value"], last["delta"], last["q_after"]) == (8, -4, 7)


@pytest.mark.parametrize("shared", [False, True])
def test_planning_draws_pairs_evenly_and_outcomes_as_often_as_they_were_seen(shared):
    outcomes = [row("s", "a", "s", reward, probability=share) for reward, share in enumerate((0.1, 0.2, 0.3, 0.4))]
    spec = table(*outcomes, row("s", "b", "s", -1), row("never", "a", "s"))
    learner = {"algorithm": "q-learning", "planning": 1}
    run = rl.Run(spec, learner, rivals=[learner], shared=shared).step(300)
    (batch,) = run.edit(learner={"planning": 1000}, side=1).step(20).replay(301, side=1)
    expected, updates = Counter({-1: 1 / 2}), run.updates(side=1)
    for step in range(301, 321):
        seen = updates["reward"][:step][updates["pair"][:step] == 0].tolist()
        expected.update({reward: times / len(seen) / 2 / 20 for reward, times in Counter(seen).items()})
    assert_shares(Counter(batch.planned["reward"].tolist()), expected)


def test_the_model_keeps_what_it_saw_before_an_edit_of_the_task():
    run = rl.Run(table(row("s", "a", "s", 1)), {"algorithm": "q-learning", "planning": 500}).step(30)
    (batch,) = run.edit(task={"rows": [row("s", "a", "s", 5)]}).step(10).replay(40)
    assert_shares(Counter(batch.planned["reward"].tolist()), {1: 0.75, 5: 0.25})


def test_planning_from_recorded_transitions_whose_rewards_all_differ():
    spec = table(row("s", "a", "s"))
    recorded = rl.Run(spec).step(3000).updates()
    recorded["reward"] = np.arange(3000)
    (batch,) = rl.Run(spec, {"algorithm": "q-learning", "planning": 4}, transitions=recorded).step(3000).replay(2901)
    assert (batch.planned["reward"] < batch.planned["step"]).all()
    assert batch.planned["reward"].mean() == pytest.approx(1475, abs=4 * 2950 / math.sqrt(12 * 400))


@pytest.mark.parametrize("seed", range(4))
def test_k_sweeps_of_value_iteration_give_the_books_q_k(seed):
    spec = random_table(seed)
    run = rl.Run(spec, {"algorithm": "value-iteration", "gamma": 0.8, "terminal_value": 2, "initial_q": 1})
    q = PlainLearner(spec, run.learner.settings()).q
    for sweep in range(1, 5):
        values = {state: max(entries.values()) for state, entries in q.items()}
        q = {state: dict.fromkeys(entries, 0) for state, entries in q.items()}
        for each in spec["rows"]:
            value = 2 if each["terminated"] else values[each["next_state"]]
            q[each["state"]][each["action"]] += each["probability"] * (each["reward"] + 0.8 ** each["duration"] * value)
        assert run.until("sweep_ends").step == sweep * run.task.table.pair_count
        assert run.agent.entries["q"].tolist() == pytest.approx(by_pair(run, lambda s, a: q[s][a]))  # noqa: B023
    for seen in updates_of(run):
        assert run.task.table.pair_names((seen["step"] - 1) % run.task.table.pair_count) == outcome_of(seen)[:2]


@pytest.mark.parametrize("actions", [65, 128, 200])
def test_a_state_with_very_many_actions_chooses_as_a_search_of_them_would(actions):
    """The same draws pick the same place among the tied pairs, so the first of them is found from its place."""
    spec = table(*(row(state, f"a{n}", "st"[n % 2], n % 3 - 1) for state in "st" for n in range(actions)))
    run = rl.Run(spec, {"algorithm": "q-learning", "alpha": 1, "gamma": 0.5, "epsilon": 0.3, "initial_q": 2})
    searching = run.agent.copy()
    searching.memory = searching.memory._replace(
        table=searching.q_table._replace(matches=run.agent.q_table.matches[:0])
    )
    journal = searching.new_journal(5000, in_detail=False)
    searching.learn(5000, journal=journal)
    updates = run.step(5000).updates()
    assert len(run.agent.q_table.matches)
    for name in ("pair", "next_pair", "q_after", "best_after"):
        assert updates[name].tolist() == journal.updates[name].tolist()


@pytest.mark.parametrize(
    ("learner", "field"),
    [
        ({"algorithm": "sarsa", "planning": 1}, "planning"),
        ({"algorithm": "differential-sarsa", "planning": 1}, "planning"),
        ({"rho_error": "reward", "planning": 1}, "planning"),
        ({"algorithm": "double-q", "trace_decay": 0.5}, "trace_decay"),
        *(({"algorithm": "value-iteration", name: 1}, name) for name in ("planning", "trace_decay", "epsilon")),
        ({"algorithm": "value-iteration", "exploration": "ucb"}, "exploration"),
        ({"exploration": "softmax", "epsilon": 0.1}, "epsilon"),
        ({"temperature": 2}, "temperature"),
        ({"epsilon": {"start": 1, "end": 0}}, "epsilon.over"),
        ({"alpha": {"start": 1, "factor": 1.5}}, "alpha.factor"),
        ({"alpha": {"start": 1, "half_at": 5, "per": "day"}}, "alpha.per"),
        ({"time_limit": 0}, "time_limit"),
    ],
)
def test_what_does_not_combine_is_refused_by_name(learner, field):
    with pytest.raises(InputError, match=f"^learner.{field}: "):
        rl.Run("access-control", learner)


def test_settings_can_be_switched_on_and_off_during_a_run():
    run = rl.Run("cliff", "q-learning").step(50)
    plain = run.learner.settings()
    run.edit(learner={"exploration": "ucb", "trace_decay": 0.5, "planning": 3, "time_limit": 5}).step(50)
    assert run.updates(51)["truncated"].any()
    run.edit(learner={"exploration": "epsilon-greedy", "trace_decay": 0, "planning": 0, "time_limit": None}).step(50)
    (batch,) = run.replay(101)
    assert (len(batch.changes), batch.records["truncated"].any(), run.learner.settings()) == (50, False, plain)


@pytest.mark.parametrize("credit", CREDITS[1:])
def test_a_run_that_overflows_stops_at_its_last_finite_step(credit):
    spec = table(row("s", "a", "t", 1e306), row("t", "a", "s", 1e306))
    run = rl.Run(spec, {"algorithm": "q-learning", "gamma": 1, "alpha": 1} | credit).step(1000)
    assert run.diverged
    assert 0 < run.steps < 200
    assert np.isfinite(run.q).all()
