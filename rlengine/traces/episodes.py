"""Where episodes are cut off, if a log or a recording does not mark it."""

import numpy as np

from rlengine.arrays import Bools, Ints


def jumps(state: Ints, next_state: Ints) -> Bools:
    """The steps after which the run goes on in another state than the one that they led to."""
    return np.append(state[1:] != next_state[:-1], False)


def at_time_limit(ends: Bools, time_limit: int | None) -> Bools:
    """The steps at which an episode reaches the time limit, apart from those that `ends` marks already."""
    if time_limit is None:
        return np.zeros_like(ends)
    steps = np.arange(1, len(ends) + 1)
    return np.asarray(~ends & ((steps - np.maximum.accumulate(steps * ends)) % time_limit == 0))
