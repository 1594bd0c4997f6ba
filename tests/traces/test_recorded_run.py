"""A recording played back must show the numbers that the recorded code had, whatever that code did."""

import numpy as np
import pytest

import rlengine as rl
from rlengine.traces.recordings.recorded_run import RecordedRun
from rlengine.traces.recordings.records import RecordedStep, Write
from tests.support.recordings import ALPHA, CHAIN, GAMMA, MEANT, STATES, batch, recorded, walk


@pytest.mark.parametrize("task", [CHAIN, None], ids=["known task", "unknown task"])
@pytest.mark.parametrize("wrong_entry", [False, True])
def test_each_step_shows_the_table_that_the_code_had(task, wrong_entry):
    steps, writes, tables = walk(300, wrong_entry=wrong_entry)
    run = RecordedRun(recorded(steps, writes, task))
    for moment in run.walk(range(301)):
        assert (moment.agents[0].q[:3] == tables[moment.step][:3]).all()
    assert rl.snapshot(run)["episodes"] == sum(step.terminated or step.truncated for step in steps)


def test_the_rule_is_applied_to_the_users_own_table():
    steps, writes, tables = walk(60, wrong_entry=True)
    run = RecordedRun(recorded(steps, writes))
    for number, step in enumerate(steps, 1):
        q, agent = tables[number - 1], run.at(number).agents[0]
        delta = step.reward + GAMMA * (not step.terminated) * q[step.next_state].max() - q[step.state, step.action]
        assert agent.by_rule["q_after"] == pytest.approx(q[step.state, step.action] + ALPHA * delta)
        assert agent.last["q_after"] == tables[number][step.state, step.action]


def test_with_no_learner_stated_there_is_no_rule_and_no_delta():
    agent = RecordedRun(recorded(*walk(5)[:2], learner=None)).agent
    assert agent.by_rule is None
    assert np.isnan(agent.recent["delta"]).all()


def test_a_rival_with_the_same_rule_agrees_with_correct_code_across_time_limits():
    steps, writes, tables = walk(500)
    blurred = [write._replace(value=write.value * (1 + 1e-14 * write.is_update)) for write in writes]
    head = RecordedRun(recorded(steps, blurred), rivals=[MEANT]).head
    rival = head.agents[1]
    assert head.parted_at is None
    assert RecordedRun(recorded(steps, writes), rivals=[MEANT | {"alpha": 0.4}]).head.parted_at == 1
    assert rival.q == pytest.approx(tables[-1][:3])
    assert rival.cursor["episodes"] == sum(step.terminated or step.truncated for step in steps)


@pytest.mark.parametrize("task", [CHAIN, None], ids=["known task", "unknown task"])
def test_a_run_that_catches_up_is_the_run_of_the_whole_recording(task):
    steps, writes, tables = walk(200)
    recording = recorded([], [], task)
    run = RecordedRun(recording)
    for first in range(0, 200, 4):
        own = [write for write in writes if first < write.step <= first + 4 or write.step == first == 0]
        recording.append(batch(steps[first : first + 4], own))
        assert (run.catch_up().q[:3] == tables[first + 4][:3]).all()
    assert run.updates().tobytes() == RecordedRun(recording).updates().tobytes()
    assert run.task.table.has_episodes


def test_run_until_and_an_entrys_history_look_through_the_recording():
    steps, writes, tables = walk(100)
    run = RecordedRun(recorded(steps, writes))
    assert run.until("reward", start=0).step == 1 + [step.reward for step in steps].index(1)
    assert not run.until("reward").met
    history = rl.entry_history(run, "1", "on")
    assert history["values"] == [tables[step][1, 1] for step in history["steps"]]


def test_exact_figures_never_come_from_an_invented_table():
    run = RecordedRun(recorded(*walk(20)[:2], task=None))
    for attempt in (rl.evaluate, RecordedRun.continued):
        with pytest.raises(rl.InputError, match="outcomes are not known"):
            attempt(run)
    for attempt in (rl.exact.solve, rl.Run, rl.Task.as_table):
        with pytest.raises(rl.InputError, match="outcomes are not known"):
            attempt(run.task)


def test_a_task_that_lacks_a_recorded_state_is_set_aside():
    steps = [RecordedStep(2, 1, 1.0, 3, terminated=True), RecordedStep(3, 0, 0.0, 3, terminated=True)]
    run = RecordedRun(recorded(steps, []))
    assert (run.steps, run.task.table.has_outcomes) == (2, False)


def test_a_built_in_learner_goes_on_from_the_users_table():
    steps, writes, tables = walk(50)
    going_on = RecordedRun(recorded(steps, writes)).continued(step=30)
    assert (going_on.q == tables[30][:3]).all()
    assert (going_on.learner.alpha, going_on.step(10).steps) == (ALPHA, 10)


def test_minus_infinity_marks_an_illegal_action_and_nan_ends_what_can_be_shown():
    steps = [RecordedStep(0, 1, 0.0, 1), RecordedStep(1, 1, 0.0, 2)]
    writes = [Write(0, 0, 0, -np.inf, False), Write(1, 0, 1, -2.0), Write(2, 1, 1, np.nan)]
    run = RecordedRun(recorded(steps, writes))
    assert (run.steps, run.diverged, rl.snapshot(run)["q"]["0"]) == (1, True, {"on": -2.0})


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (batch([RecordedStep(9, 0, 0.0, 0)], []), "state"),
        (batch([RecordedStep(0, 0, np.nan, 0)], []), "reward"),
        (batch([RecordedStep(0, 0, 0.0, 0)], [Write(3, 0, 0, 1.0)]), "writes.step"),
        (batch([], [], states=["1"]), "states"),
    ],
)
def test_a_batch_that_does_not_fit_changes_nothing(bad, field):
    recording = recorded(*walk(3)[:2])
    with pytest.raises(rl.InputError) as refusal:
        recording.append(bad)
    assert (refusal.value.problems[0].field, len(recording), recording.states) == (field, 3, STATES)


@pytest.mark.parametrize("is_update", [True, False])
def test_the_largest_entry_is_followed_through_stray_writes(is_update):
    """Step 1 puts 100 in another state. Step 2 raises its own entry to 0.5 × (10 − 100 + 100), which is far less."""
    steps = [RecordedStep(0, 0, 0.0, 0, rho_after=100), RecordedStep(0, 1, 10.0, 1, rho_after=100)]
    writes = [Write(1, 1, 0, 100.0, is_update), Write(2, 0, 1, 5.0)]
    run = RecordedRun(recorded(steps, writes, learner={"algorithm": "rvi-q", "alpha": ALPHA, "reference": "max"}))
    assert (run.agent.by_rule["q_after"], run.agent.by_rule["rho_after"]) == (5, 100)
