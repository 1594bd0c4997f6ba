"""The search: guess, breed the best guesses, race the finalists, and put back each change that does not matter."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeAlias

from rlengine.learning.learner import Learner
from rlengine.tuning.choices import Changes, Choice
from rlengine.tuning.trials import Trial, Trials

Place: TypeAlias = tuple[int, int] | None
"""The row and the column of an option, or None to keep the learner's own settings."""
Candidate: TypeAlias = tuple[Place, ...]
"""A place for each choice."""

# Shares of the budget. What is left over confirms the winner.
_GUESSING, _BREEDING, _RACING, _PUTTING_BACK = 0.2, 0.36, 0.18, 0.14
_LIKELY_GUESSES = 12
_KEEPING = 0.15
"""How often a guess keeps the learner's own settings for a choice."""
_GENERATIONS = 6
_PARENTS = 8
_ROUNDS = (8, 4, 2)
"""How many finalists are left in each round of the race."""
_MOST_SEEDS = 24
_DRAWS = 1000
_LUCK = 0.3
"""About how much a single run's loss can flatter a candidate."""
_HARMLESS = 0.04
"""A rise in the mean loss that is too small to keep a change for."""


class SettingsSearch:
    """Looks for the candidate with the least loss, in about `budget` of work."""

    def __init__(self, learner: Learner, choices: Sequence[Choice], trials: Trials, budget: float, seed: int) -> None:
        self._learner, self._choices, self._trials, self._budget = learner, choices, trials, budget
        self._seed, self._random = seed, Random(seed)
        self._tried: dict[Candidate, Trial] = {}

    @property
    def candidates_tried(self) -> int:
        return len(self._tried)

    def best_changes(self) -> list[Changes]:
        """Return the changes that the best candidate needs, with the one that matters most first."""
        self._try_new(self._guess, _GUESSING * self._budget)
        for _ in range(_GENERATIONS):
            self._breed(_BREEDING * self._budget / _GENERATIONS)
        finalists = self._ranked(list(self._tried))
        for count in _ROUNDS:
            finalists = finalists[:count]
            trials = [self._tried[each] for each in finalists]
            more = self._seeds_for(trials, _RACING / len(_ROUNDS))
            self._trials.extend((each, len(each.runs) + more) for each in trials)
            finalists = self._ranked(finalists)
        return self._needed_changes(finalists[0])

    def _breed(self, work: float) -> None:
        """Give the best candidates one more seed, lest they were lucky, and spend the rest on their like."""
        ends_at = self._trials.work_done + work
        best = [self._tried[each] for each in self._ranked(list(self._tried))[:_PARENTS]]
        affordable = int(work / 2 / max(each.cost for each in best))
        self._trials.extend((each, min(len(each.runs) + 1, _MOST_SEEDS)) for each in best[:affordable])
        parents = self._ranked(list(self._tried))[:_PARENTS]
        self._try_new(lambda: self._child(parents), ends_at - self._trials.work_done)

    def _try_new(self, draw: Callable[[], Candidate], work: float) -> None:
        new: list[Trial] = []
        for _ in range(_DRAWS):
            if (candidate := draw()) not in self._tried:
                new.append(self._trial(candidate))
                if (work := work - new[-1].cost) <= 0:
                    break
        self._trials.extend((each, 1) for each in new)

    def _guess(self) -> Candidate:
        """Where runs are dear there are few guesses, so the first ones keep to the likely options."""
        is_bold = len(self._tried) >= _LIKELY_GUESSES and self._random.random() < 0.6
        return tuple(self._any_option(each) if is_bold else self._likely_option(each) for each in self._choices)

    def _likely_option(self, choice: Choice) -> Place:
        rows, columns = choice.likely_rows, choice.likely_columns
        if not rows:
            return self._any_option(choice)
        return rows[self._below(len(rows))], columns[self._below(len(columns))]

    def _any_option(self, choice: Choice) -> Place:
        if self._random.random() < _KEEPING:
            return None
        return self._below(len(choice.options)), self._below(len(choice.options[0]))

    def _child(self, parents: Sequence[Candidate]) -> Candidate:
        """Take most settings from one parent and some from another, and then move one or two."""
        one, other = (parents[min(self._below(len(parents)), self._below(len(parents)))] for _ in range(2))
        child = [theirs if self._random.random() < 0.25 else own for own, theirs in zip(one, other, strict=True)]
        for _ in range(1 + self._below(2)):
            number = self._below(len(child))
            choice, place = self._choices[number], child[number]
            if place is None or self._random.random() < 0.25:
                child[number] = self._any_option(choice)
            else:
                child[number] = self._near(place[0], len(choice.options)), self._near(place[1], len(choice.options[0]))
        return tuple(child)

    def _near(self, index: int, count: int) -> int:
        return min(max(index + self._below(3) - 1, 0), count - 1)

    def _below(self, count: int) -> int:
        return int(self._random.random() * count)  # Python promises that only `random` stays the same.

    def _ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        def cautious_loss(candidate: Candidate) -> float:
            losses = self._trials.losses(self._tried[candidate])
            return float(losses.mean()) + _LUCK / math.sqrt(len(losses))

        return sorted(candidates, key=cautious_loss)

    def _needed_changes(self, winner: Candidate) -> list[Changes]:
        """Put each change back in turn, and leave it out if the candidate does as well without it."""
        changed = [number for number, place in enumerate(winner) if place]
        seeds = max(self._seeds_for([self._tried[winner]] * (len(changed) + 1), _PUTTING_BACK), 2)

        def loss_of(candidate: Candidate) -> float:
            self._trials.extend([(self._trial(candidate), seeds)])
            return float(self._trials.losses(self._tried[candidate])[:seeds].mean())

        allowed, loss_without = loss_of(winner) + _HARMLESS, {}
        for number in reversed(changed):
            simpler = (*winner[:number], None, *winner[number + 1 :])
            if (loss := loss_of(simpler)) <= allowed:
                winner, allowed = simpler, min(allowed, loss + _HARMLESS)
            else:
                loss_without[number] = loss
        changes = self._changes(winner)
        return [changes[number] for number in sorted(loss_without, key=lambda number: -loss_without[number])]

    def _seeds_for(self, trials: Sequence[Trial], share: float) -> int:
        return min(max(round(share * self._budget / sum(each.cost for each in trials)), 1), _MOST_SEEDS)

    def _trial(self, candidate: Candidate) -> Trial:
        if candidate not in self._tried:
            self._tried[candidate] = self._trials.new(with_changes(self._learner, self._changes(candidate)), self._seed)
        return self._tried[candidate]

    def _changes(self, candidate: Candidate) -> list[Changes]:
        places = zip(self._choices, candidate, strict=True)
        return [choice.options[place[0]][place[1]] if place else {} for choice, place in places]


def with_changes(learner: Learner, changes: Sequence[Changes]) -> Learner:
    return learner.changed_by({name: value for each in changes for name, value in each.items()})
