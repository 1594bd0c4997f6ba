"""A user's own rule: the built-in run, its own state, what happens when it fails, and where it can be used."""

import linecache
import pickle
import re
import traceback
import warnings

import numpy as np
import pytest
from typer.testing import CliRunner

import rlengine as rl
from rholab.cli import cli
from rlengine.evaluation.answers import objective_of
from rlengine.files.session_file import session_bytes
from rlengine.homework.assignment import Assignment
from rlengine.own_rules.compiling import NotCompiledWarning
from rlengine.own_rules.recording import recording_of
from rlengine.runs.entries import entry_history
from rlengine.traces import RecordedRun
from tests.support.tasks import random_table, row, table

pytestmark = pytest.mark.filterwarnings(
    "error::rlengine.own_rules.compiling.NotCompiledWarning", "ignore:.*can end without returning δ"
)

# Rules are compiled for a task's shape, so one task serves most tests. It has ends, durations and illegal actions.
TASK = random_table(2)
BUILT_IN = {"algorithm": "differential-q", "alpha": 0.1, "eta": 0.5}


@rl.rule(alpha=0.1, eta=0.5)
def mine(agent, step, settings):
    next_value = agent.q[step.next_state].max()
    delta = step.reward - agent.rho * step.duration + next_value - agent.q[step.state, step.action]
    agent.q[step.state, step.action] += settings.alpha * delta
    agent.rho += settings.eta * settings.alpha * delta
    return delta


def plain(learner):
    return learner.model_copy(update={"is_interpreted": True})


def assert_same_run(own, built_in):
    for name in ("pair", "choice", "reward", "delta", "q_after", "best_after", "rho_after"):
        np.testing.assert_array_equal(own.updates()[name], built_in.updates()[name], name)
    np.testing.assert_array_equal(own.q, built_in.q)


@pytest.mark.parametrize("form", [lambda learner: learner, plain], ids=["compiled", "plain"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"epsilon": {"start": 1, "half_at": 50}, "initial_q": 2, "initial_rho": 1},
        {"exploration": "ucb", "time_limit": 4},
    ],
)
def test_a_built_in_rule_written_by_hand_gives_the_same_run(form, settings):
    runs = [rl.Run(TASK, each, seed=3) for each in (form(mine(**settings)), BUILT_IN | settings)]
    for run in runs:
        action = run.step(300).task.table.pair_names(run.task.table.pair_start[run.agent.state_number])[1]
        run.act(action).edit(learner={"alpha": 0.25}, add_to_q=1, rho=0.5).until("greedy_changes")
        run.step(200)
    assert_same_run(*runs)
    assert_same_run(*(run.fork(150).step(20) for run in runs))


@pytest.mark.parametrize("shared", [False, True])
def test_it_runs_beside_a_built_in_learner(shared):
    run = rl.Run(TASK, BUILT_IN, rivals=[mine], shared=shared).step(500)
    assert (run.head.parted_at, rl.snapshot(run)["rivals"][0]["last"]["delta"]) == (None, run.last["delta"])
    assert run.edit(learner={"eta": 0.1}, side=1).step(50).head.parted_at is not None


def with_traces(agent, settings):
    agent.traces, agent.updates = np.zeros(agent.q.shape), 0


def faded(trace, factor):
    return trace * factor if trace * factor >= 1e-6 else 0.0


@rl.rule(alpha=0.25, gamma=0.5, fading=0.5, start=with_traces)
def sarsa_lambda(agent, step, settings):
    next_value = 0.0 if step.terminated else agent.q[step.next_state, step.next_action]
    delta = step.reward + settings.gamma * next_value - agent.q[step.state, step.action]
    agent.traces[step.state, step.action] = 1
    for state in range(agent.q.shape[0]):
        for action in range(agent.q.shape[1]):
            agent.q[state, action] += settings.alpha * delta * agent.traces[state, action]
            agent.traces[state, action] = faded(agent.traces[state, action], settings.gamma * settings.fading)
    if step.terminated:
        agent.traces[:] = 0
    agent.updates += 1
    if agent.updates != step.number:
        raise ValueError
    return delta


