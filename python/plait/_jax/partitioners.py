"""Custom partitioners, and the one by which each device passes a callback its own shards."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from plait._jax.internals import PLATFORM, private, private_module, private_of, wrap

_OWN_SHARD = "plait.own_shard"


def serve_custom_partitioners(plugin: object) -> None:
    """A partitioner's program comes in an encoding that is not stable, unless it is made VHLO."""
    mlir = private_module("interpreters.mlir")

    def build(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        module = original(*args, **kwargs)
        if tuple(kwargs.get("platforms", ())) != (PLATFORM,):
            return module
        serialize = private_of(private("lib", "_jax").mlir, "serialize_portable_artifact")
        newest = ".".join(map(str, kwargs["backend"].stablehlo_current_version))
        version = mlir.hlo.get_smaller_version(newest, mlir.hlo.get_current_version())
        artifact = serialize(mlir.module_to_bytecode(module), version, True)
        return mlir.ir.Module.parse(artifact, module.context)

    wrap(mlir, "build_mlir_module_helper", build)
    register = private_of(private("lib", "xla_client"), "register_custom_call_partitioner")
    never_called = object()  # the two callbacks that propagate are GSPMD's
    register(_OWN_SHARD, never_called, _partition_own_shard, never_called, c_api=plugin)


def on_shards(
    callback: Callable[..., Any], token: Any, operands: Any, avals: Any, result_avals: Any
) -> tuple[Any, ...]:
    """Rewrites a callback's arguments so that each device calls it with its own shards.

    A channel's shape is fixed before any sharding is chosen. So a device sends its shard padded to
    the whole array, and the shard's dimensions after it.
    """
    mlir = private_module("interpreters.mlir")
    sent, sent_avals = [], []
    for operand, aval in zip(operands, avals, strict=True):
        rank = operand.type.rank
        dims_type = mlir.ir.RankedTensorType.get([rank + 1], mlir.ir.IntegerType.get_signless(32))
        sent += mlir.custom_call(
            _OWN_SHARD,
            result_types=[operand.type, dims_type],
            operands=[operand],
            backend_config=str(operand.type.element_type),
        ).results
        sent_avals += [aval, jax.core.ShapedArray((rank + 1,), np.int32)]

    def on_padded(*values: Any) -> Any:
        pairs = zip(values[::2], values[1::2], strict=True)
        return callback(*(padded[(*map(slice, dims[1:]), ...)] for padded, dims in pairs))

    return on_padded, token, sent, sent_avals, result_avals


def _partition_own_shard(
    shapes: Any, shardings: Any, result_shape: Any, _: Any, element: bytes
) -> tuple[bytes, Any, Any]:
    """The list of dimensions starts with the rank, because a channel cannot be empty."""

    def tensor(dims: Any) -> str:
        return f"tensor<{'x'.join([*map(str, dims), element.decode()])}>"

    whole, shard = shapes[0].dimensions(), shardings[0].tile(shapes[0]).dimensions()
    zeros, missing = [0] * len(whole), np.subtract(whole, shard).astype(int).tolist()
    program = f"""func.func @main(%shard: {tensor(shard)}) {{
        %false = stablehlo.constant dense<false> : tensor<i1>
        %zero = stablehlo.convert %false : (tensor<i1>) -> {tensor([])}
        %padded = stablehlo.pad %shard, %zero, low = {zeros}, high = {missing}, interior = {zeros}
            : ({tensor(shard)}, {tensor([])}) -> {tensor(whole)}
        %dims = stablehlo.constant dense<{[len(shard), *shard]}> : tensor<{len(shard) + 1}xi32>
        return %padded, %dims
    }}"""
    sharding = type(shardings[0])
    unsharded = sharding.tuple_sharding(result_shape, [sharding.replicate()] * 2)
    return program.encode(), shardings, unsharded
