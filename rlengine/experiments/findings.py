"""What an experiment found, in a few sentences that are computed from its own runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rlengine.arrays import Floats
from rlengine.experiments import statistics
from rlengine.experiments.measures import EPISODE_MEASURES, Measure
from rlengine.experiments.names import learner_names, tracked_in_words
from rlengine.experiments.plan import Plan
from rlengine.experiments.results import Results
from rlengine.experiments.studies import study_of
from rlengine.experiments.summary import Conclusion, ExperimentSummary, RunAddress, optimum_of
from rlengine.numerals import significant

_DIGITS = range(4, 14)


def with_conclusion(results: Results, plan: Plan) -> Results:
    """Return the results of `plan` with the fields of `Conclusion` added to their summary."""
    study = study_of(plan.spec)
    candidates = [study.measure if study else None, *_what_matters(results), "reward_rate"]
    known = (each for each in candidates if each in results.measures and not np.isnan(results.runs[each]).all())
    ranking = _Ranking(results, next(known, "greedy_gain"))
    sentences = [*ranking.sentences(plan.spec.task_title), *_asides(results, ranking.measure), *_cautions(results)]
    conclusion = Conclusion(
        task_title=plan.spec.task_title,
        question=study.question if study else None,
        finding=" ".join(sentences),
        ranked_by=ranking.measure,
        best_result=ranking.places[0][0],
        worst_run=_worst_run(results, ranking.measure),
    )
    return replace(results, summary={**results.summary, **conclusion}, spec=plan.spec)


def _what_matters(results: Results) -> list[Measure]:
    """Choose between the value of an episode and the gain.

    A learner with a ρ seeks the gain. But where the best gain is not positive, a policy that never arrives has it too.
    """
    if "greedy_value" not in results.measures:
        return ["greedy_gain"]
    every = results.summary["results"]
    if any(each["rho"] for each in every) and all((each["optimal_gain"] or 0) > 0 for each in every):
        return ["greedy_gain"]
    has_optimum = all(each["optimal_value"] is not None for each in every)
    return ["greedy_value", "episode_return"] if has_optimum else ["episode_return"]


def places(results: Results, measure: Measure) -> list[list[int]]:
    """Rank the results' numbers by their mean of `measure`, the best first. Those that tie share a place.

    Results with runs that are worth −∞ come last, and the fewer such runs the better.
    """
    means, endless = _sign(measure) * _finite_means(results, measure), np.isneginf(results.runs[measure]).sum(axis=1)
    means[endless == results.runs.shape[1]] = 0
    ranked: list[list[int]] = []
    for number in np.lexsort((-means, endless)).tolist():
        if np.isnan(means[number]):
            continue
        leader = ranked[-1][0] if ranked else number
        is_tied = math.isclose(means[number], means[leader], rel_tol=statistics.ROUNDING)
        if not (ranked and is_tied and endless[number] == endless[leader]):
            ranked.append([])
        ranked[-1].append(number)
    return [sorted(each) for each in ranked]


def shortfalls(results: Results, measure: Measure) -> Floats:
    """Results × runs: how far each run falls short of the optimum of its own task, which a sweep can change."""
    optima = np.array([optimum_of(result, measure) for result in results.summary["results"]], dtype=float)
    gaps: Floats = (0 if np.isnan(optima).any() else optima[:, None]) - _sign(measure) * results.runs[measure]
    return gaps


def has_worst_run(results: Results) -> bool:
    """Whether the run that the summary names as the worst is worse than any other, so that it is worth naming."""
    values, gaps = results.runs[results.summary["ranked_by"]], shortfalls(results, results.summary["ranked_by"])
    scale = np.abs(values).max(where=np.isfinite(values), initial=0)
    return bool(np.fmax.reduce(gaps, axis=None) > np.fmin.reduce(gaps, axis=None) + statistics.ROUNDING * scale)


def _sign(measure: Measure) -> int:
    """Where results are ranked by the length of an episode, shorter is better."""
    return -1 if measure == "episode_steps" else 1


def _finite_means(results: Results, measure: Measure) -> Floats:
    values = results.runs[measure]
    return statistics.means(np.where(np.isinf(values), np.nan, values).T).mean


def _worst_run(results: Results, measure: Measure) -> RunAddress:
    gaps = shortfalls(results, measure)
    result, run = np.unravel_index(np.where(np.isnan(gaps), -np.inf, gaps).argmax(), gaps.shape)
    return RunAddress(result=int(result), seed=int(results.runs["seed"][result, run]))


def _writer(*values: float | None) -> Callable[[float | None], str]:
    """Return a function that writes numbers with enough digits to tell those of `values` apart that really differ."""
    known = [each for each in values if each is not None and np.isfinite(each)]
    distinct = len({significant(each, 9) for each in known})
    digits = next(each for each in _DIGITS if len({significant(value, each) for value in known}) >= distinct)
    return lambda value: "unknown" if value is None or not np.isfinite(value) else significant(value, digits)


def _in_words(summary: ExperimentSummary, measure: Measure) -> str:
    startup, episodes = summary["startup"], summary.get("episodes")
    when = f"in episodes {startup + 1:,} to {episodes:,}" if episodes else f"after step {startup:,}"
    when = "so far" if startup == (episodes or summary["steps"]) else when
    if measure == "greedy_value":
        gamma = summary["value_gamma"] or 0
        return "the greedy policy's value from the start" + (f", at γ = {significant(gamma, 7)}," * (gamma != 1))
    if measure == "action_share":
        return f"the share of {tracked_in_words(summary)} {when}"
    return {
        "greedy_gain": "the greedy policy's gain",
        "reward_rate": "the reward received",
        "episode_return": f"the return received {when}",
        "episode_steps": f"the number of steps to an episode {when}",
    }[measure]


class _Ranking:
    """The results in the order of one measure's mean, the best first."""

    def __init__(self, results: Results, measure: Measure) -> None:
        self.results, self.measure, self.names = results, measure, results.names
        self.means, self.places = _finite_means(results, measure), places(results, measure) or [[0]]
        self.endless = np.isneginf(results.runs[measure]).sum(axis=1)
        self.top, self.bottom = ("highest", "lowest")[:: _sign(measure)]
        leaders = [place[0] for place in self.places[:2]]
        self.number = _writer(*self.means[leaders], optimum_of(results[leaders[0]], measure))

    def sentences(self, task_title: str) -> Iterator[str]:
        """Say which result is best and by how much, or for a single result, how much its runs differ."""
        summary = self.results.summary
        tied, runs, learners = self.places[0], summary["runs"], learner_names(summary)
        best = tied[0]
        with_learner = f" with {learners[0]}" if len(learners) == 1 else ""
        averaged = f" on average over {runs:,} seeds" if runs > 1 else " on one seed"
        optimum = optimum_of(self.results[best], self.measure)
        possible = "" if optimum is None else f", where the best policy earns {self.number(optimum)}"
        opening = f"On {task_title}{with_learner}, {_in_words(summary, self.measure)} is"
        value = self._figure(best) + ("" if self.endless[best] else averaged)
        if len(self.results) == 1:
            yield f"{opening} {value}{possible}."
            yield from self._spreads()
        elif len(tied) == len(self.results):
            same_task = len({optimum_of(result, self.measure) for result in summary["results"]}) == 1
            every = "both" if len(tied) == 2 else f"all {len(tied):,}"
            yield f"{opening} the same for {every} results: {value}{possible if same_task else ''}."
        else:
            yield f"{opening} {self.top} for {self._named(tied)}: {value}{possible}."
            yield from self._others()

    def aside(self) -> Iterator[str]:
        """Give the extremes of a measure that the results are not ranked by, unless several results are all alike."""
        first, last = self.places[0], self.places[-1]
        what = _in_words(self.results.summary, self.measure)
        what = what[0].upper() + what[1:]
        if first != last:
            extremes = (f"for {self._named(place)}, at {self._figure(place[0])}" for place in (first, last))
            yield f"{what} is {self.top} {next(extremes)}, and {self.bottom} {next(extremes)}."
        elif len(self.results) == 1 and not np.isnan(self.results.runs[self.measure]).all():
            yield f"{what} {'is' if self.endless[0] else 'averages'} {self._figure(0)}."

    def _figure(self, result: int) -> str:
        endless, runs, mean = self.endless[result], self.results.summary["runs"], self.number(self.means[result])
        if endless == runs:
            return "−∞" + " on every seed" * (runs > 1)
        return f"−∞ on {endless:,} of {runs:,} seeds and {mean} on the others" if endless else mean

    def _spreads(self) -> Iterator[str]:
        values, rho = self.results[0].get(self.measure), self.results[0]["rho"]
        if values is None or values["sd"] is None:
            return
        number = _writer(values["min"], values["max"], optimum_of(self.results[0], self.measure))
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
        luck = "" if self.endless[second[0]] else f"; {self._luck(best, second[0])}"
        yield f"Next {self._are(second)}, at {self._figure(second[0])}{luck}."
        if last != second:
            self.number, rho = _writer(self.means[second[0]], self.means[last[0]]), self.results[last[0]]["rho"]
            estimate = f", while its ρ averages {self.number(rho['mean'])}" if rho and len(last) == 1 else ""
            yield f"{self.bottom.title()} {self._are(last)}, at {self._figure(last[0])}{estimate}."

    def _luck(self, best: int, second: int) -> str:
        runs = _sign(self.measure) * self.results.runs[self.measure]
        [lead] = statistics.differences(runs[best, :, None], runs[second, :, None])
        if lead["low"] is None or lead["high"] is None:
            return "one seed cannot show whether that gap is luck"
        if (low := significant(lead["low"], 2)) == (high := significant(lead["high"], 2)) != "0":
            return f"that gap of {low} is more than luck, as it hardly varies with the seed"
        verdict, zero = ("is more than", "leaves out") if lead["low"] > 0 else ("may be", "includes")
        return f"that gap {verdict} luck, as its 95% interval, {low} to {high}, {zero} 0"

    def _named(self, place: list[int]) -> str:
        first, *others = (f"“{self.names[each]}”" for each in place)
        return " and ".join([first, *(others if len(others) < 2 else [f"{len(others):,} other results"])])

    def _are(self, place: list[int]) -> str:
        return f"{'is' if len(place) == 1 else 'are'} {self._named(place)}"


