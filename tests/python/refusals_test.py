"""Malformed programs and those past a limit are refused by name, with little memory and stack."""

import os
import subprocess
from pathlib import Path

import pytest
from jax._src.lib import _jax

COMMAND = Path(os.environ["PLAIT_LIBRARY"]).parent / "bin/plait"
CAPS = [f"--data={512 << 20}", f"--stack={1 << 20}"]
T = "tensor<i32>"
DEEP = 50_000


def main(body="", kind=T, attributes=""):
    return f"func.func @main(%x: {kind}) -> {kind} {attributes} {{\n{body}\nreturn %x : {kind} }}"


def nested(opening, core, closing):
    return opening * DEEP + core + closing * DEEP


def chain_of_calls(depth, calls_each):
    """Each function passes its argument through the next, `calls_each` times."""
    functions = [f"func.func @f{depth}(%v0: {T}) -> {T} {{ %r = stablehlo.not %v0 : {T}"]
    functions[0] += f"\nreturn %r : {T} }}"
    for level in range(depth):
        name = f"f{level}" if level else "main"
        calls = "".join(
            f"%v{i + 1} = call @f{level + 1}(%v{i}) : ({T}) -> {T}\n" for i in range(calls_each)
        )
        functions.append(
            f"func.func @{name}(%v0: {T}) -> {T} {{\n{calls}return %v{calls_each} : {T} }}"
        )
    return "\n".join(functions)


def doubling(first, twice):
    """Aliases of which each holds the last one twice."""
    return first + "".join(twice.format(i + 1, i) for i in range(60))


PROGRAMS = {
    "rank": (main(kind=f"tensor<{'1x' * DEEP}i32>"), "over 64 dimensions"),
    "elements": (main(kind=f"tensor<{2**40}x{2**40}xi32>"), "2^48"),
    "size": (main(kind=f"tensor<{2**64}xi32>"), "too large"),
    "regions": (
        main(
            nested(
                '%r = "stablehlo.case"(%x) ({\n',
                "",
                f"stablehlo.return %x : {T} }}) : ({T}) -> {T}\n",
            )
        ),
        "regions nest more than 100 deep",
    ),
    "arrays": (
        main(attributes=f"attributes {{a = {nested('[', '1', ']')}}}"),
        "nests more than 100 deep",
    ),
    "dictionaries": (
        main(attributes=f"attributes {nested('{a = ', '1', '}')}"),
        "nests more than 100 deep",
    ),
    "literals": (
        main(f"%c = stablehlo.constant dense<{nested('[', '1', ']')}> : {T}"),
        "expected a number",
    ),
    "types": (main(kind=nested("tuple<", T, ">")), "nests more than 100 deep"),
    "modules": (nested("module {", main(), "}"), "regions nest more than 100 deep"),
    "tuples": (
        doubling(f"!t0 = {T}\n", "!t{0} = tuple<!t{1}, !t{1}>\n") + main(kind="!t60"),
        "more than 65536 tensors",
    ),
    "calls": (chain_of_calls(5000, 1), "more than 1000 deep"),
    "recursion": (main(f"%r = call @main(%x) : ({T}) -> {T}"), "@main is recursive"),
    "inlining": (chain_of_calls(60, 2), "more than 2097152 ops"),
    "devices": (
        f"module attributes {{mhlo.num_partitions = {2**30} : i32}} {{ {main()} }}",
        "from 1 to 65536",
    ),
}


def refusal(path):
    done = subprocess.run(
        ["prlimit", *CAPS, COMMAND, "inspect", path], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_past_a_limit(name, tmp_path):
    text, cause = PROGRAMS[name]
    (tmp_path / "program.mlir").write_text(text)
    assert cause in refusal(tmp_path / "program.mlir")


@pytest.mark.parametrize("twin", ["first_name", "dimensions"])
def test_bytecode_that_gives_an_attribute_twice(twin, tmp_path):
    """The twin is in the op's dictionary, or among its properties. MLIR would write neither."""
    text = """func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
        %y = "stablehlo.reverse"(%x) <{dimensions = array<i64: 0>}> {first_name = 1, other_name = 2}
            : (tensor<2xi32>) -> tensor<2xi32>
        return %y : tensor<2xi32>
    }"""
    sound = _jax.mlir.serialize_portable_artifact(text, "1.13.0", True)
    (tmp_path / "program.mlirbc").write_bytes(sound.replace(b"other_name", twin.encode()))
    assert f"the attribute {twin} is given twice" in refusal(tmp_path / "program.mlirbc")


def test_a_file_larger_than_memory(tmp_path):
    with (tmp_path / "sparse.mlir").open("w") as file:
        file.truncate(1 << 43)
    assert "too many for this machine's memory" in refusal(file.name)
