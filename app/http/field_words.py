"""Errors in the words of a page."""

import re

from rlengine.experiments.sweeps import SETTINGS
from rlengine.inputs import Problem
from rlengine.learning.wording import SYMBOLS

# Parts of a field's path that a page leaves out, those that it writes otherwise, and those that users' names follow.
_WRAPPERS = {"learner", "until", "edit", "task"}
_WORDS = SYMBOLS | {
    "rho": "ρ",
    "q": "Q",
    "startup": "start-up",
    "count": "steps",
    "horizon": "until",
    "gain_points": "points of exact gain",
}
_ONE_OF = {"learners": "learner", "rivals": "rival", "rows": "row", "classes": "class", "limits": "limit"}
_HOLD_NAMES = {"q", "initial_q", "legend", "start", "columns"}
_SCHEDULE_START = re.compile(rf"\b({'|'.join(SYMBOLS)}|temperature)\.start$")
_SWEPT_NAME = re.compile(r"\b[a-z][\w.]*(?= = |: | is chosen)")


def problem_in_words(problem: Problem) -> Problem:
    """Reword the problem's field. The cause of a sweep's problem names settings too, as in "with gamma = 2"."""
    field, cause = problem
    if field == "sweep":
        cause = _SWEPT_NAME.sub(lambda name: SETTINGS.get(name[0]) or field_in_words(name[0]), cause)
    elif field.startswith("sweep.") and (swept := SETTINGS.get(field.removeprefix("sweep."))):
        return Problem(f"sweep, {swept}", cause)
    return Problem(field_in_words(field), cause)


def field_in_words(field: str) -> str:
    """Name a field as a page does, so that `learners.0.alpha.half_at` becomes "learner 1, α, half at"."""
    parts, words = _SCHEDULE_START.sub(r"\1", field).split("."), list[str]()
    for place, part in enumerate(parts):
        if part.isdecimal() and words:
            words[-1] = f"{_ONE_OF.get(words[-1], words[-1])} {int(part) + 1:,}"
        elif not (part in _WRAPPERS and parts[place + 1 :]):
            words.append(_WORDS.get(part) or " ".join(_WORDS.get(word, word) for word in re.split("[_-]", part)))
            if part in _HOLD_NAMES:
                return ", ".join([*words, *filter(None, [".".join(parts[place + 1 :])])])
    return ", ".join(words)
