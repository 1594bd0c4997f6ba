"""The layers of a learner's picture: its Q values, V(s), its policy, its visits, its last δ and its error."""

from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from rlengine.arrays import Floats, Records
from rlengine.evaluation.assessment import differs_from, errors_against
from rlengine.exact import Solution
from rlengine.learning.agent import Agent
from rlengine.runs.workings import planned_in_last_step

from ..kinds import presenter_of
from .paint import GLOWS, Paint, policy_paint

PictureLayer: TypeAlias = Literal["q", "v", "policy", "visits", "delta", "optimum"]
_FAINTEST_GLOW = 0.01


def agent_paint(
    agent: Agent, layer: str = "q", selected: int | None = None, aim: Solution | None = None, planned: int | None = None
) -> Paint:
    """Return what `layer` shows of the agent, with the pair `selected` outlined.

    `aim` is the optimum of the learner's objective, where it is known. With `planned`, Q is as it stood after so many
    of the latest step's planning updates, and the last of those is outlined.
    """
    entries, table = agent.entries, agent.task.table
    q = np.array(entries["q"])
    update = agent.recent[-1] if len(agent.recent) else None
    paint = Paint(q, agent.policy, entries["visits"] > 0, here=agent.state_number, update=update, selected=selected)
    if not agent.learner.traits.acts:
        paint = replace(paint, tried=np.ones(len(q), bool), here=None, update=None, model_update=update)
    updates = planned_in_last_step(agent)
    if planned is not None:
        undone, updates = updates[planned:], updates[:planned]
        pairs, firsts = np.unique(undone["pair"], return_index=True)
        q[pairs] = undone["q_before"][firsts]
        greedy = q == table.best(q)[table.pair_state]
        paint = replace(paint, greedy=greedy, model_update=updates[-1] if planned else None)
    if agent.learner.trace_decay or agent.learner.planning or len(updates):
        paint = _with_marks(paint, agent, updates)
    if aim and (layer in ("policy", "optimum") or not presenter_of(agent.task).is_map):
        exact = partial(_exact_paint, agent, layer, aim)
        paint = replace(paint, differs=differs_from(aim, agent.task, paint.greedy), exact=exact)
    if layer == "policy":
        return replace(paint, caption="Policy")
    paint = replace(paint, has_numbers=True)
    if layer == "v":
        values, tried = table.best(q)[table.pair_state], table.best(paint.tried)[table.pair_state]
        return replace(paint, values=values, tried=tried, caption="V", is_state_value=True)
    if layer == "visits":
        visits = entries["visits"].astype(float)
        return replace(paint, values=visits, caption="Visits", is_count=True, ranks_actions=False)
    if layer == "delta":
        return _as_errors(paint, entries["last_delta"], "Last δ")
    if layer == "optimum" and aim:
        return _as_errors(paint, errors_against(aim, agent), "Q − optimum")
    return replace(paint, pair_state=table.pair_state)


def _with_marks(paint: Paint, agent: Agent, planned: Records) -> Paint:
    marks, traces = np.zeros(len(paint.values), np.uint8), agent.eligible["trace"]
    marks[agent.eligible["pair"]] = 2 * np.ceil(GLOWS * traces) * (traces >= _FAINTEST_GLOW)
    marks[planned["pair"]] |= 1
    meanings = {"pink glow: a trace": agent.learner.trace_decay, "dotted: planned": agent.learner.planning}
    return replace(paint, marks=marks, mark_meanings=tuple(filter(meanings.get, meanings)))


def _exact_paint(agent: Agent, layer: str, aim: Solution) -> Paint:
    """Return the best policy and, beside Q or V, its values. Relative values are shifted to the learner's level."""
    paint, table = policy_paint(aim.policy), agent.task.table
    if layer not in ("q", "v"):
        return paint
    q = agent.entries["q"] - errors_against(aim, agent)
    values = q if layer == "q" else table.best(q)[table.pair_state]
    return replace(paint, values=values, has_numbers=True, is_state_value=layer == "v")


def _as_errors(paint: Paint, errors: Floats, caption: str) -> Paint:
    return replace(paint, values=errors, caption=caption, around_zero=True, ranks_actions=False)
