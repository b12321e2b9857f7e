"""The `plait` command, as a user runs it."""

import io
import json
import os
import pty
import re
import shutil
import signal
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(os.environ["PLAIT_LIBRARY"]).parent / "bin/plait"
DOT = ROOT / "tests/saved/version_1.mlir"
SHARDED = ROOT / "tests/fuzz/seeds/sharded.mlir"
ROUTINES = ROOT / "tests/fuzz/seeds/routines.mlir"
ROWS = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", ROWS)


def plait(*words, code=0, **environment):
    """What it prints to stdout, and after that to stderr."""
    done = subprocess.run(
        [COMMAND, *words], capture_output=True, text=True, timeout=60, env=os.environ | environment
    )
    assert done.returncode == code, done.stderr
    assert bool(done.stderr) == bool(code)
    return done.stdout + done.stderr


def program(text):
    Path("program.mlir").write_text(text)
    return "program.mlir"


def identity(kind):
    return program(f"func.func @main(%x: {kind}) -> {kind} {{ return %x : {kind} }}")


def test_usage():
    assert re.fullmatch(r"plait \d+\.\d+\.\d+\n", plait("--version"))
    assert 'no command "walk"' in plait("walk", code=2)
    assert "run has no option --fast" in plait("run", DOT, "--fast", code=2)
    assert 'from 1 to 65536, but got "0"' in plait("run", DOT, "--devices=0", code=2)
    assert 'but got "0x2"' in plait("run", DOT, "--devices=0x2", code=2)
    assert "plait compile PROGRAM -o FILE" in plait("compile", DOT, code=2)
    assert "cannot read nothing.mlir: No such file" in plait("run", "nothing.mlir", code=1)


def test_the_manual_has_every_command_and_option():
    manual = (ROOT / "docs/command.md").read_text()
    commands = re.findall(r"^  (\w+) ", plait("--help"), re.MULTILINE)
    assert commands == ["compile", "run", "inspect", "bench", "doctor"]
    options = {name for c in commands for name in re.findall(r"  (--\w+)", plait(c, "--help"))}
    assert options == set(re.findall(r"^\| `(--\w+)", manual, re.MULTILINE))


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_manual_has_every_key_of_the_json():
    table = (ROOT / "docs/command.md").read_text().partition("## JSON")[2].partition("\n## ")[0]
    found = {
        command: json.loads(plait(command, *words, "--json"))
        for command, *words in [("inspect", DOT), ("bench", DOT, "--seconds=1e-3"), ("doctor",)]
    }
    assert keys_in(found) - set(found["doctor"]["engines"]) == set(re.findall(r"`(\w+)`", table))


def test_a_run_compiles_once():
    plait("run", DOT, "--random", "--devices=2", PLAIT_DUMP="dump")
    assert len(list(Path("dump").iterdir())) == 1


def test_a_saved_executable_runs_here_and_elsewhere():
    plait("compile", DOT, "-o", "dot.plait")
    plait("compile", DOT, "-o", "other.plait", PLAIT_ISA="portable")
    for file, is_recompiled in (("dot.plait", False), ("other.plait", True)):
        assert plait("run", file, "rows.npy") == "result0: tensor<2xf32> 321 654\n"
        found = json.loads(plait("inspect", file, "--json"))
        assert (found["why_recompiled"] is not None) == is_recompiled
    plait("compile", "other.plait", "-o", "other.plait")
    assert Path("other.plait").read_bytes() == Path("dot.plait").read_bytes()

    plait("compile", DOT, "-o", "arm.plait", "--target", "neon")
    assert "neon" in json.loads(plait("inspect", "arm.plait", "--json"))["device"]
    assert plait("run", "arm.plait", "rows.npy").endswith(" 321 654\n")

    Path("cut.plait").write_bytes(Path("dot.plait").read_bytes()[:-1])
    assert "cut.plait: the saved executable is cut off" in plait("run", "cut.plait", code=1)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_workspaces_for_fewer_threads_are_not_used():
    plait("compile", ROUTINES, "-o", "saved.plait", PLAIT_THREADS="1")
    assert "recompiled because" in plait("inspect", "saved.plait", PLAIT_THREADS="2")
    assert plait("run", "saved.plait", "--random") == plait("run", ROUTINES, "--random")


def test_a_wrong_argument_is_named():
    np.save("doubles.npy", ROWS.astype(float))
    np.save("turned.npy", ROWS.T)
    np.save("words.npy", ["a"])
    np.save("records.npy", np.zeros(2, "f4,i4"))
    np.savez("archive.npz", ROWS)
    Path("cut.npy").write_bytes(Path("rows.npy").read_bytes()[:-1])
    for files, problem in [
        (["doubles.npy"], ", but doubles.npy holds tensor<2x3xf64>"),
        (["turned.npy"], ", but turned.npy holds tensor<3x2xf32>"),
        (["words.npy"], ": words.npy: the array's type '<U1'"),
        (["records.npy"], ": records.npy: the array is of records"),
        (["archive.npz"], ": archive.npz: this is a .npz archive"),
        (["cut.npy"], ": cut.npy: the file has 23 bytes of data"),
        ([], ", but got no file"),
    ]:
        assert f"parameter 0 wants tensor<2x3xf32>{problem}" in plait("run", DOT, *files, code=1)
    assert "no parameter left for cut.npy" in plait("run", DOT, "rows.npy", "cut.npy", code=1)


TYPES = {"i1": "?", "i8": "i1", "ui16": "u2", "i32": "i4", "ui64": "u8", "f16": "f2", "f64": "f8"}
TYPES |= {"complex<f32>": "c8", "complex<f64>": "c16"}


@pytest.mark.parametrize("element", TYPES)
def test_npy_of_every_version_and_order(element):
    array = np.arange(24).reshape(2, 3, 4) % 5 * (1 + 2j if "complex" in element else 1)
    array = array.astype(TYPES[element])
    path = identity(f"tensor<2x3x4x{element}>")
    for version, order, byte_order in [((1, 0), "C", ">"), ((2, 0), "F", "<"), ((3, 0), "F", ">")]:
        file = io.BytesIO()
        saved = array.astype(array.dtype.newbyteorder(byte_order), order=order)
        np.lib.format.write_array(file, saved, version)
        Path("x.npy").write_bytes(file.getvalue())
        plait("run", path, "x.npy", "-o", "out")
        np.testing.assert_array_equal(np.load("out/result0.npy"), array, strict=True)


@pytest.mark.parametrize(
    ("kind", "array"),
    [
        ("f32", np.float32(1.5)),
        ("0x3xf32", np.zeros((0, 3), np.float32, order="F")),
        ("2xbf16", np.array([1.5, -2], ml_dtypes.bfloat16)),
        ("2xf8E5M2", np.array([1.5, -2], ml_dtypes.float8_e5m2)),
        ("2xi4", np.array([3, -2], ml_dtypes.int4)),
    ],
)
def test_npy_of_odd_shapes_and_types(kind, array):
    np.save("x.npy", array)
    printed = plait("run", identity(f"tensor<{kind}>"), "x.npy").split()[2:]
    assert list(map(float, printed)) == array.astype(float).ravel().tolist()
    plait("run", "program.mlir", "x.npy", "-o", ".")
    np.testing.assert_array_equal(np.load("result0.npy").view(array.dtype), array, strict=True)


def test_a_sharded_program_takes_and_gives_whole_arrays():
    x = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)
    np.save("x.npy", x)
    plait("run", SHARDED, "x.npy", "-o", ".", "--devices", "2")
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    np.testing.assert_allclose(np.load("result0.npy"), expected, rtol=1e-6)
    assert "is for 2 devices, but --devices says 4" in plait("run", SHARDED, "--devices=4", code=1)


def test_replicas_have_a_leading_dimension():
    path = program("""
      func.func @main(%own: tensor<3xf32>, %shared: tensor<2x3xf32>) -> tensor<2x3xf32> {
        %other = "stablehlo.collective_permute"(%own) {source_target_pairs =
          dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>} : (tensor<3xf32>) -> tensor<3xf32>
        %wide = stablehlo.broadcast_in_dim %other, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
        %y = stablehlo.multiply %wide, %shared : tensor<2x3xf32>
        return %y : tensor<2x3xf32>
      }""")
    plait("run", path, "rows.npy", "rows.npy", "--devices", "2", "-o", ".")
    np.testing.assert_array_equal(np.load("result0.npy"), ROWS[::-1, None] * ROWS)


