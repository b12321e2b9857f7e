"""Programs far larger than usual work, and those past the stated limits are refused."""

import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

VECTOR = "tensor<8xui32>"
START = np.arange(8, dtype="u4")
STACK_BYTES = 1 << 20


def run_text(lines, result, argument=START, result_type=VECTOR):
    """Compiles ops on %v0, on a thread with a small stack, and runs them."""
    text = "\n".join(
        [
            f"func.func @main(%v0: {VECTOR}) -> {result_type} {{",
            *lines,
            f"return {result} : {result_type} }}",
        ]
    )
    backend = jax.extend.backend.get_backend()
    usual = threading.stack_size(STACK_BYTES)
    try:
        with ThreadPoolExecutor(1) as thread:
            compiled = thread.submit(backend.compile_and_load, text, backend.devices()[:1]).result()
    finally:
        threading.stack_size(usual)
    return np.asarray(compiled.execute([jnp.asarray(argument)])[0])


# Each gives the text of ops that make %v{i + 1} from %v{i}, and the same in NumPy.


def arithmetic(i):
    return [
        f"%a{i} = stablehlo.multiply %v{i}, %v0 : {VECTOR}",
        f"%v{i + 1} = stablehlo.add %a{i}, %v0 : {VECTOR}",
    ], lambda v: v * START + START


def shuffles(i):
    return [
        f"%a{i} = stablehlo.reshape %v{i} : ({VECTOR}) -> tensor<2x4xui32>",
        f"%b{i} = stablehlo.transpose %a{i}, dims = [1, 0]"
        " : (tensor<2x4xui32>) -> tensor<4x2xui32>",
        f"%c{i} = stablehlo.reverse %b{i}, dims = [0] : tensor<4x2xui32>",
        f"%v{i + 1} = stablehlo.reshape %c{i} : (tensor<4x2xui32>) -> {VECTOR}",
    ], lambda v: v.reshape(2, 4).T[::-1].ravel()


def rotations(i):
    return [
        f"%a{i} = stablehlo.slice %v{i} [0:3] : ({VECTOR}) -> tensor<3xui32>",
        f"%b{i} = stablehlo.slice %v{i} [3:8] : ({VECTOR}) -> tensor<5xui32>",
        f"%c{i} = stablehlo.concatenate %b{i}, %a{i}, dim = 0"
        f" : (tensor<5xui32>, tensor<3xui32>) -> {VECTOR}",
        f"%v{i + 1} = stablehlo.add %c{i}, %v{i} : {VECTOR}",
    ], lambda v: np.roll(v, -3) + v


def updates(i):
    return [
        f"%at{i} = stablehlo.constant dense<{i % 7}> : tensor<i32>",
        f"%a{i} = stablehlo.slice %v{i} [6:8] : ({VECTOR}) -> tensor<2xui32>",
        f"%b{i} = stablehlo.not %a{i} : tensor<2xui32>",
        f"%v{i + 1} = stablehlo.dynamic_update_slice %v{i}, %b{i}, %at{i}"
        f" : ({VECTOR}, tensor<2xui32>, tensor<i32>) -> {VECTOR}",
    ], lambda v: np.concatenate([v[: i % 7], ~v[6:], v[i % 7 + 2 :]])


