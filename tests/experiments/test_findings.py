"""The sentences that open a result. Expected figures come from the runs' own arrays, or from arithmetic."""

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from rholab.cli import cli
from rholab.display.experiments.lines import sensitivity_charts
from rholab.display.experiments.report import ResultsView
from rholab.display.experiments.words import learner_chips
from rlengine import exact
from rlengine.experiments import STUDIES, run_experiment
from rlengine.experiments.names import result_names
from tests.deploy.test_formats import query, unpacked
from tests.support.experiments import finished

# By the decision, the long job's 10 beats the quick one's 3. By the clock it earns 10 / 5 = 2, and the quick one 3.
CLOCKS = {"task": "jobs", "runs": 3, "steps": 5000}


def test_the_best_result_is_named_with_the_gap_to_the_next():
    results = run_experiment(**CLOCKS, sweep={"clock": ["decision", "time"]})
    assert results.finding == (
        "On Quick job, long job with R-learning, the greedy policy's gain is highest for “clock time”: 3 on average "
        "over 3 seeds, where the best policy earns 3. Next is “clock decision”, at 2; that gap of 1 is more than luck, "
        "as it hardly varies with the seed."
    )
    assert (results.summary["best_result"], results.summary["worst_run"]) == (1, {"result": 0, "seed": 0})
    assert results.summary["question"] is None


def test_a_tie_has_no_winner_and_one_seed_proves_nothing():
    assert "the same for both results: 3 " in run_experiment(**CLOCKS, sweep={"epsilon": [0.1, 0.2]}).finding
    one_seed = run_experiment(**CLOCKS | {"runs": 1}, sweep={"clock": ["decision", "time"]})
    assert "one seed cannot show whether that gap is luck" in one_seed.finding


def test_results_that_tie_share_their_place():
    finding = run_experiment(**CLOCKS, sweep={"clock": ["decision", "time"], "epsilon": [0.1, 0.2, 0.3]}).finding
    assert "highest for “clock time, ε 0.1” and 2 other results: 3 " in finding
    assert "Next are “clock decision, ε 0.1” and 2 other results, at 2;" in finding
    assert "Lowest" not in finding
    # With 10 added, the quick job earns 13 and the long one 20 / 5 = 4.
    shifted = run_experiment(**CLOCKS, sweep={"reward_shift": [0, 10], "epsilon": [0.1, 0.2]}).finding
    assert "Next are “added to all rewards 0, ε 0.1” and “added to all rewards 0, ε 0.2”, at 3;" in shifted


def test_the_interval_that_decides_about_luck_is_stated():
    results = run_experiment("access-control", ["r-learning", "q-learning"], runs=6, steps=3000)
    second, best = sorted(results.runs["greedy_gain"], key=np.mean)
    low, high = (f"{each:.2g}".replace("-", "−") for each in stats.ttest_rel(best, second).confidence_interval())
    assert f"its 95% interval, {low} to {high}, " in results.finding


@pytest.mark.parametrize(("sweep", "has_worst"), [("epsilon=0.1,0.2", False), ("clock=time,decision", True)])
def test_no_run_is_called_the_worst_where_all_are_equal(sweep, has_worst):
    printed = CliRunner().invoke(cli, ["compare", "jobs", "--runs", "3", "--steps", "5000", "--sweep", sweep]).stdout
    assert ("On Quick job" in printed, "worst run" in printed) == (True, has_worst)


@pytest.mark.parametrize(
    ("learners", "sweep", "ticked"),
    [
        (["r-learning", "q-learning"], {"beta": [0.01, 0.1], "gamma": [0.5, 0.9]}, [0, 3]),
        (["r-learning"], {"alpha": [0.01, 0.1, 0.5]}, [1, 2]),
    ],
)
def test_any_two_ticked_results_get_their_paired_difference(learners, sweep, ticked):
    results = run_experiment("access-control", learners, runs=3, steps=500, sweep=sweep)
    [pair] = ResultsView(results, ticked, None).differences
    assert sorted((pair["result"], pair["baseline"])) == ticked
    assert pair["measures"]["greedy_gain"]["mean"] == pytest.approx(np.ptp(results.runs["greedy_gain"][ticked].mean(1)))


@pytest.mark.parametrize(
    ("setting", "values", "said"),
    [
        ("gamma", "0.5, 1.5", "sweep, γ: the value 1.5 must be at most 1"),
        ("eta", "1, 1", "sweep, β/α: the value 1 is there twice"),
        ("eta", "1000", "sweep: with β/α = 1000: β: must be at most 1"),
        ("reward_shift", "a", "sweep, added to all rewards: its values must be numbers"),
    ],
)
def test_a_refused_sweep_is_named_as_the_form_names_it(client, setting, values, said):
    learners = {"learners": 2, "learners.0.alpha": 0.1, "learners.1.algorithm": "q-learning"}
    form = {"task": "jobs", "sweep.0": setting, "values.0": values, **learners}
    assert client.post("/experiments", data=form).json()["detail"] == said


