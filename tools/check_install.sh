#!/usr/bin/env bash
# Usage: check_install.sh PYTHON TORCH_PYTHON REQUIREMENT
# Installs Plait in a new environment outside the checkout, and uses it there from JAX, the shell
# and torch. TORCH_PYTHON is a Python that has torch and no Plait.
set -euo pipefail
python=$1 torch_python=$2 requirement=$3
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
unset PYTHONPATH PLAIT_LIBRARY JAX_PLATFORMS

"$python" -m venv "$place/venv"
"$place/venv/bin/pip" install --quiet "$requirement"
cd "$place"
venv/bin/python -c 'import importlib.util, plait; assert not importlib.util.find_spec("jax")'

# Torch is too large to install each time, so its Python borrows this environment's packages. It
# must find the back end by itself.
cat >sum_ranks.py <<'END'
import torch, torch.distributed as dist
dist.init_process_group("plait")
dist.all_reduce(total := torch.tensor([dist.get_rank() + 1.0]))
assert total.item() == 3, total
dist.destroy_process_group()
END
PYTHONPATH=$(venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))') \
  OMP_NUM_THREADS=1 "$torch_python" -m torch.distributed.run --standalone --local-addr 127.0.0.1 \
  --nproc-per-node=2 sum_ranks.py

venv/bin/pip install --quiet jax
program='
import sys, jax, jax.numpy as jnp
total = jax.jit(lambda x: (x * x).sum())(jnp.arange(4.0))
assert (float(total), total.device.platform) == (14, sys.argv[1]), (total, total.device)
'
venv/bin/python -c "$program" cpu
JAX_PLATFORMS=plait venv/bin/python -c "$program" plait

venv/bin/python -c 'import jax.numpy as jnp, numpy, plait
numpy.save("x.npy", x := numpy.arange(4, dtype="f4"))
plait.export(jnp.sum, "sum.plait", x)'
[ "$(venv/bin/plait run sum.plait x.npy)" = "result0: tensor<f32> 6" ]
echo "$requirement works"
