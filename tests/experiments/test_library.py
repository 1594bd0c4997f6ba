import csv
import inspect
import io
import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import rlengine as rl
from rlengine import exact
from rlengine.experiments import STUDIES, Limits, batches, run_experiment, statistics
from rlengine.experiments.plan import make_plan, start_run
from rlengine.experiments.spec import ExperimentSpec
from rlengine.experiments.sweeps import values_from_text
from rlengine.experiments.tidy import tidy_csv
from tests.support.experiments import finished

# Each step multiplies the error of ρ by about 1 − βτ = −9.
UNSTABLE = {
    "kind": "table",
    "start": "S",
    "rows": [{"state": "S", "action": "go", "next_state": "S", "reward": 5, "duration": 10}],
}


def assert_equals_run(final, run):
    table = run.task.table
    assert (final["steps"], final["rho"], final["diverged"]) == (run.steps, run.rho, run.diverged)
    assert final["reward_rate"] == run.agent.reward_rate
    assert final["greedy_gain"] == pytest.approx(table.start @ exact.gain(table, run.agent.policy), rel=1e-9)


@pytest.mark.parametrize("task", ["access-control", "frozen-lake", "waiting-line", "worked-example"])
def test_every_run_equals_a_single_run(task):
    results = run_experiment(task, list(rl.ALGORITHMS), runs=3, steps=3001, seed=7).as_json()["results"]
    for algorithm, result in zip(rl.ALGORITHMS, results, strict=True):
        assert [final["seed"] for final in result["runs"]] == [7, 8, 9]
        for final in result["runs"]:
            assert_equals_run(final, rl.Run(task, algorithm, final["seed"]).step(3001))


def test_curves_and_start_up_come_from_the_runs_own_history():
    result = run_experiment("waiting-line", runs=4, steps=1000, startup=135)[0]
    runs = [rl.Run("waiting-line", seed=seed).step(1000) for seed in range(4)]
    updates = [run.updates() for run in runs]

    def rate(first, last):
        return np.mean([each["reward"][first:last].sum() / each["duration"][first:last].sum() for each in updates])

    assert result["startup_rate"]["mean"] == pytest.approx(rate(0, 135))
    assert result["long_run_rate"]["mean"] == pytest.approx(rate(135, 1000))
    curves, table = result["curves"], runs[0].task.table
    steps = curves["recent_rate"]["step"]
    assert curves["recent_rate"]["mean"] == pytest.approx(list(map(rate, [0, *steps], steps)))
    assert curves["reward_rate"]["mean"] == pytest.approx([rate(0, step) for step in steps])
    assert curves["rho"]["mean"] == pytest.approx(
        [0, *np.mean([each["rho_after"] for each in updates], axis=0)[np.array(steps) - 1]]
    )
    gains = [
        np.mean([table.start @ exact.gain(table, run.at(step).agents[0].policy) for run in runs])
        for step in curves["greedy_gain"]["step"]
    ]
    assert len(gains) > 10
    assert curves["greedy_gain"]["mean"] == pytest.approx(gains)
    assert result["optimal_gain"] == pytest.approx(30)


def test_neither_workers_nor_slices_change_the_results(monkeypatch):
    def run(workers):
        return run_experiment(
            "access-control", ["r-learning", "differential-sarsa"], runs=5, steps=4000, workers=workers
        )

    whole = run(1).as_json()
    monkeypatch.setattr(batches, "_SLICE_SECONDS", 0)
    monkeypatch.setattr(batches, "_STEPS_PER_CALL", 333)
    monkeypatch.setattr("rlengine.experiments.plan._BATCH_COST", 100_000)
    assert run(5).as_json() == whole


