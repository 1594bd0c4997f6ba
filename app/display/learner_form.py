"""What the learner's form shows of its settings, and which choices in it hide other fields."""

from typing import Any, NamedTuple

from rlengine import ALGORITHMS, Learner
from rlengine.learning.algorithms import EXPLORATION_SETTINGS
from rlengine.learning.learner import SWITCHED_OFF
from rlengine.learning.schedules import Changing

SCHEDULES = {"alpha": "visit", "beta": "step", "epsilon": "step", "temperature": "step"}
"""The settings that can change during a run, and what each counts unless it says otherwise."""
SHAPES = {"decay": ("half_at",), "linear": ("end", "over"), "exponential": ("factor", "end")}
"""The shapes of a schedule, and the numbers that each has besides its start. A decay without `half_at` is constant."""
SHAPE_HELP = {
    "decay": "{} is constant unless you give “half at” above. Then it falls to a half by that count, and on towards 0.",
    "linear": "{} goes in a straight line from its value above to this end, and then stays there.",
    "exponential": "{} starts at its value above, and is multiplied by this factor until it is down to this end.",
}
COUNTS = ("step", "episode", "visit")
CHOICES = (*ALGORITHMS, *EXPLORATION_SETTINGS, *(f"{name}-{each}" for name in SCHEDULES for each in (*SHAPES, *COUNTS)))
"""While the option of class `is-…` is chosen, whatever has the class `not-…` is hidden."""


class ScheduleFields(NamedTuple):
    shape: str
    given: dict[str, Any]
    """Its start, and whichever other parts it has."""


def schedule_fields(schedule: float | Changing) -> ScheduleFields:
    given = schedule.model_dump(exclude_none=True) if isinstance(schedule, Changing) else {"start": schedule}
    return ScheduleFields(next((shape for shape in SHAPES if given.keys() >= set(SHAPES[shape])), "decay"), given)


def hiding_classes(name: str) -> str:
    """The classes that hide a setting while an algorithm or an exploration that lacks it is chosen."""
    lacking = [key for key, algorithm in ALGORITHMS.items() if name not in algorithm.settings]
    if name in EXPLORATION_SETTINGS.values():
        lacking += [method for method, own in EXPLORATION_SETTINGS.items() if own != name]
    return " ".join(f"not-{choice}" for choice in lacking)


def has_more_settings(learner: Learner) -> bool:
    """Whether it uses any of the settings that the form folds away."""
    settings = learner.settings()
    schedules = [schedule_fields(getattr(learner, name)) for name in SCHEDULES if name in settings]
    return bool(settings.keys() & SWITCHED_OFF) or any(shape != "decay" or "per" in given for shape, given in schedules)