def test_checks_are_honoured():
    def case(name, check):
        return f"""func.func @{name}() {{
          %x = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
          %y = stablehlo.multiply %x, %x : tensor<2xf32>
          {check}
          return
        }}"""

    right = case("right", "check.expect_almost_eq_const %y, dense<[1.0, 4.00001]> : tensor<2xf32>")
    call = (
        "stablehlo.custom_call @check.expect_close(%y, %x) : (tensor<2xf32>, tensor<2xf32>) -> ()"
    )
    assert plait("run", program(right)) == "passed @right\n"
    printed = plait("run", program(f"{case('wrong', call)}\n// -----\n{right}"), code=1)
    assert printed.splitlines() == [
        "FAILED @wrong: check.expect_close, check 1 of 1: element 1 is 4, not 2",
        "passed @right",
        "plait: program.mlir: 1 of 2 functions with checks failed",
    ]


def test_a_check_that_cannot_be_honoured_fails():
    path = program("""func.func @nested(%i: tensor<i32>) {
      "stablehlo.case"(%i) ({
        check.expect_eq_const %i, dense<1> : tensor<i32>
        stablehlo.return
      }) : (tensor<i32>) -> ()
      return
    }""")
    assert "FAILED @nested: a check must stand directly" in plait("run", path, "--random", code=1)


def test_a_function_with_checks_may_call_main():
    path = program("""module attributes {mhlo.num_partitions = 2} {
      func.func @main(%x: tensor<i32>) -> tensor<i32> {
        %y = stablehlo.negate %x : tensor<i32>
        return %y : tensor<i32>
      }
      func.func @test() {
        %x = stablehlo.constant dense<3> : tensor<i32>
        %y = call @main(%x) : (tensor<i32>) -> tensor<i32>
        check.expect_eq_const %y, dense<-3> : tensor<i32>
        return
      }
    }""")
    assert plait("run", path) == plait("run", path, "--devices=2") == "passed @test\n"


@pytest.mark.parametrize(("bits", "code"), [("3F7FFFFD", 0), ("3F7FFFFC", 1), ("3F800004", 1)])
def test_a_call_of_expect_close_allows_three_ulps(bits, code):
    path = program(f"""
      func.func @main() {{
        %x = stablehlo.constant dense<0x{bits}> : tensor<f32>
        %y = stablehlo.constant dense<1.0> : tensor<f32>
        stablehlo.custom_call @check.expect_close(%x, %y) : (tensor<f32>, tensor<f32>) -> ()
        return
      }}""")
    plait("run", path, code=code)


def test_inspect():
    found = json.loads(plait("inspect", SHARDED, "--json"))
    assert (found["name"], found["partitions"], found["cliques"]) == ("softmax", 2, [[0, 1]])
    assert found["parameters"] == [{"type": "f32", "shape": [3, 8], "tile": [3, 4]}]
    assert found["device_memory"]["result_bytes"] == 48 and found["cost"]["transcendentals"] >= 12
    assert "all_reduce" in [thunk["kind"] for thunk in found["thunks"]]
    text = plait("inspect", SHARDED)
    assert "tensor<3x8xf32>, in tiles of tensor<3x4xf32>" in text and "at model.py:8" in text

    assert "routine" in plait("inspect", ROUTINES)
    assert "routine" not in plait("inspect", ROUTINES, "--option", "plait_use_routines=false")


def test_bench():
    donor = "func.func @main(%x: tensor<9xf32> {jax.buffer_donor = true}) -> tensor<9xf32>"
    path = program(donor + "{ %y = stablehlo.sine %x : tensor<9xf32>\n return %y : tensor<9xf32> }")
    found = json.loads(plait("bench", path, "--seconds", "0.01", "--json"))
    assert found["runs"] >= 3
    assert 0 < found["best_seconds"] <= found["median_seconds"] <= found["worst_seconds"]

    path = program("func.func @main(%x: tensor<2x3xf32>, %y: tensor<f32>) { return }")
    assert "--random makes one up" in plait("bench", path, "rows.npy", code=1)
    assert "median" in plait("bench", path, "rows.npy", "--random", "--seconds=1e-3")


