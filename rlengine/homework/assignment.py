"""What a class was asked to write, and the verdict on one file that was handed in."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

from typing_extensions import TypedDict

from rlengine.files.columns import ColumnChoice, checked_choice
from rlengine.files.formats import DEFAULT_MAX_BYTES, unpacked
from rlengine.files.session_file import RecordingFile, is_session_file, read_session
from rlengine.files.spreadsheet import csv_chunks
from rlengine.homework.handouts import Handout
from rlengine.inputs import InputError, inside
from rlengine.learning.learner import LearnerLike, load_built_in
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE, TaskLike, load_task, recommended_for
from rlengine.traces import Check, Finding, Recording, check_log, read_log
from rlengine.traces.diagnosis.finding import CheckVerdict
from rlengine.traces.log import DEFAULT_MAX_ROWS, LOG_COLUMNS
from rlengine.traces.report import CheckReport
from rlengine.traces.stated import settings_named


class HomeworkRow(TypedDict):
    """The verdict on one file, with its first finding."""

    file: str
    verdict: CheckVerdict | Literal["refused"]
    steps: int | None
    """How many updates it holds. Null if it was refused."""
    code: str | None
    step: int | None
    """The code of the first finding, and the first step that shows it. Null if there is no finding."""
    text: str
    """The first fault. If there is none, the reason for the verdict, and then the first hint."""
    notices: list[str]
    """The codes of what was checked only loosely, or not at all."""


class Assignment:
    """The learner, task and handout that all files are checked against. A fault in these raises `InputError`."""

    def __init__(
        self,
        learner: LearnerLike = None,
        task: TaskLike | None = None,
        *,
        handout: bytes | None = None,
        columns: ColumnChoice | None = None,
        max_size: Size = DEFAULT_MAX_SIZE,
        max_rows: int = DEFAULT_MAX_ROWS,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        self._max_size, self._max_rows, self._max_bytes = max_size, max_rows, max_bytes
        self._task = None if task is None else load_task(task, max_size)
        # A preset stays a name, so that it brings its recommended settings as it does to a single check.
        self._task_of_logs = task if isinstance(task, str) else self._task
        self._learner = learner
        self._stated = load_built_in(learner, {} if task is None else recommended_for(task)) if learner else None
        self._columns = checked_choice(columns, LOG_COLUMNS)
        self._handout = None
        if handout is not None:
            with inside("handout"):
                log = read_log(handout, max_rows, max_bytes=max_bytes)
                self._handout = Handout(check_log(log, "q-learning", self._task, max_size=max_size), self._task)

    def open(self, data: bytes, passes: int = 1) -> Check | Recording:
        """Check the log in a file, or read the recording in a session file. `passes` is as in `check_log`."""
        data = unpacked(data, self._max_bytes)
        if is_session_file(data):
            return self._recording(data)
        log = read_log(data, self._max_rows, columns=self._columns, max_bytes=self._max_bytes)
        return check_log(log, self._learner, self._task_of_logs, passes=passes, max_size=self._max_size)

    def row_for(self, name: str, read: Callable[[], bytes]) -> HomeworkRow:
        """Check the file that `read` returns. One that cannot be read or checked is `refused`."""
        try:
            submission = self.open(read())
            checked = submission.report()
            difference = self._handout.difference(submission) if self._handout else None
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error).removeprefix("file: ")
            return HomeworkRow(file=name, verdict="refused", steps=None, code=None, step=None, text=cause, notices=[])
        # Hints are about how the actions were chosen, and a handout leaves the student no choice.
        findings = [each for each in checked["findings"] if each["fault"] or not self._handout]
        first = difference or next(iter(findings), None)
        return HomeworkRow(
            file=name,
            verdict="faulty" if difference else checked["verdict"],
            steps=checked["rows"],
            code=first["code"] if first else None,
            step=first["step"] if first else None,
            text=_in_words(first) if first and first["fault"] else self._without_fault(submission, checked, first),
            notices=[notice["code"] for notice in checked["notices"]],
        )

    def _without_fault(self, submission: Check | Recording, checked: CheckReport, hint: Finding | None) -> str:
        """Say why a file is sound or undecided, and then give its first hint."""
        sentences = [checked["summary"]]
        if checked["verdict"] == "undecided":
            if isinstance(submission, Check) and not submission.checked_columns:
                sentences = ["No verdict: it has no results to check, such as q_after."]
            sentences += [each["text"] for each in checked["notices"] if each["code"] == "ignored-column"]
        elif checked["fitted"] and "alpha" not in settings_named(self._learner):
            sentences.append(checked["fitted"]["text"])  # Any α would have been sound, so the teacher must see which.
        return " ".join([*sentences, _in_words(hint)] if hint else sentences)

    def _recording(self, data: bytes) -> Recording:
        """The assignment's learner and task replace those that the file states, which its author chose."""
        saved = read_session(data)
        if not isinstance(saved, RecordingFile):
            raise InputError("file", "this session is a run of rholab's own learner; save env.recording in its place")
        with inside("recording"):
            own = saved.recording.start(self._max_size)
        # What a file says of its own earlier check is no evidence.
        log = own.header.log and own.header.log.model_copy(update={"replayed": None})
        header = own.header.model_copy(update={"learner": self._stated or own.header.learner, "log": log})
        recording = Recording(header, self._task or own.task)
        saved.append_each(lambda batch: recording.append(batch.new_to(recording)))
        if len(recording) > self._max_rows:
            raise InputError("file", f"it has more than the limit of {self._max_rows:,} steps")
        return recording


def _in_words(finding: Finding) -> str:
    return f"{finding['title']}. {finding['text']}"


def homework_csv(rows: Iterable[HomeworkRow]) -> bytes:
    """Return the rows as a CSV file that a spreadsheet opens without running any of it."""
    cells = [{**row, "notices": " ".join(row["notices"]) or None} for row in rows]
    header = list(HomeworkRow.__annotations__)
    chunks = csv_chunks(header, [{name: [row[name] for row in cells] for name in header}])
    return "".join(chunks).encode("utf-8-sig")  # Without that mark, Excel garbles ρ and γ.


def tally(rows: Iterable[HomeworkRow]) -> str:
    """Count the verdicts, as in "21 sound, 8 faulty, 1 refused"."""
    counts = Counter(row["verdict"] for row in rows)
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
