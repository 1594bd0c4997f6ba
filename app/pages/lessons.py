"""The lessons, the glossary and the sources. Only "Open in the workbench" stores anything."""

from typing import Any

from fastapi import APIRouter, Request, Response

from rlengine.inputs import listing

from ..errors import NotFound
from ..http.guards import FRAMEABLE_POLICY
from ..http.rendering import page, root_of
from ..http.urlencoded import Form
from ..lessons import LESSONS
from ..lessons.model import Demo, Lesson
from ..lessons.serving import run_of, texts_of
from ..lessons.sources import SOURCES
from ..services import Server, Services
from .starting import open_run

router = APIRouter(include_in_schema=False)


def _lesson(slug: str) -> Lesson:
    if slug not in LESSONS:
        raise NotFound("", f"there is no such lesson; choose from {listing(LESSONS, len(LESSONS))}")
    return LESSONS[slug]


def _demo(slug: str, name: str) -> Demo:
    demos = _lesson(slug).demos
    if name not in demos:
        raise NotFound("", f"this lesson has no such demo; choose from {listing(demos)}")
    return demos[name]


def _option_key(demo: Demo, form: Form) -> str:
    return demo.control.key_for(form.get(demo.name, demo.control.first), demo.name)


async def _frameable(request: Request, server: Services, template: str, **context: Any) -> Response:
    """Render a page of the lessons. These hold no key to a session, so any site may frame them."""
    response = await server.workers.run(lambda: page(request, template, lessons=LESSONS, **context))
    response.headers["content-security-policy"] = FRAMEABLE_POLICY
    return response


@router.get("/lessons")
async def contents(request: Request, server: Server) -> Response:
    return await _frameable(request, server, "lessons/contents.html")


@router.get("/lessons/{slug}")
async def read_lesson(request: Request, server: Server, slug: str, form: Form, embed: bool = False) -> Response:
    """`?demo=key` opens a demo in that state, and `embed` leaves out the rest of the site."""
    lesson = _lesson(slug)
    texts = await texts_of(server.workers, lesson, root_of(request))
    outcomes = {
        demo: await texts.outcome(server.workers, demo, _option_key(demo, form)) for demo in lesson.demos.values()
    }
    context = {"slug": slug, "lesson": lesson, "prose": texts.prose, "outcomes": outcomes, "sources": SOURCES}
    return await _frameable(request, server, "lessons/lesson.html", embed=embed, **context)


@router.get("/lessons/{slug}/{name}")
async def press(request: Request, server: Server, slug: str, name: str, form: Form) -> Response:
    demo = _demo(slug, name)
    texts = await texts_of(server.workers, LESSONS[slug], root_of(request))
    outcome = await texts.outcome(server.workers, demo, _option_key(demo, form))
    return page(request, "lessons/pressed.html", slug=slug, demo=demo, outcome=outcome, prose=texts.prose)


@router.post("/lessons/{slug}/{name}/sessions")
async def open_in_workbench(request: Request, server: Server, slug: str, name: str, form: Form) -> Response:
    demo = _demo(slug, name)
    run = await run_of(server.workers, demo, _option_key(demo, form))
    if run is None:
        raise NotFound("", "this demo has no run to open")
    return await open_run(request, server, run)


@router.get("/glossary")
async def glossary(request: Request, server: Server) -> Response:
    return await _frameable(request, server, "lessons/glossary.html")


@router.get("/sources")
async def sources(request: Request, server: Server) -> Response:
    return await _frameable(request, server, "lessons/sources.html", sources=SOURCES)
