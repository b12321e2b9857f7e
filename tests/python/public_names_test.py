"""The names that every later release must keep."""

import inspect
import os
import re
import subprocess
from pathlib import Path

import plait
import plait.jax

ROOT = Path(__file__).parents[2]
PINS = (ROOT / "tests/c/api/abi_test.c").read_text()


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def test_the_library_exports_just_the_pinned_functions():
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols"]
    exported = subprocess.check_output([*command, os.environ["PLAIT_LIBRARY"]], text=True).split()
    assert set(exported) == {"GetPjrtApi", *re.findall(r"FUNCTION\(\s*(plait_\w+)", PINS)}


def test_every_public_type_and_constant_is_pinned():
    headers = "".join(path.read_text() for path in (ROOT / "include/plait").glob("*.h"))
    structs = re.findall(r"typedef struct \w* ?{.*?\n} (\w+);", headers, re.DOTALL)
    assert set(structs) == set(re.findall(r"(?:FINAL|GROWS)\((plait_\w+)", PINS))
    constants = re.findall(r"(PLAIT_\w+) = ", headers)
    assert set(constants) <= set(re.findall(r"VALUE\((PLAIT_\w+)", PINS))


def test_the_python_names_and_their_parameters():
    assert plait.__all__ == ["ExportError", "export"]
    assert issubclass(plait.ExportError, ValueError)
    assert parameters_of(plait.export) == "(function, path, *args, handlers=())"
    assert plait.jax.__all__ == ["attention"]
    assert parameters_of(plait.jax.attention) == (
        "(q, k, v, bias=None, mask=None, *, scale=None, is_causal=False, query_seq_lengths=None, "
        "key_value_seq_lengths=None, local_window_size=None, dropout_rate=0.0, key=None)"
    )
