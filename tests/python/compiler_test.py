"""What users rely on the compiler for, judged by results, memory and dumps."""

import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


@pytest.fixture
def dump(tmp_path, monkeypatch):
    """Compiles a function, and returns a reader of its dumped stages."""

    def compile_and_read(function, *arguments):
        lowered = jax.jit(function).lower(*arguments)
        monkeypatch.setenv("PLAIT_DUMP", str(tmp_path))
        lowered.compile()
        monkeypatch.delenv("PLAIT_DUMP")
        folder = max(tmp_path.iterdir())
        return lambda stage: next(folder.glob(f"*-{stage}.txt")).read_text()

    return compile_and_read


def launched_kernels(thunks):
    return re.findall(r"^ *kernel (\d+)", thunks, re.MULTILINE)


def scratch_bytes(function, *arguments, **options):
    compiled = jax.jit(function, **options).lower(*arguments).compile()
    return compiled.memory_analysis().temp_size_in_bytes


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


# Kernels


def test_a_while_of_small_ops_is_one_kernel(dump):
    def collatz_steps(n):
        def step(state):
            n, steps = state
            return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

        return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]

    thunks = dump(collatz_steps, np.int32(27))("thunks")
    assert len(launched_kernels(thunks)) == 1
    assert not re.search(r"^ *(while|conditional)", thunks, re.MULTILINE)
    assert jax.jit(collatz_steps)(np.int32(27)) == 111


def test_equal_kernels_are_compiled_once(dump):
    def layers(x, weights):
        for w in weights:
            x = jnp.tanh(x @ w)
        return x

    launched = launched_kernels(dump(layers, floats(512, 256), [floats(256, 256)] * 12)("thunks"))
    assert len(launched) == 12
    assert len(set(launched)) <= 2


def test_independent_loops_run_side_by_side(dump):
    def orbit(x, turns):
        return lax.fori_loop(0, turns, lambda _, x: x * 3 + 1, x)

    def both(x):
        x = x + 1
        return orbit(x, 50_000) - orbit(x[::-1], 60_001)

    def expected(x, turns):
        return x * np.uint32(pow(3, turns, 2**32)) + np.uint32((pow(3, turns, 2**33) - 1) // 2)

    x = np.arange(5, dtype="u4")
    assert re.search(r"parallel\n( +kernel.*\n){2} *kernel", dump(both, x)("thunks"))
    np.testing.assert_array_equal(
        jax.jit(both)(x), expected(x + 1, 50_000) - expected(x[::-1] + 1, 60_001)
    )


def test_many_small_updates_run_side_by_side_after_what_they_share(dump):
    def step(leaves):
        total = sum(leaf.sum() for leaf in leaves)
        return [leaf * total + leaf[::-1] for leaf in leaves]

    leaves = [np.arange(9000 + i, dtype="i4") for i in range(80)]
    assert "parallel" in dump(step, leaves)("thunks")
    for got, wanted in zip(jax.jit(step)(leaves), step(leaves), strict=True):
        np.testing.assert_array_equal(got, wanted.astype("i4"))


@pytest.mark.parametrize("reverse", [False, True])
def test_the_outputs_of_a_scan_are_not_cleared_first(dump, reverse):
    def running_sums(xs):
        return lax.scan(lambda total, x: (total + x, total), xs[0] * 0, xs, reverse=reverse)[1]

    xs = np.arange(301 * 100, dtype="i4").reshape(301, 100)
    assert "unread constant" in dump(running_sums, xs)("plan")
    order = slice(None, None, -1 if reverse else 1)
    np.testing.assert_array_equal(jax.jit(running_sums)(xs), xs[order].cumsum(0)[order] - xs)


def test_the_cost_of_a_scan_counts_no_clearing():
    doubled = jax.jit(lambda xs: lax.scan(lambda _, x: (None, 2 * x), None, xs)[1])
    xs = floats(300, 100)
    one_turn = doubled.lower(xs).compile().cost_analysis()
    assert 2 * xs[0].nbytes <= one_turn["bytes accessed"] < 3 * xs[0].nbytes


@pytest.mark.parametrize(("first", "end", "shift"), [(0, 299, 0), (1, 301, 0), (0, 300, -1)])
def test_rows_that_a_loop_skips_keep_their_values(first, end, shift):
    def write(i, table):
        row = jnp.full((1, 100), i)
        return lax.dynamic_update_slice(table, row, (i + shift, 0), allow_negative_indices=False)

    expected = np.full((300, 100), -7)
    for i in range(first, end):
        expected[np.clip(i + shift, 0, 299)] = i
    filled = jax.jit(lambda: lax.fori_loop(first, end, write, jnp.full((300, 100), -7)))()
    np.testing.assert_array_equal(filled, expected)


@pytest.mark.usefixtures("embedded_constants")
def test_work_on_large_constants_is_done_once(dump):
    pairs = np.random.default_rng(0).integers(-500, 500, (20_000, 2), np.int32)

    def weigh(x):
        rows, weights = jnp.asarray(pairs).T
        degrees = jnp.ones(500, "i4").at[rows].add(weights * weights)
        return x * degrees + abs(weights).sum(), x[:3, None] * abs(weights)

    x, degrees = np.arange(500, dtype="i4"), np.ones(500, "i4")
    np.add.at(degrees, pairs[:, 0], pairs[:, 1] ** 2)
    assert not re.search("scatter|reduce|abs", dump(weigh, x)("precompute"))
    scaled, outer = jax.jit(weigh)(x)
    np.testing.assert_array_equal(scaled, x * degrees + abs(pairs[:, 1]).sum())
    np.testing.assert_array_equal(outer, np.outer(x[:3], abs(pairs[:, 1])))


@pytest.mark.usefixtures("embedded_constants")
def test_folding_makes_no_constant_larger(dump):
    small = np.arange(2**15).astype("i1")

    def widen(x):
        return x + (jnp.asarray(small).astype("f4")[:, None] * jnp.arange(8.0))

    assert "convert" in dump(widen, np.float32(1))("precompute")


# Memory


@pytest.mark.parametrize("rows", [np.array([3, 5, 3]), np.int32(3)])
def test_a_step_of_descent_touches_only_the_rows_of_its_gradient(rows):
    def step(table, rows):
        return table - 0.5 * jax.grad(lambda table: (table[rows] ** 2).sum())(table)

    table = np.ones((1000, 100), "f4")
    assert scratch_bytes(step, table, rows) < table.nbytes // 100
    expected = table - np.bincount(rows.ravel(), minlength=1000)[:, None]
    np.testing.assert_array_equal(jax.jit(step)(table, rows), expected)


def test_loop_state_is_updated_in_place():
    def running_rows(table):
        return lax.fori_loop(1, 1000, lambda i, t: t.at[i].add(t[i - 1]), table)

    table = np.ones((1000, 1000), "f4")
    assert scratch_bytes(running_rows, table) < table.nbytes // 100
    np.testing.assert_array_equal(jax.jit(running_rows)(table), table.cumsum(0))


def test_loop_state_that_spreads_one_of_its_rows_is_overwritten_in_place():
    def shortest_paths(lengths):
        return lax.fori_loop(0, 300, lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), lengths)

    lengths = np.random.default_rng(0).integers(1, 999, (300, 300), np.int32)
    expected = lengths
    for k in range(300):
        expected = np.minimum(expected, expected[:, k, None] + expected[k])
    assert scratch_bytes(shortest_paths, lengths) < lengths.nbytes // 10
    np.testing.assert_array_equal(jax.jit(shortest_paths)(lengths), expected)


