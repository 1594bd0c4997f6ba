"""Where the engine is meant to be extended: algorithms, sources of transitions, changes, and compiled code."""

import ast
import dis
import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import rlengine as rl
from rlengine.compiled import compiled_sources
from tests.support.tasks import random_table


@pytest.mark.parametrize(("algorithm", "expected"), [("q-learning", -50.2), ("sarsa", -27.0)])
def test_sarsa_keeps_away_from_the_cliff(algorithm, expected):
    """Sutton and Barto's Example 6.6. The means of episodes 401 to 500 are from 1,000 runs of separate code."""
    means = []
    for seed in range(100):
        updates = rl.Run("cliff", algorithm, seed).step(25_000).updates()
        totals = np.cumsum(updates["reward"])[updates["terminated"]]
        means.append((totals[499] - totals[399]) / 100)
    # Runs differ by about 7, so this is four standard errors.
    assert np.mean(means) == pytest.approx(expected, abs=2.8)


def test_the_changes_rebuild_the_table():
    run = rl.Run(random_table(3), {"initial_q": 2}).step(40_000)
    q = np.full(run.task.table.pair_count, 2.0)
    for batch in run.replay():
        for _, pair, before, after in batch.changes.tolist():
            assert q[pair] == before
            q[pair] = after
    assert q.tolist() == run.agent.entries["q"].tolist()


def test_a_run_on_recorded_transitions_learns_what_a_shared_rival_does():
    spec = random_table(4)
    both = rl.Run(spec, "sarsa", 7, rivals=["differential-q"], shared=True).step(200_000)
    run = rl.Run(spec, "differential-q", transitions=both.updates())
    assert run.state == both.at(0).agents[0].state
    assert run.until({"when": "delta_above", "bound": 1e9})[:2] == (False, 200_000)
    for step in (1, 70_000, 200_000):
        assert run.at(step).agents[0].last == both.at(step).agents[1].last
    assert run.fork(5).step(10).last == both.at(15).agents[1].last


def test_what_a_recording_cannot_do_is_refused(tmp_path):
    updates = rl.Run("access-control").step(50).updates()
    run = rl.Run("access-control", transitions=updates)
    for refused, cause in [
        (lambda: run.step(51), "end at step 50"),
        (lambda: run.act("reject"), "no action can be chosen"),
        (lambda: rl.save_session(run, tmp_path / "run.json"), "its transitions are recorded"),
        (lambda: rl.Run("access-control", "sarsa", transitions=updates), "on-policy"),
        (lambda: rl.Run("forest", transitions=updates), "other states or actions"),
        (lambda: rl.Run("forest", transitions=[1]), "another run's updates"),
    ]:
        with pytest.raises(rl.InputError, match=cause):
            refused()
    assert run.steps == 0


def test_the_fingerprint_covers_all_that_compiled_code_reads():
    """Otherwise an edit to a constant or a helper would leave the old code running from numba's cache."""
    root, checked = Path(rl.__file__).parents[1], 0
    covered = {
        ".".join(path.relative_to(root).with_suffix("").parts): text for path, text in compiled_sources().items()
    }
    for name, source in covered.items():
        origins = {
            alias.asname or alias.name: node.module
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rlengine")
            for alias in node.names
        }
        marked = re.findall(r"@(?:compiled|inlined|subroutine)\ndef (\w+)", source.decode())
        for function in vars(importlib.import_module(name)).values():
            if getattr(function, "__module__", None) == name and getattr(function, "__name__", None) in marked:
                checked += 1
                instructions = dis.get_instructions(getattr(function, "py_func", function))
                read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
                assert {origins[used] for used in read & origins.keys()} <= covered.keys(), name
    assert checked > 100
