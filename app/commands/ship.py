"""`rholab ship`: a policy as a Python function or as a table."""

from typing import Annotated

import typer

from .options import ColumnOption, TaskArgument, read_task_argument
from .solve import POLICY_FORMS, read_policy_option


def ship(
    task: TaskArgument,
    policy: Annotated[str, typer.Option(help=f"The policy: {POLICY_FORMS}")] = "best",
    csv: Annotated[bool, typer.Option("--csv", help="Print a table in place of Python.")] = False,
    columns: ColumnOption = None,
) -> None:
    """Print a policy as a Python function that needs no package, or as a table."""
    from rlengine import load_task, policy_csv, policy_python

    loaded = load_task(read_task_argument(task, columns))
    write = policy_csv if csv else policy_python
    # Without `color`, echo would strip what looks like a colour code from the names in a table.
    typer.echo(write(loaded, read_policy_option(policy, loaded)), nl=False, color=True)
