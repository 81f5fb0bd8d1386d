"""Samples a whitened PyMC model, with machine code that serves any inputs of the same shapes."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pyarrow
import pymc as pm
import pytensor

from harness.arrays import Array, Values
from harness.backends.protocol import (
    POINT,
    STATS,
    Batch,
    Densities,
    Notify,
    Plan,
    Probe,
    Program,
    given,
    metric_of,
    stacked,
)
from harness.backends.pymc import sampling
from harness.backends.pymc.graph import Graph
from harness.backends.pymc.native import Native
from harness.optimize.gaussian import SOURCES, Gaussian
from harness.system.cache import built, digest, machine

_KEPT = 8
_OWN = [Path(__file__).with_name(name) for name in ("graph.py", "native.py")]
_COMPILER = [path.read_bytes() for path in (*_OWN, *SOURCES)]


class _Code:
    def __init__(self, program: Program, gaussian: Gaussian, sampler: str) -> None:
        self.graph = Graph(sampling.model_of(program), gaussian)
        self.native = Native(self.graph) if sampler == "nutpie" else None
        if self.native is None:
            self.shared = [pytensor.shared(x, shape=x.shape) for x in self.graph.example]
            with pm.Model() as self.model:
                z = pm.Flat(POINT, shape=self.graph.dimension)
                pm.Potential("density__", self.graph.log_density(z, self.shared))
            self.function = self.model.logp_dlogp_function(ravel_inputs=True)
            self.function.set_extra_values({})
            self.function(np.zeros(self.graph.dimension))

    def bind(self, program: Program, gaussian: Gaussian) -> Any:
        inputs = self.graph.inputs(program.inputs, gaussian)
        if self.native:
            return self.native.bound(inputs)
        for variable, value in zip(self.shared, inputs, strict=True):
            variable.set_value(value)
        return None


_codes: dict[str, _Code] = {}


class TunedRunner:
    def __init__(self, program: Program, plan: Plan, notify: Notify) -> None:
        gaussian, sampler = plan.gaussian, program.options.get("sampler", "nutpie")
        assert gaussian is not None
        self.program, self._gaussian, self.versions = program, gaussian, sampling.VERSIONS
        key = digest(
            program.source,
            program.shapes,
            [x.shape for x in gaussian.arrays],
            sampler,
            self.versions,
            _COMPILER,
            pytensor.config.numba__fastmath,
            machine(),
        )

        def compile_once(folder: Path | None = None) -> None:
            if key not in _codes:
                _codes[key] = _Code(program, gaussian, sampler)
            if folder:
                (folder / "source").write_text(program.source)

        # PyTensor keeps the machine code. This entry records that it has it, and takes the lock.
        _, self.compiled = built("pymc", key, "source", compile_once)
        compile_once()
        self._code = _codes[key]
        for old in list(_codes)[:-_KEPT]:
            del _codes[old]

    def log_density(self, probe: Probe) -> Densities:
        code = self._code
        bound = code.bind(self.program, self._gaussian.standard())
        function = partial(code.native.evaluate, bound) if code.native else code.function
        return Densities.of(function, probe)

    def sample(self, plan: Plan) -> Batch:
        assert plan.gaussian is not None
        assert plan.starts is not None
        assert plan.starts.points is not None
        self._ends = plan.gaussian.whiten(plan.starts.points)
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        # Neither sampler can pick up its own adaptation, so each round warms up from the last draw.
        assert plan.gaussian is not None
        if bound := self._code.bind(self.program, plan.gaussian):
            batch = _with_nutpie(bound, plan, self._ends)
        else:
            starts = [{POINT: z} for z in self._ends]
            batch = sampling.sample(self._code.model, plan, "pymc", starts)
        assert isinstance(batch.draws, np.ndarray)
        self._ends = batch.draws[:, 0, -1].copy()
        return dataclasses.replace(batch, draws=plan.gaussian.colour(batch.draws))


def _column(table: Any, name: str) -> Array:
    column = pyarrow.array(table.column(name))
    flat = column.flatten() if hasattr(column, "flatten") else column
    return np.asarray(flat.to_numpy(zero_copy_only=False))


def _with_nutpie(code: Any, plan: Plan, starts: Array) -> Batch:
    # nutpie cannot tell its chains' starts apart, so each chain is a call of its own.
    def run(chain: int) -> tuple[Array, Values, dict[str, Any]]:
        running = nutpie.sample(
            dataclasses.replace(code, initial_point_func=lambda seed: starts[chain].copy()),
            draws=plan.draws * (plan.thin or 1),
            tune=max(plan.warmup or 0, 1),
            chains=1,
            cores=1,
            seed=plan.chain_seed(chain),
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,
            **given(target_accept=plan.target_accept, maxdepth=plan.max_depth),
        )
        (table,), (stats,) = running.wait().get_arrow_trace()
        warmup = int(_column(stats, "tuning").sum())
        settings = {
            "algorithm": f"nutpie NUTS on our own compiled density, {metric_of(plan)}",
            "warmup": warmup,
            "max_depth": running._settings.as_dict()["settings"]["maxdepth"],
        }
        found = {k: _column(stats, sampling.NUTPIE_NAMES.get(k, k))[warmup:] for k in STATS}
        return _column(table, POINT).reshape(-1, starts.shape[1])[warmup:], found, settings

    with ThreadPoolExecutor(plan.cores) as pool:
        points, stats, settings = zip(*pool.map(run, range(plan.chains)), strict=True)
    return sampling.thinned({POINT: np.stack(points)}, stacked(stats), plan, settings[0])
