"""Time, processor time, peak memory, and the tables that report them."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.support.server import Server

RHOLAB = Path(sys.executable).with_name("rholab")


@dataclass(frozen=True)
class Bench:
    server: Server
    folder: Path
    tasks: list[str]
    play_seconds: int
    grids: int
    other_python: Path | None

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        """A request that must succeed. A page's redirect counts."""
        reply = self.server.api.request(method, path, **arguments)
        if reply.is_error:
            raise RuntimeError(f"{method} {path}: {reply.status_code} {reply.text[:300]}")
        return reply

    def await_job(self, path: str) -> None:
        """Wait for the experiment or the search at this path."""
        while (state := self.call("GET", path).json())["status"] in ("queued", "running"):
            # Asking a hundred times a second would take a tenth of a core from the work.
            time.sleep(max((state.get("seconds_left") or 0) / 4, 0.01))
        if state["status"] != "done":
            raise RuntimeError(f"{path} is {state['status']}")

    def await_experiment(self, key: str) -> None:
        self.await_job(f"/api/experiments/{key}")


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return (
            f"{duration(self.seconds)} (processor {duration(self.processor_seconds)}), {self.peak_bytes / 1e6:.0f} MB"
        )


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.{3 if seconds >= 1e-3 else 2}g} ms"


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds_of(work) for _ in range(repeats))


def _resident(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(encoding="utf-8"))
    return int(found[1]) * 1024 if found else 0


def _processor_seconds(pid: int) -> float:
    """Of all of a process's threads, and of its children that have ended. It counts in hundredths."""
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def cost_in(pid: int, work: Callable[[], object], repeats: int = 1) -> Cost:
    """With how far that process's resident memory rose above what it held before. Linux only."""
    Path(f"/proc/{pid}/clear_refs").write_text("5", encoding="utf-8")  # Resets the high-water mark.
    held, used = _resident(pid, "VmRSS"), _processor_seconds(pid)
    seconds = median_seconds(work, repeats)
    return Cost(seconds, (_processor_seconds(pid) - used) / repeats, max(_resident(pid, "VmHWM") - held, 0))


def cost_of_command(*arguments: str | Path) -> Cost:
    """With the whole process's peak, the interpreter included."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([RHOLAB, *arguments], stdout=subprocess.DEVNULL) as process:
        # The exit status's own figure would include what this process held when it started the other.
        while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            peak = max(peak, _resident(process.pid, "VmHWM"))
            time.sleep(0.005)
        used = _processor_seconds(process.pid)
    if process.returncode not in ((0, 1, 3) if arguments[0] == "check" else (0,)):  # Its status is its verdict.
        raise RuntimeError(f"rholab {arguments} ended with status {process.returncode}")
    return Cost(time.perf_counter() - began, used, peak)


def verdict(holds: bool) -> str:
    return "yes" if holds else "**no**"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Row by row, as they are measured."""
    print(f"### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