def test_intervals_and_paired_differences_are_students():
    results = run_experiment("access-control", [{}, "q-learning"], runs=12, steps=5000)
    first, second = results.runs["reward_rate"]
    found = results[0]["reward_rate"]
    assert (found["low"], found["high"]) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert (found["min"], found["median"], found["sd"]) == pytest.approx(
        (min(first), np.median(first), stats.tstd(first))
    )
    [pair] = results.summary["differences"]
    gap = pair["measures"]["reward_rate"]
    assert (pair["result"], pair["baseline"], gap["lower"]) == (1, 0, (second < first).sum())
    assert (gap["low"], gap["high"]) == pytest.approx(stats.ttest_rel(second, first).confidence_interval())
    assert results[1]["rho"] is None
    assert "rho" not in pair["measures"]


def test_one_run_has_no_interval_and_equal_runs_have_no_spread():
    assert run_experiment("jobs", runs=1, steps=1)[0]["reward_rate"]["low"] is None
    equal = statistics.spread(np.full(7, 0.1))
    assert (equal["low"], equal["high"], equal["sd"]) == (0.1, 0.1, 0)
    [tie] = statistics.differences(np.full((3, 1), 0.1 + 0.2), np.full((3, 1), 0.3))
    assert (tie["mean"], tie["higher"]) == (0, 0)


def test_diverged_runs_are_counted_and_kept():
    results = run_experiment(UNSTABLE, [{"beta": 1}], runs=3, steps=10**9, sweep={"initial_rho": [0, 3]})
    assert [result["diverged"] for result in results] == [3, 3]
    run = rl.Run(UNSTABLE, {"beta": 1}).step(1000)
    assert_equals_run(results.as_json()["results"][0]["runs"][0], run)
    assert abs(run.rho) > 1e300
    assert results[0]["rho"]["mean"] == run.rho
    assert results[0]["long_run_rate"]["mean"] == 0.5


@pytest.mark.parametrize(
    ("task", "point", "changed_task", "changed_learner"),
    [
        ("access-control", {"alpha": 0.3, "servers": 4}, {"servers": 4}, {"alpha": 0.3}),
        ("access-control", {"alpha.start": 0.3, "alpha.half_at": 9}, {}, {"alpha": {"start": 0.3, "half_at": 9}}),
        ("access-control", {"eta": 0.25, "alpha": 0.5}, {}, {"alpha": 0.5, "beta": 0.125}),
        ("access-control", {"release": 0.2, "gate": "none"}, {"release": 0.2}, {"gate": "none"}),
        ("access-control", {"initial_q": 5, "initial_rho": -2}, {}, {"initial_q": 5, "initial_rho": -2}),
        ("waiting-line", {"epsilon.half_at": 50}, {}, {"epsilon": {"start": 0.1, "half_at": 50}}),
        ("jobs", {"epsilon.end": 0.5, "epsilon.over": 99}, {}, {"epsilon": {"start": 0.1, "end": 0.5, "over": 99}}),
        (
            "jobs",
            {"alpha.factor": 0.9, "alpha.per": "step"},
            {},
            {"alpha": {"start": 0.1, "factor": 0.9, "per": "step"}},
        ),
        ("jobs", {"exploration": "softmax", "temperature": 3}, {}, {"exploration": "softmax", "temperature": 3}),
        (
            "jobs",
            {"alpha": {"start": 1, "half_at": 3}, "time_limit": "none"},
            {},
            {"alpha": {"start": 1, "half_at": 3}},
        ),
        ("forest", {"trace_decay": 0.5, "planning": 2}, {}, {"trace_decay": 0.5, "planning": 2}),
        ("maze", {"slip": 0.1, "reward_shift": -1}, {"slip": 0.1, "step_reward": -1}, {}),
    ],
)
def test_a_swept_value_is_that_setting(task, point, changed_task, changed_learner):
    results = run_experiment(task, runs=1, steps=2000, sweep={name: [value] for name, value in point.items()})
    preset = rl.PRESETS[task]
    learner = {name: value for name, value in preset.learner.items() if name != "gamma"} | changed_learner
    assert_equals_run(
        results.as_json()["results"][0]["runs"][0], rl.Run(preset.task | changed_task, learner).step(2000)
    )


