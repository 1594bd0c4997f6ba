"""Lessons as HTML. Runs are deterministic and a demo has few options, so each result is computed once and cached."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import anyio
import jinja2
from markupsafe import Markup

from rlengine import Run

from ..display.frame import Frame, View
from ..display.layers import agent_paint
from ..display.learners import agent_chips
from ..http.rendering import templates
from ..kinds import draw_world
from ..work.workers import Workers
from .model import Demo, Facts, Lesson

K = TypeVar("K")
T = TypeVar("T")

_PRELUDE = '{% import "lessons/show.html" as show with context %}{% set see = show.see %}'
_TEMPLATE_GLOBALS = {each.__name__: each for each in (Frame, View, draw_world, agent_paint, agent_chips, replace)}


class _SharedCache(Generic[K, T]):
    """Returns a cached value without waiting for a worker. Readers who ask at once share one computation."""

    def __init__(self) -> None:
        self._values: dict[K, T] = {}
        self._making: WeakValueDictionary[K, anyio.Lock] = WeakValueDictionary()

    async def get(self, workers: Workers, key: K, make: Callable[[], T]) -> T:
        if key not in self._values:
            async with self._making.setdefault(key, anyio.Lock()):
                if key not in self._values:
                    self._values[key] = await workers.run(make)
        return self._values[key]


class DemoResult(NamedTuple):
    """What a demo shows for the option `key`."""

    key: str
    html: Markup
    has_run: bool
    evidence: list[Markup | None]
    """For each answer, what this run shows of it. It is None if the run does not settle that answer."""


class LessonTexts:
    """The rendered texts of one lesson, with links under `root`. It caches at most one result for each option."""

    def __init__(self, lesson: Lesson, root: str) -> None:
        self._root, self._facts = root, lesson.facts()
        self._outcomes: _SharedCache[tuple[Demo, str], DemoResult] = _SharedCache()
        self.prose = {text: _rendered(text, root, self._facts) for text in lesson.prose}

    async def outcome(self, workers: Workers, demo: Demo, key: str) -> DemoResult:
        def render() -> DemoResult:
            facts = self._facts | demo.facts(key)
            texts = (answer.evidence or demo.evidence for answer in demo.prediction.answers)
            unquoted = None if key == demo.control.first else Markup()
            evidence = [(_rendered(text, self._root, facts).strip() or None) if text else unquoted for text in texts]
            return DemoResult(key, _rendered(demo.view, self._root, facts), "run" in facts, evidence)

        return await self._outcomes.get(workers, (demo, key), render)


_texts: _SharedCache[tuple[Lesson, str], LessonTexts] = _SharedCache()
_runs: _SharedCache[tuple[Demo, str], Run | None] = _SharedCache()


async def texts_of(workers: Workers, lesson: Lesson, root: str) -> LessonTexts:
    return await _texts.get(workers, (lesson, root), lambda: LessonTexts(lesson, root))


async def run_of(workers: Workers, demo: Demo, key: str) -> Run | None:
    """Return one reader's copy of the run that a demo shows. Only runs that someone has opened are cached."""
    run = await _runs.get(workers, (demo, key), lambda: demo.facts(key).get("run"))
    return await workers.run(run.fork) if run else None


def _rendered(text: str, root: str, facts: Facts) -> Markup:
    return Markup(_compiled(text).render(facts, root=root))


@cache
def _compiled(text: str) -> jinja2.Template:
    return templates.from_string(_PRELUDE + text, globals=_TEMPLATE_GLOBALS)
