"""Samples a NumPyro model with `MCMC(NUTS(model))`.

Each chain is an `MCMC` of its own under `jax.jit`, on a thread. So compiling is timed apart, and
nothing depends on how many devices XLA was told of at start-up.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS

from harness.arrays import Array
from harness.backends.numpyro import compiled
from harness.backends.numpyro.sites import Sites
from harness.backends.protocol import (
    Batch,
    Densities,
    Notify,
    Plan,
    Probe,
    Program,
    given,
    metric_of,
    nuts_batch,
    stacked,
)
from harness.errors import BackendError

# `MCMC` has no default of its own.
WARMUP = 1000
# Draws in one run, since `MCMC` compiles again for each number of them.
BLOCK = 50
_FIELDS = {
    "i": "iteration",
    "diverging": "diverging",
    "num_steps": "n_steps",
    "energy": "energy",
    "potential_energy": "potential",
    "adapt_state.step_size": "step_size",
    "accept_prob": "acceptance_rate",
}


class StockRunner:
    def __init__(self, program: Program, plan: Plan, notify: Notify) -> None:
        self.program, self.versions = program, compiled.VERSIONS
        self._data = compiled.data_of(program)
        self._warmup = WARMUP if plan.warmup is None else plan.warmup
        self._thin, self._depth = plan.thin or 1, plan.max_depth or compiled.DEPTH
        self._options = given(target_accept_prob=plan.target_accept, max_tree_depth=self._depth)
        settings = (self._warmup, self._thin, self._options)
        self._functions, self.compiled = self._compile(settings)

    def _compile(self, settings: object) -> tuple[compiled.Functions, bool]:
        return compiled.functions(self.program, settings, self._lower)

    @cached_property
    def _sites(self) -> Sites:
        return Sites(self.program)

    def _mcmc(self) -> MCMC:
        return MCMC(
            NUTS(self._sites.model, **self._options),
            num_warmup=self._warmup,
            num_samples=BLOCK * self._thin,
            thinning=self._thin,
            progress_bar=False,
        )

    def _warm_up(self, seed: Any, data: dict[str, Any]) -> Any:
        mcmc = self._mcmc()
        mcmc.warmup(jax.random.PRNGKey(seed), **self._sites.arguments | data)
        return mcmc.post_warmup_state

    def _draw(self, state: Any, data: dict[str, Any]) -> tuple[Any, Any, Any]:
        mcmc = self._mcmc()
        mcmc.post_warmup_state = state
        mcmc.run(state.rng_key, extra_fields=tuple(_FIELDS), **self._sites.arguments | data)
        stats = {_FIELDS[name]: x for name, x in mcmc.get_extra_fields().items()}
        return mcmc.last_state, mcmc.get_samples(), stats

    def _lower(self) -> compiled.Functions:
        warm_up = jax.jit(self._warm_up).lower(np.uint32(0), self._data)
        lowered = {
            "warm_up": warm_up,
            "draw": jax.jit(self._draw).lower(warm_up.out_info, self._data),
        }
        if not self.program.path:
            point = np.zeros(self._sites.dimension)
            lowered["density"] = self._sites.lowered_density(self._data)
            lowered["values"] = jax.jit(self._sites.values).lower(point, self._data)
        return lowered

    def log_density(self, probe: Probe) -> Densities | None:
        functions, data = self._functions, self._data
        if self.program.path or not probe.is_laid_out(
            self._sites.dimension, lambda point: functions["values"](point, data)
        ):
            return self._sites.at_values(probe, data)
        return Densities.of(lambda point: functions["density"](point, data), probe)

    def sample(self, plan: Plan) -> Batch:
        def warm_up(chain: int) -> Any:
            return self._functions["warm_up"](np.uint32(plan.chain_seed(chain)), self._data)

        with ThreadPoolExecutor(plan.cores) as pool:
            self._states = list(pool.map(warm_up, range(plan.chains)))
        # Under `jit`, NumPyro cannot raise this itself.
        if not all(np.isfinite(state.potential_energy) for state in self._states):
            raise BackendError("NumPyro found no starting point with a finite density.")
        self._warmed = int(self._states[0].i)
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        before = int(self._states[0].i)
        with ThreadPoolExecutor(plan.cores) as pool:
            chains = list(pool.map(lambda chain: self._chain(plan, chain), range(plan.chains)))
        values, stats = map(stacked, zip(*chains, strict=True))
        stats["lp"] = -stats["potential"]
        stats["tree_depth"] = np.ceil(np.log2(stats["n_steps"] + 1))
        settings = {
            "algorithm": f"NumPyro MCMC(NUTS), {metric_of(plan)}",
            "warmup": self._warmed,
            "thin": int(stats["iteration"][0, 0]) - before,
            "max_depth": self._depth,
        }
        return nuts_batch(values, stats, settings)

    def _chain(self, plan: Plan, chain: int) -> tuple[dict[str, Array], dict[str, Array]]:
        blocks = []
        for _ in range(math.ceil(plan.draws / BLOCK)):
            self._states[chain], *block = self._functions["draw"](self._states[chain], self._data)
            blocks.append(block)
        values, stats = jax.tree.map(lambda *parts: np.concatenate(parts)[: plan.draws], *blocks)
        return values, stats
