"""A recording as a `Run`, so that all that looks at runs can look at the user's own agent."""

from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np

from rlengine.arrays import Records
from rlengine.inputs import InputError
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner, LearnerLike, OneOrMoreLearners, load_learner, one_or_more
from rlengine.learning.records import EMPTY, UPDATE, Journal
from rlengine.learning.stopping import Breakpoint, Status
from rlengine.runs.history import History
from rlengine.runs.initial_values import starting_like
from rlengine.runs.moment import Moment
from rlengine.runs.run import Run, check_learners, learner_field
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE, Task
from rlengine.traces.recordings.numbered_recording import DoesNotFit, NumberedRecording, task_as_recorded
from rlengine.traces.recordings.playback import call_play_back
from rlengine.traces.recordings.recording import RecordedBatch, Recording, RecordingHeader
from rlengine.traces.recordings.records import RECORDED_STEP, WRITE
from rlengine.traces.stated import has_stated_alpha_and_gamma, what_is_unseen


class RecordedAgent(Agent):
    """The user's agent. Its Q and ρ are what the user's code made them, and its learner is what the user meant."""

    def __init__(self, task: Task, learner: Learner, numbered: NumberedRecording) -> None:
        self._numbered, self._by_rule = numbered, EMPTY.updates
        super().__init__(task, learner, seed=0)

    @property
    def by_rule(self) -> Any:
        """The latest `UPDATE` as the stated learner would have made it from the user's table; None if that is open."""
        can_be_judged = self.step and self._numbered.to_play(self.step - 1, 1).steps["can_be_judged"][0]
        return self._by_rule[0] if can_be_judged else None

    def new_journal(self, count: int, *, in_detail: bool) -> Journal:
        steps = self._numbered.to_play(self.step, count).steps
        room = max(count, steps["end_of_writes"][-1] - steps["first_write"][0]) if in_detail else 0
        return Journal.with_room_for(count, changes=room)

    def learn(
        self,
        count: int,
        *,
        journal: Journal | None = None,
        recorded: Records | None = None,
        stop: Breakpoint | None = None,
    ) -> Status:
        to_play, self._by_rule = self._numbered.to_play(self.step, count), np.zeros(1, UPDATE)
        watching = (journal or EMPTY, stop or Breakpoint(), self._by_rule)
        return Status(call_play_back(self.rule, self.q_table, self.cursor, to_play, *watching))


