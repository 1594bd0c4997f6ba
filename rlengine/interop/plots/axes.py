"""What all figures share. Colours and fonts come from the user's matplotlib style."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

_SIZE = (6.0, 3.7)
_MOST_NAMES_INSIDE = 6
_MOST_NAMES = 16


def new_axes(size: tuple[float, float] = _SIZE) -> Axes:
    from matplotlib import pyplot  # It chooses a backend, which a user who brings axes may not want.

    _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: str) -> str:
    """Return the text so that matplotlib neither reads a formula in it nor leaves it out of a legend."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def line_styles() -> Iterator[str]:
    """Lines differ in more than colour, so that they can be told apart in grey."""
    return cycle(["solid", "dashed", "dashdot"])


def draw_best(ax: Axes, best: Sequence[float | None]) -> None:
    """Draw what the best policy has as a level line, if that is known and the same for all that is shown."""
    if len(set(best)) == 1 and best[0] is not None:
        ax.axhline(best[0], color="0.45", linestyle="dotted", linewidth=1, label="best policy")


def count_along_x(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xmargin(0)


def label(ax: Axes, x: str, y: str) -> Axes:
    """Name the axes, and the lines if there are few enough for a legend."""
    ax.set(xlabel=x, ylabel=y)
    names = len(ax.get_legend_handles_labels()[1])
    if 0 < names <= _MOST_NAMES_INSIDE:
        ax.legend(edgecolor="none")
    elif 0 < names <= _MOST_NAMES:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax
