"""An edit in words: what it changed, from which value to which."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from cachetools import cached

from rlengine import Learner, Task
from rlengine.inputs import listing
from rlengine.learning.wording import SYMBOLS, labelled, setting_in_words
from rlengine.numerals import significant
from rlengine.runs.interventions import Edit, Setup

from ..kinds import presenter_of
from .learners import SIDE_NAMES

_MOST_LISTED = 4
_DIGITS = 6


def edit_in_words(edit: Edit, before: Setup, after: Setup) -> str:
    """Describe an edit, given what was in force before and after it, as in "ε 0.1 → 0.3; ρ 1.5 → 2"."""
    old, new = (labelled(setup.learners[edit.side], setup.task) for setup in (before, after))
    own = [*_setting_changes(edit, old, new), *_value_changes(edit, after)]
    whose = f"{SIDE_NAMES[edit.side]}'s " if len(after.learners) > 1 else ""
    parts = [whose + "; ".join(own)] if own else []
    if edit.task:
        parts.append(_task_edit_in_words(edit, before.task, after.task))
    return "; ".join(filter(None, parts)) or "nothing changed"


def _setting_changes(edit: Edit, before: Learner, after: Learner) -> Iterator[str]:
    for name in edit.learner.named() if edit.learner else ():
        # β and η are two ways to state one step size, so either can replace the other.
        old_name = ("beta" if before.eta is None else "eta") if name in ("beta", "eta") else name
        old, new = setting_in_words(before, old_name, in_full=True), setting_in_words(after, name, in_full=True)
        if old != new:
            yield f"{old} → {new.removeprefix(SYMBOLS.get(old_name, '')).lstrip()}"


def _value_changes(edit: Edit, after: Setup) -> Iterator[str]:
    task, replaced = after.task, after.replaced
    entries = (
        _change(_entry_name(task, state, action), replaced.q.get(task.table.pair_number(state, action)), value)
        for state, row in edit.q.items()
        for action, value in row.items()
    )
    if listed := listing(entries, _MOST_LISTED):
        yield listed
    if edit.add_to_q:
        yield f"Q shifted by {significant(edit.add_to_q, _DIGITS)}"
    if edit.rho is not None:
        yield _change("ρ", replaced.rho, edit.rho)


def _entry_name(task: Task, state: str, action: str) -> str:
    return f"Q({task.label(task.table.state_number(state))}, {action})"


@cached(WeakKeyDictionary(), key=lambda _edit, _before, after: after)  # Comparing tasks is too slow for every frame.
def _task_edit_in_words(edit: Edit, before: Task, after: Task) -> str:
    return listing(_task_changes(edit, before, after), _MOST_LISTED)


def _task_changes(edit: Edit, before: Task, after: Task) -> Iterator[str]:
    """Name each number as its dial does. A field that has no dial is only said to have changed."""
    old_values = {dial.path: value for dial, value in presenter_of(before).dial_positions()}
    described = set()
    for dial, value in presenter_of(after).dial_positions():
        if (old := old_values.get(dial.path)) != value:
            described.add(dial.path[0])
            yield _change(f"{dial.label} ({dial.group})", old, value)
    for name in edit.task:
        if name not in described and (after.is_large or getattr(before.spec, name, None) != getattr(after.spec, name)):
            yield f"the task's {name.replace('_', ' ')} changed"


def _change(name: str, old: float | None, new: float) -> str:
    was = "set to" if old is None else f"{significant(old, _DIGITS)} →"
    return f"{name} {was} {significant(new, _DIGITS)}"
