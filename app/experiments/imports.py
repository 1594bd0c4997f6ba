"""Open results that were computed elsewhere. They come as data alone: a user's own rule is never sent."""

from typing import Any, NotRequired

import numpy as np
from jinja2 import UndefinedError
from pydantic import ConfigDict, TypeAdapter, with_config

from rlengine import InputError
from rlengine.arrays import Records
from rlengine.experiments import Results
from rlengine.experiments.measures import CURVE_TITLES, MEASURES
from rlengine.experiments.names import learners_of
from rlengine.experiments.plan import make_plan
from rlengine.experiments.spec import EXPERIMENT_SPEC, MAX_LEARNERS, ExperimentSpec, Limits
from rlengine.experiments.summary import ExperimentSummary
from rlengine.experiments.sweeps import SETTINGS
from rlengine.experiments.tidy import tidy_frame
from rlengine.inputs import Name, from_json, inside, parse
from rlengine.pauses import pause

from ..display.experiments import words
from ..display.experiments.report import ResultsView
from ..errors import check_limit
from ..http.rendering import templates
from .store import ExperimentState


@with_config(ConfigDict(strict=True, allow_inf_nan=False, str_max_length=10_000))
class _ResultsFile(ExperimentSummary):
    """What `Results.as_json` gives, with the spec if a server can replay its runs."""

    experiment: NotRequired[dict[str, Any]]


_RESULTS_FILE = TypeAdapter(_ResultsFile)
_NAME: TypeAdapter[str] = TypeAdapter(Name)


def read_results(data: bytes, limits: Limits) -> Results:
    """Return the results in a JSON file. They are checked for form and size, but their numbers are taken on trust."""
    given = from_json(data, "file")
    try:
        check_limit("results", len(given["results"]), limits.conditions, "results in one experiment")
        check_limit("runs", sum(len(each["runs"]) for each in given["results"]), limits.runs, "runs in one experiment")
    except (LookupError, TypeError):
        raise InputError("file", "it must hold an experiment's `results`, each with its `runs`") from None
    summary = parse(_RESULTS_FILE, given, "file")
    experiment = summary.pop("experiment", None)
    try:
        with inside("file"):
            spec = None if experiment is None else _spec_of(summary, experiment, limits)
            results = Results(summary, _take_runs(summary), spec=spec)
            _check_parts(results)
            _read_as_pages_do(results)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, ArithmeticError, UndefinedError):
        raise InputError(
            "file", "its parts are incomplete or do not fit together; send it as rholab wrote it"
        ) from None
    return results


def _spec_of(summary: ExperimentSummary, experiment: dict[str, Any], limits: Limits) -> ExperimentSpec:
    with inside("experiment"):
        plan = make_plan(parse(EXPERIMENT_SPEC, experiment), limits)
    planned = [(each.learner_number, each.point, each.learner.settings()) for each in plan.conditions]
    found = [(each["learner_number"], each["point"], each["learner"]) for each in summary["results"]]
    sizes = ("runs", "steps", "episodes", "seed")
    if planned != found or any(getattr(plan.spec, name) != summary.get(name) for name in sizes):
        raise InputError("experiment", "it is not the one that these results are of")
    return plan.spec


def _take_runs(summary: ExperimentSummary) -> Records:
    """Move each result's `runs` out of the summary, into one array of results × runs."""
    every: list[list[Any]] = [result.pop("runs") for result in summary["results"]]
    for number, runs in enumerate(every):
        if [run["seed"] - summary["seed"] for run in runs] != list(range(len(runs))) or len(runs) != summary["runs"]:
            raise InputError(f"results.{number}.runs", f"give one for each of the {summary['runs']:,} seeds, in order")
    fields = [(name, float if name in MEASURES else type(value)) for name, value in every[0][0].items()]
    finals = np.array([[tuple(run[name] for name, _ in fields) for run in runs] for runs in every], fields)
    for result, runs in zip(summary["results"], finals, strict=True):
        if result.get("endless") and np.isnan(runs["greedy_value"]).sum() == result["endless"]:
            runs["greedy_value"][np.isnan(runs["greedy_value"])] = -np.inf  # JSON has only null for it.
    return finals


def _check_parts(results: Results) -> None:
    """Check what a page would draw wrongly, or reads only for some of the results."""
    summary = results.summary
    for field in ("title", "task_title", "finding"):
        if not summary.get(field):
            raise InputError(field, "field required")
    parse(_NAME, summary["title"], "title")
    if not {result["learner_number"] for result in summary["results"]} <= set(range(MAX_LEARNERS)):
        raise InputError("results", f"each `learner_number` must be from 0 to {MAX_LEARNERS - 1}")
    sweep, points = summary["sweep"], [item for result in summary["results"] for item in result["point"].items()]
    known = {*SETTINGS, *(name for each in learners_of(summary) for name in each.own_settings)}
    if not (sweep.keys() <= known and all(value in sweep.get(name, ()) for name, value in points)):
        raise InputError("sweep", "it must name known settings, and hold the values of every result's `point`")
    worst, pairs = summary["worst_run"], summary["differences"]
    named = {
        summary["best_result"],
        worst["result"],
        *(pair[part] for pair in pairs for part in ("result", "baseline")),
    }
    if not named <= set(range(len(results))) or worst["seed"] not in results.runs["seed"]:
        raise InputError("", "it names a result or a seed that it does not have")
    for measure in {name for result in summary["results"] for name in result["curves"]}:
        curves = results.curves(measure) if measure in CURVE_TITLES else []
        x = curves[0].x if curves else np.zeros(0)
        is_whole = (
            np.array_equal(each.x, x) and len(each.mean) == len(each.low) == len(each.high) == len(x) for each in curves
        )
        if not (len(x) and (np.diff(x) > 0).all() and all(is_whole)):
            raise InputError("results", f"{measure[:80]!r} must be a known curve, with the same rising points in each")


def _read_as_pages_do(results: Results) -> None:
    """What is stored must open later, so it is opened now."""
    page, state = templates.get_template("experiments/results.html"), ExperimentState("", "", "", "", "done", 1, None)
    tidy_frame(results, "runs")
    for measure in results.measures if results.summary["sweep"] else [None]:
        pause()
        page.render(
            root="", path="", state=state, report=ResultsView(results, [], measure), words=words, most_replayed=1
        )
