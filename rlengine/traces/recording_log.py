"""A recording as a log, so that it can be checked in the same way. `log_recording.py` goes the other way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rlengine.arrays import NONE
from rlengine.files.columns import ColumnMatch
from rlengine.traces.diagnosis.readings import MOST_ENTRIES, read_table
from rlengine.traces.log import LOG_COLUMNS, REQUIRED, RESULTS, Log
from rlengine.traces.recordings.log_notes import LogNotes
from rlengine.traces.recordings.recording import Recording


def transitions_of(recording: Recording, optional_columns: Sequence[str]) -> Log:
    """Return the steps as a log with no results, which counts as having the `optional_columns`."""
    steps, count, headings = recording.steps, len(recording), (*REQUIRED, "truncated", *optional_columns)
    places = {name: place for place, name in enumerate(headings)}
    return Log(
        states=tuple(recording.states),
        actions=tuple(recording.actions),
        state=steps["state"].astype(np.int64),
        action=steps["action"].astype(np.int64),
        next_state=steps["next_state"].astype(np.int64),
        restart_state=np.full(count, NONE),
        next_action=np.full(count, NONE),
        reward=steps["reward"].copy(),
        duration=steps["duration"].copy(),
        terminated=steps["terminated"].copy(),
        truncated=steps["truncated"] & ~steps["terminated"],
        by_hand=np.zeros(count, bool),
        found=np.zeros((len(RESULTS), count)),
        print_error=np.full((len(RESULTS), count), np.inf),
        numerals=pl.DataFrame(),
        match=ColumnMatch(LOG_COLUMNS, headings, places, frozenset(), ((),) * len(headings)),
    )


def log_of(recording: Recording) -> Log:
    """Return the steps as a log, with the user's own numbers as their results."""
    steps, header = recording.steps, recording.header
    q_after = np.full(len(steps), np.nan)
    if header.q_type and recording.entry_count <= MOST_ENTRIES:
        q_after = read_table(recording, recording.writes, header.default_q)[0].q_after
    found, printing = np.stack([steps["delta"], q_after, steps["rho_after"]]), (header.log or LogNotes()).printing
    errors = [
        np.maximum(getattr(printing, name).absolute, getattr(printing, name).relative * np.abs(np.nan_to_num(column)))
        for name, column in zip(RESULTS, found, strict=True)
    ]
    return replace(
        transitions_of(recording, ("duration", "terminated")),
        restart_state=steps["restart_state"].astype(np.int64),
        next_action=steps["next_action"].astype(np.int64),
        found=np.where(np.isnan(found), 0.0, found),
        print_error=np.where(np.isnan(found), np.inf, errors),
    )
