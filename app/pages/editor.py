"""The task editors. The browser holds the draft, and sends it with each request; nothing is stored before Start."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from rlengine import NAMED_TASKS, InputError, Learner, RholabError, Run, Task, exact, load_task
from rlengine.files.columns import ColumnChoice, UnclearColumns
from rlengine.files.exports import task_csv
from rlengine.files.session_file import is_session_file
from rlengine.files.task_files import TASK_COLUMNS, TaskFile
from rlengine.inputs import Whole
from rlengine.learning.learner import load_learner
from rlengine.tasks.task import recommended_for

from ..display.column_chooser import ColumnChooser, chosen_columns
from ..display.task_preview import preview
from ..editors.draft import DraftChange, TaskDraft, task_json
from ..editors.problems import in_form_words
from ..http.downloads import attachment, streamed
from ..http.forms import Fields, learner_from, parse_form, preset_or_spec
from ..http.multipart import Part, read_parts
from ..http.rendering import page
from ..http.uploads import uploaded_bytes, uploaded_q, uploaded_task
from ..http.urlencoded import Form
from ..services import Server, Services
from ..sessions.imports import replayed_session
from .starting import open_run

router = APIRouter(include_in_schema=False)


class _EditorOptions(BaseModel):
    step: Whole | None = None
    seed: Whole = 0
    focus: Whole | None = None
    format: Literal["json", "csv"] = "json"


async def _task_of(server: Services, form: Fields) -> Task:
    return await server.workers.run(lambda: TaskDraft.of_fields(form).task(server.settings.max_size))


def _problems(request: Request, error: RholabError, place: str) -> Response:
    """`place` is the list that shows them; the page's script repeats each beside its field."""
    return page(request, "editor/problems.html", problems=list(map(in_form_words, error.problems)), place=place)


def _opened(
    request: Request,
    draft: TaskDraft,
    form: Fields,
    open_with: Callable[[ColumnChoice | None], TaskFile],
    *,
    pasted: bool,
) -> Response:
    """Open rows with the columns that the form chose, or else ask which column is which."""
    prefix = "pasted_columns" if pasted else "file_columns"
    columns = chosen_columns(prefix, form, TASK_COLUMNS)
    try:
        file = open_with(columns)
    except UnclearColumns as error:
        return page(
            request, "editor/opened.html", draft=None, chooser=ColumnChooser.asking(prefix, error), pasted=pasted
        )
    chooser = ColumnChooser.after_reading(prefix, file.columns, was_asked=False)
    return page(request, "editor/opened.html", draft=draft, chooser=chooser, pasted=pasted)


async def _upload(request: Request, server: Services, name: str) -> Part:
    if (file := (await read_parts(request)).get(name)) is None:
        raise InputError(name, "choose a file")
    return file._replace(data=await server.workers.run(lambda: uploaded_bytes(file.data, server.settings)))


@router.get("/editor")
async def show_editor(request: Request, server: Server, form: Form) -> Response:
    """Show the editor: blank, with the preset or spec `task`, or with the task and learner of `session` at `step`."""
    task, learner, seed = None, Learner(), 0
    if "session" in form:
        step = parse_form(_EditorOptions, form).step
        async with server.sessions.turn(form["session"]) as turn:
            task, seed = turn.run.task_at(step), turn.run.seed
            learner = turn.run.history.setup_at(turn.run.steps if step is None else step).learners[0]
    elif "task" in form:
        task = await server.workers.run(lambda: load_task(preset_or_spec(form["task"]), server.settings.max_size))
        learner = load_learner(None, recommended_for(preset_or_spec(form["task"])))

    def rendered() -> Response:
        draft = TaskDraft.blank()
        if task:
            task.table.check_outcomes()
            draft.open(task.spec)
        chosen = form.get("task")
        return page(
            request, "editor/page.html", draft=draft, learner=learner, seed=seed, presets=NAMED_TASKS, chosen=chosen
        )

    return await server.workers.run(rendered)


@router.post("/editor/preview")
async def show_preview(request: Request, server: Server, form: Form) -> Response:
    focus = parse_form(_EditorOptions, form).focus
    try:
        task = await _task_of(server, form)
        return await server.workers.run(lambda: page(request, "editor/preview.html", preview=preview(task, focus)))
    except (InputError, exact.Unsolvable) as error:
        return _problems(request, error, "task-problems")


@router.post("/editor/panels")
async def change_panels(request: Request, server: Server, form: Form) -> Response:
    change = parse_form(DraftChange, form)

    def changed() -> Response:
        draft = TaskDraft.of_fields(form)
        if change.paste:
            return _opened(
                request, draft, form, lambda columns: draft.paste(columns, server.settings.max_size), pasted=True
            )
        draft.change(change, server.settings.max_size)
        return page(request, "editor/panels.html", draft=draft)

    try:
        return await server.workers.run(changed)
    except InputError as error:
        return _problems(request, error, "change-problems")


@router.post("/editor/uploads")
async def open_file(request: Request, server: Server, form: Form) -> Response:
    """A task file goes into the editor; a session file goes straight to the workbench."""
    part = await _upload(request, server, "file")
    if await server.workers.run(lambda: is_session_file(part.data)):
        return await open_run(request, server, await replayed_session(server, part.data))
    draft = TaskDraft.of_fields(form)

    def open_with(columns: ColumnChoice | None) -> TaskFile:
        draft.open_file(file := uploaded_task(part, columns, server.settings))
        return file

    return await server.workers.run(lambda: _opened(request, draft, form, open_with, pasted=False))


@router.post("/editor/initial-q")
async def read_initial_q(request: Request, server: Server, form: Form) -> Response:
    """A matrix without names takes those of the task in the editor, once that makes sense."""
    part, task = await _upload(request, server, "q_file"), None
    with suppress(InputError):
        task = await _task_of(server, form)
    return await server.workers.run(
        lambda: page(request, "editor/initial_q.html", q=uploaded_q(part, task, server.settings))
    )


@router.post("/editor/download")
async def download(server: Server, form: Form) -> Response:
    task = await _task_of(server, form)

    def file() -> Response:
        if parse_form(_EditorOptions, form).format == "csv":
            return streamed(task_csv(task), "task.csv")
        return Response(task_json(task), 200, attachment("task.json"), "application/json")

    return await server.workers.run(file)


@router.post("/editor/sessions")
async def start(request: Request, server: Server, form: Form) -> Response:
    try:
        task, seed = await _task_of(server, form), parse_form(_EditorOptions, form).seed
        run = await server.workers.run(lambda: Run(task, learner_from(form), seed))
    except InputError as error:
        return _problems(request, error, "start-problems")
    return await open_run(request, server, run)
