"""Checks that each layer of the C source includes only the layers that it stands on."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]

# "plait" is the public headers. A layer may use itself, those listed, and all that they may use.
STANDS_ON = {
    "plait": [],
    "base": ["plait"],
    "kernel": ["base"],
    "ir": ["base"],
    "import": ["ir"],
    "lower": ["ir", "kernel"],
    "passes": ["lower"],
    "spmd": ["ir"],
    "device": ["kernel"],
    "collectives": ["device"],
    "runtime": ["collectives"],
    "compiler": ["import", "passes", "spmd", "runtime"],
    "cpu": ["device"],
    "cuda": ["collectives"],
    "api": ["compiler", "cpu", "cuda"],
    "pjrt": ["api"],
    "cli": ["api"],
}


def allowed(layer: str) -> set[str]:
    return {layer}.union(*(allowed(below) for below in STANDS_ON[layer]))


def faults(file: Path) -> Iterator[str]:
    path = file.relative_to(ROOT)
    layer = path.parts[1]
    if layer not in STANDS_ON:
        yield f"{path}: {layer} is not in the table of layers"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s+"([^"]+)"', line)
        if include and (".." in include[1] or include[1].split("/")[0] not in allowed(layer)):
            yield f"{path}:{number}: {layer} may not include {include[1]}"


def main() -> int:
    files = sorted(file for top in ("include", "src") for file in (ROOT / top).rglob("*.[ch]"))
    found = [fault for file in files for fault in faults(file)]
    print("\n".join(found) or f"{len(files)} files keep to their layers")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
