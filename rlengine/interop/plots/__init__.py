"""Figures with matplotlib, which is an extra. Only the `plot` methods import this package."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError('plot() needs matplotlib: in rholab\'s folder, pip install ".[plot]"', name="matplotlib")
