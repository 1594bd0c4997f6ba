"""A run is a pure function of its spec, seed and interventions."""

import random

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlengine as rl
from rlengine.learning.curves import unpack_policy
from rlengine.runs import checkpoints
from rlengine.runs import history as history_module
from rlengine.runs.interventions import Intervention
from rlengine.runs.packing import pack, unpack
from rlengine.runs.spec import RUN_SPEC, spec_of
from tests.support.tasks import ACTING_ALGORITHMS, random_table, updates_of


def everything(run, moment):
    """All that a page could show of a moment."""
    inner = [
        (agent.entries.tobytes(), agent.recent.tobytes(), repr(agent.curve), agent.task.digest, agent.last_task.digest)
        for agent in moment.agents
    ]
    return rl.snapshot(run, moment) | {"head": None}, inner


def reopened(run, stored):
    """As a server opens it: from JSON and one packed moment."""
    new = RUN_SPEC.validate_json(orjson.dumps(spec_of(run))).start()
    history = [
        Intervention.model_validate_json(each.model_dump_json(exclude_unset=True)) for each in run.history.interventions
    ]
    new.history.restore(history, unpack(stored, new.head))
    new.head = new.history.moment_at(run.steps)
    return new


@pytest.mark.parametrize("algorithm", rl.ALGORITHMS)
def test_single_steps_equal_one_call_also_across_a_restart(algorithm):
    single, whole = (rl.Run(random_table(1), algorithm, seed=5) for _ in range(2))
    seen = [single.step().last for _ in range(500)]
    single = reopened(single, pack(single.at(300)))
    seen += [single.step().last for _ in range(500)]
    assert updates_of(whole.step(1000)) == seen
    assert everything(single, single.head) == everything(whole, whole.head)


def an_edit(run, draw):
    side = draw.randrange(len(run.head.agents))
    learner = run.head.agents[side].learner
    state, action = run.task.table.pair_names(draw.randrange(run.task.table.pair_count))
    rows = [each | {"reward": draw.randint(-2, 2)} for each in run.task.as_table()["rows"]]
    own = {
        "gate": {"learner": {"gate": "before", "rho_error": "recomputed"}},
        "gamma": {"learner": {"gamma": draw.random()}},
        "beta": {"rho": draw.random()},
        "trace_decay": {"learner": {"trace_decay": draw.choice([0, 0.5])}},
        "planning": {"learner": {"planning": draw.choice([0, 2]), "time_limit": draw.choice([None, 6])}},
        "reference": {"learner": {"reference": {"state": state, "action": action}}},
    }
    edits = [
        {"learner": {"epsilon": draw.random(), "clock": draw.choice(["time", "decision"])}},
        {"learner": {"alpha": {"start": 0.2, "half_at": 50}}},
        {"q": {state: {action: draw.random()}}},
        {"add_to_q": 3},
        {"task": {"rows": rows}},
        *(edit for setting, edit in own.items() if setting in learner.traits.settings),
    ]
    return draw.choice(edits) | {"side": side}


MOVES = st.sampled_from(["step", "step", "leap", "until", "act", "act", "edit", "edit", "fork", "store", "restart"])
LEARNERS = st.lists(st.sampled_from(ACTING_ALGORITHMS), min_size=1, max_size=3)


