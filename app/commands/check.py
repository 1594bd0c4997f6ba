"""`rholab check`."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import (
    BUILT_IN_HELP,
    COLUMN_HELP,
    ColumnOption,
    JsonOption,
    naming_the_option,
    print_json,
    read_column_options,
    read_learner_option,
    read_task_argument,
)

if TYPE_CHECKING:
    from rlengine.homework.assignment import HomeworkRow
    from rlengine.traces import Check, Recording

EXIT_STATUS = {"sound": 0, "faulty": 1, "refused": 2, "undecided": 3}


def check(
    files: Annotated[
        list[Path], typer.Argument(help="Logs, or session files of recordings; or folders or patterns of them.")
    ],
    learner: Annotated[str | None, typer.Option("--learner", "-l", help=BUILT_IN_HELP)] = None,
    task: Annotated[
        str | None,
        typer.Option("--task", "-t", help="A preset's name, a file or JSON. It says which actions and outcomes exist."),
    ] = None,
    handout: Annotated[
        Path | None, typer.Option(help="A file from `rholab handout`. Each file must have used these transitions.")
    ] = None,
    learn: Annotated[bool, typer.Option("--learn", help="Learn from a log that has no results to check.")] = False,
    passes: Annotated[int, typer.Option(min=1, help="How often to learn from a log that has no results.")] = 1,
    columns: ColumnOption = None,
    task_columns: Annotated[
        list[str] | None, typer.Option("--task-column", help=f"The same for the task's file, {COLUMN_HELP}")
    ] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each file, for a spreadsheet.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Open the file in the workbench too.")] = False,
) -> None:
    """Check your own code's updates or a class's, or learn from recorded transitions.

    A log is a table with state, action, reward, next_state and any results. One file gets a full report. Several
    files, a folder, a pattern, --handout or --csv give a row for each file.

    The exit status is 0 if the log is sound, 1 if it is faulty, 2 if it is refused, and 3 if nothing could be judged.
    For several it is 0 if all are sound, and otherwise the lowest of the others. With --learn, a log that has no
    results exits with 0.
    """
    from rlengine import InputError
    from rlengine.homework.assignment import Assignment
    from rlengine.homework.folders import is_pattern, rows_for

    wants_rows = len(files) > 1 or files[0].is_dir() or is_pattern(files[0]) or handout or as_csv
    for option, is_given in (("--learn", learn), ("--passes", passes > 1), ("--show", show)):
        if is_given and wants_rows:
            raise InputError(option, "it takes one file, without --handout or --csv")
    if as_json and as_csv:
        raise InputError("--csv", "choose either this or --json")
    assignment = Assignment(
        None if learner is None else read_learner_option(learner),
        None if task is None else read_task_argument(task, task_columns, "--task-column"),
        handout=handout.read_bytes() if handout else None,
        columns=read_column_options(columns),
    )
    if wants_rows:
        raise typer.Exit(_print_rows(rows_for(files, assignment), as_json, as_csv))

    with naming_the_option():
        checked = assignment.open(files[0].read_bytes(), passes)
    status = _print_report(checked, as_json, learn)
    if show:
        from ..client import showing

        with redirect_stdout(sys.stderr if as_json else sys.stdout):  # The address would spoil the JSON.
            showing.show(checked)
    raise typer.Exit(status)


def _print_report(checked: "Check | Recording", as_json: bool, learn: bool) -> int:
    """Print all that is known about one file, and return the exit status."""
    from rlengine.traces import Recording, report

    from ..display.traces import CheckView, findings_as_text

    if isinstance(checked, Recording):
        found = checked.report()
        if as_json:
            print_json(found)
        else:
            typer.echo("\n".join([found["summary"], *findings_as_text(found)]))
        return EXIT_STATUS[found["verdict"]]

    if as_json:
        print_json(report(checked))
    else:
        typer.echo("\n".join(CheckView(checked).lines()))
    if not checked.checked_columns:
        if learn:
            return 0
        advice = "To check it, log delta, q_after or rho_after. To only learn from it, add --learn."
        typer.echo(f"The log has no results that can be checked. {advice}", err=True)
    return EXIT_STATUS[checked.verdict]


def _print_rows(coming: Iterable["HomeworkRow"], as_json: bool, as_csv: bool) -> int:
    """Print a row for each file, and return the exit status. Plain rows appear as each file is done."""
    from rlengine.homework.assignment import homework_csv, tally

    rows = []
    for row in coming:
        rows.append(row)
        if not (as_json or as_csv):
            line = f"{row['verdict']:<9}  {row['file']}  {row['text']}"
            if row["notices"] and row["verdict"] == "sound":
                line += f" Notices: {', '.join(row['notices'])}."
            # A student's file must not be able to write a row of its own, or to move the terminal's cursor.
            typer.echo("".join(each if each.isprintable() else " " for each in line))
    if as_json:
        print_json({"files": rows})
    elif as_csv:
        typer.echo(homework_csv(rows), nl=False)
    typer.echo(tally(rows), err=True)
    return min((EXIT_STATUS[row["verdict"]] for row in rows if row["verdict"] != "sound"), default=0)
