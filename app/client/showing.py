"""`rholab.show`."""

import gzip
import webbrowser

from rlengine import InputError, Run
from rlengine.experiments import Results
from rlengine.files.session_file import session_bytes
from rlengine.interop.notebooks import in_notebook
from rlengine.long_text import to_json
from rlengine.own_rules.recording import as_shown
from rlengine.traces import Check, RecordedRun, Recording

from .cells import show_in_cell
from .local_server import connect
from .uploading import Upload


def show(
    shown: Run | Recording | Check | Results,
    *,
    server: str | None = None,
    browser: bool | None = None,
    height: int = 760,
) -> str:
    """Open a copy of a run, a recording or a check in the workbench, or results on their page. Returns the address.

    A run of your own rule opens as a recording, so the server gets no code. A notebook shows the live page inside the
    cell. Elsewhere the address is printed.

    Args:
        shown: What to open.
        server: The address of a rholab. Default: a local one, which is started if none is running.
        browser: Whether to open the address in the default browser too. Default: yes, except in a notebook.
        height: In a notebook, the height of the page in pixels.
    """
    if isinstance(shown, Check):
        shown = shown.recording()
    elif isinstance(shown, RecordedRun) and not shown.rivals:
        shown = shown.recording
    elif isinstance(shown, Run):
        shown = as_shown(shown)
    if not isinstance(shown, Run | Recording | Results):
        raise InputError("shown", "give a run, a check, an experiment's results, or a recording such as env.recording")
    connection = connect(server)
    if isinstance(shown, Recording):  # In batches, since a long one would not fit in one request.
        upload = Upload(connection, shown)
        upload.send()
        url = upload.url
    elif isinstance(shown, Results):
        experiment = connection.upload("/api/experiment-imports", gzip.compress(_results_file(shown), 1))
        url = f"{connection.address}/experiments/{experiment['id']}"
    else:
        session = connection.upload("/api/session-imports?q=false", gzip.compress(session_bytes(shown), 1))
        url = connection.workbench_of(session["id"])
    if in_notebook():
        show_in_cell(connection, url, height)
    else:
        print(url, flush=True)
    if browser or (browser is None and not in_notebook()):
        webbrowser.open(url)
    return url


def _results_file(results: Results) -> bytes:
    """The results as JSON, with their spec if every learner is built in. No server may get a user's own rule."""
    spec = results.spec
    if spec and not any(learner.is_own for learner in spec.learners):
        return to_json({**results.as_json(), "experiment": spec.as_json()})
    return to_json(results.as_json())
