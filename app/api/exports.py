"""A session's data as files, and a session from its file."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from rlengine import InputError, Run
from rlengine.evaluation.answers import aim_of
from rlengine.files import exports
from rlengine.files.policy_files import python_source
from rlengine.files.session_file import RecordingFile, SessionFile, session_bytes
from rlengine.files.snippets import curl_snippet, python_snippet
from rlengine.learning.agent import Agent
from rlengine.learning.updates import Update

from ..display.layers import PictureLayer, agent_paint
from ..display.learners import agent_chips
from ..display.numbers import fixed
from ..display.worlds.world import World
from ..errors import Refusal, check_limit
from ..http.downloads import attachment, streamed
from ..http.multipart import Multipart, file_field
from ..http.rendering import STATIC, server_url
from ..kinds import draw_world
from ..services import Server, Services
from ..sessions.copies import moment_of, of_history
from ..sessions.imports import replayed_session
from ..sessions.replay_lengths import steps_to_walk
from ..work.animations import animated_gif
from .history import LearnerAtStep, StretchToDownload, updates_to_download
from .replies import api_router, json_reply, sends
from .sessions import AtStep, Key, SessionSnapshot, Shown, created_reply

router = api_router("Export")

_CSV, _JSON, _TEXT = "text/csv", "application/json", "text/plain"
_GIF, _SVG = "image/gif", "image/svg+xml"
_LAST_FRAME_MS = 2000
# The renderer cannot read the page's WOFF2 files, and a server may have no fonts of its own.
_FONTS = STATIC / "vendor" / "inter-ttf"
_UPLOAD = Multipart({"file": file_field("A session file, as `session.json` gives it.")}, ["file"])


class PictureQuery(LearnerAtStep):
    layer: PictureLayer = "q"
    focus: int | None = Field(None, ge=0, description="In a large world, a pair to show. Default: where the agent is.")
    theme: Literal["light", "dark"] = "light"


class AnimationQuery(PictureQuery):
    start: int = Field(0, ge=0, description="The step of the first frame. The last one shows `step`.")
    frames: int = Field(40, ge=2, le=120, description="At most this many; a short stretch has one for each step.")
    frames_per_second: float = Field(4, ge=0.2, le=25)


class AllUpdates(TypedDict):
    updates: list[Update]


StepQuery = Annotated[AtStep, Query()]
LearnerQuery = Annotated[LearnerAtStep, Query()]


async def _of_agent(server: Services, key: str, at: LearnerAtStep, reply: Callable[[Agent], Response]) -> Response:
    _, moment = await moment_of(server, key, at.step, at.side)
    return await server.workers.run(lambda: reply(moment.agents[at.side]))


@router.get("/sessions/{id}/q.json", response_model=exports.QExport, summary="Read the Q table")
async def read_q(server: Server, key: Key, at: LearnerQuery) -> Response:
    """Its `q` can be given as a learner's `initial_q`."""
    return await _of_agent(server, key, at, lambda agent: json_reply(exports.q_json(agent)))


@router.get("/sessions/{id}/q.csv", **sends(_CSV), summary="Download the Q table")
async def download_q(server: Server, key: Key, at: LearnerQuery) -> Response:
    return await _of_agent(server, key, at, lambda agent: streamed(exports.q_csv(agent), "q.csv"))


@router.get("/sessions/{id}/policy.json", response_model=exports.PolicyExport, summary="Read the greedy policy")
async def read_policy(server: Server, key: Key, at: LearnerQuery) -> Response:
    """Its `policy` can be sent to `/api/evaluations`."""
    return await _of_agent(server, key, at, lambda agent: json_reply(exports.policy_json(agent)))


@router.get("/sessions/{id}/policy.csv", **sends(_CSV), summary="Download the greedy policy")
async def download_policy(server: Server, key: Key, at: LearnerQuery) -> Response:
    return await _of_agent(server, key, at, lambda agent: streamed(exports.policy_csv(agent), "policy.csv"))


@router.get("/sessions/{id}/policy.py", **sends(_TEXT), summary="Download the greedy policy as a Python function")
async def download_policy_function(server: Server, key: Key, at: LearnerQuery) -> Response:
    def reply(agent: Agent) -> Response:
        return streamed([python_source(agent.task, agent.policy)], "policy.py", _TEXT)

    return await _of_agent(server, key, at, reply)


@router.get("/sessions/{id}/updates.json", response_model=AllUpdates, summary="Download past updates as JSON")
async def download_updates_as_json(
    server: Server, key: Key, stretch: Annotated[StretchToDownload, Query()]
) -> Response:
    """Streamed, not paged: without a `limit`, all that follow `start`."""
    return streamed(exports.updates_json(await updates_to_download(server, key, stretch)), "updates.json", _JSON)