def test_doctor():
    found = json.loads(
        plait("doctor", "--json", PLAIT_THREADS="1", PLAIT_ISA="portable", PLAIT_UCX="./absent.so")
    )
    assert (found["threads"], found["instruction_set"]) == (1, "portable")
    assert "UCX" in found["engines"]["UCX"]["problem"]
    assert "PLAIT_THREADS" in plait("doctor", code=1, PLAIT_THREADS="many")


def test_an_endless_run_shows_progress_on_a_terminal_and_can_be_stopped():
    path = program("""
      func.func @main(%x: tensor<i32>) -> tensor<i32> {
        %y = stablehlo.while(%i = %x) : tensor<i32> cond {
          %go = stablehlo.compare EQ, %i, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        } do {
          %next = stablehlo.multiply %i, %i : tensor<i32>
          stablehlo.return %next : tensor<i32>
        }
        return %y : tensor<i32>
      }""")
    screen, terminal = pty.openpty()
    with subprocess.Popen([COMMAND, "run", path, "--random"], stderr=terminal) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"running: 1 s" not in shown:
                shown += os.read(screen, 100)
        finally:
            process.send_signal(signal.SIGTERM)
            os.close(screen)
    assert process.returncode == -signal.SIGTERM


NAME = "</title><script>alert(1)</script>'\"&\\é"


def write_profile():
    escaped = "".join(f"\\{byte:02X}" for byte in NAME.encode())
    text = SHARDED.read_text().replace("@softmax", f'@"{escaped}"')
    path = program(text.replace("model.py", escaped + "\\FF"))
    plait("run", path, "--random", "--report", "report.html", "--trace", "trace.json")


def test_trace():
    write_profile()
    events = json.loads(Path("trace.json").read_bytes())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["ph"] == "M"]
    assert names == ["device 0", "stream 0", "device 1", "stream 0"]
    for pid in (1, 2):
        whole, *parts = [event for event in events if event["ph"] == "X" and event["pid"] == pid]
        assert whole["name"] == NAME
        assert "all_reduce" in [part["name"] for part in parts]
        assert f"{NAME}\ufffd:8" in [part["args"]["source"] for part in parts]
        assert all(whole["ts"] <= p["ts"] <= whole["ts"] + whole["dur"] for p in parts)


def check_report(html):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(html)
    assert not any(tag == "script" or {"src", "href"} & set(given) for tag, given in tags)
    assert [given["id"] for _, given in tags if "id" in given] == ["timeline", "memory", "slowest"]
    bars = [given["class"] for tag, given in tags if tag == "rect"]
    assert bars.count("collective") == 2 and "kernel" in bars
    assert {NAME, f"{NAME}\ufffd:8", "device 1, stream 0"} <= set(texts)


def test_report():
    write_profile()
    check_report(Path("report.html").read_text())


def test_a_group_of_collectives_is_charged_for_its_wait():
    move = """"stablehlo.collective_permute"(%x) {{source_target_pairs =
        dense<[[{}, {}]]> : tensor<1x2xi64>}} : (tensor<3xf32>) -> tensor<3xf32>"""
    path = program(f"""func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {{
      %a = {move.format(0, 1)}
      %b = {move.format(1, 0)}
      return %a, %b : tensor<3xf32>, tensor<3xf32>
    }}""")
    plait("run", path, "--random", "--devices=2", "--report", "report.html")
    slowest = Path("report.html").read_text().partition("<table")[2]
    assert "collective_group" in slowest and "collective_permute" not in slowest


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_report_in_a_browser(tmp_path):
    write_profile()
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/profile"]
    page = (tmp_path / "report.html").as_uri()
    check_report(subprocess.check_output(["chromium", *flags, page], text=True, timeout=120))
