"""The one model that every task compiles to. Learners sample it and the solver solves it.

A *pair* is a state with one of its legal actions; a *row* is one outcome of a pair. States, pairs and rows are
numbered in the order in which they were given, and that order is part of the storage format.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from rlengine.arrays import NONE, Bools, Floats, Ints
from rlengine.inputs import InputError, Number, listing
from rlengine.pauses import pause
from rlengine.tasks.names import Aliases, NameIndex

T = TypeVar("T", bound=np.generic)
V = TypeVar("V")

ROUNDING_ALLOWED = 0.005
Probability = Annotated[Number, Field(ge=0, le=1 + ROUNDING_ALLOWED)]
"""One of several that sum to 1, within rounding."""
# Sums closer to 1 than this are left alone, so that a table which is written out reads back the same.
_EXACT_ENOUGH = 1e-12


class Naming(Protocol):
    """What a table asks of its spec, in order to understand more than its own names."""

    def label(self, table: "Table", state: int) -> str: ...

    def aliases(self, table: "Table") -> Aliases: ...


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A Markov decision process as flat arrays. Those from `next_state` on have one element for each row."""

    states: tuple[str, ...]
    final_states: tuple[str, ...]
    """Places where an episode ends and nothing is chosen. In `next_state` they are numbered after `states`."""
    actions: tuple[str, ...]
    start: Floats
    """The probability of starting in each state."""

    pair_start: Ints
    """State s owns the pairs from `pair_start[s]` up to `pair_start[s + 1]`."""
    pair_action: Ints
    row_start: Ints
    """Pair p owns the rows from `row_start[p]` up to `row_start[p + 1]`."""

    next_state: Ints
    probability: Floats
    reward: Floats
    duration: Floats
    terminated: Bools

    has_outcomes: bool = True
    """False if only the states and the legal actions are known. The rows then mean nothing."""
    naming: Naming | None = None
    """With it, whatever takes a state's or an action's name also takes its label and its alias."""

    def __repr__(self) -> str:
        return f"Table({len(self.states)} states, {self.pair_count} pairs, {len(self.reward)} rows)"

    @property
    def pair_count(self) -> int:
        return len(self.pair_action)

    @cached_property
    def pair_state(self) -> Ints:
        return np.repeat(np.arange(len(self.states)), np.diff(self.pair_start))

    @cached_property
    def most_actions(self) -> int:
        """How many legal actions the state with the most of them has."""
        return int(np.diff(self.pair_start).max())

    @cached_property
    def row_pair(self) -> Ints:
        return np.repeat(np.arange(self.pair_count), np.diff(self.row_start))

    @cached_property
    def all_states(self) -> tuple[str, ...]:
        return self.states + self.final_states

    @cached_property
    def has_episodes(self) -> bool:
        return bool(self.terminated.any())

    @cached_property
    def has_durations(self) -> bool:
        return bool((self.duration != 1).any())

    @cached_property
    def aliases(self) -> Aliases:
        return self.naming.aliases(self) if self.naming else Aliases()

    @cached_property
    def _state_index(self) -> NameIndex:
        label = partial(self.naming.label, self) if self.naming else None
        return NameIndex(self.all_states, self.aliases.states, label)

    @cached_property
    def _action_index(self) -> NameIndex:
        return NameIndex(self.actions, self.aliases.actions)

    def state_number(self, name: str, field: str = "state", *, may_be_final: bool = False) -> int:
        """Return the number of the state with this name, label or alias. Any other text is an error in `field`."""
        number = self._state_index.number(name)
        if number == NONE or (number >= len(self.states) and not may_be_final):
            states = range(len(self.states))
            shown = (self.naming.label(self, state) if self.naming else self.states[state] for state in states)
            raise InputError(field, f"no state {name!r} has actions; the states are {listing(map(repr, shown))}")
        return number

    def action_name(self, typed: str) -> str:
        """Return the own name of the action that `typed` stands for. Text that stands for none comes back as it is."""
        number = self._action_index.number(typed)
        return typed if number == NONE else self.actions[number]

    def state_numbers(self, names: Sequence[str]) -> Ints:
        """Return the place in `all_states` of each name, label or alias, or NONE."""
        return self._state_index.numbers(names)

    def action_numbers(self, names: Sequence[str]) -> Ints:
        """Return the place in `actions` of each name or alias, or NONE."""
        return self._action_index.numbers(names)

    def by_state_number(self, named: Mapping[Any, V], field: str) -> Iterator[tuple[int, V]]:
        """Yield the items of `{state: anything}` with each state as its number.

        Another program's table also has rows for places where nothing is chosen, such as holes. They are left out.
        """
        index, seen = self._state_index, dict[int, str]()
        for key, value in named.items():
            name = str(key)
            if index.is_alias(name) and not 0 <= index.number(name) < len(self.states):
                continue
            state = self.state_number(name, field)
            if seen.setdefault(state, name) != name:
                raise InputError(field, f"{seen[state]!r} and {name!r} are the same state; give it once")
            yield state, value

    def in_own_order(self, array: NDArray[T]) -> NDArray[T]:
        """Return a states × actions array, given one that may be arranged by the aliases. Its shape tells which."""
        states, actions = self.aliases
        if array.shape != (len(states), len(actions)) or len(states) == len(self.states):
            return array
        has_actions = np.flatnonzero((states != NONE) & (states < len(self.states)))
        return array[np.ix_(has_actions[np.argsort(states[has_actions])], np.argsort(actions))]

    def pair_numbers(self, states: Ints, actions: Ints) -> Ints:
        """Return the pair of each state and action, or NONE where there is no such pair."""
        keys, wanted = self.pair_state * len(self.actions) + self.pair_action, states * len(self.actions) + actions
        order = np.argsort(keys)
        pairs = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        return np.where((keys[pairs] == wanted) & (actions != NONE), pairs, NONE)

    def check_outcomes(self) -> None:
        """Refuse to go on if the rows mean nothing."""
        if not self.has_outcomes:
            raise InputError("task", "its outcomes are not known, so it cannot be solved or simulated; give the task")

    def legal(self, state: int) -> dict[str, int]:
        """Return the names of a state's legal actions, each with the number of its pair."""
        pairs = range(self.pair_start[state], self.pair_start[state + 1])
        return {self.actions[self.pair_action[pair]]: pair for pair in pairs}

    def pair_number(self, state: str, action: str, field: str = "action") -> int:
        """Return the pair of a state and an action as they were typed. If there is none, it is an error in `field`."""
        legal = self.legal(self.state_number(state, field))
        if (name := self.action_name(action)) not in legal:
            raise InputError(field, f"{action!r} is not legal in state {state!r}; choose from {listing(legal)}")
        return legal[name]

    def pair_names(self, pair: int) -> tuple[str, str]:
        return self.states[self.pair_state[pair]], self.actions[self.pair_action[pair]]

    def by_name(self, pair_values: NDArray[Any]) -> dict[str, dict[str, Any]]:
        """Arrange one value for each pair as `{state: {action: value}}`."""
        named: dict[str, dict[str, Any]] = {state: {} for state in self.states}
        rows, actions = list(named.values()), self.actions
        for state, action, value in zip(
            self.pair_state.tolist(), self.pair_action.tolist(), pair_values.tolist(), strict=True
        ):
            rows[state][actions[action]] = value
        return named

    def by_number(self, named: Mapping[Any, Mapping[Any, V]], field: str) -> dict[int, V]:
        """Turn `{state: {action: value}}` into `{pair: value}`. An unknown name is an error in `field`."""
        numbered = {}
        for state, values in self.by_state_number(named, field):
            legal = self.legal(state)
            for action, value in values.items():
                pair = legal[action] if action in legal else self.pair_number(self.states[state], str(action), field)
                if pair in numbered:
                    raise InputError(field, f"state {self.states[state]!r} has {self.pair_names(pair)[1]!r} twice")
                numbered[pair] = value
        return numbered

    def matrix(self, pair_values: ArrayLike) -> Floats:
        """Arrange one value for each pair as states × actions, with NaN where an action is not legal."""
        matrix = np.full((len(self.states), len(self.actions)), np.nan)
        matrix[self.pair_state, self.pair_action] = pair_values
        return matrix

    def best(self, pair_values: NDArray[T]) -> NDArray[T]:
        """Return the largest of each state's values, given one value for each pair."""
        return np.maximum.reduceat(pair_values, self.pair_start[:-1])

    def rows(self, which: slice = slice(None)) -> list[dict[str, Any]]:
        """Return the rows that `which` picks, as a spec of kind `table` lists them."""
        names, actions, pair = self.all_states, self.actions, self.row_pair[which]
        outcomes = (self.next_state, self.probability, self.reward, self.duration, self.terminated)
        columns = (self.pair_state[pair], self.pair_action[pair], *(column[which] for column in outcomes))
        return [
            {
                "state": names[state],
                "action": actions[action],
                "next_state": names[next_state],
                "probability": probability,
                "reward": reward,
                "duration": duration,
                "terminated": terminated,
            }
            for state, action, next_state, probability, reward, duration, terminated in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]

    def with_final_states(self, final_states: tuple[str, ...]) -> "Table":
        """Return the same table with its final states numbered as in `final_states`, which must hold them all."""
        numbers = {name: number for number, name in enumerate(self.states + final_states)}
        renumbered = np.array([numbers[name] for name in self.all_states])
        return replace(self, final_states=final_states, next_state=renumbered[self.next_state])

    def has_same_pairs(self, other: "Table") -> bool:
        """Return whether a Q table for this table also fits `other`."""
        return (
            (self.states, self.final_states) == (other.states, other.final_states)
            and np.array_equal(self.pair_start, other.pair_start)
            and np.array_equal(self._action_names(), other._action_names())
        )

    def _action_names(self) -> NDArray[np.object_]:
        return np.array(self.actions, dtype=object)[self.pair_action]


