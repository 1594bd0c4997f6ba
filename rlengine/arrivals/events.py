"""An event simulation of a pool on given arrivals. It uses nothing of the model's table, so it can test the model."""

import heapq

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.compiled import compiled

ARRIVING, IN_SERVICE, WAITING = range(3)
"""The rows of `codes`. What a policy sees is summed into one key: a code for each job, by its place and its class."""


@compiled
def waits(
    time: Floats,
    job_class: Ints,
    service_time: Floats,
    draws: Floats,
    servers: int,
    places: int,
    codes: Ints,
    keys: Ints,
    admits: Floats,
) -> Floats:
    """Return how long each job waits for a server, or NaN if it is turned away. The pool starts empty.

    The policy admits with the probability `admits` that goes with one of the sorted `keys`; `draws` are uniform, one
    for each job. A freed server takes the job that has waited longest in the first class that has one. A job that ends
    just as another arrives has left by then.
    """
    count = len(time)
    wait = np.full(count, np.nan)
    in_service = [(0.0, 0) for _ in range(0)]  # Heaps of (end, job) and of (class, job). Numba infers their types.
    waiting = [(0, 0) for _ in range(0)]
    key = 0
    for arrival in range(count + 1):
        now = time[arrival] if arrival < count else np.inf
        while in_service and in_service[0][0] <= now:
            freed_at, done = heapq.heappop(in_service)
            key -= codes[IN_SERVICE, job_class[done]]
            if waiting:
                its_class, job = heapq.heappop(waiting)
                wait[job] = freed_at - time[job]
                heapq.heappush(in_service, (freed_at + service_time[job], job))
                key += codes[IN_SERVICE, its_class] - codes[WAITING, its_class]

        if arrival == count or len(in_service) + len(waiting) == servers + places:
            continue
        its_class = job_class[arrival]
        if draws[arrival] >= admits[np.searchsorted(keys, key + codes[ARRIVING, its_class])]:
            continue
        if len(in_service) < servers:
            wait[arrival] = 0.0
            heapq.heappush(in_service, (now + service_time[arrival], arrival))
            key += codes[IN_SERVICE, its_class]
        else:
            heapq.heappush(waiting, (its_class, arrival))
            key += codes[WAITING, its_class]
    return wait
