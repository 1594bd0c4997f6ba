"""What the workbench can do with a recording: put a built-in learner beside it, or go on from its table."""

from fastapi import APIRouter, Request, Response

from rlengine import Run
from rlengine.inputs import from_json, parse
from rlengine.learning.learner import LEARNER

from ..http.urlencoded import Form
from ..services import Server
from ..sessions.turns import Turn
from .starting import open_run
from .workbench import Viewing

router = APIRouter(include_in_schema=False)


@router.post("/sessions/{key}/rivals")
async def add_rival(request: Request, server: Server, key: str, form: Form) -> Response:
    """A copy of the recording with one more learner: the one that the code is judged as, changed as `rival` says."""
    changes = parse(LEARNER, from_json(form.get("rival", "{}"), "rival"), "rival")

    def with_rival(turn: Turn) -> Run:
        run = turn.recorded_run
        return run.with_rivals([*run.rivals, changes.with_defaults_from(run.learner.named(), "rival")])

    return await open_run(request, server, await server.sessions.use(key, with_rival))


@router.post("/sessions/{key}/continuations")
async def go_on(request: Request, server: Server, key: str, view: Viewing) -> Response:
    run = await server.sessions.use(key, lambda turn: turn.recorded_run.continued(step=view.step))
    return await open_run(request, server, run)
