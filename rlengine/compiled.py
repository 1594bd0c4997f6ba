"""How the engine compiles its loops with numba, and the types that compiled code shares with Python."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from rlengine.compiling_notice import explain_compiling

explain_compiling()

P = ParamSpec("P")
R = TypeVar("R")

_njit: Any = numba.njit  # Its stubs lack `_nrt`, the option that turns reference counting on or off.
_jitable: Any = register_jitable  # It builds no entry from Python, which would take most of the time to compile.


def compiled_sources() -> dict[Path, bytes]:
    """The files that import this one, this one, and `arrays.py`. Compiled code may read names from these alone."""
    here = Path(__file__)
    sources = {path: path.read_bytes() for path in sorted(here.parent.rglob("*.py"))}
    return {
        path: source
        for path, source in sources.items()
        if b"from rlengine.compiled import" in source or path in (here, here.with_name("arrays.py"))
    }


_FINGERPRINT = hashlib.sha256(b"".join(compiled_sources().values())).hexdigest()


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, cache on disk and release the GIL. Never fastmath: results are a storage format."""
    dispatcher = _njit(cache=True, nogil=True, error_model="numpy", _nrt=True)(function)
    # Numba notices a change to the function's own file, but not to the files of what it calls.
    dispatcher._cache._cache_file._version += _FINGERPRINT
    return cast(Callable[P, R], dispatcher)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """For a stage of a hot loop: calling it costs nothing.

    It cannot make or return an array, because it counts no references, which would take longer than its work.
    """
    return cast(Callable[P, R], _jitable(error_model="numpy", forceinline=True, _nrt=False)(function))


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Like `inlined`, for a stage that is long or that few learners use. It is compiled once, and not at each call."""
    return cast(Callable[P, R], _jitable(error_model="numpy", _nrt=False)(function))


def with_fixed_types(function: Callable[P, R]) -> Callable[P, R]:
    """A compiled function, for a caller whose arguments have the same types each time.

    Numba otherwise looks the types up in each call, which for named tuples takes as long as 500 steps.
    """
    entry_points: list[Callable[..., R]] = []

    def call(*arguments: Any) -> R:
        if not entry_points:
            entry_points.append(cast(Any, function).compile(tuple(map(numba.typeof, arguments))))
        return entry_points[0](*arguments)

    return cast(Callable[P, R], call)


Int32: TypeAlias = Annotated[int, np.int32]
UInt8: TypeAlias = Annotated[int, np.uint8]
UInt32: TypeAlias = Annotated[int, np.uint32]


def dtype_of(*layouts: type) -> np.dtype[np.void]:
    """A structured dtype with the annotated fields of these classes, the widest first so that none needs padding."""
    fields = {
        name: np.dtype(getattr(hint, "__metadata__", [hint])[0])
        for layout in layouts
        for name, hint in get_type_hints(layout, include_extras=True).items()
    }
    return np.dtype(sorted(fields.items(), key=lambda field: -field[1].itemsize), align=True)


unsigned = cast(Callable[[int], int], np.uint64)
"""`array[unsigned(index)]`, in compiled code, leaves out numba's check for an index that counts from the end."""

signed = cast(Callable[[Any], int], np.int64)
"""Numba makes a float of a variable that is signed in one branch and unsigned in another."""


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        items = context.make_array(array)(context, builder, arguments[0]).data
        address, flag = builder.bitcast(builder.gep(items, [arguments[1]]), cgutils.voidptr_t), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        # For reading, to be kept close, and data rather than code.
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, [address, flag(0), flag(3), flag(1)])

    return numba.void(array, numba.uint64), generate


prefetch = cast(Callable[[Any, Any], None], intrinsic(_prefetch))
"""`prefetch(array, index)`, in compiled code: start loading an item. An index that is too large does no harm."""


def _call_address(_: Any, address: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = (
            context.make_array(kind)(context, builder, arguments[place]) for place, kind in ((1, first), (2, second))
        )
        pointers = [builder.bitcast(array.data, cgutils.voidptr_t) for array in arrays]
        shape = ir.FunctionType(ir.DoubleType(), [cgutils.voidptr_t] * 2)
        return builder.call(builder.inttoptr(arguments[0], shape.as_pointer()), pointers)

    return numba.float64(numba.int64, first, second), generate


call_address = cast(Callable[[int, Any, Any], float], intrinsic(_call_address))
"""`call_address(address, first, second)`, in compiled code: call a C function with two arrays' data, for a float."""
