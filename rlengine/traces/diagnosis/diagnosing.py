"""Diagnose a recording: judge its updates and its behaviour, and come to a verdict."""

from dataclasses import replace

import numpy as np

from rlengine.interop.progress import showing_progress
from rlengine.traces.diagnosis.behaviour import behaviour_findings
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.judging import judge_updates
from rlengine.traces.diagnosis.verdicts import Diagnosis, undecided
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.stated import what_is_unseen

# Each of these may bring about those after it.
_CAUSES_FIRST = ("state-not-advanced", "wrong-entry", "q-rounded", "q-reset")
_MANY_VALUES = 30


@showing_progress("Checking")
def diagnose(recording: Recording) -> Diagnosis:
    """Say what the recorded code really does, and what is wrong with it."""
    if recording.header.own_rule is not None:
        return undecided(recording, "this is a rule of your own, so there is no other that it ought to follow")
    judged = judge_updates(recording)
    behaviour = behaviour_findings(recording, is_table_known=_is_table_known(recording, judged))
    findings = sorted(judged.findings + behaviour, key=_rank)
    is_faulty = any(finding["fault"] for finding in findings)
    return replace(judged, findings=findings, verdict="faulty" if is_faulty else judged.verdict)


def _is_table_known(recording: Recording, judged: Diagnosis) -> bool:
    """Whether the whole table is known. A log shows it only if each row changes no entry but its own."""
    if recording.header.log is None or not recording.steps["reward"].any():
        return True
    if (learner := judged.judged_as or recording.header.learner) and (learner.trace_decay or what_is_unseen(learner)):
        return False
    return judged.judged_as is not None or len(np.unique(recording.writes["value"])) < _MANY_VALUES


def _rank(finding: Finding) -> tuple[int, ...]:
    """Sort causes before their effects, and faults before hints."""
    code = finding["code"]
    if code in _CAUSES_FIRST:
        return 0, _CAUSES_FIRST.index(code)
    if code in ("impossible-transition", "wrong-update"):
        # An impossible transition may be the cause of a wrong update, unless that came earlier.
        return 1, finding["step"], code == "wrong-update"
    return (2 if finding["fault"] else 3,)
