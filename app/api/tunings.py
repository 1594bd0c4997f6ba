"""Start, read and cancel a search for settings."""

from typing import Annotated

from fastapi import Body, Path, Response
from pydantic import Field
from typing_extensions import TypedDict

from rlengine.learning.learner import LearnerOrName
from rlengine.tasks.task import TaskSpec
from rlengine.tuning import Tuning
from rlengine.tuning.tuner import Tuner, TuningOptions

from ..experiments.tunings import TuningJob, TuningStatus
from ..services import Server
from .replies import api_router, examples, json_reply

router = api_router("Finding settings")

Key = Annotated[str, Path(alias="id", description="A search's `id`.")]
_EXAMPLES = examples(a_short_search={"task": "river-swim", "learner": {"epsilon": 0.1}, "steps": 5000})


class TuningRequest(TuningOptions):
    task: TaskSpec = Field(description="A preset's name, which brings its recommended settings, or a spec.")
    learner: LearnerOrName | None = None


class TuningReply(TypedDict):
    """`result` is null until `status` is `done`."""

    id: str
    status: TuningStatus
    progress: float
    failure: str | None
    result: Tuning | None


def _reply(job: TuningJob, status: int = 200) -> Response:
    reply = TuningReply(id=job.id, status=job.status, progress=job.progress, failure=job.failure, result=job.result)
    return json_reply(reply, status)


@router.post("/tunings", status_code=202, response_model=TuningReply, summary="Search for settings that work")
async def start_tuning(server: Server, asked: Annotated[TuningRequest, Body(openapi_examples=_EXAMPLES)]) -> Response:
    """It tries exploration, step sizes and initial values, and judges them by the task's exact table."""
    return _reply(await server.tunings.add(lambda limits: Tuner(asked.task, asked.learner, asked, limits)), 202)


@router.get("/tunings/{id}", response_model=TuningReply, summary="Read a search's progress and result")
async def read_tuning(server: Server, key: Key) -> Response:
    """The result's `learner` can be sent as it is to start a session. A search is kept for an hour."""
    return _reply(server.tunings.job(key))


@router.delete("/tunings/{id}", status_code=204, summary="Cancel a search")
async def cancel_tuning(server: Server, key: Key) -> None:
    """One that has already ended stays as it is."""
    server.tunings.cancel(key)
