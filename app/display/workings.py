"""The small tables beside an update: why its action was chosen, what its target read, and what else it changed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlengine import Learner, Task
from rlengine.arrays import NONE, Floats, Ints, Records
from rlengine.learning.rule import Target
from rlengine.numerals import counted
from rlengine.runs.workings import StepRecords, planned_in_last_step

from .numbers import count, fixed, places_for, plain

TABLE_NAMES = ("Q₁", "Q₂")
_MOST_ROWS = 4


class WorkingRow(NamedTuple):
    name: str
    cells: Sequence[str]
    colour: str = ""
    planned: int | None = None
    """The number of the planning update that it opens."""


class WorkingTable(NamedTuple):
    caption: str
    headings: Sequence[str] = ()
    rows: Sequence[WorkingRow] = ()
    has_planned: bool = False


def working_tables(records: StepRecords) -> list[WorkingTable]:
    """Return the tables that apply to this step. A learner that is ε-greedy and reads one entry has none."""
    learner, tables = records.learner, []
    chooser, options = records.choice()
    if len(options):
        tables.append((_softmax if chooser.exploration == "softmax" else _ucb)(records, options))
    if learner.traits.target == Target.OTHER_TABLE:
        tables.append(_two_tables(records))
    elif len(options := records.next_actions):
        tables.append(_expectation(records, options))
    if not learner.traits.acts:
        tables.append(_outcomes(records))
    if len(records.traces):
        tables.append(_traces(records))
    if len(planned := planned_in_last_step(records.agent)):
        tables.append(_planning(records.task, learner, planned))
    return tables


def _largest(sizes: Floats) -> Ints:
    """Return the places of the largest sizes, in their own order. If there are more, a row is left for the rest."""
    return np.sort(np.argsort(-sizes, kind="stable")[: _MOST_ROWS - (len(sizes) > _MOST_ROWS)])


def _action_rows(
    task: Task,
    options: Records,
    sizes: Floats,
    marked: tuple[int, str],
    cells: Callable[[Any], list[str]],
    rest: Callable[[Records], list[str]] = lambda _: [],
) -> list[WorkingRow]:
    """A row for each of the largest options and for the `marked` pair, in its colour, and one for all the rest."""
    pair, colour = marked
    shown = _largest(np.where(options["pair"] == pair, np.inf, np.nan_to_num(sizes)))
    rows = [
        WorkingRow(task.table.pair_names(int(each["pair"]))[1], cells(each), colour * bool(each["pair"] == pair))
        for each in options[shown]
    ]
    others = np.delete(options, shown)
    return [*rows, WorkingRow(f"{count(len(others))} more", rest(others), "muted")] if len(others) else rows


def _writer(*values: Floats) -> Callable[[float], str]:
    places = places_for(*(float(np.abs(each).max(initial=0)) for each in values))
    return lambda value: fixed(value, places)


def _softmax(records: StepRecords, options: Records) -> WorkingTable:
    write = _writer(options["q"])
    rows = _action_rows(
        records.task,
        options,
        options["probability"],
        (records.update["pair"], "entry"),
        lambda each: [write(each["q"]), fixed(each["probability"])],
        lambda others: ["", fixed(others["probability"].sum())],
    )
    caption = f"Why: softmax at temperature {plain(options['amount'][0])}"
    return WorkingTable(caption, ("action", "Q", "probability"), rows)


def _ucb(records: StepRecords, options: Records) -> WorkingTable:
    write = _writer(options["q"], options["bonus"][options["visits"] > 0])

    def cells(each: Any) -> list[str]:
        bounds = [write(each["bonus"]), write(each["q"] + each["bonus"])] if each["visits"] else ["∞", "∞"]
        return [count(int(each["visits"])), write(each["q"]), *bounds]

    marked = (records.update["pair"], "entry")
    rows = _action_rows(records.task, options, options["q"] + options["bonus"], marked, cells)
    reason = "the largest Q + bonus" if options["visits"].all() else "untried ones go first"
    tie = ", by lot" if np.count_nonzero(options["probability"]) > 1 else ""
    return WorkingTable(f"Why: {reason}{tie}", ("action", "tries", "Q", "bonus", "sum"), rows)


def _expectation(records: StepRecords, options: Records) -> WorkingTable:
    write = _writer(options["q"])
    rows = _action_rows(
        records.task,
        options,
        options["probability"],
        (NONE, ""),
        lambda each: [fixed(each["probability"]), write(each["q"]), write(each["probability"] * each["q"])],
        lambda others: [fixed(others["probability"].sum()), "", write(others["probability"] @ others["q"])],
    )
    caption = f"The weighted sum in s′ is {write(records.update['next_value'])}"
    return WorkingTable(caption, ("a′", "π(a′ | s′)", "Q", "π × Q"), rows)


def _two_tables(records: StepRecords) -> WorkingTable:
    picked, options = int(records.update["picked_table"]), records.next_actions
    caption = f"In s′, {TABLE_NAMES[picked]} picks a′ and {TABLE_NAMES[1 - picked]} values it"
    heading, marked = "a′", (records.update["next_pair"], "next")
    if not len(options):  # The episode ended, so nothing was read in s′.
        caption, options = "The two tables in s, before the update", records.actions
        heading, marked = "action", (records.update["pair"], "entry")
    write = _writer(options["q_first"], options["q_second"])
    sizes = options["q_second" if picked else "q_first"]
    rows = _action_rows(records.task, options, sizes, marked, lambda of: [write(of["q_first"]), write(of["q_second"])])
    return WorkingTable(caption, (heading, *TABLE_NAMES), rows)


def _outcomes(records: StepRecords) -> WorkingTable:
    task, table, (rows, discounts, values) = records.task, records.task.table, records.outcomes
    probabilities, rewards = table.probability[rows], table.reward[rows]
    shares, write = probabilities * (rewards + discounts * values), _writer(rewards, values)
    shown = _largest(probabilities)
    lines = [
        WorkingRow(
            task.label(table.next_state[rows[at]]) + " (ends)" * bool(table.terminated[rows[at]]),
            [fixed(probabilities[at]), plain(rewards[at]), plain(discounts[at]), write(values[at]), write(shares[at])],
        )
        for at in shown
    ]
    if more := len(rows) - len(shown):
        probability, share = (np.delete(each, shown).sum() for each in (probabilities, shares))
        lines.append(WorkingRow(f"{count(more)} more", [fixed(probability), "", "", "", write(share)], "muted"))
    gamma = "γ^τ" if table.has_durations and records.learner.clock == "time" else "γ"
    caption = f"The outcomes add up to {write(records.update['q_after'])}. V is as it was when this sweep began"
    return WorkingTable(caption, ("s′", "p", "r", gamma, "V(s′)", f"p (r + {gamma} V)"), lines)


def _pair_name(task: Task, record: Any) -> str:
    return f"{task.label(int(record['state']))} · {task.table.pair_names(int(record['pair']))[1]}"


def _change(record: Any) -> str:
    change = float(record["q_after"] - record["q_before"])
    return "+" * (change > 0) + fixed(change, places_for(change))


def _traces(records: StepRecords) -> WorkingTable:
    update, others = records.update, records.traces[1:]
    if not len(others):
        is_cut = records.learner.traits.target == Target.MAXIMUM and update["q_before"] < update["best_before"]
        cause = (
            "This action was not greedy, which clears all earlier traces" if is_cut else "No earlier entry has a trace"
        )
        return WorkingTable(cause)
    rows = [
        WorkingRow(_pair_name(records.task, each), [fixed(each["trace"]), _change(each)])
        for each in others[:_MOST_ROWS]
    ]
    moved = "1 earlier entry" if len(others) == 1 else f"{count(len(others))} earlier entries"
    return WorkingTable(f"Traces move {moved} by αδe", ("entry", "e", "change"), rows)


def _planning(task: Task, learner: Learner, planned: Records) -> WorkingTable:
    rows = [
        WorkingRow(f"{at + 1}: {_pair_name(task, planned[at])}", [_change(planned[at])], planned=at + 1)
        for at in _largest(np.abs(planned["q_after"] - planned["q_before"])).tolist()
    ]
    caption = counted(len(planned), "planning update")
    if learner.traits.has_rho:
        caption += f", to ρ {fixed(rho := planned[-1]['rho_after'], places_for(rho) + 1)}"
    return WorkingTable(
        caption, ("update" if len(rows) == len(planned) else "the largest", "change"), rows, has_planned=True
    )
