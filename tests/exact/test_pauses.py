"""The solver's long loops pause, so that a server can stop them, and pausing changes no answer."""

import numpy as np
import pytest

from rlengine import exact, load_task
from rlengine.exact.solver import batch_gains, gth, sweeps
from rlengine.pauses import pausing
from tests.exact.reference import table_from, walk

QUEUE = load_task({"kind": "queue", "servers": 80, "release": 0.01}).table
FOREST = load_task("forest").table
FOREST_POLICIES = np.array([[True, False] * 3, [False, True] * 3, [True] * 6])


class ClientGone(Exception):
    pass


def leave():
    raise ClientGone


@pytest.mark.parametrize(
    "work",
    [
        lambda: exact.solve(QUEUE).q,
        lambda: exact.solve(QUEUE, 0.99).q,
        lambda: exact.gain(table_from(*walk(150)), {}),
        lambda: exact.start_gains(FOREST, FOREST_POLICIES),
    ],
)
def test_shorter_slices_give_the_same_bits_and_can_be_stopped(work, monkeypatch):
    usual, short = [], []
    with pausing(lambda: usual.append(1)):
        expected = work()
    monkeypatch.setattr(gth, "_SECONDS_PER_PAUSE", 1e-12)
    monkeypatch.setattr(sweeps, "_OPERATIONS_PER_PAUSE", 1)
    monkeypatch.setattr(batch_gains, "_OPERATIONS_PER_PAUSE", 1)
    with pausing(lambda: short.append(1)):
        assert np.array_equal(work(), expected)
    assert len(short) > len(usual) > 0
    with pausing(leave), pytest.raises(ClientGone):
        work()
