"""Where the episodes of a log or a recording end, whether or not it marks that."""

import numpy as np

from rlengine.arrays import Bools, Ints, Records


def episode_ends(steps: Records) -> Bools:
    """The steps that are marked as an end or as a time limit."""
    ends: Bools = steps["terminated"] | steps["truncated"]
    return ends


def episode_numbers(ends: Bools) -> Ints:
    """The episode that each step belongs to, from 0."""
    return np.cumsum(ends) - ends


def jumps(state: Ints, next_state: Ints) -> Bools:
    """The steps after which the run goes on in another state than the one that they led to."""
    return np.append(state[1:] != next_state[:-1], False)


def at_time_limit(ends: Bools, time_limit: int | None) -> Bools:
    """The steps at which an episode reaches the time limit, apart from those that `ends` marks already."""
    if time_limit is None:
        return np.zeros_like(ends)
    steps = np.arange(1, len(ends) + 1)
    return np.asarray(~ends & ((steps - np.maximum.accumulate(steps * ends)) % time_limit == 0))
