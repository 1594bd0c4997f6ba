"""The workbench's dialogs. Each is fetched when it opens, so it shows the step that is on screen."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Request, Response

from rlengine import ALGORITHMS, InputError, Run
from rlengine.files.snippets import curl_snippet, python_snippet
from rlengine.learning.algorithms import EXPLORATION_SETTINGS
from rlengine.learning.learner import GATES, RHO_ERRORS, SWITCHED_OFF, load_learner
from rlengine.learning.wording import setting_in_words
from rlengine.runs.breakpoints import CONDITIONS
from rlengine.runs.interventions import MAX_SIDES
from rlengine.runs.spec import spec_of

from ..display.frame import Frame
from ..editors.restarts import run_from, setup_shown
from ..errors import NotFound
from ..http.rendering import page, server_url
from ..services import Server
from ..sessions.copies import evaluate_session, of_history
from ..sessions.turns import Turn
from .workbench import Viewing

router = APIRouter(include_in_schema=False)

# nginx refuses a longer request line by default.
_LONGEST_LINK = 7500
_MOST_ROWS_IN_A_SNIPPET, _MOST_INTERVENTIONS_IN_A_SNIPPET = 2000, 200


class _Rival(NamedTuple):
    title: str
    change: dict[str, Any]
    can_share: bool
    """Whether it and the learners on screen can all learn from the same transitions."""
    is_close: bool
    """Whether it is offered at once, or under More."""


def _rivals(frame: Frame) -> dict[str, Any]:
    """Learners that differ from the first in one thing."""
    learners = [agent.learner for agent in frame.moment.agents]
    first, rivals = learners[0], []
    clocks = ("time", "decision") if frame.task.table.has_durations else ()
    choices: dict[str, Iterable[Any]] = {
        "algorithm": ALGORITHMS,
        "gate": GATES,
        "rho_error": RHO_ERRORS,
        "clock": clocks,
        "exploration": EXPLORATION_SETTINGS,
        "trace_decay": (0, 0.9),
        "planning": (0, 5, 50),
    }
    for name, values in choices.items():
        for value in values:
            if name not in first.traits.settings or value == getattr(first, name):
                continue
            try:
                rival = load_learner({name: value}, first.settings())
            except InputError:  # It does not go with the first learner's other settings.
                continue
            traits = [each.traits for each in (*learners, rival)]
            can_share = all(each.acts for each in traits) and sum(each.on_policy for each in traits) < 2
            is_far = first.traits.has_rho and not rival.traits.has_rho and rival.algorithm != "q-learning"
            is_close = not is_far and name not in SWITCHED_OFF
            rivals.append(_Rival(setting_in_words(rival, name), {name: value}, can_share, is_close))
    return {"rivals": rivals if len(frame.sides) < MAX_SIDES else []}


def _setup_link(frame: Frame) -> dict[str, Any]:
    """Return the query of a link that starts a run with the settings on screen, or nothing if that is too long."""
    if frame.own or frame.task.spec.listed_rows > _LONGEST_LINK:  # Writing out a large table would take long.
        return {"setup_query": ""}
    setup = setup_shown(frame.run, frame.step)
    fresh = run_from(setup.task, setup.learners, frame.run.seed, shared=frame.moment.shared)
    query = urlencode({"setup": orjson.dumps(spec_of(fresh))})
    return {"setup_query": query if len(query) <= _LONGEST_LINK else ""}


_DIALOGS: dict[str, Callable[[Frame], dict[str, Any]]] = {
    "learner": lambda _: {},
    "task": lambda frame: {"dials": frame.presenter.dial_positions()},
    "until": lambda _: {"CONDITIONS": CONDITIONS},
    "compare": _rivals,
    "share": _setup_link,
    "export": lambda _: {},
    "keys": lambda _: {},
    "tuning": lambda _: {},
}


@router.get("/sessions/{key}/dialogs/simulation")
async def simulation(request: Request, server: Server, key: str, view: Viewing) -> Response:
    evaluation = await evaluate_session(server, key, view.step, view.side)
    return page(request, "dialogs/simulation.html", evaluation=evaluation)


@router.get("/sessions/{key}/dialogs/{name}")
async def dialog(request: Request, server: Server, key: str, name: str, view: Viewing) -> Response:
    if name not in _DIALOGS:
        raise NotFound("", "there is no such dialog")

    def rendered(turn: Turn) -> Response:
        turn.run.history.setups[0].check_side(view.side)
        turn.check_replay(view.step)
        frame = Frame(turn.run, view)
        if frame.own and name == "compare":
            return page(request, "recorded/compare.html", frame=frame, MAX_SIDES=MAX_SIDES)
        context = _DIALOGS[name](frame)
        context.update(key=key, watch_id=turn.session.watch_id, is_owner=turn.is_owner)
        return page(request, f"dialogs/{name}.html", frame=frame, **context)

    return await server.sessions.use(key, rendered)


@router.get("/sessions/{key}/snippets")
async def show_snippets(request: Request, server: Server, key: str, view: Viewing) -> Response:
    """The part of the export dialog that shows the code which reproduces a run."""

    def rendered(run: Run) -> Response:
        is_long_table = run.task.spec.listed_rows > _MOST_ROWS_IN_A_SNIPPET
        snippets = {}
        if not is_long_table and len(run.history.interventions) <= _MOST_INTERVENTIONS_IN_A_SNIPPET:
            curl = curl_snippet(run, server_url(request), server.settings.max_steps)
            snippets = {"Python": "".join(python_snippet(run)), "curl": "".join(curl)}
        return page(request, "dialogs/snippets.html", snippets=snippets)

    return await of_history(server, key, view.step, rendered)