@pytest.mark.parametrize("task", ["access-control", "waiting-line", "forest", "frozen-lake"])
def test_a_shifted_run_opens_bit_for_bit(task):
    spec = {"task": task, "runs": 2, "steps": 2000, "sweep": {"reward_shift": [0, 0.7]}}
    results = run_experiment(**spec).as_json()["results"]
    run = start_run(make_plan(ExperimentSpec(**spec)).spec, 1, 1)
    assert_equals_run(results[1]["runs"][1], rl.Run(run.task.spec, run.learner.settings(), 1).step(2000))
    if task != "waiting-line":
        assert results[1]["optimal_gain"] == pytest.approx(results[0]["optimal_gain"] + 0.7)


def test_a_learner_without_the_swept_setting_runs_once_and_meets_each_value():
    sweep = {"gamma": np.array([0.5, 0.9]), "servers": range(2, 4)}
    results = run_experiment("access-control", ["r-learning", "q-learning"], runs=2, steps=10, sweep=sweep)
    assert [tuple(result["point"].values()) for result in results] == [
        (2,),
        (3,),
        (0.5, 2),
        (0.5, 3),
        (0.9, 2),
        (0.9, 3),
    ]
    pairs = {(each["result"], each["baseline"]) for each in results.summary["differences"]}
    assert pairs == {(2, 0), (4, 0), (3, 1), (5, 1)}


def test_each_way_to_explore_runs_only_at_the_values_of_its_own_setting(client):
    sweep = {"exploration": ["epsilon-greedy", "softmax", "ucb"], "temperature": [1, 2]}
    found = finished(client, task="jobs", learners=[{"epsilon": 0.3}], runs=2, steps=10, sweep=sweep)
    amounts = [[each["learner"].get(name) for name in ("epsilon", "temperature", "bonus")] for each in found["results"]]
    assert amounts == [[0.3, None, None], [None, 1, None], [None, 2, None], [None, None, 1]]
    client.get(f"/experiments/{found['id']}").raise_for_status()


def test_a_swept_reference_is_that_entry_and_is_shown_by_its_label(client):
    task = rl.load_task("access-control")
    entry = dict(zip(("state", "action"), task.table.pair_names(20), strict=True))
    sweep = {"reference": ["mean", "max", entry], "alpha": [0.1, 0.2]}
    found = finished(client, task="access-control", learners=[{"algorithm": "rvi-q"}], runs=1, steps=500, sweep=sweep)
    run = rl.Run(task, {"algorithm": "rvi-q", "reference": entry, "alpha": 0.2}).step(500)
    assert_equals_run(found["results"][5]["runs"][0], run)
    label = task.label(task.table.state_number(entry["state"]))
    assert label != entry["state"]
    assert f"reference Q({label}, {entry['action']}), α 0.2" in client.get(f"/experiments/{found['id']}").text


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"sweep": {"gamma": [0.5]}}, "sweep.gamma: neither the task nor a learner"),
        ({"sweep": {"slip": [0.5]}}, "sweep.slip: neither"),
        ({"sweep": {"alpha": [0.5, 2]}}, "sweep.alpha: the value 2 must be at most 1"),
        ({"sweep": {"alpha": [0.5, 0.5]}}, "sweep.alpha: the value 0.5 is there twice"),
        ({"sweep": {"alpha": []}}, "sweep.alpha: must have 1 or more"),
        ({"sweep": {"servers": [2.5]}}, "sweep.servers: the value 2.5 must be a whole number"),
        ({"sweep": {"servers": [10**6]}}, "states, and the limit is 50,000"),
        ({"sweep": {"servers": range(200, 300)}}, "its tasks would have"),
        ({"sweep": {"eta": [1], "beta": [0.1]}}, "eta and beta set the same thing"),
        ({"sweep": {"epsilon.end": [0]}}, "epsilon: it has no end; make it a schedule"),
        ({"sweep": {"temperature": [1]}}, "sweep.temperature: neither"),
        ({"sweep": {"algorithm": ["sarsa"]}}, "give a learner for each"),
        ({"sweep": {"exploration": ["ucb", {"a": 1}]}}, "sweep.exploration: the value {'a': 1} must be"),
        ({"sweep": {"reward_shift": ["a"]}}, "must be numbers"),
        ({"sweep": {"initial_q": range(30), "initial_rho": range(30)}}, "past the limit of 400"),
        ({"learners": [{}, {"gamma": 0.5}]}, "learners.1.gamma: r-learning has no such setting"),
        ({"learners": [{"initial_q": {"nowhere": {"a": 1}}}]}, "learners.0.initial_q: no state 'nowhere'"),
        ({"runs": 100_001}, "runs: 100,001 in all is past the limit of 100,000 runs"),
        ({"runs": 101, "steps": 10**9}, "steps: 101,000,000,000 in all is past the limit"),
        ({"runs": 10**5, "steps": 10, "gain_points": 10, "limits": Limits(10**6)}, "exact gains are past the limit"),
        ({"steps": 10, "startup": 10}, "startup: it must end before"),
        ({"seed": 2**53 - 2}, "seed: the last run's seed"),
    ],
)
def test_bad_experiments_are_refused(spec, message):
    with pytest.raises(rl.InputError) as caught:
        run_experiment("access-control", **spec)
    assert message in str(caught.value)


