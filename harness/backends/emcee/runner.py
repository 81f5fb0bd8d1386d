"""Samples a log density with independent emcee ensembles."""

import math
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import emcee
import numpy as np

from harness.arrays import Array
from harness.backends.emcee import ensemble
from harness.backends.emcee.ensemble import Ensemble
from harness.backends.protocol import Batch, Densities, Loader, Plan, Probe, Program, Runner
from harness.errors import BackendError, explain

# Numbers in one vectorised call: few enough for its temporaries to stay in the processor's cache.
CALL_SIZE = 30_000
# With long data, these points at least share each pass over the design matrix.
_LEAST_POINTS = 5
_forked: "EmceeRunner"


class EmceeRunner:
    compiled = False

    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self.versions = program, {"emcee": emcee.__version__}
        module = program.module()
        self._log_prob = program.entry(module, "log_prob")
        self._arguments = program.arguments(self._log_prob, skip=1)
        self._constrain = getattr(module, "constrain", None)
        self._sizes: dict[str, int] = dict(program.options.get("parameters") or {})
        if hasattr(module, "dimension"):
            self._dimension = int(module.dimension(**program.arguments(module.dimension)))
        else:
            self._dimension = sum(self._sizes.values())
        if not self._dimension or not (self._sizes or self._constrain):
            raise BackendError(
                "an emcee contender needs `parameters`: each name with its size, in order."
            )
        self._is_vectorised = program.options.get("vectorize", program.path is None)
        rows = max((len(x) for x in program.inputs.values() if np.ndim(x)), default=1)
        self._per_call = max(_LEAST_POINTS, CALL_SIZE // rows)

    def _target(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            if not self._is_vectorised:
                result = np.array(
                    [float(self._log_prob(point, **self._arguments)) for point in points]
                )
            else:
                parts = np.array_split(points, math.ceil(len(points) / self._per_call))
                result = np.concatenate([self._log_prob(part, **self._arguments) for part in parts])
        return np.where(np.isnan(result), -np.inf, result)

    def _values(self, points: Array) -> dict[str, Array]:
        if self._constrain is None:
            parts = np.split(points, np.cumsum(list(self._sizes.values()))[:-1], axis=-1)
            return {
                name: x if x.shape[-1] > 1 else x[..., 0]
                for name, x in zip(self._sizes, parts, strict=True)
            }
        arguments = self.program.arguments(self._constrain, skip=1)
        if self._is_vectorised:
            return dict(self._constrain(points, **arguments))
        each = [
            self._constrain(point, **arguments) for point in points.reshape(-1, self._dimension)
        ]
        stacked = {name: np.array([values[name] for values in each]) for name in each[0]}
        return {name: x.reshape(*points.shape[:-1], *x.shape[1:]) for name, x in stacked.items()}

    def log_density(self, probe: Probe) -> Densities | None:
        if self._constrain is None:
            if (chosen := probe.only(self._sizes)) is None:
                return None
            points = np.column_stack(list(chosen.values.values()))
            return Densities(self._target(points), over=tuple(self._sizes))
        if probe.points is None or probe.points.shape[1] != self._dimension:
            return None
        own = self._values(probe.points)
        # Its layout is the shared one if the same points give it the same values.
        known = [
            name
            for name in own
            if name in probe.values and own[name].shape == probe.values[name].shape
        ]
        matching = [name for name in known if np.allclose(own[name], probe.values[name], 1e-9, 0)]
        same = matching == known and sum(own[name][0].size for name in known) >= self._dimension
        return Densities(self._target(probe.points)) if same or not self.program.path else None

    def sample(self, plan: Plan) -> Batch:
        self._ensembles: list[Ensemble | None] = [None] * plan.chains
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        global _forked
        _forked = self
        # Forking is safe here: this worker never loads JAX, and the children inherit the program.
        with ProcessPoolExecutor(
            min(plan.cores, plan.chains), multiprocessing.get_context("fork")
        ) as pool:
            ensembles, draws = zip(
                *pool.map(_advance, [plan] * plan.chains, range(plan.chains)), strict=True
            )
        self._ensembles = list(ensembles)
        kind = "our own Student-t moves" if plan.gaussian else "stretch move"
        walkers, kept = draws[0].shape[:2]
        # Each ensemble settles its own warm-up and thinning. These are the longest.
        settings: dict[str, Any] = {
            "algorithm": f"EnsembleSampler, {kind}, {walkers} walkers",
            "warmup": max(item.warmup for item in ensembles),
            "thin": max(item.steps for item in ensembles) // kept,
        }
        evaluations = sum(item.evaluations for item in ensembles)
        return Batch(
            self._values(np.stack(draws)), settings, evaluations, coupled=not plan.gaussian
        )

    def _centre(self) -> Array:
        start = self.program.options.get("start")
        return np.zeros(self._dimension) if start is None else np.array(start, dtype=float)

    def advance(self, plan: Plan, chain: int) -> tuple[Ensemble, Array]:
        rng, current = np.random.default_rng(plan.chain_seed(chain)), self._ensembles[chain]
        if current is None:
            if plan.gaussian and plan.starts and plan.starts.points is not None:
                current = ensemble.tuned(self._target, plan.starts.points[chain], plan, rng)
            else:
                spread = 2.0 if self.program.options.get("start") is None else 0.1
                current = ensemble.stock(self._target, self._centre(), spread, plan, rng)
            current.warmup = current.steps
        return current, current.draw(self._target, plan, rng)


def _advance(plan: Plan, chain: int) -> tuple[Ensemble, Array]:
    try:
        with np.errstate(all="ignore"):
            return _forked.advance(plan, chain)
    except Exception as error:  # Its traceback would not survive the trip between processes.
        raise BackendError(explain(error)) from None


RUNNER: Loader[Runner] = EmceeRunner