def build_table(
    *,
    states: Sequence[str],
    final_states: Sequence[str] = (),
    actions: Sequence[str],
    start: Floats,
    state: Ints,
    action: Ints,
    next_state: Ints,
    probability: Floats,
    reward: Floats,
    duration: Floats | None = None,
    terminated: Bools | None = None,
) -> Table:
    """Make a table from outcome rows: group them by pair, add up repeats, and scale away errors of rounding.

    `states`, `final_states` and `actions` are names, and `start` has a probability for each state. The other arrays
    have one element for each row, and refer to states and actions by number. Every state needs a row. By default a
    step lasts 1 and ends no episode. Probabilities that do not sum to 1 raise `InputError`.
    """
    duration = np.ones(len(state)) if duration is None else duration
    terminated = np.zeros(len(state), dtype=bool) if terminated is None else terminated
    if not (np.isfinite(reward).all() and np.isfinite(duration).all() and (duration > 0).all()):
        raise InputError("", "its numbers are so extreme that a reward or a duration overflows")

    pause()
    _, first_row, group = np.unique(state * len(actions) + action, return_index=True, return_inverse=True)
    pair_order = np.lexsort((first_row, state[first_row]))
    pair = np.argsort(pair_order)[group]
    pair_state, pair_action = state[first_row[pair_order]], action[first_row[pair_order]]

    pause()
    totals = np.bincount(pair, probability).astype(np.float64)
    if (wrong := np.flatnonzero(far_from_one(totals))).size:
        where = f"state {states[pair_state[wrong[0]]]!r}, action {actions[pair_action[wrong[0]]]!r}"
        cause = f"the probabilities of {where} sum to {totals[wrong[0]]:.6g}, not 1"
        raise InputError(f"rows.{first_row[pair_order[wrong[0]]]}.probability", cause)

    rows, merged = _merge_repeats(pair, probability, (next_state, reward, duration, terminated))
    return Table(
        states=tuple(states),
        final_states=tuple(final_states),
        actions=tuple(actions),
        start=scaled_to_one(start, "start"),
        pair_start=np.searchsorted(pair_state, np.arange(len(states) + 1)),
        pair_action=pair_action,
        row_start=np.searchsorted(pair[rows], np.arange(len(totals) + 1)),
        next_state=next_state[rows],
        probability=np.minimum(merged / _divisors(totals)[pair[rows]], 1),
        reward=reward[rows],
        duration=duration[rows],
        terminated=terminated[rows],
    )


