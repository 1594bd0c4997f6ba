"""What a user's own agent did: its transitions, and each change that it made to its Q table."""

import bisect
import copy
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rlengine.arrays import NONE, Bools, Records
from rlengine.inputs import InputError, Name, Number, Spec
from rlengine.interop.notebooks import Displayable
from rlengine.learning.learner import Learner, LearnerOrName, load_learner
from rlengine.tasks.task import Task
from rlengine.traces.episodes import episode_ends
from rlengine.traces.recordings.growing_array import GrowingArray
from rlengine.traces.recordings.log_notes import LogNotes
from rlengine.traces.recordings.records import RECORDED_STEP, WRITE

if TYPE_CHECKING:
    from rlengine.traces.report import CheckReport

MOST_SETTINGS_SHOWN = 12


class RecordedBatch(NamedTuple):
    """Consecutive steps with all their writes, and the names that they are the first to use."""

    states: list[str]
    actions: list[str]
    steps: Records
    writes: Records


class RecordingHeader(Spec):
    """What is known of a recording before its first step, apart from its task."""

    title: Name = "My agent"
    learner: LearnerOrName | None = Field(
        None, description="What the code is meant to be. It may name only some settings."
    )
    q_type: Literal["float64", "float32", "float16", "integer"] | None = Field(
        "float64", description="How the code's Q table holds its numbers, or null if the table is not recorded."
    )
    default_q: Number = Field(0.0, description="The value of an entry until it is first written.")
    initial_rho: Number | None = Field(None, description="Null if ρ is not recorded.")
    own_rule: list[Name] | None = Field(
        None,
        max_length=MOST_SETTINGS_SHOWN,
        description="For a rule of the user's own design: its settings, in words. Its updates are then not judged, and "
        "`learner` only says which exact figures suit it.",
    )
    log: LogNotes | None = Field(None, description="For a recording that was made from a log.")

    @property
    def q_is_summed(self) -> bool:
        """Whether this is of a log that shows no Q, so that its table was summed from α·δ."""
        return self.log is not None and self.log.printing.q_is_summed

    def likeliest_learner(self, judged_as: Learner | None) -> Learner:
        """Return a learner to follow the steps with. If none is known, it says only whether there is a ρ."""
        learner = load_learner(
            judged_as or self.learner or ("q-learning" if self.initial_rho is None else "r-learning")
        )
        return learner if learner.traits.acts else load_learner("q-learning", learner.named())


class Recording(Displayable):
    """A run of the user's own code, to which steps are only ever added. Its `task` is None if that is not known."""

    def __init__(self, header: RecordingHeader, task: Task | None = None) -> None:
        self.header, self.task = header, task
        self.states: list[str] = []
        self.actions: list[str] = []
        self._steps, self._writes = GrowingArray(RECORDED_STEP), GrowingArray(WRITE)

    def __repr__(self) -> str:
        return f"Recording({self.header.title!r}, {len(self):,} steps)"

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def steps(self) -> Records:
        """A `RecordedStep` for each step so far."""
        return self._steps.items

    @property
    def writes(self) -> Records:
        """Each `Write` so far, in order."""
        return self._writes.items

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of states and of actions."""
        return len(self.states), len(self.actions)

    @property
    def entry_count(self) -> int:
        return len(self.states) * len(self.actions)

    @property
    def episode_ends(self) -> Bools:
        """For each step, whether an episode ended there or was cut off."""
        return episode_ends(self.steps)

    def append(self, batch: RecordedBatch) -> None:
        """Add the steps that come next. A batch that does not fit raises `InputError`, and changes nothing."""
        self._check(batch)
        self.states += batch.states
        self.actions += batch.actions
        self._writes.extend(batch.writes)
        self._steps.extend(batch.steps)

    def writes_up_to(self, step: int) -> int:
        """How many of the writes belong to this step or an earlier one."""
        return bisect.bisect_right(self.writes["step"], step)  # Numpy's search would copy the column first.

    def up_to(self, step: int | None = None) -> "Recording":
        """The first `step` steps, or all so far, as a recording that does not grow with this one."""
        step = len(self) if step is None else step
        twin = copy.copy(self)
        twin.states, twin.actions = self.states.copy(), self.actions.copy()
        twin._steps, twin._writes = self._steps.first(step), self._writes.first(self.writes_up_to(step))
        return twin

    def with_header(self, **changes: Any) -> "Recording":
        """Return the steps so far, under a header in which these fields are changed."""
        twin = self.up_to()
        twin.header = self.header.model_copy(update=changes)
        return twin

    def report(self) -> "CheckReport":
        """What the steps so far show about the code, with the fields of `rlengine.traces.report`."""
        from rlengine.traces.report import report_on  # It imports this module.

        return report_on(self)

    def _check(self, batch: RecordedBatch) -> None:
        steps, writes = batch.steps, batch.writes
        states, actions = self.states + batch.states, self.actions + batch.actions
        for field, new, names in (("states", batch.states, states), ("actions", batch.actions, actions)):
            if new and len(set(names)) < len(names):
                raise InputError(field, "two of them have the same name")
        for field, numbers, least, names in (
            ("state", steps["state"], 0, states),
            ("action", steps["action"], 0, actions),
            ("next_state", steps["next_state"], 0, states),
            ("restart_state", steps["restart_state"], NONE, states),
            ("next_action", steps["next_action"], NONE, actions),
            ("writes.state", writes["state"], 0, states),
            ("writes.action", writes["action"], 0, actions),
        ):
            if ((numbers < least) | (numbers >= len(names))).any():
                raise InputError(field, f"it must be the place of one of the {len(names):,} names")
        if not np.isfinite(steps["reward"]).all():
            raise InputError("reward", "it must be a finite number")
        if not (np.isfinite(steps["duration"]) & (steps["duration"] > 0)).all():
            raise InputError("duration", "it must be a finite number above 0")
        first, last = len(self) + 1 if len(self) else 0, len(self) + len(steps)
        order = np.concatenate([[2 * first], 2 * writes["step"] + writes["is_update"], [2 * last + 1]])
        if len(writes) and (np.diff(order) < 0).any():
            raise InputError("writes.step", f"the writes must be in order, and belong to steps {first:,} to {last:,}")
