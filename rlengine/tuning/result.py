"""What a search for settings found, in figures and in words."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from rlengine.interop.notebooks import Displayable
from rlengine.learning.algorithms import EXPLORATION_SETTINGS
from rlengine.learning.learner import Learner, LearnerSettings
from rlengine.learning.wording import joined, setting_in_words
from rlengine.numerals import significant
from rlengine.tuning.choices import Changes
from rlengine.tuning.gap import GapScorer
from rlengine.tuning.trials import Trial

Verdict: TypeAlias = Literal["found", "improved", "already-works", "nothing-better"]
_SUCCESS, _RELIABLE = 0.99, 0.9
_TITLES: dict[Verdict, str] = {
    "found": "Found settings that work",
    "improved": "Found better settings, but none that work every time",
    "already-works": "The given settings already work",
    "nothing-better": "Nothing worked better than the given settings",
}


@dataclass(frozen=True)
class Confirmation:
    """How some settings did on seeds that the search had not used."""

    seeds: int
    successes: int
    """On how many seeds the greedy policy closed 99% of the gap."""
    share: float
    """The mean share of the gap that it closed."""
    median: float | None
    """Its median gain or value. None if most runs diverged or never end an episode."""


@dataclass(frozen=True)
class SettingChange:
    """One change that mattered, in words."""

    setting: str
    """Its name. A way to explore and its amount count as one, `exploration`."""
    before: str
    after: str


@dataclass(frozen=True, repr=False)
class Tuning(Displayable):
    """What `tune` found."""

    learner: LearnerSettings
    """Every setting, to pass to `Run`. They are the given ones, unless better ones were confirmed."""
    verdict: Verdict
    finding: str
    changes: list[SettingChange]
    """The change that matters most comes first."""
    before: Confirmation
    after: Confirmation
    measure: Literal["gain", "value"]
    random: float
    best: float
    """`random` and `best` are the gains or values between which the gap lies."""
    steps: int
    candidates: int
    """How many were tried."""

    def __repr__(self) -> str:
        return f"Tuning({self.verdict}, {self.learner})"

    def __str__(self) -> str:
        changes = [f"  {each.after}, in place of {each.before}" for each in self.changes]
        return "\n".join([f"{self.title}{':' if changes else '.'}", *changes, self.finding])

    @property
    def title(self) -> str:
        return _TITLES[self.verdict]

    def as_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return asdict(self)


def describe(
    scorer: GapScorer, steps: int, before: Trial, after: Trial, changes: Sequence[Changes], candidates: int
) -> Tuning:
    """Sum up the trials of the given settings and of those that are offered, which differ by `changes`."""
    old, new = _confirmation(scorer, before), _confirmation(scorer, after)
    works = new.successes >= _RELIABLE * new.seeds
    verdict: Verdict = ("found" if works else "improved") if changes else "already-works" if works else "nothing-better"
    measure: Literal["gain", "value"] = "value" if scorer.discounting else "gain"
    in_words = [_change_in_words(before.learner, after.learner, each) for each in changes]
    gap = f"{_SUCCESS:.0%} of the gap from a random policy to the best"
    sentences = [
        f"After {steps:,} steps, the greedy policy closed {gap} on {new.successes} of {new.seeds} fresh seeds"
        + (f". With the given settings it did so on {old.successes or 'none'}." if changes else "."),
        _averages(old, new) if changes else "" if works else f"On average it closed {_percent(new.share)}.",
        _what_mattered(in_words),
        "" if works else _why_not(scorer, after.learner, candidates),
        f"The search had the task's exact table, and judged each policy by its exact {measure}; "
        "a learner in the real world has no such judge.",
    ]
    settings = after.learner.settings()
    if "exploration" in after.learner.applicable:
        settings["exploration"] = after.learner.exploration  # Even the default, so that it replaces another.
    finding = " ".join(filter(None, sentences))
    return Tuning(
        settings, verdict, finding, in_words, old, new, measure, scorer.random, scorer.best, steps, candidates
    )


def _confirmation(scorer: GapScorer, trial: Trial) -> Confirmation:
    figures = np.nan_to_num(np.array(trial.runs)[:, -1], nan=-np.inf, neginf=-np.inf)
    shares, median = scorer.shares(figures), float(np.quantile(figures, 0.5, method="lower"))
    successes = int((shares >= _SUCCESS).sum())
    return Confirmation(len(shares), successes, float(shares.mean()), median if math.isfinite(median) else None)


def _change_in_words(before: Learner, after: Learner, change: Changes) -> SettingChange:
    def words(learner: Learner) -> str:
        if "exploration" in change:
            amount = setting_in_words(learner, EXPLORATION_SETTINGS[learner.exploration], in_full=True)
            is_plain = learner.exploration == "epsilon-greedy"
            return amount if is_plain else f"{setting_in_words(learner, 'exploration')} with {amount}"
        names = [name for name in change if before.value_of(name) != after.value_of(name)]
        return " with ".join(setting_in_words(learner, name, in_full=True) for name in names)

    return SettingChange(next(iter(change)), words(before), words(after))


def _averages(old: Confirmation, new: Confirmation) -> str:
    return f"On average it closed {_percent(new.share)}, up from {_percent(old.share)}."


def _percent(share: float) -> str:
    """Rounded down, so that only the best policy has 100%."""
    return f"{significant(math.floor(round(share * 10_000, 6)) / 100)}%"


def _what_mattered(changes: Sequence[SettingChange]) -> str:
    if not changes:
        return ""
    first, *others = (f"“{each.after}”" for each in changes)
    if not others:
        return f"What made the difference was {first}."
    return f"What made most of the difference was {first}, but it also did worse without {joined(others)}."


def _why_not(scorer: GapScorer, learner: Learner, candidates: int) -> str:
    aimed = float(scorer.shares(np.array(scorer.goal)))
    if aimed < _SUCCESS:
        return (
            f"At γ = {learner.gamma:.6g} the learner aims for a policy that closes only {_percent(aimed)}, "
            "so raise γ or learn the average reward."
        )
    return f"The search tried {candidates} candidates. More steps, traces, planning or another algorithm may help."