def test_a_donated_argument_is_updated_in_place():
    def update(table, rows):
        return table.at[rows].add(1).at[3].set(0)

    table, rows = jnp.ones((1000, 1000)), np.array([1, 3, 1])
    assert scratch_bytes(update, table, rows, donate_argnums=0) < table.nbytes // 100
    address = table.unsafe_buffer_pointer()
    updated = jax.jit(update, donate_argnums=0)(table, rows)
    assert updated.unsafe_buffer_pointer() == address
    assert np.asarray(updated)[:5, 7].tolist() == [1, 3, 1, 0, 1]


def test_softmax_needs_no_large_temporary():
    x = floats(1024, 1024)
    assert scratch_bytes(jax.nn.softmax, x) < x.nbytes // 100
    expected = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    np.testing.assert_allclose(jax.jit(jax.nn.softmax)(x), expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(4, 3), (600, 500)])
def test_an_update_may_read_its_own_target(shape):
    def shift_down(x):
        y = 2 * x
        return lax.dynamic_update_slice(y, y[:-1], (1, 0))

    x = floats(*shape)
    np.testing.assert_array_equal(jax.jit(shift_down)(x), 2 * np.vstack([x[:1], x[:-1]]))


@pytest.mark.parametrize("turns", [1, 6, 7])
def test_a_stencil_that_updates_its_interior_needs_one_spare_grid(turns):
    def interior(u):
        return u[2:, 1:-1] - u[:-2, 1:-1] + u[1:-1, 2:] * u[1:-1, :-2]

    def relax(u):
        return lax.fori_loop(
            0, turns, lambda _, u: u.at[1:-1, 1:-1].add(interior(u)).at[0].set(3), u
        )

    u = np.random.default_rng(0).integers(0, 9, (200, 301), np.int32)
    expected = u.copy()
    for _ in range(turns):
        expected[1:-1, 1:-1] += interior(expected)
        expected[0] = 3
    np.testing.assert_array_equal(jax.jit(relax)(u), expected)
    assert scratch_bytes(relax, u) < 1.1 * u.nbytes


