"""Sets JAX up, and keeps a generated program's machine code in the cache."""

import os
import pickle
from collections.abc import Callable
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from harness.backends.protocol import STATS, Program
from harness.optimize import gaussian
from harness.system.cache import built, digest, machine

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)

VERSIONS = {name: version(name) for name in ("numpyro", "jax", "jaxlib")}
# NumPyro's own defaults.
DEPTH, ACCEPTANCE = 10, 0.8
_TRACED = [Path(__file__).with_name(name) for name in ("sites.py", "kernel.py", "stock.py")]

type Functions = dict[str, Any]


def data_of(program: Program) -> dict[str, Any]:
    """Return the inputs of compiled code. A program written by hand may not let its be traced."""
    arrays = {name: x for name, x in program.inputs.items() if isinstance(x, np.ndarray)}
    return {} if program.path else dict(jax.device_put(arrays))


@lru_cache(maxsize=8)
def _load(path: Path) -> Functions:
    stored = pickle.loads(path.read_bytes())
    return {
        name: serialize_executable.deserialize_and_load(*parts) for name, parts in stored.items()
    }


def functions(
    program: Program, settings: object, lower: Callable[[], Functions]
) -> tuple[Functions, bool]:
    """Return what `lower` traces, compiled, and whether that had to be done."""

    def compile_all() -> Functions:
        return {name: function.compile() for name, function in lower().items()}

    def store(folder: Path) -> None:
        parts = {name: serialize_executable.serialize(f) for name, f in compile_all().items()}
        (folder / "functions").write_bytes(pickle.dumps(parts))

    if program.path:
        return compile_all(), True
    key = digest(
        program.source,
        program.shapes,
        settings,
        VERSIONS,
        STATS,
        [path.read_text() for path in (*_TRACED, *gaussian.SOURCES)],
        machine(),
        os.environ.get("XLA_FLAGS"),
    )
    path, is_new = built("numpyro", key, "functions", store)
    return _load(path), is_new
