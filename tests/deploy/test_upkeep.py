import sqlite3
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from typer.testing import CliRunner

from rholab.cli import cli
from rholab.storage import upkeep
from rholab.storage.database import FILE_NAME
from rlengine import Run
from tests.support.server import new_session

DAY = 86_400
EXPERIMENT = {"task": "worked-example", "learners": [{}], "runs": 2, "steps": 10}


@pytest.fixture
def rholab(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")  # Or the commands would set it for this whole process.
    return lambda *arguments: CliRunner().invoke(cli, [*map(str, arguments), "--data", str(tmp_path / "data")])


def query(data, sql, *values):
    with closing(sqlite3.connect(data / FILE_NAME)) as db, db:
        return db.execute(sql, values).fetchall()


def test_a_backup_taken_under_load_is_whole_and_can_be_served(start_server, make_client, rholab, tmp_path):
    server, done = start_server(), threading.Event()
    path = f"/api/sessions/{new_session(server.api, 'access-control', steps=5)['id']}"

    def keep_acting():
        while not done.is_set():
            server.api.post(f"{path}/steps", json={"action": "reject"}).raise_for_status()

    with ThreadPoolExecutor() as threads:
        acting = threads.submit(keep_acting)
        try:
            while (before := server.api.get(path).json()["step"]) < 10 and not acting.done():
                pass
            result = rholab("backup", tmp_path / "restored" / FILE_NAME)
        finally:
            done.set()
        acting.result()
    assert result.exit_code == 0, result.output
    assert stat.S_IMODE((tmp_path / "restored" / FILE_NAME).stat().st_mode) == 0o600
    restored = make_client(data=tmp_path / "restored").get(path).json()
    run = Run("access-control").step(5)
    while run.steps < restored["step"]:
        run.act("reject")
    assert restored["step"] >= before
    assert restored["last"] == run.last


def test_a_backup_overwrites_nothing(make_client, rholab, tmp_path):
    make_client(data=tmp_path / "data")
    (tmp_path / "precious").write_text("mine")
    result = rholab("backup", tmp_path / "precious")
    assert (result.exit_code, (tmp_path / "precious").read_text()) == (2, "mine")
    assert "exists already" in result.output


@pytest.mark.parametrize("command", [("backup", "copy"), ("prune", "--days", 1)])
def test_a_mistyped_folder_is_named_and_not_made(rholab, tmp_path, command):
    result = rholab(*command)
    assert result.exit_code == 2
    assert f"no rholab data in {tmp_path / 'data'}" in result.output
    assert not (tmp_path / "data").exists()


def test_prune_deletes_by_age_under_a_running_server(make_client, rholab, tmp_path):
    data = tmp_path / "data"
    client = make_client(data=data)
    rows = [{"state": "S", "action": str(number), "next_state": "S"} for number in range(5000)]
    old, older = (new_session(client, task)["id"] for task in ("maze", {"kind": "table", "rows": rows}))
    fork = client.post(f"/api/sessions/{old}/forks", json={}).json()["id"]
    stale, fresh = (client.post("/api/experiments", json=EXPERIMENT).json()["id"] for _ in range(2))
    while client.get(f"/api/experiments/{stale}").json()["status"] in ("queued", "running"):
        time.sleep(0.02)
    for table, key, days in [
        ("sessions", old, 31),
        ("sessions", older, 99),
        ("sessions", fork, 29),
        ("experiments", stale, 31),
    ]:
        query(data, f"UPDATE {table} SET changed_at = ? WHERE id = ?", time.time() - days * DAY, key)
    pages = query(data, "PRAGMA page_count")[0][0]

    assert rholab("prune", "--days", 30, "--dry-run").output == "Would delete 2 sessions and 1 experiment.\n"
    assert client.get(f"/api/sessions/{old}").status_code == 200
    assert rholab("prune", "--days", 30).output == "Deleted 2 sessions and 1 experiment.\n"

    assert [client.post(f"/api/sessions/{key}/steps", json={}).status_code for key in (old, older, fork)] == [
        404,
        404,
        200,
    ]
    assert [client.get(f"/api/experiments/{key}").status_code for key in (stale, fresh)] == [404, 200]
    assert query(data, "SELECT count(*) FROM tasks") == query(data, "SELECT count(*) FROM experiment_specs") == [(1,)]
    assert query(data, "PRAGMA page_count")[0][0] < pages - 100


def test_a_session_that_is_pruned_in_mid_step_does_not_answer_as_if_saved(make_client, monkeypatch, tmp_path):
    client, step = make_client(data=tmp_path / "data"), Run.step
    key = new_session(client, "maze")["id"]
    monkeypatch.setattr(Run, "step", lambda *given: upkeep.prune(tmp_path / "data", time.time() + 1) and step(*given))
    # Brief steps are taken inside their transaction, where nothing can come between.
    assert client.post(f"/api/sessions/{key}/steps", json={"count": 1_000_000}).status_code == 404
    assert key not in client.app_state["services"].sessions._open
