"""A moment as bytes, so that a stored run opens without a replay from its start.

The bytes are only a cache. They begin with a stamp of their layout, and those with another stamp are not read.
"""

import hashlib
import io

import numpy as np

from rlengine.learning.cursor import CURSOR
from rlengine.learning.curves import TOTALS, Point
from rlengine.learning.memories import MEMORY_DTYPES, arrays_of, from_arrays
from rlengine.learning.records import JOURNAL_DTYPES, Journal
from rlengine.runs.moment import Moment

_POINT = np.dtype([(name, CURSOR[name]) for name in TOTALS] + [("level", "f8"), ("policy_bytes", "i8")])
_CURVE_DTYPES = (_POINT, np.dtype(np.uint8))
_PACKED = (*MEMORY_DTYPES, *JOURNAL_DTYPES, *_CURVE_DTYPES)

LAYOUT_STAMP = hashlib.sha256(repr([dtype.descr for dtype in _PACKED]).encode()).digest()[:8]


def pack(moment: Moment) -> bytes:
    """The stamp, then arrays in the .npy format. The task and the settings are left to the run's history."""
    packed = io.BytesIO()
    packed.write(LAYOUT_STAMP)
    np.save(packed, np.array([moment.applied, moment.parted_at or 0]))
    for agent in moment.agents:
        points = np.array([(*point[:-1], len(point.packed_policy)) for point in agent.curve], _POINT)
        policies = np.frombuffer(b"".join(point.packed_policy for point in agent.curve), np.uint8)
        for array in (*arrays_of(agent.memory), *agent.journal, points, policies):
            np.save(packed, array.view(np.uint8))
    return packed.getvalue()


def unpack(data: bytes, start: Moment) -> Moment | None:
    """The inverse of `pack`, given the same run's step 0; or None if the layout has changed since.

    It is for the program's own bytes only: nothing else is checked.
    """
    packed = io.BytesIO(data)
    if packed.read(len(LAYOUT_STAMP)) != LAYOUT_STAMP:
        return None
    moment, (applied, parted_at) = start.copy(), np.load(packed).tolist()
    moment.applied, moment.parted_at = applied, parted_at or None
    for agent in moment.agents:
        agent.memory = from_arrays(np.load(packed).view(each) for each in MEMORY_DTYPES)
        agent.journal = Journal._make(np.load(packed).view(each) for each in JOURNAL_DTYPES)
        points, policies = (np.load(packed).view(each) for each in _CURVE_DTYPES)
        policy_bytes = io.BytesIO(policies.tobytes())
        agent.curve = [Point._make([*point[:-1], policy_bytes.read(point[-1])]) for point in points.tolist()]
    return moment