@pytest.mark.parametrize("crowded", [False, True], ids=["as shipped", "checkpoints every few steps"])
@settings(max_examples=25)
@given(moves=st.lists(MOVES, min_size=8, max_size=25), learners=LEARNERS, shared=st.booleans(), seed=st.integers(0, 99))
def test_each_past_step_is_what_was_seen_when_it_was_the_latest(crowded, moves, learners, shared, seed):
    with pytest.MonkeyPatch.context() as patch:
        if crowded:
            for name, value in {"_LEAST_SPACING": 4, "_STEPS_PER_BYTE": 0, "_MOST_KEPT": 8}.items():
                patch.setattr(checkpoints, name, value)
            for name, value in {"_LONG_REPLAY": 9, "_BOOKMARK_LEAD": 3, "_INTERVENTIONS_PER_BOOKMARK": 2}.items():
                patch.setattr(history_module, name, value)
        shared = shared and len(learners) > 1 and not any("sarsa" in each for each in learners[1:])
        run = rl.Run(random_table(seed), learners[0], seed, rivals=learners[1:], shared=shared)
        draw, stored, histories = random.Random(seed), pack(run.head), []
        seen = {0: everything(run, run.head)}
        for move in moves:
            match move:
                case "step":
                    run.step(draw.choice([1, 2, 47, 49]))
                case "leap":
                    boundary = 64 if crowded else 2**16
                    run.step(boundary - run.steps % boundary + draw.choice([0, 0, 1, 30]))
                case "until":
                    run.until("episode_ends", within=20)
                case "act":
                    run.act(draw.choice(list(run.task.table.legal(run.agent.state_number))))
                case "edit":
                    run.edit(an_edit(run, draw))
                case "fork":
                    histories.append((run, seen))
                    run = run.fork(draw.choice(list(seen)))
                    assert everything(run, run.head) == seen[run.steps]
                    seen, stored = {step: view for step, view in seen.items() if step <= run.steps}, pack(run.at(0))
                case "store":
                    stored = pack(run.head)
                case "restart":
                    run = reopened(run, stored)
                    assert everything(run, run.head) == seen[run.steps]
            seen[run.steps] = everything(run, run.head)

        for past, views in [*histories, (run, seen)]:
            for step in draw.sample(list(views), len(views)):
                assert everything(past, past.at(step)) == views[step]
                if step:
                    assert list(next(past.replay(step, 1))) == [views[step][0]["last"]]
            assert [everything(past, moment) for moment in past.walk(views)] == list(views.values())


def test_updates_run_on_through_batches_chosen_actions_and_edits():
    run, seen = rl.Run("access-control"), []
    run.step(2**14 - 3)
    for number in range(600):
        if number % 100 == 3:
            run.edit(learner={"gate": "none" if run.learner.gate == "after" else "after"})
        seen.append((run.act("reject") if number % 3 else run.step()).last)
    assert updates_of(run)[-600:] == seen
    assert run.updates()["step"].tolist() == list(range(1, run.steps + 1))
    assert run.updates(2**14, 200).tobytes() == run.updates()[2**14 - 1 :][:200].tobytes()


def test_a_large_task_replays_like_a_small_one():
    grid = {"kind": "grid", "map": ["S" + "." * 59, *["." * 60] * 58, "." * 59 + "G"], "slip": 0.2, "step_reward": -1}
    long, short = rl.Run(grid).step(400_000), rl.Run(grid).step(140_000).step(1)
    assert everything(long, long.at(140_001)) == everything(short, short.head)


def test_going_back_leaves_the_next_step_back_cheap():
    run = rl.Run("forest").step(20_000_000)
    step = max(range(10_000_000, 11_000_000, 1000), key=lambda step: step - run.history.checkpoints.nearest(step).step)
    assert step - run.history.checkpoints.nearest(step).step > 100_000
    run.at(step)
    assert step - 1 - run.history.checkpoints.nearest(step - 1).step < 5000


def test_memory_does_not_grow_with_the_steps():
    run = rl.Run("forest").step(2**24)
    held = run.history.checkpoints.nbytes
    assert run.step(2**22).history.checkpoints.nbytes <= held
    assert len(run.agent.curve) <= 128


def test_a_curve_holds_what_the_run_was_at_its_points():
    run = rl.Run("frozen-lake").step(5000)
    for point in run.agent.curve[1::10]:
        agent, updates = run.at(point.step).agents[0], run.updates(1, point.step)
        assert (point.rho, point.reward) == (agent.rho, updates["reward"].sum())
        assert (point.time, point.episodes) == (point.step, updates["terminated"].sum())
        assert point.level == pytest.approx(np.average(agent.entries["q"], weights=agent.entries["visits"]))
        policy = unpack_policy(point.packed_policy, 44)
        assert policy.tolist() == (agent.q == agent.q.max(axis=1, keepdims=True)).ravel().tolist()


def test_steps_may_be_numpy_integers():
    run = rl.Run("forest", seed=np.int64(1)).step(np.int64(500))
    step = run.updates(np.int32(300), np.int32(1))["step"][0]
    assert run.at(step).step == run.fork(step).steps == rl.entry_history(run, "old", "wait", step)["step"] == 300


@pytest.mark.parametrize("step", [-1, 11])
def test_a_step_outside_the_run_is_refused(step):
    with pytest.raises(rl.InputError, match="step: this run has steps 0 to 10"):
        rl.Run("forest").step(10).at(step)
