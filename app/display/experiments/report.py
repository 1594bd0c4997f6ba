"""All that the page of a finished experiment shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlengine.experiments import Results
from rlengine.experiments.findings import has_worst_run, places
from rlengine.experiments.measures import MEASURE_TITLES, Measure
from rlengine.experiments.names import tracked_in_words
from rlengine.experiments.summary import PairedComparison, optimum_of

from . import lines, pictures
from .lines import COLOURS, ChartedResult
from .words import is_about_episodes, policy_measure, worth_showing

_RATES = ("greedy_gain", "reward_rate", "startup_rate", "long_run_rate")


class ResultsView:
    """The tables and charts of `experiments/results.html`.

    `shown` numbers the results to chart; if it is empty, some are chosen. `measure` is what the sweep's charts show,
    by default the one that the finding is about.
    """

    def __init__(self, results: Results, shown: Sequence[int], measure: Measure | None) -> None:
        self._results, self.summary = results, results.summary
        self.policy_measure = policy_measure(self.summary)
        self.names = results.names
        self.measures = {each: MEASURE_TITLES[each] for each in worth_showing(self.summary, results.measures)}
        self.measure = measure if measure and measure in self.measures else self.summary["ranked_by"]
        self.best = {each: self._marked_as_best(each) for each in self.measures}
        self._ranked = [number for place in places(results, self.summary["ranked_by"]) for number in place]
        numbers = sorted({number for number in shown if number < len(results)}) or self._default_choice()
        self.colours = dict(zip(numbers, COLOURS, strict=False))
        self.charted = [ChartedResult(number, self.names[number], colour) for number, colour in self.colours.items()]
        self.most_shown = len(COLOURS)
        self.diverged = int(results.runs["diverged"].sum())
        self.optima = [optimum_of(result, self.policy_measure) for result in self.summary["results"]]
        self.has_history = bool(results.history)
        self.longest_run = int(results.runs["steps"].max())
        self.tracked = tracked_in_words(self.summary) if "track" in self.summary else None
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
        """Pick a result's worst, median and best run by its greedy policy, and the first that stopped early."""
        runs = self._results.runs[number]
        solved = runs[~np.isnan(runs[self.policy_measure])]
        ranked = solved[np.argsort(solved[self.policy_measure], kind="stable")]
        notable = {"worst": ranked[0], "median": ranked[len(ranked) // 2], "best": ranked[-1]} if len(ranked) else {}
        return notable | {why: runs[runs[why]][0] for why in ("diverged", "capped") if self._results[number].get(why)}

    def _differences(self) -> list[PairedComparison]:
        """Keep the summary's pairs of charted results, and set the best of those against each that is in no pair."""
        pairs = [
            each for each in self.summary["differences"] if {each["result"], each["baseline"]} <= set(self.colours)
        ]
        paired = {number for each in pairs for number in (each["result"], each["baseline"])}
        charted = [number for number in self._ranked if number in self.colours]
        return pairs + [self._results.difference(charted[0], number) for number in charted[1:] if number not in paired]

    def _marked_as_best(self, measure: Measure) -> list[int]:
        """Nothing is marked where all results tie, nor for a measure that is no better for being high, such as ρ."""
        better_if_high = ("greedy_value", "episode_return") if is_about_episodes(self.summary) else _RATES
        best = next(iter(places(self._results, measure)), [])
        is_marked = measure in (*better_if_high, self.summary["ranked_by"]) and len(best) < len(self._results)
        return best if is_marked else []

    def _default_choice(self) -> list[int]:
        """Choose all results if they fit, or else the first, the median, the worst and each learner's best."""
        if len(self._results) <= len(COLOURS):
            return list(range(len(self._results)))
        ranked = self._ranked or [0]
        best = {self._results[number]["learner_number"]: number for number in reversed(ranked)}
        return sorted({0, ranked[len(ranked) // 2], ranked[-1], *best.values()})
