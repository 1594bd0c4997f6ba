import numba
import pytest
from numba.core import event

from rlengine.compiling_notice import _CompilingNotice


def compile_one(module, cache):
    def answer():
        return 42

    answer.__module__ = module
    dispatcher = numba.njit(cache=cache)(answer)
    with event.trigger_event("numba:compile", data={"dispatcher": dispatcher}):
        pass


@pytest.mark.parametrize(
    ("module", "cache", "lines"),
    [
        ("rlengine.learning.loop", True, 1),
        ("rlengine.learning.draws", False, 0),
        ("their_code", True, 0),
        (None, False, 0),
    ],
)
def test_only_compiling_that_is_kept_for_the_engine_is_explained_and_only_once(
    monkeypatch, caplog, module, cache, lines
):
    monkeypatch.setitem(event._registered, "numba:compile", [_CompilingNotice()])
    compile_one(module, cache)
    compile_one(module, cache)
    assert caplog.text.count("a minute or two") == lines
