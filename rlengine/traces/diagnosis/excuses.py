"""Why a log may be right although it differs from its replay: it shows only one entry of Q in each row."""

import numpy as np

from rlengine.arrays import Bools, Records
from rlengine.learning.learner import Learner
from rlengine.learning.rule import Target
from rlengine.traces.diagnosis.finding import Mismatch
from rlengine.traces.diagnosis.moves import step_sizes
from rlengine.traces.diagnosis.own_traces import earlier_visits
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.readings import Readings
from rlengine.traces.diagnosis.tables import OwnTables
from rlengine.traces.diagnosis.verdicts import OTHER_WEIGHTS, Diagnosis, mismatch_in_words
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.stated import CREDIT_SETTINGS, leaves_open

_FEWEST_WRONG_ROWS, _MANY_WRONG_ROWS = 5, 30
_RECORD_IT = "Record the loop with `rl.record`, which sees every entry"


def excuse_for(mismatch: Mismatch, recording: Recording, stated: Learner, own: Diagnosis) -> str:
    """Return the reason to give no verdict, or an empty text. `own` judges the log by its own table."""
    if mismatch["found"] is None:
        return ""
    row, where = mismatch["row"] - 1, mismatch_in_words(mismatch, stated, is_log=True).removesuffix(".")
    if stated.trace_decay and _may_read_learned_entries(recording)[row]:
        return (
            "a log does not show the traces, and there are more kinds than the replacing and the accumulating ones "
            f"that rholab tried. {where}. {_RECORD_IT}"
        )
    if stated.traits.target == Target.EXPECTATION and (own.verdict == "sound" or OTHER_WEIGHTS in own.summary):
        return f"{OTHER_WEIGHTS}. {where}"
    if not (own.is_explained or stated.traits.has_rho) and _seems_to_set_q_at_ends(recording):
        return f"it seems to set Q to r where an episode ends, which δ alone cannot confirm. {where}. Log q_after too"
    is_open = any(leaves_open(stated, name) for name in CREDIT_SETTINGS)
    is_unexplained = not own.is_explained and _is_widespread(own.wrong, recording.steps)
    if is_open and is_unexplained and _may_hide_updates(recording, stated, row):
        return (
            f"Q seems to change between the rows, as it does with traces, planning or a second table. {where}. "
            f"State what the code has or, if it has none of these, state trace_decay and planning as 0. {_RECORD_IT}"
        )
    return ""


def _may_read_learned_entries(recording: Recording) -> Bools:
    """For each row, whether an earlier one has acted in a state whose entries it may read."""
    steps, rows = recording.steps, np.arange(len(recording))
    first_row = np.full(len(recording.states) + 1, len(rows))  # The last item is for the index NONE.
    np.minimum.at(first_row, steps["state"], rows)
    read = np.stack([first_row[steps[name]] for name in ("state", "next_state", "restart_state")])
    return np.asarray(read.min(axis=0) < rows)


def _seems_to_set_q_at_ends(recording: Recording) -> bool:
    """Whether a log shows only δ, and that is always as if the entry held the reward of its last end."""
    if not (recording.header.q_is_summed and recording.header.q_type):
        return False
    readings = OwnTables(recording).as_recorded
    earlier = earlier_visits(readings, within_episode=False)
    again = np.flatnonzero(readings.terminated & (earlier >= 0) & readings.terminated[earlier])
    expected = readings.reward[again] - readings.reward[earlier[again]]
    is_so = np.abs(readings.delta[again] - expected) <= readings.delta_slack[again]
    return bool(is_so.all() and (readings.reward[again] != readings.q[again]).any())


def _is_widespread(is_wrong: Bools, steps: Records) -> bool:
    """Whether more rows differ than one wrong number would explain. That spoils only the rows that read its state."""
    wrong = steps[is_wrong]
    elsewhere = (wrong["state"] != wrong["state"][:1]) & (wrong["next_state"] != wrong["state"][:1])
    return len(wrong) >= (_FEWEST_WRONG_ROWS if elsewhere.any() else _MANY_WRONG_ROWS)


def _may_hide_updates(recording: Recording, stated: Learner, first_wrong: int) -> bool:
    """Whether right updates that the log leaves out may be what makes its rows differ."""
    readings, rule = OwnTables(recording).as_recorded, RuleForQ.of(stated)
    is_judged, differs = rule.judge(readings)
    if is_judged.any() and not differs.any():  # Only ρ is wrong.
        return False
    by_own_delta = rule.moves(readings)._replace(error=readings.delta, error_slack=readings.delta_slack)
    if not recording.header.q_is_summed and by_own_delta.made_by(rule.alpha, readings, "pair_visits").all():
        return False  # Each entry stayed as it was from one visit to the next.
    if stated.traits.has_rho:  # Planning moves ρ, which every later row reads.
        return bool(readings.has_moved[:first_wrong].any())
    untouched = differs & ~_may_read_learned_entries(recording) & ~readings.stays
    return _are_repeated_updates(readings.only(np.flatnonzero(untouched)), rule)


def _are_repeated_updates(readings: Readings, rule: RuleForQ) -> bool:
    """Whether each entry moved as by several updates towards one target, as when it is logged after the planning."""
    moves, kept = rule.moves(readings), 1 - step_sizes(rule.alpha, readings.counts)
    repeats = np.maximum(np.rint(np.log(np.maximum(1 - moves.sizes, 1e-16)) / np.log(kept)), 1)
    expected = (1 - kept**repeats) * moves.error
    return bool((np.abs(moves.moved - expected) <= moves.moved_slack + moves.error_slack).all())
