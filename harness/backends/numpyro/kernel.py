"""Traces a NumPyro model into the functions that the runner calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer import init_to_feasible
from numpyro.infer.hmc import hmc
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    dual_averaging,
    euclidean_kinetic_energy,
    velocity_verlet,
)
from numpyro.infer.util import constrain_fn, log_density, potential_energy

from harness.arrays import Array
from harness.backends.protocol import Program
from harness.optimize.bend import bent

CAPACITY = 250


class Kernel:
    """With `warmup`, NumPyro's own adaptation runs. Without, only the step size adapts."""

    def __init__(self, program: Program, max_depth: int, warmup: int | None) -> None:
        self.program, self.max_depth, self.warmup = program, max_depth, warmup
        self.model = program.entry(program.module(), "model")
        self.arguments = program.arguments(self.model)
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.free_shapes: dict[str, tuple[int, ...]] = {}
        jax.eval_shape(self._find_sites)
        self.dimension = sum(int(np.prod(shape)) for shape in self.free_shapes.values())

    def _find_sites(self) -> None:
        from numpyro.distributions import biject_to

        started = handlers.substitute(handlers.seed(self.model, 0), substitute_fn=init_to_feasible)
        for name, site in handlers.trace(started).get_trace(**self.arguments).items():
            if site["type"] == "sample" and not site["is_observed"]:
                self.shapes[name] = jnp.shape(site["value"])
                self.free_shapes[name] = biject_to(site["fn"].support).inverse_shape(
                    self.shapes[name]
                )

    def _split(self, point: Any) -> dict[str, Any]:
        ends = np.cumsum([int(np.prod(shape)) for shape in self.free_shapes.values()])
        parts = zip(self.free_shapes.items(), jnp.split(point, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}

    def _energy(self, point: Any, data: dict[str, Any]) -> Any:
        return potential_energy(self.model, (), self.arguments | data, self._split(point))

    def _whitened_energy(self, z: Any, data: dict[str, Any], whitening: tuple[Any, ...]) -> Any:
        point, jacobian = _colour(z, whitening)
        return self._energy(point, data) - jacobian

    def values(self, point: Any, data: dict[str, Any]) -> Any:
        return constrain_fn(self.model, (), self.arguments | data, self._split(point), True)

    def at_values(self, points: list[dict[str, Array]]) -> Array:
        density = jax.jit(lambda values: log_density(self.model, (), self.arguments, values)[0])
        return np.array(
            [density({k: np.reshape(x, self.shapes[k]) for k, x in p.items()}) for p in points]
        )

    def _sampler(
        self, data: dict[str, Any], whitening: tuple[Any, ...], target: Any
    ) -> tuple[Callable[..., Any], Callable[..., Any]]:
        # One traced copy of the density serves every place that NUTS calls it from.
        energy = jax.jit(lambda z: self._whitened_energy(z, data, whitening))
        initialise, step = hmc(energy, algo="NUTS")
        is_stock = self.warmup is not None

        def begin(z: Any, key: Any, size: Any = 1.0) -> Any:
            return initialise(
                z,
                self.warmup or 0,
                step_size=size,
                adapt_step_size=is_stock,
                adapt_mass_matrix=is_stock,
                target_accept_prob=target,
                trajectory_length=None,
                max_tree_depth=self.max_depth,
                rng_key=key,
            )

        return begin, step

    def _begin(
        self, seed: Any, start: Any, size: Any, data: dict[str, Any], whitening: tuple[Any, ...]
    ) -> Any:
        key, start_key = jax.random.split(jax.random.PRNGKey(seed))
        if start is None:
            # NumPyro's default: uniform on (-2, 2), tried again until the density is finite.
            def attempt(count: Any) -> Any:
                return jax.random.uniform(
                    jax.random.fold_in(start_key, count), (self.dimension,), minval=-2, maxval=2
                )

            count = jax.lax.while_loop(
                lambda i: (i < 100) & ~jnp.isfinite(self._energy(attempt(i), data)),
                lambda i: i + 1,
                0,
            )
            start = attempt(count)
        return self._sampler(data, whitening, 0.8)[0](start, key, size)

    def _whitened_step(self, state: Any, energy: Callable[..., Any], depth: Any) -> Any:
        """Make the kernel's own transition, but with a depth limit that is not compiled in."""
        key, momentum_key, tree_key = jax.random.split(state.rng_key, 3)
        start = IntegratorState(
            state.z,
            jax.random.normal(momentum_key, state.z.shape),
            state.potential_energy,
            state.z_grad,
        )
        _, leapfrog = velocity_verlet(energy, euclidean_kinetic_energy)
        unit, size = jnp.ones_like(state.z), state.adapt_state.step_size
        tree = build_tree(
            leapfrog,
            euclidean_kinetic_energy,
            start,
            unit,
            size,
            tree_key,
            max_tree_depth=(depth, self.max_depth),
        )
        return state._replace(
            z=tree.z_proposal,
            z_grad=tree.z_proposal_grad,
            potential_energy=tree.z_proposal_pe,
            num_steps=tree.num_proposals,
            accept_prob=tree.sum_accept_probs / tree.num_proposals,
            diverging=tree.diverging,
            rng_key=key,
        )

    def _advance(
        self,
        state: Any,
        count: Any,
        is_warmup: Any,
        target: Any,
        depth: Any,
        data: dict[str, Any],
        whitening: tuple[Any, ...],
    ) -> tuple[Any, dict[str, Any]]:
        if self.warmup is None:
            step: Callable[..., Any] = partial(
                self._whitened_step,
                energy=lambda z: self._whitened_energy(z, data, whitening),
                depth=depth,
            )
        else:
            begin, step = self._sampler(data, whitening, target)
            begin(state.z, state.rng_key)  # This only configures `step`.
        start_averaging, average = dual_averaging(gamma=0.2)

        def iteration(i: Any, carry: Any) -> Any:
            state, averaging, record = carry
            state = step(state)
            if self.warmup is None:
                averaging = average(target - state.accept_prob, averaging)
                tuned = jnp.exp(jnp.where(i == count - 1, averaging[1], averaging[0]))
                size = jnp.where(is_warmup, tuned, state.adapt_state.step_size)
                state = state._replace(adapt_state=state.adapt_state._replace(step_size=size))
            new = (state.z, state.diverging, state.num_steps)
            return (
                state,
                averaging,
                [x.at[i % CAPACITY].set(y) for x, y in zip(record, new, strict=True)],
            )

        record = [
            jnp.zeros((CAPACITY, *x.shape), x.dtype)
            for x in (state.z, state.diverging, state.num_steps)
        ]
        averaging = start_averaging(jnp.log(state.adapt_state.step_size))
        state, _, (z, diverging, steps) = jax.lax.fori_loop(
            0, count, iteration, (state, averaging, record)
        )

        def values(z: Any) -> Any:
            return self.values(_colour(z, whitening)[0], data)

        return state, jax.vmap(values)(z) | {"diverging__": diverging, "steps__": steps}

    def compile(self, data: dict[str, Any], whitening: tuple[Array, ...]) -> dict[str, Any]:
        point = np.zeros(self.dimension)
        first = (np.uint32(0), point if whitening else None, np.float64(1), data, whitening)
        state = jax.eval_shape(self._begin, *first)
        lowered = {
            "begin": jax.jit(self._begin).lower(*first),
            "advance": (
                jax.jit(self._advance).lower(state, 0, True, np.float64(0), 0, data, whitening)
            ),
        }
        if not self.program.path:
            density = jax.value_and_grad(lambda point, data: -self._energy(point, data))
            lowered["density"] = jax.jit(density).lower(point, data)
        return {name: function.compile() for name, function in lowered.items()}


def _colour(z: Any, whitening: tuple[Any, ...]) -> tuple[Any, Any]:
    """Return the point, and the log Jacobian."""
    if not whitening:
        return z, 0.0
    mean, shared, loading, weights, positions, *bend = whitening
    if len(shared) < len(mean):
        return mean + loading @ z[shared] + (weights * z[positions]).sum(axis=0), 0.0
    return bent(mean + loading @ z, bend, jnp) if bend else (mean + loading @ z, 0.0)
