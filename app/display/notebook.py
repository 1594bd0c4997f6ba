"""The engine's objects as a notebook shows them. Nothing here steps, solves or lists without bound, so all is quick."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from rlengine import Run, Task
from rlengine.arrivals import LogReplay, PoolFit
from rlengine.arrivals.reports import fit_data, replay_data
from rlengine.exact import Comparison, Solution
from rlengine.exact.sensitivities import Sensitivity
from rlengine.experiments import Results
from rlengine.learning.agent import Agent
from rlengine.tasks.kind import TaskKind
from rlengine.traces import Check, Finding, RecordedRun, Recording
from rlengine.traces.diagnosis.finding import FittedRule
from rlengine.traces.report import DisplayableReport, summary_of
from rlengine.tuning import Tuning

from ..http.rendering import templates
from ..kinds import draw_world, presenter_of
from . import arrivals
from .experiments.words import final_values, headline
from .layers import agent_paint
from .learners import agent_chips
from .numbers import count, fixed, plain
from .paint import Paint
from .policies import comparison_table
from .sensitivity import sensitivity_table
from .standalone import standalone_svg
from .tuning import tuning_table
from .worlds.world import World

_MOST_ROWS = 24
_SAMPLE_ROWS = 6


class OutputTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    row_count: int = 0
    """How many rows there are in all, if not all are shown."""


class OutputPicture(NamedTuple):
    source: str
    description: str


@dataclass(frozen=True)
class Output:
    """What `notebook/output.html` shows of one object. All its strings are plain text."""

    title: str
    lines: Sequence[str] = ()
    parts: Sequence[OutputTable | OutputPicture] = ()
    findings: Sequence[Finding] = ()
    footnote: str = ""


def as_html(shown: object) -> str:
    """Return the HTML of a `Displayable`. The engine finds this function by its entry point."""
    return templates.get_template("notebook/output.html").render(output=_output(shown))


@singledispatch
def _output(shown: object) -> Output:
    raise NotImplementedError(f"there is no display for {type(shown).__name__}")


@_output.register
def _run(run: Run) -> Output:
    agents = run.head.agents
    learners = [" · ".join(agent_chips(agent)) for agent in agents]
    if isinstance(run, RecordedRun):
        title, learners[0] = f"{run.recording.header.title}, step {run.steps:,}", "Your code"
    else:
        title = f"{run.task.title}, seed {run.seed}, step {run.steps:,}"
    unit = "unit of time" if run.task.table.has_durations else "step"
    rows = [[name, fixed(each.rho), fixed(each.reward_rate)] for name, each in zip(learners, agents, strict=True)]
    return Output(
        title,
        ["It has diverged: its next step would overflow."] * run.diverged,
        [OutputTable(["learner", "ρ", f"received per {unit}"], rows), *map(_q_picture, agents, learners)],
    )


def _q_picture(agent: Agent, learner: str) -> OutputTable | OutputPicture:
    return _picture(draw_world(agent.task, agent_paint(agent)), f"Q of {learner}")


@_output.register
def _task(task: Task) -> Output:
    table = task.table
    size = f"States: {len(table.states):,}. Actions: {len(table.actions):,}. Legal pairs: {table.pair_count:,}."
    if not table.has_outcomes:
        return Output(task.title, [size, "Its outcomes are not known."])
    shown = table.rows(slice(_SAMPLE_ROWS))
    rows = [[plain(cell, 6) if isinstance(cell, float) else str(cell) for cell in row.values()] for row in shown]
    outcomes = OutputTable(list(shown[0]), rows, len(table.reward))
    rewards = np.add.reduceat(table.probability * table.reward, table.row_start[:-1])
    none = np.zeros(table.pair_count, bool)
    paint = Paint(rewards, none, ~none, "Expected reward", has_numbers=True, ranks_actions=False)
    world = replace(draw_world(task, paint), needs_key=False)
    return Output(task.title, [size], [_picture(world, paint.caption), outcomes] if world.is_svg else [outcomes])


@_output.register
def _solution(best: Solution) -> Output:
    table = best.table
    assert isinstance(table.naming, TaskKind)  # Every table with outcomes comes from `load_task`.
    task = Task(table.naming, table)
    if best.gamma is None:
        unit = "unit of time" if table.has_durations and best.timed else "step"
        aim, earns = "the average reward", f"From the start, it earns {fixed(best.start_gain, 6)} per {unit}."
    else:
        aim, earns = f"γ = {best.gamma:.12g}", f"Its value from the start is {fixed(best.start_value, 6)}."
    paint = Paint(best.q, best.policy, ~np.isnan(best.q), "Q*", has_numbers=True, pair_state=table.pair_state)
    return Output(
        f"{task.title}: the best policy for {aim}",
        [earns, " ".join(presenter_of(task).describe_policy(best.policy)[:_MOST_ROWS])],
        [_picture(draw_world(task, paint), "Q*, as relative values" if best.gamma is None else "Q*")],
    )


def _picture(world: World, caption: str) -> OutputTable | OutputPicture:
    """Return the world as an image or, if it is a listing, as a table."""
    if not world.is_svg:
        rows = [[line.state, line.action, line.entry.text, "★" * line.entry.greedy] for line in world.drawing]
        return OutputTable(["state", "action", world.paint.caption, "greedy"], rows, world.task.table.pair_count)
    svg = standalone_svg(world, [caption + " (a part)" * world.is_partial, *filter(None, [world.key])])
    return OutputPicture(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", world.description)


@_output.register
def _comparison(comparison: Comparison) -> Output:
    headings, rows = comparison_table(comparison.task, comparison)
    rule = [*comparison.best_limits.words, comparison.best_limits.cost_in_words] if comparison.best_limits else []
    return Output(
        f"{comparison.task.title}: policies compared",
        rule + [f"{name} is left out: {cause}." for name, cause in comparison.missing.items()],
        [OutputTable(["", *(each.name for each in comparison.policies)], list(zip(headings, *rows, strict=True)))],
    )


@_output.register
def _pool_fit(fit: PoolFit) -> Output:
    data = fit_data(fit)
    title, headings, rows = arrivals.rates_table(data)
    return Output(title, [arrivals.fit_sentence(data), *data["notices"].values()], [OutputTable(headings, rows)])


@_output.register
def _log_replay(replay: LogReplay) -> Output:
    data = replay_data(replay)
    return Output(
        "What each policy would have earned",
        [arrivals.replay_sentence(data), *arrivals.replay_verdicts(data), *data["notices"].values()],
        [OutputTable([title, *headings[1:]], rows) for title, headings, rows in arrivals.replay_tables(data)],
    )


@_output.register
def _sensitivity(study: Sensitivity) -> Output:
    return Output("Will it hold?", study.words, [OutputTable(*sensitivity_table(study))])


@_output.register
def _check(check: Check) -> Output:
    return _verdict(check.verdict, summary_of(check), check.findings, check.diagnosis.fitted)


@_output.register
def _report(report: DisplayableReport) -> Output:
    output = _verdict(report["verdict"], report["summary"], report["findings"], report["fitted"])
    return replace(output, footnote=f"This is a dictionary, with the keys {', '.join(report)}.")


def _verdict(verdict: str, summary: str, findings: Sequence[Finding], fitted: FittedRule | None) -> Output:
    rule = [f"The rule that the code applies: {fitted['text']}"] if fitted else []
    return Output(f"Verdict: {verdict}", [summary, *rule], findings=findings)


@_output.register
def _recording(recording: Recording) -> Output:
    steps, states, actions = recording.steps, recording.states, recording.actions
    episodes = np.count_nonzero(recording.episode_ends)
    first = max(len(steps) - _SAMPLE_ROWS, 0)
    latest = steps[first:][["state", "action", "reward", "next_state"]].tolist()
    rows = [
        [count(number), states[state], actions[action], plain(reward, 6), states[next_state]]
        for number, (state, action, reward, next_state) in enumerate(latest, first + 1)
    ]
    return Output(
        f"{recording.header.title}, recorded",
        [f"Steps: {len(steps):,}. Episodes: {episodes:,}. Writes to Q: {len(recording.writes):,}."],
        [OutputTable(["step", "state", "action", "reward", "next_state"], rows, len(steps))],
        footnote="Its report() judges the code, and rholab.show opens it in the workbench.",
    )


@_output.register
def _results(results: Results) -> Output:
    headings, rows = final_values(results.summary)
    return Output(
        headline(results.summary),
        [results.finding],
        [OutputTable(headings, rows[:_MOST_ROWS], len(rows))],
    )


@_output.register
def _tuning(tuning: Tuning) -> Output:
    parts = [OutputTable(*tuning_table(tuning))]
    return Output(tuning.title, [tuning.finding], parts, footnote="Its .learner holds every setting, to pass to Run.")