def test_an_error_in_the_progress_callback_stops_a_very_long_run():
    def interrupt(done):
        if done:
            assert done < 0.5
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as executor:
        run_experiment("jobs", runs=1, steps=10**11, executor=executor, on_progress=interrupt)


def test_memory_does_not_follow_the_steps():
    def peak(steps):
        tracemalloc.start()
        run_experiment("access-control", runs=2, steps=steps, workers=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) + 500_000 > peak(10_000_000)


def test_csv_is_tidy_and_keeps_every_digit():
    results = run_experiment("access-control", [{}, "q-learning"], runs=2, steps=500, sweep={"servers": [2, 3]})
    rows = list(csv.DictReader(io.StringIO("".join(tidy_csv(results, "runs")))))
    assert [(row["algorithm"], row["gate"], row["servers"], row["seed"]) for row in rows[3:5]] == [
        ("r-learning", "after", "3", "1"),
        ("q-learning", "", "2", "0"),
    ]
    assert [float(row["greedy_gain"]) for row in rows] == results.runs["greedy_gain"].ravel().tolist()
    assert rows[-1]["rho"] == ""
    points = [
        row for row in csv.DictReader(io.StringIO("".join(tidy_csv(results, "curves")))) if row["measure"] == "rho"
    ]
    assert [float(row["low"]) for row in points if row["result"] == "1"] == results[1]["curves"]["rho"]["low"]


# The figures below are from independent simulations of these settings, and the gains at each γ from exact solutions.


def test_the_textbooks_run():
    [result] = run_experiment(**STUDIES["textbook-queue"].spec)
    assert result["greedy_gain"]["median"] == pytest.approx(2.745, abs=0.007)
    assert result["reward_rate"]["mean"] == pytest.approx(2.64, abs=0.01)
    assert result["rho"]["sd"] == pytest.approx(0.21, abs=0.05)
    assert result["rho"]["q1"] < 2.73 < result["rho"]["q3"]


def test_the_step_size_study():
    results = run_experiment(**STUDIES["step-sizes"].spec)
    [result] = (each for each in results if (each["learner"]["alpha"], each["learner"]["beta"]) == (0.025, 0.003125))
    assert result["reward_rate"]["low"] < 2.587 < result["reward_rate"]["high"]
    assert result["reward_rate"]["sd"] == pytest.approx(0.011, abs=0.004)


