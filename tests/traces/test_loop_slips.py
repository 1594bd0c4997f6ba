"""Slips in the shape of the training loop, and how many of its updates are judged."""

import random

import gymnasium
import numpy as np
import pytest

import rlengine as rl
from rholab.display.recorded.own_agent import OwnAgent
from rholab.sessions.diagnoses import keep_diagnosis
from rlengine.traces import RecordedRun, diagnose
from tests.traces import students
from tests.traces.test_fitting import Q, faults, loop


def episodes(slip, name=students.CLIFF, learner=None, count=8, length=80):
    """A random agent with the plain call. Returns its diagnosis."""
    rng, env = np.random.default_rng(0), gymnasium.make(name)
    q = np.zeros((env.observation_space.n, 4))
    recorder = rl.Recorder(q, learner=learner)
    for episode in range(count):
        state, _ = env.reset(seed=episode)
        if slip in ("zeros anew", "random anew"):
            q[:] = rng.random(q.shape) * (slip == "random anew")
        for age in range(1, length + 1):
            following, reward, ends, _, _ = env.step(action := rng.integers(4))
            is_last, gamma = ends or age == length, 0 if slip == "no next value" else 0.95
            skips = {"below the loop": not is_last, "breaks first": ends, "no update": True, "tests": episode % 2}
            if not skips.get(slip) and not (slip == "under an if" and age % 5 == 0):
                q[state, action] += 0.7 * (reward + gamma * q[following].max() * (not ends) - q[state, action])
            recorder.step(state, action, reward, following, ends, is_last)
            state = following
            if ends:
                break
    return diagnose(recorder.recording)


def test_an_update_below_the_loop_is_not_taken_for_a_test_of_the_policy():
    assert "outside the loop over steps" in faults(episodes("below the loop", learner=Q))
    assert "outside the loop over steps" in episodes("below the loop").summary


def test_an_update_under_an_if_is_pointed_out_with_no_learner_stated():
    found = episodes("under an if")
    assert found.verdict == "undecided"
    assert "follows Q-learning, but it does not change in" in found.summary
    assert "first in step 5. Is the update indented under an `if`" in found.summary


def test_tests_of_the_policy_are_not_counted_as_updates():
    found = episodes("tests", learner=Q | {"alpha": 0.5})
    assert "of the 320 updates that were judged differ" in found.summary
    assert found.judged.tolist() == ([True] * 80 + [False] * 80) * 4


def test_the_page_says_of_a_test_of_the_policy_that_it_was_not_judged():
    recording = students.q_learning(steps=40, tests_every=2, longest_episode=20)
    run = RecordedRun(recording)
    keep_diagnosis(run, diagnose(recording))
    said = [str(OwnAgent(run, run.at(step).agents[0]).explanation.lines[-1]) for step in (10, 30)]
    assert ["was not judged" in each for each in said] == [False, True]


@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("slip", ["zeros anew", "random anew"])
def test_a_reset_brings_no_wrong_update(slip, length):
    found = episodes(slip, learner=Q, count=60, length=length)
    assert [each["code"] for each in found.findings if each["fault"]] == ["q-reset"]


@pytest.mark.parametrize(("restarts", "verdict"), [(False, "faulty"), (True, "sound")])
def test_a_reset_in_a_task_with_no_episodes_is_a_fault_unless_it_may_begin_another_run(restarts, verdict):
    rng, q, state = random.Random(0), np.zeros((4, 2)), 0
    recorder = rl.Recorder(q, learner=Q)
    for step in range(800):
        if step % 100 == 0:
            q[:], state = 0, 0 if restarts else state
        action, following = rng.randrange(2), rng.randrange(4)
        q[state, action] += 0.7 * (following + 0.95 * q[following].max() - q[state, action])
        recorder.step(state, action, following, following)
        state = following
    found = diagnose(recorder.recording)
    assert (found.verdict, [(each["code"], each["step"]) for each in found.findings]) == (verdict, [("q-reset", 101)])
    assert "7 times" in found.findings[0]["text"]


def test_a_target_of_r_alone_is_sound_only_if_that_is_stated():
    assert "target is r alone" in episodes("no next value").summary
    assert episodes("no next value", learner=Q | {"gamma": 0}).verdict == "sound"


def test_a_table_that_stands_in_spite_of_rewards_gets_its_usual_causes():
    assert "`q=lambda: Q`" in episodes("no update").summary
    assert "`break` before the update" in episodes("breaks first", "FrozenLake-v1", count=300).summary


def test_a_diverging_run_is_judged_to_its_end():
    def triples(q, s, a, target, *_):
        q[s, a] = 3 * q[s, a] + target + 1

    assert loop(triples, Q, steps=1500).wrong.all()  # It passes 1e37 within 400 steps.


def test_the_wrong_sign_for_the_old_entry_is_named_with_no_learner_stated():
    def adds(q, s, a, target, *_):
        q[s, a] += 0.7 * (target + q[s, a])

    assert "Q(s,a) is added, not subtracted" in faults(loop(adds))


def test_a_finding_does_not_repeat_its_title():
    finding = diagnose(students.q_learning("no-minus-q", "max-over-s", steps=300)).findings[0]
    assert finding["title"] not in finding["text"]
    assert "over s, not s′" in finding["text"]


def test_the_step_that_shows_a_habit_at_ties_stays_put_as_the_recording_grows():
    found = [diagnose(students.frozen_lake(episodes=count)).findings for count in (100, 200)]
    short, long = ([each["step"] for each in findings if each["code"] == "ties-one-way"] for findings in found)
    assert short == long != []


def test_right_code_that_has_replaced_its_table_is_not_called_faulty():
    env = rl.record(gymnasium.make("CliffWalking-v1"), q=np.zeros((48, 4)), learner=Q)
    env.reset(seed=0)
    for step in range(100):
        env.step(step % 4)
    found = diagnose(env.recording)
    assert (found.verdict, "`q=lambda: Q`" in found.summary) == ("undecided", True)


@pytest.mark.parametrize("resets", [False, True])
def test_stepping_on_after_an_end_is_a_fault(resets):
    env = rl.record(gymnasium.make("FrozenLake-v1", is_slippery=False))
    env.reset(seed=0)
    for step in range(40):  # Right and then down leads into a hole.
        if env.step([2, 1][step % 2])[2] and resets:
            env.reset()
    faults = [(each["title"], each["step"]) for each in diagnose(env.recording).findings if each["fault"]]
    assert faults == ([] if resets else [("It steps on after the episode has ended", 3)])
