import json

import numpy as np
import pytest

import rlengine as rl
from rlengine.traces.recordings import batches
from rlengine.traces.recordings.records import RecordedStep, Write
from tests.support.recordings import ACTIONS, CHAIN, MEANT, recorded, walk
from tests.support.server import new_session

STEPS, WRITES, TABLES = walk(100)


@pytest.fixture
def parts(monkeypatch):
    """The walk as JSON, ten steps to a batch."""
    with monkeypatch.context() as patch:
        patch.setattr(batches, "_STEPS_AT_ONCE", 10)
        return list(batches.batches_json(recorded(STEPS, WRITES)))


def start(client, parts=(), task=CHAIN):
    session = client.post("/api/recordings", json={"task": task, "learner": MEANT}).raise_for_status().json()
    for part in parts:
        send(client, session["id"], part).raise_for_status()
    return session


def send(client, key, batch):
    return client.post(f"/api/sessions/{key}/recorded-steps", json=batch)


def table_in(snapshot, field="q"):
    return [[snapshot[field][state][action] for action in ACTIONS] for state in "012"]


@pytest.mark.parametrize("task", [CHAIN, None], ids=["known task", "unknown task"])
def test_a_recording_follows_its_batches_and_survives_a_restart(make_client, tmp_path, parts, task):
    client = make_client(data=tmp_path / "kept")
    key = start(client, task=task)["id"]
    for number, part in enumerate(parts, 1):
        assert send(client, key, part).json() == {"steps": 10 * number}
        assert table_in(client.get(f"/api/sessions/{key}").json()) == TABLES[10 * number][:3].tolist()
    restarted = make_client(data=tmp_path / "kept")
    for step in (0, 37, 100):
        assert table_in(restarted.get(f"/api/sessions/{key}?step={step}").json()) == TABLES[step][:3].tolist()
    assert restarted.delete(f"/api/sessions/{key}").status_code == 204


@pytest.mark.parametrize("route", ["", "/updates?start=100"])
def test_delta_is_given_as_soon_as_an_unstated_rule_can_be_identified(client, parts, route):
    key = client.post("/api/recordings", json={"task": CHAIN}).json()["id"]
    for part in parts:
        send(client, key, part).raise_for_status()
    reply = client.get(f"/api/sessions/{key}{route}").json()
    last = reply["updates"][0] if route else reply["last"]
    assert last["delta"] == pytest.approx((TABLES[100] - TABLES[99]).sum() / MEANT["alpha"])


def test_sending_again_or_with_an_overlap_adds_each_step_once(client, parts):
    key = start(client, parts[:3])["id"]
    assert [send(client, key, part).json()["steps"] for part in parts[:3]] == [30, 30, 30]
    (whole,) = batches.batches_json(recorded(STEPS, WRITES))
    assert send(client, key, whole).json() == {"steps": 100}
    assert table_in(client.get(f"/api/sessions/{key}").json()) == TABLES[100][:3].tolist()


def test_what_is_refused_changes_nothing(make_client, parts):
    client = make_client(max_recorded_steps=25)
    session = start(client, parts[:1])
    key, steps = session["id"], parts[1]["steps"]
    for who, batch, status, cause in [
        (session["watch_id"], parts[1], 403, "a watch id"),
        (new_session(client, "maze")["id"], parts[0], 409, "not a recording"),
        (key, parts[2], 422, "only 10 steps come before"),
        (key, parts[1] | {"after": 0}, 422, "other steps in this place"),
        (key, parts[1] | {"steps": steps | {"reward": [1]}}, 422, "steps.reward: it has 1 items"),
        (key, parts[1] | {"states": ["0"]}, 422, "list of 1 names"),
        (key, parts[1] | {"writes": parts[2]["writes"]}, 422, "belong to steps 11 to 20"),
    ]:
        reply = send(client, who, batch)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert send(client, key, parts[1]).json() == {"steps": 20}
    assert "limit of 25 steps in a recording" in send(client, key, parts[2]).json()["detail"]
    for change in (
        client.post(f"/api/sessions/{key}/steps", json={}),
        client.patch(f"/api/sessions/{key}", json={"rho": 1}),
    ):
        assert "this run is recorded" in change.json()["detail"]
    assert client.get(f"/api/sessions/{key}").json()["step"] == 20


