"""Finds Plait's C library, and turns its statuses into exceptions."""

import ctypes
import functools
import os
from pathlib import Path


class PlaitError(RuntimeError):
    """A failure that the C library reported. ``code`` is its ``plait_code``."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def path() -> Path:
    """The library that came with this package, or the one that PLAIT_LIBRARY names."""
    found = Path(os.environ.get("PLAIT_LIBRARY") or Path(__file__).with_name("libplait.so"))
    if not found.is_file():
        raise FileNotFoundError(
            f"Plait's library is not at {found}. Install the package with pip, "
            "or set PLAIT_LIBRARY to a libplait.so that you built."
        )
    return found.absolute()


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(path()))
    library.plait_status_code.argtypes = [ctypes.c_void_p]
    library.plait_status_message.argtypes = [ctypes.c_void_p]
    library.plait_status_message.restype = ctypes.c_char_p
    library.plait_status_free.argtypes = [ctypes.c_void_p]
    library.plait_status_free.restype = None
    return library


def check(status: int | None) -> None:
    """Raises a ``plait_status`` that is a failure, and frees it."""
    if not status:
        return
    library = load()
    message = library.plait_status_message(status).decode(errors="replace")
    code = library.plait_status_code(status)
    library.plait_status_free(status)
    raise PlaitError(code, message)


def call(name: str, *args: object) -> None:
    """Calls a function that returns a ``plait_status``."""
    function = load()[name]
    function.restype = ctypes.c_void_p
    check(function(*args))
