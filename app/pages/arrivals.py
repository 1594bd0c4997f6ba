"""From a log of arrivals to a pool, and the log's replay."""

from typing import Any

from fastapi import APIRouter, Request, Response

from rlengine import InputError
from rlengine.arrivals import report
from rlengine.arrivals.estimates import PoolOptions
from rlengine.arrivals.fitting import fit_log
from rlengine.arrivals.log import ARRIVAL_COLUMNS
from rlengine.arrivals.replay import USUAL_POLICIES
from rlengine.files.columns import UnclearColumns
from rlengine.files.times import SECONDS
from rlengine.learning.learner import load_learner
from rlengine.tasks.task import recommended_for

from ..display import arrivals as words
from ..display.column_chooser import ColumnChooser, chosen_columns
from ..editors.arrival_classes import HEADINGS, ClassLines
from ..http.arrival_uploads import held_out_share, learned_policy, only, uploaded_arrivals
from ..http.forms import Fields, parse_form
from ..http.multipart import Part, read_parts
from ..http.rendering import STATIC, page
from ..http.urlencoded import Form
from ..services import Server

router = APIRouter(include_in_schema=False)

_SAMPLE = STATIC / "samples" / "arrivals.csv"
_SAMPLE_FORM = {
    "of_sample": "yes",
    "servers": "4",
    "waiting": "2",
    "unit": "hour",
    **{
        f"classes.{name}.{field}": value
        for name, line in {"Gold": "1 30 4 10", "Silver": "2 8 2", "Bronze": "3 12 1"}.items()
        for field, value in zip(HEADINGS, line.split(), strict=False)
    },
}


def _rendered(request: Request, form: Fields, **shown: Any) -> Response:
    template = "arrivals/reply.html" if "hx-request" in request.headers else "arrivals/page.html"
    context = {"fit": None, "chooser": None, "lines": {}, **shown}
    learner = load_learner(None, recommended_for("server-pool")).settings()
    return page(request, template, form=form, units=SECONDS, headings=HEADINGS, words=words, learner=learner, **context)


@router.get("/arrivals")
async def show_form(request: Request, form: Form) -> Response:
    return _rendered(request, form)


@router.post("/arrivals")
async def fit_upload(request: Request, server: Server, form: Form) -> Response:
    """The sample stays in use, with whatever is changed in the form, until a file is chosen."""
    file = (await read_parts(request)).get("file")
    if "sample" in form or (file is None and "of_sample" in form):
        file, form = Part(_SAMPLE.read_bytes(), _SAMPLE.name), _SAMPLE_FORM if "sample" in form else form
    elif file is None:
        raise InputError("file", "choose a log, or try the sample")
    learned = await learned_policy(server, form)

    def reply() -> Response:
        columns = chosen_columns("columns", form, ARRIVAL_COLUMNS)
        try:
            log = uploaded_arrivals(file.data, form, columns, server.settings)
        except UnclearColumns as error:
            return _rendered(request, form, chooser=ColumnChooser.asking("columns", error))
        classes = ClassLines(log.classes, form)
        options = parse_form(PoolOptions, {**only(form, "servers", "waiting"), "classes": classes.money()})
        own = {"Your limits": {"limits": limits}} if (limits := classes.limits()) else {}
        fit = report(
            fit_log(log, options),
            {**USUAL_POLICIES, **own, **learned},
            held_out=held_out_share(form),
            max_size=server.settings.max_size,
        )
        chooser = ColumnChooser.after_reading("columns", log.match, bool(columns))
        return _rendered(request, form, fit=fit, chooser=chooser, lines=classes.lines, name=file.filename)

    return await server.workers.run(reply)
