"""What wrote version_1_sharded.plait, on two devices. That file must open for ever."""

import sys
from pathlib import Path

import jax
import numpy as np
from jax.experimental.custom_partitioning import custom_partitioning

jax.config.update("jax_traceback_in_locations_limit", 0)
columns = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P(None, "x"))


def partition(mesh, operands, result):
    def on_tiles(x):
        return x + jax.lax.psum(x, "x")

    return mesh, on_tiles, columns, (columns,)


def model(x, y):
    """Only the partitioner's answer adds the sum, and only an open `y` is cut like `x`."""
    call = custom_partitioning(lambda x: x)
    call.def_partition(partition, sharding_rule="i j -> i j")
    return call(x) * y


x = jax.ShapeDtypeStruct((2, 4), np.float32, sharding=columns)
y = jax.ShapeDtypeStruct((2, 4), np.float32)
wrapped = jax.jit(model).lower(x, y).compile().runtime_executable().serialize()
Path(sys.argv[1]).write_bytes(wrapped[wrapped.index(b"\x89PLAIT") :])
