"""The benchmark: `python -m benchmarks [PART]…`. It starts a server of its own, on loopback, and prints Markdown."""

import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.measuring import Bench
from benchmarks.uses import CHOSEN_ACTIONS
from tests.support.server import Server

PARTS = ("rates", "learners", "solver", "refusals", "browser", "features", "uses", "recordings", "tuning")


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}. Default: all.")] = None,
    tasks: Annotated[list[str] | None, typer.Option("--task", help="In features, uses and tuning: only these.")] = None,
    play_seconds: Annotated[int, typer.Option(help="In browser: how long to watch the memory during Play.")] = 20,
    grids: Annotated[int, typer.Option(min=1, help="In refusals: how many grids to solve.")] = 100,
    other_python: Annotated[
        Path | None, typer.Option(help="In rates: a Python that has mushroom-rl and pymdptoolbox.")
    ] = None,
) -> None:
    if unknown := set(parts or ()) - set(PARTS):
        raise typer.BadParameter(f"there is no part {unknown.pop()}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    limits = {"max_interventions": 10 * CHOSEN_ACTIONS}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data", **limits) as server:
        bench = Bench(server, Path(folder), tasks or [], play_seconds, grids, other_python)
        for name in parts or PARTS:
            import_module(f"benchmarks.{name}").report(bench)  # Late, since some need other solvers installed.


typer.run(main)
