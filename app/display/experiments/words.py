"""Results in words, for the page and the terminal alike."""

import math
from collections.abc import Iterator

from rlengine.experiments.names import learners_of, result_names
from rlengine.experiments.statistics import ROUNDING, Interval
from rlengine.experiments.summary import ExperimentSummary
from rlengine.experiments.sweeps import replaced_settings
from rlengine.learning.wording import setting_in_words

from ..learners import chips
from ..numbers import fixed, places_for


def learner_chips(summary: ExperimentSummary) -> Iterator[list[str]]:
    """Yield each learner's settings as short labels, without those that the sweep replaces."""
    swept = replaced_settings(summary["sweep"])
    for learner in learners_of(summary):
        replaced = {setting_in_words(learner, name) for name in swept & learner.settings().keys()}
        yield [chip for chip in chips(learner, learner.clock != "time") if chip not in replaced]


def with_margin(interval: Interval | None) -> str:
    """Write the mean ± half of its 95% interval, with enough decimals to show that margin."""
    mean = interval["mean"] if interval else None
    if interval is None or mean is None or interval["high"] is None:
        return fixed(mean, places_for(mean))
    margin = interval["high"] - mean
    if margin <= ROUNDING * abs(mean):
        margin = 0
    places = min(max(1 - math.floor(math.log10(margin)), 3), 5) if 0 < margin < 1 else 3
    places = max(places, places_for(mean))
    return f"{fixed(mean, places)} ± {fixed(margin, places) if margin else 0}"


def headline(summary: ExperimentSummary) -> str:
    return f"{summary['title']}: {summary['runs']:,} × {summary['steps']:,} steps, from seed {summary['seed']}"


def final_values(summary: ExperimentSummary) -> tuple[list[str], list[list[str]]]:
    """Return the headings of a table of the final values, and a row for each result."""
    headings = ["mean ± 95%", "greedy gain", "worst", "best possible", "ρ", "received", "after start-up", "diverged"]
    rows = []
    for name, result in zip(result_names(summary), summary["results"], strict=True):
        gain, others = result["greedy_gain"], (result["rho"], result["reward_rate"], result["long_run_rate"])
        limits = (fixed(each, places_for(gain["mean"])) for each in (gain["min"], result["optimal_gain"]))
        rows.append([name, with_margin(gain), *limits, *map(with_margin, others), f"{result['diverged']:,}"])
    return headings, rows


def excludes_zero(interval: Interval) -> bool:
    low, high = interval["low"], interval["high"]
    return low is not None and high is not None and (low > 0 or high < 0)


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
