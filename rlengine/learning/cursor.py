"""Where a run stands between two steps: all that a learner keeps that is not an array."""

import numpy as np

from rlengine.compiled import dtype_of


class Cursor:
    key: np.uint64
    """The run's random numbers follow from this."""
    step: int
    state: int
    pending: int
    """A pair that is already chosen for the next step, by hand or by an on-policy learner; or NONE."""
    pending_choice: int
    episodes: int
    ended_step: int
    """The step at which the last episode ended."""
    rho: float
    time_scale: float
    reward: float
    time: float
    """The totals since the start."""
    ended_reward: float
    """The total reward when the last episode ended."""

    eligible_count: int
    """How many entries have an eligibility trace."""
    fading: float
    """What those traces are multiplied by before they are next used."""
    tried_count: int
    """How many pairs the planner's model knows."""
    longest_shelf: int
    """The most outcomes that it knows for one pair."""
    coins_tossed: int
    """By Double Q, one for each update."""
    largest_q: float
    largest_q_state: int
    """Where it is. These two are kept only if ρ is read off the largest entry."""


CURSOR = dtype_of(Cursor)
