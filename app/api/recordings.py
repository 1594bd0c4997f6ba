"""Record a user's own agent as a session: start a recording, add its steps, and read what is wrong with it."""

from typing import Annotated

from fastapi import Body, Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from rlengine.inputs import Whole
from rlengine.learning.learner import LearnerOrName
from rlengine.traces import CheckReport, RecordedRun
from rlengine.traces.recordings.batches import RecordingSpec, StepBatch

from ..services import Server
from ..sessions.session import Readiness
from .replies import api_router, examples, json_reply
from .sessions import ForkPoint, Key, SessionSnapshot, Shown, created_reply

router = api_router("Recordings")


class Appended(TypedDict):
    steps: int


class Continuation(ForkPoint):
    learner: LearnerOrName | None = Field(None, description="What it does not name is as the recording states it.")
    seed: Whole = 0


_NEW_RECORDINGS = examples(
    q_learning_on_the_worked_example={
        "task": "worked-example",
        "learner": {"algorithm": "q-learning", "alpha": 0.5, "gamma": 0.9},
    }
)
_BATCHES = examples(
    the_first_step={
        "after": 0,
        "states": ["S", "T"],
        "actions": ["A"],
        "steps": {"state": [0], "action": [0], "reward": [4], "next_state": [1]},
        "writes": {"step": [1], "state": [0], "action": [0], "value": [2]},
    }
)
_CONTINUATIONS = examples(with_more_exploration={"learner": {"epsilon": 0.3}})


@router.post("/recordings", status_code=201, response_model=SessionSnapshot, summary="Start a recording")
async def start_recording(
    server: Server,
    spec: Annotated[RecordingSpec, Body(openapi_examples=_NEW_RECORDINGS)],
    shown: Annotated[Shown, Query()],
) -> Response:
    """It is a session, which every route that reads sessions can read. Only its `id` can add steps to it."""
    size = server.settings.max_size
    run = await server.workers.run(lambda: RecordedRun(spec.start(size), max_size=size))
    return await created_reply(server, run, shown)


@router.post("/sessions/{id}/recorded-steps", response_model=Appended, summary="Add steps to a recording")
async def append_steps(
    server: Server,
    key: Key,
    batch: Annotated[StepBatch, Body(openapi_examples=_BATCHES)],
    live: Annotated[
        bool, Query(description="Whether more steps are about to follow, which the page then says.")
    ] = True,
) -> Response:
    """The reply says how many `steps` it now has. Sending a batch again changes nothing; a gap is refused."""
    steps = await server.sessions.use(key, lambda turn: turn.append(batch, is_live=live), needs=Readiness.STORED)
    return json_reply({"steps": steps})


@router.get("/sessions/{id}/report", response_model=CheckReport, summary="Read what is wrong with a recorded agent")
async def read_report(server: Server, key: Key) -> Response:
    """The same fields as `/api/trace-checks` gives for a log."""
    recording = await server.sessions.use(key, lambda turn: turn.recorded_run.recording.up_to(), needs=Readiness.STORED)
    return await server.workers.run(lambda: json_reply(recording.report()))


@router.post(
    "/sessions/{id}/continuations",
    status_code=201,
    response_model=SessionSnapshot,
    summary="Go on from a recording with a built-in learner",
)
async def continue_recording(
    server: Server,
    key: Key,
    asked: Annotated[Continuation, Body(openapi_examples=_CONTINUATIONS)],
    shown: Annotated[Shown, Query()],
) -> Response:
    """A new session, whose learner starts with the recorded Q and ρ at `step`. It needs the recording's task."""
    run = await server.sessions.use(
        key, lambda turn: turn.recorded_run.continued(asked.learner, asked.step, asked.seed)
    )
    return await created_reply(server, run, shown)