def _asides(results: Results, ranked_by: Measure) -> Iterator[str]:
    """Add what the ranking leaves unsaid about episodes and about a tracked action."""
    measures: list[Measure] = ["action_share"]
    if ranked_by in EPISODE_MEASURES:
        measures += ["episode_return" if ranked_by == "greedy_value" else "greedy_value"]
    elif "episode_steps" in results.measures and (results[0]["optimal_gain"] or 0) < 0:
        yield "These figures are rates, and a policy that never ends an episode can have the best."
        measures += ["episode_steps"]
    for measure in measures:
        if measure in results.measures:
            yield from _Ranking(results, measure).aside()


def _cautions(results: Results) -> Iterator[str]:
    """Say what would make the figures mislead a reader who did not know it."""
    runs, summary = results.runs, results.summary
    if any(result.get("endless") for result in summary["results"]):
        yield "A policy is worth −∞ if it may go on for ever without ending its episode."
    if diverged := int(runs["diverged"].sum()):
        yield f"{diverged:,} of {runs.size:,} runs diverged."
    if summary.get("episodes") and (capped := runs["capped"]).any():
        yield (
            f"{capped.sum():,} of {runs.size:,} runs met the cap of {summary['max_steps']:,} steps, and stopped with "
            f"as few as {runs['episodes'][capped].min():,} of their {summary['episodes']:,} episodes done. They count "
            "in the final figures as they stood, and the curves of episodes leave out those that they did not finish."
        )
    if unsolved := int(np.isnan(runs["greedy_gain"]).sum()):
        yield f"The solver could not settle the gain of {unsolved:,} of {runs.size:,} runs, which its means leave out."
    if summary.get("value_gamma") is not None and (unsolved := int(np.isnan(runs["greedy_value"]).sum())):
        yield f"The greedy policy has no known value in {unsolved:,} of {runs.size:,} runs, which its means leave out."