@pytest.mark.parametrize("form", [lambda learner: learner, plain], ids=["compiled", "plain"])
def test_it_can_keep_arrays_read_the_next_action_and_change_any_entries(form, tmp_path):
    built_in = {"algorithm": "sarsa", "alpha": 0.25, "gamma": 0.5, "trace_decay": 0.5, "clock": "decision"}
    run = rl.Run(TASK, form(sarsa_lambda(clock="decision"))).step(200).edit(add_to_q=1).step(100)
    assert_same_run(run, rl.Run(TASK, built_in).step(200).edit(add_to_q=1).step(100))
    assert run.rho is None
    assert (
        rl.evaluate(run)["q_distance"]
        == rl.evaluate(rl.Run(TASK, built_in).step(200).edit(add_to_q=1).step(100))["q_distance"]
    )

    rl.save_session(run, tmp_path / "run.json")
    recorded = rl.load_session(tmp_path / "run.json")
    assert "agent." not in (tmp_path / "run.json").read_text(encoding="utf-8")
    np.testing.assert_array_equal(recorded.updates()["delta"], run.updates()["delta"])
    for step in (0, 150, 201, 300):
        np.testing.assert_array_equal(recorded.at(step).agents[0].q, run.at(step).agents[0].q)


def biased_coin(agent, state, settings):
    return 1 if rl.draw(agent) < settings.share else 0


@rl.rule(share=0.2, choose=biased_coin)
def watches(agent, step, settings):
    agent.q[step.state, step.action] = step.visits + 1
    return np.nan


def test_it_can_choose_its_actions_with_draws_that_follow_from_the_seed():
    spec = table(row("s", "a", "s"), row("s", "b", "s"))
    run = rl.Run(spec, watches).step(10_000)
    assert run.q[0, 1] == pytest.approx(2000, abs=4 * 40)
    assert run.q.sum() == 10_000
    np.testing.assert_array_equal(rl.Run(spec, plain(watches)).step(500).q, run.at(500).agents[0].q)
    assert rl.Run(spec, watches, seed=1).step(10_000).q[0, 1] != run.q[0, 1]

    one_action = table(row("s", "a", "t"), row("t", "a", "s"), row("s", "b", "t"))
    with pytest.raises(ValueError, match=r"biased_coin returned 1, and the legal actions in state 1 are \[0\].*step 2"):
        rl.Run(one_action, plain(watches(share=1.0))).step(5)


@rl.rule(fails_at=1000)
def overreaches(agent, step, settings):
    beyond = 99 if step.number == settings.fails_at else 0
    agent.q[step.state + beyond, step.action] += 1
    return np.nan


@pytest.mark.parametrize("form", [lambda learner: learner, plain], ids=["compiled", "plain"])
def test_an_index_out_of_range_points_at_the_line_and_the_step(form):
    run = rl.Run(TASK, form(overreaches), seed=4)
    with pytest.raises(
        IndexError, match=r"in overreaches, line \d+ of test_own_rules.py, at step 1,000 with seed 4"
    ) as raised:
        run.step(5000)
    line = int(re.search(r"line (\d+)", str(raised.value))[1])
    assert "step.state + beyond" in linecache.getline(__file__, line)
    assert traceback.extract_tb(raised.tb)[-1].lineno == line
    assert (run.steps, np.nansum(run.q)) == (999, 999)
    assert run.edit(learner={"fails_at": 0}).step(5).steps == 1004


def test_an_exception_in_an_experiment_points_there_too():
    with pytest.raises(IndexError, match=r"in overreaches, .* at step 1,000 with seed 7"):
        rl.run_experiment(TASK, [overreaches], runs=1, steps=5000, seed=7)


def test_a_rule_that_overflows_stops_at_its_last_finite_step():
    run = rl.Run(TASK, mine(alpha=50.0)).step(100_000)
    assert run.diverged
    assert np.isfinite([*run.agent.entries["q"], run.rho]).all()


SEEN = []


