"""Create, read, step, edit, fork and delete sessions."""

from functools import partial
from typing import Annotated, NotRequired, Self

from fastapi import Body, Path, Query, Response
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from rlengine import PRESETS, Run, snapshot
from rlengine.inputs import Count, Name, Spec, Whole
from rlengine.learning.learner import LearnerOrName
from rlengine.runs.breakpoints import Stopped, Until
from rlengine.runs.interventions import Edit
from rlengine.runs.snapshots import Snapshot
from rlengine.runs.spec import RunSpec

from ..services import Server, Services
from ..sessions.session import Readiness
from ..sessions.turns import Turn
from .replies import api_router, examples, json_reply

router = api_router("Sessions")

Key = Annotated[str, Path(alias="id", description="A session's `id`. For reading and forking, its `watch_id` too.")]
_DEFAULT_BOUND = 1_000_000


class StoppedReply(TypedDict):
    met: bool
    step: int
    text: str


class SessionSnapshot(Snapshot):
    id: NotRequired[str]
    watch_id: str
    stopped: NotRequired[StoppedReply]


class Shown(Spec):
    q: bool = Field(True, description="Set it to false to leave the Q table out.")


class AtStep(Spec):
    step: int | None = Field(None, ge=0, description="A past step. Default: the latest.")


class ShownAt(AtStep, Shown):
    """What to show of a session, and at which step."""


class StepRequest(Spec):
    """Either `count` steps, or one step with a chosen `action`."""

    count: Count | None = Field(None, description="Default: 1. With `until`, the most to take; default: a million.")
    action: Name | None = None
    until: Until | None = None
    start: Whole | None = Field(None, description="With `until`: look through the history from this step first.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.action and (self.count or self.until):
            raise ValueError("give either action, or count and until, not both")
        if self.start is not None and not self.until:
            raise ValueError("start goes with until")
        return self


class ForkPoint(Spec):
    step: Whole | None = Field(None, description="Default: the latest.")


class Fork(ForkPoint):
    rivals: list[LearnerOrName] | None = Field(None, description="For a recording: learners to put beside it.")


def snapshot_reply(
    turn: Turn, shown: Shown, step: int | None = None, stopped: Stopped | None = None, status: int = 200
) -> Response:
    keys = {"id": turn.session.id} if turn.is_owner else {}
    view = snapshot(turn.run, None if step is None else turn.at(step), q=shown.q)
    more = {"stopped": stopped._asdict()} if stopped else {}
    return json_reply({**keys, "watch_id": turn.session.watch_id, **view, **more}, status)


async def created_reply(server: Services, run: Run, shown: Shown) -> Response:
    """Store a run as a new session, and reply with its snapshot."""
    return await server.sessions.start(lambda: run, partial(_first_reply, shown))


def _first_reply(shown: Shown, turn: Turn) -> Response:
    turn.session.get_ready(Readiness.EXPLAINED)
    return snapshot_reply(turn, shown, status=201)


_NEW_SESSIONS = examples(
    worked_example={"task": "worked-example"},
    q_learning_on_a_grid={
        "task": {"kind": "grid", "map": ["S.#", "..G"], "slip": 0.2},
        "learner": {"algorithm": "q-learning", "gamma": 0.95},
        "seed": 1,
    },
    two_conventions_on_the_same_transitions={"task": "access-control", "rivals": [{"gate": "before"}], "shared": True},
)
_STEPS = examples(
    a_thousand_steps={"count": 1000},
    a_chosen_action_in_the_worked_example={"action": "B"},
    until_a_reward_arrives={"until": {"when": "reward"}, "count": 10_000},
)
_EDITS = examples(stop_exploring={"learner": {"epsilon": 0}}, shift_all_values={"add_to_q": 100})


@router.post("/sessions", status_code=201, response_model=SessionSnapshot, summary="Create a session")
async def create_session(
    server: Server, spec: Annotated[RunSpec, Body(openapi_examples=_NEW_SESSIONS)], shown: Annotated[Shown, Query()]
) -> Response:
    """Keep the `id`: it is the only key to the session, and it is never listed."""
    make_run = partial(spec.start, server.settings.max_size)
    is_preset = isinstance(spec.task, str) and spec.task in PRESETS
    return await server.sessions.start(make_run, partial(_first_reply, shown), is_brief=is_preset)


@router.get("/sessions/{id}", response_model=SessionSnapshot, summary="Read a session, now or at a past step")
async def read_session(server: Server, key: Key, shown: Annotated[ShownAt, Query()]) -> Response:
    return await server.sessions.use(key, lambda turn: snapshot_reply(turn, shown, shown.step))


@router.post("/sessions/{id}/steps", response_model=SessionSnapshot, summary="Take steps")
async def take_steps(
    server: Server,
    key: Key,
    steps: Annotated[StepRequest, Body(openapi_examples=_STEPS)],
    shown: Annotated[Shown, Query()],
) -> Response:
    """A run whose numbers overflow stops at its last finite step, with `diverged` set."""

    def take(turn: Turn) -> Response:
        stopped = None
        if steps.action:
            turn.act(steps.action)
        elif steps.until:
            turn.run.check_step(steps.start or 0, "start")
            within = steps.count or min(_DEFAULT_BOUND, turn.most_steps)
            stopped = turn.until(steps.until, within, steps.start)
        else:
            turn.step(steps.count or 1)
        return snapshot_reply(turn, shown, stopped.step if stopped else None, stopped)

    return await server.sessions.use(key, take)


@router.patch("/sessions/{id}", response_model=SessionSnapshot, summary="Edit the learner, its values or the task")
async def edit_session(
    server: Server, key: Key, edit: Annotated[Edit, Body(openapi_examples=_EDITS)], shown: Annotated[Shown, Query()]
) -> Response:
    """The edit is in force from the next step, and is part of the history. To edit the past, fork first."""

    def apply(turn: Turn) -> Response:
        turn.edit(edit)
        return snapshot_reply(turn, shown)

    return await server.sessions.use(key, apply)


@router.post("/sessions/{id}/forks", status_code=201, response_model=SessionSnapshot, summary="Fork a session")
async def fork_session(
    server: Server,
    key: Key,
    point: Annotated[Fork, Body(openapi_examples=examples(from_the_start={"step": 0}))],
    shown: Annotated[Shown, Query()],
) -> Response:
    """A new session with the history up to `step`. The old one stays whole."""
    run = await server.sessions.use(key, lambda turn: turn.fork(point.step, point.rivals))
    return await created_reply(server, run, shown)


@router.delete("/sessions/{id}", status_code=204, summary="Delete a session")
async def delete_session(server: Server, key: Key) -> None:
    await server.sessions.delete(key)
