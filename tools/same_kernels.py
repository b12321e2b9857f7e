#!/usr/bin/env python3
"""Show that two builds of the `plait` command compile programs alike, stage by stage.

Each program is compiled for each target with a dump, and the plans, thunks, kernels and machine
code in the two dumps must be equal. A workload of bench/ is first lowered to StableHLO, with JAX.
"""

import argparse
import difflib
import itertools
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

# What comes before these may be renamed or reordered with no effect on what runs.
STAGES = ("plan", "thunks", "machine-kernels", "gpu-kernels", "cuda-c")


def lower(workload: Path, into: Path) -> None:
    import jax

    names = runpy.run_path(str(workload))
    jax.config.update("jax_num_cpu_devices", names.get("DEVICES", 1))
    jax.config.update("jax_enable_x64", names.get("X64", False))
    function, args = names["build"]()
    into.write_text(jax.jit(function).lower(*jax.device_put(args)).as_text())


def stablehlo_of(source: Path, cache: Path) -> Path:
    if source.suffix != ".py":
        return source
    program = cache / f"{source.stem}.mlir"
    if not program.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # JAX fixes its devices once, so each workload needs a process.
        subprocess.run([sys.executable, __file__, "lower", source, program], check=True)
    return program


def renumbered(dump: str) -> str:
    """Numbers values as they appear, since a pass that makes and drops some shifts the rest."""
    numbers: dict[str, int] = {}
    return re.sub(r"%\d+", lambda value: f"%{numbers.setdefault(value[0], len(numbers))}", dump)


def stages_of(command: Path, program: Path, target: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        words: list[str | Path] = [command, "inspect", program, "--target", target]
        words += ["--option", f"plait_dump={folder}"]
        done = subprocess.run(words, capture_output=True, text=True)
        dumped = {path.stem.partition("-")[2]: path for path in Path(folder).glob("*/*.txt")}
        stages = {name: renumbered(dumped[name].read_text()) for name in STAGES if name in dumped}
    if done.returncode:
        return stages | {"failure": f"exit code {done.returncode}\n"}
    if not stages:
        sys.exit(f"{command} dumped none of {STAGES} for {program}")
    return stages


def print_first_difference(title: str, old: dict[str, str], new: dict[str, str]) -> None:
    stage = next(name for name in (*STAGES, "failure") if old.get(name) != new.get(name))
    before, after = (side.get(stage, "").splitlines() for side in (old, new))
    lines = difflib.unified_diff(before, after, n=1, lineterm="")
    print(f"{title}: differs in {stage}", *itertools.islice(lines, 2, 14), sep="\n  ")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("programs", type=Path, nargs="+", help="StableHLO, or workloads")
    parser.add_argument("--targets", default="avx2,avx512,neon", help="between commas")
    parser.add_argument("--cache", type=Path, default=Path("build/workloads"))
    options = parser.parse_args()

    same = different = refused = 0
    for source, target in itertools.product(options.programs, options.targets.split(",")):
        program = stablehlo_of(source, options.cache)
        old, new = (stages_of(command, program, target) for command in (options.old, options.new))
        if old != new:
            different += 1
            print_first_difference(f"{source} for {target}", old, new)
        elif "failure" in new:
            refused += 1
        else:
            same += 1
    print(f"{same} compile alike, {different} differ, and both builds refuse {refused}")
    return 1 if different or not same else 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["lower"]:
        lower(*map(Path, sys.argv[2:]))
    else:
        sys.exit(main())
