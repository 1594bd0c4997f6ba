"""A class's homework."""

from base64 import b64encode
from functools import partial

from fastapi import APIRouter, Request, Response

from rlengine import NAMED_TASKS, InputError, Learner
from rlengine.homework.assignment import homework_csv, tally
from rlengine.homework.handouts import DEFAULT_STEPS

from ..http.forms import learner_from
from ..http.homework_uploads import check_files, handout_download
from ..http.multipart import Part, read_parts, read_with_repeats
from ..http.rendering import page
from ..http.urlencoded import Form
from ..services import Server

router = APIRouter(include_in_schema=False)

# β shows once an algorithm with a ρ is chosen. Unlike rholab's default, a class's β does not decay.
_FIRST_LEARNER = Learner(algorithm="q-learning", alpha=0.1, gamma=0.9).model_copy(update={"beta": 0.01})


@router.get("/homework")
async def show_forms(request: Request) -> Response:
    return page(
        request, "homework/page.html", presets=NAMED_TASKS.values(), learner=_FIRST_LEARNER, steps=DEFAULT_STEPS
    )


@router.post("/homework/handout")
async def download_handout(request: Request, server: Server) -> Response:
    return await server.workers.run(partial(handout_download, _with_task(await read_parts(request)), server.settings))


@router.post("/homework")
async def check_uploads(request: Request, server: Server, form: Form) -> Response:
    parts, files = await read_with_repeats(request, "files")
    if not files:
        raise InputError("files", "choose the files that were handed in")

    def reply() -> Response:
        rows = check_files(files, _with_task(parts), learner_from(form), server.settings)
        # The download is part of the reply, since nothing is stored.
        csv = b64encode(homework_csv(rows)).decode()
        return page(request, "homework/rows.html", rows=rows, tally=tally(rows), csv=csv)

    return await server.workers.run(reply)


def _with_task(parts: dict[str, Part]) -> dict[str, Part]:
    """A task's file counts before a preset."""
    return {"task": parts["preset"], **parts} if "preset" in parts else parts