def test_what_cannot_be_compiled_runs_as_plain_python_and_says_why():
    @rl.rule
    def logs(agent, step, settings):
        SEEN.append(step.reward)

    with pytest.warns(NotCompiledWarning, match=r"^logs runs as plain Python[^\n]*at line \d+[^\n]*SEEN[^\n]*$"):
        run = rl.Run(TASK, logs).step(100)
    assert SEEN[:100] == run.updates()["reward"].tolist()


def test_what_compiled_code_would_get_wrong_is_not_compiled():
    def start(agent, settings):
        agent.mean = 0

    @rl.rule(start=start)
    def truncates(agent, step, settings):
        agent.mean += 0.5

    @rl.rule
    def unchecked(agent, step, settings):
        agent.q.flat[10**6] = 1

    with pytest.warns(NotCompiledWarning, match="whole number"), pytest.raises(TypeError, match="start it as a float"):
        rl.Run(TASK, truncates).step()
    with pytest.warns(NotCompiledWarning, match="flat"), pytest.raises(IndexError):
        rl.Run(TASK, unchecked).step()


def test_a_changed_global_is_not_left_behind_in_compiled_code():
    namespace = {"rl": rl, "AMOUNT": 1.0}
    exec("@rl.rule\ndef adds(agent, step, settings):\n    agent.rho += AMOUNT", namespace)  # As a notebook's cell does.
    first = rl.Run(TASK, namespace["adds"]).step(10).rho
    namespace["AMOUNT"] = 3.0
    assert (first, rl.Run(TASK, namespace["adds"]).step(10).rho) == (10, 30)


def test_a_later_cell_does_not_change_the_past():
    namespace = {"rl": rl, "np": np}
    exec("def reward():\n    return np.random.random()", namespace)  # It only shares its name with `step.reward`.
    exec("@rl.rule\ndef adds(agent, step, settings):\n    agent.rho += amount() + 0 * step.reward", namespace)
    exec("AMOUNT = 1\ndef amount():\n    return AMOUNT", namespace)
    adds = plain(namespace["adds"])
    run, results = rl.Run(TASK, adds).step(10), rl.run_experiment(TASK, [adds], runs=1, steps=10)
    for cell, amount in [("AMOUNT = 3", 3), ("def amount():\n    return 5", 5)]:
        exec(cell, namespace)
        assert (run.fork(5).step(5).rho, results.worst_run().rho) == (10, 10)
        assert rl.Run(TASK, adds).step(10).rho == 10 * amount


def test_a_name_that_is_missing_is_set_against_those_that_there_are():
    with (
        pytest.warns(NotCompiledWarning, match="neither its settings nor its agent has 'gamma'"),
        pytest.raises(AttributeError, match=r"'gamma'; it has alpha\. Declare each setting in @rl\.rule"),
    ):
        rl.Run(TASK, rl.rule(alpha=0.1)(lambda agent, step, settings: settings.gamma)).step()
    with pytest.raises(AttributeError, match="'rewards'; it has state, action, reward, "):
        rl.Run(TASK, plain(rl.rule(lambda agent, step, settings: step.rewards))).step()


@rl.rule(alpha=0.5)
def undiscounted(agent, step, settings):
    target = step.reward + (0.0 if step.terminated else agent.q[step.next_state].max())
    agent.q[step.state, step.action] += settings.alpha * (target - agent.q[step.state, step.action])
    return np.nan


@rl.rule(alpha=0.5, gamma=0.75)
def looks_like_a_bug(agent, step, settings):
    """As Q-learning it would be faulty, since it takes the minimum."""
    legal = agent.q[step.next_state][np.isfinite(agent.q[step.next_state])]
    target = step.reward + (0.0 if step.terminated else settings.gamma * legal.min())
    agent.q[step.state, step.action] += settings.alpha * (target - agent.q[step.state, step.action])
    return np.nan


@rl.rule(gamma=0.75)
def centres(agent, step, settings):
    agent.rho = agent.q[step.state, step.action] = step.reward
    return np.nan


