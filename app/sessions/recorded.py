"""A session that records a user's own agent. The database holds its header, and its batches as they came."""

import math
import time
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import orjson

from rlengine import Learner, Run, Task
from rlengine.inputs import parse
from rlengine.pauses import pause
from rlengine.tasks.task import NO_MAX_SIZE
from rlengine.traces import RecordedRun, Recording, diagnose
from rlengine.traces.recordings.batches import STEP_BATCH, batches_json, header_json
from rlengine.traces.recordings.recording import RecordingHeader

from .diagnoses import keep_diagnosis, steps_diagnosed
from .session import Definition, Readiness, Session, Unsaved, as_stored, from_stored


@dataclass(eq=False)
class RecordedSession(Session):
    takes_steps = False

    run: RecordedRun
    stored_steps: int = 0
    live_until: float = -math.inf
    """On the clock of `time.monotonic`."""
    _is_rule_stated: bool = field(init=False)

    def __post_init__(self) -> None:
        self._is_rule_stated = self.run.is_rule_known

    @property
    def is_live(self) -> bool:
        return time.monotonic() < self.live_until

    @property
    def wants_diagnosis(self) -> bool:
        return steps_diagnosed(self.run) < len(self.run.recording)

    @property
    def version(self) -> str:
        return f"{len(self.run.recording)}.{self.is_live}"

    def is_ready(self, needed: Readiness) -> bool:
        return not (needed >= Readiness.PLAYED and self.run.is_behind) and not self._lacks_rule(needed)

    def get_ready(self, needed: Readiness) -> None:
        if self._lacks_rule(needed):
            keep_diagnosis(self.run, diagnose(self.run.recording))
        if self.run.is_behind:
            self.run.catch_up()

    def definition(self) -> Definition:
        recording = self.run.recording
        header = as_stored(orjson.dumps(header_json(recording)))
        return Definition(recording.header.title, recording.task, self.run.rivals, header)

    def unsaved(self) -> Unsaved:
        batches = batches_json(self.run.recording, self.stored_steps)
        packed = [(batch["after"], zlib.compress(orjson.dumps(batch), 1)) for batch in batches]
        return Unsaved(len(self.run.recording), batches=packed)

    def note_saved(self, saved: Unsaved) -> None:
        self.stored_steps = saved.step

    def _lacks_rule(self, needed: Readiness) -> bool:
        return needed == Readiness.EXPLAINED and not self._is_rule_stated and self.wants_diagnosis

    def _input_bytes(self) -> int:
        return self.run.task.nbytes + self.run.recorded_bytes


def session_of(run: Run) -> Session:
    """Make a new session, of the kind that suits the run."""
    return RecordedSession(run) if isinstance(run, RecordedRun) else Session(run)


def restored_run(header: str, task: Task | None, rivals: Sequence[Learner], batches: Iterable[bytes]) -> RecordedRun:
    """Play a recording from what the database holds of it."""
    recording = Recording(RecordingHeader.model_validate(from_stored(header)), task)
    for packed in batches:
        pause()
        recording.append(parse(STEP_BATCH, orjson.loads(zlib.decompress(packed))).new_to(recording))
    return RecordedRun(recording, rivals=rivals, max_size=NO_MAX_SIZE)
