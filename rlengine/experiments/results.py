"""What an experiment found: each run's figures, and their statistics."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

import numpy as np

from rlengine.arrays import Floats, Ints, Records
from rlengine.experiments import statistics
from rlengine.experiments.measures import CURVE_TITLES, MEASURES, PER_EPISODE, Measure
from rlengine.experiments.names import result_names
from rlengine.experiments.plan import start_run
from rlengine.experiments.spec import ExperimentSpec
from rlengine.experiments.summary import ExperimentSummary, PairedComparison, Result, RunResult, optimum_of
from rlengine.inputs import InputError, listing
from rlengine.interop.notebooks import Displayable
from rlengine.runs.run import Run

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

TableName: TypeAlias = Literal["runs", "curves", "run_curves", "episodes"]
NO_HISTORY = "this experiment has no curves of single seeds, as it was imported or an earlier release stored it"


@dataclass(frozen=True, eq=False)
class ResultCurve:
    """One measure of one result as its runs go on. NaN marks a gap."""

    result: int
    """The result's number."""
    name: str
    """The result's name, for a legend."""
    title: str
    """What is measured."""
    x_label: str
    """What `x` counts: "step" or "episode"."""
    x: Ints
    mean: Floats
    low: Floats
    high: Floats
    """`low` and `high` bound the 95% interval of the mean."""
    best: float | None
    """What the best policy has, if this measure can be held against that."""
    _read_runs: Callable[[], Floats] = field(repr=False)

    @property
    def runs(self) -> Floats:
        """Runs × points: the curve of each single seed."""
        return self._read_runs()


