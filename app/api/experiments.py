"""Start, read, download and cancel experiments."""

from dataclasses import asdict
from typing import Annotated, NotRequired

from fastapi import Body, Path, Query, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from rlengine.experiments import STUDIES
from rlengine.experiments.results import TableName
from rlengine.experiments.spec import ExperimentSpec
from rlengine.experiments.summary import Conclusion, Design, Result
from rlengine.experiments.tidy import tidy_csv
from rlengine.inputs import Spec
from rlengine.long_text import to_json

from ..experiments.imports import read_results
from ..experiments.service import RunChoice
from ..experiments.store import Status
from ..http.downloads import streamed
from ..http.multipart import Multipart, file_field
from ..http.uploads import uploaded_bytes
from ..services import Server, Services
from .replies import api_router, examples, json_reply, sends
from .sessions import SessionSnapshot, Shown, created_reply

router = api_router("Experiments")

Key = Annotated[
    str, Path(alias="id", description="An experiment's `id`. Except for cancelling it, its `watch_id` too.")
]
_UPLOAD = Multipart(
    {"file": file_field("A finished experiment as JSON, with each result's runs and curves.")}, ["file"]
)


class ExperimentKeys(TypedDict):
    """`id` can cancel and delete the experiment, and `watch_id` can only read it."""

    id: str
    watch_id: str


class ExperimentReply(Design, Conclusion):
    """Until the experiment is done, `results` is empty, and the statistics and the conclusion are left out.

    `id` is left out when the experiment is read by its `watch_id`.
    """

    id: NotRequired[str]
    watch_id: str
    title: str
    name: str
    status: Status
    progress: float
    seconds_left: float | None
    failure: str | None
    waiting_for: str | None
    results: list[Result]


class StudyReply(TypedDict):
    name: str
    title: str
    question: str
    shows: str
    experiment: ExperimentSpec


class StudiesReply(TypedDict):
    studies: list[StudyReply]


class ResultParts(Spec):
    runs: bool = Field(True, description="Set it to false to leave the single runs out.")
    curves: bool = Field(True, description="Set it to false to leave the curves out.")


class CancelOptions(Spec):
    forget: bool = Field(False, description="Also remove it from the server, with any results.")


_EXPERIMENTS = examples(
    two_learners={
        "task": "access-control",
        "learners": [{"algorithm": "r-learning"}, {"algorithm": "q-learning", "gamma": 0.9}],
        "runs": 20,
        "steps": 100_000,
    },
    episodes={"task": "cliff", "learners": [{"algorithm": "q-learning"}, {"algorithm": "sarsa"}], "episodes": 500},
    a_sweep_over_the_learner_and_the_task={
        "task": "access-control",
        "sweep": {"epsilon": [0.05, 0.2], "servers": [5, 10, 20]},
        "runs": 10,
        "steps": 50_000,
    },
)


@router.post("/experiments", status_code=202, response_model=ExperimentKeys, summary="Start an experiment")
async def start_experiment(
    server: Server, spec: Annotated[ExperimentSpec, Body(openapi_examples=_EXPERIMENTS)]
) -> Response:
    """Keep the `id`: it is never listed. Share the `watch_id`, which can only read.

    Run i equals, bit for bit, a session with the seed `seed` + i.
    """
    key = await server.experiments.add(spec)
    return json_reply(ExperimentKeys(id=key, watch_id=server.experiments.state(key).watch_id), 202)


@router.post(
    "/experiment-imports",
    status_code=201,
    response_model=ExperimentKeys,
    summary="Open results that were computed elsewhere",
    openapi_extra=_UPLOAD.openapi,
)
async def import_results(request: Request, server: Server) -> Response:
    """Nothing is run. If the file has the spec too, as `experiment`, its runs can be opened as sessions."""
    file, settings = (await _UPLOAD.read(request))["file"], server.settings
    key = await server.experiments.add_results(
        lambda: read_results(uploaded_bytes(file.data, settings), settings.experiment_limits)
    )
    return json_reply(ExperimentKeys(id=key, watch_id=server.experiments.state(key).watch_id), 201)


@router.get("/experiments/{id}", response_model=ExperimentReply, summary="Read an experiment's progress and results")
async def read_experiment(server: Server, key: Key, parts: Annotated[ResultParts, Query()]) -> Response:
    """A run that diverged keeps the values of its last finite step, and counts in every mean."""
    state = server.experiments.state(key)
    fields = {name: value for name, value in asdict(state).items() if name != "id" or value}
    if state.status != "done":
        return json_reply(fields | {"results": []})
    return await server.experiments.with_results(
        key, lambda results: json_reply(fields | results.as_json(runs=parts.runs, curves=parts.curves))
    )


@router.delete("/experiments/{id}", status_code=204, summary="Cancel an experiment")
async def cancel_experiment(server: Server, key: Key, removal: Annotated[CancelOptions, Query()]) -> None:
    """Without `forget`, one that has already ended stays as it is."""
    await (server.experiments.delete(key) if removal.forget else server.experiments.cancel(key))


@router.get("/experiments/{id}/spec", response_model=ExperimentSpec, summary="Read what defines an experiment")
async def read_spec(server: Server, key: Key) -> Response:
    """The task and every setting are written out. Sent again, it gives the same results."""
    spec = await server.experiments.spec(key)
    return Response(await server.workers.run(lambda: to_json(spec.as_json())), media_type="application/json")


@router.get("/experiments/{id}/runs.csv", summary="Download each run's final values", **sends("text/csv"))
async def download_runs(server: Server, key: Key) -> Response:
    return await _table(server, key, "runs")


@router.get("/experiments/{id}/curves.csv", summary="Download the mean curves with their bands", **sends("text/csv"))
async def download_curves(server: Server, key: Key) -> Response:
    return await _table(server, key, "curves")


@router.get("/experiments/{id}/run_curves.csv", summary="Download the curves of every seed", **sends("text/csv"))
async def download_run_curves(server: Server, key: Key) -> Response:
    return await _table(server, key, "run_curves")


@router.get("/experiments/{id}/episodes.csv", summary="Download every episode of every run", **sends("text/csv"))
async def download_episodes(server: Server, key: Key) -> Response:
    """Only an experiment that ran for a number of `episodes` has them."""
    return await _table(server, key, "episodes")


async def _table(server: Services, key: str, name: TableName) -> Response:
    return streamed(await server.experiments.with_results(key, lambda results: tidy_csv(results, name)), f"{name}.csv")


@router.post(
    "/experiments/{id}/sessions", status_code=201, response_model=SessionSnapshot, summary="Open one run as a session"
)
async def open_session(
    server: Server,
    key: Key,
    which: Annotated[RunChoice, Body(openapi_examples=examples(the_first_run={"result": 0, "seed": 0}))],
    shown: Annotated[Shown, Query()],
) -> Response:
    """This makes a new session at the run's last step, with its whole history."""
    return await created_reply(server, await server.experiments.replay(key, which), shown)


@router.get("/studies", response_model=StudiesReply, summary="List the ready-made experiments")
async def list_studies() -> Response:
    """Each `experiment` is a body for starting one."""
    studies = [
        {
            "name": each.name,
            "title": each.title,
            "question": each.question,
            "shows": each.shows,
            "experiment": each.spec,
        }
        for each in STUDIES.values()
    ]
    return json_reply({"studies": studies})
