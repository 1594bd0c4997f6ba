"""Experiments on tasks whose episodes end. Expected values come from single runs, arithmetic or other code."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import rlengine as rl
from rholab.cli import cli
from rholab.display.experiments.lines import ChartedResult, curve_charts
from rholab.display.experiments.report import ResultsView
from rlengine import exact
from rlengine.evaluation.assessment import Assessment
from rlengine.exact.start_values import start_values
from rlengine.experiments import STUDIES, Limits, batches
from rlengine.learning.giving_way import STEPS_BETWEEN_OFFERS
from tests.support.experiments import finished

# With no exploring and a high value for staying, a learner with α = 0 stays for ever.
STAY_OR_LEAVE = {
    "kind": "table",
    "start": "S",
    "rows": [
        {"state": "S", "action": "stay", "next_state": "S", "reward": -1},
        {"state": "S", "action": "leave", "next_state": "end", "reward": -3, "terminated": True},
    ],
}
STAYS, LEAVES = (
    {"algorithm": "q-learning", "gamma": 1, "alpha": 0, "epsilon": 0, "initial_q": {"S": {action: 1}}, "label": action}
    for action in ("stay", "leave")
)


@pytest.mark.parametrize(
    ("task", "learner"),
    [
        ("cliff", {"algorithm": "sarsa", "time_limit": 60}),
        ("frozen-lake", {"algorithm": "double-q", "exploration": "softmax"}),
        ("maze", {"algorithm": "r-learning", "planning": 2}),
    ],
)
def test_each_episode_and_each_exact_figure_is_that_of_a_single_run(task, learner, monkeypatch):
    monkeypatch.setattr(batches, "_SLICE_SECONDS", 0)
    monkeypatch.setattr(batches, "_STEPS_PER_CALL", 333)
    table = rl.load_task(task).table
    pair = table.pair_start[table.start.argmax()]
    track = dict(zip(("state", "action"), table.pair_names(pair), strict=True))
    results = rl.run_experiment(task, [learner], runs=2, episodes=12, seed=3, startup=4, track=track)
    final = results.runs[0, 1]
    run = rl.Run(task, learner, 4).step(int(final["steps"]))
    updates = run.updates()
    *episodes, rest = np.split(updates, np.flatnonzero(updates["terminated"] | updates["truncated"]) + 1)
    assert (len(episodes), len(rest)) == (12, 0)
    assert results.episodes["return"][0, 1].tolist() == [each["reward"].sum() for each in episodes]
    assert results.episodes["steps"][0, 1].tolist() == list(map(len, episodes))
    shares = [(each["pair"] == pair).sum() / (each["state"] == table.pair_state[pair]).sum() for each in episodes]
    assert results.episodes["action_share"][0, 1].tolist() == shares
    assert final["episode_return"] == pytest.approx(results.episodes["return"][0, 1, 4:].mean())
    assert final["q_distance"] == pytest.approx(Assessment(run.agent).q_distance)
    value = exact.value(table, run.agent.policy, results.summary["value_gamma"])[table.start.argmax()]
    assert final["greedy_value"] == pytest.approx(value)


@pytest.mark.parametrize("task", ["cliff", "frozen-lake", "maximization-bias"])
@pytest.mark.parametrize("gamma", [0.9, 1])
def test_values_of_many_policies_equal_those_found_one_by_one(task, gamma):
    table, random = rl.load_task(task).table, np.random.default_rng(0)
    scores = random.integers(0, [[2], [4], [100]], (5, 3, table.pair_count)).reshape(15, -1)
    policies = scores == np.maximum.reduceat(scores, table.pair_start[:-1], axis=1)[:, table.pair_state]
    expected = [exact.value(table, each, gamma, terminal_value=2)[table.start.argmax()] for each in policies]
    assert start_values(table, policies, gamma, True, 2) == pytest.approx(expected)


def test_a_learner_that_never_arrives_ranks_last_though_its_rate_is_the_best(client):
    results = rl.run_experiment(STAY_OR_LEAVE, [STAYS, LEAVES], runs=2, steps=100)
    assert results.runs["greedy_gain"][:, 0].tolist() == [-1, -3]
    assert results.finding == (
        "On Your table, the greedy policy's value from the start is highest for “leave”: −3 on average over 2 seeds, "
        "where the best policy earns −3. Next is “stay”, at −∞ on every seed. The return received after step 10 is "
        "highest for “leave”, at −3, and lowest for “stay”, at −90. A policy is worth −∞ if it may go on for ever "
        "without ending its episode."
    )
    assert (results[0]["greedy_value"]["mean"], results[0]["endless"], results.summary["best_result"]) == (None, 2, 1)
    marked = {measure: best for measure, best in ResultsView(results, [], None).best.items() if best}
    assert marked == {"greedy_value": [1], "episode_return": [1]}
    key = finished(client, task=STAY_OR_LEAVE, learners=[STAYS, LEAVES], runs=2, steps=100)["id"]
    page = client.get(f"/experiments/{key}").text
    assert ("−∞ in 2 runs" in page, "Received" in page, "nan" in page.lower()) == (True, False, False)


def test_the_page_charts_the_median_value_where_some_runs_never_arrive():
    results = rl.run_experiment("cliff", ["sarsa"], runs=20, episodes=200)
    (curve,) = results.curves("greedy_value")
    medians = np.median(curve.runs, axis=0)
    assert np.isfinite(medians).sum() > np.isfinite(curve.mean).sum()
    charts = {chart.title: chart for chart in curve_charts(results, [ChartedResult(0, "Sarsa", "text")])}
    drawn = charts["Median of the greedy policy's exact value"].series[0].values
    np.testing.assert_allclose(drawn, np.where(np.isinf(medians), np.nan, medians))


def test_a_short_horizon_gains_nothing_because_one_gamma_values_all_policies():
    # Staying is worth −1 / (1 − γ), which beats leaving at γ = 0.5, but not at 0.9.
    results = rl.run_experiment(STAY_OR_LEAVE, ["q-learning"], runs=2, steps=5000, sweep={"gamma": [0.5, 0.9]})
    assert results.runs["greedy_value"][:, 0] == pytest.approx([-10, -3])
    assert "at γ = 0.9, is highest for “γ 0.9”" in results.finding


@pytest.mark.parametrize("length", [STEPS_BETWEEN_OFFERS + more for more in (-1, 0, 1)])
def test_an_episode_that_ends_where_the_loop_gives_way_is_counted_whole(length):
    results = rl.run_experiment(STAY_OR_LEAVE, [STAYS | {"time_limit": length}], runs=1, episodes=3)
    assert results.episodes["steps"][0, 0].tolist() == [length] * 3


def test_the_cap_stops_a_run_that_never_ends_and_the_finding_says_so():
    results = rl.run_experiment(STAY_OR_LEAVE, [STAYS, LEAVES], runs=2, episodes=5)
    assert (results.summary["max_steps"], [each["capped"] for each in results]) == (10**6, [2, 0])
    assert results.runs["steps"][:, 0].tolist() == [10**6, 5]
    assert results.runs["episode_return"][:, 0].tolist() == [-(10**6), -3]
    assert np.isnan(results.episodes["return"][0]).all()
    assert "2 of 4 runs met the cap of 1,000,000 steps, and stopped with as few as 0 of their 5" in results.finding
    assert results.frame("episodes")["result"].unique().to_list() == [1]
    just_in_time = rl.run_experiment(STAY_OR_LEAVE, [LEAVES], runs=2, episodes=5, limits=Limits(updates=10))
    assert (just_in_time.summary["max_steps"], just_in_time[0]["capped"]) == (5, 0)


def test_a_long_curve_is_averaged_in_stretches_and_every_episode_is_kept():
    results = rl.run_experiment("maximization-bias", runs=2, episodes=3000)
    [curve], returns = results.curves("return"), results.episodes["return"][0]
    assert curve.x.tolist() == list(range(3, 3001, 3))
    assert curve.runs == pytest.approx(returns.reshape(2, 1000, 3).mean(axis=2))
    assert curve.mean == pytest.approx(curve.runs.mean(axis=0))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"episodes": 5, "steps": 5}, "episodes: give either steps or episodes"),
        ({"max_steps": 5}, "max_steps: it caps a run of episodes"),
        ({"episodes": 5, "startup": 5}, "startup: it must end before the last episode, 5"),
        ({"episodes": 5, "task": "jobs"}, "episodes: no episode of this task ever ends"),
        ({"episodes": 5, "learners": ["value-iteration"]}, "value-iteration takes no actions"),
        ({"episodes": 2 * 10**6}, "episodes: 40,000,000 in all is past the limit of 25,000,000"),
        ({"episodes": 5, "max_steps": 10**10}, "max_steps: 200,000,000,000 in all is past the limit"),
        ({"steps": 10**8, "learners": [{"planning": 99}]}, "steps: 200,000,000,000 in all is past the limit"),
        ({"track": {"state": "3,0", "action": "fly"}}, "track: 'fly' is not legal"),
    ],
)
def test_bad_experiments_are_refused(spec, message):
    with pytest.raises(rl.InputError, match=message):
        rl.run_experiment(**{"task": "cliff"} | spec)


def test_episodes_reach_rest_the_command_and_the_form(client, tmp_path):
    spec = {"task": "maximization-bias", "runs": 3, "episodes": 20, "track": {"state": "A", "action": "left"}}
    results, found = rl.run_experiment(**spec), finished(client, **spec)
    assert found["results"] == results.as_json()["results"]
    url, file = f"/api/experiments/{found['id']}", tmp_path / "episodes.csv"
    command = f"compare maximization-bias --runs 3 --episodes 20 --track A left --episodes-csv {file}"
    assert "3 × 20 episodes, at most 1,000,000 steps each" in CliRunner().invoke(cli, command.split()).stdout
    assert file.read_text() == client.get(f"{url}/episodes.csv").text
    assert pl.read_csv(file)["return"].to_list() == results.episodes["return"].ravel().tolist()
    assert client.post(f"{url}/sessions", json={"seed": 2}).json()["step"] == results.episodes["steps"][0, 2].sum()

    learner = {f"learners.0.{name}": value for name, value in rl.PRESETS[spec["task"]].learner.items()}
    form = {"task": spec["task"], "runs": 3, "steps": 9, "episodes": 20, "track.state": "A", "track.action": "left"}
    page = client.post("/experiments", data=form | learner)
    assert client.get(f"/api{page.url.path}/spec").json() == client.get(f"{url}/spec").json()
    by_steps = finished(client, task="cliff", runs=1, steps=5)["id"]
    assert "give episodes" in client.get(f"/api/experiments/{by_steps}/episodes.csv").json()["detail"]


# The figures below are from a separate implementation. Each tolerance is four standard errors of the difference
# between its mean and ours, and half of the figure's last digit.


def tolerance(sd, our_runs, their_runs, rounding):
    return 4 * sd * np.sqrt(1 / our_runs + 1 / their_runs) + rounding


def test_the_cliff_study():
    results = rl.run_experiment(**STUDIES["cliff-walking"].spec | {"runs": 300, "gain_points": 1})
    late = results.episodes["return"][:, :, 400:].mean(axis=2)
    sd = np.array([6.7, 6.9, 2.0])
    assert (abs(late.mean(axis=1) - [-50.2, -27.0, -20.8]) < tolerance(sd, 300, 1000, 0.05)).all()
    assert results.runs["episode_return"] == pytest.approx(late)
    assert np.median(results.runs["greedy_value"][0]) == pytest.approx(-13)
    assert (results.runs["greedy_value"][1:] < -13.5).all()
    assert results.summary["best_result"] == 2
    assert ResultsView(results, [], None).curves[1].title == "Return of an episode, from episode 51"


def test_the_bias_study():
    results = rl.run_experiment(**STUDIES["maximization-bias"].spec | {"runs": 4000})
    shares = np.array([curve.mean[[19, 99, 299]] for curve in results.curves("action_share")])
    expected = np.array([[0.94, 0.44, 0.125], [0.30, 0.09, 0.07]])
    assert (abs(shares - expected) < tolerance(np.sqrt(expected * (1 - expected)), 4000, 20_000, 0.005)).all()


def test_the_dyna_study():
    """No spread is stated with these figures, so it is taken from the runs."""
    results = rl.run_experiment(**STUDIES["dyna-maze"].spec | {"episodes": 10, "gain_points": 1})
    steps = results.episodes["steps"][:, :, [2, 9]]
    gaps = abs(steps.mean(axis=1) - [[522, 131], [62, 17.0], [17.4, 17.0]])
    assert (gaps < tolerance(steps.std(axis=1), 200, 1000, 0.05)).all()
    assert "steps to an episode in episodes 2 to 10 is lowest for “planning 50”" in results.finding