@dataclass(frozen=True, eq=False, repr=False)
class Results(Displayable):
    """What an experiment found. `results[i]` is the `Result` of one learner at one point of the sweep."""

    summary: ExperimentSummary
    runs: Records
    """Results × runs, with the fields of `RunResult`: `runs["greedy_gain"][0]` is the first result's gain on each seed.

    NaN marks a figure that does not exist.
    """
    history: Mapping[str, Floats] = field(default_factory=dict)
    """For each measure with a curve, results × runs × points. Read it through `curves` and `episodes`."""
    spec: ExperimentSpec | None = None
    """What was run, with the task and every setting written out."""

    def __repr__(self) -> str:
        return f"Results({self.summary['title']!r}, {len(self.runs)} × {self.summary['runs']:,} runs)"

    def __getitem__(self, number: int) -> Result:
        return self.summary["results"][number]

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def finding(self) -> str:
        """What the runs show, in a few sentences."""
        return self.summary["finding"]

    @cached_property
    def names(self) -> list[str]:
        """Each result's name: its learner's label or distinctive settings, and its swept values."""
        return result_names(self.summary)

    @cached_property
    def episodes(self) -> dict[str, Floats]:
        """Each episode's undiscounted `return` and `steps`, and any `action_share`, as results × runs × episodes.

        An episode that a run did not finish, because it diverged or met the cap on steps, has NaN.
        """
        if not self.summary.get("episodes"):
            raise InputError("episodes", "this experiment ran for a number of steps; give episodes to keep each one")
        return {name: self.history[measure] for name, measure in PER_EPISODE.items() if measure in self.history}

    @property
    def measures(self) -> list[Measure]:
        """The final figures that this experiment has."""
        return measures_in(self.runs)

    @property
    def curve_measures(self) -> list[str]:
        """The measures that `curves` can give."""
        return [name for name in CURVE_TITLES if any(name in result["curves"] for result in self.summary["results"])]

    def curves(self, measure: str) -> list[ResultCurve]:
        """Return the curve of `measure`, one of `curve_measures`, for each result that has it."""
        own_name = PER_EPISODE.get(measure, measure)
        if own_name not in self.curve_measures:
            raise InputError("measure", f"there is no curve of {measure!r}; choose from {listing(self.curve_measures)}")
        return [self._curve(own_name, number) for number in range(len(self)) if own_name in self[number]["curves"]]

    def frame(self, table: TableName = "runs") -> "pl.DataFrame":
        """Return a tidy Polars data frame. Its `.to_pandas()` gives one for pandas.

        `table` says what a row is: a run (`runs`), a point of a mean curve (`curves`), a point of one seed's curve
        (`run_curves`), or an episode (`episodes`).
        """
        from rlengine.experiments.tidy import tidy_frame  # Polars is slow to import.

        return tidy_frame(self, table)

    def plot(
        self,
        measure: str | None = None,
        ax: "Axes | None" = None,
        *,
        seeds: bool = False,
        against: str | None = None,
        only: Sequence[int] | None = None,
    ) -> "Axes":
        """Draw a measure's mean with its 95% band, and return the matplotlib axes. It needs the extra `plot`.

        Args:
            measure: One of `curve_measures` or `measures`. Default: the one that the finding is about.
            ax: Where to draw. Default: in a new figure.
            seeds: Draw each single seed in place of the band.
            against: A swept setting, to draw the final values against in place of learning curves.
            only: The numbers of the results to draw. Default: all.
        """
        from rlengine.interop.plots.results import plot_results

        return plot_results(self, measure or self.summary["ranked_by"], ax, seeds=seeds, against=against, only=only)

    def run(self, result: int, seed: int, *, max_steps: int = sys.maxsize) -> Run:
        """Replay one run of the result with this number, bit for bit, to its last step or for `max_steps`."""
        if self.spec is None:
            raise InputError("results", "without their spec, their runs cannot be replayed")
        run = start_run(self.spec, result, seed)
        final = self.runs[result, seed - self.spec.seed]
        return run.step(min(int(final["steps"] + final["diverged"]), max_steps))  # It tries the step that overflows.

    def worst_run(self) -> Run:
        """Replay the run that did worst by the measure that the finding is about."""
        return self.run(**self.summary["worst_run"])

    def difference(self, result: int, baseline: int) -> PairedComparison:
        """Subtract the result numbered `baseline` from the one numbered `result`, seed by seed."""
        return compare(self.runs, result, baseline)

    def as_json(self, *, runs: bool = True, curves: bool = True) -> ExperimentSummary:
        """Return the summary as REST gives it. `runs` and `curves` say whether each result includes those."""
        results = [result.copy() for result in self.summary["results"]]
        for result, finals in zip(results, self.runs, strict=True):
            if not curves:
                del result["curves"]
            if runs:
                names = finals.dtype.names
                columns = (statistics.listed(finals[name]) for name in names)
                rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
                result["runs"] = cast(list[RunResult], rows)
        return {**self.summary, "results": results}

    def _curve(self, measure: str, number: int) -> ResultCurve:
        result = self[number]
        points: Any = result["curves"][measure]
        unit = "episode" if "episode" in points else "step"
        x, best = np.array(points[unit]), None if measure == "reward_rate" else optimum_of(result, measure)
        mean, low, high = (np.array(points[name], float) for name in ("mean", "low", "high"))
        read_runs = partial(self._run_curves, measure, number, x)
        return ResultCurve(number, self.names[number], CURVE_TITLES[measure], unit, x, mean, low, high, best, read_runs)

    def _run_curves(self, measure: str, number: int, x: Ints) -> Floats:
        if measure not in self.history:
            raise InputError("measure", NO_HISTORY)
        return statistics.in_stretches(self.history[measure][number], x)


def measures_in(finals: Records) -> list[Measure]:
    """Return the measures that an array of final values has fields for."""
    return [name for name in MEASURES if name in (finals.dtype.names or ())]


def compare(finals: Records, result: int, baseline: int) -> PairedComparison:
    """Subtract one row of final values from another."""
    measures = measures_in(finals)
    values, baselines = (np.column_stack([finals[each][name] for name in measures]) for each in (result, baseline))
    found = zip(measures, statistics.differences(values, baselines), strict=True)
    return PairedComparison(
        result=result, baseline=baseline, measures={name: each for name, each in found if each["mean"] is not None}
    )
