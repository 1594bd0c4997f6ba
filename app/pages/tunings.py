"""The dialog that finds settings for a session's learner, and starts a new session with them."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from rlengine import Run
from rlengine.experiments import Limits
from rlengine.inputs import Whole
from rlengine.learning.learner import load_learner
from rlengine.runs.interventions import MAX_SIDES, Setup
from rlengine.tuning.tuner import DEFAULT_STEPS, Tuner, TuningOptions, most_steps

from ..display.tuning import tuning_table
from ..editors.restarts import run_from, setup_shown, with_learner_replaced
from ..errors import Refusal
from ..http.forms import parse_form
from ..http.rendering import page
from ..http.urlencoded import Form
from ..services import Server
from ..sessions.turns import Turn
from .starting import open_run

router = APIRouter(include_in_schema=False)


class _TuningFields(BaseModel):
    step: Whole | None = None
    side: Whole = 0
    beside: bool = False


def _setup(turn: Turn, asked: _TuningFields) -> Setup:
    setup = setup_shown(turn.run, asked.step)
    setup.check_side(asked.side)
    return setup


@router.post("/sessions/{key}/tunings")
async def start_tuning(request: Request, server: Server, key: str, form: Form) -> Response:
    asked = parse_form(_TuningFields, form)
    setup = await server.sessions.use(key, lambda turn: _setup(turn, asked))

    def tuner(limits: Limits) -> Tuner:
        # The page has no field for the steps, so with planning or traces it takes fewer, rather than be refused.
        learner, steps = setup.learners[asked.side], DEFAULT_STEPS
        while steps > max(most_steps(setup.task, learner, limits), 1):
            steps //= 10
        return Tuner(setup.task, learner.settings(), TuningOptions(steps=steps), limits)

    job = await server.tunings.add(tuner)
    return page(request, "tuning/started.html", job=job, key=key, side=asked.side, sides=len(setup.learners))


@router.get("/sessions/{key}/tunings/{tuning_id}")
async def show_progress(
    request: Request, server: Server, key: str, tuning_id: str, side: Whole, sides: Whole
) -> Response:
    job = server.tunings.job(tuning_id)
    table = job.result and tuning_table(job.result)
    return page(
        request, "tuning/state.html", job=job, key=key, side=side, sides=sides, table=table, MAX_SIDES=MAX_SIDES
    )


@router.post("/sessions/{key}/tunings/{tuning_id}/runs")
async def start_tuned_run(request: Request, server: Server, key: str, tuning_id: str, form: Form) -> Response:
    """Start again from step 0, with the settings that were found beside the others or in one's place."""
    asked, result = parse_form(_TuningFields, form), server.tunings.job(tuning_id).result
    if result is None:
        raise Refusal("id", "this search has no result")

    def tuned_run(turn: Turn) -> Run:
        setup, tuned = _setup(turn, asked), load_learner(result.learner)
        learners = [*setup.learners, tuned] if asked.beside else with_learner_replaced(setup, asked.side, tuned)
        return run_from(setup.task, learners, turn.run.seed, shared=False)  # It has to explore for itself.

    return await open_run(request, server, await server.sessions.use(key, tuned_run))
