"""Saved executables from Python: JAX's two ways to keep one, plait.export, and the C package."""

import os
import pickle
import re
import runpy
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback, serialize_executable
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import plait

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["PLAIT_LIBRARY"]).parent
SYMMETRIC = np.array([[2, 1], [1, 2]], np.float32)


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def in_new_process(scenario, folder, **environment):
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4"} | environment
    return output_of(sys.executable, __file__, scenario.__name__, folder, env=env)


def sections_of(file):
    """Reads a file by docs/format.md alone."""
    signature, checksum, version, size = struct.unpack_from("<8sIIQ", file)
    assert (signature, version, size) == (b"\x89PLAIT\r\n", 1, len(file))
    assert checksum == zlib.crc32(file[12:])
    at, sections = 24, {}
    while at < size:
        kind, key_size, data_size = struct.unpack_from("<4sIQ", file, at)
        data_at = at + 16 + key_size
        sections[kind] = file[at + 16 : data_at], file[data_at : data_at + data_size]
        at = data_at + data_size
    assert at == size
    return sections


def test_the_file_is_as_the_manual_says(tmp_path):
    plait.export(jnp.sin, tmp_path / "sin.plait", np.float32(1))
    sections = sections_of((tmp_path / "sin.plait").read_bytes())
    assert list(sections) == [b"OPTS", b"PROG", b"thnk"]
    assert sections[b"PROG"][1].startswith(b"ML\xefR")
    assert sections[b"thnk"][0].startswith(f"Plait {plait.__version__}, build ".encode())

    old = sections_of((ROOT / "tests/saved/version_1.plait").read_bytes())
    assert old[b"OPTS"][1].startswith(b"\x0edevices\x02\x02\x1areplica_count\x02")


def test_each_saved_option_is_in_the_manual_and_in_a_kept_file():
    names = re.findall(r'{"(\w+)", &', (ROOT / "src/api/saved_options.c").read_text())
    manual = (ROOT / "docs/format.md").read_text()
    files = [sections_of(path.read_bytes()) for path in (ROOT / "tests/saved").glob("*.plait")]
    kept = b"".join(file[kind][1] for file in files for kind in {b"OPTS", b"EXEC"} & file.keys())
    assert len(names) >= 23
    for name in names:
        assert f"`{name}`" in manual
        assert bytes([2 * len(name)]) + name.encode() in kept


def spread(x):
    mesh = jax.sharding.Mesh(jax.devices()[::-1], "x", axis_types=AxisType.Auto)
    return jax.device_put(x, NamedSharding(mesh, P("x")))


def centred(x):
    return x - x.mean(), jnp.linalg.eigvalsh(x[:2, None] * SYMMETRIC)


def check_centred(function):
    y, eigenvalues = function(spread(np.ones(8, np.float32)))
    np.testing.assert_array_equal(y, np.zeros(8))
    np.testing.assert_allclose(eigenvalues, [1, 3], rtol=1e-6)
    assert y.sharding.spec == P("x")


def keep(folder):
    jax.config.update("jax_compilation_cache_dir", f"{folder}/cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_raise_persistent_cache_errors", True)
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    compiled = jax.jit(centred).lower(spread(np.ones(8, np.float32))).compile()
    check_centred(compiled)
    Path(folder, "kept").write_bytes(pickle.dumps(serialize_executable.serialize(compiled)))
    print("hit" if "/jax/compilation_cache/cache_hits" in events else "missed")


def reuse(folder):
    """LAPACK is not loaded until this needs it."""
    kept = pickle.loads(Path(folder, "kept").read_bytes())
    devices = jax.devices()[::-1]
    check_centred(serialize_executable.deserialize_and_load(*kept, execution_devices=devices))
    keep(folder)


def test_another_process_uses_the_cache_and_a_serialized_executable(tmp_path):
    assert in_new_process(keep, tmp_path) == "missed\n"
    assert in_new_process(reuse, tmp_path) == "hit\n"


def test_a_serialized_executable_keeps_its_donation():
    compiled = jax.jit(lambda x: 2 * x, donate_argnums=0).lower(jnp.ones(1000)).compile()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    x = jnp.arange(1000.0)
    np.testing.assert_array_equal(loaded(x), 2 * np.arange(1000))
    assert x.is_deleted()


def test_weights_go_into_the_file_once(tmp_path):
    weights = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)
    plait.export(lambda x: x @ weights, tmp_path / "model.plait", weights[:9])
    assert 1 < (tmp_path / "model.plait").stat().st_size / weights.nbytes < 1.05


def test_random_numbers_can_be_exported(tmp_path):
    """JAX 0.12 draws them with an op that older versions of StableHLO lack."""
    key = np.zeros(2, "u4")
    plait.export(lambda key: jax.random.truncated_normal(key, -1, 1), tmp_path / "draw.plait", key)
    assert (tmp_path / "draw.plait").stat().st_size


def test_export_names_what_a_file_cannot_carry(tmp_path):
    def look_up(x):
        return x

    def talkative(x):
        jax.debug.print("x is {}", x)
        return jax.lax.fori_loop(0, 3, lambda _, y: io_callback(look_up, x, y), x)

    path = tmp_path / "model.plait"
    with pytest.raises(plait.ExportError, match=r"debug_print at .*saving_test.py.*look_up at "):
        plait.export(talkative, path, np.float32(1))
    with pytest.raises(plait.ExportError, match="the handler lapack_ssyevd_ffi"):
        plait.export(jnp.linalg.eigvalsh, path, SYMMETRIC)
    assert not list(tmp_path.iterdir())
    plait.export(jnp.linalg.eigvalsh, path, SYMMETRIC, handlers=["lapack_ssyevd_ffi"])
    assert path.exists()


def export_without_choosing_plait(folder):
    def solve(unused, system, power):
        return jnp.linalg.solve(SYMMETRIC, system["b"]) ** power

    shape = jax.ShapeDtypeStruct((2,), np.float32)
    plait.export(jax.jit(solve, static_argnums=2), f"{folder}/solve.plait", shape, {"b": shape}, 2)
    assert jax.default_backend() == "cpu"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def printed_by(program, model, arguments, **environment):
    data = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(arguments))
    return [float(line) for line in output_of(program, model, input=data, env=environment).split()]


def test_the_example_builds_with_pkg_config_and_trains(prefix, tmp_path):
    example = ROOT / "examples/run_saved.c"
    assert len(example.read_text().splitlines()) < 60
    (folder,) = prefix.glob("**/pkgconfig")
    flags = output_of("pkgconf", "--cflags", "--libs", folder / "plait.pc").split()
    output_of("cc", "-Wall", "-Werror", example, *flags, "-o", tmp_path / "run_saved")

    step, arguments = runpy.run_path(ROOT / "bench/models/mlp_train.py")["build"]()
    plait.export(step, tmp_path / "mlp.plait", *arguments)
    loss = printed_by(
        tmp_path / "run_saved", tmp_path / "mlp.plait", arguments, LD_LIBRARY_PATH=folder.parent
    )
    assert np.float32(loss) == jax.jit(step)(*arguments)[0]


def test_the_example_builds_with_cmake_and_runs_an_export_from_xla(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(plait {plait.__version__} REQUIRED)
        foreach(kind plait static)
          add_executable(with_${{kind}} {ROOT}/examples/run_saved.c)
          target_link_libraries(with_${{kind}} plait::${{kind}})
        endforeach()
    """)
    output_of("cmake", "-G", "Ninja", "-B", tmp_path, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)

    in_new_process(export_without_choosing_plait, tmp_path, JAX_PLATFORMS="cpu")
    arguments = np.zeros(2, np.float32), np.array([7, 8], np.float32)
    for program in ("with_plait", "with_static"):
        found = printed_by(tmp_path / program, tmp_path / "solve.plait", arguments)
        np.testing.assert_allclose(found, [4, 9], rtol=1e-6)
    assert output_of(prefix / "bin/plait", "--version") == f"plait {plait.__version__}\n"


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