def test_the_step_size_studys_figures_for_the_papers_own_queue():
    rows = []
    for free, priority, accepts in itertools.product(range(11), (1, 2, 4, 8), (False, True)):
        for freed, following in itertools.product(range(11 - free), (1, 2, 4, 8)):
            is_served = accepts and free + freed > 0
            rows.append(
                {
                    "state": f"{free} {priority}",
                    "action": str(accepts),
                    "next_state": f"{free + freed - is_served} {following}",
                    "probability": stats.binom.pmf(freed, 10 - free, 0.06) / 4,
                    "reward": priority * is_served,
                }
            )
    learner = {"algorithm": "differential-q", "alpha": 0.025, "eta": 0.125}
    [result] = run_experiment({"kind": "table", "start": "10 1", "rows": rows}, [learner], runs=200, steps=80_000)
    assert f"best gain is {result['optimal_gain']:.4f}," in STUDIES["step-sizes"].shows
    assert f"receive about {result['reward_rate']['mean']:.2f}." in STUDIES["step-sizes"].shows


def test_every_field_of_an_experiment_is_a_named_keyword():
    assert ExperimentSpec.model_fields.keys() <= inspect.signature(run_experiment).parameters.keys()


def test_rho_can_mislead():
    spec = STUDIES["conventions"].spec
    results = run_experiment(**spec | {"learners": spec["learners"][:3]})
    assert [result["learner"]["gate"] for result in results] == ["after", "before", "none"]
    after, before, none = (results.runs["greedy_gain"] < 1).sum(axis=1)
    assert (after >= 34, before, none) == (True, 0, 0)
    assert results[0]["rho"]["low"] < 2.76 < results[0]["rho"]["high"]


def test_the_exploration_study():
    results = run_experiment(**STUDIES["exploration"].spec | {"runs": 10})
    constant, *others = np.median(results.runs["greedy_gain"], axis=1)
    assert (constant, others) == (pytest.approx(0.005), pytest.approx([0.428622] * 3, abs=1e-6))
    assert results.names[results.summary["best_result"]] == "UCB"


def test_gamma_against_gain():
    results = run_experiment(**STUDIES["gamma-against-gain"].spec)
    gains = {result["point"].get("gamma"): result["greedy_gain"]["median"] for result in results}
    assert (gains[0.5], gains[0.9]) == pytest.approx((2.402051, 2.673063), abs=1e-3)
    assert (gains[0.99], gains[None]) == pytest.approx((2.747641, 2.747642), abs=0.015)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,0.5,1 100,200", [0, 0.5, 1, 100, 200]),
        ("1,000, 20,000,1,000,000", [1000, 20_000, 1_000_000]),
        ("0,5; 0,25;1, 2", [0.5, 0.25, 1, 2]),
        (
            "max, Q(1,8, accept); Q((a, b), go)",
            ["max", {"state": "1,8", "action": "accept"}, {"state": "(a, b)", "action": "go"}],
        ),
        ('[null, {"start": 1, "half_at": 5}]', [None, {"start": 1, "half_at": 5}]),
        ("1/4, 50%, −2, 1e−3, 2.0, after", [0.25, 0.5, -2, 0.001, 2.0, "after"]),
    ],
)
def test_swept_values_can_be_typed_as_a_page_shows_them(text, values):
    assert repr(values_from_text(text)) == repr(values)


def test_thousands_as_a_page_writes_them_are_one_swept_value():
    assert values_from_text("500, 2,500, 10,000") == [500, 2500, 10_000]


def test_a_reference_given_by_its_label_lasts_through_a_sweep_that_changes_labels():
    task, sweep = rl.load_task("access-control"), {"reward_shift": [0, 5]}
    entries = ({"state": state, "action": "reject"} for state in (task.table.states[7], task.label(7)))
    by_name, by_label = (
        rl.run_experiment(task, [{"algorithm": "rvi-q", "reference": entry}], runs=2, steps=500, sweep=sweep)
        for entry in entries
    )
    assert by_label.as_json() == by_name.as_json()


@pytest.mark.parametrize("learner", ["sarsa", {"algorithm": "sarsa"}, rl.Learner(algorithm="sarsa")])
def test_one_learner_needs_no_list(learner):
    assert list(run_experiment("cliff", learner, runs=1, steps=10).names) == ["Sarsa"]
    (rival,) = rl.snapshot(rl.Run("cliff", rivals=learner))["rivals"]
    assert rival["learner"]["algorithm"] == "sarsa"
