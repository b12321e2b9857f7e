"""The plugin as JAX meets it: choosing it, moving arrays, donation, asynchrony and errors."""

import gc
import os
import subprocess
import sys
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

import plait

PLAIT = jax.devices()[0]
CPU = jax.devices("cpu")[0]


def run_python(code, **environment):
    env = {k: v for k, v in (os.environ | environment).items() if v is not None}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def aligned(values):
    room = np.empty(values.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    view = room[start : start + values.nbytes].view(values.dtype)
    view[:] = values
    return view


# Choosing Plait


def test_nothing_changes_until_plait_is_chosen():
    done = run_python(
        "import jax; from jax._src.interpreters import mlir;"
        "print(jax.default_backend(), 'plait' in mlir._platform_specific_lowerings,"
        "      'libplait' in open('/proc/self/maps').read())",
        JAX_PLATFORMS=None,
    )
    assert done.stdout == "cpu False False\n"


def test_choosing_plait_alone_is_enough_and_quiet():
    done = run_python(
        "import jax; x = jax.numpy.arange(3) + 1; jax.debug.print('{}', x); jax.effects_barrier();"
        "print(x.device.platform)",
        JAX_PLATFORMS="plait",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "[1 2 3]\nplait\n", "")


@pytest.mark.parametrize(
    ("before", "environment", "message"),
    [
        ("", {"PLAIT_THREADS": "many"}, 'PLAIT_THREADS must be a positive whole number, but is "m'),
        ("", {"PLAIT_LIBRARY": "/absent.so"}, "Plait's library is not at /absent.so"),
        (
            "del jax._src.interpreters.mlir._platforms_with_donation",
            {},
            f"cannot work with JAX {jax.__version__}, which has no jax._src.interpreters.mlir._pl",
        ),
    ],
)
def test_a_failure_to_start_names_its_cause(before, environment, message):
    done = run_python(f"import jax\n{before}\njax.devices()", **environment)
    assert message in done.stderr.splitlines()[-1]


@pytest.mark.skipif("jax_cpu_flush_subnormals" not in jax.config.values, reason="a newer option")
def test_keeping_subnormals_is_refused_on_plait_alone():
    halve, tiny = jax.jit(lambda x: x / 2), np.float32(2.0**-126)
    assert halve(tiny).item() == 0
    jax.config.update("jax_cpu_flush_subnormals", False)
    try:
        with pytest.raises(NotImplementedError, match="leave jax_cpu_flush_subnormals on"):
            halve(tiny)
        assert halve(jax.device_put(tiny, CPU)).item() == 2.0**-127
    finally:
        jax.config.update("jax_cpu_flush_subnormals", True)


def test_the_package_and_the_library_have_one_version():
    assert f"Plait {plait.__version__} " in PLAIT.client.platform_version


def test_an_idle_process_uses_no_cpu():
    done = run_python(
        "import jax, time, pathlib\n"
        "jax.block_until_ready(jax.numpy.tanh(jax.numpy.ones(1 << 22)))\n"
        "time.sleep(0.2)\n"
        "for task in pathlib.Path('/proc/self/task').iterdir():\n"
        "    name, state = (task / 'stat').read_text().split()[1:3]\n"
        "    if 'plait' in name: print(state)\n"
    )
    assert set(done.stdout.split()) == {"S"}


def test_a_dump_has_each_stage_and_its_time(tmp_path, monkeypatch):
    def dumped(x):
        return jnp.sin(x) * 2

    monkeypatch.setenv("PLAIT_DUMP", str(tmp_path / "new" / "folder"))
    jax.jit(dumped)(np.ones(3, "f4"))
    (folder,) = tmp_path.glob("new/folder/*-jit_dumped")
    (thunks,) = folder.glob("*-thunks.txt")
    assert "result0: tensor<3xf32>" in thunks.read_text()
    assert "sine" in min(folder.iterdir()).read_text()
    assert "ms  thunks" in (folder / "times.txt").read_text()

    monkeypatch.setenv("PLAIT_DUMP", str(thunks))
    with pytest.raises(jax.errors.JaxRuntimeError, match="PLAIT_DUMP: cannot write"):
        jax.jit(dumped)(np.ones(4, "f4"))


# Transfers

TYPES = "bool int2 uint4 int8 uint16 int32 float16 bfloat16 float32 complex64 float8_e5m2"


@pytest.mark.parametrize("dtype", [*TYPES.split(), "float4_e2m1fn"])
def test_any_view_goes_there_and_back(dtype):
    whole = (np.arange(24).reshape(2, 3, 4) % 5 - 2).astype(jnp.dtype(dtype))
    repeated = np.broadcast_to(whole[0, 0], (3, 4))
    for view in (whole, whole.T, whole[::-1, :, ::2], whole[:0], whole[1, 1, 1], repeated):
        back = np.asarray(jax.device_put(view))
        assert (back.dtype, back.shape, back.tobytes()) == (view.dtype, view.shape, view.tobytes())


def test_aligned_memory_is_not_copied_either_way():
    host = aligned(np.arange(1000, dtype="f4"))
    array = jax.device_put(host)
    assert array.unsafe_buffer_pointer() == np.asarray(array).ctypes.data == host.ctypes.data
    assert jax.device_put(host[1:]).unsafe_buffer_pointer() % 64 == 0


def test_a_numpy_view_outlives_its_array():
    array = jnp.arange(100_000.0) * 2
    view = np.asarray(array)
    array.delete()
    jax.block_until_ready([jnp.zeros(100_000) for _ in range(4)])
    np.testing.assert_array_equal(view, np.arange(100_000) * 2)


def test_arrays_move_between_back_ends_and_can_be_copied():
    array = jax.device_put(jax.device_put(jnp.arange(5), CPU) + 1, PLAIT)
    copy = jax.device_put(array, PLAIT, may_alias=False)
    assert copy.unsafe_buffer_pointer() != array.unsafe_buffer_pointer()
    assert (copy.device, copy.tolist()) == (PLAIT, [1, 2, 3, 4, 5])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_dlpack_shares_memory(dtype):
    array = jnp.arange(100, dtype=dtype)
    back = jnp.from_dlpack(array)
    assert (back.device, back.tolist()) == (PLAIT, list(range(100)))
    assert back.unsafe_buffer_pointer() == array.unsafe_buffer_pointer()


def test_dlpack_with_numpy():
    array = jnp.arange(100.0)
    assert np.from_dlpack(array).ctypes.data == array.unsafe_buffer_pointer()
    host = aligned(np.arange(100, dtype="i4"))
    shared = jnp.from_dlpack(host, device=PLAIT, copy=False)
    assert (shared.device, shared.unsafe_buffer_pointer()) == (PLAIT, host.ctypes.data)
    assert jnp.from_dlpack(host[1:]).tolist() == list(range(1, 100))
    assert jnp.from_dlpack(host, device=CPU).device == CPU


def test_dlpack_with_torch():
    torch = pytest.importorskip("torch")
    array = jnp.arange(6, dtype="bfloat16").reshape(2, 3)
    tensor = torch.from_dlpack(array)
    assert tensor.data_ptr() == array.unsafe_buffer_pointer()
    back = jnp.from_dlpack(tensor.T + 1)
    assert (back.device, back.tolist()) == (PLAIT, [[1, 4], [2, 5], [3, 6]])


# Donation

increment = jax.jit(lambda x: x + 1, donate_argnums=0)


def test_a_donated_array_gives_its_memory():
    array = jnp.zeros(1000)
    address = array.unsafe_buffer_pointer()
    for _ in range(50):
        previous, array = array, increment(array)
        assert previous.is_deleted()
    assert array.unsafe_buffer_pointer() == address
    np.testing.assert_array_equal(array, 50)
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        increment(previous)


def test_donation_never_changes_what_numpy_sees():
    host = aligned(np.zeros(1000, "f4"))
    np.testing.assert_array_equal(increment(jax.device_put(host)), 1)
    np.testing.assert_array_equal(host, 0)

    array = jnp.zeros(1000)
    view = np.asarray(array)
    np.testing.assert_array_equal(increment(array), 1)
    np.testing.assert_array_equal(view, 0)


def test_an_array_can_be_donated_and_passed_again():
    array = jnp.arange(1000.0)
    result = jax.jit(lambda a, b: a + b[::-1], donate_argnums=0)(array, array)
    np.testing.assert_array_equal(result, 999)


# Asynchrony


def test_a_call_returns_before_its_result_is_ready():
    gate = threading.Event()

    def wait(x):
        assert gate.wait(60)
        return x

    held = jax.jit(lambda x: io_callback(wait, x, x))(jnp.arange(4.0))
    later = increment(held * 2)
    assert not later.is_ready()
    gate.set()
    assert later.tolist() == [1, 3, 5, 7]


# Memory and errors


def test_memory_is_counted_and_given_back():
    function = jax.jit(lambda x, y: (x @ x) @ y, donate_argnums=1)
    shape = jax.ShapeDtypeStruct((256, 256), "f4")
    planned = function.lower(shape, shape).compile().memory_analysis()
    size = 256 * 256 * 4
    assert planned.argument_size_in_bytes == 2 * size
    assert planned.output_size_in_bytes == planned.alias_size_in_bytes == size
    assert planned.temp_size_in_bytes >= size

    x, y = jnp.ones((256, 256)), jnp.ones((256, 256))
    y = function(x, y).block_until_ready()
    gc.collect()
    before = PLAIT.memory_stats()["bytes_in_use"]
    function(x, y).block_until_ready().delete()
    assert PLAIT.memory_stats()["bytes_in_use"] == before - size


def test_a_terabyte_is_an_error_and_the_process_goes_on():
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="RESOURCE_EXHAUSTED"):
        jnp.ones((1 << 20, 1 << 20), "u1").block_until_ready()
    assert jnp.ones(3).sum() == 3


def test_an_unsupported_op_names_itself_and_the_users_line():
    def unsupported(x):
        return jax.ffi.ffi_call("old_style", x, custom_call_api_version=2)(x)

    line = unsupported.__code__.co_firstlineno + 1
    place = f"{Path(__file__).name}:{line}: custom_call: old_style"
    with pytest.raises(jax.errors.JaxRuntimeError, match=place):
        jax.jit(unsupported)(jnp.ones(3))


def test_platform_dependent_prefers_plait_and_then_cpu():
    def choose(**branches):
        branches = {name: (lambda v=value: v) for name, value in branches.items()}
        eager = jax.lax.platform_dependent(**branches)
        assert eager == jax.jit(lambda: jax.lax.platform_dependent(**branches))()
        return eager

    assert choose(tpu=1, cpu=2, default=3) == 2
    assert choose(cpu=2, plait=4) == 4
    assert choose(tpu=1, default=3) == 3
