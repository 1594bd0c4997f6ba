"""A session in memory: a run with its keys and its name, and how such a run is stored.

`Session` is for runs that the server steps itself. Another kind of run has a subclass, as in `recorded.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import orjson

from rlengine import Learner, Run, Task
from rlengine.long_text import to_json
from rlengine.pauses import pause
from rlengine.runs.interventions import Intervention, Setup
from rlengine.runs.moment import Moment
from rlengine.runs.packing import pack

from ..storage.compression import compressed, decompressed
from ..storage.keys import new_key
from ..work.large_json import read_json

# A checkpoint is written once a replay from the last one would take some tens of milliseconds.
STEPS_PER_CHECKPOINT = 2**21
_STEPS_PER_INTERVENTION = 2**13
# Up to these, steps and a reply with the Q table take about a millisecond, and the longest replay some tens.
_BRIEF_UPDATES, _BRIEF_PAIRS, _BRIEF_REPLAY = 2**15, 3000, 2**22


class Readiness(IntEnum):
    """How much a request needs worked out before it looks at a session. Only a recording can fall short of any."""

    STORED = 0
    """The steps are there."""
    PLAYED = 1
    """The run has been played to the last of them."""
    EXPLAINED = 2
    """A rule that the user did not state has been looked for too, since δ depends on it."""


class Definition(NamedTuple):
    """What is stored of a session once, at its start."""

    title: str
    task: Task | None
    learners: Sequence[Learner]
    recording_header: str | None = None


class Unsaved(NamedTuple):
    """What the database lacks of a session, ready to be written."""

    step: int
    interventions: Sequence[tuple[int, str]] = ()
    """Each with its number."""
    batches: Sequence[tuple[int, bytes]] = ()
    """Recorded steps, each batch with the number of steps before it."""
    checkpoint: bytes | None = None


@dataclass(eq=False)
class Session:
    """A run with its two keys, and how much of it the database holds."""

    takes_steps: ClassVar[bool] = True
    """Whether a request can take the run beyond its latest step."""

    run: Run
    id: str = field(default_factory=new_key)
    watch_id: str = field(default_factory=new_key)
    given_name: str = ""
    """The name that a person gave it, if anybody did."""
    stored_interventions: int = 0
    cost_at_checkpoint: int = 0
    """`replay_cost` when the stored checkpoint was taken."""
    _task_sizes: dict[Task, int] = field(default_factory=dict)
    _setups_measured: int = 0

    @property
    def is_live(self) -> bool:
        """Whether a user's program is still adding steps."""
        return False

    @property
    def wants_diagnosis(self) -> bool:
        """Whether it has steps by a user's code that have yet to be judged."""
        return False

    @property
    def version(self) -> str:
        """A text that changes whenever the run does."""
        return f"{self.run.steps}.{len(self.run.history.interventions)}.{self.run.diverged}"

    @property
    def task_bytes(self) -> int:
        """Roughly the memory held by the run's task and its edited versions."""
        setups = self.run.history.setups
        for task in {setup.task for setup in setups[self._setups_measured :]} - self._task_sizes.keys():
            self._task_sizes[task] = task.nbytes
        self._setups_measured = len(setups)
        return sum(self._task_sizes.values())

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the session holds."""
        return self.run.history.checkpoints.nbytes + self.run.head.nbytes + self._input_bytes()

    @property
    def replay_cost(self) -> int:
        """What a replay from the start costs, in steps."""
        head = self.run.head
        return head.step * len(head.agents) + head.applied * _STEPS_PER_INTERVENTION

    def is_brief(self, count: int) -> bool:
        """Whether this many steps are sure to be over at once, even if they diverge and the run must be replayed."""
        head = self.run.head
        cost, pairs = head.cost_per_step, head.task.table.pair_count * len(head.agents)
        replay = head.step * cost + head.applied * _STEPS_PER_INTERVENTION
        is_small = pairs <= _BRIEF_PAIRS and not head.task.is_large
        return self.takes_steps and is_small and count * cost <= _BRIEF_UPDATES and replay <= _BRIEF_REPLAY

    def is_ready(self, needed: Readiness) -> bool:
        return True

    def get_ready(self, needed: Readiness) -> None:
        """Work out what is needed. It can take long, so it is called on a worker."""

    def definition(self) -> Definition:
        start = self.run.history.setups[0]
        return Definition(start.task.title, start.task, start.learners)

    def unsaved(self) -> Unsaved:
        run, history = self.run, self.run.history
        interventions = [
            (number, _stored_intervention(history.interventions[number], history.setups[number + 1]))
            for number in range(self.stored_interventions, len(history.interventions))
        ]
        cost_since_checkpoint = self.replay_cost - self.cost_at_checkpoint
        is_due = cost_since_checkpoint >= STEPS_PER_CHECKPOINT and cost_since_checkpoint >= run.head.nbytes
        return Unsaved(run.steps, interventions, checkpoint=pack(run.head) if is_due else None)

    def note_saved(self, saved: Unsaved) -> None:
        self.stored_interventions += len(saved.interventions)
        if saved.checkpoint:
            self.cost_at_checkpoint = self.replay_cost

    def _input_bytes(self) -> int:
        return self.task_bytes + 1000 * len(self.run.history.interventions)


def as_stored(json_object: bytes) -> str:
    pause()
    return compressed(json_object).decode()


def from_stored(text: str) -> Any:
    pause()
    return read_json(decompressed(text), "session")


def _stored_intervention(intervention: Intervention, setup: Setup) -> str:
    """An edit is stored with the values that it overwrote, which only a replay could otherwise tell."""
    fields, edit = intervention.as_json(), intervention.edit
    if not edit:
        return as_stored(orjson.dumps(fields))
    if edit.q or edit.rho is not None:
        fields["replaced"] = {"q": list(setup.replaced.q.items()), "rho": setup.replaced.rho}
    return as_stored(to_json(fields))


def restore_history(run: Run, interventions: Sequence[str], checkpoint: Moment | None) -> None:
    """Give a new run its stored interventions and checkpoint."""
    stored = [from_stored(each) for each in interventions]
    replaced = [fields.pop("replaced", None) for fields in stored]
    run.history.restore([Intervention.model_validate(fields) for fields in stored], checkpoint)
    for setup, values in zip(run.history.setups[1:], replaced, strict=True):
        if values:
            setup.replaced.q, setup.replaced.rho = dict(values["q"]), values["rho"]
