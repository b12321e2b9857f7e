"""Plait as a JAX plugin. Every use of a private name of JAX is in this package.

JAX calls ``initialize`` before it makes its first back end. That does nothing unless
``jax_platforms`` names Plait, so installing the package changes no program.
"""

import ast
import functools
import os
import re
from collections.abc import Callable
from typing import Any

import jax

from plait import _library
from plait._jax.dlpack import exchange_by_dlpack
from plait._jax.ffi import share_ffi_registrations
from plait._jax.internals import PLATFORM, private, private_module, wrap
from plait._jax.lowering import teach_lowering
from plait._jax.partitioners import serve_custom_partitioners
from plait._jax.saving import keep_executables, load_lapack_for_exports


@functools.cache  # an installed entry point and a checkout's may both lead here
def initialize() -> None:
    platforms = (jax.config.values["jax_platforms"] or "").split(",")
    if PLATFORM not in platforms:
        return
    try:
        _register()
    except Exception as error:
        # JAX would only log this, and then say that it has never heard of the platform.
        private("xla_bridge", "register_backend_factory")(PLATFORM, _raiser(error))
        return
    # JAX itself puts the arguments of callbacks, among other things, on its CPU back end.
    if "cpu" not in platforms:
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))
        jax.config.update("jax_cpu_collectives_implementation", None)  # it needs no Gloo for those


def _raiser(error: Exception) -> Callable[[], None]:
    def fail() -> None:
        raise error

    return fail


def _register() -> None:
    library = _library.path()
    teach_lowering()
    _allow_meshes_across_hosts()
    load_lapack_for_exports()
    keep_executables()
    share_ffi_registrations()
    exchange_by_dlpack()
    _show_programs_as_text()
    _refuse_compiles_after_a_fork()
    _refuse_to_keep_subnormals()
    private("xla_bridge", "_nonexperimental_plugins").add(PLATFORM)
    register_plugin = private("xla_bridge", "register_plugin")
    serve_custom_partitioners(
        register_plugin(PLATFORM, library_path=str(library), options=_options)
    )


def _options() -> dict[str, int]:
    """Plait has every GPU, or as many CPU devices as JAX's CPU back end is asked for."""
    if os.environ.get("PLAIT_BACKEND") == "cuda":
        return {}
    count = jax.config.values["jax_num_cpu_devices"]
    if count < 0:
        flags = os.environ.get("XLA_FLAGS", "")
        count = [1, *re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)][-1]
    return {"num_devices": int(count)}


def _allow_meshes_across_hosts() -> None:
    """``jax.make_mesh`` refuses devices of several slices, which for Plait are just hosts.

    It may be the very call that is loading this plugin, so it is too late to replace it. Instead,
    its module is kept from seeing that Plait's devices have a slice.
    """

    def has_attribute(owner: object, name: str) -> bool:
        is_hidden = name == "slice_index" and getattr(owner, "platform", None) == PLATFORM
        return not is_hidden and hasattr(owner, name)

    vars(private_module("sharding_impls"))["hasattr"] = has_attribute


def _show_programs_as_text() -> None:
    """PJRT carries only HLO, so Plait's own text arrives as the configuration of a custom call."""

    def spell_as_hlo(match: re.Match[str]) -> str:
        return f"= {match[1].replace('_', '-')}({match[2]})"

    def as_text(original: Callable[..., str], executable: Any) -> str:
        hlo = original(executable)
        found = re.search(r'custom_call_target="plait_program".*?backend_config=(".*")', hlo)
        if not found:
            return hlo
        text = ast.literal_eval(f"b{found[1]}").decode(errors="replace")
        # People search this text for collectives, under XLA's names.
        collective = (
            r"= (\w*all_(?:gather|reduce|to_all)|collective_\w+|reduce_scatter) ([%\d, ]*\d)"
        )
        return re.sub(collective, spell_as_hlo, text)

    wrap(private("stages", "Executable"), "as_text", as_text)


def _refuse_compiles_after_a_fork() -> None:
    """The library would refuse too, but JAX calls it from a thread that a child does not have."""
    parent = os.getpid()

    def compile_and_load(original: Callable[..., Any], backend: Any, *args: Any, **kw: Any) -> Any:
        if os.getpid() != parent and backend.platform == PLATFORM:
            raise jax.errors.JaxRuntimeError(
                "this process was forked from the one that has Plait's threads; "
                'start children with "spawn" or "forkserver"'
            )
        return original(backend, *args, **kw)

    wrap(private_module("compiler"), "backend_compile_and_load", compile_and_load)


def _refuse_to_keep_subnormals() -> None:
    """Plait always flushes them, so to ignore this option of newer JAX would give wrong answers."""

    def get_options(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        is_ours = getattr(kwargs.get("backend"), "platform", None) == PLATFORM
        if is_ours and not jax.config.values.get("jax_cpu_flush_subnormals", True):
            raise NotImplementedError(
                "Plait always flushes subnormals to zero; leave jax_cpu_flush_subnormals on"
            )
        return original(*args, **kwargs)

    wrap(private_module("compiler"), "get_compile_options", get_options)
