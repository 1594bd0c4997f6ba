"""The home page: the presets in groups, and this browser's sessions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from rlengine import NAMED_TASKS, PRESETS, Run

from ..display.layers import agent_paint
from ..display.own_lists import session_rows
from ..display.worlds.world import World
from ..http.forms import own_ids, parse_form
from ..http.rendering import page
from ..http.urlencoded import Form
from ..kinds import draw_world
from ..services import Server
from ..storage.names import Naming

router = APIRouter(include_in_schema=False)

_STEPS_FOR_A_PICTURE = 50_000
_FAMOUS_LEARNERS = {
    "maze": ("Dyna", {"algorithm": "q-learning", "planning": 5, "epsilon": 0.1}),
    "cliff": ("Sarsa", {"algorithm": "sarsa"}),
    "maximization-bias": ("Double Q", {"algorithm": "double-q"}),
}
"""A third button, for a preset that the textbook made for another learner."""


@cache
def _picture(name: str) -> World:
    """Draw a preset, coloured by the policy that a learner finds in a short run."""
    run = Run(name).step(_STEPS_FOR_A_PICTURE)
    return draw_world(run.task, replace(agent_paint(run.agent, "policy"), update=None))


class PresetGroup(NamedTuple):
    title: str
    about: str
    names: Sequence[str]


_GROUPS = (
    PresetGroup(
        "Start here",
        "Pick a learner, press Step, and read each update.",
        ("access-control", "worked-example", "maze", "near-far"),
    ),
    PresetGroup(
        "Average reward or discounting",
        "Small tasks on which the objective decides what is best.",
        ("two-cycles", "two-loops", "two-traps", "jobs"),
    ),
    PresetGroup(
        "Classic grids",
        "The textbook's pictures of values and paths.",
        ("jump-grid", "windy", "cliff", "frozen-lake"),
    ),
    PresetGroup(
        "Gymnasium's tasks",
        "With Gymnasium's numbers for states and actions, so that your tables and logs carry across.",
        ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"),
    ),
)


def _groups() -> list[PresetGroup]:
    """Return the groups, and one more for every preset that they do not name."""
    named = {name for group in _GROUPS for name in group.names}
    others = [name for name in PRESETS if name not in named]
    return [*_GROUPS, PresetGroup("More tasks", "Waiting, patience and exploration.", others)]


@router.get("/")
async def home(request: Request, server: Server) -> Response:
    return await server.workers.run(
        lambda: page(
            request, "home.html", groups=_groups(), presets=NAMED_TASKS, picture_of=_picture, famous=_FAMOUS_LEARNERS
        )
    )


@router.post("/mine")
async def own_sessions(request: Request, server: Server, form: Form) -> Response:
    def show() -> Response:
        rows = session_rows(server.sessions.store.summaries(own_ids(form)))
        return page(request, "own_list.html", kind="session", rows=list(rows))

    return await server.workers.run(show)


@router.post("/sessions/{key}/name", status_code=204)
async def name_session(server: Server, key: str, form: Form) -> None:
    await server.sessions.rename(key, parse_form(Naming, form).name)
