"""Start and stop the server. It locks its data folder, and compiles the engine before the first request."""

import gc
import logging
import os
import re
import signal
import sys
import threading
from contextlib import suppress

import uvicorn
from starlette.routing import NoMatchFound

from rlengine.warm_up import warm_up

from .http.idling import StopWhenIdle
from .main import create_app
from .settings import Settings
from .storage.database import Database
from .storage.folder_lock import serving

_KEY = re.compile(r"[0-9a-f]{32,}")
# How long a stop waits for each. Together they are within the ten seconds that Docker allows.
_SECONDS_FOR_REQUESTS = 5
_SECONDS_FOR_THREADS = 2
# A request gives up the GIL dozens of times, and beside a busy thread it waits this long to get it back each time.
_SWITCH_SECONDS = 0.0005
# Longer than a proxy keeps an idle connection, so that it never sends a step down one that is closing.
_KEEP_ALIVE_SECONDS = 75


class _KeyHidingFormatter(logging.Formatter):
    """Blanks out the keys of sessions and experiments, which the text of an exception may hold."""

    def format(self, record: logging.LogRecord) -> str:
        return _KEY.sub("<key>", super().format(record))


def _set_up_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_KeyHidingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)


def _address_on_this_machine(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}{settings.root_path}"


def _stop(*_: object) -> None:
    """Called on SIGTERM before uvicorn starts, and by uvicorn once it has stopped and the database is closed."""
    # Work whose request was cut off can no longer be stored or answered, so it is not waited for.
    deadline = threading.Timer(_SECONDS_FOR_THREADS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    sys.exit(0)


def run_server(settings: Settings) -> None:
    """Serve until Ctrl+C or SIGTERM. Raises `DataFolderError` if the data folder cannot be used."""
    _set_up_logging()
    signal.signal(signal.SIGTERM, _stop)
    with serving(settings.data, _address_on_this_machine(settings)):
        Database(settings.data).close()  # A folder that cannot be used is refused before the wait for the compiler.
        warm_up()
        app = create_app(settings)
        with suppress(NoMatchFound):  # FastAPI builds its routes when it first searches them, while all requests wait.
            app.url_path_for("")
        gc.freeze()  # Otherwise each full garbage collection walks through all imports, while requests wait.
        sys.setswitchinterval(_SWITCH_SECONDS)
        uvicorn.run(
            StopWhenIdle(app, settings.idle_seconds) if settings.idle_seconds else app,
            host=settings.host,
            port=settings.port,
            log_config=None,
            log_level="info",
            access_log=False,  # A session's address is its key.
            ws="none",
            forwarded_allow_ips=settings.trusted_proxies,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_FOR_REQUESTS,
        )
