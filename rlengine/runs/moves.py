"""A run's history as the calls that make it: steps, chosen actions and edits, in order."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from rlengine.inputs import InputError
from rlengine.runs.interventions import Edit, Intervention

T = TypeVar("T")


class Move(NamedTuple):
    """One call: `edit` if there is one, else a step with `action` if there is one, else `steps` steps."""

    steps: int = 0
    action: str | None = None
    edit: Edit | None = None

    def dispatch(self, *, step: Callable[[int], T], act: Callable[[str], T], edit: Callable[[Edit], T]) -> T:
        """Call the one of these that the move stands for, and return its result."""
        if self.edit:
            return edit(self.edit)
        return act(self.action) if self.action else step(self.steps)


def moves(interventions: Sequence[Intervention], last: int, most_steps: int = 2**53) -> Iterator[Move]:
    """What leads from step 0 to `last`, with at most `most_steps` steps in a call."""

    def stepping(field: str, start: int, end: int) -> Iterator[Move]:
        if end < start:
            raise InputError(field, f"it is {end:,}, but what comes before it has already reached step {start:,}")
        return (Move(min(most_steps, end - first)) for first in range(start, end, most_steps))

    reached = 0
    for number, each in enumerate(interventions):
        field = f"interventions.{number}"
        if (each.action is None) == (each.edit is None):
            raise InputError(field, "give either an action or an edit")
        if each.shows_at > last:
            raise InputError(f"{field}.step", f"it lies beyond the last step, {last:,}")
        yield from stepping(f"{field}.step", reached, each.step)
        yield Move(action=each.action, edit=each.edit)
        reached = each.shows_at
    yield from stepping("step", reached, last)
