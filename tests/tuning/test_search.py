import json

import numpy as np
import pytest
from typer.testing import CliRunner

import rlengine as rl
from benchmarks.tuning_tasks import chain, river
from rholab.cli import cli
from rlengine.experiments import Limits
from rlengine.learning.learner import load_learner
from rlengine.tuning.choices import choices_for
from rlengine.tuning.gap import GapScorer

STEPS = 20_000
SHORT = Limits(updates=150 * STEPS)


def tune(task, learner=None, steps=STEPS, **more):
    return rl.tune(task, learner, steps, limits=SHORT, **more)


def goes_all_the_way(run):
    return (run.q[:, 1] > run.q[:, 0]).all()


@pytest.fixture(scope="module")
def found():
    return tune(chain(12))


def test_it_finds_settings_that_work_where_the_defaults_fail(found):
    assert not any(goes_all_the_way(rl.Run(chain(12), None, seed).step(STEPS)) for seed in range(5))
    assert all(goes_all_the_way(rl.Run(chain(12), found.learner, seed).step(STEPS)) for seed in range(5))
    assert (found.verdict, found.before.successes, found.after.share) == ("found", 0, 1)
    assert found.best == found.after.median == pytest.approx(1 / 12)
    assert found.changes[0].after in found.finding
    assert "exact table" in found.finding


def test_only_the_reported_settings_change(found):
    default = load_learner(None).settings() | {"exploration": "epsilon-greedy"}
    changed = {name for name, value in found.learner.items() if default.get(name) != value}
    reported = {"exploration" if name in ("epsilon", "temperature", "bonus") else name for name in changed}
    assert reported == {each.setting for each in found.changes}


def test_a_seed_gives_the_same_search_on_any_number_of_threads(found):
    shares = []
    assert tune(chain(12), workers=3, on_progress=shares.append) == found
    assert shares == sorted(shares)
    assert shares[0] == 0 < 0.5 < shares[-1] < 1


def test_it_shows_as_text_and_in_a_notebook(found):
    assert str(found).startswith("Found settings that work:\n")
    assert f"<td>{found.changes[0].after}</td>" in found._repr_html_()


def test_it_can_be_stopped():
    def interrupt(share):
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rl.tune(river(20), steps=STEPS, on_progress=interrupt)


def test_settings_that_work_are_left_alone():
    tuning = tune("jobs")
    assert (tuning.verdict, tuning.changes, tuning.candidates) == ("already-works", [], 0)


def test_it_says_when_nothing_works():
    tuning = rl.tune(chain(60), steps=50, limits=Limits(updates=50_000))  # The prize is 60 steps away.
    assert (tuning.verdict, tuning.changes) == ("nothing-better", [])
    assert load_learner(tuning.learner).settings() == load_learner(None).settings()


def test_a_discount_that_prefers_less_is_named_and_kept():
    tuning = tune("two-loops", {"algorithm": "q-learning", "gamma": 0.5})
    assert (tuning.verdict, tuning.learner["gamma"]) == ("nothing-better", 0.5)
    assert "At γ = 0.5 the learner aims for a policy that closes only 0%" in tuning.finding


def test_a_policy_that_never_arrives_closes_none_of_the_gap():
    task, learner = rl.load_task("cliff"), load_learner({"algorithm": "q-learning", "gamma": 0.5})
    scorer, stays = GapScorer(task, learner), task.table.pair_action == task.table.actions.index("left")
    # By its value alone, −2, bumping into the wall for ever is as good as the best route to three places.
    assert scorer.best == pytest.approx(-2 * (1 - 0.5**13))
    scores = scorer.scores(learner, None, np.array([stays, rl.exact.solve(task, 0.5).policy]))
    assert scorer.shares(scores["greedy_value"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("preset", "learner"),
    [
        ("server-pool", {"algorithm": "centered-q", "eta": 0.5, "trace_decay": 0.5}),
        ("waiting-line", {"algorithm": "centered-q"}),
        ("waiting-line", {"beta": 0.01, "gate": "before", "clock": "decision"}),
        ("river-swim", {"algorithm": "rvi-q", "reference": "max", "exploration": "ucb"}),
        ("frozen-lake", {"algorithm": "double-q", "planning": 1, "time_limit": 50}),
    ],
)
def test_the_aim_is_kept_and_the_name_or_the_spec_gives_the_same_run(preset, learner):
    given = rl.Run(preset, learner).learner
    settings = rl.tune(preset, learner, 1000, limits=Limits(updates=10**6)).learner
    by_name, by_spec = (rl.Run(task, settings).step(500) for task in (preset, rl.PRESETS[preset].task))
    np.testing.assert_array_equal(by_name.q, by_spec.q)
    for name in ("algorithm", "gamma", "gate", "clock", "reference", "trace_decay", "planning", "time_limit"):
        assert getattr(by_name.learner, name) == getattr(given, name)


def test_the_values_that_are_tried_follow_the_unit_of_the_rewards():
    def initial_rhos(prize):
        choices = choices_for(load_learner(None), rl.load_task(river(8, prize)).table, STEPS)
        return [each["initial_rho"] / prize for each in choices[-1].options[0]]

    assert initial_rhos(0.001) == pytest.approx(initial_rhos(1000))


@rl.rule(alpha=0.1, eta=0.5)
def mine(agent, step, settings):
    delta = step.reward - agent.rho + agent.q[step.next_state].max() - agent.q[step.state, step.action]
    agent.q[step.state, step.action] += settings.alpha * delta
    agent.rho += settings.eta * settings.alpha * delta
    return delta


def test_a_users_own_rule_is_tuned():
    tuning = rl.tune(
        chain(12), mine(exploration="softmax", temperature=1e-4), STEPS, limits=Limits(updates=600 * STEPS)
    )
    assert tuning.verdict == "found"
    assert 0 < tuning.learner["alpha"] <= 1
    assert goes_all_the_way(rl.Run(chain(12), mine(exploration="ucb")(**tuning.learner)).step(STEPS))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"learner": "value-iteration"}, "no exploration, step size or initial value"),
        ({"steps": 0}, "steps"),
        ({"steps": 10**12}, "past the limit"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(rl.InputError, match=cause):
        rl.tune("maze", **arguments)


def test_the_command_ends_with_settings_that_run_takes():
    lines = CliRunner().invoke(cli, ["tune", "jobs", "-n", "5000"]).stdout.splitlines()
    assert lines[0] == "The given settings already work."
    assert CliRunner().invoke(cli, ["run", "jobs", "-n", "10", "--no-exact", "-l", lines[-1]]).exit_code == 0
    reply = json.loads(CliRunner().invoke(cli, ["tune", "jobs", "-n", "5000", "--json"]).stdout)
    assert (reply["learner"], reply["best"]) == (json.loads(lines[-1]), 3)
