"""A Plait group as Python sees it: its life, and the launch of operations on it."""

import atexit
import ctypes
import threading
from collections.abc import Sequence
from typing import Any

from plait.torch import _native, _signals
from plait.torch._buffers import Buffers
from plait.torch._work import Flight, Waiters, Work

# A function of _native, and its arguments between the group and the mode.
Call = tuple[Any, ...]


class Connection:
    def __init__(self, options: Any, world: "Connection | None") -> None:
        """`options` are torch's. With a `world`, the group is a subgroup of that."""
        _signals.refuse_in_handler()
        _signals.interrupt_waits()
        self._store: _native.Store = world._store if world else _native.wrap_store(options.store)
        self._handle: int | None = None
        _signals.call_apart(lambda: self._form(options, world))

        self._waiters = Waiters()
        self._done = Work((), self._waiters)
        self._lock = threading.Lock()
        self._flights: list[Flight] = []  # their memory must last, whatever becomes of the Work
        self._coalesced: list[Flight] | None = None
        atexit.register(self._close_at_exit)

    def _form(self, options: Any, world: "Connection | None") -> None:
        made = ctypes.c_void_p()
        name, timeout = options.group_id.encode(), options.timeout.total_seconds()
        if world:
            ranks = (ctypes.c_int * options.group_size)(*options.global_ranks_in_group)
            status = _native.subgroup_create(
                world._open_handle(), name, ranks, len(ranks), timeout, ctypes.byref(made)
            )
        else:
            settings = _native.GroupOptions(
                struct_size=ctypes.sizeof(_native.GroupOptions),
                rank=options.group_rank,
                size=options.group_size,
                id=name,
                store=ctypes.pointer(self._store),
                timeout=timeout,
            )
            status = _native.group_create(settings, ctypes.byref(made))
        _native.check(status)
        self._handle = made.value

    def _open_handle(self) -> int:
        _signals.refuse_in_handler()
        if self._handle is None:
            raise RuntimeError("plait: the process group has been destroyed")
        return self._handle

    def run_now(self, call: Call) -> Work:
        """Blocks. The caller keeps the memory alive."""
        if status := call[0](self._open_handle(), *call[1:], _native.BLOCKING, None):
            _native.check_wait(status)
        if self._flights:
            self._forget_landed()
        return self._done

    def run(self, calls: Sequence[Call], buffers: Buffers, *, is_async: bool) -> Work:
        """Several calls launch together."""
        if len(calls) == 1 and not is_async:
            self.run_now(calls[0])
            buffers.deliver()
            return self._done

        flight = self._launch(calls, buffers)
        if self._coalesced is not None:
            self._coalesced.append(flight)
        if not is_async:
            flight.wait(None)
        return Work((flight,), self._waiters)

    def _launch(self, calls: Sequence[Call], buffers: Buffers) -> Flight:
        handle, task = self._open_handle(), ctypes.c_void_p()
        tasks: list[int] = []
        flight = Flight(tasks, buffers, is_receive=any(call[0] is _native.recv for call in calls))
        _native.group_start()
        try:
            for function, *arguments in calls:
                _native.check(
                    function(handle, *arguments, _native.ASYNCHRONOUS, ctypes.byref(task))
                )
                tasks.append(task.value or 0)
        finally:  # those before a refused call launch all the same
            status = _native.group_end()
            self._forget_landed()
            with self._lock:
                self._flights.append(flight)
            _native.check(status)
        return flight

    def _forget_landed(self) -> None:
        with self._lock:
            self._flights = [flight for flight in self._flights if not flight.poll()]

    def start_coalescing(self) -> None:
        self._coalesced = []

    def end_coalescing(self) -> Work:
        flights, self._coalesced = self._coalesced, None
        return Work(flights or (), self._waiters)

    def abort(self, reason: str) -> None:
        if not _signals.put_off_in_handler(lambda: self.abort(reason)):
            _native.group_abort(self._handle, reason.encode())

    def close(self) -> None:
        """Waits for what is under way, except that an open receive might wait for ever."""
        if _signals.put_off_in_handler(self.close):
            return
        atexit.unregister(self._close_at_exit)
        if any(flight.is_receive and not flight.poll() for flight in self._flights):
            self.abort("it was destroyed with a receive still open")
        handle, self._handle = self._handle, None
        _native.group_destroy(handle)
        self._forget_landed()
        self._waiters.close()
        _signals.finish_interruption()

    def _close_at_exit(self) -> None:
        if not all(flight.poll() for flight in self._flights):
            self.abort("its process is exiting")
        self.close()
