"""Figures of one run: its learning curves, and a Q table."""

import math
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes

from rlengine.arrays import Bools, Floats
from rlengine.evaluation import answers
from rlengine.evaluation.run_curves import RunCurves, curve_of
from rlengine.exact import Unsolvable
from rlengine.experiments.measures import CURVE_TITLES, PER_EPISODE
from rlengine.experiments.scales import drawable
from rlengine.inputs import InputError, listing
from rlengine.interop.plots.axes import count_along_x, draw_best, label, line_styles, literal, new_axes
from rlengine.interop.progress import showing_progress
from rlengine.learning.agent import Agent
from rlengine.learning.wording import labelled, told_apart
from rlengine.numerals import significant
from rlengine.runs.run import Run
from rlengine.tasks.table import Table
from rlengine.traces import RecordedRun

_MOST_STATES_NAMED, _MOST_ACTIONS_NAMED = 64, 12
_INCHES_PER_STATE, _INCHES_PER_ACTION = 0.19, 0.7


@showing_progress("Plotting")
def plot_run(run: Run, measure: str | None, ax: Axes | None, side: int | None) -> Axes:
    """Draw what `Run.plot` describes. Bad arguments are refused before a figure is made."""
    run.history.setups[0].check_side(side or 0)
    agents = run.head.agents
    names = told_apart([labelled(agent.learner, agent.task) for agent in agents])
    if isinstance(run, RecordedRun):
        names[0] = run.recording.header.title
    shown = [each for number, each in enumerate(zip(agents, names, strict=True)) if side in (None, number)]
    table, first = run.task.table, shown[0][0]
    applies = {
        "rho": any(agent.rho is not None for agent, _ in shown),
        "episode_return": table.has_episodes,
        "episode_steps": table.has_episodes,
        "reward_rate": True,
        "greedy_gain": table.has_outcomes,
        "q": True,
    }
    known = [name for name in applies if applies[name]]
    measure = known[0] if measure is None else PER_EPISODE.get(measure, measure)
    if measure not in known:
        raise InputError("measure", f"this run has no {measure!r} to plot; choose from {listing(known)}")
    if measure == "q":
        return plot_q(table, first.entries["q"], first.policy, "Q", ax)

    lines = {name: _curve(run, agent, measure) for agent, name in shown if measure != "rho" or agent.rho is not None}
    ax = ax or new_axes()
    for (name, (steps, values)), style in zip(lines.items(), line_styles(), strict=False):
        is_known = ~np.isnan(values := drawable(values))
        ax.plot(steps[is_known], values[is_known], linestyle=style, label=literal(name))
    if measure == "greedy_gain":
        with suppress(Unsolvable):
            draw_best(ax, [answers.solution(setup.task).start_gain for setup in run.history.setups])
    count_along_x(ax)
    return label(ax, "Step", CURVE_TITLES[measure])


def _curve(run: Run, agent: Agent, measure: str) -> tuple[Floats, Floats]:
    curves = RunCurves(agent)
    if measure != "greedy_gain":
        return curves.step, getattr(curves, measure)
    gains = np.full(len(curves.step), math.nan)
    for number, point in enumerate(curve_of(agent)):
        if policy := point.packed_policy or (point.step == agent.step and np.packbits(agent.policy).tobytes()):
            with suppress(Unsolvable):
                gains[number] = answers.start_gain(run.task_at(max(point.step - 1, 0)), policy)
    return curves.step, gains


def plot_q(table: Table, q: Floats, greedy: Bools, title: str, ax: Axes | None) -> Axes:
    """Draw a value for each pair as a heat map of states × actions. A small one has numbers, the greedy in bold."""
    states, actions = len(table.states), len(table.actions)
    names_states, names_actions = states <= _MOST_STATES_NAMED, actions <= _MOST_ACTIONS_NAMED
    height = max(1 + _INCHES_PER_STATE * states, 2) if names_states else 5
    ax = ax or new_axes((2.8 + _INCHES_PER_ACTION * min(actions, _MOST_ACTIONS_NAMED), height))
    q = drawable(q)
    image = ax.imshow(table.matrix(q), aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=title, aspect=8 * height)
    ax.set(xlabel="Action", ylabel="State")
    if names_actions:
        ax.set_xticks(range(actions), map(literal, table.actions), fontsize="small")
    if names_states:
        ax.set_yticks(range(states), map(literal, table.states), fontsize="small")
    if names_states and names_actions:
        for pair in np.flatnonzero(~np.isnan(q)):
            red, green, blue, _ = image.cmap(image.norm(q[pair]))
            ax.text(
                float(table.pair_action[pair]),
                float(table.pair_state[pair]),
                significant(q[pair], 3),
                color="black" if 0.3 * red + 0.6 * green + 0.1 * blue > 0.5 else "white",
                fontsize="small",
                fontweight="bold" if greedy[pair] else "normal",
                ha="center",
                va="center_baseline",
            )
    return ax
