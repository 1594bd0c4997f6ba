"""All that the page of a finished experiment shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlengine.experiments import Results
from rlengine.experiments.findings import has_worst_run, places
from rlengine.experiments.measures import MEASURE_TITLES, Measure
from rlengine.experiments.summary import PairedComparison

from . import lines, pictures
from .lines import COLOURS, ChartedResult


class ResultsView:
    """The tables and charts of `experiments/results.html`.

    `shown` numbers the results to chart; if it is empty, some are chosen. `measure` is what the sweep's charts show,
    by default the one that the finding is about.
    """

    def __init__(self, results: Results, shown: Sequence[int], measure: Measure | None) -> None:
        self._results, self.summary = results, results.summary
        self.measure = measure if measure and measure in results.measures else self.summary["ranked_by"]
        self.names = results.names
        self.measures = {each: MEASURE_TITLES[each] for each in results.measures}
        self.best = {each: self._marked_as_best(each) for each in self.measures}
        numbers = sorted({number for number in shown if number < len(results)}) or self._default_choice()
        self.colours = dict(zip(numbers, COLOURS, strict=False))
        self.charted = [ChartedResult(number, self.names[number], colour) for number, colour in self.colours.items()]
        self.most_shown = len(COLOURS)
        self.diverged = int(results.runs["diverged"].sum())
        self.optimal_gains = {result["optimal_gain"] for result in results.summary["results"]}
        self.curves = list(lines.curve_charts(results, self.charted))
        self.sensitivities = list(lines.sensitivity_charts(self.summary, self.measure))
        self.heat_maps = list(pictures.heat_maps(self.summary, self.measure, self.best[self.measure]))
        self.distributions = list(pictures.distributions(results, self.charted))
        self.differences = self._differences()
        self.has_worst_run = has_worst_run(results)

    @property
    def worst_run(self) -> Any:
        """The final values of the run that the summary names as the worst."""
        address = self.summary["worst_run"]
        return self._results.runs[address["result"], address["seed"] - self.summary["seed"]]

    def notable_runs(self, number: int) -> dict[str, Any]:
        """Pick a result's worst, median and best run by exact gain, and the first that diverged."""
        runs = self._results.runs[number]
        solved = runs[~np.isnan(runs["greedy_gain"])]
        ranked = solved[np.argsort(solved["greedy_gain"], kind="stable")]
        notable = {"worst": ranked[0], "median": ranked[len(ranked) // 2], "best": ranked[-1]} if len(ranked) else {}
        return notable | ({"diverged": runs[runs["diverged"]][0]} if runs["diverged"].any() else {})

    def _differences(self) -> list[PairedComparison]:
        """Keep the summary's pairs of charted results, and set the best of those against each that is in no pair."""
        pairs = [
            each for each in self.summary["differences"] if {each["result"], each["baseline"]} <= set(self.colours)
        ]
        paired = {number for each in pairs for number in (each["result"], each["baseline"])}
        ranked = [number for place in places(self._results, self.summary["ranked_by"]) for number in place]
        charted = [number for number in ranked if number in self.colours]
        return pairs + [self._results.difference(charted[0], number) for number in charted[1:] if number not in paired]

    def _marked_as_best(self, measure: Measure) -> list[int]:
        """Nothing is marked where all results tie, nor for ρ, which is an estimate and no better for being high."""
        best = next(iter(places(self._results, measure)), [])
        return [] if measure == "rho" or len(best) == len(self._results) else best

    def _default_choice(self) -> list[int]:
        """Choose all results if they fit, or else the first, the median, the worst and each learner's best."""
        if len(self._results) <= len(COLOURS):
            return list(range(len(self._results)))
        means = np.nan_to_num(self._results.runs[self.summary["ranked_by"]]).mean(axis=1)
        ranked = np.argsort(-means, kind="stable").tolist()
        best = {self._results[number]["learner_number"]: number for number in reversed(ranked)}
        return sorted({0, ranked[len(ranked) // 2], ranked[-1], *best.values()})
