import sqlite3
import time
from contextlib import closing

import orjson
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from rholab.cli import cli
from rholab.errors import disk_full
from rholab.experiments import runner
from rholab.experiments.store import ExperimentStore
from rholab.main import create_app
from rholab.settings import Settings
from rholab.storage.database import FILE_NAME
from rlengine.experiments import run_experiment, running
from tests.support.experiments import ENDLESS, finished, start, wait_for
from tests.support.server import Server, new_session

SMALL = {"task": "access-control", "learners": [{}, {"algorithm": "q-learning"}], "runs": 3, "steps": 2000, "seed": 5}


def has_begun(found):
    return found["progress"] > 0


def test_a_run_equals_a_session_and_opens_as_one(client):
    found = finished(client, **SMALL)
    run = found["results"][0]["runs"][2]
    session = new_session(client, "access-control", 2000, seed=7)
    assert (found["progress"], run["seed"], run["rho"]) == (1, 7, session["rho"])
    url = f"/api/experiments/{found['id']}/sessions"
    opened = client.post(url, json={"result": 0, "seed": 7}).json()
    assert (opened["step"], opened["last"]) == (2000, session["last"])
    assert "seeds 5 to 7" in client.post(url, json={"seed": 8}).json()["detail"]
    assert "results 0 to 1" in client.post(url, json={"result": 2, "seed": 5}).json()["detail"]


def test_the_schema_gives_a_results_learner_and_a_study_their_types(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert "/Learner" in schemas["Result"]["properties"]["learner"]["$ref"]
    assert "/ExperimentSpec" in schemas["StudyReply"]["properties"]["experiment"]["$ref"]


def test_a_run_longer_than_one_request_may_step_still_opens(make_client):
    client = make_client(max_steps=100)
    reply = client.post(f"/experiments/{finished(client, **SMALL)['id']}/sessions", data={"seed": 5})
    assert client.get(f"/api{reply.url.path}").json()["step"] == 2000


def test_rest_the_command_and_the_library_agree(client, tmp_path):
    expected = run_experiment(**SMALL, sweep={"epsilon": [0, 0.5]}).as_json()
    found = finished(client, **SMALL, sweep={"epsilon": [0, 0.5]})
    assert {name: found[name] for name in expected} == expected
    url = f"/api/experiments/{found['id']}"
    assert finished(client, **client.get(f"{url}/spec").json())["results"] == expected["results"]
    assert not {"runs", "curves"} & client.get(f"{url}?runs=false&curves=false").json()["results"][0].keys()

    arguments = (
        "compare access-control -l r-learning -l q-learning --runs 3 --steps 2000 --seed 5 --sweep epsilon=0,0.5"
    )
    files = ["--csv", str(tmp_path / "runs.csv"), "--curves", str(tmp_path / "curves.csv")]
    assert orjson.loads(CliRunner().invoke(cli, [*arguments.split(), "--json", *files]).stdout) == expected
    for name in ("runs.csv", "curves.csv"):
        assert (tmp_path / name).read_text() == client.get(f"{url}/{name}").text
    table = CliRunner().invoke(cli, arguments.split()).stdout
    assert "Q-learning, ε 0.5" in table
    assert f"{expected['results'][3]['greedy_gain']['min']:.3f}" in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a task"),
        ("--study none", "choose from textbook-queue"),
        ("jobs --sweep alpha", "sweep.alpha"),
        ("jobs --sweep alpha=1 --sweep alpha=0", "named twice"),
        ("jobs --runs 0", "runs: must be at least 1"),
        ("jobs --csv no/such/folder.csv", "cannot be written"),
    ],
)
def test_the_command_names_what_is_wrong(arguments, message):
    result = CliRunner().invoke(cli, ["compare", *arguments.split()])
    assert result.exit_code == 2
    assert message in result.stderr


