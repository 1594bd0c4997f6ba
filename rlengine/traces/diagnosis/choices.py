"""How each action that the agent took ranked in its own Q table, at the moment when it chose."""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.pauses import pause
from rlengine.traces.diagnosis.readings import MOST_ENTRIES, table_of_legal_actions
from rlengine.traces.recordings.recording import Recording

# Of a recording with very many actions only the first steps are ranked.
_MOST_ENTRIES_READ = 30_000_000
_ENTRIES_BETWEEN_PAUSES = 200_000


class Choices(NamedTuple):
    """How the action taken ranked, with one item for each step.

    An action is ranked among those that the agent ever takes in that state, since its code may rule the others out.
    """

    is_flat: Bools
    """Whether the state has several legal actions, and they all tie."""
    legal: Ints
    """How many legal actions the state has."""
    is_best: Bools
    is_worst: Bools
    best_share: Floats
    worst_share: Floats
    """The share of the ranked actions that are best, and worst: how often a random choice would be."""
    worst_by_habit: Floats
    """How often it would be worst if the agent ignored Q, and took each action as often as it does in that state."""

    @property
    def has_a_best(self) -> Bools:
        return self.best_share < 1


class TableHistory:
    """Looks up the user's Q table at any moment of a recording."""

    def __init__(self, recording: Recording) -> None:
        steps, writes, self._width = recording.steps, recording.writes, len(recording.actions)
        self._steps, self._default, self._moments = steps, recording.header.default_q, 2 * len(steps) + 3
        pairs = writes["state"].astype(np.int64) * self._width + writes["action"]
        keys = pairs * self._moments + 2 * writes["step"] + writes["is_update"]
        order = np.argsort(keys, kind="stable")
        # The first item is what a search finds if no write comes earlier.
        self._keys, self._values = np.append(-1, keys[order]), np.append(0.0, writes["value"][order])
        pause()
        self.visits = np.zeros(recording.shape, np.int64)
        np.add.at(self.visits, (steps["state"], steps["action"]), 1)
        is_legal = table_of_legal_actions(recording)
        self._is_legal = np.ones(self.visits.shape, bool) if is_legal is None else is_legal
        self.legal_counts = np.count_nonzero(self._is_legal, axis=1)

    @staticmethod
    def can_follow(recording: Recording) -> bool:
        """Whether the table is known, and not too large. Before any reward it may be taken as it began."""
        is_known = recording.header.q_type is not None or not recording.steps["reward"].any()
        return is_known and recording.entry_count <= MOST_ENTRIES

    def rows(self, states: Ints, steps: Ints | int) -> Floats:
        """Actions × states: Q before the updates of these steps, from 0. It is NaN where an action is not legal."""
        first = (states.astype(np.int64) * self._width + np.arange(self._width)[:, None]) * self._moments
        places = self._keys.searchsorted(first + 2 * (steps + 1), side="right") - 1
        rows = np.where(self._keys[places] >= first, self._values[places], self._default)
        return np.where(self._is_legal[states].T & (rows != -np.inf), rows, np.nan)

    def choices(self) -> Choices:
        """Rank each action that was taken, in the table as it was at that step."""
        states = self._steps["state"][: _MOST_ENTRIES_READ // self._width]
        # Searches are quicker in the order of the keys.
        order, parts = np.argsort(states, kind="stable"), []
        for some in np.array_split(order, 1 + len(order) * self._width // _ENTRIES_BETWEEN_PAUSES):
            pause()
            parts.append(self._ranked(some))
        choices = Choices._make(np.concatenate(column) for column in zip(*parts, strict=True))
        for column in choices:
            column[order] = column.copy()
        return choices

    def _ranked(self, steps: Ints) -> Choices:
        states = self._steps["state"][steps]
        ranked = self._ranked_in(self.rows(states, steps), steps)
        # Sarsa chooses before the update of the step before. That matters where the state has stayed the same.
        stayed = np.flatnonzero((steps > 0) & (self._steps["state"][steps - 1] == states))
        earlier = self._ranked_in(self.rows(states[stayed], steps[stayed] - 1), steps[stayed])
        was_best = earlier.is_best & earlier.has_a_best
        ranked.is_best[stayed] |= was_best
        ranked.is_worst[stayed] &= ~was_best
        return ranked

    def _ranked_in(self, rows: Floats, steps: Ints) -> Choices:
        visits = self.visits[self._steps["state"][steps]].T
        taken = self._steps["action"][steps], np.arange(len(steps))
        legal, tried = np.count_nonzero(~np.isnan(rows), axis=0), np.count_nonzero(visits, axis=0)
        ranked = np.where(visits > 0, rows, np.nan)
        # No comparison holds for NaN, so a row that has diverged has no best action.
        is_best, is_worst = ~(ranked < np.fmax.reduce(ranked)) & (visits > 0), ranked == np.fmin.reduce(ranked)
        return Choices(
            is_flat=(legal > 1) & (np.fmax.reduce(rows) == np.fmin.reduce(rows)),
            legal=legal,
            is_best=is_best[taken],
            is_worst=is_worst[taken],
            best_share=is_best.sum(axis=0) / tried,
            worst_share=is_worst.sum(axis=0) / tried,
            worst_by_habit=(visits * is_worst).sum(axis=0) / visits.sum(axis=0),
        )
