"""A check as plain data, which JSON can hold."""

from typing import Any, cast

from typing_extensions import TypedDict

from rlengine.interop.notebooks import Displayable
from rlengine.interop.progress import showing_progress
from rlengine.learning.learner import LearnerSettings, load_learner
from rlengine.learning.updates import Update, Updates
from rlengine.traces.checking import Check, check_recording
from rlengine.traces.diagnosis.diagnosing import diagnose
from rlengine.traces.diagnosis.finding import CheckVerdict, Finding, FittedRule, Mismatch
from rlengine.traces.notices import MOST_ROWS_LISTED, notices, unchecked_rows
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.replay import Replay


class CodedText(TypedDict):
    """A variant or a notice: a code for programs, and a sentence for people."""

    code: str
    text: str


class StateAction(TypedDict):
    state: str
    action: str


class CheckReport(TypedDict):
    """What checking a log has shown."""

    rows: int
    verdict: CheckVerdict
    findings: list[Finding]
    fitted: FittedRule | None
    matches: bool | None
    """Null if the log has no results, or if `notices` say what is missing."""
    summary: str
    checked_columns: list[str]
    checked_transitions: bool
    """Whether the transitions were compared with a task's."""
    first_mismatch: Mismatch | None
    expected_update: Update | None
    explained_by: list[CodedText]
    also_fits: list[CodedText]
    unchecked_rows: list[int]
    """The first hundred."""
    notices: list[CodedText]
    learner: LearnerSettings
    passes: int
    q: dict[str, dict[str, float]]
    rho: float | None
    uncovered: list[StateAction]


class DisplayableReport(dict[str, Any], Displayable):
    """What a `CheckReport` is at run time: a dictionary that a notebook shows as its verdict and findings."""


def report(check: Check) -> CheckReport:
    """Turn the result of `check_log` into a dictionary, with the fields that `POST /api/trace-checks` replies with."""
    learned, wrong = check.learned, check.mismatch
    fitting = [CodedText(code=variant.code, text=f"{variant.text}.") for variant in check.fitting]
    fields: CheckReport = {
        "rows": len(check.inputs.log),
        "verdict": check.verdict,
        "findings": list(check.findings),
        "fitted": check.diagnosis.fitted,
        "matches": check.matches,
        "summary": summary_of(check),
        "checked_columns": check.checked_columns,
        "checked_transitions": check.inputs.transition_check is not None,
        "first_mismatch": check.diagnosis.first_mismatch,
        "expected_update": _expected_update(wrong) if wrong else None,
        "explained_by": fitting if wrong else [],
        "also_fits": fitting if check.stated and (check.stated.fits or check.needs_task) else [],
        "unchecked_rows": unchecked_rows(check)[:MOST_ROWS_LISTED].tolist(),
        "notices": [{"code": code, "text": text} for code, text in notices(check)],
        "learner": check.learner.settings(),
        "passes": check.inputs.passes,
        "q": learned.q,
        "rho": learned.rho,
        "uncovered": [{"state": state, "action": action} for state, action in learned.uncovered],
    }
    return cast(CheckReport, DisplayableReport(fields))


@showing_progress("Checking")
def report_on(recording: Recording) -> CheckReport:
    """Return the report on a recording of the user's own loop, in which a step counts as a row."""
    if len(recording):
        return report(check_recording(recording))
    fields: CheckReport = {
        "rows": 0,
        "verdict": "undecided",
        "findings": [],
        "fitted": None,
        "matches": None,
        "summary": diagnose(recording).summary,
        "checked_columns": [],
        "checked_transitions": False,
        "first_mismatch": None,
        "expected_update": None,
        "explained_by": [],
        "also_fits": [],
        "unchecked_rows": [],
        "notices": [],
        "learner": load_learner(recording.header.learner).settings(),
        "passes": 1,
        "q": {},
        "rho": None,
        "uncovered": [],
    }
    return cast(CheckReport, DisplayableReport(fields))


def summary_of(check: Check) -> str:
    """What the check has shown, in a sentence."""
    first, summary = next(iter(check.findings), None), check.diagnosis.summary
    if first and first["code"] == "impossible-transition":
        return f"Row {first['step']:,} of {len(check.inputs.log):,} is a transition that the task cannot make."
    return f"{first['title']}." if first and first["fault"] and not check.diagnosis.wrong.any() else summary


def _expected_update(wrong: Replay) -> Update:
    return next(iter(Updates(wrong.update, wrong.agent.task.table, wrong.agent.learner)))
