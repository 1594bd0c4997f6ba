"""The forms that edit a running session, and the `Edit` that each of them means."""

from typing import Any

from rlengine import InputError, Run, Task
from rlengine.inputs import parse
from rlengine.learning.learner import FIXED_AT_START, RHO_STEP_SIZES, SWITCHED_OFF
from rlengine.runs.interventions import EDIT, Edit

from ..display.frame import View
from ..http.forms import Fields, learner_from, under
from ..kinds import presenter_of
from .dials import NUMBER, turn_dials


def _task_changes(task: Task, typed: Fields) -> dict[str, Any]:
    presenter = presenter_of(task)
    dials = presenter.dials()
    return turn_dials(dials, presenter.dial_settings(), typed) if dials else {}


def _learner_changes(fields: Fields, run: Run, side: int) -> dict[str, Any]:
    current, typed = run.history.setups[-1].learners[side], learner_from(fields)
    # A field that was emptied switches its setting off.
    stated = SWITCHED_OFF | typed.named()
    changed = {name: value for name, value in stated.items() if value != getattr(current, name)}
    if typed.eta is None and current.eta is not None:
        changed["beta"] = typed.beta
    if changed.keys() & RHO_STEP_SIZES and "time_scale" in typed.named() and run.task.table.has_durations:
        changed["time_scale"] = typed.time_scale  # Or a stated β would put it back to 1.
    fixed = [name for name in changed if name in FIXED_AT_START]
    if fixed or parse(NUMBER, fields.get("seed", run.seed), "seed", from_text=True) != run.seed:
        raise InputError(fixed[0] if fixed else "seed", "it cannot change during a run; press Start over to use it")
    return changed


def edit_from(fields: Fields, run: Run, view: View) -> Edit:
    """Return the edit that a form asks for: of the learner, of the task's dials, or of the entry open in `view`."""
    edit = parse(EDIT, under("edit", fields), from_text=True).given()
    side = edit.get("side", 0)
    run.history.setups[-1].check_side(side)
    if under("learner", fields) and (changes := _learner_changes(fields, run, side)):
        edit["learner"] = changes
    if typed := under("dial", fields):
        edit["task"] = _task_changes(run.task, typed)
    if "value" in fields and view.entry is not None and view.entry < run.task.table.pair_count:
        state, action = run.task.table.pair_names(view.entry)
        edit["q"] = {state: {action: parse(NUMBER, fields["value"], "value", from_text=True)}}
    return parse(EDIT, edit)
