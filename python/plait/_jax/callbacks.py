"""Python callbacks, which become send and recv ops."""

from collections.abc import Callable
from typing import Any

from plait._jax.internals import PLATFORM, StandIn, private, private_module, wrap
from plait._jax.partitioners import on_shards


def route_callbacks_through_channels() -> None:
    """For a TPU, callbacks become send and recv ops, which any PJRT plugin can serve."""

    def emit(original: Callable[..., Any], ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if tuple(ctx.module_context.platforms) != (PLATFORM,):
            return original(ctx, *args, **kwargs)
        # On one device, and where the axes are manual, a value is its own shard.
        device_count = getattr(ctx.module_context.axis_context, "num_devices", 1)
        if kwargs.pop("partitioned", False) and device_count > 1:
            args = on_shards(*args)
            kwargs["sharding"] = private("callback", "_get_sdy_array_list_for_callbacks")([])
        as_tpu = StandIn(ctx.module_context, platforms=("tpu",))
        return original(ctx.replace(module_context=as_tpu), *args, **kwargs)

    wrap(private_module("callback"), "emit_python_callback", emit)
