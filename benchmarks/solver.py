"""The solver in the library: beside Storm and mdpsolver for the best gain, and beside QuantEcon under a discount."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from quantecon.markov import DiscreteDP
from scipy.sparse import csr_array, csr_matrix

import rlengine as rl
from benchmarks.gain_tasks import FAMILIES
from benchmarks.measuring import Bench, duration, median_seconds, print_table, verdict
from benchmarks.shapes import open_grid
from benchmarks.yardsticks.gain_solvers import mdp_solver, storm
from rlengine.tasks.table import Table

GAMMA, ACCURACY = 0.99, 1e-8
METHODS = ("policy_iteration", "modified_policy_iteration", "value_iteration")
_MOST_DENSE = 200
_PATIENCE_SECONDS, _REPEATS = 4, 3
_PEER_ACCURACY = 1e-5


def _as_quantecon(table: Table) -> Callable[[], DiscreteDP]:
    """One more state, which pays nothing for ever, stands for the end of an episode."""
    end, pairs = len(table.states), table.pair_count
    places = (np.r_[table.row_pair, pairs], np.r_[np.where(table.terminated, end, table.next_state), end])
    moves = csr_array((np.r_[table.probability, 1], places), shape=(pairs + 1, end + 1))
    rewards = np.r_[np.bincount(table.row_pair, table.probability * table.reward), 0]
    form = moves.toarray() if end <= _MOST_DENSE else csr_matrix(moves)
    return partial(DiscreteDP, rewards, form, GAMMA, np.r_[table.pair_state, end], np.r_[table.pair_action, 0])


def _solve(table: Table, gamma: float | None) -> rl.exact.Solution:
    return rl.exact.solve(replace(table), gamma)  # A copy, so that nothing is cached.


def _beside_quantecon(name: str, table: Table, repeats: int) -> Iterator[tuple[str, ...]]:
    """Each library turns its input into its own form once. That is timed for both, and then for neither."""
    set_up, values = _as_quantecon(table), _solve(table, GAMMA).values
    problem = set_up()

    def solved(method: str, anew: bool) -> Any:
        # Policy iteration can go round among ties for ever, so it keeps its default bound.
        options = {} if method == "policy_iteration" else {"max_iter": 100_000}
        return (set_up() if anew else problem).solve(method, epsilon=ACCURACY, **options).v[:-1]

    allowed = ACCURACY * max(1, np.abs(values).max())
    accurate = [method for method in METHODS if np.abs(solved(method, False) - values).max() <= allowed]
    for anew, solve in ((True, _solve), (False, rl.exact.solve)):
        times = {method: median_seconds(partial(solved, method, anew), repeats) for method in accurate}
        quickest, own = min(times, key=times.__getitem__), median_seconds(partial(solve, table, GAMMA), repeats)
        ratio, other = times[quickest] / own, f"{duration(times[quickest])}, {quickest}"
        yield name, "counted" if anew else "left out", duration(own), other, f"{ratio:.2f}", verdict(ratio >= 1)


def _timed(solve: Callable[[], float]) -> tuple[float, float]:
    began, gain = time.process_time(), solve()
    return time.process_time() - began, gain


def _time_gain(load: Callable[[Table], Callable[[], float]], table: Table, results: Connection) -> None:
    """Send the processor time and the gain, after loading. The process is ended if solving takes too long."""
    solve = load(table)
    signal.setitimer(signal.ITIMER_PROF, _PATIENCE_SECONDS)
    results.send(_timed(solve))


def _time_peer(load: Callable[[Table], Callable[[], float]], table: Table) -> tuple[float, float] | None:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=_time_gain, args=(load, table, sender))
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"{load.__name__} ended with status {process.exitcode}")
    return receiver.recv() if receiver.poll() else None


def _beside_gain_solvers(name: str, table: Table) -> tuple[str, ...]:
    """The least processor time of each. A peer that takes over a second is run once. Its gain must agree with ours."""
    (own, gain), cells = min(_timed(lambda: _solve(table, None).start_gain) for _ in range(_REPEATS)), []
    for load in (storm, mdp_solver):
        runs = [_time_peer(load, table)]
        while runs[-1] and runs[-1][0] < 1 and len(runs) < _REPEATS:
            runs.append(_time_peer(load, table))
        if not runs[0]:
            cells += [f"over {_PATIENCE_SECONDS} s", f"over {_PATIENCE_SECONDS / own:.0f}"]
            continue
        seconds, found = min(filter(None, runs))
        is_same = abs(found - gain) <= _PEER_ACCURACY * max(1, abs(gain))
        cells += [duration(seconds), f"{seconds / own:.1f}" if is_same else f"**its gain is {found:.6g}**"]
    return name, f"{gain:.8g}", duration(own), *cells


def _gains(grid: Table) -> Iterator[tuple[str, ...]]:
    presets = {name: median_seconds(partial(_solve, rl.load_task(name).table, None), 9) for name in rl.PRESETS}
    slowest = max(presets, key=presets.__getitem__)
    yield f"The slowest preset ({slowest})", duration(presets[slowest]), "20 ms", verdict(presets[slowest] <= 0.02)
    seconds = median_seconds(lambda: _solve(grid, None), 3)
    yield "A slippery 100×100 grid", duration(seconds), "3 s", verdict(seconds <= 3)


def report(_: Bench) -> None:
    rl.exact.warm_up()
    header = ("Task", "Best gain", "rholab", "Storm", "Times as fast", "mdpsolver", "Times as fast")
    print_table("Beside other solvers", header, (_beside_gain_solvers(name, make()) for name, make in FAMILIES.items()))
    grid = rl.load_task(open_grid(100)).table
    small = ((name, rl.load_task(name).table, 101) for name in ("forest", "frozen-lake", "access-control", "windy"))
    rows = (row for case in (("slippery 100×100 grid", grid, 5), *small) for row in _beside_quantecon(*case))
    print_table(f"Solving at γ = {GAMMA}", ("Task", "Set-up", "rholab", "QuantEcon", "Times as fast", "Level"), rows)
    print_table("Solving for the best gain", ("Task", "Time", "Target", "Met"), _gains(grid))
