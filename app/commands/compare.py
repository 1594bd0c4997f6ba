"""`rholab compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .operating import load_settings
from .options import LEARNER_HELP, ColumnOption, JsonOption, print_json, read_learner_option, read_task_argument

if TYPE_CHECKING:
    from rlengine.experiments import Results
    from rlengine.experiments.results import TableName

    from ..settings import Settings

_OUTDATED_BY = {
    "title": {"task", "learners", "sweep"},
    "labels": {"learners"},
    "track": {"task"},
    "steps": {"episodes"},
    "episodes": {"steps"},
    "startup": {"steps", "episodes"},
}
"""The fields of a ready-made experiment that no longer hold once certain others are given."""


def compare(
    task: Annotated[str | None, typer.Argument(help="A preset's name, a task file, or a spec as JSON.")] = None,
    learners: Annotated[list[str] | None, typer.Option("--learner", "-l", help=f"{LEARNER_HELP} Repeat it.")] = None,
    sweeps: Annotated[
        list[str] | None, typer.Option("--sweep", help="A setting and its values, as alpha=0.01,0.1. At most twice.")
    ] = None,
    runs: Annotated[int | None, typer.Option(help="How many seeds.  [default: 20]")] = None,
    steps: Annotated[int | None, typer.Option(help="Steps in each run.  [default: 100000]")] = None,
    episodes: Annotated[int | None, typer.Option(help="Episodes in each run, in place of --steps.")] = None,
    max_steps: Annotated[
        int | None, typer.Option(help="With --episodes, the cap on a run's steps.  [default: 10000 for each episode]")
    ] = None,
    track: Annotated[
        tuple[str, str] | None, typer.Option(metavar="STATE ACTION", help="Measure this action's share in this state.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The first seed.  [default: 0]")] = None,
    startup: Annotated[int | None, typer.Option(help="Steps or episodes in the start-up.  [default: a tenth]")] = None,
    gain_points: Annotated[int | None, typer.Option(help="Points on the curve of exact gain.")] = None,
    study: Annotated[
        str | None, typer.Option(help="Start from a ready-made experiment, such as conventions or step-sizes.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each run's final values to this file.")] = None,
    curves: Annotated[Path | None, typer.Option(help="Write the mean curves to this file, as CSV.")] = None,
    run_curves: Annotated[Path | None, typer.Option(help="Write each seed's curves to this file, as CSV.")] = None,
    episodes_csv: Annotated[Path | None, typer.Option(help="Write each episode to this file.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Threads.  [default: one for each core]")] = None,
    columns: ColumnOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run learners on many seeds, with 95% intervals. With RHOLAB_DASK_SCHEDULER set, it runs on that cluster."""
    settings = load_settings(None, experiment_workers=workers)
    from rlengine import InputError
    from rlengine.experiments.studies import study_named

    given = {
        "task": task and read_task_argument(task, columns),
        "learners": learners and [read_learner_option(each) for each in learners],
        "sweep": _read_sweeps(sweeps) if sweeps else None,
        "runs": runs,
        "steps": steps,
        "episodes": episodes,
        "max_steps": max_steps,
        "track": track and {"state": track[0], "action": track[1]},
        "seed": seed,
        "startup": startup,
        "gain_points": gain_points,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    ready_made = study_named(study).spec if study else {}
    spec = {name: value for name, value in ready_made.items() if not changes.keys() & _OUTDATED_BY.get(name, ())}
    spec |= changes
    if "task" not in spec:
        raise InputError("task", "name a task, or a ready-made experiment with --study")
    if episodes_csv and "episodes" not in spec:
        raise InputError("episodes-csv", "give --episodes too, since a run of steps does not keep each episode")
    files: dict[TableName, Path | None] = {
        "runs": csv,
        "curves": curves,
        "run_curves": run_curves,
        "episodes": episodes_csv,
    }
    for path in filter(None, files.values()):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(str(path), "a file cannot be written there")
    results = _run(spec, settings)
    if as_json:
        print_json(results.as_json())
    else:
        _print(results)
    for table, file in files.items():
        if file:
            _write(results, table, file)


def _read_sweeps(texts: list[str]) -> dict[str, Any]:
    from rlengine import InputError
    from rlengine.experiments.sweeps import values_from_text

    sweep = {name.strip(): values_from_text(values) for name, _, values in (text.partition("=") for text in texts)}
    if len(sweep) < len(texts):
        raise InputError("sweep", "a setting is named twice")
    return sweep


def _run(spec: dict[str, Any], settings: "Settings") -> "Results":
    from rich.console import Console
    from rich.progress import Progress

    from rlengine.experiments import run_experiment

    from ..experiments.executors import DASK_WORKER, pools

    console = Console(stderr=True)
    with (
        pools(settings.dask_scheduler, settings.experiment_workers) as open_pool,
        open_pool() as pool,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar, was_waiting = progress.add_task("Learning", total=1), False

        def show_progress(done: float) -> None:
            nonlocal was_waiting
            progress.update(bar, completed=done)
            is_waiting = pool.lacks_workers()
            if is_waiting and not was_waiting:
                console.print(f"Waiting for {DASK_WORKER}.")
            was_waiting = is_waiting

        return run_experiment(
            **spec,
            executor=pool.executor,
            workers=pool.workers,
            limits=settings.experiment_limits,
            on_progress=show_progress,
        )


def _print(results: "Results") -> None:
    from rlengine.experiments.findings import has_worst_run

    from ..display.experiments.words import (
        SHORT_TITLES,
        compared_measures,
        final_values,
        headline,
        learner_chips,
        with_margin,
    )
    from .printing import plain_console, text_table

    summary, names = results.summary, results.names
    console = plain_console()
    if not console.is_terminal:
        console.width = 250

    console.print(headline(summary))
    for each in learner_chips(summary):
        console.print(" · ".join(each))
    console.print(
        "\n".join(["", *filter(None, (summary["question"], summary["finding"]))]), soft_wrap=not console.is_terminal
    )
    console.print(text_table(*final_values(summary)))
    if has_worst_run(results):
        console.print(
            f"The worst run is seed {summary['worst_run']['seed']} of “{names[summary['worst_run']['result']]}”."
        )
    if summary["differences"] and results[-1]["learner_number"]:
        measures = compared_measures(summary)
        rows = [
            [
                names[pair["result"]],
                names[pair["baseline"]],
                *(with_margin(pair["measures"].get(name)) for name in measures),
            ]
            for pair in summary["differences"]
        ]
        console.print(text_table(["on the same seeds", "minus", *(SHORT_TITLES[name] for name in measures)], rows))


def _write(results: "Results", table: "TableName", path: Path) -> None:
    from rlengine.experiments.tidy import tidy_csv

    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(tidy_csv(results, table))
