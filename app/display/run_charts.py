"""The charts of a run at one moment."""

from collections.abc import Sequence

import numpy as np

from rlengine.arrays import Floats
from rlengine.evaluation.run_curves import RunCurves
from rlengine.learning.agent import RECENT, Agent
from rlengine.runs.entries import EntryHistory

from .charts import SIDE_COLOURS, Chart, Look, Series
from .learners import SIDE_NAMES
from .truth import Truth, charts_gains

_PICK = "step="
_QUANTITIES: tuple[tuple[str, str, Look], ...] = (
    ("ρ", "rho", "dashed"),
    ("greedy", "text", "line"),
    ("received", "reward", "dotted"),
)


def _side_legend(agents: Sequence[Agent]) -> list[Series]:
    return [Series(SIDE_NAMES[side], SIDE_COLOURS[side], [], "bars") for side in range(len(agents))]


def _has(agent: Agent, quantity: str) -> bool:
    return {"ρ": agent.learner.traits.has_rho, "received": agent.learner.traits.acts}.get(quantity, True)


def charts(agents: Sequence[Agent], truths: Sequence[Truth | None]) -> list[Chart]:
    """Return the workbench's charts. The first shows what the learners are after: reward per step, or return."""
    acting = [agent.learner for agent in agents if agent.learner.traits.acts]
    has_episodes = any(agents[0].task.table.has_episodes or learner.time_limit for learner in acting)
    episodes = [episode_chart(agents)] if has_episodes else []
    if not charts_gains(agents):
        return [*episodes, delta_chart(agents)]
    return [reward_chart(agents, truths), delta_chart(agents), *episodes]


def reward_chart(agents: Sequence[Agent], truths: Sequence[Truth | None]) -> Chart:
    """Chart ρ, the greedy policy's gain and the reward received, beside the best gain.

    For one learner, each quantity has a colour. For several, each learner has one, and each quantity a kind of line.
    """
    series, alone = [], len(agents) == 1
    for side, (agent, truth) in enumerate(zip(agents, truths, strict=True)):
        curves, known = RunCurves(agent), truth.curve if truth else {}
        greedy, best = np.array([known.get(step, (np.nan, np.nan)) for step in curves.step.tolist()]).T
        quantities = (curves.rho, greedy, curves.reward_rate)
        for (name, colour, look), values in zip(_QUANTITIES, quantities, strict=True):
            if _has(agent, name):
                own = Series(f"{name} {SIDE_NAMES[side]}", SIDE_COLOURS[side], values, look, in_legend=False)
                series.append(Series(name, colour, values) if alone else own)
    legend = [
        *_side_legend(agents),
        *(Series(name, "text", [], look) for name, _, look in _QUANTITIES if any(_has(each, name) for each in agents)),
    ]
    title = "Reward per unit of time" if agents[0].task.table.has_durations else "Reward per step"
    series.append(Series("best", "muted", best, "dashed"))
    return Chart(title, curves.step, series, legend=() if alone else legend, pick=_PICK)


def episode_chart(agents: Sequence[Agent]) -> Chart:
    """Chart the mean return and length of the episodes that ended between two points of the curve."""
    series = []
    for side, agent in enumerate(agents):
        curves = RunCurves(agent)
        if not agent.learner.traits.acts:
            continue
        name, colours = (
            ("", ("reward", "muted")) if len(agents) == 1 else (f" {SIDE_NAMES[side]}", [SIDE_COLOURS[side]] * 2)
        )
        series.append(Series(f"return{name}", colours[0], curves.episode_return, in_legend=not name))
        series.append(
            Series(f"steps{name}", colours[1], curves.episode_steps, "dotted", right_axis=True, in_legend=not name)
        )
    legend = [*_side_legend(agents), Series("return", "text", []), Series("steps", "text", [], "dotted")]
    return Chart("Per episode", curves.step, series, legend=legend if len(agents) > 1 else (), pick=_PICK)


def delta_chart(agents: Sequence[Agent]) -> Chart:
    """Chart the latest TD errors. It always has room for `RECENT` updates, so that the bars do not change size."""
    first = max(agents[0].step - RECENT, 0) + 1

    def padded(values: Floats) -> Floats:
        return np.append(values, np.full(RECENT - len(values), np.nan))

    recent = agents[0].recent
    if len(agents) > 1:
        series = [
            Series(SIDE_NAMES[side], SIDE_COLOURS[side], padded(agent.recent["delta"]))
            for side, agent in enumerate(agents)
        ]
    elif agents[0].learner.traits.has_rho:
        series = [
            Series(label, colour, padded(np.where(recent["rho_updated"] == moved, recent["delta"], np.nan)), "bars")
            for label, colour, moved in (("moved ρ", "rho", True), ("did not", "faint", False))
        ]
    else:
        series = [Series("δ", "entry", padded(recent["delta"]), "bars", in_legend=False)]
    title = "TD error δ" if any(agent.learner.traits.acts for agent in agents) else "Change δ in each entry"
    return Chart(title, np.arange(first, first + RECENT, dtype=float), series, around_zero=True, pick=_PICK)


def entry_chart(history: EntryHistory) -> Chart:
    series = Series("Q", "entry", history["values"], "steps", in_legend=False)
    return Chart("Its values so far", history["steps"], [series], pick=_PICK)
