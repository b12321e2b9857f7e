"""Lets programs that ask for cuDNN's attention run on any of Plait's devices."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from plait._jax.internals import PLATFORM, borrow_rule, private, private_module, rules_for, wrap


def accept_cudnn_attention() -> None:
    """Plait compiles cuDNN's calls itself, so it needs no cuDNN and has none of its limits."""
    module = "cudnn.fused_attention_stablehlo"

    def skip_check(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return None if jax.default_backend() == PLATFORM else original(*args, **kwargs)

    for check in ("check_cudnn_version", "check_is_flash_attention"):
        wrap(private_module(f"{module}"), check, skip_check)

    # On several devices JAX would keep the call back, to partition it from Python.
    for name in ("_dot_product_attention_fwd", "_dot_product_attention_bwd"):
        borrow_rule("cuda", module, name)
        wrapper = private(module, f"{name}_p_wrapper")
        rule = private("interpreters.mlir", "lower_fun")(wrapper.impl)
        entry = private("interpreters.mlir", "_lowerings")[wrapper]
        rules_for(PLATFORM)[wrapper] = dataclasses.replace(entry, rule=rule)


@dataclasses.dataclass(frozen=True)
class _SavingDropout:
    """A checkpoint policy that also saves the results of cuDNN's attention with dropout."""

    policy: Callable[..., Any]

    def __call__(self, primitive: Any, *args: Any, **params: Any) -> Any:
        drops = primitive.name.startswith("dot_product_attention_fwd") and params["dropout_rate"]
        return True if drops else self.policy(primitive, *args, **params)


def never_repeat_cudnn_dropout() -> None:
    """A forward pass that ``jax.checkpoint`` ran again in another program would get a new mask."""

    def split(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        *others, policy = (*args, kwargs.pop("saveable")) if "saveable" in kwargs else args
        saving = policy if isinstance(policy, _SavingDropout) else _SavingDropout(policy)
        return original(*others, saveable=saving, **kwargs)

    module = private_module("interpreters.partial_eval")
    wrap(module, "partial_eval_jaxpr_custom", split)
