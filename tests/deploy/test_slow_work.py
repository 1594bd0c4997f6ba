"""Work is sorted by the processor time that it uses. These tests burn or block, and never assert how long it took."""

import asyncio
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property

import pytest

from rholab.errors import Busy, ClientLeft
from rholab.settings import Settings
from rholab.work.callers import CALLER, Caller
from rholab.work.jobs import Job
from rholab.work.workers import QUICK_SECONDS, Workers
from rlengine import Run
from rlengine.pauses import WorkCondition, pause
from tests.support.server import new_session
from tests.support.work import in_a_loop, use_processor

PATIENCE = 60


def start(workers, work, caller=None, browser="a"):
    async def request():
        CALLER.set(caller or Caller("school", browser, may_be_refused=True))
        return await workers.run(work)

    return asyncio.create_task(request())


async def happened(event):
    assert await asyncio.to_thread(event.wait, PATIENCE)


class Endless:
    """Work that turns slow, and then keeps pausing until it is told to finish."""

    def __init__(self):
        self.is_slow, self.may_finish, self.has_ended = (threading.Event() for _ in range(3))

    def __call__(self):
        try:
            use_processor(1.2 * QUICK_SECONDS)
            self.is_slow.set()
            while not self.may_finish.wait(0.005):
                pause()
            return "finished"
        finally:
            self.has_ended.set()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a priority for each thread")
@in_a_loop
async def test_only_slow_stepping_goes_on_at_a_lower_priority():
    def priorities():
        first = os.nice(0)
        use_processor(1.2 * QUICK_SECONDS)
        return first, os.nice(0)

    usual = os.nice(0)
    with closing(Workers(Settings())) as workers:
        assert await start(workers, priorities, Caller(is_stepping=True)) == (usual, min(usual + 5, 19))
        assert await start(workers, priorities) == (usual, usual)


@in_a_loop
async def test_the_event_loop_does_not_go_on_waiting_for_a_job_that_has_halted():
    with ThreadPoolExecutor(1) as thread:
        job, gives_up_at = Job(pause, Caller(), thread), time.monotonic() + PATIENCE
        job.go_on(0, blocking_for=PATIENCE)
        has_given_up = time.monotonic() >= gives_up_at
        await job.halted.wait()
        had_finished = job.is_done
        await job.stop()
    assert not has_given_up
    assert not had_finished


@in_a_loop
async def test_slow_work_waits_for_a_place_while_quick_work_passes():
    first, second = Endless(), Endless()
    with closing(Workers(Settings(heavy_threads=1))) as workers:
        requests = [start(workers, first)]
        await happened(first.is_slow)
        caller = Caller("school", "b")
        requests.append(start(workers, second, caller))
        while caller.seconds_used < QUICK_SECONDS:
            await asyncio.sleep(0.005)
        assert await start(workers, lambda: "quick") == "quick"
        assert not second.is_slow.is_set()
        first.may_finish.set()
        second.may_finish.set()
        assert await asyncio.gather(*requests) == ["finished", "finished"]


@in_a_loop
async def test_many_quick_pieces_of_one_request_add_up_to_slow_work():
    holder = Endless()
    with closing(Workers(Settings(heavy_threads=1, max_wait_seconds=0.05))) as workers:
        holding = start(workers, holder)
        await happened(holder.is_slow)
        download = Caller("home", may_be_refused=True)
        await start(workers, lambda: use_processor(0.6 * QUICK_SECONDS), download)
        with pytest.raises(Busy):
            await start(workers, lambda: use_processor(0.6 * QUICK_SECONDS), download)
        holder.may_finish.set()
        await holding


@in_a_loop
async def test_work_that_cannot_pause_lets_other_work_in():
    released = threading.Event()
    with closing(Workers(Settings())) as workers:
        stuck = [start(workers, lambda: released.wait(PATIENCE), browser=browser) for browser in "aaaaaabbcc"]
        for browser in "bd":
            assert await start(workers, lambda: "quick", browser=browser) == "quick"
        flooder = start(workers, released.is_set, browser="a")
        await asyncio.sleep(3 * QUICK_SECONDS)
        released.set()
        assert all(await asyncio.gather(*stuck, flooder))


@in_a_loop
async def test_work_that_waits_for_other_work_leaves_it_the_only_place():
    condition, answers, is_waiting = WorkCondition(), [], threading.Event()

    def wait_for_answer():
        use_processor(1.2 * QUICK_SECONDS)
        with condition:
            is_waiting.set()
            return condition.wait_for(lambda: answers, PATIENCE)

    def answer():
        use_processor(1.2 * QUICK_SECONDS)
        with condition:
            answers.append(42)
            condition.notify_all()

    with closing(Workers(Settings(heavy_threads=1))) as workers:
        waiter = start(workers, wait_for_answer)
        await happened(is_waiting)
        await start(workers, answer)
        assert await waiter == [42]


@in_a_loop
async def test_a_slow_property_of_one_object_does_not_hold_up_that_of_another():
    class Solved:
        def __init__(self, work):
            self._work = work

        @cached_property
        def answer(self):
            return self._work()

    endless = Endless()
    with closing(Workers(Settings())) as workers:
        slow = start(workers, lambda: Solved(endless).answer)
        await happened(endless.is_slow)
        quick = start(workers, lambda: Solved(lambda: "quick").answer, browser="b")
        done, _ = await asyncio.wait([quick], timeout=PATIENCE)
        endless.may_finish.set()
        assert (done, await slow) == ({quick}, "finished")


@in_a_loop
async def test_work_has_ended_by_the_time_that_its_caller_hears_it_was_stopped():
    left, cancelled, caller = Endless(), Endless(), Caller()
    with closing(Workers(Settings())) as workers:
        requests = start(workers, left, caller), start(workers, cancelled)
        for work in (left, cancelled):
            await happened(work.is_slow)
        caller.has_left = True
        with pytest.raises(ClientLeft):
            await requests[0]
        assert (left.has_ended.is_set(), cancelled.has_ended.is_set()) == (True, False)
        requests[1].cancel()
        with pytest.raises(asyncio.CancelledError):
            await requests[1]
        assert cancelled.has_ended.is_set()


@pytest.mark.parametrize(
    ("path", "media_type", "body"),
    [
        ("/api/sessions/{}/steps", "application/json", '{"count": 1000000000000}'),
        ("/sessions/{}/steps", "application/x-www-form-urlencoded", "count=1000000000000"),
    ],
    ids=["REST", "page"],
)
def test_steps_whose_client_has_left_stop_and_are_undone(start_server, path, media_type, body):
    server = start_server(max_steps=10**12, max_wait_seconds=0.2)
    key = new_session(server.api, "access-control", steps=100)["id"]
    head = f"POST {path.format(key)} HTTP/1.1\r\nhost: localhost\r\ncontent-type: {media_type}\r\n"

    def wait_for_status(status):
        deadline = time.monotonic() + PATIENCE
        while (reply := server.api.get(f"/api/sessions/{key}")).status_code != status:
            assert time.monotonic() < deadline
        return reply.json()

    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
        wait_for_status(429)  # The steps have the session, and would keep it for hours.
    assert wait_for_status(200)["step"] == 100
    stepped = server.api.post(f"/api/sessions/{key}/steps", json={"count": 100}).json()
    assert stepped["rho"] == Run("access-control").step(200).rho
    assert "Traceback" not in server.log.read_text()
    assert "ERROR" not in server.log.read_text()
