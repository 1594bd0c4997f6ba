"""A class on one server: `python -m benchmarks.load --seconds 600`.

It starts a server of its own on loopback, with many stored sessions. Students play as the page does, while an
experiment runs, one client keeps asking for 100 million steps, and a visitor opens one old session after another.

With `--against CHECKOUT` it compares instead. This checkout's server and the other's are started in turn, and from the
moment that each answers, the students make their sessions and step through REST, beside the experiment and the heavy
client. They do so spread over each half second, and then all at the same instant.

The exit status is 1 if a target is missed.
"""

import asyncio
import http.client
import itertools
import json
import os
import random
import statistics
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import psutil
import typer

from benchmarks.rest_class import reply_times
from rholab.sessions.session import Session
from rholab.sessions.store import SessionStore
from rholab.settings import Settings
from rholab.storage.database import Database
from rlengine import PRESETS, Run
from tests.support.server import Server

FRAMES_A_SECOND = 2
STEPS_A_FRAME = 100  # What Play asks for at its default speed when frames are this far apart.
VISITS_A_SECOND = 17  # 10,000 sessions in ten minutes.
HEAVY_STEPS = 100_000_000
EXPERIMENT = {"task": "access-control", "learners": [{}], "runs": 100, "steps": 20_000_000}
TARGET_MS = 100
TARGET_GROWTH = 0.1
TARGET_RATIO = 0.5
REPORTS = 10


class Record:
    def __init__(self) -> None:
        self.milliseconds: defaultdict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []
        self.is_over = threading.Event()


class RequestFailed(Exception):
    pass


class Client:
    """One connection, kept open, with its cookie. The standard library's client leaves the server most of the CPU."""

    def __init__(self, port: int, record: Record) -> None:
        self.record, self._headers = record, dict[str, str]()
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def ask(self, kind: str, method: str, path: str, body: str | None = None, **headers: str) -> bytes:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        began = time.perf_counter()
        try:
            self._connection.request(method, path, body, self._headers | named)
            reply = self._connection.getresponse()
            content = reply.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            raise RequestFailed(f"{kind}: {error!r}") from None
        if reply.status >= 300:
            raise RequestFailed(f"{kind}: {reply.status} {content[:200]!r}")
        self.record.milliseconds[kind].append(1000 * (time.perf_counter() - began))
        if cookie := reply.getheader("set-cookie"):
            self._headers["cookie"] = cookie.partition(";")[0]
        return content

    def api(self, kind: str, path: str, body: object = None) -> Any:
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        return json.loads(self.ask(kind, method, f"/api{path}", text, content_type="application/json"))

    def repeat(self, request: Callable[[], object], seconds: float) -> None:
        """One request every `seconds`, and never two in flight."""
        due = time.monotonic() + random.uniform(0, seconds)
        while not self.record.is_over.wait(max(0, due - time.monotonic())):
            try:
                request()
            except RequestFailed as error:
                self.record.errors.append(str(error))
            due = max(due + seconds, time.monotonic())


def student(client: Client, number: int) -> Callable[[], None]:
    preset = list(PRESETS)[number % len(PRESETS)]
    key = client.api("set-up", "/sessions?q=false", {"task": preset, "seed": number})["id"]
    client.ask("set-up", "GET", f"/sessions/{key}")
    headers = {
        "content_type": "application/x-www-form-urlencoded",
        "hx_request": "true",
        "sec_fetch_site": "same-origin",
    }

    def frame() -> None:
        client.ask("frame", "POST", f"/sessions/{key}/steps", f"count={STEPS_A_FRAME}", **headers)

    return lambda: client.repeat(frame, 1 / FRAMES_A_SECOND)


def heavy_user(client: Client) -> Callable[[], None]:
    path = f"/sessions/{client.api('set-up', '/sessions', {'task': 'access-control'})['id']}/steps?q=false"
    return lambda: client.repeat(lambda: client.api("100 million steps", path, {"count": HEAVY_STEPS}), 0)


def experimenter(client: Client) -> Callable[[], None]:
    keys = [client.api("set-up", "/experiments", EXPERIMENT)["id"]]

    def keep_one_running() -> None:
        status = client.api("experiment", f"/experiments/{keys[-1]}?runs=false")["status"]
        if status not in ("queued", "running"):
            keys.append(client.api("experiment", "/experiments", EXPERIMENT)["id"])
        if status == "failed":
            raise RequestFailed("an experiment failed")

    return lambda: client.repeat(keep_one_running, 1)


def visitor(client: Client, keys: list[str]) -> Callable[[], None]:
    following = itertools.cycle(keys)
    return lambda: client.repeat(lambda: client.api("old session", f"/sessions/{next(following)}"), 1 / VISITS_A_SECOND)


def store_sessions(data: Path, count: int) -> list[str]:
    with closing(Database(data)) as database:
        store, keys = SessionStore(database, Settings(max_sessions=count + 1)), []
        for seed, preset in zip(range(count), itertools.cycle(PRESETS)):
            store.add(session := Session(Run(preset, seed=seed).step(100)))
            keys.append(session.id)
    return keys


@contextmanager
def at_work(people: list[Callable[[], None]], record: Record) -> Iterator[None]:
    """Within the block, each of them keeps sending requests from a thread."""
    with ThreadPoolExecutor(len(people) or 1) as threads:
        busy = [threads.submit(person) for person in people]
        try:
            yield
        finally:
            record.is_over.set()
    for each in busy:
        each.result()


