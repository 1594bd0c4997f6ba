"""What the user's own table held around each step of a recording."""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Bools, Floats, Ints, Records
from rlengine.pauses import pause
from rlengine.traces.diagnosis.reading_loop import COLUMNS, OwnTable, read_steps
from rlengine.traces.episodes import at_time_limit, episode_numbers, jumps
from rlengine.traces.recordings.log_notes import Precision, Printing
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.tolerance import ONE_UPDATE

MOST_ENTRIES = 5_000_000
"""The largest table, as states × actions, that is followed."""
_ENTRIES_BETWEEN_PAUSES = 1_000_000
# The relative error of one update, and the size below which numbers lose digits. Any code may compute in float32.
_USUAL_ROUNDING, _FLOAT16_ROUNDING = (ONE_UPDATE, 1e-37), (2.0**-9, 2.0**-22)


class Counts(NamedTuple):
    """What a schedule may count: for each step, the earlier steps, episodes and visits to its pair."""

    step: Ints
    episode: Ints
    visit: Floats | Ints


class Readings(NamedTuple):
    """All that an update could have read, with one item for each step. NaN is what is not known.

    Entries of Q are from before the step's update, except `q_after`.
    """

    step: Ints
    episode: Ints
    """The numbers of the step and of its episode, both from 0."""
    is_shown: Bools
    """Whether the recording shows this step's update."""
    pair: Ints
    """The state × the number of actions + the action."""
    next_state: Ints
    reward: Floats
    duration: Floats
    terminated: Bools
    truncated: Bools
    stays: Bools
    restarts_here: Bools
    """Whether the next state, and the state in which the next episode begins, is the step's own."""
    q: Floats
    q_after: Floats
    best_other: Floats
    """The largest Q of the state's other actions."""
    pair_visits: Floats
    state_visits: Floats
    next_value: Floats
    next_tried: Floats
    """The largest Q in s′: of all actions, and of those that have been tried there."""
    next_least: Floats
    next_argmax: Floats
    next_same: Floats
    next_taken: Floats
    """Q(s′, a), and Q(s′, a′)."""
    next_mean: Floats
    next_expected: Floats
    """The mean of Q in s′: plain, and weighted by the exploration that is stated for Expected Sarsa."""
    restart_value: Floats
    restart_taken: Floats
    rho: Floats
    rho_after: Floats
    delta: Floats
    rounding: Floats
    """The relative error of the code's arithmetic. Each slack is how far a number may be from the code's own."""
    table_slack: Floats
    after_slack: Floats
    rho_slack: Floats
    delta_slack: Floats
    reward_slack: Floats
    duration_slack: Floats

    @property
    def counts(self) -> Counts:
        return Counts(self.step, self.episode, self.pair_visits)

    @property
    def own_value(self) -> Floats:
        return np.maximum(self.q, self.best_other)

    @property
    def has_moved(self) -> Bools:
        moved: Bools = self.is_shown & ~np.isnan(self.q) & (self.q_after != self.q)
        return moved

    def as_exact(self) -> "Readings":
        """Return the same with no slack for the entries."""
        return self._replace(table_slack=np.zeros(len(self.q)), after_slack=np.zeros(len(self.q)))

    def only(self, steps: Ints | slice) -> "Readings":
        return Readings._make(column[steps] for column in self)


def read_table(recording: Recording, writes: Records, start: float | Floats) -> tuple[Readings, Ints]:
    """Follow a table that begins as `start` through these writes. Also returns what each write did to its entry."""
    steps, header, shape = recording.steps, recording.header, recording.shape
    table = OwnTable(
        q=np.full(shape, start),
        unlearned=np.full(shape, np.nan),
        visits=np.zeros(shape, np.int64),
        action_numbers=_action_numbers(recording.actions),
        default_q=float(header.default_q),
    )
    count, done = len(steps), 0
    noted, effects = np.empty((len(COLUMNS), count)), np.zeros(len(writes), np.int64)
    at_once = 1 + _ENTRIES_BETWEEN_PAUSES // shape[1]
    for first in range(0, count, at_once):
        pause()
        done = read_steps(table, steps, writes, noted, effects, first, min(first + at_once, count), done)

    read = dict(zip(COLUMNS, noted, strict=True))
    ends = recording.episode_ends
    ends |= at_time_limit(ends, header.learner.time_limit if header.learner else None)
    truncated = ends & ~steps["terminated"]
    ends |= jumps(steps["state"], steps["next_state"])
    # After a time limit the next action is the next episode's, and the a′ that the code drew is not known.
    read["next_taken"][truncated] = np.nan
    read["next_taken"][steps["terminated"]] = read["next_value"][steps["terminated"]]
    rho_after = steps["rho_after"].copy()
    rho = np.append(np.nan if header.initial_rho is None else header.initial_rho, rho_after[:-1])
    printing = header.log.printing if header.log else Printing()
    rounding, smallest = _FLOAT16_ROUNDING if header.q_type == "float16" else _USUAL_ROUNDING
    q_slack = _slack(printing.q_after, read["q"], read["q_after"], read["next_value"], least=smallest)
    # A table that is summed from printed values of δ gathers their errors, which partly cancel.
    table_slack = (
        q_slack * 2 * np.sqrt(1 + np.maximum.accumulate(read["pair_visits"])) if header.q_is_summed else q_slack
    )
    pause()
    readings = Readings(
        step=np.arange(count),
        episode=episode_numbers(ends),
        is_shown=np.ones(count, bool),
        pair=steps["state"].astype(np.int64) * shape[1] + steps["action"],
        next_state=steps["next_state"],
        reward=steps["reward"].copy(),
        duration=steps["duration"].copy(),
        terminated=steps["terminated"].copy(),
        truncated=truncated,
        stays=steps["next_state"] == steps["state"],
        restarts_here=steps["restart_state"] == steps["state"],
        next_expected=np.broadcast_to(np.nan, count),
        rho=rho,
        rho_after=rho_after,
        delta=steps["delta"].copy(),
        rounding=np.broadcast_to(rounding, count),
        table_slack=table_slack,
        after_slack=q_slack,
        rho_slack=_slack(printing.rho_after, rho, rho_after),
        delta_slack=_slack(printing.delta, steps["delta"]),
        reward_slack=_slack(printing.reward, steps["reward"]),
        duration_slack=_slack(printing.duration, steps["duration"]),
        **read,
    )
    return readings, effects


def table_of_legal_actions(recording: Recording) -> Bools | None:
    """For each state and action, whether the task allows it or the agent took it; None if that is so of them all."""
    if recording.task is None:
        return None
    table, steps = recording.task.table, recording.steps
    states, actions = table.state_numbers(recording.states), table.action_numbers(recording.actions)
    has_actions = (states != NONE) & (states < len(table.states))
    pairs = table.pair_numbers(np.repeat(states, len(actions)), np.tile(actions, len(states)))
    is_legal: Bools = (pairs != NONE).reshape(len(states), -1) | ~has_actions[:, None]
    is_legal[steps["state"], steps["action"]] = True
    return None if is_legal.all() else is_legal


def _slack(precision: Precision, *numbers: Floats, least: float = 0.0) -> Floats:
    absolute = max(precision.absolute, least)
    if not precision.relative:
        return np.broadcast_to(absolute, len(numbers[0]))
    largest: Floats = np.fmax.reduce(np.abs(numbers))
    return np.fmax(absolute, precision.relative * largest)


def _action_numbers(names: list[str]) -> Ints:
    are_numerals = all(name.isdecimal() and len(name) < 10 for name in names)
    return np.array([int(name) for name in names] if are_numerals else range(len(names)), np.int64)
