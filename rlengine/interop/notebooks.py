"""Show the engine's objects in a notebook as pictures and tables.

The app already draws worlds and writes numbers for people, so it does this too. The engine does not import it, but
finds its function under the entry point `rlengine.displays`, which `pyproject.toml` declares.
"""

import sys
from collections.abc import Callable
from functools import cache


def in_notebook() -> bool:
    """Whether this code runs in a Jupyter kernel. Spyder's console is one, but it shows no HTML."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel") and "spyder_kernels" not in sys.modules


class Displayable:
    """An object that a notebook shows as HTML."""

    def _repr_html_(self) -> str:
        return _renderer()(self)


@cache
def _renderer() -> Callable[[Displayable], str]:
    from importlib.metadata import entry_points

    render: Callable[[Displayable], str] = entry_points(group="rlengine.displays")["html"].load()
    return render
