"""The workbench: its page, and its frames. The browser asks for one frame at a time, and so sets the pace."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from rlengine import InputError, Run
from rlengine.inputs import Count, Whole, parse
from rlengine.runs.breakpoints import UNTIL, Stopped
from rlengine.traces import diagnose

from ..display.frame import LAYERS, Frame, View
from ..display.truth import work_out
from ..editors.session_edits import edit_from
from ..http.forms import parse_form, under
from ..http.rendering import go_to, page
from ..http.urlencoded import Form
from ..kinds import presenter_of
from ..services import Server, Services
from ..sessions.diagnoses import keep_diagnosis
from ..sessions.replay_lengths import steps_to_reach
from ..sessions.session import Readiness
from ..sessions.store import no_such_session
from ..sessions.turns import Turn

T = TypeVar("T")

router = APIRouter(include_in_schema=False)

_SPEEDS = (1, 4, 15, 60, 1_000, 10_000, 100_000, 1_000_000, 10_000_000)
_DEEP_REWIND = 20_000_000
_shown_to_owner: WeakKeyDictionary[Run, int | None] = WeakKeyDictionary()
_last_stop: WeakKeyDictionary[Run, Stopped] = WeakKeyDictionary()
"""Why stepping last stopped. Every frame of its step shows it, so that a refresh does not take it away."""


class _FrameRequest(BaseModel):
    move: int = Field(0, description="Steps forwards or back from the step shown, within the history.")
    count: Count = 1
    row: Whole | None = None
    column: Whole = 0
    version: str = Field("", description="What a watcher has, so that an unchanged frame is not sent again.")


async def _view(form: Form) -> View:
    return parse_form(View, form)


Viewing = Annotated[View, Depends(_view)]


async def _use(server: Services, key: str, work: Callable[[Turn], T]) -> T:
    """Take a turn on a session. No frame waits for a recording's diagnosis, which the page asks for separately."""
    return await server.sessions.use(key, work, needs=Readiness.PLAYED)


def _at(turn: Turn, view: View, step: int | None) -> View:
    """Return the view at another step, within the history.

    At the latest step it follows the run, except for a watcher whom that would take to the owner's past step.
    """
    latest = turn.run.steps
    if step is not None:
        can_follow = turn.is_owner or _shown_to_owner.get(turn.run) is None
        step = None if step >= latest and can_follow else min(max(step, 0), latest)
    return view.model_copy(update={"step": step})


def _version(turn: Turn) -> str:
    """A text that changes whenever the frame would for someone who only watches."""
    return f"{turn.session.version}.{not turn.is_owner and _shown_to_owner.get(turn.run)}"


def _step_shown(turn: Turn, view: View) -> int:
    """Return the step on screen. A watcher sees the owner's, unless they have gone to a step of their own."""
    step = _shown_to_owner.get(turn.run) if view.step is None and not turn.is_owner else view.step
    return turn.run.steps if step is None else min(step, turn.run.steps)


def _render(request: Request, turn: Turn, view: View, template: str = "workbench/frame.html") -> Response:
    if view.planned and not view.planned.startswith(f"{_step_shown(turn, view)}."):
        view = view.model_copy(update={"planned": None})
    run, history, shown = turn.run, None, _at(turn, view, _step_shown(turn, view))
    if view.entry is not None:
        if view.entry >= run.task.table.pair_count:
            raise InputError("entry", "this task has no such entry")
        run.history.setups[0].check_side(view.side)
        planned = view.planned_in(turn.at(shown.step).agents[view.side]) if view.planned else None
        history = turn.entry_history(*run.task.table.pair_names(view.entry), shown.step, view.side, planned)
    turn.check_replay(shown.step)
    stop = _last_stop.get(run)
    message = stop.text if stop and stop.step == _step_shown(turn, view) else ""
    context: dict[str, Any] = {"address": view.query, "is_following": view.step is None, "is_owner": turn.is_owner}
    frame = Frame(run, shown, history, message, name=turn.session.given_name)
    context.update(frame=frame, key=turn.key, LAYERS=LAYERS, SPEEDS=_SPEEDS)
    if turn.is_owner:
        _shown_to_owner[run] = shown.step
    return page(request, template, version=_version(turn), is_live=turn.session.is_live, **context)


def _affordable(turn: Turn, server: Services, count: int) -> int:
    """The page's buttons suit a plain learner. For one whose steps cost more, they take as many as are allowed."""
    return min(count, turn.most_steps) if count <= server.settings.max_steps else count


def _whole_page(request: Request, turn: Turn, view: View) -> Response:
    view = _at(turn, view, view.step)
    if view.step is not None and steps_to_reach(turn.run, view.step) > _DEEP_REWIND:
        # The latest step comes up at once, and then asks for the past one, with a sign that it is working.
        view = View(layer=view.layer, present=view.present)
    return _render(request, turn, view, template="workbench/page.html")


