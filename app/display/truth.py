"""The exact figures that a frame shows.

For a task that is known to be quick they are part of the frame. Otherwise a frame shows the latest that are known, and
the browser asks for new ones in a request of their own, so that stepping never waits for the solver.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias
from weakref import WeakKeyDictionary, WeakSet

from rlengine import Learner, Run, Task, exact
from rlengine.evaluation import answers
from rlengine.evaluation.assessment import Assessment
from rlengine.evaluation.report import ExactFigures, exact_figures
from rlengine.learning.agent import Agent
from rlengine.learning.curves import Point
from rlengine.runs.moment import Moment

_MOST_STATES_IN_A_FRAME = 100
_QUICK_SECONDS = 0.05
_SECONDS_FOR_A_CURVE = 1.0
_KEPT_PER_RUN = 4

_Curve: TypeAlias = dict[int, tuple[float, float]]
"""The greedy policy's gain and the best gain, by step."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The exact figures for one learner at one step."""

    step: int
    task: Task
    learner: Learner
    figures: ExactFigures
    aim: exact.Solution | None
    """The optimum of the learner's own objective, if that is finite and the solver could find it."""
    differing: int | None
    """In how many reachable states the greedy policy is not a best one for that objective."""
    curve: _Curve
    is_complete: bool
    """False while points of the curve are still to come."""


@dataclass(frozen=True)
class _MomentTruths:
    """The exact figures for each side at one moment. `applied` counts the edits, since one step may have several."""

    applied: int
    truths: list[Truth]


_known: WeakKeyDictionary[Run, deque[_MomentTruths]] = WeakKeyDictionary()
_last_curves: WeakKeyDictionary[Run, list[_Curve]] = WeakKeyDictionary()
"""The latest curve of each side. It is kept because the next frame's has nearly the same points."""
_found_quick: WeakSet[Task] = WeakSet()
"""Tasks that have proved quick. Being small is not enough, since extreme probabilities can take the solver seconds."""


def _is_small(task: Task) -> bool:
    return len(task.table.states) <= _MOST_STATES_IN_A_FRAME and not task.is_large


def charts_gains(agents: Sequence[Agent]) -> bool:
    """Whether gains are worth a chart. They are not if every learner is after the return of an episode."""
    return not all(Assessment(agent).has_values for agent in agents)


def truths_at(run: Run, moment: Moment, waits: bool) -> tuple[list[Truth] | None, bool]:
    """Return each side's figures, perhaps of an earlier step, and whether `work_out` would give newer or fuller ones.

    If the caller `waits`, a small task is solved here even though it has not yet proved quick.
    """
    if not moment.task.table.has_outcomes:
        return None, False
    if _is_small(moment.task) and (waits or moment.task.preset or moment.task in _found_quick):
        return _truths(run, moment), False
    earlier = [
        known
        for known in list(_known.get(run, ()))
        if known.truths[0].task is moment.task and known.truths[0].step <= moment.step
    ]
    if not earlier:
        return None, True
    latest = max(earlier, key=lambda known: (known.truths[0].step, known.applied))
    is_current = (latest.truths[0].step, latest.applied) == (moment.step, moment.applied)
    return latest.truths, not (is_current and all(truth.is_complete for truth in latest.truths))


def work_out(run: Run, moment: Moment) -> None:
    """Work out the truth at `moment`, and keep it for `truths_at`.

    This is slow, and safe while the run goes on: `moment` is a copy, and the tasks of past steps do not change.
    """
    if not moment.task.table.has_outcomes:
        return
    began, deadline = time.thread_time(), time.monotonic() + _SECONDS_FOR_A_CURVE
    known = _MomentTruths(moment.applied, _truths(run, moment, deadline))
    _known.setdefault(run, deque(maxlen=_KEPT_PER_RUN)).appendleft(known)
    if time.thread_time() - began < _QUICK_SECONDS and not any("missing" in truth.figures for truth in known.truths):
        _found_quick.add(moment.task)


def _truths(run: Run, moment: Moment, deadline: float | None = None) -> list[Truth]:
    curves = _last_curves.get(run) or [{} for _ in moment.agents]
    with_curve = charts_gains(moment.agents)
    truths = [
        _truth(agent, run.task_at, curve, deadline, with_curve)
        for agent, curve in zip(moment.agents, curves, strict=True)
    ]
    # An edit can still change the latest point.
    _last_curves[run] = [{step: each.curve[step] for step in each.curve if step != each.step} for each in truths]
    return truths


def _truth(
    agent: Agent, task_at: Callable[[int], Task], known: _Curve, deadline: float | None, with_curve: bool
) -> Truth:
    assessment = Assessment(agent)
    figures, aim, differing = exact_figures(assessment), None, None
    with suppress(exact.Unsolvable):
        aim = assessment.aim
        differing = None if assessment.differs is None else int(assessment.differs.sum())
    greedy, best = (math.nan if gain is None else gain for gain in (figures["greedy_gain"], figures["optimal_gain"]))
    points = [point for point in reversed(agent.curve) if point.packed_policy] if with_curve else []
    curve = {point.step: known[point.step] for point in points if point.step in known} | {agent.step: (greedy, best)}
    missing = [point for point in points if point.step not in curve]
    for step, gains in _past_gains(missing, task_at, assessment, greedy):
        curve[step] = gains
        # Answers are cached, so each call gets further than the last.
        if deadline is not None and time.monotonic() > deadline:
            break
    is_complete = all(point.step in curve for point in missing)
    return Truth(agent.step, agent.task, agent.learner, figures, aim, differing, curve, is_complete)


def _past_gains(
    points: list[Point], task_at: Callable[[int], Task], latest: Assessment, latest_gain: float
) -> Iterator[tuple[int, tuple[float, float]]]:
    """Each point's step, with its greedy policy's gain and the best gain. One that the solver refuses is NaN."""
    for task, group in groupby(points, key=lambda point: task_at(max(point.step - 1, 0))):
        best = math.nan
        with suppress(exact.Unsolvable):
            best = answers.solution(task).start_gain
        # A run that has settled repeats one policy all along its curve.
        gains = {latest.packed_policy: latest_gain} if task is latest.agent.task else {}
        for point in group:
            if point.packed_policy not in gains:
                gains[point.packed_policy] = math.nan
                with suppress(exact.Unsolvable):
                    gains[point.packed_policy] = answers.start_gain(task, point.packed_policy, optional=True)
            yield point.step, (gains[point.packed_policy], best)
