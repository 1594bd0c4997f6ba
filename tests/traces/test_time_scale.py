"""Logs with durations: rholab's own runs match, other code is judged with no time scale, and learning is scaled."""

import pytest

import rlengine as rl
from rlengine.traces import check_log, learn_from, report
from tests.traces.own_code import World, as_csv, train

WITH_RHO = [name for name, algorithm in rl.ALGORITHMS.items() if algorithm.has_rho]


def updates_of(run):
    return [update for batch in run.replay() for update in batch]


@pytest.mark.parametrize("algorithm", WITH_RHO)
def test_a_default_run_matches_the_learner_that_it_was_given(algorithm):
    run = rl.Run("waiting-line", algorithm).step(300)
    assert run.learner.time_scale != 1
    result = report(check_log(updates_of(run), algorithm, "waiting-line"))
    assert (result["verdict"], result["learner"], result["rho"]) == ("sound", run.learner.settings(), run.rho)
    assert check_log(updates_of(run), algorithm).verdict != "faulty"


def test_a_wrong_row_of_a_default_run_is_found():
    updates = updates_of(rl.Run("waiting-line").step(300))
    updates[200]["rho_after"] += 0.01
    assert report(check_log(updates, None, "waiting-line"))["first_mismatch"]["row"] == 201


@pytest.mark.parametrize("algorithm", WITH_RHO)
def test_code_with_no_time_scale_matches_the_defaults(algorithm):
    world = World(timed=True)
    assert check_log(as_csv(train(world, algorithm=algorithm, half_at=1000)), algorithm, world.spec).verdict == "sound"


def test_a_stated_time_scale_divides_beta():
    world = World(timed=True)
    log = as_csv(train(world, beta=0.01 / 4))
    assert check_log(log, {"alpha": 0.1, "beta": 0.01, "time_scale": 4}, world.spec).verdict == "sound"
    assert check_log(log, {"alpha": 0.1, "beta": 0.01}, world.spec).verdict == "faulty"


@pytest.mark.parametrize("given", ["no task", "the task", "only the actions"])
@pytest.mark.parametrize("duration", [1440, 0.001])
@pytest.mark.parametrize("algorithm", WITH_RHO)
@pytest.mark.filterwarnings("ignore:Do not trust")
def test_offline_learning_does_not_depend_on_the_unit_of_time(algorithm, duration, given):
    actions = {"state": "s", "action": "a", "next_state": "s"}
    row = actions | {"reward": 1, "duration": duration}
    task = None if given == "no task" else {"kind": "table", "rows": [row if given == "the task" else actions]}
    in_steps = learn_from([row | {"duration": 1}] * 500, algorithm).rho
    assert 0.05 < in_steps <= 1
    assert learn_from([row] * 500, algorithm, task).rho * duration == pytest.approx(in_steps)
    assert check_log([row] * 500, algorithm, task).learned.rho * duration == pytest.approx(in_steps)
