"""Kills, full disks, crowds and faults: what was answered stays, and nothing is half applied."""

import random
import resource
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx2
import psutil
import pytest

from rholab.sessions import store
from rholab.storage.database import FILE_NAME
from rlengine import Run, snapshot
from tests.support.server import Server, new_session

KILLS = 50
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it sets another process's limits")


def state_of(view):
    return {name: view[name] for name in ("step", "state", "rho", "q", "learner", "last")}


class Student:
    """Changes one session until the server dies, and does the same to a run of its own."""

    def __init__(self, server, seed):
        self.api, self.random = server.api, random.Random(seed)
        self.path = f"/api/sessions/{new_session(server.api, 'access-control', seed=seed)['id']}"
        self.run, self.unanswered, self.answered = Run("access-control", seed=seed), None, 0

    def _change(self):
        match self.random.randrange(8):
            case 0 | 1:
                edit = {"learner": {"epsilon": self.random.random()}, "add_to_q": self.random.random()}
                return "PATCH", "", edit, lambda run: run.edit(edit)
            case 2:
                return "POST", "/steps", {"action": "reject"}, lambda run: run.act("reject")
            case kind:
                count = self.random.randrange(1, 400_000 if kind == 3 else 100)
                return "POST", "/steps", {"count": count}, lambda run: run.step(count)

    def work(self, has_begun):
        while True:
            method, path, body, self.unanswered = self._change()
            try:
                self.api.request(method, f"{self.path}{path}?q=false", json=body).raise_for_status()
            except httpx2.TransportError:
                return
            self.unanswered(self.run)
            self.answered += 1
            has_begun.set()

    def check(self):
        found = state_of(self.api.get(self.path).json())
        if found != state_of(snapshot(self.run)):
            self.unanswered(self.run)  # The kill came between storing it and answering.
        assert found == state_of(snapshot(self.run))


def test_fifty_kills_under_load_lose_nothing_that_was_answered(start_server):
    server, pauses = start_server(), random.Random(0)
    students = [Student(server, seed) for seed in range(4)]
    with ThreadPoolExecutor(len(students)) as threads:
        for _ in range(KILLS):
            has_begun = threading.Event()
            working = [threads.submit(student.work, has_begun) for student in students]
            has_begun.wait(60)
            time.sleep(pauses.uniform(0, 0.1))
            server.kill()
            for each in working:
                each.result()
            server.start()
            for student in students:
                student.check()
    assert sum(student.answered for student in students) >= KILLS


def test_fifty_clients_on_one_session_take_each_step_once(start_server):
    server = start_server()
    path = f"/api/sessions/{new_session(server.api, 'access-control')['id']}"
    with ThreadPoolExecutor(50) as threads:
        replies = list(threads.map(lambda _: server.api.post(f"{path}/steps?q=false", json={}).json(), range(200)))
    assert sorted(reply["step"] for reply in replies) == list(range(1, 201))
    assert state_of(server.api.get(path).json()) == state_of(snapshot(Run("access-control").step(200)))


def fill_up_and_recover(server, take_room, give_room):
    path = f"/api/sessions/{new_session(server.api, 'access-control')['id']}"
    run = Run("access-control")
    take_room()
    for _ in range(2000):
        if not (refused := server.api.post(f"{path}/steps", json={"count": 3})).is_success:
            break
        run.step(3)
    replies = [
        refused,
        server.api.patch(path, json={"add_to_q": 1}),
        server.api.post(f"{path}/steps", json={"action": "reject"}),
        server.api.post("/api/sessions", json={"task": "maze"}),
    ]
    assert [(reply.status_code, "disk is full" in reply.json()["detail"]) for reply in replies] == [(429, True)] * 4
    assert state_of(server.api.get(path).json()) == state_of(snapshot(run))

    give_room()
    server.api.patch(path, json={"add_to_q": 2}).raise_for_status()
    server.api.post(f"{path}/steps", json={"count": 5}).raise_for_status()
    server.kill()
    assert state_of(server.start().api.get(path).json()) == state_of(snapshot(run.edit(add_to_q=2).step(5)))


@linux_only
def test_past_a_file_size_limit_changes_are_refused_until_it_is_lifted(start_server):
    server = start_server()

    def limit(size):
        server.process.rlimit(psutil.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    fill_up_and_recover(server, lambda: limit(200_000), lambda: limit(resource.RLIM_INFINITY))


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if sys.platform != "linux" or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root, on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_on_a_full_disk_changes_are_refused_until_there_is_room(small_disk, start_server):
    def take_room():
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(2**20))

    ballast = small_disk / "ballast"
    fill_up_and_recover(start_server(small_disk / "data"), take_room, ballast.unlink)


