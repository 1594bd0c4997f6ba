"""The Q table, kept so that finding a state's best action takes no search.

A *pair* is a state and one of its legal actions. Pairs are numbered, and each state's are next to each other.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Records
from rlengine.compiled import UInt32, compiled, dtype_of, inlined, signed, subroutine, unsigned
from rlengine.learning.draws import Bits, pick
from rlengine.learning.tournament import MOST_ACTIONS_SEARCHED, Standing, Tournament, play_again, play_all, tied_pair


class Entry:
    """What the learner keeps for one pair."""

    q: float
    last_delta: float
    visits: int
    last_step: int


class Ranking:
    """What is known of one state's entries. While `best > runner_up`, a change to one needs no look at the others."""

    best: float
    runner_up: float
    """No entry but the greedy one is above this. It equals `best` exactly when there is a tie."""
    greedy: UInt32
    """The first pair that has the best Q."""
    tied: UInt32
    """How many pairs have it, while there is a tie."""
    first: UInt32
    end: UInt32
    """The state's pairs are `range(first, end)`."""


ENTRY, RANKING = dtype_of(Entry), dtype_of(Ranking)


class QTable(NamedTuple):
    """Q, and what some learners keep beside it. An array that a learner does not need is empty."""

    entries: Records
    """An `Entry` for each pair."""
    rankings: Records
    """A `Ranking` for each state."""
    matches: Records
    """For states with very many actions; see `tournament.py`."""
    two_tables: Floats
    """Double Q's, pair by pair."""
    eligible: Records
    """The entries that have an eligibility trace; see `eligibility.py`."""
    swept_values: Floats
    """For value iteration: each state's value when the present sweep began."""
    own: Floats
    """The agent of a user's own rule; see `own_code.py`."""


@inlined
def entry_of(table: QTable, pair: int) -> Entry:
    entry: Entry = table.entries[unsigned(pair)]
    return entry


@inlined
def ranking_of(table: QTable, state: int) -> Ranking:
    ranking: Ranking = table.rankings[unsigned(state)]
    return ranking


@inlined
def pairs_of(table: QTable, state: int) -> range:
    ranking = ranking_of(table, state)
    return range(signed(ranking.first), signed(ranking.end))


@inlined
def max_q(table: QTable, state: int) -> float:
    return ranking_of(table, state).best


@inlined
def has_tie(table: QTable, state: int) -> bool:
    ranking = ranking_of(table, state)
    return ranking.best == ranking.runner_up


@inlined
def greedy_pair(table: QTable, state: int, bits: Bits) -> int:
    """A pair with the state's best Q. Ties are drawn uniformly."""
    ranking = ranking_of(table, state)
    if not has_tie(table, state):
        return signed(ranking.greedy)
    to_skip, chosen = pick(bits, ranking.tied), signed(ranking.first)
    if ranking.tied == ranking.end - ranking.first:
        return chosen + to_skip
    if _has_tournament(table, state):
        return tied_pair(_tournament(table, state), to_skip)
    for pair in pairs_of(table, state):
        chosen = pair if to_skip >= 0 else chosen
        to_skip -= entry_of(table, pair).q == ranking.best
    return chosen


@inlined
def set_q(table: QTable, state: int, pair: int, value: float) -> None:
    """Change one entry, and keep its state's ranking true."""
    entry, ranking = entry_of(table, pair), ranking_of(table, state)
    before, entry.q = entry.q, value
    if pair == signed(ranking.greedy):
        ranking.best = value
    else:
        ranking.runner_up = max(ranking.runner_up, value)
        if _has_tournament(table, state) and value != before:
            play_again(_tournament(table, state), pair)
    if ranking.best <= ranking.runner_up and value != before:
        if _has_tournament(table, state):
            # The greedy pair's matches have waited until now, because its changes seldom matter.
            _note(ranking, play_again(_tournament(table, state), signed(ranking.greedy)))
        else:
            _note(ranking, _search(table, state))


@subroutine
def restore_q(table: QTable, state: int, pair: int, value: float) -> None:
    """Like `set_q`, for an entry that may have overflowed."""
    entry_of(table, pair).q = value
    rank(table, state)


@inlined
def rank(table: QTable, state: int) -> None:
    """Work out a state's ranking from its entries."""
    standing = play_all(_tournament(table, state)) if _has_tournament(table, state) else _search(table, state)
    _note(ranking_of(table, state), standing)


@inlined
def _search(table: QTable, state: int) -> Standing:
    ranking = ranking_of(table, state)
    best, runner_up, greedy, tied = -np.inf, -np.inf, signed(ranking.first), 1
    for pair in pairs_of(table, state):
        q = entry_of(table, pair).q
        runner_up = max(runner_up, min(q, best))
        greedy = pair if q > best else greedy
        best = max(best, q)
    if best == runner_up:
        for pair in range(greedy + 1, signed(ranking.end)):
            tied += entry_of(table, pair).q == best
    return Standing(best, runner_up, greedy, tied)


@inlined
def _note(ranking: Ranking, standing: Standing) -> None:
    ranking.best, ranking.runner_up, ranking.greedy, ranking.tied = standing


@inlined
def _has_tournament(table: QTable, state: int) -> bool:
    return len(table.matches) != 0 and len(pairs_of(table, state)) > MOST_ACTIONS_SEARCHED


@inlined
def _tournament(table: QTable, state: int) -> Tournament:
    ranking = ranking_of(table, state)
    return Tournament(table.entries, table.matches, signed(ranking.first), signed(ranking.end))


@compiled
def rank_all(table: QTable) -> None:
    """Bring the rankings up to date after entries were set from Python."""
    for state in range(len(table.rankings)):
        rank(table, state)


@compiled
def mark_greedy(entries: Records, rankings: Records, is_greedy: Bools) -> None:
    """Write the greedy policy into `is_greedy`: for each pair, whether it has its state's best Q."""
    for ranking in rankings:
        for pair in range(ranking.first, ranking.end):
            is_greedy[pair] = entries[pair].q == ranking.best
