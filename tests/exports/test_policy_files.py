"""A policy as a table and as Python. The code is run against the policy in every state."""

import csv
import io
import random
import re

import numpy as np
import pytest

import rlengine as rl
from tests.exact.pools import CLASSES, TIERS, pool

HOSTILE = ('"""\nraise SystemExit #', "=1+1,'{0}\\", "coding: ρ\u2028\r\x00")
HOSTILE_POOL = pool(2, 2, *CLASSES, names=HOSTILE) | {"title": "coding: nope\nraise SystemExit"}
HOSTILE_TABLE = {
    "kind": "table",
    "rows": [
        {"state": state, "action": action, "next_state": action, "reward": len(action)}
        for state in HOSTILE
        for action in HOSTILE
    ],
}


class Draws(random.Random):
    """Evenly spaced numbers, so that twenty draws give any multiple of 0.05 exactly."""

    drawn = 0

    def random(self):
        self.drawn += 1
        return (self.drawn % 20 + 0.5) / 20


def loaded(source):
    module = {}
    exec(compile(source.encode(), "policy.py", "exec"), module)
    assert re.findall(r"^(?:import|from) (\w+)", source, re.MULTILINE) in ([], ["random"])
    return module


def answers(function, *arguments):
    extra = [Draws()] if "rng" in function.__code__.co_varnames else []
    return [function(*arguments, *extra) for _ in range(20)]


def some_policy(task, name):
    table, random = task.table, np.random.default_rng(0)
    if name not in ("learned", "stochastic"):
        return name
    if name == "learned":
        return rl.Run(task, "r-learning").step(300).agent.policy
    counts = np.diff(table.pair_start)
    return np.concatenate([random.multinomial(20, np.ones(count) / count) / 20 for count in counts])


def probabilities(task, policy):
    weights = task.table.matrix(rl.exact.evaluate(task, policy).policy.astype(float))
    return np.nan_to_num(weights / np.nansum(weights, axis=1, keepdims=True))


def arguments_in(spec, state):
    """Read what an engineer would pass from the state's name."""
    if spec.kind == "line":
        return [int(state)]
    if spec.kind == "queue":
        free, job_class = state.split(" free, ")
        return [job_class, spec.servers - int(free)]
    job_class, *counts = re.fullmatch(r"(.*) arrives, serving (.*), waiting (.*)", state, re.DOTALL).groups()
    names = [each.name for each in spec.classes]
    counted = (zip(names, map(int, each.split("/")), strict=True) for each in counts)
    return [job_class, *({name: jobs for name, jobs in each if jobs} for each in counted)]


@pytest.mark.parametrize("name", ["best", "best-limits", "accept-all", "learned", "stochastic"])
@pytest.mark.parametrize("task", [TIERS, HOSTILE_POOL, "waiting-line", "access-control"])
def test_admit_decides_as_the_policy_does(task, name):
    task = rl.load_task(task)
    policy = some_policy(task, name)
    admit = loaded(rl.policy_python(task, policy))["admit"]
    for state, expected in zip(task.table.states, probabilities(task, policy)[:, 0], strict=True):
        if not state.startswith("no arrival"):
            assert np.mean(answers(admit, *arguments_in(task.spec, state))) == pytest.approx(expected), state


def test_a_limit_rule_is_a_few_lines_and_rejects_when_the_pool_is_full():
    source = rl.policy_python(TIERS, {"limits": [99, 5, 2]})
    assert len(source.splitlines()) < 20
    assert loaded(source)["LIMITS"] == {"Gold": 6, "Silver": 5, "Bronze": 2}
    for policy in ("best", "accept-all", "random"):
        assert not any(answers(loaded(rl.policy_python(TIERS, policy))["admit"], "Gold", {"Silver": 4}, {"Gold": 2}))


@pytest.mark.parametrize("name", ["best", "stochastic"])
@pytest.mark.parametrize("task", [HOSTILE_TABLE, "forest", "cliff"])
def test_act_chooses_as_the_policy_does(task, name):
    task = rl.load_task(task)
    policy = some_policy(task, name)
    act = loaded(rl.policy_python(task, policy))["act"]
    for state, expected in zip(task.table.states, probabilities(task, policy), strict=True):
        chosen = answers(act, state)
        assert [chosen.count(action) / 20 for action in task.table.actions] == pytest.approx(expected, abs=0.04)


def test_the_table_of_a_pool_has_what_an_engineer_looks_up():
    rows = list(csv.reader(io.StringIO(rl.policy_csv(HOSTILE_POOL, {"limits": [4, 3, 1]}), newline="")))
    counts = [f"{doing} {name}" for doing in ("in_service", "waiting") for name in HOSTILE]
    assert rows[0] == ["state", "action", "probability", "class", *counts]
    assert len(rows) - 1 == len(rl.load_task(HOSTILE_POOL).table.states)
    limits = {HOSTILE[0]: 4, "'" + HOSTILE[1]: 3, HOSTILE[2]: 1}  # A spreadsheet must not run the second name.
    for _, action, probability, job_class, *jobs in rows[1:]:
        expected = ["reject", "admit"][sum(map(int, jobs)) < limits[job_class]] if job_class else "continue"
        assert (action, probability) == (expected, "1.0")


def test_the_table_keeps_probabilities():
    expected = "state,action,probability\nidle,quick,0.75\nidle,long,0.25\n"
    assert rl.policy_csv("jobs", {"idle": {"quick": 0.75, "long": 0.25}}) == expected
