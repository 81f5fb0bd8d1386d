"""Compiles and samples a PyMC model."""

import math
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from pymc.model.transform.conditioning import remove_value_transforms

from harness.arrays import Array
from harness.backends.protocol import Batch, Densities, Plan, Probe, Program, nuts_batch
from harness.backends.pymc.graph import Graph
from harness.backends.pymc.native import Native
from harness.backends.pymc.samplers import Chain, Start, with_nutpie, with_own_nuts
from harness.errors import BackendError
from harness.optimize import bend
from harness.optimize.gaussian import Gaussian
from harness.system.cache import built, digest, machine

STOCK_WARMUP = {"nutpie": 400, "pymc": 1000}
_KEPT = 8
_COMPILER = [Path(__file__).with_name(name).read_bytes() for name in ("graph.py", "native.py")]
_COMPILER.append(Path(bend.__file__).read_bytes())


def _model_of(program: Program) -> pm.Model:
    entry = program.entry(program.module(), "model")
    model = entry if isinstance(entry, pm.Model) else entry(**program.arguments(entry))
    if not isinstance(model, pm.Model):
        raise BackendError(f"{entry.__name__}() must return the pm.Model that it builds.")
    return model


class _Generated:
    """A generated program's machine code, which serves for any inputs of the same shapes."""

    def __init__(self, program: Program, gaussian: Gaussian | None, sampler: str) -> None:
        self.graph = Graph(_model_of(program), gaussian)
        self.native = Native(self.graph) if sampler == "nutpie" else None
        if self.native is None:
            self.shared = [pytensor.shared(x, shape=x.shape) for x in self.graph.example]
            with pm.Model() as self.model:
                z = pm.Flat("point__", shape=self.graph.dimension)
                pm.Potential("density__", self.graph.log_density(z, self.shared))
            self.function = self.model.logp_dlogp_function(ravel_inputs=True)
            self.function.set_extra_values({})
            self.function(np.zeros(self.graph.dimension))

    def bind(self, program: Program, gaussian: Gaussian | None) -> Any:
        inputs = self.graph.inputs(program.inputs, gaussian)
        if self.native:
            return self.native.bound(inputs)
        for variable, value in zip(self.shared, inputs, strict=True):
            variable.set_value(value)
        return None


_generated: dict[str, _Generated] = {}


class PyMCRunner:
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self._gaussian = program, plan.gaussian
        self._sampler = program.options.get("sampler", "nutpie")
        self.versions = {name: version(name) for name in ("pymc", "pytensor", "nutpie", "numba")}
        self._own: _Generated | None = None
        if program.path:
            self._model, self.compiled = _model_of(program), True
            self._code = (
                nutpie.compile_pymc_model(self._model) if self._sampler == "nutpie" else None
            )
            return
        layout = plan.gaussian and (plan.gaussian.blocks.shape, bool(plan.gaussian.bend))
        key = digest(
            program.source,
            program.shapes,
            layout,
            self._sampler,
            self.versions,
            _COMPILER,
            pytensor.config.numba__fastmath,
            machine(),
        )

        def compile_once(folder: Path | None = None) -> None:
            if key not in _generated:
                _generated[key] = _Generated(program, plan.gaussian, self._sampler)
            if folder:
                (folder / "source").write_text(program.source)

        # PyTensor keeps the machine code. This entry records that it has it, and takes the lock.
        _, self.compiled = built("pymc", key, "source", compile_once)
        compile_once()
        self._own = _generated[key]
        for old in list(_generated)[:-_KEPT]:
            del _generated[old]

    def log_density(self, probe: Probe) -> Densities | None:
        if self._own is None:
            model = remove_value_transforms(self._model)
            shapes = {name: tuple(x) for name, x in model.eval_rv_shapes().items()}
            if (chosen := probe.only({name: math.prod(x) for name, x in shapes.items()})) is None:
                return None
            density = model.compile_logp(jacobian=False)
            points = [
                {k: np.reshape(x, shapes[k]) for k, x in point.items()} for point in chosen.each()
            ]
            return Densities(np.array([density(point) for point in points]), over=tuple(shapes))
        code = self._own.bind(self.program, self._gaussian and self._gaussian.standard())
        function = (
            partial(self._own.native.evaluate, code) if self._own.native else self._own.function
        )
        return Densities.of(function, probe)

    def sample(self, plan: Plan) -> Batch:
        self._ends: list[Chain] | None = None
        if plan.gaussian and plan.starts and plan.starts.points is not None:
            self._ends = [{"point__": z} for z in plan.gaussian.whiten(plan.starts.points)]
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        # Neither sampler can pick up its own adaptation, so each round warms up from the last draw.
        warmup = STOCK_WARMUP[self._sampler] if plan.warmup is None else plan.warmup
        thin = plan.thin or 1
        code = self._own.bind(self.program, plan.gaussian) if self._own else self._code
        if code:
            chains = with_nutpie(code, plan, warmup, self._starts(plan))
            free = ["point__"] if self._own else [x.name for x in self._model.value_vars]
        else:
            model = self._own.model if self._own else self._model
            if self._own and not self._ends:
                self._ends = [
                    {"point__": start(plan.chain_seed(c))}
                    for c, start in enumerate(self._starts(plan))
                    if start
                ]
            chains = with_own_nuts(model, plan, warmup, self._ends)
            free = [x.name for x in model.free_RVs]
        self._ends = [{name: chain[name][-1] for name in free} for chain in chains]
        hidden = code.reparameterized_names if code else ()
        chains = [
            {name: x[thin - 1 :: thin] for name, x in chain.items() if name not in hidden}
            for chain in chains
        ]
        if plan.gaussian:
            chains = [
                chain | {"point__": plan.gaussian.colour(chain["point__"])} for chain in chains
            ]
        algorithm = (
            f"{'nutpie' if code else 'PyMC'} NUTS,"
            f" {'Laplace-whitened' if plan.gaussian else 'adapted diagonal metric'}"
        )
        return nuts_batch(chains, {"algorithm": algorithm, "warmup": warmup, "thin": thin})

    def _starts(self, plan: Plan) -> list[Start]:
        if self._ends:
            return [
                partial(_fixed, np.concatenate([np.ravel(x) for x in end.values()]))
                for end in self._ends
            ]
        start = partial(_jittered, self._own.graph.support_point()) if self._own else None
        return [start] * plan.chains


def _fixed(point: Array, seed: int) -> Array:
    return point


def _jittered(point: Array, seed: int) -> Array:
    return point + np.random.default_rng(seed).uniform(-1, 1, len(point))


RUNNER = PyMCRunner
