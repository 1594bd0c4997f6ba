"""What the presenters of kinds that admit or reject customers have in common."""

from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter

from rlengine.arrays import Bools
from rlengine.inputs import InputError, parse
from rlengine.tasks.admission import AdmissionKind

from .presenter import Presenter

AdmissionT = TypeVar("AdmissionT", bound=AdmissionKind)


class AdmissionPresenter(Presenter[AdmissionT]):
    def baseline(self) -> tuple[str, Bools]:
        return "taking everyone", self.spec.rule_policy(self.task.table, "accept-all")


def typed_count(shape: TypeAdapter[int | None], text: object, rule: str, label: str) -> int | None:
    """Read what a visitor typed for one class of a rule. An error names the class by its `label`."""
    try:
        return parse(shape, text, from_text=True)
    except InputError as error:
        raise InputError(rule, f"“{label}” {error.problems[0].cause}") from None


def ties_in_words(tied: Bools, first_level: int, unit: str) -> str:
    """Return a remark on the levels at which admitting and rejecting tie. `tied` begins at `first_level`."""
    levels = np.flatnonzero(tied) + first_level
    if len(levels) > 1:
        return f" (in {len(levels):,} of these states, rejecting is as good)"
    return f" (with {levels[0]} {unit}, rejecting is as good)" if len(levels) else ""
