"""Compile the engine's loops ahead of their first use, or load them from numba's cache."""

from rlengine import arrivals, exact, experiments, traces
from rlengine.runs.run import Run


def warm_up() -> None:
    Run("worked-example").step(1000)
    exact.warm_up()
    experiments.warm_up()
    traces.warm_up()
    arrivals.warm_up()
