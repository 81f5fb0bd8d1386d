"""A NumPyro model's sample sites, and its density over them."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_feasible
from numpyro.infer.util import constrain_fn, log_density, potential_energy

from harness.backends.protocol import Densities, Probe, Program


class Sites:
    """Methods take `data` to replace arguments, so that it can be an input of compiled code."""

    def __init__(self, program: Program) -> None:
        self.model = program.entry(program.module(), "model")
        self.arguments = program.arguments(self.model)
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.free_shapes: dict[str, tuple[int, ...]] = {}
        jax.eval_shape(self._find)
        self.dimension = sum(map(math.prod, self.free_shapes.values()))

    def _find(self) -> None:
        started = handlers.substitute(handlers.seed(self.model, 0), substitute_fn=init_to_feasible)
        for name, site in handlers.trace(started).get_trace(**self.arguments).items():
            if site["type"] == "sample" and not site["is_observed"]:
                self.shapes[name] = shape = jnp.shape(site["value"])
                self.free_shapes[name] = biject_to(site["fn"].support).inverse_shape(shape)

    def _split(self, point: Any) -> dict[str, Any]:
        ends = np.cumsum([math.prod(shape) for shape in self.free_shapes.values()])
        parts = zip(self.free_shapes.items(), jnp.split(point, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}

    def flat(self, free: dict[str, Any]) -> Any:
        return np.concatenate([np.ravel(free[name]) for name in self.free_shapes])

    def energy(self, point: Any, data: dict[str, Any]) -> Any:
        return potential_energy(self.model, (), self.arguments | data, self._split(point))

    def values(self, point: Any, data: dict[str, Any]) -> Any:
        return constrain_fn(self.model, (), self.arguments | data, self._split(point), True)

    def lowered_density(self, data: dict[str, Any]) -> Any:
        """Return the log density at a point with its gradient, ready to compile."""
        density = jax.value_and_grad(lambda point, data: -self.energy(point, data))
        return jax.jit(density).lower(np.zeros(self.dimension), data)

    def at_values(self, probe: Probe, data: dict[str, Any]) -> Densities | None:
        own = probe.only({name: math.prod(shape) for name, shape in self.shapes.items()})
        if own is None:
            return None

        @jax.jit  # type: ignore[untyped-decorator]
        def density(values: dict[str, Any], data: dict[str, Any]) -> Any:
            shaped = {name: jnp.reshape(x, self.shapes[name]) for name, x in values.items()}
            return log_density(self.model, (), self.arguments | data, shaped)[0]

        return Densities(np.array([density(x, data) for x in own.each()]), over=tuple(own.values))
