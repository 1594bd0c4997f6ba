"""A log as a recording, in which its results are writes to its code's table. `recording_log.py` goes the other way."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rlengine.arrays import NONE, Floats, Records
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.tasks.task import Task
from rlengine.traces.diagnosis.accounts import account_for
from rlengine.traces.diagnosis.judging import judge_updates
from rlengine.traces.diagnosis.moves import StepSize, initial_size, shortest_decimal, step_sizes
from rlengine.traces.diagnosis.q_fitting import ANY_CHANGES
from rlengine.traces.diagnosis.readings import MOST_ENTRIES, Counts
from rlengine.traces.diagnosis.tables import OwnTables
from rlengine.traces.episodes import episode_ends, episode_numbers
from rlengine.traces.log import INPUTS, RESULTS
from rlengine.traces.recordings.log_notes import LogNotes, Precision, Printing
from rlengine.traces.recordings.recording import RecordedBatch, Recording, RecordingHeader
from rlengine.traces.recordings.records import RECORDED_STEP, WRITE, writes_of
from rlengine.traces.stated import has_stated
from rlengine.traces.transitions import NumberedLog

_ROWS_TRIED, _FIRST_GUESS_OF_ALPHA = 3000, 0.1


class LogRecorder:
    """Makes the recording of a log.

    A log shows no more of its code's table than each row's own entry, or only δ. Where its results are not right, the
    table is also tried as set back in each episode, or as summed from δ in another way.

    Args:
        numbered: The log, on a table with the actions that are taken to be legal.
        supposed: The learner whose initial values the code is taken to have.
        meant: What the user has said of the learner.
    """

    def __init__(
        self, numbered: NumberedLog, supposed: Learner, meant: Learner | None, task: Task | None, notes: LogNotes
    ) -> None:
        self._log, self._table, self._pair = numbered.log, numbered.task.table, numbered.transitions.pair
        self._supposed, self._meant, self._task, self._notes = supposed, meant, task, notes
        self._initial = Agent(numbered.task, supposed, 0).entries["q"]
        self._steps = _steps_of(numbered)
        self._episode = episode_numbers(episode_ends(self._steps))
        self._is_summed = "q_after" not in self._log.results

    def recording(self) -> Recording:
        """Return the recording whose table explains the results, or else the one with the plainest table."""
        alpha = self._supposed.alpha if has_stated(self._meant, "alpha") else _FIRST_GUESS_OF_ALPHA
        plain, replayed = self._recording(alpha), self._notes.replayed
        if plain.header.q_type is None or (replayed and (replayed.cause or not replayed.first_mismatch)):
            return plain
        for recording in self._tables(plain, alpha):
            judged = judge_updates(self._start_of(recording), most_changes=2 if self._is_summed else 1)
            if judged.is_explained or judged.verdict == "sound":
                return recording
        return plain

    def _tables(self, plain: Recording, alpha: StepSize) -> Iterator[Recording]:
        """Yield a recording for each table that the code may have had, the likeliest first."""
        if self._is_summed and isinstance(alpha, float) and (other := self._other_alpha(plain, alpha)):
            yield self._recording(other)
        if self._is_summed or self._episode[-1]:
            yield plain
        if self._episode[-1]:
            yield self._recording(alpha, resets=True)
        if self._is_summed:
            yield self._recording(alpha, adds=False)

    @np.errstate(all="ignore")
    def _other_alpha(self, summed: Recording, alpha: float) -> float | None:
        """Estimate the code's α from δ alone. A table summed with the wrong α gives Q another weight in δ than −1."""
        account = account_for(OwnTables(self._start_of(summed)).as_recorded, self._meant, ANY_CHANGES)
        if not (account and account.fit):
            return None
        other = 1 - account.fit.rule.terms["q"]
        is_bracket = self._notes.replayed and np.isclose(other / alpha, self._supposed.gamma)
        return shortest_decimal(other, 1e-4 * other) if 0 < other <= 1 and not is_bracket else None

    def _start_of(self, recording: Recording) -> Recording:
        """Return enough of the first rows to try a table on, without the replay's verdict."""
        start = recording.up_to(min(int(self._log.found.any(axis=0).argmax()) + _ROWS_TRIED, len(recording)))
        notes = recording.header.log and recording.header.log.model_copy(update={"replayed": None, "doubt": ""})
        return start.with_header(log=notes)

    def _recording(self, alpha: StepSize, *, resets: bool = False, adds: bool = True) -> Recording:
        log, table, initial = self._log, self._table, self._supposed.initial_q
        can_be_followed = len(table.all_states) * len(table.actions) <= MOST_ENTRIES
        has_table = can_be_followed and ("q_after" in log.results or "delta" in log.results)
        default = 0.0 if isinstance(initial, dict) else initial
        writes = [self._first_writes(default)] if can_be_followed else []
        if has_table:
            writes += [self._resets()] * resets + [self._updates(alpha, resets=resets, adds=adds)]
        merged = np.concatenate([np.zeros(0, WRITE), *writes])
        if resets:
            merged = merged[np.argsort(merged["step"], kind="stable")]
        header = RecordingHeader(
            title="My log",
            learner=self._meant,
            q_type="float64" if has_table else None,
            default_q=default,
            initial_rho=self._supposed.initial_rho if "rho_after" in log.results else None,
            log=self._notes.model_copy(update={"printing": self._printing(alpha)}),
        )
        recording = Recording(header, self._task)
        recording.append(RecordedBatch(list(table.all_states), list(table.actions), self._steps, merged))
        return recording

    def _first_writes(self, default: float) -> Records:
        table = self._table
        start = np.full((len(table.all_states), len(table.actions)), -np.inf)
        start[table.pair_state, table.pair_action] = self._initial
        state, action = np.nonzero(start != default)
        return writes_of(0, state, action, start[state, action], is_update=False)

    def _resets(self) -> Records:
        """Return the writes that set each episode's entries back to their initial values once it is over."""
        table, is_followed = self._table, self._episode < self._episode[-1]
        episode, pair = np.divmod(
            np.unique((self._episode * table.pair_count + self._pair)[is_followed]), table.pair_count
        )
        step = self._episode.searchsorted(episode + 1) + 1
        return writes_of(step, table.pair_state[pair], table.pair_action[pair], self._initial[pair], is_update=False)

    def _updates(self, alpha: StepSize, *, resets: bool, adds: bool) -> Records:
        """Return each row's write: its q_after, or else α·δ, added to the entry if `adds` and in its place if not."""
        column = RESULTS.index("q_after")
        values, is_known = self._log.found[column], np.isfinite(self._log.print_error[column])
        if self._is_summed:
            rows = pl.DataFrame({"pair": self._pair, "episode": self._episode * resets})
            visits = rows.select(pl.int_range(pl.len()).over("pair")).to_series().to_numpy()
            values = step_sizes(alpha, Counts(np.arange(len(visits)), self._episode, visits)) * self._steps["delta"]
            if adds:
                sums = rows.with_columns(move=values).select(pl.col("move").cum_sum().over("pair", "episode"))
                values = self._initial[self._pair] + sums.to_series().to_numpy()
            is_known = np.isfinite(values)
        rows_known = np.flatnonzero(is_known)
        state, action = self._steps["state"][rows_known], self._steps["action"][rows_known]
        return writes_of(rows_known + 1, state, action, values[rows_known], is_update=True)

    def _printing(self, alpha: StepSize) -> Printing:
        log, replayed = self._log, self._notes.replayed
        precisions: dict[str, Precision] = {
            name: _precision(*each) for name, *each in zip(RESULTS, log.found, log.print_error, strict=True)
        }
        if not replayed or replayed.first_mismatch:
            for name, error in zip(INPUTS, log.input_error, strict=True):
                precisions[name] = _precision(getattr(log, name), error)
        if self._is_summed:
            error = log.print_error[RESULTS.index("delta")]
            largest = np.max(error[np.isfinite(error)], initial=0.0)
            precisions["q_after"] = Precision(absolute=float(initial_size(alpha) * largest))
        return Printing(**precisions, q_is_summed=self._is_summed)


