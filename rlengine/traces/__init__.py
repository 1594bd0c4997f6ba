"""Learn from recorded transitions, and check the results that other code printed for them.

`check_log` loads its inputs (`loading.py`), compares the transitions with the task (`task_outcomes.py`), and compares
the results with those of the stated learner and of its known variants (`explaining.py`). Each such comparison is one
`replay`, whose loop is in `comparison.py`. The log then becomes a recording (`log_recording.py`), and `diagnose` gives
its verdict and findings, as it does for a recording of the user's own loop.

So a log is judged twice, and each way sees what the other cannot. The replay keeps its own Q at full precision, and
finds errors too small to show in one row, but nothing after the first. The diagnosis judges each row from the log's own
table, so it goes on past a mistake and can fit a rule.
"""

from rlengine.traces.checking import Check, check_log
from rlengine.traces.diagnosis.diagnosing import diagnose
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.verdicts import Diagnosis
from rlengine.traces.log import Log, read_log
from rlengine.traces.offline import OfflineResult, learn_from
from rlengine.traces.recordings import recorded_run
from rlengine.traces.recordings.recorded_run import RecordedRun
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.report import CheckReport, report

__all__ = [
    "Check",
    "CheckReport",
    "Diagnosis",
    "Finding",
    "Log",
    "OfflineResult",
    "RecordedRun",
    "Recording",
    "check_log",
    "diagnose",
    "learn_from",
    "read_log",
    "report",
    "warm_up",
]


def warm_up() -> None:
    """Compile the loops that a check and a recording need."""
    recorded_run.warm_up()
    report(check_log(b"state,action,reward,next_state,delta\nS,A,4,T,1\n", task="worked-example"))
    report(check_log(b"state,action,reward,next_state,q_after\nS,A,4,T,1\n"))