def test_cancel_ends_the_work_inside_one_long_run(make_client, monkeypatch):
    monkeypatch.setattr(runner, "AT_ONCE", 1)
    monkeypatch.setattr(runner, "TURN_SECONDS", 1e9)
    client = make_client()
    url, behind = start(client, **ENDLESS), start(client, **SMALL)
    found = wait_for(client, url, has_begun)
    assert (found["status"], found["results"]) == ("running", [])
    assert wait_for(client, url, lambda found: found["seconds_left"])["seconds_left"] > 10
    assert client.get(behind).json()["status"] == "queued"
    assert client.get(f"{url}/runs.csv").status_code == 409

    assert client.delete(url).status_code == 204
    assert wait_for(client, behind)["status"] == "done"
    assert client.get(url).json()["status"] == "cancelled"
    client.delete(behind)
    assert client.get(behind).json()["status"] == "done"
    client.delete(f"{behind}?forget=true")
    assert [client.get(behind).status_code, client.delete(behind).status_code] == [404, 404]


def test_long_experiments_give_way_and_lose_nothing(make_client, monkeypatch):
    monkeypatch.setattr(runner, "AT_ONCE", 1)
    monkeypatch.setattr(runner, "TURN_SECONDS", 0)
    monkeypatch.setattr("rlengine.experiments.batches._SLICE_SECONDS", 0)
    client, spec = make_client(), {"task": "access-control", "runs": 1, "steps": 15_000_000}
    endless = start(client, **ENDLESS)
    assert finished(client, **spec)["results"] == run_experiment(**spec).as_json()["results"]
    assert client.get(endless).json()["status"] == "running"


def test_limits_refuse_and_store_nothing(make_client):
    client = make_client(max_experiments=2, max_waiting_experiments=1, max_experiment_runs=6)

    def refusal(**spec):
        reply = client.post("/api/experiments", json=spec)
        return reply.status_code, reply.json()["detail"]

    assert refusal(**SMALL | {"runs": 4}) == (422, "runs: 8 in all is past the limit of 6 runs in one experiment")
    assert refusal(**SMALL, dask_scheduler="x") == (422, "dask_scheduler: unknown field")
    url = start(client, **ENDLESS)
    assert refusal(**SMALL) == (429, "experiments: the limit of 1 waiting experiments is reached; try again later")
    client.delete(url)
    finished(client, **SMALL)
    assert refusal(**SMALL) == (429, "experiments: this server is full, at 2 experiments; delete some first")


