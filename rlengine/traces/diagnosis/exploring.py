"""Findings about how the agent chooses: at ties, between its best and its worst action, and when it explores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc

from rlengine.arrays import NONE, Bools, Floats, Ints
from rlengine.traces.diagnosis.choices import Choices, TableHistory
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.recordings.recording import Recording

# A count that is less likely than this is no accident.
_LEAST_LIKELY = 1e-6
_FEWEST_CHOICES = 20


class Tally(NamedTuple):
    """How often the agent made one kind of choice, such as its worst action, beside how often chance would."""

    steps: Ints
    """The steps that count, from 0."""
    did: Bools
    probability: Floats
    """For each of them, whether it made that choice, and how likely a random action was to be it."""

    @staticmethod
    def of(counts: Bools, did: Bools, probability: Floats) -> "Tally":
        return Tally(np.flatnonzero(counts), did[counts], probability[counts])

    def part(self, which: slice | Bools) -> "Tally":
        return Tally(self.steps[which], self.did[which], self.probability[which])

    def since(self, step: int) -> "Tally":
        return self.part(slice(self.steps.searchsorted(step), None))

    def beginnings(self) -> Iterator["Tally"]:
        """Yield the first few steps, twice as many, and so on, since ε may fall over any number of them."""
        for doublings in range((len(self.steps) // _FEWEST_CHOICES).bit_length()):
            yield self.part(slice(_FEWEST_CHOICES << doublings))

    @property
    def hits(self) -> int:
        return int(self.did.sum())

    @property
    def rate(self) -> float:
        """The hits, as a multiple of what random choices would give. For choices that explore, it estimates ε."""
        return self.hits / float(self.probability.sum()) if len(self.steps) else np.nan

    def is_surely_above(self, rate: float) -> bool:
        probability = min(rate * self.probability.mean(), 1) if len(self.steps) else 1
        return bool(bdtrc(self.hits - 1, len(self.steps), probability) < _LEAST_LIKELY)

    def is_surely_below(self, rate: float) -> bool:
        probability = min(rate * self.probability.mean(), 1) if len(self.steps) else 0
        return bool(bdtr(self.hits, len(self.steps), probability) < _LEAST_LIKELY)

    def first_step(self) -> int:
        """Return the first step that made the choice, from 1."""
        return int(self.steps[self.did.argmax()]) + 1


def findings_about_choices(recording: Recording) -> Iterator[Finding | None]:
    """Yield each check's finding or None, the most important first."""
    if len(recording) < 2 * _FEWEST_CHOICES or not TableHistory.can_follow(recording):
        return
    history = TableHistory(recording)
    choices = history.choices()
    halfway, actions = len(choices.legal) // 2, recording.steps["action"][: len(choices.legal)]
    if worst := _prefers_worst(choices, halfway):
        yield worst
        # An agent that avoids its best action would seem to explore all the time.
        return

    favourite = _favourite_at_ties(choices, actions)
    at_random = 1 / np.maximum(choices.legal, 1)
    if favourite != NONE:
        ties = Tally.of(choices.is_flat, actions == favourite, at_random)
        yield _ties_one_way(ties, halfway, _action_name(recording, favourite))
    if _explores_without_epsilon(recording, history):
        return
    # Where ties are drawn, a choice among equals does not show whether it explored.
    exploring = Tally.of(
        choices.has_a_best | (choices.is_flat & (favourite != NONE)),
        np.where(choices.is_flat, actions != favourite, ~choices.is_best),
        1 - np.where(choices.is_flat, at_random, choices.best_share),
    )
    if len(exploring.since(halfway).steps) >= _FEWEST_CHOICES:
        yield _exploration_grows(exploring, halfway) or _exploration_ends_early(exploring, halfway, recording, history)


def _explores_without_epsilon(recording: Recording, history: TableHistory) -> bool:
    """Whether softmax or UCB is stated, or it repeats no action until it has tried all of the state's, as UCB does."""
    if (stated := recording.header.learner) and stated.exploration != "epsilon-greedy":
        return True
    steps = recording.steps
    order = np.argsort(steps["state"], kind="stable")
    states, actions = steps["state"][order].astype(np.int64), steps["action"][order]
    is_early = np.arange(len(order)) - states.searchsorted(states) < history.legal_counts[states]
    early = (states * len(recording.actions) + actions)[is_early]
    return len(np.unique(early)) == len(early) >= _FEWEST_CHOICES


def _prefers_worst(choices: Choices, halfway: int) -> Finding | None:
    worst = Tally.of(choices.has_a_best, choices.is_worst, choices.worst_share)
    best = Tally.of(choices.has_a_best, choices.is_best, choices.best_share)
    if not any(worst.since(step).is_surely_above(1) and best.since(step).rate < 0.6 for step in (0, halfway)):
        return None
    # A fixed policy may favour an action that happens to be bad. Code that reads Q also does better than its habits:
    # where the worst action is an unusual one, or as it stops exploring.
    by_habit = Tally.of(choices.has_a_best, choices.is_worst, choices.worst_by_habit)
    unusual = by_habit.part(by_habit.probability < 0.5)
    # Code that takes the actions in turn takes the one that has learned least, but favours none.
    has_favourites = by_habit.probability.sum() > 1.05 * worst.probability.sum()
    follows_q = bool(has_favourites) and (unusual.is_surely_above(1) or by_habit.since(halfway).is_surely_above(1))
    text = (
        f"Of {len(worst.steps):,} choices between actions of different value, it took the lowest Q in {worst.hits:,} "
        f"and the highest in {best.hits:,}. The usual cause is `argmin` or `min` where `argmax` belongs, or a "
        "comparison that points the wrong way. The greedy action is the one with the largest Q."
    )
    if not follows_q:
        text += " If the actions come from a fixed policy on purpose, nothing is wrong."
    title, step = "It prefers the action with the lowest value", worst.first_step()
    return {"code": "prefers-worst", "title": title, "text": text, "fault": follows_q, "step": step}


