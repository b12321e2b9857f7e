"""DLPack, in both directions."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from plait._jax.internals import PLATFORM, private, private_module, wrap


def exchange_by_dlpack() -> None:
    """JAX speaks DLPack only on platforms that it knows, so a CPU array stands in, uncopied."""

    def on_cpu(array: Any) -> Any:
        if array.platform() != PLATFORM or len(array.devices()) > 1:
            return array
        return jax.device_put(np.asarray(array), jax.local_devices(backend="cpu")[0])

    def export(original: Callable[..., Any], array: Any, *args: Any, **kwargs: Any) -> Any:
        return original(on_cpu(array), *args, **kwargs)

    def device(original: Callable[..., Any], array: Any) -> Any:
        if array.platform() == PLATFORM:
            return private("typing", "DLDeviceType").kDLCPU, 0
        return original(array)

    def check(original: Callable[..., None], wanted: Any, source: Any, copy: bool | None) -> None:
        is_ours = wanted is not None and wanted.platform == PLATFORM and source.platform == "cpu"
        original(None if is_ours else wanted, source, copy)

    def place(
        original: Callable[..., Any], array: Any, wanted: Any, source: Any, *rest: Any
    ) -> Any:
        # Left on the CPU back end, the array would take all that is computed from it there too.
        target = wanted or jax.local_devices()[0]
        if target.platform == PLATFORM and source.platform == "cpu":
            array, wanted, source = jax.device_put(np.asarray(array), target), None, target
        return original(array, wanted, source, *rest)

    dlpack = private_module("dlpack")
    wrap(dlpack, "_check_device", check)
    wrap(dlpack, "_place_array", place)
    wrap(private("array", "ArrayImpl"), "__dlpack__", export)
    wrap(private("array", "ArrayImpl"), "__dlpack_device__", device)
