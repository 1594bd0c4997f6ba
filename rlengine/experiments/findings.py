"""What an experiment found, in a few sentences that are computed from its own runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rlengine.arrays import Floats
from rlengine.experiments import statistics
from rlengine.experiments.measures import Measure
from rlengine.experiments.names import learner_names
from rlengine.experiments.plan import Plan
from rlengine.experiments.results import Results
from rlengine.experiments.studies import study_of
from rlengine.experiments.summary import Conclusion, RunAddress
from rlengine.numerals import significant

_DIGITS = range(4, 14)
_WHAT_IS_MEASURED = {"greedy_gain": "the greedy policy's gain", "reward_rate": "the reward received"}


def with_conclusion(results: Results, plan: Plan) -> Results:
    """Return the results of `plan` with the fields of `Conclusion` added to their summary."""
    study = study_of(plan.spec)
    measure: Measure = study.measure if study else "greedy_gain"
    if np.isnan(results.runs[measure]).all():
        measure = "reward_rate"
    ranking = _Ranking(results, measure)
    sentences = [*ranking.sentences(plan.spec.task_title), *_cautions(results, plan)]
    conclusion = Conclusion(
        task_title=plan.spec.task_title,
        question=study.question if study else None,
        finding=" ".join(sentences),
        ranked_by=measure,
        best_result=ranking.places[0][0],
        worst_run=_worst_run(results, measure),
    )
    return replace(results, summary={**results.summary, **conclusion}, spec=plan.spec)


def places(results: Results, measure: Measure) -> list[list[int]]:
    """Rank the results' numbers by their mean of `measure`, the highest first. Those that tie share a place."""
    means, ranked = _means(results, measure), list[list[int]]()
    for number in np.argsort(-means, kind="stable")[: np.count_nonzero(~np.isnan(means))].tolist():
        if not ranked or not math.isclose(means[number], means[ranked[-1][0]], rel_tol=statistics.ROUNDING):
            ranked.append([])
        ranked[-1].append(number)
    return [sorted(each) for each in ranked]


def has_worst_run(results: Results) -> bool:
    """Whether the run that the summary names as the worst is worse than any other, so that it is worth naming."""
    values = _shortfalls(results, results.summary["ranked_by"])
    scale = np.fmax.reduce(abs(results.runs[results.summary["ranked_by"]]), axis=None)
    return bool(np.fmax.reduce(values, axis=None) - np.fmin.reduce(values, axis=None) > statistics.ROUNDING * scale)


def _means(results: Results, measure: Measure) -> Floats:
    spreads = (result.get(measure) for result in results.summary["results"])
    return np.array([spread["mean"] if spread else None for spread in spreads], dtype=float)


def _shortfalls(results: Results, measure: Measure) -> Floats:
    """How far each run is below the best gain of its own task, since a sweep can change the task."""
    optimal = np.array([result["optimal_gain"] for result in results.summary["results"]], dtype=float)
    shortfalls: Floats = (0 if np.isnan(optimal).any() else optimal[:, None]) - results.runs[measure]
    return shortfalls


def _worst_run(results: Results, measure: Measure) -> RunAddress:
    values = _shortfalls(results, measure)
    result, run = np.unravel_index(np.where(np.isnan(values), -np.inf, values).argmax(), values.shape)
    return RunAddress(result=int(result), seed=int(results.runs["seed"][result, run]))


def _writer(*values: float | None) -> Callable[[float | None], str]:
    """Return a function that writes numbers with enough digits to tell those of `values` apart that really differ."""
    known = [each for each in values if each is not None and np.isfinite(each)]
    distinct = len({significant(each, 9) for each in known})
    digits = next(each for each in _DIGITS if len({significant(value, each) for value in known}) >= distinct)
    return lambda value: "unknown" if value is None or not np.isfinite(value) else significant(value, digits)


