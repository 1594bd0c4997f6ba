"""`rholab.watch` and `rholab.show`, against real servers on loopback."""

import os
import re
import subprocess
import sys
import time

import httpx2
import numpy as np
import psutil
import pytest

import rholab
import rlengine as rl
from tests.support.server import Server, free_port

PROGRAM = """
import gymnasium, numpy as np, rholab
Q = np.zeros((16, 4))
env = rholab.watch(gymnasium.make("FrozenLake-v1"), q=Q)
env.reset(seed=0)
for step in range(50):
    if any(env.step(step % 4)[2:4]):
        env.reset()
    Q[0, 0] += 1
"""


def api_of(printed):
    return re.findall(r"http://\S+", printed)[-1].replace("/sessions/", "/api/sessions/")


def learn(recorder, q, steps):
    for _ in range(steps):
        q[0, 0] += 1
        recorder.step(0, 0, 1.0, 0)


def wait_for_step(address, step):
    deadline = time.monotonic() + 60
    while (snapshot := httpx2.get(address, trust_env=False).json())["step"] != step:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return snapshot


def test_the_workbench_follows_a_run_and_gets_the_rest_after_the_server_was_away(tmp_path, capsys):
    q = np.zeros((1, 1))
    with Server(tmp_path / "data") as server:
        recorder = rholab.watch(rl.Recorder(q), server=server.url)
        address = api_of(capsys.readouterr().out)
        learn(recorder, q, 11)
        assert wait_for_step(address, 10)["q"] == {"0": {"0": 10}}  # The latest step may yet change.
        server.kill()
        learn(recorder, q, 19)
        server.start()
        recorder.close()
        assert wait_for_step(address, 30)["q"] == {"0": {"0": 30}}


def test_a_recording_that_was_deleted_is_sent_again_whole(server, capsys):
    q = np.zeros((1, 1))
    recorder = rholab.watch(rl.Recorder(q), server=server.url)
    learn(recorder, q, 3)
    first = api_of(capsys.readouterr().out)
    wait_for_step(first, 2)
    server.api.delete(first).raise_for_status()
    recorder.close()
    assert wait_for_step(api_of(capsys.readouterr().out), 3)["q"] == {"0": {"0": 3}}


def test_with_no_server_the_training_goes_on_and_is_saved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    q = np.zeros((1, 1))
    recorder = rholab.watch(rl.Recorder(q), server=f"http://127.0.0.1:{free_port()}")
    learn(recorder, q, 5)
    recorder.close()
    (file,) = tmp_path.glob("recording-*.json")
    assert f'rholab show "{file}"' in capsys.readouterr().err
    assert rl.load_session(file).q.tolist() == [[5]]


def test_a_local_server_is_started_once_and_outlives_the_program(tmp_path):
    environment = os.environ | {"RHOLAB_DATA": str(tmp_path / "data"), "RHOLAB_PORT": str(free_port())}

    def run(*arguments):
        return subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, cwd=tmp_path
        )

    first = run("-c", PROGRAM)
    started = psutil.Process(int(re.search(r"process (\d+)", first.stderr)[1]))
    try:
        snapshot = wait_for_step(api_of(first.stdout), 50)  # It never called close().
        assert max(snapshot["q"]["0"].values()) == 50
        rl.save_session(rl.Run("maze").step(7), tmp_path / "run.json")
        second = run("-c", "from rholab.cli import main; main()", "show", "run.json", "--no-browser")
        assert (second.stderr, wait_for_step(api_of(second.stdout), 7)["head"]) == ("", 7)
    finally:
        started.kill()


def test_a_server_can_stop_when_it_is_not_used(tmp_path):
    with Server(tmp_path / "data", idle_seconds=1) as server:
        assert server.process.wait(60) == 0


def test_show_names_what_it_takes():
    with pytest.raises(rl.InputError, match="give a run, a check, an experiment's results, or a recording"):
        rholab.show("maze")
