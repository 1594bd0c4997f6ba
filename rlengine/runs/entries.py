"""Why is this number what it is? The story of one entry of the Q table."""

from typing_extensions import TypedDict

from rlengine.arrays import NONE
from rlengine.learning.records import CHANGE, joined
from rlengine.runs.run import Run

_EXACT_UP_TO = 2**17
_MOST_POINTS = 400
_MOST_EDITS = 32


class EntryRead(TypedDict):
    """The entry that an update read as its next value, and the step just before that update."""

    state: str
    action: str
    step: int


class EntryHistory(TypedDict):
    state: str
    action: str
    step: int
    q: float
    visits: int
    last_step: int | None
    last_is_own: bool
    """False if the step that last changed it took another action, or took it in another state."""
    last_delta: float | None
    read: EntryRead | None
    edited_at: int | None
    steps: list[int]
    values: list[float]


def entry_history(run: Run, state: str, action: str, step: int | None = None, side: int = 0) -> EntryHistory:
    """An entry at `step`: its last update, what that one read, and its values so far (thinned in a long run).

    `edited_at` is the step of an edit that has changed the entry since its last update.
    """
    run.history.setups[0].check_side(side)
    table = run.task.table
    table.state_number(state)  # So that an unknown state is not blamed on the action.
    pair = table.pair_number(state, action)
    state, action = table.pair_names(pair)
    step = run.check_step(run.steps if step is None else step)
    entry = run.at(step).agents[side].entries[pair]
    last_step = int(entry["last_step"])

    read: EntryRead | None = None
    values = {}
    update = run.updates(last_step, 1, side)[0] if last_step else None
    is_own = update is not None and bool(update["pair"] == pair)
    if update is not None and is_own:
        values[last_step] = float(update["q_after"])
        if update["next_pair"] != NONE:
            source_state, source_action = table.pair_names(int(update["next_pair"]))
            read = {"state": source_state, "action": source_action, "step": last_step - 1}

    edits = [
        each.step
        for each, setup in zip(run.history.interventions, run.history.setups[1:], strict=True)
        if each.step <= step
        and (edit := each.edit)
        and edit.side == side
        and (edit.add_to_q or pair in setup.task.table.by_number(edit.q, "q"))
    ]
    values |= _updated_values(run, pair, step, side) if step <= _EXACT_UP_TO else {}
    marks = {0, *edits[-_MOST_EDITS:], *(run.history.milestones(step) if step > _EXACT_UP_TO else ())}
    values |= {moment.step: float(moment.agents[side].entries["q"][pair]) for moment in run.walk(sorted(marks))}
    values = dict(sorted((values | {step: float(entry["q"])}).items()))
    return {
        "state": state,
        "action": action,
        "step": step,
        "q": float(entry["q"]),
        "visits": int(entry["visits"]),
        "last_step": last_step or None,
        "last_is_own": is_own,
        "last_delta": float(entry["last_delta"]) if is_own else None,
        "read": read,
        "edited_at": edits[-1] if edits and edits[-1] >= last_step else None,
        "steps": list(values),
        "values": list(values.values()),
    }


def _updated_values(run: Run, pair: int, last: int, side: int) -> dict[int, float]:
    own = joined([batch.changes[batch.changes["pair"] == pair] for batch in run.replay(1, last, side)], CHANGE)
    shown = own[:: 1 + len(own) // _MOST_POINTS]
    return dict(zip(shown["step"].tolist(), shown["after"].tolist(), strict=True))
