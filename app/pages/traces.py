"""Check my code."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from rlengine import NAMED_TASKS, InputError, Learner
from rlengine.files.columns import UnclearColumns
from rlengine.files.task_files import TASK_COLUMNS
from rlengine.traces.log import LOG_COLUMNS

from ..display.column_chooser import ColumnChooser, chosen_columns
from ..display.traces import CheckView
from ..http.forms import learner_from
from ..http.multipart import Part, read_parts
from ..http.rendering import STATIC, page
from ..http.uploads import check_parts
from ..http.urlencoded import Form
from ..services import Server
from ..sessions.imports import run_of_log
from .starting import open_run

router = APIRouter(include_in_schema=False)

_SAMPLES = STATIC / "samples"
_SAMPLE_LOGS = {"log.csv": "Try the sample", "log-that-differs.csv": "Try one that differs"}
# The sample's settings. Code written by hand rarely decays its step sizes.
_FIRST_LEARNER = Learner(alpha=0.1, beta=0.01)


def _whole_page(request: Request, **context: Any) -> Response:
    writer = (_SAMPLES / "write_log.py").read_text(encoding="utf-8")
    return page(
        request, "traces/page.html", presets=NAMED_TASKS.values(), samples=_SAMPLE_LOGS, writer=writer, **context
    )


@router.get("/check")
async def show_form(request: Request) -> Response:
    return _whole_page(request, learner=_FIRST_LEARNER, identifies=True, view=None, choosers={})


@router.post("/check")
async def check_upload(request: Request, server: Server, form: Form) -> Response:
    """With `open`, which names a sample or is `log`, the log then opens in the workbench."""
    parts, opens = await read_parts(request), "open" in form
    learner = await server.workers.run(partial(learner_from, form))
    if (sample := form.get("sample") or form.get("open")) in _SAMPLE_LOGS:
        parts, form = {"file": Part((_SAMPLES / sample).read_bytes(), sample)}, {}
    elif "file" not in parts:
        raise InputError("file", "choose a log, or try the sample")
    elif "preset" in parts:
        parts.setdefault("task", parts["preset"])
    identifies = "identify" in form

    columns = chosen_columns("columns", form, LOG_COLUMNS)
    task_columns = chosen_columns("task_columns", form, TASK_COLUMNS)

    def outcome() -> tuple[CheckView | None, dict[str, ColumnChooser | None]]:
        try:
            check, task_match = check_parts(
                parts, None if identifies else learner, server.settings, columns, task_columns
            )
            if identifies and not check.checked_columns:  # With no results there is nothing to tell a learner by.
                check, task_match = check_parts(parts, learner, server.settings, columns, task_columns)
        except UnclearColumns as error:
            prefix = "columns" if error.match.wanted is LOG_COLUMNS else "task_columns"
            return None, {prefix: ColumnChooser.asking(prefix, error)}
        choosers = {
            "columns": ColumnChooser.after_reading("columns", check.inputs.log.match, bool(columns)),
            "task_columns": ColumnChooser.after_reading("task_columns", task_match, bool(task_columns)),
        }
        return CheckView(check), {} if sample in _SAMPLE_LOGS else choosers

    view, choosers = await server.workers.run(outcome)
    if view and opens:
        return await open_run(request, server, await run_of_log(server, view.check, parts["file"].filename))

    def reply() -> Response:
        context: dict[str, Any] = {"view": view, "choosers": choosers, "name": parts["file"].filename, "sample": sample}
        if "hx-request" in request.headers:
            return page(request, "traces/reply.html", **context)
        return _whole_page(request, learner=learner, identifies=identifies, **context)

    return await server.workers.run(reply)
