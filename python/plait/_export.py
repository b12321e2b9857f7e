"""Writes a JAX function as a saved executable."""

import ctypes
import os
from collections.abc import Callable, Collection, Iterator
from typing import Any

from plait import _library


class ExportError(ValueError):
    """The function needs something that a file cannot carry."""


def export(
    function: Callable[..., Any],
    path: str | os.PathLike[str],
    *args: Any,
    handlers: Collection[str] = (),
) -> None:
    """Saves ``function``, compiled for ``args``, to run from C or with the ``plait`` command.

    ``function`` may be jitted, with shardings, donations and static arguments. ``args`` need only
    shapes and types. The file's parameters are the leaves of those that are not static, and its
    results are the leaves of what the function returns, both in the order of ``jax.tree.leaves``.
    Arrays that the function closes over go into the file.

    ``handlers`` names the FFI handlers that the program that opens the file will register. Any
    other handler, and any Python callback, raises ``ExportError``, and nothing is written.
    """
    # Here, so that a user of the torch back end does not import JAX.
    from plait._jax.saving import lower_for_export

    program, callbacks = lower_for_export(function, args)
    lacking = [f"the Python callback {name}" for name in callbacks]
    if lacking:
        raise _cannot_carry(lacking, "")

    executable = ctypes.c_void_p()
    size = ctypes.c_size_t(len(program))
    _library.call("plait_compile", None, program, size, None, ctypes.byref(executable))
    try:
        needed = dict(_custom_calls(executable))
        lacking = [f"the handler {name}{at}" for name, at in needed.items() if name not in handlers]
        if lacking:
            advice = f" If whoever opens it registers them, pass handlers={[*needed]}."
            raise _cannot_carry(lacking, advice)
        _library.call("plait_executable_save", executable, os.fsencode(path), None)
    finally:
        _library.load().plait_executable_destroy(executable)


def _cannot_carry(things: list[str], advice: str) -> ExportError:
    return ExportError(f"a saved executable cannot carry {', or '.join(things)}.{advice}")


class _Thunk(ctypes.Structure):
    _fields_ = [
        ("kind", ctypes.c_char_p),
        ("details", ctypes.c_char_p),
        ("source", ctypes.c_char_p),
        ("depth", ctypes.c_int),
        ("cost", ctypes.c_double * 3),
        ("live_bytes", ctypes.c_size_t),
    ]


class _Analysis(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("text", ctypes.c_char_p),
        ("cost", ctypes.c_double * 3),
        ("thunk_count", ctypes.c_size_t),
        ("block_count", ctypes.c_size_t),
        ("thunks", ctypes.POINTER(_Thunk)),
    ]


def _custom_calls(executable: ctypes.c_void_p) -> Iterator[tuple[str, str]]:
    """The target of each, and " at model.py:41" if that is known."""
    analysis = _Analysis(ctypes.sizeof(_Analysis))
    _library.call("plait_executable_analyze", executable, ctypes.byref(analysis))
    for thunk in analysis.thunks[: analysis.thunk_count]:
        if thunk.kind == b"custom_call" and thunk.details != b"dce_sink":  # which is built in
            yield thunk.details.decode(), f" at {os.fsdecode(thunk.source)}" if thunk.source else ""
