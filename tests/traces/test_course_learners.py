"""Expected Sarsa, Double Q, value iteration, traces, planning, schedules and exploration, in logs and recordings."""

import numpy as np
import pytest

import rlengine as rl
from rlengine.files.exports import updates_csv
from rlengine.traces import RecordedRun, check_log, diagnose, report
from tests.traces.course_students import ALPHA, EPSILON, GAMMA, LAMBDA, LONGEST, train

Q = {"algorithm": "q-learning", "alpha": ALPHA, "gamma": GAMMA}
EXPECTED = Q | {"algorithm": "expected-sarsa", "epsilon": EPSILON}
DOUBLE, DYNA, Q_LAMBDA = Q | {"algorithm": "double-q"}, Q | {"planning": 3}, Q | {"trace_decay": LAMBDA}
SARSA_LAMBDA = Q_LAMBDA | {"algorithm": "sarsa"}
R = {"algorithm": "r-learning", "alpha": ALPHA, "beta": 0.01}
BY_EPISODE = {"start": 0.5, "factor": 0.9, "end": 0.1, "per": "episode"}
LINEAR = {"start": 0.5, "end": 0.1, "over": 500, "per": "step"}


def by_episode(step, episode, visits=None):
    return max(0.5 * 0.9**episode, 0.1)


def linear(step, episode, visits=None):
    return max(0.5 - 0.4 * step / 500, 0.1)


def reports(meant, **written):
    rows, recording = train(meant, **written)
    return report(check_log(rows, meant)), recording.report()


# What is meant and what is written; then the verdicts on the log and on the recording, stated and not.
# A dash is left out, because it takes seconds to find that no rule fits.
RIGHT = {
    "expected": (EXPECTED, {"target": "expected"}, "SSSS"),
    "expected, ε not stated": (Q | {"algorithm": "expected-sarsa"}, {"target": "expected"}, "SSSS"),
    "expected, another ε-greedy": (EXPECTED, {"target": "expected", "exploration": "others"}, "UU--"),
    "expected, softmax": (
        Q | {"algorithm": "expected-sarsa", "exploration": "softmax", "temperature": 2},
        {"target": "expected", "exploration": "softmax"},
        "SS--",
    ),
    "expected, softmax not stated": (
        Q | {"algorithm": "expected-sarsa"},
        {"target": "expected", "exploration": "softmax"},
        "UU--",
    ),
    "ucb": (Q | {"exploration": "ucb", "bonus": 3}, {"exploration": "ucb"}, "SSSS"),
    "softmax": (Q | {"exploration": "softmax", "temperature": 2}, {"exploration": "softmax"}, "SSSS"),
    "double": (DOUBLE, {"target": "double"}, "UU--"),
    "dyna": (DYNA, {"planning": 3}, "UUUU"),
    "dyna, reported": (DYNA, {"planning": 3, "reports_planning": True, "steps": 200}, "SSSS"),
    "watkins": (Q_LAMBDA, {"traces": "replacing"}, "SSUS"),
    "watkins, accumulating": (Q_LAMBDA, {"traces": "accumulating"}, "SS-S"),
    "never cut": (Q_LAMBDA, {"traces": "never cut"}, "US--"),
    "sarsa(λ)": (SARSA_LAMBDA, {"target": "taken", "traces": "replacing"}, "SS-S"),
    "sarsa(λ), float32": (SARSA_LAMBDA, {"target": "taken", "traces": "replacing", "dtype": np.float32}, "SS-S"),
    "sarsa(λ), accumulating": (SARSA_LAMBDA, {"target": "taken", "traces": "accumulating"}, "SS-S"),
    "sarsa(λ), one for each state": (SARSA_LAMBDA, {"target": "taken", "traces": "one for each state"}, "US--"),
    "r(λ)": (R | {"trace_decay": LAMBDA}, {"traces": "replacing", "beta": lambda *_: 0.01}, "SS-S"),
    "α by episode": (Q | {"alpha": BY_EPISODE}, {"alpha": by_episode}, "SSSS"),
    "α by step": (Q | {"alpha": LINEAR}, {"alpha": linear}, "SSSS"),
    "α by visit": (
        Q | {"alpha": {"start": 0.5, "factor": 0.99}},
        {"alpha": lambda step, episode, visits: 0.5 * 0.99**visits},
        "SSSS",
    ),
    "β by episode": (R | {"beta": BY_EPISODE}, {"beta": by_episode}, "SSSS"),
    "β by step": (R | {"beta": LINEAR}, {"beta": linear}, "SSSS"),
    "time limit": (
        SARSA_LAMBDA | {"alpha": BY_EPISODE, "time_limit": LONGEST},
        {"target": "taken", "traces": "replacing", "alpha": by_episode, "marks_limit": False},
        "SS--",
    ),
}


