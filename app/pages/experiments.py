"""The pages of experiments: the form that starts one, its progress, and its results."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, NonNegativeInt

from rlengine.experiments import Results
from rlengine.experiments.measures import Measure

from ..display.experiments import words
from ..display.experiments.report import ResultsView
from ..display.own_lists import experiment_rows
from ..experiments.form import CHOICES, ExperimentForm, changed_form, first_form, submitted_spec
from ..experiments.service import RunChoice
from ..http.forms import own_ids, parse_form
from ..http.rendering import go_to, page
from ..http.urlencoded import Form
from ..services import Server
from ..storage.names import Naming
from .starting import open_run

router = APIRouter(include_in_schema=False)


class _ChartChoice(BaseModel):
    show: list[NonNegativeInt] = []
    measure: Measure | None = None


def _form_page(request: Request, template: str, form: ExperimentForm) -> Response:
    return page(request, template, form=form, is_prefilled=bool(request.query_params), **CHOICES)


@router.get("/experiments")
async def show_form(request: Request, server: Server, query: Form) -> Response:
    form = await first_form(server, query)
    return await server.workers.run(lambda: _form_page(request, "experiments/new.html", form))


@router.post("/experiments/form")
async def redraw_form(request: Request, server: Server, form: Form) -> Response:
    return await server.workers.run(lambda: _form_page(request, "experiments/form.html", changed_form(form)))


@router.post("/experiments")
async def start_experiment(request: Request, server: Server, form: Form) -> Response:
    key = await server.experiments.add(await submitted_spec(server, form))
    return go_to(request, f"/experiments/{key}")


@router.post("/experiments/mine")
async def own_experiments(request: Request, server: Server, form: Form) -> Response:
    def show() -> Response:
        rows = experiment_rows(server.experiments.listed(own_ids(form)))
        return page(request, "own_list.html", kind="experiment", rows=list(rows))

    return await server.workers.run(show)


@router.post("/experiments/{key}/name", status_code=204)
async def name_experiment(server: Server, key: str, form: Form) -> None:
    await server.experiments.rename(key, parse_form(Naming, form).name)


@router.get("/experiments/{key}")
async def show_experiment(
    request: Request, server: Server, key: str, view: Annotated[_ChartChoice, Query()]
) -> Response:
    state = server.experiments.state(key)
    if state.status != "done":
        return page(request, "experiments/waiting.html", state=state, words=words)

    def show(results: Results) -> Response:
        report = ResultsView(results, view.show, view.measure)
        most = server.settings.max_replay_steps if server.experiments.has_spec(key) else None
        return page(request, "experiments/results.html", state=state, report=report, words=words, most_replayed=most)

    return await server.experiments.with_results(key, show)


@router.get("/experiments/{key}/progress")
async def show_progress(request: Request, server: Server, key: str) -> Response:
    state = server.experiments.state(key)
    if state.is_finished:
        return Response(headers={"hx-refresh": "true"})
    return page(request, "experiments/progress.html", state=state, words=words)


@router.post("/experiments/{key}/cancel")
async def cancel_experiment(request: Request, server: Server, key: str) -> Response:
    await server.experiments.cancel(key)
    return go_to(request, f"/experiments/{key}")


@router.delete("/experiments/{key}")
async def delete_experiment(server: Server, key: str) -> Response:
    await server.experiments.delete(key)
    return Response()


@router.post("/experiments/{key}/sessions")
async def open_in_workbench(request: Request, server: Server, key: str, form: Form) -> Response:
    which = parse_form(RunChoice, form)
    return await open_run(request, server, await server.experiments.replay(key, which))