class _Ranking:
    """The results in the order of one measure's mean, the highest first."""

    def __init__(self, results: Results, measure: Measure) -> None:
        self.results, self.measure, self.names = results, measure, results.names
        self.means, self.places = _means(results, measure), places(results, measure) or [[0]]
        leaders = [place[0] for place in self.places[:2]]
        self.number = _writer(*self.means[leaders], results[leaders[0]]["optimal_gain"])

    def sentences(self, task_title: str) -> Iterator[str]:
        """Say which result is best and by how much, or for a single result, how much its runs differ."""
        tied, runs, learners = self.places[0], self.results.summary["runs"], learner_names(self.results.summary)
        best = tied[0]
        with_learner = f" with {learners[0]}" if len(learners) == 1 else ""
        averaged = f" on average over {runs:,} seeds" if runs > 1 else " on one seed"
        optimal = self.results[best]["optimal_gain"]
        possible = "" if optimal is None else f", where the best policy earns {self.number(optimal)}"
        opening = f"On {task_title}{with_learner}, {_WHAT_IS_MEASURED[self.measure]} is"
        value = f"{self.number(self.means[best])}{averaged}"
        if len(self.results) == 1:
            yield f"{opening} {value}{possible}."
            yield from self._spreads()
        elif len(tied) == len(self.results):
            same_task = len({result["optimal_gain"] for result in self.results.summary["results"]}) == 1
            every = "both" if len(tied) == 2 else f"all {len(tied):,}"
            yield f"{opening} the same for {every} results: {value}{possible if same_task else ''}."
        else:
            yield f"{opening} highest for {self._named(tied)}: {value}{possible}."
            yield from self._others()

    def _spreads(self) -> Iterator[str]:
        values, rho = self.results[0].get(self.measure), self.results[0]["rho"]
        if values is None or values["sd"] is None:
            return
        number = _writer(values["min"], values["max"], self.results[0]["optimal_gain"])
        least, most = number(values["min"]), number(values["max"])
        yield "It is the same on every seed." if least == most else f"Single runs range from {least} to {most}."
        if rho and rho["sd"] is not None:
            number = _writer(rho["min"], rho["max"])
            yield (
                f"The final ρ averages {number(rho['mean'])} with a standard deviation of {significant(rho['sd'], 2)}, "
                f"and ranges from {number(rho['min'])} to {number(rho['max'])}."
            )

    def _others(self) -> Iterator[str]:
        if len(self.places) < 2:
            return
        (best, *_), second, last = self.places[0], self.places[1], self.places[-1]
        runs = self.results.runs[self.measure]
        [lead] = statistics.differences(runs[best, :, None], runs[second[0], :, None])
        if lead["low"] is None or lead["high"] is None:
            luck = "one seed cannot show whether that gap is luck"
        elif (low := significant(lead["low"], 2)) == (high := significant(lead["high"], 2)) != "0":
            luck = f"that gap of {low} is more than luck, as it hardly varies with the seed"
        else:
            verdict, zero = ("is more than", "leaves out") if lead["low"] > 0 else ("may be", "includes")
            luck = f"that gap {verdict} luck, as its 95% interval, {low} to {high}, {zero} 0"
        yield f"Next {self._are(second)}, at {self.number(self.means[second[0]])}; {luck}."
        if last != second:
            number, rho = _writer(self.means[second[0]], self.means[last[0]]), self.results[last[0]]["rho"]
            estimate = f", while its ρ averages {number(rho['mean'])}" if rho and len(last) == 1 else ""
            yield f"Lowest {self._are(last)}, at {number(self.means[last[0]])}{estimate}."

    def _named(self, place: list[int]) -> str:
        first, *others = (f"“{self.names[each]}”" for each in place)
        return " and ".join([first, *(others if len(others) < 2 else [f"{len(others):,} other results"])])

    def _are(self, place: list[int]) -> str:
        return f"{'is' if len(place) == 1 else 'are'} {self._named(place)}"


def _cautions(results: Results, plan: Plan) -> Iterator[str]:
    """Say what would make the figures mislead a reader who did not know it."""
    total, first = results.runs.size, results[0]
    if diverged := int(results.runs["diverged"].sum()):
        yield f"{diverged:,} of {total:,} runs diverged."
    if unsolved := int(np.isnan(results.runs["greedy_gain"]).sum()):
        yield f"The solver could not settle the gain of {unsolved:,} of {total:,} runs, which its means leave out."
    if plan.conditions[0].task.table.has_episodes and (first["optimal_gain"] or 0) < 0:
        yield "These figures are rates: on this task they do not say whether an episode ever ends."
