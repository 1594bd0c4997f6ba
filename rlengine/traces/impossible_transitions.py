"""The transitions of a log that its task cannot make, in words."""

from collections.abc import Iterable

import numpy as np

from rlengine.inputs import listing
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.loading import LogInputs
from rlengine.traces.task_outcomes import DURATION, NEXT_STATE, REWARD
from rlengine.traces.transitions import NumberedLog

TITLE = "The task cannot make one of its transitions"


def impossible_transitions(inputs: LogInputs, unit: str = "row") -> Finding | None:
    """The finding for the transitions that the task cannot make, if there are any. `unit` is the word for one."""
    checked = inputs.transition_check
    if checked is None or not (count := len(checked.impossible)):
        return None
    row = int(checked.impossible[0])
    text = f"The task cannot make the transition in {unit} {row + 1:,}: "
    text += _what_is_impossible(inputs.numbered, row, int(checked.wrong_part[0]), unit)
    if count > 1:
        text += f" In all, {count:,} of the {len(inputs.log):,} transitions are impossible."
    return {"code": "impossible-transition", "title": TITLE, "text": text, "fault": True, "step": row + 1}


def _what_is_impossible(numbered: NumberedLog, row: int, wrong_part: int, unit: str) -> str:
    table, rows = numbered.task.table, numbered.transitions
    pair, landed = int(rows.pair[row]), table.all_states[rows.next_state[row]]
    state, action = table.pair_names(pair)
    outcomes, taking = np.arange(table.row_start[pair], table.row_start[pair + 1]), f"taking {action!r} in {state!r}"
    alike = outcomes[table.next_state[outcomes] == rows.next_state[row]]
    if not len(alike) and wrong_part != NEXT_STATE:  # The row shows the restart state in place of where it ended.
        alike = outcomes[table.terminated[outcomes]]

    if wrong_part == NEXT_STATE:
        reached = (repr(table.all_states[each]) for each in dict.fromkeys(table.next_state[outcomes].tolist()))
        return f"{taking} never leads to {landed!r}, only to {listing(reached)}."
    step = f"{taking} and landing in {landed!r}"
    if wrong_part == REWARD:
        return f"{step} never pays {rows.reward[row]:.10g}, only {_numbers(table.reward[alike])}."
    if wrong_part == DURATION:
        same_reward = np.abs(table.reward[alike] - rows.reward[row])
        durations = table.duration[alike[same_reward == same_reward.min()]]
        return f"{step} for that reward never takes {rows.duration[row]:.10g}, only {_numbers(durations)}."
    if numbered.log.terminated[row]:
        return f"{step} does not end the episode, but the {unit} is terminated. A time limit belongs in truncated."
    return f"{step} ends the episode, but the {unit} is not terminated."


def _numbers(values: Iterable[float]) -> str:
    return listing(f"{value:.10g}" for value in sorted(set(values)))
