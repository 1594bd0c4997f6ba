import csv
import io
import random

import pytest
from fastapi.testclient import TestClient

import rlengine as rl
from rholab.main import create_app
from rholab.settings import Settings
from tests.support.server import new_session
from tests.support.tasks import random_table, row, table, updates_of


def address(snapshot):
    return f"/api/sessions/{snapshot['id']}"


def without_keys(snapshot):
    return {name: value for name, value in snapshot.items() if name not in ("id", "watch_id", "head", "stopped")}


def test_the_worked_example(client):
    created = client.post("/api/sessions", json={"task": "worked-example"})
    assert (created.status_code, created.json()["step"], created.json()["last"]) == (201, 0, None)
    snapshot = client.post(f"{address(created.json())}/steps", json={"action": "B"}).json()
    expected = {"step": 1, "head": 1, "seed": 0, "state": "T", "rho": 1.2, "diverged": False}
    assert snapshot.items() >= (expected | {"q": {"S": {"A": 3, "B": 5.4}, "T": {"back": 6}}}).items()
    assert snapshot["learner"].items() >= {"algorithm": "r-learning", "gate": "after", "rho_error": "reused"}.items()
    assert snapshot["last"] == {
        **{"step": 1, "state": "S", "action": "B", "choice": "manual", "reward": 4, "duration": 1},
        **{"next_state": "T", "terminated": False, "truncated": False, "restart_state": None},
        **{"next_value": 6, "delta": 4, "alpha": 0.1, "q_before": 5, "q_after": 5.4},
        **{"beta": 0.05, "rho_before": 1, "rho_after": 1.2, "rho_updated": True},
        **{"algorithm": "r-learning", "gate": "after", "rho_error": "reused", "clock": "time"},
    }


@pytest.mark.parametrize("algorithm", rl.ALGORITHMS)
def test_a_session_equals_the_librarys_run_in_every_form(client, algorithm):
    spec = random_table(4)
    url = address(new_session(client, spec, 2500, learner={"algorithm": algorithm}, seed=9))
    run = rl.Run(spec, algorithm, 9).step(2500)
    assert without_keys(client.get(url).json()) == without_keys(rl.snapshot(run))
    assert client.get(f"{url}/entry", params={"state": "s0", "action": spec["rows"][0]["action"]}).json() == (
        rl.entry_history(run, "s0", spec["rows"][0]["action"])
    )

    pages = [client.get(f"{url}/updates").json()]
    while pages[-1]["next"]:
        pages.append(client.get(f"{url}/updates", params={"start": pages[-1]["next"]}).json())
    assert [page["next"] for page in pages] == [1001, 2001, None]
    updates = updates_of(run)
    assert [update for page in pages for update in page["updates"]] == updates

    def read(cell, like):
        return (
            {"": None, "true": True, "false": False}[cell] if like is None or like is bool(like) else type(like)(cell)
        )

    lines = csv.DictReader(io.StringIO(client.get(f"{url}/updates.csv").text))
    for line, update in zip(lines, updates, strict=True):
        assert {name: read(cell, update[name]) for name, cell in line.items()} == update


def test_pages_and_downloads_at_the_edges(client):
    url = address(new_session(client, "forest", 20_000))
    assert client.get(f"{url}/updates?start=19991&limit=10").json()["next"] is None
    assert client.get(f"{url}/updates?start=19990&limit=10").json()["next"] == 20_000
    assert client.get(f"{url}/updates?start=20001").json() == {"updates": [], "next": None}
    for query, steps in (("", range(1, 20_001)), ("start=5&limit=2", [5, 6]), ("start=20001", [])):
        header, *lines = client.get(f"{url}/updates.csv?{query}").text.splitlines()
        assert header.startswith("step,state,action,")
        assert [int(line.partition(",")[0]) for line in lines] == list(steps)


def test_names_stay_text_in_a_download(client):
    names = ["=1+1", '"a", b\nc', "-1", "ρ 😀"]
    spec = table(*(row(name, "@go", following) for name, following in zip(names, [*names[1:], names[0]], strict=True)))
    lines = list(csv.DictReader(io.StringIO(client.get(f"{address(new_session(client, spec, 4))}/updates.csv").text)))
    assert [(line["state"], line["action"]) for line in lines] == [(name, "'@go") for name in ["'=1+1", *names[1:]]]


@pytest.mark.parametrize("task", ["frozen-lake", {"kind": "queue", "servers": 40}], ids=["small", "in several pieces"])
def test_the_table_starts_the_same_run(client, task):
    first = new_session(client, task, 500)
    spec = client.get(f"{address(first)}/table").json()
    assert spec == rl.load_task(task).as_table()
    assert without_keys(new_session(client, spec, 500, learner=first["learner"])) == without_keys(first)


def test_the_table_and_the_interventions_follow_edits(client):
    url = address(new_session(client, "jobs", 3))
    client.post(f"{url}/steps", json={"action": "long"})
    edit = {"task": {"rows": [row("idle", "quick", "idle", 1), row("idle", "long", "idle", 2)]}}
    client.patch(url, json=edit)
    tables = [client.get(f"{url}/table{query}").json() for query in ("?step=3", "")]
    assert [[each["reward"] for each in spec["rows"]] for spec in tables] == [[3, 10], [1, 2]]
    expected = [{"step": 3, "action": "long"}, {"step": 4, "edit": edit}]
    assert client.get(f"{url}/interventions").json() == {"interventions": expected}


def test_each_listed_preset_can_be_sent_back_as_it_is(client):
    presets = client.get("/api/presets").json()["presets"]
    assert [preset["name"] for preset in presets] == list(rl.PRESETS)
    for preset in presets:
        by_spec = new_session(client, preset["task"], 100, learner=preset["learner"])
        assert without_keys(by_spec) == without_keys(new_session(client, preset["name"], 100))


