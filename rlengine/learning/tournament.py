"""A knock-out tournament among the actions of a state that has very many, so that a step need not read them all.

It is a binary tree: match 1 is the final, and match m is played between the winners of 2m and 2m + 1. The actions are
its leaves, in their order, so it finds the same pairs as a search from first to last would.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Records
from rlengine.compiled import UInt32, dtype_of, inlined, signed, subroutine, unsigned

MOST_ACTIONS_SEARCHED = 64
"""Up to this many, reading them all is as quick."""
MATCHES_PER_PAIR = 2


class Standing(NamedTuple):
    """The result among some of a state's entries."""

    best: float
    runner_up: float
    greedy: UInt32
    """The first pair that has the best Q."""
    tied: UInt32


STANDING = dtype_of(Standing)


class Tournament(NamedTuple):
    entries: Records
    matches: Records
    """The `Standing` after each match, for all the states."""
    first: int
    end: int
    """This state's pairs are `range(first, end)`."""


@subroutine
def play_all(tournament: Tournament) -> Standing:
    leaves = _leaves(tournament)
    for match in range(leaves - 1, 0, -1):
        _play(tournament, leaves, match)
    return _standing(tournament, leaves, 1)


@subroutine
def play_again(tournament: Tournament, pair: int) -> Standing:
    """Replay the matches on one pair's way to the final, after its Q has changed."""
    leaves = _leaves(tournament)
    match = (leaves + pair - tournament.first) // 2
    while match:
        _play(tournament, leaves, match)
        match //= 2
    return _standing(tournament, leaves, 1)


@subroutine
def tied_pair(tournament: Tournament, to_skip: int) -> int:
    """The first of the best pairs that is left when `to_skip` of them are passed over."""
    leaves = _leaves(tournament)
    best, match = _standing(tournament, leaves, 1).best, 1
    while match < leaves:
        left = _standing(tournament, leaves, 2 * match)
        tied_on_left = left.tied * (left.best == best)
        goes_right = to_skip >= tied_on_left
        match, to_skip = 2 * match + goes_right, to_skip - tied_on_left * goes_right
    return tournament.first + match - leaves


@inlined
def _leaves(tournament: Tournament) -> int:
    leaves = MOST_ACTIONS_SEARCHED
    while leaves < tournament.end - tournament.first:
        leaves *= 2
    return leaves


@inlined
def _play(tournament: Tournament, leaves: int, match: int) -> None:
    left, right = _standing(tournament, leaves, 2 * match), _standing(tournament, leaves, 2 * match + 1)
    result = tournament.matches[unsigned(MATCHES_PER_PAIR * tournament.first + match)]
    result.best = best = max(left.best, right.best)
    result.runner_up = max(min(left.best, right.best), max(left.runner_up, right.runner_up))
    result.greedy = left.greedy if left.best >= right.best else right.greedy
    result.tied = left.tied * (left.best == best) + right.tied * (right.best == best)


@inlined
def _standing(tournament: Tournament, leaves: int, match: int) -> Standing:
    if match < leaves:
        result = tournament.matches[unsigned(MATCHES_PER_PAIR * tournament.first + match)]
        return Standing(result.best, result.runner_up, signed(result.greedy), signed(result.tied))
    pair = tournament.first + match - leaves
    return Standing(tournament.entries[unsigned(pair)].q if pair < tournament.end else -np.inf, -np.inf, pair, 1)
