"""Samples a PyMC model with `pm.sample`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.model.transform.conditioning import remove_value_transforms
from pymc.model.transform.optimization import freeze_dims_and_data
from pytensor.gradient import DisconnectedInputError
from pytensor.graph.traversal import ancestors

from harness.arrays import Array, Values
from harness.backends.protocol import Batch, Densities, Notify, Plan, Probe, Program
from harness.backends.pymc import sampling
from harness.errors import BackendError


def interpreted(inputs: list[Any], outputs: list[Any]) -> Callable[..., list[Any]]:
    """So few calls would not repay compiling."""
    mode = pytensor.Mode("py", None)
    function: Callable[..., list[Any]] = pytensor.function(
        inputs, outputs, mode, on_unused_input="ignore", allow_input_downcast=True
    )
    return function


def _copied(model: pm.Model, change: Callable[[pm.Model], pm.Model]) -> pm.Model:
    """PyMC will not copy a model that has starting values, so the copy has none."""
    starts = model.rvs_to_initial_values
    kept = dict(starts)
    starts.update(dict.fromkeys(kept))
    try:
        return change(model)
    finally:
        starts.update(kept)


def _frozen(model: pm.Model) -> pm.Model:
    """Turn data into constants. nutpie takes a minute over a dozen `pm.Data`, in every call."""
    starts = {
        x.name: start for x, start in model.rvs_to_initial_values.items() if start is not None
    }
    # A symbolic start belongs to the graph of the original.
    if not model.data_vars or any(isinstance(x, pt.TensorVariable) for x in starts.values()):
        return model
    try:
        frozen = _copied(model, freeze_dims_and_data)
    except (NotImplementedError, ValueError):
        return model
    for name, start in starts.items():
        frozen.set_initval(frozen[name], start)
    return frozen


class StockRunner:
    compiled = True

    def __init__(self, program: Program, plan: Plan, notify: Notify) -> None:
        self.program, self.versions = program, sampling.VERSIONS
        self._sampler = program.options.get("sampler", "nutpie")
        self._model = _frozen(sampling.model_of(program))
        # Some of what `pm.sample` times as sampling is compiled on first use. This caches it.
        rehearsal = replace(plan, chains=1, cores=1, draws=1, warmup=1, thin=1, max_depth=1)
        try:
            sampling.sample(self._model, rehearsal, self._sampler, None)
        except DisconnectedInputError:
            raise BackendError(
                "a parameter has a flat prior and nothing reads it, so the posterior is improper."
            ) from None

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        shapes = self._model.eval_rv_shapes()
        return [tuple(shapes[x.name]) for x in self._model.value_vars]

    @cached_property
    def _constrain(self) -> Callable[[Array], Values]:
        """The map from a flat unconstrained point to all that the model names."""
        model, shapes = self._model, self._shapes
        named = [*model.free_RVs, *model.deterministics]
        evaluate = interpreted(model.value_vars, model.replace_rvs_by_values(named))
        ends = np.cumsum([math.prod(shape) for shape in shapes])

        def constrain(point: Array) -> Values:
            parts = map(np.reshape, np.split(point, ends[:-1]), shapes)
            return {
                x.name: np.array(value) for x, value in zip(named, evaluate(*parts), strict=True)
            }

        return constrain

    def log_density(self, probe: Probe) -> Densities | None:
        size = sum(map(math.prod, self._shapes))
        if self.program.path or not probe.is_laid_out(size, self._constrain):
            return self._at_values(probe)
        function = self._model.logp_dlogp_function(ravel_inputs=True)
        function.set_extra_values({})
        return Densities.of(function, probe)

    def _at_values(self, probe: Probe) -> Densities | None:
        model = _copied(self._model, remove_value_transforms)
        density, values = model.logp(jacobian=False), dict(probe.values)
        # A generated program may write a transform out, from a flat variable. That is undone too.
        for value in (x for x in model.deterministics if x.name in probe.free):
            named = [x for x in (*model.free_RVs, *model.deterministics) if x is not value]
            parents = set(ancestors([value], blockers=named)).intersection(model.free_RVs)
            (free,) = (x for x in parents if x.name not in probe.values)
            (moved,) = model.replace_rvs_by_values([value])
            density -= pt.log(abs(pt.grad(moved.sum(), model.rvs_to_values[free]))).sum()
            values[free.name] = probe.free[value.name]
        shapes = {name: tuple(x) for name, x in model.eval_rv_shapes().items()}
        chosen = Probe(None, values).only({name: math.prod(x) for name, x in shapes.items()})
        if chosen is None:
            return None
        # The value of an LKJCorr keeps part of its transform's name, so they go by position.
        inputs = [model.rvs_to_values[model[name]] for name in shapes]
        function = model.compile_fn(
            density, inputs=inputs, on_unused_input="ignore", point_fn=False
        )
        points = [
            [np.reshape(p[name], shape) for name, shape in shapes.items()] for p in chosen.each()
        ]
        return Densities(np.array([function(*point) for point in points]), over=tuple(shapes))

    def sample(self, plan: Plan) -> Batch:
        self._ends: list[dict[str, Array]] | None = None
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        batch = sampling.sample(self._model, plan, self._sampler, self._ends)
        assert not isinstance(batch.draws, np.ndarray)
        # Each round warms up again. For nutpie, `pm.sample` takes no start for each chain.
        if self._sampler == "pymc":
            last = {x.name: batch.draws[x.name][:, 0, -1].copy() for x in self._model.free_RVs}
            self._ends = Probe(None, last).each()
        return batch