@router.get("/sessions/{id}/table.csv", **sends(_CSV), summary="Download the task's rows")
async def download_table(server: Server, key: Key, at: StepQuery) -> Response:
    """`/api/task-imports` reads it back as the same task."""
    async with server.sessions.turn(key) as turn:
        task = turn.run.task_at(at.step)
    return await server.workers.run(lambda: streamed(exports.task_csv(task), "task.csv"))


def _picture(agent: Agent, asked: PictureQuery) -> tuple[World, list[str]]:
    """Return the agent's world, and the lines of its caption."""
    aim = aim_of(agent.task, agent.learner) if asked.layer == "optimum" else None
    world = draw_world(agent.task, agent_paint(agent, asked.layer, aim=aim), asked.focus)
    if not world.is_svg:
        raise Refusal("task", "this table is too large to draw as a graph; download q.csv or policy.csv instead")
    rho = "" if agent.rho is None else f", ρ = {fixed(agent.rho)}"
    return world, [
        f"{agent.task.title}: {world.paint.caption} at step {agent.step:,}{rho}",
        " · ".join(agent_chips(agent)),
        *filter(None, [world.key]),
    ]


@router.get("/sessions/{id}/world.svg", **sends(_SVG), summary="Download a picture of the world")
async def download_world(server: Server, key: Key, at: Annotated[PictureQuery, Query()]) -> Response:
    """A table task that is too large for a graph, and has no variables, has no picture, and is refused."""
    from ..display.standalone import standalone_svg

    def reply(agent: Agent) -> Response:
        return Response(standalone_svg(*_picture(agent, at), at.theme), 200, attachment("world.svg"), _SVG)

    return await _of_agent(server, key, at, reply)


@router.get("/sessions/{id}/animation.gif", **sends(_GIF), summary="Download a stretch of steps as an animation")
async def download_animation(server: Server, key: Key, asked: Annotated[AnimationQuery, Query()]) -> Response:
    """Pictures of the world at evenly spaced steps from `start` to `step`, as a GIF of 1280 × 720 for slides."""
    from ..display.standalone import slide_svg

    def reply(run: Run) -> Response:
        run.history.setups[0].check_side(asked.side)
        if asked.start > run.steps:
            raise InputError("start", f"it must not lie after the animation's last step, {run.steps:,}")
        count = min(asked.frames, run.steps - asked.start + 1)
        steps = [asked.start + (run.steps - asked.start) * number // max(count - 1, 1) for number in range(count)]
        check_limit(
            "start", steps_to_walk(run, steps), server.settings.max_replay_steps, "steps replayed in one request"
        )
        slides = (slide_svg(*_picture(moment.agents[asked.side], asked), asked.theme) for moment in run.walk(steps))
        durations = [round(1000 / asked.frames_per_second)] * (count - 1)
        gif = animated_gif(slides, [*durations, max([_LAST_FRAME_MS, *durations])], _FONTS)
        return Response(gif, 200, attachment("animation.gif"), _GIF)

    return await of_history(server, key, asked.step, reply)


@router.get(
    "/sessions/{id}/session.json", response_model=SessionFile | RecordingFile, summary="Download the whole session"
)
async def download_session(server: Server, key: Key, at: StepQuery) -> Response:
    """Its history up to `step`, for `/api/session-imports` on any server. It holds neither `id` nor `watch_id`."""
    headers = attachment("session.json")
    return await of_history(server, key, at.step, lambda run: Response(session_bytes(run), 200, headers, _JSON))


@router.get("/sessions/{id}/reproduce.py", **sends(_TEXT), summary="Python that reproduces the run")
async def download_python(server: Server, key: Key, at: StepQuery) -> Response:
    return await of_history(server, key, at.step, lambda run: _script(python_snippet(run), "reproduce.py"))


@router.get("/sessions/{id}/reproduce.sh", **sends(_TEXT), summary="curl commands that reproduce the run")
async def download_curl(request: Request, server: Server, key: Key, at: StepQuery) -> Response:
    def reply(run: Run) -> Response:
        return _script(curl_snippet(run, server_url(request), server.settings.max_steps), "reproduce.sh")

    return await of_history(server, key, at.step, reply)


def _script(pieces: Iterator[str], filename: str) -> Response:
    """Streamed, because it can hold a large table. Most pieces are short, so they go a few at a time."""
    pieces = chain([next(pieces)], pieces)  # So that a refusal comes before the reply has begun.
    return streamed(iter(lambda: "".join(islice(pieces, 16)), ""), filename, _TEXT)


@router.post(
    "/session-imports",
    status_code=201,
    response_model=SessionSnapshot,
    summary="Open a session file",
    openapi_extra=_UPLOAD.openapi,
)
async def import_session(request: Request, server: Server, shown: Annotated[Shown, Query()]) -> Response:
    """A new session with the file's whole history, replayed under this server's limits."""
    file = (await _UPLOAD.read(request))["file"]
    return await created_reply(server, await replayed_session(server, file.data), shown)
