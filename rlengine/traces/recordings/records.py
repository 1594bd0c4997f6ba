"""What a recording is made of: steps, and writes to the user's Q table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlengine.arrays import NONE, Records
from rlengine.compiled import Int32, dtype_of


class RecordedStep(NamedTuple):
    """One step. States and actions are places in the recording's lists of names, and NONE is what is not known."""

    state: Int32
    action: Int32
    reward: float
    next_state: Int32
    terminated: bool = False
    truncated: bool = False
    duration: float = 1.0
    restart_state: Int32 = NONE
    """After an end or a time limit, where the next episode began."""
    next_action: Int32 = NONE
    """The action that was taken next."""
    delta: float = np.nan
    rho_after: float = np.nan
    """These two are the user's own numbers, or NaN if the code did not give them."""


class Write(NamedTuple):
    """A new value in the user's Q table. A value of −∞ says that the action is not legal in that state."""

    step: int
    """From 1. The table at the start is written at step 0."""
    state: Int32
    action: Int32
    value: float
    is_update: bool = True
    """False if it was in place before this step's update: an entry that has just been made, or a table that was
    changed between two episodes. Within a step these come first."""


RECORDED_STEP, WRITE = dtype_of(RecordedStep), dtype_of(Write)


def writes_of(step: ArrayLike, state: ArrayLike, action: ArrayLike, value: ArrayLike, *, is_update: bool) -> Records:
    """Return a `Write` for each item of `state`. Any other argument may be one number for them all."""
    writes = np.zeros(np.shape(state), WRITE)
    writes["step"], writes["state"], writes["action"] = step, state, action
    writes["value"], writes["is_update"] = value, is_update
    return writes