def test_its_file_opens_on_a_server_and_in_the_library_with_its_rivals(client, parts, tmp_path):
    key = start(client, parts)["id"]
    fork = client.post(f"/api/sessions/{key}/forks", json={"step": 60, "rivals": [MEANT]}).json()
    assert np.allclose(table_in(fork["rivals"][0]), TABLES[60][:3])
    file = client.get(f"/api/sessions/{fork['id']}/session.json").content
    opened = client.post("/api/session-imports", files={"file": file}).json()
    assert (table_in(opened), opened["rivals"]) == (TABLES[60][:3].tolist(), fork["rivals"])
    (tmp_path / "file.json").write_bytes(file)
    assert (rl.load_session(tmp_path / "file.json").q == TABLES[60][:3]).all()


@pytest.mark.parametrize("results", ["q_after", "delta", "unread"])
def test_a_log_opens_as_a_session_with_the_verdict_of_its_check(client, results):
    log = f"state,action,reward,next_state,{results}\nin,go,4,out,{2 if results == 'q_after' else 4}\nout,go,0,in,7\n"
    sent = {"files": {"file": ("mine.csv", log)}, "data": {"learner": json.dumps(MEANT)}}
    session = client.post("/api/trace-imports", **sent).raise_for_status().json()
    assert (session["step"], session["q"]["in"]) == (2, {"go": 2})
    verdict = "undecided" if results == "unread" else "faulty"  # The second δ is 0.9 × 2.
    assert client.get(f"/api/sessions/{session['id']}/report").json()["verdict"] == verdict
    assert client.post("/api/trace-checks", **sent).json()["verdict"] == verdict


def test_infinities_and_nan_come_back_from_a_file(tmp_path):
    values = [-np.inf, np.inf, np.nan]
    writes = [Write(0, 0, 0, values[0], False), Write(1, 0, 1, values[1]), Write(1, 1, 1, values[2])]
    rl.save_session(recorded([RecordedStep(0, 1, 0.0, 1)], writes), tmp_path / "file.json")
    assert json.loads((tmp_path / "file.json").read_text())["batches"][0]["writes"]["value"] == ["-inf", "inf", None]
    np.testing.assert_equal(rl.load_session(tmp_path / "file.json").recording.writes["value"], values)


def test_a_built_in_learner_goes_on_only_where_the_task_is_known(client, parts):
    known, unknown = (start(client, parts, task)["id"] for task in (CHAIN, None))
    going_on = client.post(f"/api/sessions/{known}/continuations", json={"step": 50}).json()
    assert table_in(going_on) == TABLES[50][:3].tolist()
    assert client.post(f"/api/sessions/{going_on['id']}/steps", json={}).json()["step"] == 1
    assert "not known" in client.post(f"/api/sessions/{unknown}/continuations", json={}).json()["detail"]


@pytest.mark.parametrize("task", [CHAIN, None], ids=["known task", "unknown task"])
def test_every_route_that_reads_a_session_answers_or_refuses(client, parts, task):
    key, paths = start(client, parts, task)["id"], client.get("/openapi.json").json()["paths"]
    statuses = {
        path.rpartition("/")[2]: client.get(path.format(id=key), params=query).status_code
        for path, methods in paths.items()
        if path.startswith("/api/sessions/{id}/") and "get" in methods
        for query in [{"state": "0", "action": "on"} if path.endswith("/entry") else {}]
    }
    refused = {name for name, status in statuses.items() if status != 200}
    needs_task = set() if task else {"table", "table.csv", "evaluation"}
    assert refused - {"world.svg", "animation.gif"} == {"reproduce.py", "reproduce.sh"} | needs_task
    assert max(statuses.values()) < 500
