"""Open anyone's session file or log. A history is replayed on a draft, under the limits of any other session."""

from rlengine.files.session_file import RecordingFile, read_session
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
    check_limit("step", saved.steps_to_replay, settings.max_replay_steps, "steps replayed in one request")
    run = saved.start(settings.max_size)
    current_caller().is_stepping = saved.steps_to_replay > _STEPS_AS_LONG_AS_AN_ACTION * len(saved.interventions)
    saved.replay_on(run, Turn.on_draft(run, settings).edit)
    return run
