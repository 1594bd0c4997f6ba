"""The diagnosis that a frame shows. Like the exact figures it is worked out beside the frames, so it can lag."""

from weakref import WeakKeyDictionary

from rlengine.traces import Diagnosis, RecordedRun

_latest: WeakKeyDictionary[RecordedRun, Diagnosis] = WeakKeyDictionary()


def latest_diagnosis(run: RecordedRun) -> Diagnosis | None:
    return _latest.get(run)


def steps_diagnosed(run: RecordedRun) -> int:
    return len(diagnosis.wrong) if (diagnosis := _latest.get(run)) else 0


def keep_diagnosis(run: RecordedRun, diagnosis: Diagnosis) -> None:
    """Show it from now on, and explain the updates by the learner that it judged them against."""
    if len(diagnosis.wrong) > steps_diagnosed(run):
        run.judge_as(diagnosis.judged_as)
        _latest[run] = diagnosis
