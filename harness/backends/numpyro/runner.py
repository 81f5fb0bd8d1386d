"""Samples a NumPyro model with one compiled function around its NUTS kernel.

NumPyro's `MCMC` would compile again for each run and each number of draws. Chains run on
threads, so nothing depends on how many devices XLA was told of at start-up.
"""

import math
import os
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from harness.arrays import Array
from harness.backends.protocol import Batch, Densities, Plan, Probe, Program, nuts_batch
from harness.optimize import bend
from harness.system.cache import built, digest, machine

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)

STOCK_WARMUP, STOCK_DEPTH = 1000, 10
_KERNEL = [Path(__file__).with_name("kernel.py"), Path(bend.__file__)]


@lru_cache(maxsize=8)
def _load(path: Path) -> dict[str, Any]:
    stored = pickle.loads(path.read_bytes())
    return {
        name: serialize_executable.deserialize_and_load(*parts) for name, parts in stored.items()
    }


class NumPyroRunner:
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self._plan = program, plan
        self.versions = {name: version(name) for name in ("numpyro", "jax", "jaxlib")}
        arrays = {name: x for name, x in program.inputs.items() if isinstance(x, np.ndarray)}
        # A program written by hand may use its data in ways that cannot be traced.
        self._data = {} if program.path else jax.device_put(arrays)
        depth = plan.max_depth or STOCK_DEPTH
        self._static = (
            (max(depth, STOCK_DEPTH), None) if plan.gaussian else (depth, self._warmup(plan))
        )
        if program.path:
            self._functions, self.compiled = self._compile(), True
            return

        def store(folder: Path) -> None:
            parts = {name: serialize_executable.serialize(f) for name, f in self._compile().items()}
            (folder / "functions").write_bytes(pickle.dumps(parts))

        layout = [x.shape for x in _whitening(plan)]
        flags = os.environ.get("XLA_FLAGS")
        key = digest(
            program.source,
            program.shapes,
            layout,
            self._static,
            self.versions,
            [path.read_text() for path in _KERNEL],
            machine(),
            flags,
        )
        path, self.compiled = built("numpyro", key, "functions", store)
        self._functions = _load(path)

    @staticmethod
    def _warmup(plan: Plan) -> int:
        return STOCK_WARMUP if plan.warmup is None else plan.warmup

    @cached_property
    def _kernel(self) -> Any:
        from harness.backends.numpyro.kernel import Kernel

        return Kernel(self.program, *self._static)

    def _compile(self) -> dict[str, Any]:
        functions: dict[str, Any] = self._kernel.compile(self._data, _whitening(self._plan))
        return functions

    def log_density(self, probe: Probe) -> Densities | None:
        if self.program.path:
            own = probe.only(
                {name: math.prod(shape) for name, shape in self._kernel.shapes.items()}
            )
            if own is None:
                return None
            return Densities(self._kernel.at_values(own.each()), over=tuple(own.values))
        return Densities.of(lambda point: self._functions["density"](point, self._data), probe)

    def sample(self, plan: Plan) -> Batch:
        self._plan, self._whitening = plan, jax.device_put(_whitening(plan))
        self._states: dict[int, Any] = {}
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        with ThreadPoolExecutor(plan.cores) as pool:
            chains = list(pool.map(lambda chain: self._chain(plan, chain), range(plan.chains)))
        kind = "Laplace-whitened" if plan.gaussian else "adapted diagonal metric"
        settings = {
            "algorithm": f"NUTS, {kind}",
            "warmup": self._warmup(plan),
            "thin": plan.thin or 1,
        }
        return nuts_batch(chains, settings)

    def _chain(self, plan: Plan, chain: int) -> dict[str, Array]:
        advance, thin, data = self._functions["advance"], plan.thin or 1, self._data
        rest = (
            np.float64(plan.target_accept or 0.8),
            plan.max_depth or STOCK_DEPTH,
            data,
            self._whitening,
        )
        if chain not in self._states:
            start, size = None, 1.0

            if plan.gaussian and plan.starts and plan.starts.points is not None:
                start, size = (
                    plan.gaussian.whiten(plan.starts.points[chain]),
                    plan.gaussian.step_size,
                )
            state = self._functions["begin"](
                np.uint32(plan.chain_seed(chain)), start, np.float64(size), data, self._whitening
            )
            self._states[chain], _ = advance(state, self._warmup(plan), True, *rest)
        pieces, remaining = [], plan.draws * thin
        capacity = advance.out_info[1]["steps__"].shape[0]
        while remaining:
            count = min(remaining, capacity)
            self._states[chain], piece = advance(self._states[chain], count, False, *rest)
            pieces.append({name: np.asarray(x)[:count] for name, x in piece.items()})
            remaining -= count
        return {
            name: np.concatenate([piece[name] for piece in pieces])[thin - 1 :: thin]
            for name in pieces[0]
        }


def _whitening(plan: Plan) -> tuple[Array, ...]:
    if not (gaussian := plan.gaussian):
        return ()
    rest = gaussian.bend.arrays() if gaussian.bend else ()
    return (gaussian.mean, gaussian.shared, gaussian.loading, *gaussian.gathers(), *rest)


RUNNER = NumPyroRunner
