"""Open anyone's session file or log. A history is replayed on a draft, under the limits of any other session."""

from rlengine.files.session_file import RecordingFile, read_session
from rlengine.runs.costs import cost_of_steps
from rlengine.runs.interventions import Edit
from rlengine.runs.run import Run
from rlengine.traces import Check, RecordedRun

from ..errors import check_limit
from ..http.uploads import uploaded_bytes
from ..services import Services
from ..settings import Settings
from ..work.callers import current_caller
from .turns import Turn

_STEPS_AS_LONG_AS_AN_ACTION = 10_000


async def replayed_session(server: Services, data: bytes) -> Run:
    """The run in a session file, not yet stored."""
    return await server.workers.run(lambda: _replay(data, server.settings))


async def run_of_log(server: Services, check: Check, filename: str | None) -> Run:
    """A checked log as a recorded run, not yet stored."""

    def played() -> Run:
        recording = check.recording()
        if filename:
            recording.header = recording.header.model_copy(update={"title": filename[:200]})
        return RecordedRun(recording, max_size=server.settings.max_size)

    return await server.workers.run(played)


def _replay(data: bytes, settings: Settings) -> Run:
    saved = read_session(uploaded_bytes(data, settings))
    if isinstance(saved, RecordingFile):
        recorded = saved.start(settings.max_size)
        saved.append_each(Turn.on_draft(recorded, settings).append)
        return recorded.catch_up()
    check_limit("interventions", len(saved.interventions), settings.max_interventions, "chosen actions and edits")
    run, cost = saved.start(settings.max_size), 0
    draft, stops = Turn.on_draft(run, settings), iter([each.step for each in saved.interventions if each.edit])

    def check_cost(of_steps: int) -> None:
        check_limit("step", of_steps, settings.max_replay_steps, "steps replayed in one request")

    def pay_up_to_next_edit() -> None:
        """An edit can change what a step costs, so each stretch is counted just before it is played."""
        nonlocal cost
        cost += cost_of_steps(run, run.steps, next(stops, saved.step))
        check_cost(cost)

    def edit(changes: Edit) -> None:
        draft.edit(changes)
        pay_up_to_next_edit()

    check_cost(saved.steps_to_replay)
    pay_up_to_next_edit()
    current_caller().is_stepping = saved.steps_to_replay > _STEPS_AS_LONG_AS_AN_ACTION * len(saved.interventions)
    saved.replay_on(run, edit)
    return run