@pytest.mark.parametrize(
    ("task", "own", "like"),
    [
        (TASK, mine(clock="decision"), {"algorithm": "differential-q", "clock": "decision"}),
        (TASK, plain(looks_like_a_bug), {"algorithm": "q-learning", "gamma": 0.75}),
        (TASK, plain(centres), {"algorithm": "centered-q", "gamma": 0.75}),
        ("cliff", plain(undiscounted), {"algorithm": "q-learning", "gamma": 1}),
    ],
)
def test_its_recording_is_not_judged_and_has_the_truth_that_suits_it(task, own, like, client):
    run = rl.Run(task, own(label="Ours")).step(300)
    file = session_bytes(run)
    session = client.post("/api/session-imports", files={"file": file}).json()["id"]
    report = client.get(f"/api/sessions/{session}/report").json()
    assert (report["verdict"], report["findings"]) == ("undecided", [])
    page = client.get(f"/sessions/{session}").text
    assert all(words in page for words in ("Ours, seed 0", "A rule of your own"))
    assert "meant as" not in page

    recorded = RecordedRun(recording_of(run))
    assert objective_of(recorded.learner) == objective_of(run.learner) == objective_of(rl.Run(task, like).learner)
    assert rl.evaluate(recorded)["q_distance"] == rl.evaluate(run)["q_distance"]


def test_the_offset_of_relative_values_is_no_error_even_without_a_rho():
    idle = plain(rl.rule(lambda agent, step, settings: None))
    low, high = (rl.evaluate(rl.Run("forest", idle(initial_q=q)).step(50))["q_distance"] for q in (0, 100))
    results = rl.run_experiment("forest", [idle(initial_q=100)], runs=1, steps=50)
    assert [high, results.runs["q_distance"][0, 0]] == pytest.approx([low, low])


@pytest.mark.parametrize("elsewhere_at", [0, 150, 300], ids=["never", "before a visit", "in the last step"])
def test_a_long_run_is_recorded_as_a_short_one_is(monkeypatch, elsewhere_at):
    def update(agent, step, settings):
        agent.q[step.state, step.action] = step.reward
        if step.number == elsewhere_at:
            agent.q += 1

    run = rl.Run(TASK, plain(rl.rule(update))).step(300)
    scanned = session_bytes(run)
    monkeypatch.setattr("rlengine.own_rules.recording._MOST_ENTRIES_SCANNED", 0)
    assert session_bytes(run) == scanned


def test_beside_a_recording_it_starts_from_the_recorded_table():
    recording = recording_of(rl.Run(TASK, mine(initial_q=2, initial_rho=1)).step(100))
    recorded, rival = RecordedRun(recording, rivals=[mine]).head.agents
    np.testing.assert_array_equal(rival.q, recorded.q)


def test_its_runs_can_be_looked_into():
    results = rl.run_experiment(TASK, [mine(label="Ours")], runs=2, steps=200)
    run = results.run(0, 1)
    assert run.rho == results.runs["rho"][0, 1]
    assert "Ours" in run._repr_html_()
    history = entry_history(run, run.last["state"], run.last["action"])
    assert history["q"] == run.last["q_after"]


def test_rules_may_share_a_name_and_settings_may_have_those_of_columns():
    def sarsa(agent, step, settings):
        pass

    old, new = plain(rl.rule(steps=7)(sarsa)), plain(rl.rule(low=0.5, eta=1)(sarsa))
    results = rl.run_experiment(TASK, ["sarsa", old, new], runs=2, steps=20, sweep={"eta": [2]})
    assert "steps 7" in results.names[1]
    assert results.names[2].endswith("low 0.5, η 2")
    assert results.frame().select("steps", "steps_setting").row(2) == (20, 7)
    assert results.frame("curves")["low_setting"].max() == 0.5