def test_the_worst_run_is_measured_from_its_own_tasks_best_gain():
    results = run_experiment(**CLOCKS, sweep={"reward_shift": [0, 10], "clock": ["time", "decision"]})
    # With 10 added, the jobs earn 13 and 20 / 5 = 4: a loss of 9, where the lowest gain, 2, is a loss of 1.
    assert results[results.summary["worst_run"]["result"]]["point"] == {"reward_shift": 10, "clock": "decision"}


def test_the_textbook_study_states_its_question_and_prints_its_spread():
    study = STUDIES["textbook-queue"]
    results = run_experiment(**study.spec | {"runs": 5, "steps": 20_000})
    rho = results.runs["rho"][0]
    assert results.summary["question"] == study.question
    assert f"deviation of {rho.std(ddof=1):.2g}, and ranges from {rho.min():.4g} to {rho.max():.4g}." in results.finding


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_on_another_task_is_no_longer_that_study(name):
    command = ["compare", "--study", name, "--runs", "2", "--steps", "10"]
    same, adapted = (CliRunner().invoke(cli, command + more).stdout for more in ([], ["forest"]))
    for text in (STUDIES[name].title + ":", STUDIES[name].question):
        assert (text in same, text in adapted) == (True, False)
    assert "On Forest management" in adapted


def test_a_gain_is_not_passed_off_as_reaching_the_goal():
    finding = run_experiment("cliff", ["r-learning"], runs=2, steps=10).finding
    # The goal is 13 steps away, so the 9 steps after the start-up belong to one episode.
    assert (
        "never ends an episode can have the best. The number of steps to an episode after step 1 averages 9." in finding
    )


@pytest.mark.parametrize("unsolvable", [[False, True], [True, True]])
def test_a_gain_that_the_solver_cannot_settle_costs_only_that_figure(client, monkeypatch, unsolvable):
    start_gains = exact.start_gains

    def giving_up(table, policies):
        if (policies & unsolvable).any():
            raise exact.Unsolvable("it is too hard")
        return start_gains(table, policies)

    monkeypatch.setattr(exact, "start_gains", giving_up)
    found = finished(client, **CLOCKS, sweep={"clock": ["decision", "time"]})
    assert [each["greedy_gain"]["mean"] for each in found["results"]] == [None, None if all(unsolvable) else 3]
    assert f"could not settle the gain of {3 * sum(unsolvable)} of 6 runs" in found["finding"]
    assert "nan" not in client.get(f"/experiments/{found['id']}").raise_for_status().text.lower()


def test_results_that_were_stored_without_a_finding_get_one(make_client, tmp_path):
    data = unpacked(1, tmp_path / "stored")
    [(key,)] = query(data, "SELECT id FROM experiments")
    client = make_client(data=data)
    found = client.get(f"/api/experiments/{key}").json()
    assert found["finding"] == run_experiment(**client.get(f"/api/experiments/{key}/spec").json()).finding
    assert found["name"] in client.post("/experiments/mine", data={"ids": key}).text


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        ({"gamma": [0.9, 0.5], "beta": [0.1, 0.2]}, {"β": ["R-learning"], "γ": ["Q-learning"]}),
        ({"gamma": [0.9, 0.5]}, {"γ": ["Q-learning", "R-learning (has no γ)"]}),
        ({"gamma": [0.9, 0.5], "alpha": [0.1, 0.2]}, {"α": ["R-learning"], "γ": ["α 0.1", "α 0.2"]}),
        (
            {"gate": ["after", "none"], "gamma": [0.9, 0.5]},
            {"γ": ["Q-learning", "R-learning, gate after (has no γ)", "R-learning, gate none (has no γ)"]},
        ),
    ],
)
def test_a_sweep_draws_each_learner_against_the_settings_that_it_has(sweep, expected):
    results = run_experiment("access-control", ["r-learning", "q-learning"], runs=2, steps=500, sweep=sweep)
    charts = list(sensitivity_charts(results.summary, "reward_rate"))
    assert {chart.x_label: [line.label for line in chart.series] for chart in charts} == expected
    drawn = np.concatenate([line.values for chart in charts for line in chart.series])
    assert set(drawn) == {result["reward_rate"]["mean"] for result in results}


def test_no_name_or_label_states_one_value_of_a_swept_setting():
    learners = [{"alpha": 0.1}, {"alpha": 0.2}, {"algorithm": "differential-q"}]
    summary = run_experiment("jobs", learners, runs=1, steps=10, sweep={"eta": [0.5, 1]}).summary
    assert result_names(summary)[:2] == ["R-learning · α 0.1, β/α 0.5", "R-learning · α 0.1, β/α 1"]
    assert not [chip for chips in learner_chips(summary) for chip in chips if chip[0] in "βη"]


def test_a_small_gain_keeps_three_digits_wherever_the_page_shows_it(client):
    task = {
        "kind": "table",
        "start": "s",
        "rows": [{"state": "s", "action": "a", "next_state": "s", "reward": 0.00678}],
    }
    found = finished(client, task=task, runs=2, steps=10, sweep={"alpha": [0.1, 0.2], "beta": [0, 0.5]})
    page = client.get(f"/experiments/{found['id']}").text
    assert ("<td>0.00678</td>" in page, ">0.00678</text>" in page, ">0.007<" in page) == (True, True, False)