def watch(process: psutil.Process, record: Record, seconds: float) -> list[float]:
    """Print a line now and then until the time is up, and return the server's memory at each, in MB."""
    print(f"{'seconds':>8} {'frames/s':>9} {'p95 ms':>8} {'errors':>7} {'memory MB':>10} {'server CPU':>11}")
    memory, seen = [], 0
    process.cpu_percent()
    for number in range(1, REPORTS + 1):
        time.sleep(seconds / REPORTS)
        frames = record.milliseconds["frame"][seen:]
        seen += len(frames)
        memory.append(process.memory_info().rss / 1e6)
        print(
            f"{number * seconds / REPORTS:8.0f} {len(frames) * REPORTS / seconds:9.0f} "
            f"{np.percentile(frames or [np.nan], 95):8.1f} {len(record.errors):7} {memory[-1]:10.0f} "
            f"{process.cpu_percent():10.0f}%",
            flush=True,
        )
    return memory


def report(record: Record, memory: list[float], frames_due: float) -> bool:
    print(f"\n{'milliseconds':<18} {'requests':>9} {'p50':>8} {'p95':>8} {'p99':>8} {'most':>8}")
    for kind, times in record.milliseconds.items():
        percentiles = " ".join(f"{value:8.1f}" for value in np.percentile(times or [np.nan], [50, 95, 99, 100]))
        print(f"{kind:<18} {len(times):9,} {percentiles}")
    for error, count in Counter(record.errors).most_common(5):
        print(f"{count} × {error}")
    frames = record.milliseconds["frame"]
    quick, growth = np.mean(np.array(frames) <= TARGET_MS), memory[-1] / memory[REPORTS // 2 - 1] - 1
    targets = {
        f"no errors: {len(record.errors)}": not record.errors,
        f"95% of frames within {TARGET_MS} ms: {quick:.1%}": quick >= 0.95,
        f"the students kept their pace: {len(frames) / frames_due:.1%}": len(frames) >= 0.95 * frames_due,
        f"memory within {TARGET_GROWTH:.0%} over the second half: {growth:+.1%}": growth <= TARGET_GROWTH,
    }
    print("", *(f"{'met   ' if met else 'MISSED'} {target}" for target, met in targets.items()), sep="\n")
    return all(targets.values())


def background(port: int, record: Record, heavy: int, experiment: bool) -> list[Callable[[], None]]:
    people = [heavy_user(Client(port, record)) for _ in range(heavy)]
    return [*people, experimenter(Client(port, record))] if experiment else people


def play(seconds: float, students: int, stored: int, heavy: int, experiment: bool) -> bool:
    print(f"{students} students, {stored:,} stored sessions, {os.cpu_count()} cores", flush=True)
    record = Record()
    with tempfile.TemporaryDirectory() as folder:
        old = store_sessions(Path(folder, "data"), stored)
        with Server(Path(folder, "data")) as server:
            people = [student(Client(server.port, record), number) for number in range(students)]
            people += [*background(server.port, record, heavy, experiment), visitor(Client(server.port, record), old)]
            with at_work(people, record):
                memory = watch(psutil.Process(server.process.pid), record, seconds)
    return report(record, memory, students * FRAMES_A_SECOND * seconds)


def compare(other: Path, rounds: int, seconds: float, students: int, heavy: int, experiment: bool) -> bool:
    def p95_of(checkout: Path | None, together: bool) -> float:
        """Start a server, print a line on the students' replies, and return their 95th percentile."""
        record, command = Record(), checkout and checkout.absolute() / ".venv/bin/rholab"
        with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data"), command) as server:
            others = background(server.port, record, heavy, experiment)
            with at_work(others, record):
                replies = asyncio.run(reply_times(server.port, students, seconds, together=together))
        if record.errors:
            raise RequestFailed(record.errors[0])
        percentiles = np.percentile(replies, [50, 95, 99, 100])
        figures = " ".join(f"{value:8.1f}" for value in percentiles)
        print(f"{'other' if checkout else 'this':<18} {len(replies):9,} {figures}", flush=True)
        return float(percentiles[1])

    ratios = []
    for title, together in (("spread out", False), ("all at once", True)):
        print(f"{title + ', ms':<18} {'requests':>9} {'p50':>8} {'p95':>8} {'p99':>8} {'most':>8}")
        ratios.append(statistics.median(p95_of(None, together) / p95_of(other, together) for _ in range(rounds)))
        outcome = "met   " if ratios[-1] <= TARGET_RATIO else "MISSED"
        print(f"{outcome} p95 within {TARGET_RATIO} of the other's, in the median round: {ratios[-1]:.2f}\n")
    return max(ratios) <= TARGET_RATIO


def main(
    seconds: Annotated[
        float | None, typer.Option(min=1, help="How long the students play. Default: 600, or 15 in each round.")
    ] = None,
    students: Annotated[int, typer.Option(min=1)] = 100,
    stored: Annotated[int, typer.Option(min=1, help="Sessions stored beforehand, unless comparing.")] = 10_000,
    heavy: Annotated[int, typer.Option(min=0, help="Requests for 100 million steps in flight.")] = 1,
    experiment: bool = True,
    against: Annotated[Path | None, typer.Option(help="Compare with this checkout, which has its own .venv.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How often to compare.")] = 3,
) -> None:
    if against:
        is_met = compare(against, rounds, seconds or 15, students, heavy, experiment)
    else:
        is_met = play(seconds or 600, students, stored, heavy, experiment)
    raise typer.Exit(0 if is_met else 1)


if __name__ == "__main__":
    typer.run(main)
