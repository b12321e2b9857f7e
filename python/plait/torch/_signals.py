"""Runs Python's signal handlers while the main thread waits in C, so that Ctrl-C ends the wait.

Such a handler runs in the middle of a call on a group, so it cannot make another. What it raises,
and the groups that it aborts or destroys, are put off until that call has returned.
"""

import ctypes
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor

from plait import _library

_ShouldStop = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)

_raised: list[BaseException] = []
_put_off: list[Callable[[], None]] = []
_is_calling_apart = False


def _listen() -> Generator[bool, object, None]:
    """A handler runs before a function's first line, where nothing could catch its exception.

    A generator resumes inside its ``try``.
    """
    while True:
        try:
            while True:
                yield bool(_raised or _put_off)
        except GeneratorExit:
            return
        except BaseException as error:
            _raised.append(error)


_listener = _listen()
next(_listener)
_ask_listener = _ShouldStop(_listener.send)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _is_in_handler() -> bool:
    is_waiting = _listener.gi_running or _is_calling_apart  # type: ignore[attr-defined]
    return is_waiting and _is_main_thread()


def interrupt_waits() -> None:
    if _is_main_thread():
        _library.load().plait_interrupt_waits_if(_ask_listener, None)


def refuse_in_handler() -> None:
    if _is_in_handler():
        raise RuntimeError("plait: a signal handler cannot communicate while it interrupts a wait")


def put_off_in_handler(action: Callable[[], None]) -> bool:
    """Returns whether it was put off, which also ends the wait."""
    if is_in_handler := _is_in_handler():
        _put_off.append(action)
    return is_in_handler


def finish_interruption() -> None:
    """After a wait: does what a handler has put off, and raises what it has raised."""
    if not (_raised or _put_off) or not _is_main_thread() or _is_in_handler():
        return
    actions, errors = _put_off.copy(), _raised.copy()
    _put_off.clear()
    _raised.clear()
    for action in actions:
        action()
    if errors:
        raise errors[0] from None


def call_apart(wait: Callable[[], None]) -> None:
    """For a wait that calls back into Python, whose callbacks could not catch a handler's
    exception either. It gets a thread of its own, where no handler runs."""
    global _is_calling_apart
    if not _is_main_thread():
        wait()
        return
    is_abandoned = False
    should_stop = _ShouldStop(lambda _: is_abandoned or bool(_put_off))

    def wait_interruptibly() -> None:
        _library.load().plait_interrupt_waits_if(should_stop, None)
        wait()

    try:
        _is_calling_apart = True
        with ThreadPoolExecutor(1, "plait-forming") as thread:
            try:
                thread.submit(wait_interruptibly).result()
            finally:
                is_abandoned = True
    finally:
        _is_calling_apart = False
        finish_interruption()
