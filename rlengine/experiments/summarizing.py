"""Turn an experiment's finished batches into its results.

A run that diverged keeps the values of its last finite step, and counts in every mean like any other.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from rlengine.arrays import Floats, Ints, Records
from rlengine.experiments import statistics
from rlengine.experiments.batches import Batch
from rlengine.experiments.measures import MEASURES
from rlengine.experiments.plan import Condition, Plan
from rlengine.experiments.results import Results, compare
from rlengine.experiments.statistics import listed
from rlengine.experiments.summary import ExperimentSummary, MeanCurve, Result

FINAL_VALUES = np.dtype([("seed", "i8"), ("steps", "i8"), *((name, "f8") for name in MEASURES[4:9]), ("diverged", "?")])


def summarize(plan: Plan, batches: Sequence[Sequence[Batch]], optimal_gains: Sequence[float]) -> Results:
    """Compute the results from each condition's finished batches and the best gain of its task."""
    spec = plan.spec
    finals = np.zeros((len(plan.conditions), spec.runs), FINAL_VALUES)
    results, history = [], dict[str, Floats]()
    for number, each in enumerate(zip(plan.conditions, batches, optimal_gains, finals, strict=True)):
        result, run_curves = _result(plan, *each)
        results.append(result)
        for name, values in run_curves.items():
            history.setdefault(name, np.full((len(finals), *values.shape), np.nan))[number] = values
    summary = ExperimentSummary(
        title=spec.title or "",
        runs=spec.runs,
        steps=spec.steps,
        seed=spec.seed,
        startup=plan.startup,
        sweep=spec.sweep,
        labels=spec.labels,
        results=results,
        differences=[compare(finals, *pair) for pair in _pairs(plan.conditions)],
    )
    return Results(summary, finals, history)


def _result(
    plan: Plan, condition: Condition, batches: Sequence[Batch], optimal_gain: float, final: Records
) -> tuple[Result, dict[str, Floats]]:
    """Compute one condition's statistics, and write its runs' final values into `final`."""
    step, rho, reward, time = (
        np.concatenate([batch.readings[name] for batch in batches]) for name in ("step", "rho", "reward", "time")
    )
    gains = np.concatenate([batch.gains for batch in batches])
    has_rho, startup = condition.learner.traits.has_rho, int(np.searchsorted(plan.curve_steps, plan.startup))

    def rate(first: int | slice, last: int | slice) -> Floats:
        """Reward per unit of time between two points. A run that had diverged by then keeps its rate so far."""
        with np.errstate(all="ignore"):
            between = (reward[:, last] - reward[:, first]) / (time[:, last] - time[:, first])
        rates: Floats = np.where(np.isfinite(between), between, so_far[:, last])
        return rates

    with np.errstate(all="ignore"):
        so_far = reward / time
    final["seed"], final["steps"] = plan.spec.seed + np.arange(len(final)), step[:, -1]
    final["diverged"] = step[:, -1] < plan.spec.steps
    final["greedy_gain"], final["rho"] = gains[:, -1], rho[:, -1] if has_rho else np.nan
    final["reward_rate"], final["startup_rate"] = so_far[:, -1], so_far[:, startup]
    final["long_run_rate"] = rate(startup, -1)

    curves = {
        "greedy_gain": (plan.gain_curve_steps, gains),
        **({"rho": (plan.curve_steps, rho)} if has_rho else {}),
        "reward_rate": (plan.curve_steps[1:], so_far[:, 1:]),
        "recent_rate": (plan.curve_steps[1:], rate(slice(None, -1), slice(1, None))),
    }
    return Result(
        learner=condition.learner.settings(),
        learner_number=condition.learner_number,
        point=condition.point,
        optimal_gain=None if np.isnan(optimal_gain) else optimal_gain,
        diverged=int(final["diverged"].sum()),
        greedy_gain=statistics.spread(final["greedy_gain"]),
        rho=statistics.spread(final["rho"]) if has_rho else None,
        reward_rate=statistics.spread(final["reward_rate"]),
        startup_rate=statistics.spread(final["startup_rate"]),
        long_run_rate=statistics.spread(final["long_run_rate"]),
        curves={name: _curve(*each) for name, each in curves.items()},
    ), {name: values for name, (_, values) in curves.items()}


def _curve(steps: Ints, values: Floats) -> MeanCurve:
    mean, low, high, _ = map(listed, statistics.means(values))
    return MeanCurve(step=steps.tolist(), mean=mean, low=low, high=high)


def _pairs(conditions: Sequence[Condition]) -> Iterator[tuple[int, int]]:
    """Choose what is compared: every two learners at the same point, or a lone learner's points with its first."""
    if conditions[-1].learner_number == 0:
        yield from ((number, 0) for number in range(1, len(conditions)))
        return
    for (baseline, one), (number, other) in itertools.combinations(enumerate(conditions), 2):
        # A learner that lacks a swept setting is compared with the other at each of its values.
        if one.learner_number != other.learner_number and (
            one.point.items() <= other.point.items() or other.point.items() <= one.point.items()
        ):
            yield number, baseline
