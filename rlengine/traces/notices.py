"""What else a person should know about a check: above all, what was checked only loosely or not at all."""

from collections.abc import Iterator

import numpy as np

from rlengine.arrays import Ints
from rlengine.files.columns import about_unread
from rlengine.inputs import listing
from rlengine.learning.wording import SYMBOLS
from rlengine.traces.checking import Check
from rlengine.traces.log import RESULTS, about_time_limits

MOST_ROWS_LISTED = 100


def notices(check: Check) -> Iterator[tuple[str, str]]:
    """The code and the text of each notice."""
    yield from check.learned.doubts
    yield from _about_variants(check)
    yield from _about_the_task(check)
    yield from _about_what_was_not_checked(check)
    if (row := check.learned.overflow_row) is not None:
        yield "diverged", f"The stated learner diverges: its numbers overflow in row {row + 1:,}, and it stops."
    yield from _about_loose_checks(check)
    yield from _about_columns(check)


def unchecked_rows(check: Check) -> Ints:
    """The rows, from 1, that lack a restart state or an a′."""
    return np.flatnonzero(check.stated.unchecked if check.stated else check.learned.left_out) + 1


def _about_variants(check: Check) -> Iterator[tuple[str, str]]:
    codes = listing((variant.code for variant in check.fitting), 40)
    if check.matches and check.fitting and check.stated and check.stated.fits:
        yield "cannot-tell-apart", f"This file cannot tell the stated learner from {codes}. A longer log may."
    elif check.mismatch and len(check.fitting) > 1:
        yield "cannot-tell-apart", f"This file cannot tell these apart: {codes}."
    elif check.diagnosis.first_mismatch and not check.diagnosis.is_explained:
        advice = "Compare the settings and that row with your code. If it has traces or planning, state them."
        yield "unexplained", f"No rule that rholab knows explains the whole file. {advice}"


def _about_the_task(check: Check) -> Iterator[tuple[str, str]]:
    inputs = check.inputs
    if check.needs_task:
        text = "The verdict hangs on which actions are legal in which states, and the log does not show that."
        yield "needs-task", f"{text} Give the task."
    elif inputs.inferred and inputs.inferred.misses_some.any():
        table = check.learned.agent.task.table
        everywhere = table.pair_count == len(table.states) * len(table.actions)
        where = "in every state" if everywhere else "only where it was tried"
        assumed = f"Each action in the file was taken to be legal {where}."
        yield "legal-actions-assumed", f"{assumed} Give the task to be sure."
    elif inputs.task and not inputs.transition_check and inputs.learner.traits.acts:
        text = (
            "The task has no rewards, so it gave only the legal actions. The transitions were not checked against it."
        )
        yield "task-without-rewards", text


def _about_what_was_not_checked(check: Check) -> Iterator[tuple[str, str]]:
    log, traits = check.inputs.log, check.learner.traits
    if len(rows := unchecked_rows(check)):
        needs = {"the next action a′": traits.on_policy, "the restart state": traits.restarts}
        lacks = " or ".join(name for name, is_needed in needs.items() if is_needed)
        fate = "cannot be checked" if check.stated else "cannot be learned from"
        which = f"{'Row' if len(rows) == 1 else 'Rows'} {listing(map(str, rows[:MOST_ROWS_LISTED]))}"
        yield "unchecked-rows", f"{which} {fate}: the log does not give {lacks} there."
    empty = {name: np.isinf(log.print_error[RESULTS.index(name)]).sum() for name in check.checked_columns}
    if any(empty.values()):
        counts = listing(f"{count:,} of {len(log):,} in {name}" for name, count in empty.items() if count)
        yield "empty-cells", f"Empty cells were not checked: {counts}."
    if "rho_after" in log.results and not traits.has_rho:
        yield "no-rho", f"{traits.title} has no ρ, so rho_after was not checked."


def _about_loose_checks(check: Check) -> Iterator[tuple[str, str]]:
    if not (check.matches and check.stated and check.stated.fits):
        return
    if check.stated.hypothesis.input_error is not None:
        yield "rounded-inputs", "It matches if your code used more digits of the rewards or durations than it printed."
    if not check.shows_learning:
        advice = "Log a run in which rewards arrive and Q changes."
        yield (
            "nothing-moved",
            f"No result that was checked shows any learning, so almost any code would match. {advice}",
        )
    elif check.near_misses:
        misses = (
            f"{SYMBOLS[name]} = {other:.6g} in place of {stated:.6g}" for name, stated, other in check.near_misses
        )
        advice = "More rows, more digits or more result columns would tell them apart."
        yield "loosely-checked", f"The log would also match with {', or with '.join(misses)}. {advice}"


def _about_columns(check: Check) -> Iterator[tuple[str, str]]:
    log, task = check.inputs.log, check.inputs.task
    if unread := log.match.unread:
        hints = [
            f" If {log.match.label(place)!r} holds {name}, choose it as that column, or give it that name."
            for name, place in log.match.guesses().items()
        ]
        yield "ignored-column", about_unread(unread) + "".join(hints)
    is_final = (
        task.table.state_numbers(log.states) >= len(task.table.states) if task else np.zeros(len(log.states), bool)
    )
    if log.done_is_unclear and log.truncated.any():
        yield "time-limit-in-done", about_time_limits(np.flatnonzero(log.truncated), read_as_ends=False)
    elif len(rows := log.possible_time_limits[~is_final[log.next_state[log.possible_time_limits]]]):
        yield "time-limit-in-done", about_time_limits(rows)