class RecordedRun(Run):
    """A recording, played to its end. It can be looked at like any run, but nobody can step into it or edit it.

    Args:
        recording: If it grows, `catch_up` brings the run to its new end.
        rivals: Built-in learners that start from the user's table, and learn from the same transitions.
        judged_as: The learner by whose rule the steps are explained. Default: the stated one, if that names its α and
            its γ. With none, δ is NaN wherever the code did not give it.
        max_size: The most states and pairs that the recording may have, if its task is not known.
    """

    def __init__(
        self,
        recording: Recording,
        *,
        rivals: OneOrMoreLearners = (),
        judged_as: Learner | None = None,
        max_size: Size = DEFAULT_MAX_SIZE,
    ) -> None:
        header = recording.header
        self.recording, self.seed, self._max_size = recording, 0, max_size
        self._judged_as = judged_as or _if_complete(header.learner)
        self.rivals = [
            load_learner(each, None, learner_field(side)) for side, each in enumerate(one_or_more(rivals), 1)
        ]
        self._caught_up_to: int | None = None
        check_learners([self._own, *self.rivals], shared=bool(self.rivals), recorded=False)
        self._start()

    def __repr__(self) -> str:
        return f"RecordedRun({self.recording.header.title!r}, step {self.steps:,})"

    @property
    def is_rule_known(self) -> bool:
        return self._judged_as is not None

    @property
    def _own(self) -> Learner:
        return self.recording.header.likeliest_learner(self._judged_as)

    @property
    def recorded_bytes(self) -> int:
        """Roughly the memory that the steps take, as recorded and as numbered for playing."""
        return 3 * (self.recording.steps.nbytes + self.recording.writes.nbytes)

    @property
    def is_behind(self) -> bool:
        """Whether the recording has steps that `catch_up` has yet to look at."""
        return self._caught_up_to != len(self.recording)

    def catch_up(self) -> Self:
        """Play what has been recorded since. Returns the run."""
        if self.steps and self._caught_up_to is not None:
            with suppress(DoesNotFit):
                self._numbered.catch_up()
                return self._play_to_end()
        return self._start()

    def judge_as(self, learner: Learner | None) -> None:
        """Explain the steps by this learner's rule from now on. None changes nothing."""
        if learner and not (self._judged_as and self._own.settings() == learner.settings()):
            self._judged_as, self._caught_up_to = learner, None
            self._start()

    def step(self, count: int = 1) -> NoReturn:
        raise InputError("count", "this run is recorded, so only the code that it records can take more steps")

    def act(self, action: str) -> NoReturn:
        raise InputError("action", "this run is recorded, so no action can be chosen")

    def edit(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("edit", "this run is recorded, so it cannot be edited; go on with a built-in learner")

    def fork(self, step: int | None = None) -> "RecordedRun":
        return self.with_rivals(self.rivals, step)

    def with_rivals(self, rivals: OneOrMoreLearners, step: int | None = None) -> "RecordedRun":
        """A copy up to `step`, or of all so far, with these learners beside the user's."""
        recording = self.recording.up_to(None if step is None else self.check_step(step))
        return RecordedRun(recording, rivals=rivals, judged_as=self._judged_as, max_size=self._max_size)

    def continued(self, learner: LearnerLike = None, step: int | None = None, seed: int = 0) -> Run:
        """A new run in which a built-in learner goes on from the user's Q and ρ at `step`. It needs the task."""
        agent = self.at(self.steps if step is None else step).agents[0]
        return Run(self.task, starting_like(agent, load_learner(learner, agent.learner.named())), seed)

    def _start(self) -> Self:
        """Play from step 0: on the task if it is known and has all that the recording names."""
        if task := self.recording.task:
            with suppress(DoesNotFit):
                return self._start_on(task)
        return self._start_on(task_as_recorded(self.recording, self._max_size))

    def _start_on(self, task: Task) -> Self:
        header = self.recording.header
        own, *rivals = (learner.for_table(task.table) for learner in (self._own, *self.rivals))
        numbered = NumberedRecording(self.recording, task, own, self.is_rule_known)
        numbered.catch_up()
        user = RecordedAgent(task, own, numbered)
        if header.q_type:
            user.set_q(dict.fromkeys(range(task.table.pair_count), header.default_q) | numbered.initial_q)
        if header.initial_rho is not None:
            user.cursor["rho"] = header.initial_rho
        user.curve = [user.point()]
        agents = [user, *(Agent(task, starting_like(user, each), 0) for each in rivals)]
        numbered.set_start_state(agents)
        # Correct code may do its arithmetic in another order, in fewer bits, or print it rounded.
        rounding = 1e-9 if header.q_type == "float64" and not header.log else 1e-3
        self._numbered, self.head = numbered, Moment(agents, numbered, shared=bool(rivals), rounding=rounding)
        self.history = History(self.head)
        return self._play_to_end()

    def _play_to_end(self) -> Self:
        self.head.diverged = False
        self._extend(self._numbered.length - self.steps)
        self.head.diverged |= self._numbered.has_diverged
        self._caught_up_to = len(self.recording)
        return self


def _if_complete(meant: Learner | None) -> Learner | None:
    return meant if meant and has_stated_alpha_and_gamma(meant) and not what_is_unseen(meant) else None


def warm_up() -> None:
    recording, step = Recording(RecordingHeader()), np.zeros(1, RECORDED_STEP)
    step["duration"] = 1
    recording.append(RecordedBatch(["S"], ["A"], step, np.zeros(0, WRITE)))
    RecordedRun(recording)
