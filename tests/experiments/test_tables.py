"""Labels, single seeds' curves and tidy tables. Expected values come from single runs."""

import io

import polars as pl
import pytest

import rlengine as rl
from tests.support.experiments import finished

LABELLED = {"task": "access-control", "learners": [{"label": "=Ours"}, {"algorithm": "q-learning"}], "runs": 3}


def test_a_label_names_its_learner_everywhere(client):
    assert rl.run_experiment("jobs", [{}, "rvi-q"], labels=[None, "B"], steps=10).names == ["R-learning", "B"]
    found = finished(client, **LABELLED, steps=500, sweep={"epsilon": [0.1, 0.2]})
    url = f"/api/experiments/{found['id']}"
    assert "“=Ours, ε 0." in found["finding"]
    assert found["name"] == "Access-control queue: =Ours and Q-learning, over ε"
    assert client.get(f"{url}/spec").json()["labels"] == ["=Ours", None]
    assert pl.read_csv(client.get(f"{url}/runs.csv").content)["label"][0] == "'=Ours, ε 0.1"
    with pytest.raises(rl.InputError, match="labels: give one for each of the 2 learners"):
        rl.run_experiment("jobs", [{}, {}], labels=["A"])


def test_each_seeds_curve_is_that_runs_history_also_after_storing(client):
    results = rl.run_experiment(**LABELLED, steps=500, seed=4)
    [curve] = results.curves("rho")
    expected = rl.Run("access-control", seed=5).step(500).updates()["rho_after"][curve.x[1:] - 1].tolist()
    assert curve.runs[1, 1:].tolist() == expected
    assert curve.mean == pytest.approx(curve.runs.mean(axis=0))

    stored = client.get(f"/api/experiments/{finished(client, **LABELLED, steps=500, seed=4)['id']}/run_curves.csv")
    for frame in (results.frame("run_curves"), pl.read_csv(io.StringIO(stored.text))):
        assert frame.filter(measure="rho", seed=5)["value"][1:].to_list() == expected
    with pytest.raises(rl.InputError, match="no curve of 'return'; choose from greedy_gain"):
        results.curves("return")
