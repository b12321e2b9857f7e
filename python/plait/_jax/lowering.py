"""The rules by which JAX lowers a program for Plait."""

import dataclasses
import functools
from typing import Any

from plait._jax.callbacks import route_callbacks_through_channels
from plait._jax.cudnn import accept_cudnn_attention, never_repeat_cudnn_dropout
from plait._jax.internals import PLATFORM, borrow_rule, private, rules_for


@functools.cache
def teach_lowering() -> None:
    """Changes only how programs are lowered for Plait, so an export may do it unasked."""
    private("interpreters.mlir", "_platforms_with_donation").append(PLATFORM)
    _borrow_lowering_rules()
    accept_cudnn_attention()
    never_repeat_cudnn_dropout()
    route_callbacks_through_channels()
    _take_cpu_branches()


def _borrow_lowering_rules() -> None:
    """Cholesky, QR and triangular solve keep their default rules, and with LU are Plait's own."""
    on_lapack = ("eig", "eigh", "svd", "schur", "hessenberg", "tridiagonal", "tridiagonal_solve")
    for name in (*on_lapack, "geqp3", "ormqr"):
        borrow_rule("cpu", "lax.linalg", name)
    borrow_rule("tpu", "lax.linalg", "lu")
    borrow_rule("tpu", "debugging", "debug_callback")
    borrow_rule("tpu", "debugging", "debug_print")
    # Each use needs a channel of its own, so the rule's result cannot be shared.
    borrow_rule("cpu", "checkify", "check")
    private("interpreters.mlir", "_uncacheable_primitives").add(private("checkify", "check_p"))


def _take_cpu_branches() -> None:
    """``lax.platform_dependent`` takes ``plait=`` if that is there, and otherwise ``cpu=``."""

    def with_plait(branches: Any) -> Any:
        if any(PLATFORM in names for names in branches if names):
            return branches
        return tuple(
            (*names, PLATFORM) if names and "cpu" in names else names for names in branches
        )

    def amend(primitive: Any, parameter: str) -> None:
        entry = private("interpreters.mlir", "_lowerings")[primitive]

        def rule(ctx: Any, *args: Any, **params: Any) -> Any:
            if params.get(parameter):
                params[parameter] = with_plait(params[parameter])
            return entry.rule(ctx, *args, **params)

        rules_for(PLATFORM)[primitive] = dataclasses.replace(entry, rule=rule)

    amend(private("lax.control_flow.conditionals", "platform_index_p"), "platforms")
    amend(private("lax.control_flow.conditionals", "cond_p"), "branches_platforms")
