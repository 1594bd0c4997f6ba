"""Results in words, for the page and the terminal alike."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, TypeVar

from rlengine.experiments.measures import EPISODE_MEASURES, MEASURES, Measure
from rlengine.experiments.names import learners_of, result_names
from rlengine.experiments.statistics import ROUNDING, Interval
from rlengine.experiments.summary import ExperimentSummary, Result, optimum_of
from rlengine.experiments.sweeps import replaced_settings
from rlengine.learning.wording import setting_in_words
from rlengine.numerals import counted

from ..learners import chips
from ..numbers import fixed, places_for

Name = TypeVar("Name", bound=str)

SHORT_TITLES = {
    "greedy_value": "greedy value",
    "episode_return": "return",
    "episode_steps": "episode's steps",
    "action_share": "tracked share",
    "greedy_gain": "greedy gain",
    "rho": "ρ",
    "reward_rate": "received",
    "long_run_rate": "after start-up",
}


def learner_chips(summary: ExperimentSummary) -> Iterator[list[str]]:
    """Yield each learner's settings as short labels, without those that the sweep replaces."""
    swept = replaced_settings(summary["sweep"])
    for learner, label in zip_longest(learners_of(summary), summary.get("labels", ())):
        replaced = {setting_in_words(learner, name) for name in swept & learner.settings().keys()}
        kept = [chip for chip in chips(learner, learner.clock != "time") if chip not in replaced]
        yield [label, *kept] if label else kept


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


def final_figure(result: Result, measure: Measure) -> str:
    """Write a result's mean with its margin, or else in how many runs the greedy policy is worth −∞."""
    if measure == "greedy_value" and (endless := result["endless"]):
        return f"−∞ in {counted(endless, 'run')}"
    return with_margin(result.get(measure))


def quantile(result: Result, measure: Measure, name: Literal["min", "median"], places: int) -> str:
    """Write the least or the median of a result's final values. Where runs are worth −∞, null stands for that."""
    spread = result.get(measure)
    value = spread[name] if spread else None
    return "−∞" if value is None and measure == "greedy_value" and result["endless"] else fixed(value, places)


def one_run(value: float, places: int) -> str:
    return "−∞" if value == -math.inf else fixed(value, places)


def is_about_episodes(summary: ExperimentSummary) -> bool:
    return summary["ranked_by"] in EPISODE_MEASURES


def policy_measure(summary: ExperimentSummary) -> Measure:
    """The measure by which this experiment judges a greedy policy."""
    return "greedy_value" if is_about_episodes(summary) and "greedy_value" in summary["results"][0] else "greedy_gain"


def worth_showing(summary: ExperimentSummary, measures: Sequence[Name]) -> list[Name]:
    """Put first what the finding is about. Where that is episodes, rates are left out, as they would mislead."""
    if not is_about_episodes(summary):
        return sorted(measures, key=lambda name: name in (*EPISODE_MEASURES, "endless"))
    has_rho = any(result["rho"] for result in summary["results"])
    return [name for name in measures if not name.endswith("_rate") and (has_rho or name not in ("greedy_gain", "rho"))]


def run_length(summary: ExperimentSummary) -> str:
    return f"{summary['episodes']:,} episodes" if summary.get("episodes") else f"{summary['steps']:,} steps"


def headline(summary: ExperimentSummary) -> str:
    cap = f", at most {summary['max_steps']:,} steps each" if summary.get("max_steps") else ""
    return f"{summary['title']}: {summary['runs']:,} × {run_length(summary)}{cap}, from seed {summary['seed']}"


def compared_measures(summary: ExperimentSummary) -> list[Measure]:
    """The two measures that a short table of paired differences has room for."""
    return [policy_measure(summary), "episode_return" if is_about_episodes(summary) else "reward_rate"]


def final_values(summary: ExperimentSummary) -> tuple[list[str], list[list[str]]]:
    """Return the headings of a short table of the final values, and a row for each result."""
    lead = policy_measure(summary)
    wanted = (
        ("episode_return", "episode_steps") if is_about_episodes(summary) else ("rho", "reward_rate", "long_run_rate")
    )
    others = [name for name in MEASURES if name in (*wanted, "action_share") and name in summary["results"][0]]
    rows = []
    for name, result in zip(result_names(summary), summary["results"], strict=True):
        best, spread = optimum_of(result, lead), result.get(lead)
        places = places_for(spread["mean"] if spread else None)
        limits = (quantile(result, lead, "min", places), fixed(best, places))
        figures = (final_figure(result, measure) for measure in others)
        rows.append([name, final_figure(result, lead), *limits, *figures, f"{result['diverged']:,}"])
    titles = (SHORT_TITLES[name] for name in others)
    return ["mean ± 95%", SHORT_TITLES[lead], "worst", "best possible", *titles, "diverged"], rows


def excludes_zero(interval: Interval) -> bool:
    low, high = interval["low"], interval["high"]
    return low is not None and high is not None and (low > 0 or high < 0)


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
