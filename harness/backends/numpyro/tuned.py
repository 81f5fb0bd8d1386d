"""Samples a whitened NumPyro model with one compiled function, and a thread for each chain."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from harness.arrays import Array
from harness.backends.numpyro import compiled
from harness.backends.protocol import (
    STATS,
    Batch,
    Densities,
    Notify,
    Plan,
    Probe,
    Program,
    metric_of,
    nuts_batch,
    stacked,
)


class TunedRunner:
    def __init__(self, program: Program, plan: Plan, notify: Notify) -> None:
        gaussian, depth = plan.gaussian, max(plan.max_depth or 0, compiled.DEPTH)
        assert gaussian is not None
        self.versions, self._data = compiled.VERSIONS, compiled.data_of(program)

        def lower() -> compiled.Functions:
            # With its code in the cache, a run need not import NumPyro.
            from harness.backends.numpyro.kernel import Kernel

            return Kernel(program, gaussian, depth).lower(self._data)

        layout = [x.shape for x in gaussian.arrays]
        self._functions, self.compiled = compiled.functions(program, (layout, depth), lower)

    def log_density(self, probe: Probe) -> Densities:
        return Densities.of(lambda point: self._functions["density"](point, self._data), probe)

    def sample(self, plan: Plan) -> Batch:
        assert plan.gaussian is not None
        self._inputs = (self._data, jax.device_put(plan.gaussian.arrays))
        self._states: dict[int, Any] = {}
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        with ThreadPoolExecutor(plan.cores) as pool:
            chains = list(pool.map(lambda chain: self._chain(plan, chain), range(plan.chains)))
        values, tables, iterations = zip(*chains, strict=True)
        settings = {
            "algorithm": f"NumPyro's NUTS trees in our own loop, {metric_of(plan)}",
            "warmup": self._warmed,
            "thin": iterations[0] // len(tables[0]),
            "max_depth": plan.max_depth or compiled.DEPTH,
        }
        stats = dict(zip(STATS, np.moveaxis(np.stack(tables), -1, 0), strict=True))
        return nuts_batch(stacked(values), stats, settings)

    def _advance(self, plan: Plan, chain: int, count: int, is_warmup: bool) -> list[Any]:
        target = np.float64(plan.target_accept or compiled.ACCEPTANCE)
        numbers = (count, is_warmup, target, plan.max_depth or compiled.DEPTH)
        self._states[chain], *piece = self._functions["advance"](
            self._states[chain], *numbers, *self._inputs
        )
        return list(jax.tree.map(lambda x: np.asarray(x)[:count], piece))

    def _warm_up(self, plan: Plan, chain: int) -> None:
        assert plan.gaussian is not None
        assert plan.starts is not None
        assert plan.starts.points is not None
        start, size = plan.gaussian.whiten(plan.starts.points[chain]), plan.gaussian.step_size
        self._states[chain] = self._functions["begin"](
            np.uint32(plan.chain_seed(chain)), start, np.float64(size), *self._inputs
        )
        self._advance(plan, chain, plan.warmup or 0, True)
        self._warmed = int(self._states[chain]["iteration"])

    def _chain(self, plan: Plan, chain: int) -> tuple[dict[str, Array], Array, int]:
        """Return a chain's values, its table of `STATS`, and the iterations that they took."""
        if chain not in self._states:
            self._warm_up(plan, chain)
        before, thin = int(self._states[chain]["iteration"]), plan.thin or 1
        total, capacity = plan.draws * thin, self._functions["advance"].out_info[2].shape[0]
        pieces = [
            self._advance(plan, chain, min(total - done, capacity), False)
            for done in range(0, total, capacity)
        ]
        values, table = jax.tree.map(lambda *x: np.concatenate(x)[thin - 1 :: thin], *pieces)
        return values, table, int(self._states[chain]["iteration"]) - before
