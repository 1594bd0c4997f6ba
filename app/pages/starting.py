"""The ways to a new session: a preset, a set-up link, a fork, other settings, a comparison."""

import json

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from rlengine import Run
from rlengine.inputs import Whole, from_json, parse
from rlengine.runs.spec import RUN_SPEC

from ..display.frame import Frame, View
from ..editors.restarts import run_from, setup_shown, with_learner_replaced, with_rival_added
from ..http.forms import learner_from, parse_form
from ..http.rendering import go_to, page
from ..http.urlencoded import Form
from ..services import Server, Services
from ..sessions.turns import Turn

router = APIRouter(include_in_schema=False)


class _StartFields(BaseModel):
    seed: Whole = 0
    step: Whole | None = None
    side: Whole = 0
    shared: bool = False


async def open_run(request: Request, server: Services, run: Run) -> Response:
    """Store a run, and send the browser to its workbench."""
    session = await server.sessions.add(run)
    return go_to(request, f"/sessions/{session.id}")


async def _started(server: Services, setup: str) -> Run:
    return await server.workers.run(lambda: parse(RUN_SPEC, from_json(setup, "setup")).start(server.settings.max_size))


@router.get("/start")
async def show_setup(request: Request, server: Server, setup: str) -> Response:
    """A set-up link. Following it creates nothing, so neither a preview nor another site can fill the server."""
    run = await _started(server, setup)
    return await server.workers.run(lambda: page(request, "start.html", frame=Frame(run, View()), setup=setup))


@router.post("/sessions")
async def start_session(request: Request, server: Server, form: Form) -> Response:
    """Start a session from `setup`, a `RunSpec` as JSON, or from `preset` and `algorithm`."""
    learner = {"algorithm": form["algorithm"]} if "algorithm" in form else {}
    setup = form.get("setup") or json.dumps({"task": form.get("preset"), "learner": learner})
    return await open_run(request, server, await _started(server, setup))


@router.post("/sessions/{key}/forks")
async def fork_session(request: Request, server: Server, key: str, form: Form) -> Response:
    run = await server.sessions.use(key, lambda turn: turn.fork(parse_form(_StartFields, form).step))
    return await open_run(request, server, run)


@router.post("/sessions/{key}/restarts")
async def start_over(request: Request, server: Server, key: str, form: Form) -> Response:
    """Start again from step 0, with one side's learner replaced by the form's."""
    asked = parse_form(_StartFields, form)

    def restarted(turn: Turn) -> Run:
        setup = setup_shown(turn.run, asked.step)
        learners = with_learner_replaced(setup, asked.side, learner_from(form))
        return run_from(setup.task, learners, asked.seed, shared=turn.run.head.shared)

    return await open_run(request, server, await server.sessions.use(key, restarted))


@router.post("/sessions/{key}/comparisons")
async def compare(request: Request, server: Server, key: str, form: Form) -> Response:
    """Start again from step 0, with one more learner: the first one, changed as `rival` says."""
    asked = parse_form(_StartFields, form)

    def with_rival(turn: Turn) -> Run:
        setup = setup_shown(turn.run, asked.step)
        learners = with_rival_added(setup, form.get("rival", "{}"), shared=asked.shared)
        return run_from(setup.task, learners, turn.run.seed, shared=asked.shared)

    return await open_run(request, server, await server.sessions.use(key, with_rival))