def test_results_wait_for_room_on_a_full_disk(client, monkeypatch):
    finish, faults = ExperimentStore.finish, [disk_full(), disk_full()]

    def finish_when_there_is_room(*arguments):
        if faults:
            raise faults.pop()
        finish(*arguments)

    monkeypatch.setattr(runner, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(ExperimentStore, "finish", finish_when_there_is_room)
    assert finished(client, **SMALL)["results"]
    assert not faults


def test_a_fault_fails_one_experiment_only(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(running, "advance", lambda *_: 1 / 0)
        found = wait_for(client, start(client, **SMALL))
    assert (found["status"], found["failure"]) == ("failed", "the server met an error, which is in its log")
    assert found["failure"] in client.get(f"/experiments/{found['id']}").text
    assert finished(client, **SMALL)["results"]


def test_a_pruned_experiment_ends(make_client, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "AT_ONCE", 1)
    monkeypatch.setattr(runner, "TURN_SECONDS", 1e9)
    monkeypatch.setattr(runner, "_SAVE_SECONDS", 0)
    client = make_client(data=tmp_path / "data")
    url = start(client, **ENDLESS)
    wait_for(client, url, has_begun)
    assert "1 experiment" in CliRunner().invoke(cli, ["prune", "--days", "0", "--data", str(tmp_path / "data")]).stdout
    assert finished(client, **SMALL)["results"]
    assert client.get(url).status_code == 404


def stored(data, query):
    with closing(sqlite3.connect(data / FILE_NAME)) as db:
        return db.execute(query).fetchone()[0]


def test_an_experiment_goes_on_after_a_kill(make_client, tmp_path):
    with Server(tmp_path / "data") as server:
        earlier, url = finished(server.api, **SMALL), start(server.api, **ENDLESS)
        least = "SELECT min(progress) FROM experiments"
        wait_for(server.api, url, lambda _: stored(server.data, least))
        server.kill()
    saved, client = stored(server.data, least), make_client(data=server.data)
    assert client.get(url).json()["progress"] >= saved
    assert wait_for(client, url, lambda found: found["progress"] > saved)["status"] == "running"
    assert client.get(f"/api/experiments/{earlier['id']}").json() == earlier


def test_a_stop_in_the_middle_of_a_run_changes_no_result(make_client, tmp_path, monkeypatch):
    spec, data, advance = SMALL | {"steps": 100_000}, tmp_path / "data", running.advance
    with monkeypatch.context() as patch:
        # Each batch takes one small slice, and then stands still.
        patch.setattr("rlengine.experiments.batches._SLICE_SECONDS", 0)
        patch.setattr("rlengine.experiments.batches._STEPS_PER_CALL", 123_456)
        patch.setattr(running, "advance", lambda *job: time.sleep(0.01) or job[-1] or advance(*job))
        with TestClient(create_app(Settings(data=data)), base_url="http://localhost") as first:
            url = start(first, **spec)
            wait_for(first, url, lambda found: found["progress"] > 0.4)
    expected, begun_anew = run_experiment(**spec).as_json()["results"], []
    monkeypatch.setattr(running, "advance", lambda *job: begun_anew.append(job[-1] is None) or advance(*job))
    assert wait_for(make_client(data=data), url)["results"] == expected
    assert set(begun_anew) == {False}
    assert stored(data, "SELECT count(*) FROM experiment_batches") == 0


def test_a_session_fills_the_form_and_its_keys_are_not_stored(client):
    task = {"kind": "queue", "servers": 3, "title": "<b>Mine</b>"}
    session = new_session(client, task, learner={"algorithm": "q-learning", "gamma": 0.77})
    for key in (session["id"], session["watch_id"]):
        form = client.get(f"/experiments?session={key}").text
        assert 'value="0.77"' in form
        assert "&lt;b&gt;Mine" in form
        assert session["id"] not in form
    page = client.post("/experiments", data={"task": f"session:{session['watch_id']}", "runs": 2, "steps": 10})
    spec = client.get(f"/api{page.url.path}/spec")
    assert spec.json()["task"]["servers"] == 3
    assert session["watch_id"] not in spec.text
    assert "<b>Mine" not in page.text


def test_an_experiment_on_a_named_task_is_adapted_on_that_task(client):
    form = client.get(f"/experiments?like={finished(client, task='FrozenLake-v1', runs=1, steps=1)['id']}").text
    assert '<option value="FrozenLake-v1" selected>' in form


@pytest.mark.parametrize(
    "spec",
    [
        {"runs": 1, "steps": 1},
        {"learners": [{"algorithm": "q-learning"}], "sweep": {"gamma": [0.5], "clock": ["time", "decision"]}},
        {"learners": [{}, {}, {"algorithm": "rvi-q"}], "sweep": {"gate": ["after", "none"], "rho_error": ["reward"]}},
        {"learners": [{"alpha": 1}], "sweep": {"beta": [1, 0.01], "initial_rho": [-1e308, 0, 1e308]}, "steps": 5000},
        {"learners": [{"initial_rho": 1e308}]},
        {"learners": [{"initial_rho": 5e-324, "beta": 0}]},
        {"learners": [{}, {"algorithm": "q-learning"}], "sweep": {"initial_q": [*range(12)], "gamma": [0, 1]}},
    ],
)
def test_odd_results_can_be_shown(client, spec):
    key = finished(client, **{"task": "jobs", "runs": 3, "steps": 100} | spec)["id"]
    for query in ("", "?measure=rho", "?measure=long_run_rate&show=1&show=999"):
        page = client.get(f"/experiments/{key}{query}")
        assert page.status_code == 200
        assert "nan" not in page.text.lower()
    assert client.get(f"/api/experiments/{key}/curves.csv").text.startswith("result,")
