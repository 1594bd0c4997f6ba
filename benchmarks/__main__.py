"""The benchmark: `python -m benchmarks [PART]…`. It starts a server of its own, on loopback, and prints Markdown."""

import os
import platform
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import browser, features, learners, rates, recordings, solver, tuning
from benchmarks.measuring import Bench
from tests.support.server import Server

PARTS = {
    "rates": rates.report,
    "learners": learners.report,
    "solver": solver.report,
    "browser": browser.report,
    "features": features.report,
    "recordings": recordings.report,
    "tuning": tuning.report,
}


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}. Default: all.")] = None,
    tasks: Annotated[list[str] | None, typer.Option("--task", help="In features and tuning: only these tasks.")] = None,
    play_seconds: Annotated[int, typer.Option(help="In browser: how long to watch the memory during Play.")] = 20,
    other_python: Annotated[
        Path | None, typer.Option(help="In rates: a Python that has mushroom-rl and pymdptoolbox.")
    ] = None,
) -> None:
    if unknown := set(parts or ()) - set(PARTS):
        raise typer.BadParameter(f"there is no part {unknown.pop()}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        bench = Bench(server, Path(folder), tasks or [], play_seconds, other_python)
        for name in parts or PARTS:
            PARTS[name](bench)


typer.run(main)
