"""plait/collectives.h, through ctypes."""

import contextlib
import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import torch
import torch.distributed as dist

from plait import _library
from plait.torch import _signals

NOT_FOUND, UNAVAILABLE = 5, 14

_ELEMENT_NUMBERS = {
    "bool": 0,
    "int8": 3,
    "int16": 4,
    "int32": 5,
    "int64": 6,
    "uint8": 9,
    "uint16": 10,
    "uint32": 11,
    "uint64": 12,
    "float16": 13,
    "bfloat16": 14,
    "float32": 15,
    "float64": 16,
    "complex64": 17,
    "complex128": 18,
    "float8_e4m3fn": 22,
    "float8_e4m3fnuz": 23,
    "float8_e5m2": 25,
    "float8_e5m2fnuz": 26,
    "float8_e8m0fnu": 27,
}
ELEMENTS = {getattr(torch, name): number for name, number in _ELEMENT_NUMBERS.items()}

_REDUCTION_NAMES = ["SUM", "PRODUCT", "MIN", "MAX", "AVG", "BAND", "BOR", "BXOR"]
REDUCTIONS = {int(getattr(dist.ReduceOp, name)): n for n, name in enumerate(_REDUCTION_NAMES)}


class Span(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("count", c_int64), ("element", c_int))


class Mode(ctypes.Structure):
    _fields_ = (("sync_op", c_bool), ("use_calc_stream", c_bool), ("calc_stream", c_void_p))


_Set = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_void_p, c_size_t)
_Get = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_void_p, c_size_t, POINTER(c_size_t))
_Remove = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


class Store(ctypes.Structure):
    _fields_ = (("context", c_void_p), ("set", _Set), ("get", _Get), ("remove", _Remove))


class GroupOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("rank", c_int),
        ("size", c_int),
        ("id", c_char_p),
        ("store", POINTER(Store)),
        ("timeout", c_double),
        ("host", c_char_p),
    )


BLOCKING, ASYNCHRONOUS = Mode(sync_op=True), Mode()
NOTHING = Span()

_c = _library.load()


def _declare(name: str, result: Any, *arguments: Any) -> Any:
    function = _c[f"plait_{name}"]
    function.restype, function.argtypes = result, arguments
    return function


def _operation(name: str, *arguments: Any) -> Any:
    return _declare(name, c_void_p, c_void_p, *arguments, Mode, c_void_p)


status_create = _declare("status_create", c_void_p, c_int, c_char_p)
group_create = _declare("group_create", c_void_p, POINTER(GroupOptions), c_void_p)
subgroup_create = _declare(
    "subgroup_create", c_void_p, c_void_p, c_char_p, POINTER(c_int), c_int, c_double, c_void_p
)
group_abort = _declare("group_abort", None, c_void_p, c_char_p)
group_destroy = _declare("group_destroy", None, c_void_p)
group_start = _declare("group_start", None)
group_end = _declare("group_end", c_void_p)
task_is_done = _declare("task_is_done", c_bool, c_void_p)
task_wait = _declare("task_wait", c_void_p, c_void_p, c_double)
task_release = _declare("task_release", None, c_void_p)

barrier = _operation("barrier")
all_reduce = _operation("all_reduce", Span, Span, c_int)
reduce = _operation("reduce", Span, Span, c_int, c_int)
reduce_scatter = _operation("reduce_scatter", Span, Span, c_int)
broadcast = _operation("broadcast", Span, Span, c_int)
scatter = _operation("scatter", Span, Span, c_int)
gather = _operation("gather", Span, Span, c_int)
all_gather = _operation("all_gather", Span, Span, c_int64, c_int64)
all_to_all = _operation("all_to_all", Span, Span, POINTER(c_int64), POINTER(c_int64))
send = _operation("send", Span, c_int64, c_int64, c_int, c_int)
recv = _operation("recv", Span, c_int64, c_int64, c_int, c_int)


def check(status: int | None) -> None:
    """Raises a failure as torch's own kind of error, and frees it."""
    try:
        _library.check(status)
    except _library.PlaitError as error:
        raise dist.DistBackendError(f"plait: {error}") from None


def check_wait(status: int | None) -> None:
    """The same, for a call that a signal handler may have interrupted."""
    try:
        check(status)
    finally:
        _signals.finish_interruption()


def wrap_store(store: dist.Store) -> Store:
    """An exception cannot pass through C, so each callback turns its own into a status."""

    def failure(error: BaseException) -> Any:
        return status_create(UNAVAILABLE, repr(error).encode())

    def set_value(_: int, key: bytes, value: int, size: int) -> Any:
        try:
            store.set(key.decode(), ctypes.string_at(value, size))
        except BaseException as error:
            return failure(error)
        return None

    def get_value(_: int, key: bytes, value: int, capacity: int, size: Any) -> Any:
        try:
            # Unlike get, this does not wait: it answers a missing key with the expected value.
            found = store.compare_set(key.decode(), "?", "?")
        except BaseException as error:
            return failure(error)
        if found == b"?":
            return status_create(NOT_FOUND, key)
        ctypes.memmove(value, found, min(len(found), capacity))
        size[0] = len(found)
        return None

    def remove_key(_: int, key: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # not every store can
            store.delete_key(key.decode())

    return Store(None, _Set(set_value), _Get(get_value), _Remove(remove_key))
