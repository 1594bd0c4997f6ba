import signal
import threading

import numpy as np
import pytest

import rlengine as rl
from rlengine.exact import solutions
from rlengine.interop import progress
from rlengine.learning.agent import Agent
from rlengine.pauses import can_pause, pause

FOREVER = 10**15


def pair():
    return rl.Run("access-control", rivals=["q-learning"], seed=3)


@pytest.fixture
def interrupt_after(monkeypatch):
    """`interrupt_after(calls, presses)`: Ctrl+C comes when one learner has moved on, and its rival has not."""
    learn, before = Agent.learn, signal.signal(signal.SIGINT, signal.default_int_handler)

    def arrange(calls, presses=1):
        countdown = iter(range(calls - 1, -FOREVER, -1))

        def interrupted(agent, *args, **options):
            status = learn(agent, *args, **options)
            if agent.learner.traits.has_rho and next(countdown) == 0:
                for _ in range(presses):
                    signal.raise_signal(signal.SIGINT)
            return status

        monkeypatch.setattr(Agent, "learn", interrupted)

    yield arrange
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def assert_goes_on_as_if_never_interrupted(run):
    twin = pair().step(run.steps)
    for each in (run, twin):
        each.edit(learner={"epsilon": 0.5}).step(200_000)
    for step in (run.steps, run.steps - 1000):
        for ours, theirs in zip(run.at(step).agents, twin.at(step).agents, strict=True):
            np.testing.assert_array_equal(ours.q, theirs.q)


@pytest.mark.parametrize("presses", [1, 2])
def test_an_interrupted_run_keeps_its_steps_and_goes_on(interrupt_after, presses):
    run = pair()
    interrupt_after(600, presses)
    with pytest.raises(KeyboardInterrupt):
        run.step(FOREVER)
    assert run.steps > 0 or presses == 2
    assert run.history.checkpoints.spacing < 10**7  # Its past stays quick to reach.
    assert_goes_on_as_if_never_interrupted(run)


@pytest.mark.parametrize("move", [lambda run: run.step(5), lambda run: run.act("reject")], ids=["step", "act"])
def test_a_few_interrupted_steps_are_taken_back(interrupt_after, move):
    run = pair().step(100)
    interrupt_after(1)
    with pytest.raises(KeyboardInterrupt):
        move(run)
    assert (run.steps, run.history.interventions) == (100, [])
    assert_goes_on_as_if_never_interrupted(run)


@pytest.mark.parametrize("in_notebook", [True, False])
def test_only_a_notebook_shows_progress_and_only_of_the_outermost_work(monkeypatch, capsys, in_notebook):
    monkeypatch.setattr(progress, "in_notebook", lambda: in_notebook)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.showing_progress("Outer", lambda: 0.25):
        pause()
        rl.exact.solve("access-control")
        assert not can_pause()  # Which would make long tables take their form for servers.
    out, err = capsys.readouterr()
    assert ("Outer:  25%" in out, "Solving" in out, bool(out), err) == (in_notebook, False, in_notebook, "")


def test_an_interrupted_experiment_stops_its_solver(monkeypatch):
    solving = threading.Event()

    def solve_for_ever(*_):
        solving.set()
        while True:
            pause()

    def interrupt(_):
        if solving.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr(solutions, "whole_or_reachable", solve_for_ever)
    with pytest.raises(KeyboardInterrupt):
        rl.run_experiment({"kind": "line", "capacity": 37}, runs=1, steps=10, on_progress=interrupt)
