"""The ways to JAX's private names. Each fails with an error that says which one is missing."""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import jax

from plait import __version__

PLATFORM = "plait"
TESTED_JAX = "0.10.2"


class UnsupportedJaxError(RuntimeError):
    """The installed JAX lacks something that Plait relies on."""


def private_module(module: str) -> Any:
    try:
        return importlib.import_module(f"jax._src.{module}")
    except ImportError as error:
        raise _unsupported(f"jax._src.{module}") from error


def private(module: str, name: str) -> Any:
    try:
        return getattr(private_module(module), name)
    except AttributeError as error:
        raise _unsupported(f"jax._src.{module}.{name}") from error


def private_of(owner: object, name: str) -> Any:
    if not hasattr(owner, name):
        raise _unsupported(name)
    return getattr(owner, name)


def _unsupported(missing: str) -> UnsupportedJaxError:
    return UnsupportedJaxError(
        f"Plait {__version__} cannot work with JAX {jax.__version__}, which has no {missing}. "
        f"Install jax=={TESTED_JAX}, or a newer Plait."
    )


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a function with ``wrapper``, which gets the original as its first argument."""
    original = private_of(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


class StandIn:
    """An object, but for some attributes. Changing the real one would upset its other users."""

    def __init__(self, real: object, **changes: Any) -> None:
        self._real = real
        vars(self).update(changes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def rules_for(platform: str) -> Any:
    return private("interpreters.mlir", "_platform_specific_lowerings")[platform]


def borrow_rule(platform: str, module: str, name: str, **changes: Any) -> None:
    primitive = private(module, f"{name}_p")
    if primitive not in rules_for(platform):
        raise _unsupported(f"{platform} rule for {name}")
    rules_for(PLATFORM)[primitive] = dataclasses.replace(rules_for(platform)[primitive], **changes)
