"""What torch gets back from an operation."""

import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import torch
import torch.distributed as dist

from plait.torch import _native, _signals
from plait.torch._buffers import Buffers


class Waiters:
    """Threads that complete futures: one for each, since a future's callback may await another."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads: list[threading.Thread] = []

    def run(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if not self._idle.acquire(blocking=False):
            thread = threading.Thread(target=self._serve, name="plait-future", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # and with it the tensors
            self._idle.release()

    def close(self) -> None:
        threads, self._threads = self._threads, []
        for _ in threads:
            self._jobs.put(None)
        for thread in threads:
            if thread is not threading.current_thread():
                thread.join()


class Flight:
    """Tasks under way, and their memory. Whoever first sees them done lands the results."""

    def __init__(self, tasks: list[int], buffers: Buffers, *, is_receive: bool) -> None:
        self.results = buffers.results
        self.is_receive = is_receive
        self.error: Exception | None = None
        self._tasks = tasks
        self._buffers: Buffers | None = buffers
        self._lock = threading.Lock()

    def __del__(self, release: Callable[[int], None] = _native.task_release) -> None:
        for task in self._tasks:
            release(task)

    def poll(self) -> bool:
        """Whether it has landed, which it does now if it can."""
        if not all(map(_native.task_is_done, self._tasks)):
            return False
        with self._lock:
            if self._buffers:
                try:
                    for task in self._tasks:
                        _native.check(_native.task_wait(task, 0))
                    self._buffers.deliver()
                except Exception as error:
                    self.error = error
                self._buffers = None
        return True

    def wait(self, deadline: float | None) -> None:
        _signals.refuse_in_handler()
        for task in self._tasks:
            seconds = -1 if deadline is None else max(deadline - time.monotonic(), 0)
            _native.check_wait(_native.task_wait(task, seconds))
        self.poll()
        if self.error:
            raise self.error


class Work(dist.Work):  # type: ignore[misc]
    def __init__(self, flights: Sequence[Flight], waiters: Waiters) -> None:
        super().__init__()
        self._flights = flights
        self._waiters = waiters

    def is_completed(self) -> bool:
        return all(flight.poll() for flight in self._flights)

    def exception(self) -> Exception | None:
        return next((f.error for f in self._flights if f.poll() and f.error), None)

    def is_success(self) -> bool:
        return self.exception() is None

    def wait(self, timeout: timedelta | None = None) -> bool:
        """A timeout of zero is none, as everywhere in torch. One that expires cancels nothing."""
        deadline = time.monotonic() + timeout.total_seconds() if timeout else None
        for flight in self._flights:
            flight.wait(deadline)
        return True

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return [tensor for flight in self._flights for tensor in flight.results]

    def get_future(self) -> "torch.futures.Future[list[torch.Tensor]]":
        # Only a callback's exception reaches C++ as an error; one that is set crashes DDP.
        ended: torch.futures.Future[None] = torch.futures.Future()
        future = ended.then(lambda _: self.result())
        if self.is_completed():
            ended.set_result(None)
        else:
            self._waiters.run(functools.partial(self._complete, ended))
        return future

    def _complete(self, ended: "torch.futures.Future[None]") -> None:
        for flight in self._flights:
            with contextlib.suppress(Exception):  # result() raises it again
                flight.wait(None)
        ended.set_result(None)
