"""A long call of the loop is cut into stretches, between which a thread of low priority offers its core to others."""

import subprocess
import sys

import pytest

COUNT_OFFERS = """
import ctypes, os, threading
import llvmlite.binding

offers = []
count_offer = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: offers.append(1) or 0)
llvmlite.binding.add_symbol("sched_yield", ctypes.cast(count_offer, ctypes.c_void_p).value)

import rlengine as rl
from rlengine.learning.giving_way import STEPS_BETWEEN_OFFERS

def take_four_stretches(nicer_by):
    os.nice(nicer_by)
    offers.clear()
    rl.Run("forest").agent.copy().learn(4 * STEPS_BETWEEN_OFFERS)
    print(len(offers))

take_four_stretches(1)
for nicer_by in (0, 1):
    thread = threading.Thread(target=take_four_stretches, args=[nicer_by])
    thread.start()
    thread.join()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a priority for each thread")
def test_only_a_thread_that_is_nicer_than_its_process_gives_way():
    done = subprocess.run([sys.executable, "-c", COUNT_OFFERS], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["0", "0", "3"]
