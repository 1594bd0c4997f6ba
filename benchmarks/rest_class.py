"""Students who step through REST, all from one thread.

Real students do not compute on the server's cores. With a thread and `http.client` for each, they would take over half
as much processor time as the server, and both servers in a comparison would mostly be timed waiting for them.
"""

import asyncio
import json
import random
import re
import time

STEPS_A_SECOND = 2
# Every release has these.
PRESETS = ("access-control", "maze", "worked-example", "jobs", "forest", "cliff", "frozen-lake", "waiting-line")
_SUCCESS = re.compile(rb"HTTP/1.1 20[01] .*content-length: (\d+)", re.DOTALL)


async def reply_times(port: int, students: int, seconds: float, *, together: bool) -> list[float]:
    """Each student makes a session and steps it, at an instant of its own or all `together`. Returns milliseconds."""
    milliseconds: list[float] = []
    start, period = time.perf_counter(), 1 / STEPS_A_SECOND

    async def student(number: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def post(path: str, body: str) -> bytes:
            headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            began = time.perf_counter()
            writer.write(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            if not (success := _SUCCESS.match(head := await reader.readuntil(b"\r\n\r\n"))):
                raise RuntimeError(f"{path}: {head!r}")
            reply = await reader.readexactly(int(success[1]))
            milliseconds.append(1000 * (time.perf_counter() - began))
            return reply

        spec = json.dumps({"task": PRESETS[number % len(PRESETS)], "seed": number})
        path = f"/api/sessions/{json.loads(await post('/api/sessions', spec))['id']}/steps"
        first = start + (period if together else random.uniform(0, period))
        for step in range(round(seconds * STEPS_A_SECOND)):
            await asyncio.sleep(first + step * period - time.perf_counter())
            await post(path, '{"count": 1}')
        writer.close()

    await asyncio.gather(*map(student, range(students)))
    return milliseconds
