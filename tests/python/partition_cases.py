"""Automatic partitioning. partition_test.py runs these in a process with twelve devices."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import random_shardings
from jax import lax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

MESH = Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("x", "y"))
COLLECTIVE = re.compile(r"= (all_\w+|reduce_scatter|collective_\w+)")


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype("f4")


@pytest.fixture
def partitioned(tmp_path, monkeypatch):
    """Checks a function against one device, and returns its collectives and reported gathers."""

    def run(function, *placed, out=None):
        expected = jax.jit(lambda *xs: function(*xs))(*(x for x, _ in placed))
        inputs = [jax.device_put(x, NamedSharding(MESH, spec)) for x, spec in placed]
        options = {} if out is None else {"out_shardings": NamedSharding(MESH, out)}
        with monkeypatch.context() as patch:
            patch.setenv("PLAIT_DUMP", str(tmp_path))
            compiled = jax.jit(function, **options).lower(*inputs).compile()
        jax.tree.map(np.testing.assert_array_equal, compiled(*inputs), expected)

        program = max(tmp_path.glob("*/*-dead_code.txt")).read_text()
        gathers = next(tmp_path.glob("*/*-gathers.txt")).read_text()
        return set(COLLECTIVE.findall(program)), gathers

    return run


@pytest.mark.parametrize(
    ("before", "after", "collectives"),
    [
        (P(), P("x", "y"), set()),
        (P("x"), P(("x", "y")), set()),
        (P("x", "y"), P("x"), {"all_gather"}),
        (P("x"), P(None, "x"), {"all_to_all"}),
        (P("x", "y"), P("y", "x"), {"collective_permute"}),
    ],
)
def test_resharding_takes_the_cheapest_collective(partitioned, before, after, collectives):
    assert partitioned(jnp.negative, (whole_numbers(8, 12), before), out=after) == (collectives, "")


@pytest.mark.parametrize(("out", "collective"), [(P(), "all_reduce"), (P("x"), "reduce_scatter")])
def test_a_product_sums_partial_results(partitioned, out, collective):
    operands = (whole_numbers(6, 8), P(None, "x")), (whole_numbers(8, 4), P("x"))
    assert partitioned(jnp.matmul, *operands, out=out) == ({collective}, "")


def test_a_loop_that_adds_up_products_reduces_once(partitioned, tmp_path):
    def accumulate(batches, first):
        def step(total, x):
            return total + 2 * (x.T @ x), None

        return lax.scan(lambda total, xs: lax.scan(step, total, xs), first, batches)[0]

    operands = (whole_numbers(2, 3, 8, 5), P(None, None, ("x", "y"))), (whole_numbers(5, 5), P())
    assert partitioned(accumulate, *operands) == ({"all_reduce"}, "")
    program = next(tmp_path.glob("*/*-defer_sums.txt")).read_text()
    assert re.findall(r"^( +)%\d+ = all_reduce", program, re.MULTILINE) == ["  "]


@pytest.mark.parametrize(
    ("before", "after"), list(itertools.permutations([(3, 4), (6, 2), (4, 3), (2, 6), (12,)], 2))
)
def test_a_reshape_keeps_only_the_cuts_that_both_sides_can_have(before, after):
    x = np.arange(12).reshape(before)

    def along_last(x):
        spec = P(*[None] * (x.ndim - 1), ("x", "y"))
        return lax.with_sharding_constraint(x, NamedSharding(MESH, spec))

    function = jax.jit(lambda x: (along_last(x.reshape(after)), along_last(-x).reshape(after)))
    results = function(jax.device_put(x, NamedSharding(MESH, P())))
    np.testing.assert_array_equal(results, [x.reshape(after), -x.reshape(after)])


def convolve(x):
    kernel = whole_numbers(1, 1, 3, 3)
    return lax.conv(x[None, None], kernel, (2, 1), "SAME")[0, 0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.roll(x, 1, 0) + jnp.roll(x, -3, 1),
        lambda x: jnp.pad(x[1:] - x[:-1], ((1, 0), (0, 0))),
        lambda x: x[::-1, ::2],
        lambda x: x.at[1:-1, 1:-1].add(x[2:, 1:-1] + x[1:-1, :-2]),
        lambda x: x.at[1:].set(x[:-1]),
        lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (3, 3), (1, 2), "SAME"),
        lambda x: lax.fori_loop(0, 3, lambda _, u: u + jnp.roll(u, 1, 1), x),
        convolve,
    ],
)
def test_shifts_and_windows_exchange_edges(partitioned, function):
    outcome = partitioned(function, (whole_numbers(16, 24), P("x", "y")))
    assert outcome == ({"collective_permute"}, "")


def test_padding_of_uneven_tiles_is_never_counted(partitioned):
    def summaries(x):
        odd = x[:13, :7] - 10
        return odd.sum(), odd.max(0), odd.argmax(1), odd.T @ odd

    assert partitioned(summaries, (whole_numbers(16, 8), P("x", "y")))[1] == ""


def test_indices_clamp_against_the_whole_array():
    x = np.arange(24).reshape(2, 12)
    placed = jax.device_put(x, NamedSharding(MESH, P(None, "x")))
    last_columns = jax.jit(lambda x, at: lax.dynamic_slice(x, (0, at), (2, 8)))(placed, 40)
    np.testing.assert_array_equal(last_columns, x[:, 4:])


ROWS = np.array([13, 0, 99, 7, 13, -1])


@pytest.mark.parametrize(
    ("function", "collectives"),
    [
        (lambda x, rows: x[rows], {"all_reduce"}),
        (lambda x, rows: x[rows, rows], {"all_reduce"}),
        (lambda x, rows: x[11], {"all_reduce"}),
        (lambda x, rows: lax.dynamic_slice(x, rows[2:4], (9, 3)), {"all_reduce"}),
        (lambda x, rows: x.at[rows].max(2), set()),
        (lambda x, rows: x.at[rows, rows].add(1), set()),
        (lambda x, rows: lax.dynamic_update_slice(x, whole_numbers(9, 3), rows[3:5]), set()),
    ],
)
def test_each_device_serves_the_indices_in_its_tile(partitioned, function, collectives):
    outcome = partitioned(function, (whole_numbers(16, 24), P("x", "y")), (ROWS, P()))
    assert outcome == (collectives, "")


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.complex64, jnp.float8_e4m3fn])
def test_a_lookup_across_devices_keeps_every_bit(dtype):
    size = np.dtype(dtype).itemsize
    table = np.array([-0.0, np.nan, 1e-40, -1.0] * 4).astype(dtype)
    placed = jax.device_put(table, NamedSharding(MESH, P(("x", "y"))))
    rows = np.array([0, 5, 10, 15])
    found = np.asarray(jax.jit(lambda table, rows: table[rows])(placed, rows))
    np.testing.assert_array_equal(found.view(f"u{size}"), table[rows].view(f"u{size}"))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_passes_on_only_totals(partitioned, reverse):
    def scans(x):
        return lax.cumsum(x[:15], 0, reverse), lax.cummax(x, 1, reverse)

    assert partitioned(scans, (whole_numbers(16, 24), P("x", "y")))[1] == ""


@pytest.mark.parametrize("spec", [P(), P(("x", "y"))])
def test_a_scan_keeps_the_order_of_its_elements(spec):
    def last_nonzero(x, padding):
        return lax.reduce_window(x, 0, lambda a, b: jnp.where(b != 0, b, a), [8], [1], [padding])

    x = jax.device_put(np.int32([0, 1, 0, 2, 3, 0, 4, 0]), NamedSharding(MESH, spec))
    np.testing.assert_array_equal(last_nonzero(x, (7, 0)), [0, 1, 1, 2, 3, 3, 4, 4])
    np.testing.assert_array_equal(last_nonzero(x, (0, 7)), [4, 4, 4, 4, 4, 4, 4, 0])


@pytest.mark.parametrize("spec", [P(None, None, "x", "y"), P("x", "y")])
def test_a_convolutional_network_trains_without_gathers(partitioned, spec):
    def loss(images, first, depthwise):
        x = lax.conv(images, first, (2, 2), "SAME")
        x = lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", feature_group_count=4)
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").sum()

    weights = (whole_numbers(4, 2, 3, 3), P()), (whole_numbers(4, 1, 3, 3), P())
    outcome = partitioned(jax.grad(loss, (0, 1, 2)), (whole_numbers(2, 2, 32, 32), spec), *weights)
    assert outcome[1] == ""


@pytest.mark.parametrize(
    ("spec", "collectives"), [(P(("x", "y")), set()), (P("x", "y"), {"all_gather"})]
)
def test_lapack_calls_are_cut_along_their_batch_alone(partitioned, spec, collectives):
    def decompose(x):
        return lax.linalg.eigh(x, symmetrize_input=False), jnp.linalg.svd(x, compute_uv=False)

    assert partitioned(decompose, (whole_numbers(8, 6, 6), spec))[0] == collectives


def test_a_gather_is_reported_with_its_source_line(partitioned):
    _, gathers = partitioned(lambda x: lax.sort(x, 0), (whole_numbers(8, 4), P("x", "y")))
    assert re.fullmatch(r".*partition_cases\.py:\d+: sort gathers operand \d.*", gathers, re.DOTALL)


def test_shardings_spread_back_to_arguments_and_on_to_results():
    wanted = NamedSharding(MESH, P("y", "x"))
    function = jax.jit(lambda x: lax.with_sharding_constraint(2 * x.T, wanted).sum(1))
    compiled = function.lower(whole_numbers(4, 6)).compile()
    assert compiled.input_shardings[0][0].is_equivalent_to(NamedSharding(MESH, P("x", "y")), 2)
    assert compiled.output_shardings.is_equivalent_to(NamedSharding(MESH, P("y")), 1)


def test_a_partly_manual_region_is_partitioned_further():
    def body(tile):
        return lax.psum(tile @ tile.T, "x") + lax.axis_index("x")

    x = whole_numbers(4, 8)
    function = jax.shard_map(body, mesh=MESH, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
    total = x[:2] @ x[:2].T + x[2:] @ x[2:].T
    result = jax.jit(function)(jax.device_put(x, NamedSharding(MESH, P("x", "y"))))
    np.testing.assert_array_equal(result, np.concatenate([total, total + 1]))


def test_a_product_can_stay_unreduced():
    mesh = Mesh(MESH.devices, MESH.axis_names, axis_types=(AxisType.Explicit,) * 2)
    a, b = whole_numbers(4, 6), whole_numbers(6, 2)
    with jax.set_mesh(mesh):
        operands = jax.device_put(a, P(None, "x")), jax.device_put(b, P("x"))
        partial = jax.jit(lambda a, b: jnp.dot(a, b, out_sharding=P(unreduced={"x"})))(*operands)
        np.testing.assert_array_equal(partial.addressable_shards[0].data, a[:, :3] @ b[:3])
        np.testing.assert_array_equal(jax.reshard(partial, P()), a @ b)


def test_a_sum_stays_unreduced_through_a_loop():
    def accumulate(lefts, right):
        def step(total, left):
            return total + jnp.dot(left, right, out_sharding=P(unreduced={"x"})), None

        return lax.scan(step, jax.reshard(jnp.zeros((4, 2)), P(unreduced={"x"})), lefts)[0]

    mesh = Mesh(MESH.devices, MESH.axis_names, axis_types=(AxisType.Explicit,) * 2)
    a, b = whole_numbers(3, 4, 6), whole_numbers(6, 2)
    with jax.set_mesh(mesh):
        terms = jax.jit(accumulate)(
            jax.device_put(a, P(None, None, "x")), jax.device_put(b, P("x"))
        )
    np.testing.assert_array_equal(terms.addressable_shards[0].data, a.sum(0)[:, :3] @ b[:3])
    np.testing.assert_array_equal(terms.addressable_shards[2].data, a.sum(0)[:, 3:] @ b[3:])


def test_an_array_moves_to_a_mesh_in_another_order():
    x = whole_numbers(4, 6)
    shuffled = Mesh(MESH.devices.ravel()[[2, 0, 1, 3]].reshape(2, 2), ("x", "y"))
    placed = jax.device_put(x, NamedSharding(MESH, P("x", "y")))
    moved = jax.device_put(placed, NamedSharding(shuffled, P("y", "x")))
    for shard in moved.addressable_shards:
        np.testing.assert_array_equal(shard.data, x[shard.index])


def test_tiles_become_terms_without_moving():
    mesh = Mesh(MESH.devices, MESH.axis_names, axis_types=(AxisType.Explicit,) * 2)
    with jax.set_mesh(mesh):
        terms = jax.reshard(jax.device_put(np.arange(1, 5), P("x")), P(unreduced={"x"}))
        np.testing.assert_array_equal(terms.addressable_shards[0].data, [1, 2, 0, 0])
        np.testing.assert_array_equal(terms.addressable_shards[2].data, [0, 0, 3, 4])


def test_a_callback_runs_once_on_whole_arrays():
    seen, x = [], whole_numbers(4, 4)

    def reverse(array):
        seen.append(np.array(array))
        return np.asarray(array)[::-1]

    function = jax.jit(lambda x: jax.pure_callback(reverse, x, x) + x)
    result = function(jax.device_put(x, NamedSharding(MESH, P("x", "y"))))
    np.testing.assert_array_equal(result, x[::-1] + x)
    np.testing.assert_array_equal(seen, [x])


def test_a_partitioned_callback_gets_the_shards_of_each_device():
    seen, x = [], whole_numbers(4, 6)
    placed = jax.device_put(x, NamedSharding(MESH, P("y", "x")))

    def note(shard, total):
        seen.append((shard.tolist(), float(total)))

    jax.jit(lambda x: jax.debug.callback(note, -x, x.sum(), partitioned=True))(placed)
    jax.effects_barrier()
    shards = [(-x[shard.index]).tolist() for shard in placed.addressable_shards]
    assert sorted(seen) == sorted((shard, x.sum()) for shard in shards)


def test_a_sharding_is_inspected_once():
    seen = []

    def function(x):
        jax.debug.inspect_array_sharding(x.T, callback=seen.append)
        return x

    placed = jax.device_put(whole_numbers(4, 6), NamedSharding(MESH, P(("y", "x"))))
    compiled = jax.jit(function).lower(placed).compile()
    compiled.as_text()
    assert [sharding.spec for sharding in seen] == [P(None, ("y", "x"))]


def product_by_hand(choose=lambda sharding: sharding):
    """A product and its square, whose partitioner takes the operands as `choose` says."""

    def partition(mesh, operands, results):
        left, right = (choose(operand.sharding) for operand in operands)

        def on_tiles(a, b):
            total = lax.psum(a @ b, left.spec[1])
            return total, jnp.square(total)

        rows = NamedSharding(mesh, P(left.spec[0]))
        return mesh, on_tiles, (rows, rows), (left, right)

    function = custom_partitioning(lambda a, b: (a @ b, jnp.square(a @ b)))
    function.def_partition(partition, sharding_rule="i j, j k -> i k, i k")
    return function


def test_a_custom_partitioner_gives_the_program_for_tiles(partitioned):
    operands = (whole_numbers(6, 8), P("y", "x")), (whole_numbers(8, 4), P("x"))
    assert partitioned(product_by_hand(), *operands) == ({"all_reduce"}, "")


def test_a_custom_partitioner_may_ask_for_other_shardings(partitioned):
    def swapped(sharding):
        return sharding.update(spec=P(*({"x": "y", "y": "x"}.get(a) for a in sharding.spec)))

    operands = (whole_numbers(6, 8), P("y", "x")), (whole_numbers(8, 4), P("x"))
    assert "collective_permute" in partitioned(product_by_hand(swapped), *operands)[0]


def test_the_matrix_precision_reaches_a_custom_partitioners_products():
    a, b = np.full((6, 8), 1 + 2**-9, "f4"), np.ones((8, 4), "f4")
    placed = NamedSharding(MESH, P("y", "x")), NamedSharding(MESH, P("x"))
    function = jax.jit(product_by_hand(), compiler_options={"plait_matrix_precision": "bf16"})
    np.testing.assert_array_equal(function(*jax.device_put((a, b), placed))[0], 8)


def test_an_executable_outlives_its_custom_partitioner():
    a, b = whole_numbers(6, 8), whole_numbers(8, 4)
    operands = jax.device_put(
        (a, b), (NamedSharding(MESH, P("y", "x")), NamedSharding(MESH, P("x")))
    )
    compiled = [jax.jit(product_by_hand()).lower(*operands).compile() for _ in range(2)]
    first, second = (each.runtime_executable() for each in compiled)
    assert first.fingerprint == second.fingerprint  # or processes would refuse to run it together

    client, devices = first.client, operands[0].sharding._internal_device_list
    saved = client.serialize_executable(first)
    del compiled, first, second
    jax.clear_caches()
    loaded = client.deserialize_executable(saved, executable_devices=devices)
    assert "all_reduce" in loaded.hlo_modules()[0].to_string()  # which compiles it again
    tiles = loaded.execute_sharded(operands).disassemble_into_single_device_arrays()
    np.testing.assert_array_equal(tiles[0][0], (a @ b)[:3])


def test_the_failure_of_a_custom_partitioner_is_reported(partitioned):
    def refuse(sharding):
        raise ValueError("not like that")

    operands = (whole_numbers(6, 8), P("y", "x")), (whole_numbers(8, 4), P("x"))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)cases\.py:\d+.*not like that"):
        partitioned(product_by_hand(refuse), *operands)


def test_a_program_may_have_no_results():
    seen, x = [], whole_numbers(4, 4)
    function = jax.jit(lambda x: jax.debug.callback(seen.append, x.sum()))
    function(jax.device_put(x, NamedSharding(MESH, P("x"))))
    jax.effects_barrier()
    assert seen == [x.sum()]


def test_random_programs_under_random_shardings():
    for seed in range(120):
        random_shardings.check(seed)