def test_the_gradient_of_a_cross_entropy_needs_no_large_temporary():
    def loss(logits, labels):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).sum()

    logits, labels = floats(256, 2000), np.arange(256, dtype="i4") * 7 - 100
    assert scratch_bytes(jax.grad(loss), logits, labels) < logits.nbytes // 100
    expected = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True) - np.eye(2000)[labels]
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(logits, labels), expected, rtol=1e-5)


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("sources", [(1, 2, 0, 4, 3), (1, 0, 0, 2, 3), (0, 0, 1, 2, 3)])
def test_a_loop_may_shuffle_its_state(sources, size):
    def shuffle(_, state):
        return [state[i] for i in sources]

    start = [np.full(size, i, "i4") for i in range(5)]
    results = jax.jit(lambda n, state: lax.fori_loop(0, n, shuffle, state))(2, start)
    np.testing.assert_array_equal(results, shuffle(1, shuffle(0, start)))


@pytest.mark.slow
def test_a_tensor_of_over_two_to_the_31_elements():
    rows, columns = 2**16 + 1, 2**15

    @jax.jit
    def make(row, last):
        return jnp.broadcast_to(row, (rows, columns)).at[last, 5].set(9)

    @jax.jit
    def inspect(x, picks):
        return x[picks, 5], x[::-1][0, 4:7], x.max(), x.sum(1, dtype="i4")[-2:]

    x = make(np.ones(columns, "i1"), rows - 1)
    picked, flipped, largest, sums = inspect(x, np.array([0, rows - 1]))
    assert picked.tolist() == [1, 9]
    assert flipped.tolist() == [1, 9, 1]
    assert largest == 9
    assert sums.tolist() == [columns, columns + 8]


# Reductions


def test_a_long_float32_sum_is_right_to_five_digits():
    total = jnp.sum(np.full(30_000_000, 0.1, "f4"))
    assert float(total) == pytest.approx(3e6, rel=1e-5)


def test_results_have_the_same_bits_for_any_number_of_threads():
    script = """
import hashlib, jax, numpy as np
x = np.random.default_rng(0).standard_normal((700, 900), np.float32)
f = lambda x: (x.sum(), x.sum(0), x.cumsum(1), jax.nn.softmax(x), x @ x.T, x[0] @ x.T)
print(hashlib.sha256(b"".join(np.asarray(y).tobytes() for y in jax.jit(f)(x))).hexdigest())
"""
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PLAIT_THREADS": n}
        )
        for n in ("1", "2", "5")
    }
    assert len(digests) == 1


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("length", [70, 1000, 100_000])
def test_the_first_of_several_nans_is_the_extreme(name, dtype, length):
    x = floats(8, length).astype(dtype)
    for row, first in enumerate([0, 1, 3, 15, 17, 31, 60]):
        x[row, [first, 64, length - 1]] = np.nan
    np.testing.assert_array_equal(getattr(jnp, name)(x, 1), getattr(np, name)(x, 1))


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.int32])
def test_the_search_for_an_extreme_uses_vectors(dump, name, dtype):
    kernels = dump(getattr(jnp, name), np.zeros(1000, dtype))("machine-kernels")
    assert "swap_lanes" in kernels


@pytest.mark.parametrize("shape", [(1000,), (100_003,), (300, 200)])
def test_a_region_that_does_not_commute_sees_the_elements_in_order(shape):
    def compose(f, g):
        return f[0] * g[0], f[1] * g[0] + g[1]

    scales, offsets = np.random.default_rng(0).integers(0, 99, (2, *shape), np.uint32) | 1
    expected = (1, 0)
    for step in zip(scales.ravel().tolist(), offsets.ravel().tolist(), strict=True):
        expected = tuple(part % 2**32 for part in compose(expected, step))
    identity = (np.uint32(1), np.uint32(0))
    results = lax.reduce((scales, offsets), identity, compose, range(len(shape)))
    assert tuple(map(int, results)) == expected


@pytest.mark.parametrize("length", [100, 100_000])
def test_sums_add_their_initial_values_once(length):
    ones, five = np.ones(length, "i4"), np.int32(5)
    assert lax.reduce(ones, five, lax.add, [0]) == length + 5
    both = lax.reduce((ones, ones), (five, five), lambda x, y: (x[0] + y[0], x[1] + y[1]), [0])
    assert tuple(map(int, both)) == (length + 5, length + 5)


def gcd_by_loop(x, y):
    return lax.while_loop(lambda s: s[1] != 0, lambda s: (s[1], s[0] % s[1]), (x, y))[0]


def max_by_branch(x, y):
    return lax.cond(x > y, lambda: x, lambda: y)


def sum_by_vectors(x, y):
    """Each step uses the one before twice, so there are 2^40 ways through."""
    both = jnp.stack([x, y, x * 0])
    for _ in range(40):
        both = 2 * both - both[::-1]
    return both.sum()


@pytest.mark.parametrize(
    ("region", "ufunc"),
    [(gcd_by_loop, np.gcd), (max_by_branch, np.maximum), (sum_by_vectors, np.add)],
)
@pytest.mark.parametrize("shape", [(3, 5), (40, 2000)])
def test_a_region_may_hold_loops_branches_and_vectors(region, ufunc, shape):
    x = np.random.default_rng(0).integers(1, 50, shape, np.int32)
    x *= np.arange(1, shape[0] + 1, dtype="i4")[:, None]
    np.testing.assert_array_equal(lax.reduce(x, np.int32(0), region, [1]), ufunc.reduce(x, 1))
