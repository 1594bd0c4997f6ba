"""Text and tables in a terminal. Commands import this when they run, since rich takes a while to load."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def plain_console() -> Console:
    """Return a console that prints users' names as they are, and never as markup."""
    return Console(markup=False, highlight=False, emoji=False)


def text_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, word_columns: int = 1, caption: str | None = None
) -> Table:
    """The first columns hold words, and the others numbers. A cell that is too long is folded, and never cut."""
    columns = (
        Column(heading, justify="left" if place < word_columns else "right", overflow="fold")
        for place, heading in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_header=any(headings), caption=caption, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table
