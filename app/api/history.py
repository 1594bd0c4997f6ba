"""Read what a session is made of: its updates, its interventions, its task and the history of one Q entry."""

from collections.abc import Iterator
from typing import Annotated

import orjson
from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from rlengine import Run, Task
from rlengine.files.exports import updates_csv
from rlengine.inputs import Name, Spec
from rlengine.learning.updates import Update, Updates
from rlengine.long_text import to_json
from rlengine.runs.entries import EntryHistory
from rlengine.runs.interventions import Intervention
from rlengine.runs.workings import Workings, planning_updates, workings
from rlengine.tasks.kinds.table import TableSpec

from ..errors import check_limit
from ..http.downloads import StreamedReply, streamed
from ..services import Server, Services
from ..sessions.turns import Turn
from .replies import api_router, json_reply, sends
from .sessions import AtStep, Key

router = api_router("History")

_DEFAULT_PAGE = 1000
_ROWS_AT_ONCE = 8192


class OfSide(Spec):
    side: int = Field(0, ge=0, description="0 for the session's own learner, 1 to 3 for its rivals.")


class Stretch(OfSide):
    start: int = Field(1, ge=1, description="The first step.")
    limit: int | None = Field(None, ge=1, description="Default: 1,000 as JSON; as CSV, all that follow.")


class StretchToDownload(Stretch):
    planned: bool = Field(False, description="The planning updates that followed those steps, in place of the steps.")


class LearnerAtStep(OfSide, AtStep):
    """One of a session's learners, at one step."""


class EntryQuery(LearnerAtStep):
    state: Name
    action: Name
    planned: int | None = Field(None, ge=0, description="As it stood after so many of the step's planning updates.")


class UpdatesPage(TypedDict):
    updates: list[Update]
    next: int | None


class InterventionsReply(TypedDict):
    interventions: list[Intervention]


@router.get("/sessions/{id}/updates", response_model=UpdatesPage, summary="Read past updates")
async def read_updates(server: Server, key: Key, stretch: Annotated[Stretch, Query()]) -> Response:
    """`next` is the `start` of the following page, or null on the last one."""
    limit = stretch.limit or min(_DEFAULT_PAGE, server.settings.max_updates)
    check_limit("limit", limit, server.settings.max_updates, "updates in one page")

    def reply(turn: Turn) -> Response:
        turn.check_replay(min(stretch.start - 1, turn.run.steps))
        batches = turn.run.replay(stretch.start, limit, stretch.side, in_detail=False)
        updates = [update for batch in batches for update in batch]
        following = stretch.start + limit
        return json_reply({"updates": updates, "next": following if following <= turn.run.steps else None})

    return await server.sessions.use(key, reply)


async def updates_to_download(server: Services, key: str, stretch: StretchToDownload) -> Iterator[Updates]:
    """Past updates, replayed from a copy of the session so that a slow download does not hold it."""

    def copy(turn: Turn) -> Run:
        turn.run.history.setups[0].check_side(stretch.side)
        turn.check_replay(min(stretch.start - 1, turn.run.steps))
        return turn.fork()

    run = await server.sessions.use(key, copy)
    batches = run.replay(stretch.start, stretch.limit, stretch.side, in_detail=stretch.planned)
    return planning_updates(batches) if stretch.planned else batches


@router.get("/sessions/{id}/updates.csv", **sends("text/csv"), summary="Download past updates")
async def download_updates(server: Server, key: Key, stretch: Annotated[StretchToDownload, Query()]) -> Response:
    """The same records, streamed. A name that a spreadsheet would evaluate gets an apostrophe before it."""
    return streamed(updates_csv(await updates_to_download(server, key, stretch)), "updates.csv")


@router.get("/sessions/{id}/table", response_model=TableSpec, summary="Read the task as a table")
async def read_table(server: Server, key: Key, at: Annotated[AtStep, Query()]) -> Response:
    async with server.sessions.turn(key) as turn:
        task = turn.run.task_at(at.step)
    task.table.check_outcomes()
    return StreamedReply(_table_chunks(task), "application/json")


def _table_chunks(task: Task) -> Iterator[bytes]:
    """The table as JSON in pieces, because two million rows would take a gigabyte as objects."""
    yield orjson.dumps(task.as_table(slice(_ROWS_AT_ONCE))).removesuffix(b"]}")
    for first in range(_ROWS_AT_ONCE, len(task.table.reward), _ROWS_AT_ONCE):
        yield b"," + orjson.dumps(task.table.rows(slice(first, first + _ROWS_AT_ONCE)))[1:-1]
    yield b"]}"


@router.get("/sessions/{id}/entry", response_model=EntryHistory, summary="Why is this Q entry what it is?")
async def read_entry(server: Server, key: Key, query: Annotated[EntryQuery, Query()]) -> Response:
    """Its values so far, its last update, and the entry that this update `read`: ask for that one to go on."""
    return await server.sessions.use(
        key,
        lambda turn: json_reply(turn.entry_history(query.state, query.action, query.step, query.side, query.planned)),
    )


@router.get("/sessions/{id}/workings", response_model=Workings, summary="How was this step worked out?")
async def read_workings(server: Server, key: Key, at: Annotated[LearnerAtStep, Query()]) -> Response:
    """Why its action was chosen, what its target read, and what traces and planning changed."""

    def reply(turn: Turn) -> Response:
        turn.check_replay(at.step)
        return json_reply(workings(turn.run, at.step, at.side, limit=server.settings.max_updates))

    return await server.sessions.use(key, reply)


@router.get("/sessions/{id}/interventions", response_model=InterventionsReply, summary="List chosen actions and edits")
async def read_interventions(server: Server, key: Key) -> Response:
    """Each comes with the `step` that was the latest when it was made."""

    def reply(turn: Turn) -> Response:
        listed = (each.as_json() for each in turn.run.history.interventions)
        return Response(to_json({"interventions": listed}), media_type="application/json")

    return await server.sessions.use(key, reply)
