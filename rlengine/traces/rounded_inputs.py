"""Code may use more digits of a reward or a duration than it prints. This decides if that explains a mismatch."""

import numpy as np

from rlengine.arrays import Floats
from rlengine.traces.loading import LogInputs
from rlengine.traces.log import INPUTS, Log
from rlengine.traces.near_misses import refitted
from rlengine.traces.printed import FEW_VALUES
from rlengine.traces.replay import Replay, replay

# A rounded reward shows in the results at once. A duration counts only by ρ or V(s′), which start out small.
_USES_TO_SHOW = {"reward": 3, "duration": 50}
# Results with few digits show it later, after this many more uses times their print error over the input's.
_USES_TO_PILE_UP = 1000
# Another step size can mimic rounded inputs in a few results, in coarse ones, or if it is hardly another.
_FEWEST_RESULTS, _TIMES_FINER, _LEAST_SHARE_OFF = 20, 99, 0.005


def input_error_of(inputs: LogInputs) -> Floats | None:
    """How far the printed rewards and durations may be from those that the code used; None if they are exact."""
    errors = inputs.transition_check.input_error if inputs.transition_check else inputs.log.input_error
    return errors if errors.any() else None


@np.errstate(over="ignore")
def may_be_rounding(inputs: LogInputs, stopped: Replay) -> bool:
    """Whether rounded inputs may be what stopped a replay that took them as exact."""
    if stopped.overflowed:
        return False
    if inputs.transition_check:  # The task's own numbers show that they were rounded.
        return True
    return _uses_untested_value(inputs.log, stopped) and not _fits_another_number(inputs, stopped)


def _uses_untested_value(log: Log, stopped: Replay) -> bool:
    """Whether some reward or duration so far has been through too few right updates to be known as exact."""
    so_far = slice(stopped.row + 1)
    hidden = log.print_error[stopped.reason, stopped.row]
    telling = np.append(log.found[:, : stopped.row].any(axis=0), True)
    for name, errors in zip(INPUTS, log.input_error[:, so_far], strict=True):
        values = getattr(log, name)[so_far]
        used = telling & (errors > 0) & (values != np.round(values))
        if used.any():
            _, uses = np.unique(values[used], return_counts=True)
            fewest, error = uses.min() if len(uses) <= FEW_VALUES else uses.sum(), errors[used].max()
            if hidden >= error / 10 or fewest <= _USES_TO_SHOW[name] + _USES_TO_PILE_UP * hidden / error:
                return True
    return False


def _fits_another_number(inputs: LogInputs, stopped: Replay) -> bool:
    """Whether another step size or γ explains the log as printed, too well for that to be chance."""
    log, results = inputs.log, (stopped.reason, slice(stopped.row, None))
    printed = np.isfinite(log.print_error[results])
    is_fine = np.median(log.print_error[results][printed]) * _TIMES_FINER <= log.input_error.max()
    if not is_fine or len(np.unique(log.found[results])) < _FEWEST_RESULTS:
        return False
    # β and γ act through βτ and γ^τ, so they can make up for a rounded duration exactly.
    least = max(_LEAST_SHARE_OFF, 2 * (log.input_error[INPUTS.index("duration")] / log.duration).max())
    replays = (replay(stopped.hypothesis._replace(actions=actions)) for actions in inputs.action_sets)
    return any(miss.share_off > least for each in replays for miss in refitted(each))