@pytest.mark.parametrize("ops", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("step", [arithmetic, shuffles, rotations, updates])
def test_a_long_chain_of_ops(step, ops):
    lines, expected, steps = [], START, 0
    while len(lines) < ops:
        more, function = step(steps)
        lines += more
        expected, steps = function(expected), steps + 1
    np.testing.assert_array_equal(run_text(lines, f"%v{steps}"), expected)


def reshapes_between_barriers(i):
    return [
        f"%a{i} = stablehlo.reshape %v{i} : ({VECTOR}) -> tensor<2x4xui32>",
        f"%b{i} = stablehlo.optimization_barrier %a{i} : tensor<2x4xui32>",
        f"%c{i} = stablehlo.reshape %b{i} : (tensor<2x4xui32>) -> {VECTOR}",
        f"%v{i + 1} = stablehlo.optimization_barrier %c{i} : {VECTOR}",
    ]


def test_a_long_chain_of_reshapes_that_barriers_kept_apart():
    lines = [line for i in range(10_000) for line in reshapes_between_barriers(i)]
    lines.append(f"%last = stablehlo.not %v10000 : {VECTOR}")
    np.testing.assert_array_equal(run_text(lines, "%last"), ~START)


def test_a_long_chain_of_regions_that_only_return_what_they_capture():
    scalar, count = "tensor<ui32>", 5000
    lines = [
        f"%last = stablehlo.slice %v0 [7:8] : ({VECTOR}) -> tensor<1xui32>",
        f"%s0 = stablehlo.reshape %last : (tensor<1xui32>) -> {scalar}",
    ]
    for i in range(count):
        lines += [
            f"%k{i} = stablehlo.constant dense<{i}> : {scalar}",
            f'%s{i + 1} = "stablehlo.map"(%k{i}) ({{ ^bb0(%unused: {scalar}):',
            f"  %same = stablehlo.optimization_barrier %s{i} : {scalar}",
            f"  stablehlo.return %same : {scalar}",
            f"}}) {{dimensions = array<i64>}} : ({scalar}) -> {scalar}",
        ]
    assert run_text(lines, f"%s{count}", result_type=scalar) == 7


@pytest.mark.parametrize("count", [500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_an_op_with_many_operands(count):
    whole = f"tensor<{8 * count}xui32>"
    lines = [f"%v{i + 1} = stablehlo.add %v{i}, %v0 : {VECTOR}" for i in range(count - 1)]
    names, types = ", ".join(f"%v{i}" for i in range(count)), ", ".join([VECTOR] * count)
    lines.append(f"%all = stablehlo.concatenate {names}, dim = 0 : ({types}) -> {whole}")
    expected = np.outer(np.arange(1, count + 1), START).ravel()
    np.testing.assert_array_equal(run_text(lines, "%all", result_type=whole), expected)


def nested_loops(depth, x):
    def body(state):
        return state[0] + 1, nested_loops(depth - 1, state[1]) + 1

    return lax.while_loop(lambda state: state[0] < 1, body, (x * 0, x))[1] if depth else x


def test_loops_nest_deeply():
    assert jax.jit(lambda x: nested_loops(30, x))(5) == 35


def test_the_highest_rank():
    x = np.arange(2**10, dtype="i4").reshape((2,) * 10 + (1,) * 54)
    np.testing.assert_array_equal(jax.jit(lambda x: (x.T * 2).sum(-1))(x), (x.T * 2).sum(-1))


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ("1x" * 65, "over 64 dimensions"),
        (f"{2**30}x{2**30}x", "2\\^48"),
        (f"{2**47}x", "RESOURCE_EXHAUSTED"),
    ],
    ids=["rank", "overflow", "memory"],
)
def test_a_tensor_past_the_limits_is_refused(dims, message):
    huge = f"tensor<{dims}ui32>"
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        run_text([f"%huge = stablehlo.iota dim = 0 : {huge}"], "%huge", result_type=huge)


@pytest.mark.parametrize("factor", [jax.lax.linalg.cholesky, jax.lax.linalg.lu, jax.lax.linalg.qr])
def test_a_matrix_past_the_limit_is_refused(factor):
    lowered = jax.jit(factor).lower(jax.ShapeDtypeStruct((2**24, 2**24), "f4"))
    with pytest.raises(jax.errors.JaxRuntimeError, match="diagonal has 16777216 elements"):
        lowered.compile()


@pytest.mark.slow
def test_a_constant_of_a_gigabyte():
    table = np.arange(2**28, dtype="i4")
    picks = np.array([0, 2**27 + 1, 2**28 - 1])
    np.testing.assert_array_equal(jax.jit(lambda i: jnp.asarray(table)[i])(picks), picks)
