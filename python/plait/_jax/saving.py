"""Programs that are kept: JAX's exports, cache and serialised executables, and Plait's export."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import jax

from plait._jax.internals import PLATFORM, StandIn, private, private_module, private_of, wrap
from plait._jax.lowering import teach_lowering

_EXPORTED_STABLEHLO = "1.24.0"  # as the plugin asks for; an older JAX writes its own


def load_lapack_for_exports() -> None:
    """LAPACK's handlers crash until a lowering rule loads it, and an export is lowered already."""

    def ensure(original: Callable[..., None], platforms: tuple[str, ...]) -> None:
        original((*platforms, "cpu") if PLATFORM in platforms else platforms)

    wrap(private_module("export._export"), "_ensure_backends_initialized", ensure)


def keep_executables() -> None:
    """JAX's persistent cache serves only the platforms that it knows."""

    def is_used(original: Callable[..., Any], backend: Any) -> Any:
        return original(
            StandIn(backend, platform="cpu") if backend.platform == PLATFORM else backend
        )

    def load(original: Callable[..., Any], unpickler: Any, name: tuple[Any, ...]) -> Any:
        if unpickler.backend.platform == PLATFORM and name[0] == "exec" and b"lapack_" in name[1]:
            private("lax.linalg", "initialize_lapack")()  # as for an export, above
        return original(unpickler, name)

    wrap(private_module("compilation_cache"), "is_cache_used", is_used)
    serializing = importlib.import_module("jax.experimental.serialize_executable")
    wrap(private_of(serializing, "_JaxPjrtUnpickler"), "persistent_load", load)


def lower_for_export(function: Any, args: tuple[Any, ...]) -> tuple[bytes, list[str]]:
    """The function's bytecode, with every argument kept, and the Python callbacks that it makes."""
    teach_lowering()
    # Newer versions of JAX pass a large constant as an argument, unless it is within this limit.
    with private("config", "embedded_constants_max_bytes")(2**62):
        traced = (function if hasattr(function, "trace") else jax.jit(function)).trace(*args)
        traced._params = {**private_of(traced, "_params"), "keep_unused": True}
        lowered = traced.lower(lowering_platforms=(PLATFORM,))
    lowering = private_of(lowered, "_lowering")
    if private_of(lowering, "const_args") or private_of(traced, "_consts"):
        raise ValueError(
            "JAX passes what this function closes over as hidden arguments, which a file cannot "
            "have. Pass those values yourself, or turn jax_use_simplified_jaxpr_constants off."
        )

    callbacks = []
    if private_of(lowering, "compile_args")["host_callbacks"]:
        callbacks = [*dict.fromkeys(_callbacks(traced.jaxpr.jaxpr))] or ["of a lowering rule"]
    serialize = private("lib", "_jax").mlir.serialize_portable_artifact
    return serialize(lowered.compiler_ir(), _EXPORTED_STABLEHLO, True), callbacks


def _callbacks(jaxpr: Any) -> Iterator[str]:
    for equation in jaxpr.eqns:
        kind = equation.primitive.name
        if kind.endswith("_callback") or kind in ("debug_print", "check"):
            function = getattr(equation.params.get("callback"), "callback_func", None)
            place = private("source_info_util", "summarize")(equation.source_info)
            yield f"{getattr(function, '__name__', kind)} at {place}"
        for inner in private("core", "jaxprs_in_params")(equation.params):
            yield from _callbacks(inner)
