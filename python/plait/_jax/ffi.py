"""Hands the capsules of ``jax.ffi.register_ffi_target`` and its kin to the C library."""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

from plait import _library
from plait._jax.internals import PLATFORM, private, private_of, wrap

_STAGES = ("instantiate", "prepare", "initialize", "execute")


class _Handler(ctypes.Structure):
    _fields_ = [("struct_size", ctypes.c_size_t), *((stage, ctypes.c_void_p) for stage in _STAGES)]


# Prototypes of our own, since those on ctypes.pythonapi are shared with the whole process.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _pointer(capsule: object) -> ctypes.c_void_p:
    if capsule is None:
        return ctypes.c_void_p()
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"expected a PyCapsule, but got {type(capsule).__name__}")
    return ctypes.c_void_p(_capsule_pointer(capsule, _capsule_name(capsule)))


def _register_handler(name: str, handler: object) -> None:
    """``handler`` is the capsule of the execute stage, or a dictionary of capsules by stage."""
    stages = handler if isinstance(handler, Mapping) else {"execute": handler}
    pointers = (_pointer(stages.get(stage)) for stage in _STAGES)
    filled = _Handler(ctypes.sizeof(_Handler), *pointers)
    _library.call("plait_ffi_register_handler", name.encode(), ctypes.byref(filled))


def _register_type(name: str, registration: object) -> None:
    """``registration`` is the capsule of the type's id, or a dictionary that has its info too."""
    parts = registration if isinstance(registration, Mapping) else {"type_id": registration}
    type_id, type_info = _pointer(parts.get("type_id")), _pointer(parts.get("type_info"))
    _library.call("plait_ffi_register_type", name.encode(), type_id, type_info)


def share_ffi_registrations() -> None:
    """Plait gets what is registered for it or for the CPU, before now or later."""
    client = private("lib", "xla_client")
    typed_api = 1  # the older, untyped custom calls are not supported
    own_targets: set[str] = set()

    def add_target(name: str, handler: object, platform: str, api_version: int, *_: Any) -> None:
        if platform == PLATFORM:
            own_targets.add(name)
        if api_version == typed_api and (platform == PLATFORM or name not in own_targets):
            _register_handler(name, handler)

    def register_target(
        original: Callable[..., None],
        name: str,
        fn: object,
        platform: str = "cpu",
        api_version: int = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        original(name, fn, platform, api_version, *args, **kwargs)
        if platform in ("cpu", "Host"):
            add_target(name, fn, platform, api_version)

    def register_type(
        original: Callable[..., None], name: str, registration: object, platform: str = "cpu"
    ) -> None:
        original(name, registration, platform)
        if platform in ("cpu", "Host"):
            _register_type(name, registration)

    # No back end exists yet, so all that has been registered for the CPU is still waiting.
    for name, handler, api_version, _ in private_of(client, "_custom_callback").get("Host", ()):
        add_target(name, handler, "cpu", api_version)
    for name, registration in private_of(client, "_custom_type_id").get("Host", ()):
        _register_type(name, registration)
    wrap(client, "register_custom_call_target", register_target)
    wrap(client, "register_custom_type", register_type)
    client.register_custom_call_handler(PLATFORM, add_target)
    client.register_custom_type_handler(PLATFORM, _register_type)
