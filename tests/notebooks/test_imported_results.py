"""Results that were computed in the user's process reach a server as data."""

import copy
import json
from dataclasses import replace

import pytest

import rholab
import rlengine as rl

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def results():
    learners = [{"label": MARKUP}, "q-learning"]
    return rl.run_experiment("access-control", learners, runs=3, steps=500, seed=7, sweep={"beta": [0.01, 0.1]})


@pytest.fixture(scope="module")
def whole(results):
    return results.as_json() | {"experiment": results.spec.as_json()}


def shown_at(server, results):
    return rholab.show(results, server=server.url, browser=False).removeprefix(server.url)


def test_results_open_on_their_page_and_their_runs_in_the_workbench(server, results):
    path = shown_at(server, results)
    assert server.api.get(f"/api{path}").json().items() >= results.as_json().items()
    page = server.api.get(path).text
    assert ("&lt;script&gt;alert" in page, MARKUP in page, "Open a run" in page) == (True, False, True)
    session = server.api.post(f"/api{path}/sessions", json={"result": 1, "seed": 8}).json()
    assert session["rho"] == rl.Run("access-control", {"beta": 0.1}, seed=8).step(500).rho


def test_results_without_a_spec_show_and_are_listed_but_not_replayed(server, results):
    path = shown_at(server, replace(results, spec=None))
    page = server.api.get(path).text
    assert ("cannot repeat them" in page, "Open a run" in page, "Adapt" in page) == (True, False, False)
    assert len(server.api.get(f"/api{path}/runs.csv").text.splitlines()) == 1 + 3 * 3
    assert "3 seeds from 7" in server.api.post("/experiments/mine", data={"ids": path.rpartition("/")[2]}).text
    assert "without a spec" in server.api.post(f"/api{path}/sessions", json={"seed": 7}).json()["detail"]


def test_policies_that_never_end_stay_worth_minus_infinity(server):
    results = rl.run_experiment("cliff", [{"gamma": 1}], runs=2, episodes=2)
    assert results[0]["endless"]
    assert "value −∞" in server.api.get(shown_at(server, results)).text


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("results", None, "must hold an experiment's `results`"),
        ("results", [], "not the one that these results are of"),
        ("results.0.greedy_gain.mean", "NaN", "file.results.0.greedy_gain.mean: must be a number"),
        ("results.1.runs.2.seed", 0, "file.results.1.runs: give one for each of the 3 seeds"),
        ("results.2.curves.greedy_gain.mean", [1], "'greedy_gain' must be a known curve"),
        ("worst_run.seed", 99, "a result or a seed that it does not have"),
        ("title", "x" * 201, "file.title: must have at most 200 characters"),
        ("sweep.nothing", [1], "file.sweep: it must name known settings"),
        ("ranked_by", "greedy_value", "do not fit together"),
        ("experiment.seed", 8, "not the one that these results are of"),
        ("experiment.learners.0.algorithm", "mine.py:rule", "file.experiment.learners.0.algorithm: must be"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(server, whole, path, value, cause):
    part = changed = copy.deepcopy(whole)
    *parents, last = (int(name) if name.isdigit() else name for name in path.split("."))
    for name in parents:
        part = part[name]
    part[last] = value
    reply = server.api.post("/api/experiment-imports", files={"file": json.dumps(changed).encode()})
    assert reply.is_client_error
    assert cause in reply.json()["detail"]


def test_the_limits_on_experiments_hold(make_client, whole):
    reply = make_client(max_experiment_runs=8).post(
        "/api/experiment-imports", files={"file": json.dumps(whole).encode()}
    )
    assert "limit of 8 runs" in reply.json()["detail"]
