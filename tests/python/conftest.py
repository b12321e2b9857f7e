"""Runs the tests on the checkout's package and library, with XLA:CPU beside Plait to compare."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = [str(ROOT / "python"), str(ROOT / "tests/python/plugins")]

# Through the environment, so that the processes that tests start get the same.
sys.path[:0] = SOURCES
os.environ["PYTHONPATH"] = os.pathsep.join(SOURCES)
os.environ["JAX_PLATFORMS"] = "plait,cpu"
os.environ.setdefault("PLAIT_LIBRARY", str(ROOT / "build/release/libplait.so"))


@pytest.fixture
def embedded_constants():
    """Newer versions of JAX would pass large constants as arguments."""
    import jax  # only once the environment is set

    usual = jax.config.values["jax_embedded_constants_max_bytes"]
    jax.config.update("jax_embedded_constants_max_bytes", 2**30)
    yield
    jax.config.update("jax_embedded_constants_max_bytes", usual)
