"""A process that has rholab loaded, and forks a real server for each line it reads: a start in a tenth of the time."""

import gc
import json
import os
import signal
import sys

from rholab.server import run_server
from rholab.settings import Settings
from rlengine import exact, experiments
from rlengine.runs.run import Run


def serve(log, settings):
    with open(log, "a", encoding="utf-8") as file:  # noqa: PTH123
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    run_server(Settings(**settings))


if __name__ == "__main__":
    # Not the whole warm-up: it starts the threads of polars, and a fork would wait for them for ever.
    Run("worked-example").step(1000)
    exact.warm_up()
    experiments.warm_up()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        if child := os.fork():
            print(child, flush=True)
        else:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            serve(**json.loads(line))
            break
