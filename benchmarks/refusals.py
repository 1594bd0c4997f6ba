"""How often the solver refuses a large random grid with wind and traps, the hardest kind of ordinary task for it."""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import rlengine as rl
from benchmarks.measuring import Bench, duration, print_table
from tests.support.tasks import windy_grid

CHOICES = {
    "side": (160, 190, 220),
    "walls": (0, 0.1, 0.2, 0.3),
    "traps": (0.002, 0.03, 0.1),
    "winds": ([0, 1], [0, 0, 0, 1], [0, 0, 1, 1, 2], [-1, 0, 1]),
    "slip": (0, 0.01, 0.05, 0.1, 0.2),
    "step_reward": (0, 0, 0, -0.01),  # Ties are commonest where steps are free.
    "legend": (
        {"T": {"reward": -1}},
        {"T": {"reward": -1, "send_to": "S"}},
        {"T": {"reward": -10, "terminated": True}},
        {"T": {"reward": -100, "terminated": True}},
    ),
}


def _seconds_to_solve(seed: int) -> float | None:
    """The processor time, or None if the grid is refused."""
    draw = np.random.default_rng(seed)
    table = windy_grid(seed=seed, **{name: values[draw.integers(len(values))] for name, values in CHOICES.items()})
    began = time.process_time()
    try:
        rl.exact.solve(table)
    except rl.exact.Unsolvable:
        return None
    return time.process_time() - began


def report(bench: Bench) -> None:
    rl.exact.warm_up()
    with ProcessPoolExecutor() as processes:
        times = dict(enumerate(processes.map(_seconds_to_solve, range(bench.grids))))
    solved = {seed: seconds for seed, seconds in times.items() if seconds is not None}
    refused, slowest = sorted(times.keys() - solved.keys()), max(solved, key=solved.__getitem__)
    median, longest = duration(statistics.median(solved.values())), f"{duration(solved[slowest])} (seed {slowest})"
    header = ("Grids", "Seeds refused", "Median", "Slowest")
    print_table("Random windy grids", header, [(len(times), refused or "none", median, longest)])
