"""The `rholab` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from .commands import backup, check, compare, fit_pool, handout, prune, run, serve, ship, show, solve, tune

cli = typer.Typer(
    help="A debugger for R-learning and Q-learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"rholab {version('rholab')}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


@contextmanager
def _reporting_errors() -> Iterator[None]:
    """Print an error that the user can act on in one line, and exit with 2. Any other keeps its traceback."""
    try:
        yield
    except (typer.Exit, BrokenPipeError):
        raise
    except Exception as error:
        # Imported late, because a command may have to configure numba before the engine is imported.
        from rlengine import RholabError

        from .storage.database import DataFolderError

        if not isinstance(error, RholabError | DataFolderError | OSError):
            raise
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


for command in (
    serve.serve,
    run.run,
    solve.solve,
    ship.ship,
    compare.compare,
    tune.tune,
    fit_pool.fit_pool,
    check.check,
    handout.handout,
    show.show,
    backup.backup,
    prune.prune,
):
    cli.command()(_reporting_errors()(command))


def _allow_any_character() -> None:
    """Send UTF-8 to pipes and files, where Windows would use a code page that has no ρ. A terminal keeps its own."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def main() -> None:
    _allow_any_character()
    # Imports and large tasks make millions of lasting objects, so frequent garbage collections would only cost time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # This skips the collection at exit too.
    try:
        cli()
    except SystemExit as stop:
        # Typer exits with 1 when a reader such as `head` has gone, but 1 means a faulty log. Shells use 141 for this.
        sys.exit(141 if isinstance(stop.__context__, BrokenPipeError) else stop.code)