def test_every_snapshot_can_leave_the_table_out(client):
    url = address(new_session(client, "forest", rivals=[{}]))
    for query, has_q in (("", True), ("?q=false", False)):
        for reply in (
            client.post(f"/api/sessions{query}", json={"task": "forest", "rivals": [{}]}),
            client.get(url + query),
            client.post(f"{url}/steps{query}", json={}),
            client.patch(url + query, json={"rho": 1}),
            client.post(f"{url}/forks{query}", json={"step": 0}),
        ):
            assert ("q" in reply.json(), "q" in reply.json()["rivals"][0]) == (has_q, has_q)


def test_until_replies_with_the_step_that_it_found(client):
    url = address(new_session(client, "frozen-lake", 100))
    first = next(each for each in client.get(f"{url}/updates").json()["updates"] if each["terminated"])
    found = client.post(f"{url}/steps", json={"until": {"when": "episode_ends"}, "start": 0}).json()
    assert (found["last"], found["head"], found["stopped"]["met"]) == (first, 100, True)
    missed = client.post(f"{url}/steps", json={"until": {"when": "delta_above", "bound": 99}, "count": 50}).json()
    assert (missed["step"], missed["stopped"]["met"]) == (150, False)


def test_a_watch_id_reads_and_forks_and_never_reveals_the_id(client):
    session = new_session(client, "worked-example", 10)
    url, before = f"/api/sessions/{session['watch_id']}", client.get(address(session)).json()
    reads = ["", "?step=3", "/updates", "/updates.csv", "/table", "/interventions", "/entry?state=S&action=A"]
    replies = [
        *((client.get(url + read), 200) for read in reads),
        (client.get(f"{url}?step=11"), 422),
        (client.post(f"{url}/forks", json={"step": 5}), 201),
        (client.post(f"{url}/steps", json={"count": 1}), 403),
        (client.post(f"{url}/steps", json={"action": "A"}), 403),
        (client.post(f"{url}/steps", json={"until": {"when": "reward"}, "start": 0}), 403),
        (client.patch(url, json={"rho": 0}), 403),
        (client.delete(url), 403),
    ]
    for reply, status in replies:
        assert reply.status_code == status, reply.url
        assert session["id"] not in reply.text + str(reply.headers)
    assert client.get(address(session)).json() == before
    assert without_keys(client.get(url).json()) == without_keys(before)


def test_a_deleted_session_is_gone_and_its_fork_is_not(client):
    session = new_session(client, "forest", 10)
    fork = client.post(f"{address(session)}/forks", json={}).json()
    assert client.delete(address(session)).status_code == 204
    for key in (session["id"], session["watch_id"]):
        assert client.get(f"/api/sessions/{key}").status_code == 404
    assert client.delete(address(session)).status_code == 404
    assert client.get(address(fork)).json() == fork


def test_each_past_step_is_what_was_answered_then_across_restarts(tmp_path):
    draw, seen = random.Random(0), {}
    for _ in range(4):
        with TestClient(create_app(Settings(data=tmp_path)), base_url="http://localhost") as client:
            if not seen:
                spec = {"task": random_table(3), "learner": {"algorithm": "differential-sarsa"}, "rivals": [{}]}
                now = client.post("/api/sessions", json=spec).json()
                seen[address(now)] = {0: without_keys(now)}
            for url, steps in seen.items():
                assert without_keys(client.get(url).json()) == steps[max(steps)]
                for step, snapshot in steps.items():
                    assert without_keys(client.get(url, params={"step": step}).json()) == snapshot
            for move in draw.sample(["few", "many", "act", "act", "edit", "edit", "fork"], 7):
                url = address(now)
                method, path, body = {
                    "few": ("POST", "/steps", {"count": 3}),
                    "many": ("POST", "/steps", {"count": 1_100_000}),
                    "act": ("POST", "/steps", {"action": draw.choice(list(now["q"][now["state"]]))}),
                    "edit": ("PATCH", "", {"learner": {"epsilon": draw.random()}, "add_to_q": 1}),
                    "fork": ("POST", "/forks", {"step": draw.choice(list(seen[url])[-3:])}),
                }[move]
                now = client.request(method, url + path, json=body).raise_for_status().json()
                shared_past = {step: snapshot for step, snapshot in seen[url].items() if step <= now["step"]}
                seen[address(now)] = shared_past | {now["step"]: without_keys(now)}


def test_a_diverged_session_says_so_also_after_a_restart(tmp_path):
    with TestClient(create_app(Settings(data=tmp_path)), base_url="http://localhost") as client:
        session = new_session(client, table(row("s", "a", "s", 1e308)), 10)
    assert (session["diverged"], session["step"]) == (True, 1)
    with TestClient(create_app(Settings(data=tmp_path)), base_url="http://localhost") as client:
        assert client.post(f"{address(session)}/steps?q=false", json={}).json() == session


def test_an_algorithms_name_stands_for_a_learner(client):
    made = client.post("/api/sessions", json={"task": "cliff", "learner": "sarsa", "rivals": ["double-q"]}).json()
    assert [each["learner"]["algorithm"] for each in (made, *made["rivals"])] == ["sarsa", "double-q"]
    assert client.post("/api/recordings", json={"learner": "sarsa"}).json()["learner"]["algorithm"] == "sarsa"
    key = client.post("/api/experiments", json={"task": "cliff", "learners": ["sarsa"], "runs": 1, "steps": 9}).json()
    assert client.get(f"/api/experiments/{key['id']}/spec").json()["learners"][0]["algorithm"] == "sarsa"
    refused = client.post("/api/tunings", json={"task": "cliff", "learner": "sarza"})
    assert refused.json()["detail"].startswith("learner.algorithm: must be")
