"""A whole session as one JSON file. It holds no keys, and opening it replays the history."""

import re
from collections import deque
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field, TypeAdapter

from rlengine.files.formats import unpacked
from rlengine.files.text import text_of
from rlengine.inputs import Count, DescribedAs, Flag, InputError, Spec, Whole, from_json, inside, parse
from rlengine.learning.learner import Learner
from rlengine.long_text import to_json
from rlengine.own_rules.recording import as_shown
from rlengine.pauses import pause
from rlengine.runs.interventions import MAX_SIDES, Edit, Intervention
from rlengine.runs.moves import moves
from rlengine.runs.run import Run
from rlengine.runs.spec import RunSpec, spec_of
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE
from rlengine.traces import RecordedRun, Recording
from rlengine.traces.recordings.batches import STEP_BATCH, RecordingSpec, StepBatch, batches_json, spec_json

FORMAT, VERSION = "rholab-session", 2
"""Version 2 added recordings. A simulated run is still written as version 1, which any rholab opens."""
_MARK = re.compile(rb'"format"\s*:\s*"%b"' % FORMAT.encode())


class SessionFile(Spec):
    """How a run was set up, what a person did to it, and how far it got."""

    format: Literal["rholab-session"]
    version: Count
    setup: RunSpec
    interventions: list[Intervention] = Field(fail_fast=True)
    step: Whole
    diverged: Flag

    @property
    def steps_to_replay(self) -> int:
        return self.step * (1 + len(self.setup.rivals))

    def start(self, max_size: Size) -> Run:
        with inside("setup"):
            return self.setup.as_stored().start(max_size)

    def replay_on(self, run: Run, edit: Callable[[Edit], object]) -> None:
        """Bring `run`, which came from `start`, to where it was. `edit` makes an edit on it."""
        deque(moves(self.interventions, self.step), maxlen=0)  # A history out of order is refused before any work.
        first = 0
        for number, each in enumerate(self.interventions):
            if each.edit:
                self._play_actions(run, range(first, number), each.step)
                with inside(f"interventions.{number}"):
                    edit(each.edit)
                first = number + 1
        self._play_actions(run, range(first, len(self.interventions)), self.step)
        # No step leads there: the action that overflowed may have been a chosen one, and is no part of the history.
        run.head.diverged = self.diverged

    def _play_actions(self, run: Run, numbers: range, last: int) -> None:
        """Step to `last` through these chosen actions. In one go, that is several times quicker than `Run.act`."""
        history, table, applied = run.history, run.task.table, run.head.applied
        for number in numbers:
            pause()
            step, action = self.interventions[number].step, self.interventions[number].action or ""
            if not run.learner.traits.acts:
                with inside(f"interventions.{number}"):
                    run.act(action)  # It refuses, and says why.
            history.add(Intervention(step=step, action=table.action_name(action)), history.setups[-1])
        pause()
        try:
            run.step(last - run.steps)
        except InputError:
            with inside(f"interventions.{numbers[run.head.applied - applied - 1]}"):
                raise
        if run.diverged:
            unmet = numbers.start + run.head.applied - applied
            field = f"interventions.{unmet}.step" if unmet < len(self.interventions) else "step"
            raise InputError(field, f"the run overflows after step {run.steps:,}, so it never got this far")


class RecordingFile(Spec):
    """A recording of a user's own agent, and the learners beside it."""

    format: Literal["rholab-session"]
    version: Count
    recording: RecordingSpec
    rivals: list[Learner] = Field([], max_length=MAX_SIDES - 1)
    batches: list[Annotated[dict[str, Any], DescribedAs(StepBatch)]]

    def start(self, max_size: Size) -> RecordedRun:
        """Return the run, with none of its steps yet."""
        with inside("recording"):
            recording = self.recording.start(max_size)
        return RecordedRun(recording, rivals=self.rivals, max_size=max_size)

    def append_each(self, append: Callable[[StepBatch], object]) -> None:
        for number, batch in enumerate(self.batches):
            pause()
            with inside(f"batches.{number}"):
                append(parse(STEP_BATCH, batch))


_SESSION_FILE, _RECORDING_FILE = TypeAdapter(SessionFile), TypeAdapter(RecordingFile)


def session_bytes(run: Run | Recording) -> bytes:
    """Return the content of the session file of a run or a recording."""
    if isinstance(run := as_shown(run) if isinstance(run, Run) else run, Recording):
        return _recording_bytes(run, [])
    if isinstance(run, RecordedRun):
        return _recording_bytes(run.recording, run.rivals)
    whole = {
        "format": FORMAT,
        "version": 1,
        "setup": spec_of(run),
        "interventions": (each.as_json() for each in run.history.interventions),
        "step": run.steps,
        "diverged": run.diverged,
    }
    # Indented, a large table would be half as large again, and the file has to fit in an upload.
    is_large = any(setup.task.is_large for setup in run.history.setups)
    text = to_json(whole) if is_large else orjson.dumps(whole, default=list, option=orjson.OPT_INDENT_2)
    return b"".join([text, b"\n"])  # Unlike +, this lets other threads run.


def _recording_bytes(recording: Recording, rivals: list[Learner]) -> bytes:
    whole = {
        "format": FORMAT,
        "version": VERSION,
        "recording": spec_json(recording),
        "rivals": [each.settings() for each in rivals],
        "batches": batches_json(recording),
    }
    return b"".join([to_json(whole), b"\n"])


def is_session_file(data: bytes) -> bool:
    """Whether a file is marked as a session file. Zero bytes are dropped, so that this works for UTF-16 too."""
    return _MARK.search(data.replace(b"\0", b"")) is not None


def read_session(data: bytes) -> SessionFile | RecordingFile:
    """Check a session file's form and version, without replaying it."""
    whole = from_json(text_of(data), "file")
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        raise InputError("file", f'it is not a session file, which has "format": "{FORMAT}"')
    if isinstance(version := whole.get("version"), int) and version > VERSION:
        cause = f"this session file has format version {version}, and this rholab reads up to version {VERSION}"
        raise InputError("version", f"{cause}; open it with a newer rholab")
    return parse(_RECORDING_FILE, whole) if "recording" in whole else parse(_SESSION_FILE, whole)


def save_session(run: Run | Recording, path: str | PathLike[str]) -> None:
    """Write a run with its whole history, or a recording, to a session file at `path`."""
    Path(path).write_bytes(session_bytes(run))


def load_session(path: str | PathLike[str], max_size: Size = DEFAULT_MAX_SIZE) -> Run:
    """Replay the session file at `path`, and return the run with its whole history.

    The file of a recording gives a `RecordedRun`, which has it as `recording`.

    `max_size` is the most states and outcome rows that its task may have.
    """
    saved = read_session(unpacked(Path(path).read_bytes()))
    if isinstance(saved, RecordingFile):
        recorded = saved.start(max_size)
        saved.append_each(lambda batch: recorded.recording.append(batch.new_to(recorded.recording)))
        return recorded.catch_up()
    run = saved.start(max_size)
    saved.replay_on(run, lambda edit: run.edit(edit, max_size))
    return run