@pytest.mark.parametrize(("owner", "name"), [(Run, "step"), (store, "_write_progress")])
@pytest.mark.parametrize("count", [7, 100_000], ids=["on the event loop", "on a worker"])
def test_a_fault_part_way_leaves_the_session_as_it_is_stored(client, monkeypatch, owner, name, count):
    before = new_session(client, "access-control", steps=10)
    step = Run.step

    def failing(self, *_):
        if isinstance(self, Run):
            step(self, 3)
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, failing)
        with pytest.raises(MemoryError):
            client.post(f"/api/sessions/{before['id']}/steps", json={"count": count})
    assert client.get(f"/api/sessions/{before['id']}?q=false").json() == before


def test_a_full_server_refuses_new_sessions_and_keeps_the_old(make_client):
    client = make_client(max_sessions=2)
    first, second = (new_session(client, "maze")["id"] for _ in range(2))
    for reply in (
        client.post("/api/sessions", json={"task": "maze"}),
        client.post(f"/api/sessions/{first}/forks", json={}),
    ):
        assert reply.status_code == 429
        assert "full, at 2 sessions" in reply.json()["detail"]
    assert client.post(f"/api/sessions/{first}/steps", json={}).json()["step"] == 1
    client.delete(f"/api/sessions/{second}")
    new_session(client, "maze")


def test_stored_bytes_have_a_limit_too(make_client):
    client = make_client(max_data_bytes=300_000)
    rows = [{"state": "S", "action": str(number), "next_state": "S"} for number in range(4000)]
    key = new_session(client, {"kind": "table", "rows": rows})["id"]
    assert "full, at 300,000 stored bytes" in client.post("/api/sessions", json={"task": "maze"}).json()["detail"]
    client.delete(f"/api/sessions/{key}")
    new_session(client, "maze")


@pytest.mark.parametrize("limit", [{"max_open_sessions": 2}, {"cache_bytes": 1}])
def test_sessions_that_left_memory_open_again_as_they_were(make_client, limit):
    client = make_client(**limit)
    sessions = [new_session(client, "access-control", steps=100, seed=seed) for seed in range(5)]
    assert len(client.app_state["services"].sessions._open) <= 2
    assert [client.get(f"/api/sessions/{each['id']}?q=false").json() for each in sessions] == sessions


def test_no_key_reaches_the_log_even_in_a_traceback(start_server):
    server = start_server(max_open_sessions=1)
    session = new_session(server.api, "maze", steps=1)
    new_session(server.api, "maze")
    with closing(sqlite3.connect(server.data / FILE_NAME)) as db, db:
        unknown_field = f'{{"{session["id"]}": 0}}'  # The error names the field, and so the key.
        db.execute("INSERT INTO interventions VALUES (?, 0, ?)", [session["id"], unknown_field])
    reply = server.api.get(f"/api/sessions/{session['watch_id']}")
    assert reply.status_code == 500
    assert session["id"] not in reply.json()["detail"]
    server.process.terminate()
    server.process.wait(30)
    log = server.log.read_text()
    assert "Traceback" in log
    assert "<key>" in log
    assert session["id"] not in log
    assert session["watch_id"] not in log


def test_one_server_to_a_folder_and_a_clean_stop(tmp_path):
    with Server(tmp_path / "data") as server:
        before = new_session(server.api, "maze", steps=10)
        command = [Path(sys.executable).with_name("rholab"), "serve", "--port", "0", "--data", server.data]
        second = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (second.returncode, second.stderr) == (
            2,
            f"Error: another rholab server is using {server.data}, at {server.url}\n",
        )
        assert server.api.get(f"/api/sessions/{before['id']}?q=false").json() == before
        assert server.stop() == 0
    assert "Traceback" not in server.log.read_text()
    assert not (server.data / f"{FILE_NAME}-wal").exists()


def test_a_stop_does_not_wait_for_endless_work_and_stores_none_of_it(start_server):
    server = start_server(max_steps=10**12)
    before = new_session(server.api, "access-control", steps=10)
    with ThreadPoolExecutor() as threads:
        threads_before = server.process.num_threads()
        asked = threads.submit(server.api.post, f"/api/sessions/{before['id']}/steps", json={"count": 10**12})
        while server.process.num_threads() == threads_before and not asked.done():
            time.sleep(0.01)
        server.process.terminate()
        server.process.wait(30)
    assert not asked.result().is_success
    assert server.start().api.get(f"/api/sessions/{before['id']}?q=false").json() == before
