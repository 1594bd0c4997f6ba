"""Why a log may be right although it differs from its replay: it shows only one entry of Q in each row."""

import numpy as np

from rlengine.learning.learner import Learner
from rlengine.learning.rule import Target
from rlengine.traces.diagnosis.finding import Mismatch
from rlengine.traces.diagnosis.verdicts import OTHER_WEIGHTS, Diagnosis, mismatch_in_words
from rlengine.traces.recordings.recording import Recording


def excuse_for(mismatch: Mismatch, recording: Recording, stated: Learner, own: Diagnosis) -> str:
    """Return the reason to give no verdict, or an empty text. `own` judges the log by its own table."""
    if mismatch["found"] is None:
        return ""
    row, where = mismatch["row"] - 1, mismatch_in_words(mismatch, stated, is_log=True).removesuffix(".")
    if stated.trace_decay and _may_read_what_was_learned(recording, row):
        return (
            "a log does not show the traces, and there are more kinds than the replacing and the accumulating ones "
            f"that rholab tried. {where}. Record the loop with `rl.record`, which sees every entry"
        )
    if stated.traits.target == Target.EXPECTATION and (own.verdict == "sound" or OTHER_WEIGHTS in own.summary):
        return f"{OTHER_WEIGHTS}. {where}"
    return ""


def _may_read_what_was_learned(recording: Recording, row: int) -> bool:
    """Whether the row, from 0, may read an entry that an earlier one has changed."""
    step, acted_in = recording.steps[row], recording.steps["state"][:row]
    return bool(np.isin([step["state"], step["next_state"], step["restart_state"]], acted_in).any())