def _steps_of(numbered: NumberedLog) -> Records:
    log, rows, pair_action = numbered.log, numbered.transitions, numbered.task.table.pair_action
    steps = np.zeros(len(log), RECORDED_STEP)
    for name in ("state", "reward", "duration", "next_state", "terminated"):
        steps[name] = getattr(rows, name)
    steps["action"], steps["truncated"] = pair_action[rows.pair], log.truncated & ~rows.terminated
    steps["restart_state"] = np.where(rows.terminated | log.truncated, numbered.restart_states, NONE)
    steps["next_action"] = np.append(pair_action, NONE)[numbered.next_pairs(rows.resume_state)]
    for name in ("delta", "rho_after"):
        column = RESULTS.index(name)
        steps[name] = np.where(np.isfinite(log.print_error[column]), log.found[column], np.nan)
    return steps


def _precision(values: Floats, errors: Floats) -> Precision:
    """The bound that holds for each printed number of a column."""
    absolute = np.min(errors, initial=np.inf)
    if not np.isfinite(absolute):
        return Precision()
    is_coarser = np.isfinite(errors) & (errors > absolute) & (values != 0)
    relative = np.max(errors[is_coarser] / np.abs(values[is_coarser]), initial=0.0)
    return Precision(absolute=float(absolute), relative=float(np.nan_to_num(relative)))