def scaled_to_one(shares: Floats, field: str) -> Floats:
    """Return probabilities scaled to sum to 1. If they are off by more than rounding, it is an error in `field`."""
    total = np.cumsum(shares)[-1:]  # In order: np.sum's rounding depends on the processor.
    if far_from_one(total)[0]:
        raise InputError(field, f"the probabilities sum to {total[0]:.6g}, not 1")
    return shares / _divisors(total)


def far_from_one(totals: Floats) -> Bools:
    return np.abs(totals - 1) > ROUNDING_ALLOWED + _EXACT_ENOUGH


def _divisors(totals: Floats) -> Floats:
    return np.where(np.abs(totals - 1) > _EXACT_ENOUGH, totals, 1.0)


def _merge_repeats(pair: Ints, probability: Floats, outcome: tuple[NDArray[Any], ...]) -> tuple[Ints, Floats]:
    """Return the first row of each possible outcome, in the table's order, and that outcome's whole probability."""
    order = np.lexsort((*outcome, pair))
    pause()
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = np.any([column[order][1:] != column[order][:-1] for column in (pair, *outcome)], axis=0)
    merged = np.bincount(np.cumsum(is_new) - 1, probability[order])
    rows, merged = order[is_new][merged > 0], merged[merged > 0]
    in_table = np.lexsort((rows, pair[rows]))
    return rows[in_table], merged[in_table].astype(np.float64)