def test_what_is_refused():
    @rl.rule
    def gambles(agent, step, settings):
        agent.rho += np.random.random()

    def keeps_a_dict(agent, settings):
        agent.model = {}

    def starts_at_random(agent, settings):
        agent.noise = np.random.random()

    def draws_too_soon(agent, settings):
        agent.noise = rl.draw(agent)

    log = [{"state": "a", "action": "x", "reward": 1, "next_state": "a"}]
    for refused, cause in [
        (lambda: rl.check_log(log, mine), "mine is your own rule"),
        (lambda: rl.learn_from(log, mine), "mine is your own rule"),
        (lambda: rl.Recorder(learner=mine), "mine is your own rule"),
        (lambda: Assignment(mine), "mine is your own rule"),
        (lambda: rl.Run(TASK, keeps_a_dict), r"put @rl\.rule above it"),
        (lambda: rl.Run(TASK, mine.settings()), r"as in mine\(\*\*settings\)"),
        (lambda: rl.Run(TASK, rl.rule(start=starts_at_random)(mine.functions.update)), "same agent every time"),
        (lambda: rl.Run(TASK, rl.rule(start=draws_too_soon)(mine.functions.update)), "no seed to draw from"),
        (lambda: mine(gamma=0.5), "gamma: mine has no such setting"),
        (lambda: mine(epsilon=2), "epsilon: must be at most 1"),
        (lambda: mine(alpha=[1]), "alpha: .* finite number"),
        (lambda: watches(epsilon=0.5), "epsilon: watches has no such setting"),
        (lambda: rl.rule(lambda agent: 0), "takes agent, step, settings"),
        (lambda: rl.Run(TASK, gambles), r"use rl\.draw\(agent\)"),
        (
            lambda: rl.Run(TASK, rl.rule(start=keeps_a_dict)(lambda agent, step, settings: 0)),
            "agent.model: .* not dict",
        ),
    ]:
        with pytest.raises(rl.InputError, match=cause):
            refused()


def test_in_an_experiment_its_settings_are_swept_on_the_same_seeds():
    learners = [pickle.loads(pickle.dumps(mine(label="Mine"))), BUILT_IN]
    results = rl.run_experiment(TASK, learners, runs=3, steps=2000, sweep={"alpha": [0.1, 0.25], "epsilon": [0.3]})
    for name in ("rho", "reward_rate", "greedy_gain"):
        np.testing.assert_array_equal(results.runs[name][:2], results.runs[name][2:])
    assert results.names[1].startswith("Mine, α 0.25")

    results = rl.run_experiment(TASK, [sarsa_lambda], runs=2, episodes=20, sweep={"fading": [0.0, 0.5]})
    assert results.names == ["fading 0", "fading 0.5"]
    assert results.frame()["fading"].to_list() == [0, 0, 0.5, 0.5]


def test_the_command_line_takes_a_rule_from_a_file(tmp_path):
    source = (
        "import rlengine as rl\n\n@rl.rule(by=1.0)\ndef adds(agent, step, settings):\n    agent.rho += settings.by\n"
    )
    (tmp_path / "rules.py").write_text(source, encoding="utf-8")

    def run(name):
        return CliRunner().invoke(cli, ["run", "forest", "-n", "10", "--json", "-l", f"{tmp_path / 'rules.py'}:{name}"])

    assert '"rho":25.0' in run("adds,by=2.5").stdout
    (tmp_path / "found.json").write_text('{"algorithm": "adds", "own_rule": true, "by": 4.0}', encoding="utf-8")
    assert '"rho":40.0' in run(f"adds,{tmp_path / 'found.json'}").stdout
    assert "it has adds" in run("other").output


def test_a_rule_that_returns_no_delta_is_told_so():
    def forgets(agent, step, settings):
        agent.q[step.state, step.action] += 1

    def leaves_early(agent, step, settings):
        if step.terminated:
            return None
        return step.reward

    for update in (forgets, leaves_early):
        for decorate in (rl.rule, rl.rule(alpha=0.5)):
            with pytest.warns(UserWarning, match=f"{update.__name__} can end without returning δ") as caught:
                decorate(update)
            assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        returns_a_row = rl.rule(lambda agent, step, settings: agent.q[step.state])
    with pytest.raises(TypeError, match="must return δ, which is one number"):
        rl.Run(TASK, plain(returns_a_row)).step()