@pytest.mark.parametrize(("meant", "written", "verdicts"), RIGHT.values(), ids=RIGHT)
def test_right_code_is_sound_or_undecided(meant, written, verdicts):
    for stated, (of_log, of_recording) in ((meant, verdicts[:2]), (None, verdicts[2:])):
        rows, recording = train(stated, **written)
        results = [] if of_log == "-" else [(check_log(rows, stated).diagnosis, of_log)]
        results += [] if of_recording == "-" else [(diagnose(recording), of_recording)]
        for result, verdict in results:
            assert (result.verdict[0].upper(), result.findings) == (verdict, []), result.summary


@pytest.mark.parametrize("ahead", [0, 1])
@pytest.mark.parametrize(
    ("stated", "formula"),
    [
        ({"start": 1, "factor": 0.99, "end": 0.1}, lambda n: max(0.99**n, 0.1)),
        ({"start": 1, "end": 0, "over": 200}, lambda n: max(1 - n / 200, 0)),
        ({"start": 1, "half_at": 50}, lambda n: 50 / (50 + n)),
    ],
)
def test_expected_sarsa_may_use_the_epsilon_of_this_step_or_the_next(stated, formula, ahead):
    results = reports(
        EXPECTED | {"epsilon": stated}, target="expected", epsilon=lambda n: formula(n + ahead), steps=300
    )
    assert [(each["verdict"], each["matches"]) for each in results] == [("sound", True)] * 2


@pytest.mark.parametrize("written", [{"traces": "replacing"}, {"planning": 3}])
def test_a_log_with_unstated_traces_or_planning_differs_and_is_told_why(written):
    result = report(check_log(train(steps=150, **written)[0], Q))
    assert (result["verdict"], result["matches"]) == ("faulty", False)
    assert "traces, planning" in result["findings"][0]["text"]


def test_setting_q_to_the_last_reward_is_a_fault_where_ends_are_uncertain():
    for result in reports(Q, slip="sets r", steps=300):
        assert (result["verdict"], result["matches"], result["findings"][0]["code"]) == ("faulty", False, "end-sets-q")


def test_setting_q_to_the_last_reward_is_only_a_hint_where_it_does_no_harm():
    rng, table, state = np.random.default_rng(0), np.zeros((4, 2)), 0
    recorder = rl.Recorder(table, learner=Q)
    for action in rng.integers(2, size=300).tolist():
        onward = state + action
        if ends := onward == 3:
            table[state, action] = 10
        else:
            table[state, action] += ALPHA * (-1 + GAMMA * table[onward].max() - table[state, action])
        recorder.step(state, action, 10 if ends else -1, onward, terminated=ends)
        state = onward % 3
    result = recorder.recording.report()
    assert (result["verdict"], [each["code"] for each in result["findings"]]) == ("sound", ["end-sets-q"])


def test_what_is_not_stated_is_found():
    for result in reports(None, target="expected"):
        assert result["learner"].items() >= EXPECTED.items()
    assert train(target="taken", traces="accumulating")[1].report()["learner"].items() >= SARSA_LAMBDA.items()


@pytest.mark.parametrize(
    ("meant", "written", "in_log", "in_recording"),
    [
        (EXPECTED, {}, "Q-learning's maximum", "Q-learning's maximum"),
        (EXPECTED, {"target": "taken"}, "Sarsa's Q(s′,a′)", "Sarsa's Q(s′,a′)"),
        (EXPECTED, {"target": "expected", "slip": "no q"}, "− Q(s,a) is missing", "− Q(s,a) is missing"),
        (EXPECTED, {"target": "expected", "slip": "weights"}, "γ is 0.99", "γ is 0.99"),
        (Q, {"target": "expected"}, "Expected Sarsa's mean", "Expected Sarsa's mean"),
        (DOUBLE, {"target": "double", "slip": "one table"}, "one table", "one table"),
        (DYNA, {"planning": 3, "slip": "planning lost"}, "planning changes nothing", "planning changes nothing"),
        (Q_LAMBDA, {"traces": "replacing", "slip": "always cleared"}, "no other entry", "no other entry"),
        (Q_LAMBDA, {"traces": "replacing", "slip": "no gamma"}, "by λ, not by γλ", "by 0.8 a step, not by 0.72"),
        (Q_LAMBDA, {"traces": "accumulating", "slip": "never cleared"}, "not cleared", "outlive the episode"),
        (SARSA_LAMBDA, {"traces": "replacing"}, "It is Q-learning", "Q-learning's maximum"),
        (Q_LAMBDA, {"traces": "replacing", "slip": "no q", "steps": 200}, None, "− Q(s,a) is missing"),
        (Q | {"alpha": BY_EPISODE}, {"alpha": linear}, "α decays otherwise", "α decays otherwise"),
        (Q | {"alpha": LINEAR}, {"alpha": lambda *_: 0.5}, "not 0.5 to 0.1 over 500 steps", "α is 0.5, not"),
    ],
)
def test_a_slip_is_named(meant, written, in_log, in_recording):
    for result, told in zip(reports(meant, **written), (in_log, in_recording), strict=True):
        assert result["verdict"] == ("faulty" if told else "undecided"), result["summary"]
        assert not told or told in "{title} {text}".format(**result["findings"][0])


