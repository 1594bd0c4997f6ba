"""Step sizes and values of γ that are a little off the stated ones, and whether a log fits them."""

from collections.abc import Iterator
from typing import NamedTuple

from rlengine.learning.learner import Learner
from rlengine.learning.schedules import Changing
from rlengine.traces.log import RESULTS
from rlengine.traces.replay import Hypothesis, Replay, replay

_SETTINGS = ("alpha", "beta", "eta", "gamma", "trace_decay")
_SHARES_OFF = (0.01, 0.05, 0.25)
_NEWTON_STEPS, _NUDGE = 16, 1e-9


class NearMiss(NamedTuple):
    """Another value of a setting, with which the whole log fits. For a schedule, it is the value at the start."""

    setting: str
    stated: float
    fitting: float

    @property
    def share_off(self) -> float:
        return abs(self.fitting / self.stated - 1)


def near_misses(matching: Hypothesis) -> Iterator[NearMiss]:
    """For each step size and γ that the log does not pin down to 1%, the furthest of some other values that fits."""
    for name, stated in _numbers_of(matching.learner).items():
        others = [_furthest_that_fits(matching, name, stated, direction) for direction in (1, -1)]
        if (furthest := max(others, key=lambda value: round(abs(value / stated - 1), 6))) != stated:
            yield NearMiss(name, stated, furthest)


def refitted(stopped: Replay) -> Iterator[NearMiss]:
    """For a log that differs: each step size or γ that makes all of it fit, if changed by less than a factor of two."""
    for name, stated in _numbers_of(stopped.hypothesis.learner).items():
        if (value := _solve_for(stopped, name, stated)) is not None:
            yield NearMiss(name, stated, value)


def _solve_for(stopped: Replay, name: str, value: float) -> float | None:
    """Newton's method on the first result that differs, with bisection where it would overshoot."""
    hypothesis, low, high = stopped.hypothesis, value / 2, value * 2
    found = hypothesis.actions.numbered.log.found
    for _ in range(_NEWTON_STEPS):
        nudged = _replay_with(hypothesis, name, value * (1 + _NUDGE))
        if stopped.fits or stopped.overflowed or (nudged.row, nudged.reason) != (stopped.row, stopped.reason):
            return None
        expected, moved = (float(each.update[RESULTS[stopped.reason]][0]) for each in (stopped, nudged))
        if moved == expected:
            return None
        step = (float(found[stopped.reason, stopped.row]) - expected) / (moved - expected) * value * _NUDGE
        low, high = (value, high) if step > 0 else (low, value)
        value = value + step if low < value + step < high else (low + high) / 2
        if (stopped := _replay_with(hypothesis, name, value)).fits:
            return value
    return None


def _furthest_that_fits(matching: Hypothesis, name: str, stated: float, direction: int) -> float:
    furthest = stated
    for share in _SHARES_OFF:
        value = stated * (1 + direction * share)
        if value > 1 and name != "eta":
            break
        if not _replay_with(matching, name, value).fits:
            break
        furthest = value
    return furthest


def _numbers_of(learner: Learner) -> dict[str, float]:
    """The step sizes, γ and λ that are in force and not 0. A schedule is given by its start."""
    in_force = learner.settings()
    settings = {name: getattr(learner, name) for name in _SETTINGS if name in in_force}
    starts = {name: setting.start if isinstance(setting, Changing) else setting for name, setting in settings.items()}
    return {name: start for name, start in starts.items() if start}


def _replay_with(hypothesis: Hypothesis, name: str, value: float) -> Replay:
    setting = getattr(hypothesis.learner, name)
    changed = setting.model_copy(update={"start": value}) if isinstance(setting, Changing) else value
    return replay(hypothesis._replace(learner=hypothesis.learner.model_copy(update={name: changed})))
