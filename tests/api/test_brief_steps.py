"""Brief steps skip the route and the workers, and must be the same in all else."""

import sqlite3
from contextlib import closing

import pytest

import rlengine as rl
from rholab.storage import database
from rholab.storage.database import FILE_NAME
from rholab.storage.upkeep import prune
from rholab.work.workers import Workers
from tests.support.server import new_session

LARGE_GRID = {"kind": "grid", "map": ["S" + "." * 39, *["." * 40] * 38, "." * 39 + "G"]}


@pytest.fixture
def on_workers(monkeypatch):
    """The pieces of work that have been handed to workers."""
    handed, run = [], Workers.run
    monkeypatch.setattr(Workers, "run", lambda self, work: handed.append(work) or run(self, work))
    return handed


@pytest.mark.parametrize("query", ["", "?q=false"])
def test_the_reply_is_the_routes_and_the_steps_are_stored(make_client, tmp_path, on_workers, query):
    client = make_client(data=tmp_path)
    path = f"/api/sessions/{new_session(client, 'maze', rivals=[{'gate': 'before'}])['id']}"
    on_workers.clear()
    replies = [client.post(f"{path}/steps{query}", json=body) for body in ({}, {"count": 99})]
    assert on_workers == []
    assert [reply.json()["step"] for reply in replies] == [1, 100]
    stored = make_client(data=tmp_path).get(path + query)
    assert (replies[-1].content, replies[-1].headers) == (stored.content, stored.headers)


@pytest.mark.parametrize(
    ("task", "taken", "count"),
    [("maze", 0, 100_000), (LARGE_GRID, 0, 1), ("maze", 5_000_000, 1)],
    ids=["many", "large", "old"],
)
def test_steps_that_may_take_long_go_to_a_worker(client, on_workers, task, taken, count):
    key = new_session(client, task, taken)["id"]
    on_workers.clear()
    assert client.post(f"/api/sessions/{key}/steps?q=false", json={"count": count}).json()["step"] == taken + count
    assert len(on_workers) == 1


def test_limits_keys_and_pruning_hold(make_client, tmp_path):
    client = make_client(data=tmp_path, max_steps=5)
    session = new_session(client, "maze")

    def status(key, count):
        return client.post(f"/api/sessions/{session[key]}/steps", json={"count": count}).status_code

    assert [status("id", 6), status("id", 0), status("id", "1"), status("watch_id", 1)] == [422, 422, 422, 403]
    assert client.get(f"/api/sessions/{session['id']}").json()["step"] == 0
    prune(tmp_path, before=2**40)
    assert status("id", 1) == 404


def test_while_another_program_writes_the_step_waits_on_a_worker(make_client, tmp_path, monkeypatch):
    client = make_client(data=tmp_path)
    key, run = new_session(client, "maze")["id"], Workers.run
    with closing(sqlite3.connect(tmp_path / FILE_NAME, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(Workers, "run", lambda self, work: other.rollback() or run(self, work))
        reply = client.post(f"/api/sessions/{key}/steps", json={"count": 3}).json()
    assert reply["last"] == rl.Run("maze").step(3).last


def test_the_log_is_folded_into_the_file_however_many_brief_steps_come(make_client, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_WRITES_BETWEEN_WAITS", 20)
    client = make_client(data=tmp_path)
    path = f"/api/sessions/{new_session(client, 'jobs')['id']}/steps?q=false"
    before = (tmp_path / FILE_NAME).stat().st_size
    client.app_state["services"].sessions.store._database._writer.execute("PRAGMA wal_autocheckpoint = 10")
    for _ in range(20):
        client.post(path, json={})
    assert (tmp_path / FILE_NAME).stat().st_size > before