@pytest.mark.parametrize(
    ("task", "learner", "unseen"),
    [
        ("cliff", {"algorithm": "expected-sarsa", "epsilon": BY_EPISODE, "time_limit": 30}, ""),
        ("cliff", {"algorithm": "expected-sarsa", "exploration": "ucb"}, ""),
        ("cliff", {"algorithm": "sarsa", "trace_decay": 0.9, "alpha": BY_EPISODE, "time_limit": 30}, ""),
        ("cliff", {"trace_decay": 0.9, "exploration": "softmax"}, ""),
        ("access-control", {"trace_decay": 0.5, "beta": LINEAR | {"start": 0.1}, "exploration": "ucb"}, ""),
        ("access-control", {"algorithm": "rvi-q", "reference": "max", "trace_decay": 0.5}, ""),
        ("cliff", {"algorithm": "double-q"}, "a coin and on two tables"),
        ("cliff", {"planning": 5}, "does not see its draws"),
        ("access-control", {"planning": 2}, "does not see its draws"),
        ("frozen-lake", {"algorithm": "value-iteration"}, "no transitions"),
    ],
    ids=str,
)
def test_an_exported_log_is_never_faulty(task, learner, unseen):
    run = rl.Run(task, learner).step(1000)
    log = "".join(updates_csv(run.replay())).encode()
    stated = check_log(log, run.learner.settings(), task)
    assert (stated.verdict, stated.findings) == ("undecided" if unseen else "sound", [])
    assert unseen in report(stated)["summary"]
    assert RecordedRun(stated.recording()).steps == 1000
    if task != "access-control" and unseen:
        assert check_log(log, None, task).verdict == "undecided"


@pytest.mark.parametrize(("read_off", "verdict"), [(np.max, "sound"), (np.min, "undecided")])
def test_a_recorded_rho_may_be_the_largest_entry(read_off, verdict):
    rng, table, state = np.random.default_rng(0), np.zeros((3, 2)), 0
    meant = {"algorithm": "rvi-q", "alpha": ALPHA, "reference": "max"}
    recorder = rl.Recorder(table, rho=lambda: read_off(table), learner=meant)
    for action, reward, onward in rng.integers((2, 5, 3), size=(300, 3)).tolist():
        table[state, action] += ALPHA * (reward - read_off(table) + table[onward].max() - table[state, action])
        recorder.step(state, action, reward, onward)
        state = onward
    assert recorder.recording.report()["verdict"] == verdict


def test_traces_learn_offline_and_beside_a_recording_as_in_the_program():
    rows, recording = train(traces="replacing", marks_limit=False)
    transitions = [{name: row[name] for name in row if name not in ("delta", "q_after")} for row in rows]
    own = RecordedRun(recording).agent
    offline = rl.learn_from(transitions, Q_LAMBDA | {"time_limit": LONGEST}).q
    for state, values in own.task.table.by_name(own.entries["q"]).items():
        assert offline.get(state, values) == pytest.approx(values, abs=1e-4)
    own, rival = RecordedRun(train(traces="replacing")[1], rivals=[Q_LAMBDA]).head.agents
    assert rival.q == pytest.approx(own.q, abs=1e-4)


def test_planning_learns_offline_and_beside_a_recording():
    """With α = 1 and enough planning, one pass along a chain gives its exact values."""
    recorder, learner = rl.Recorder(np.zeros((4, 1))), Q | {"alpha": 1, "planning": 100}
    rows = [{"state": s, "action": 0, "reward": s // 2, "next_state": s + 1, "terminated": s == 2} for s in range(3)]
    for row in rows:
        recorder.step(*row.values())
    rival = RecordedRun(recorder.recording, rivals=[learner]).head.agents[1]
    for agent in (rl.learn_from(rows, learner).agent, rival):
        assert agent.entries["q"][:3] == pytest.approx([GAMMA**2, GAMMA, 1])
    with pytest.raises(rl.InputError, match="cannot learn from transitions"):
        rl.learn_from(rows, "value-iteration")