@router.get("/sessions/{key}")
async def workbench(request: Request, server: Server, key: str, view: Viewing) -> Response:

    def reply(turn: Turn) -> Response:
        if not turn.is_owner:
            return go_to(request, f"/watch/{key}?{view.query}".rstrip("?"))
        return _whole_page(request, turn, view)

    return await _use(server, key, reply)


@router.get("/watch/{key}")
async def watch(request: Request, server: Server, key: str, view: Viewing) -> Response:

    def reply(turn: Turn) -> Response:
        if turn.is_owner:
            raise no_such_session()
        return _whole_page(request, turn, view)

    return await _use(server, key, reply)


@router.get("/sessions/{key}/frame")
async def look(request: Request, server: Server, key: str, view: Viewing, form: Form) -> Response:
    asked = parse_form(_FrameRequest, form)

    def reply(turn: Turn) -> Response:
        run, focused = turn.run, view
        if asked.version == _version(turn):
            return Response(status_code=204)
        if asked.row is not None and (pair := presenter_of(run.task).focus_at(asked.row, asked.column)) is not None:
            focused = view.model_copy(update={"focus": pair})
        return _render(
            request, turn, _at(turn, focused, _step_shown(turn, view) + asked.move if asked.move else view.step)
        )

    return await _use(server, key, reply)


@router.get("/sessions/{key}/truth", status_code=204)
async def work_out_truth(server: Server, key: str, view: Viewing) -> None:
    """Work out the exact figures and a recording's diagnosis on a copy, so that no frame waits for them."""
    async with server.sessions.turn(key, needs=Readiness.STORED) as turn:
        wants_diagnosis = turn.session.wants_diagnosis
    if wants_diagnosis:
        recording = await _use(server, key, lambda turn: turn.recorded_run.recording.up_to())
        diagnosis = await server.workers.run(lambda: diagnose(recording))
        await _use(server, key, lambda turn: keep_diagnosis(turn.recorded_run, diagnosis))
    run, moment = await _use(server, key, lambda turn: (turn.run, turn.at(view.step)))
    await server.workers.run(lambda: work_out(run, moment))


@router.post("/sessions/{key}/steps")
async def step(request: Request, server: Server, key: str, view: Viewing, form: Form) -> Response:
    """Go forwards. From a past step that moves through the history, and takes new steps only beyond its end."""
    count = parse_form(_FrameRequest, form).count

    def reply(turn: Turn) -> Response:
        turn.check_owner()
        target = _step_shown(turn, view) + count
        if target > turn.run.steps and turn.session.takes_steps:
            wanted = target - turn.run.steps
            turn.step(taken := _affordable(turn, server, wanted))
            if taken < wanted:
                text = f"Took {taken:,} steps, which is the most that one request may take with this learner."
                _last_stop[turn.run] = Stopped(False, turn.run.steps, text)
        return _render(request, turn, _at(turn, view, target))

    return await _use(server, key, reply)


@router.post("/sessions/{key}/until")
async def run_until(request: Request, server: Server, key: str, view: Viewing, form: Form) -> Response:
    until = parse(UNTIL, under("until", form), "until", from_text=True)

    def reply(turn: Turn) -> Response:
        # Nothing follows the end of a recording, so from there the search begins again.
        start = 0 if view.step is None and not turn.session.takes_steps else view.step
        stopped = turn.until(until, _affordable(turn, server, parse_form(_FrameRequest, form).count), start)
        _last_stop[turn.run] = stopped
        return _render(request, turn, _at(turn, view, stopped.step))

    return await _use(server, key, reply)


@router.post("/sessions/{key}/actions")
async def act(request: Request, server: Server, key: str, view: Viewing, form: Form) -> Response:
    return await _intervene(request, server, key, view, lambda turn: turn.act(form.get("action", "")))


@router.post("/sessions/{key}/edits")
async def edit(request: Request, server: Server, key: str, view: Viewing, form: Form) -> Response:
    return await _intervene(request, server, key, view, lambda turn: turn.edit(edit_from(form, turn.run, view)))


@router.delete("/sessions/{key}")
async def delete(server: Server, key: str) -> Response:
    await server.sessions.delete(key)
    return Response()


async def _intervene(
    request: Request, server: Services, key: str, view: View, change: Callable[[Turn], None]
) -> Response:
    """Make a change at the step shown. At a past step it is made in a new fork, and the old session stays whole."""

    def change_or_fork(turn: Turn) -> Response | Run:
        turn.check_owner()
        if _at(turn, view, view.step).step is None:
            change(turn)
            return _render(request, turn, now)
        draft = Turn.on_draft(turn.fork(view.step), server.settings)
        change(draft)
        return draft.run

    now = view.model_copy(update={"step": None})
    outcome = await _use(server, key, change_or_fork)
    if isinstance(outcome, Response):
        return outcome
    session = await server.sessions.add(outcome)
    return go_to(request, f"/sessions/{session.id}?{now.query}#forked")