def _favourite_at_ties(choices: Choices, actions: Ints) -> int:
    """The action that it takes when all are tied, or NONE if it seems to draw one."""
    taken, probability = actions[choices.is_flat], 1 / choices.legal[choices.is_flat]
    every = Tally(np.arange(len(taken)), np.ones(len(taken), bool), probability)
    for some in (every, *every.beginnings()) if len(taken) else ():
        favourite = int(np.bincount(taken[some.steps]).argmax())
        if some._replace(did=taken[some.steps] == favourite).is_surely_above(1.1):
            return favourite
    return NONE


def _ties_one_way(ties: Tally, halfway: int, action: str) -> Finding | None:
    # Most code breaks ties one way, and it does no harm if the ties are soon gone.
    late = ties.since(halfway)
    if len(late.steps) < halfway / 2 or not late.is_surely_above(1.2):
        return None
    often = "almost every time" if ties.did.mean() > 0.85 else "far more often than the others"
    text = (
        f"It did so in {ties.hits:,} of the {len(ties.steps):,} choices in which all actions were tied, so it seldom "
        "gets anywhere new. `np.argmax` and `max` return the first best action. Draw among the best instead: "
        "`np.random.choice(np.flatnonzero(Q[s] == Q[s].max()))`."
    )
    title = f"At a tie it takes {action} {often}"
    # The step at which the habit is first beyond doubt, so that it stays put while the recording grows.
    shown = next((each for each in ties.beginnings() if each.is_surely_above(1.2)), ties)
    step = int(shown.steps[shown.did][-1]) + 1
    return {"code": "ties-one-way", "title": title, "text": text, "fault": False, "step": step}


def _exploration_grows(exploring: Tally, halfway: int) -> Finding | None:
    late = exploring.since(halfway)
    calm = [each for each in exploring.beginnings() if each.rate < late.rate - 0.3 and each.is_surely_below(late.rate)]
    if not calm:
        return None
    early = calm[len(calm) // 2]
    text = (
        f"About {early.rate:.0%} of its choices were random up to step {early.steps[-1] + 1:,}, and about "
        f"{min(late.rate, 1):.0%} after step {halfway:,}. Usually the test is the wrong way round, as in "
        "`random() > epsilon`, or ε is raised where it should be lowered. Explore when `random() < epsilon`, and let ε "
        "shrink."
    )
    title = "It explores more and more"
    return {"code": "exploration-grows", "title": title, "text": text, "fault": False, "step": late.first_step()}


def _exploration_ends_early(
    exploring: Tally, halfway: int, recording: Recording, history: TableHistory
) -> Finding | None:
    late = exploring.since(halfway)
    has_fallen = any(each.rate > 3 * late.rate and each.is_surely_above(late.rate) for each in exploring.beginnings())
    if late.rate > (0.15 if has_fallen else 0.02) or not (harm := _what_is_missed(recording, history)):
        return None
    if has_fallen:
        # By the end it has made nine tenths of the random choices that it makes beyond its later rate.
        excess = np.cumsum(exploring.did - late.rate * exploring.probability)[: -len(late.steps) or None]
        step = int(exploring.steps[np.argmax(excess >= 0.9 * excess.max())]) + 1
        ends = recording.episode_ends[:step]
        title = (
            f"Its exploring {'ends' if late.rate < 0.03 else 'dies down'} after about {float(f'{step:.2g}'):,.0f} steps"
        )
        evidence = f"That is in episode {ends[:-1].sum() + 1:,}. After that" if ends.any() else "After that"
        advice = "Does ε shrink on every step, where you meant every episode? If not, shrink it more slowly."
    else:
        step, title, evidence = int(late.steps[0]) + 1, "It hardly explores", "In the second half of the run"
        advice = "Is ε 0, or never used? Start it near 1, and shrink it once in each episode."
    advice += " With softmax, raise the temperature."
    share = f"about {late.rate:.0%}" if late.rate >= 0.01 else "almost none"
    text = f"{evidence}, {share} of its choices are random, though {harm}. {advice}"
    return {"code": "exploration-ends-early", "title": title, "text": text, "fault": False, "step": step}


def _what_is_missed(recording: Recording, history: TableHistory) -> str:
    """Say why it should still explore. The text is empty if it has tried most actions, or Q will lead it to them."""
    if not recording.steps["reward"].any():
        return "it has not found a reward"
    states = np.flatnonzero(history.visits.sum(axis=1) >= _FEWEST_CHOICES)
    rows, is_tried = history.rows(states, len(recording)), history.visits[states].T > 0
    best_tried = np.fmax.reduce(np.where(is_tried, rows, np.nan))
    missed, legal = np.count_nonzero(~is_tried & (rows <= best_tried)), np.count_nonzero(~np.isnan(rows))
    if missed <= legal / 3:
        return ""
    return f"it has never tried {missed:,} of the {legal:,} actions of the states that it is often in"


def _action_name(recording: Recording, action: int) -> str:
    name = recording.actions[action]
    name = recording.task.table.action_name(name) if recording.task else name
    return f"action {name}" if name.isdecimal() else f"“{name}”"
