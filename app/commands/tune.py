"""`rholab tune`."""

from typing import Annotated

import typer

from .options import (
    ColumnOption,
    JsonOption,
    LearnerOption,
    TaskArgument,
    print_json,
    read_learner_option,
    read_task_argument,
)


def tune(
    task: TaskArgument,
    learner: LearnerOption = None,
    steps: Annotated[int, typer.Option("--steps", "-n", help="Judge each candidate after so many steps.")] = 1_000_000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same search.")] = 0,
    workers: Annotated[int | None, typer.Option(min=1, help="Threads.  [default: one for each core]")] = None,
    columns: ColumnOption = None,
    json: JsonOption = False,
) -> None:
    """Find exploration, step sizes and initial values that work on a task. The last line has them all, as JSON."""
    from rich.console import Console
    from rich.progress import Progress

    import rlengine

    spec, given, console = read_task_argument(task, columns), read_learner_option(learner), Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Searching", total=1)
        tuning = rlengine.tune(
            spec,
            given,
            steps,
            seed=seed,
            workers=workers,
            on_progress=lambda done: progress.update(bar, completed=done),
        )
    if not json:
        typer.echo(f"{tuning}\n")
    print_json(tuning.as_dict() if json else tuning.learner)
