import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import rlengine as rl
from rholab.experiments import executors, runner
from rlengine.experiments import run_experiment
from tests.support.experiments import ENDLESS, start, wait_for
from tests.support.server import free_port

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def test_a_cluster_that_loses_a_worker_gives_the_same_results(make_client):
    spec = {"task": "access-control", "runs": 6, "steps": 3_000_000, "sweep": {"reward_shift": [0, 1]}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as dask,
    ):
        client = make_client(dask_scheduler=cluster.scheduler_address)
        processes = dask.run(os.getpid)
        sockets = (each for pid in (os.getpid(), *processes.values()) for each in psutil.Process(pid).net_connections())
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        # Frozen, it holds on to its jobs, so the experiment cannot end before the kill.
        victim = min(processes)
        os.kill(processes[victim], signal.SIGSTOP)
        try:
            url = start(client, **spec)
            assert wait_for(client, url, lambda found: found["progress"] > 0)["status"] == "running"
            assert dask.processing()[victim]
        finally:
            os.kill(processes[victim], signal.SIGKILL)
        found = wait_for(client, url)
        assert found["status"] == "done"
        assert victim not in dask.nthreads()

        url = start(client, **ENDLESS)
        wait_for(client, url, lambda found: found["progress"] > 0)
        client.delete(url)
        assert wait_for(client, url, lambda _: not any(dask.processing().values()))["status"] == "cancelled"

        # No worker could import this rule, as none could from a notebook.
        cell = {"rl": rl, "__name__": "__main__"}
        exec("def twice(x):\n    return 2 * x", cell)
        exec("@rl.rule(by=1)\ndef adds(agent, step, settings):\n    agent.rho += twice(settings.by)", cell)
        own = run_experiment(
            "forest", [cell["adds"]], runs=1, steps=10, sweep={"by": [1, 3]}, executor=dask.get_executor(pure=False)
        )
        assert own.runs["rho"].tolist() == [[20], [60]]
    assert found["results"] == run_experiment(**spec).as_json()["results"]


def test_an_experiment_says_that_it_waits_for_a_worker_and_goes_on_when_one_joins(make_client, monkeypatch):
    monkeypatch.setattr(runner, "AT_ONCE", 1)
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        client = make_client(dask_scheduler=cluster.scheduler_address)
        urls = [start(client, task="jobs", runs=2, steps=100) for _ in range(2)]
        for url in urls:
            assert "worker" in wait_for(client, url, lambda found: found["waiting_for"])["waiting_for"]
            assert "Waiting for a worker to join" in client.get(url.removeprefix("/api")).text
        cluster.scale(1)
        for url in urls:
            found = wait_for(client, url)
            assert (found["status"], found["waiting_for"]) == ("done", None)


def test_the_command_says_that_it_waits_for_a_worker(monkeypatch):
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        monkeypatch.setenv("RHOLAB_DASK_SCHEDULER", cluster.scheduler_address)
        command = [Path(sys.executable).with_name("rholab"), "compare", "jobs", "--runs", "2", "--steps", "100"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            first_line = process.stderr.readline()
            cluster.scale(1)
            rest = process.stderr.read()
    assert first_line.startswith("Waiting for a worker to join")
    assert process.returncode == 0, rest


def test_a_scheduler_that_goes_while_it_has_no_workers_fails_the_experiment(make_client, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 1)
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        client = make_client(dask_scheduler=cluster.scheduler_address)
        url = start(client, task="jobs")
        wait_for(client, url, lambda found: found["waiting_for"])
    assert "scheduler does not answer" in wait_for(client, url)["failure"]


def test_an_absent_scheduler_fails_the_experiment_without_its_address(make_client, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    client = make_client(dask_scheduler=f"tcp://127.0.0.1:{free_port()}")
    found = wait_for(client, start(client, task="jobs"))
    assert found["status"] == "failed"
    assert found["failure"] == "the Dask scheduler does not answer; ask the server's operator"


def test_a_server_without_the_extra_refuses_a_scheduler(monkeypatch):
    monkeypatch.setattr(executors, "find_spec", lambda _: None)
    with pytest.raises(ValueError, match="dask extra"), executors.pools(f"tcp://127.0.0.1:{free_port()}", None):
        pass
