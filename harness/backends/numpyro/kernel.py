"""Traces the tuned path: NumPyro's trees over whitened coordinates, in a loop of our own."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    dual_averaging,
    euclidean_kinetic_energy,
    velocity_verlet,
)

from harness.backends.numpyro.sites import Sites
from harness.backends.protocol import STATS, Program
from harness.optimize.gaussian import Gaussian, coloured

CAPACITY = 250

# A chain's `z`, its `potential` and `gradient` there, its `key`, step `size` and `iteration`.
type State = dict[str, Any]


class Kernel:
    """Only the step size adapts. Any depth limit up to `max_depth` needs no new compiling."""

    def __init__(self, program: Program, gaussian: Gaussian, max_depth: int) -> None:
        self.sites, self.gaussian, self.max_depth = Sites(program), gaussian, max_depth

    def _colour(self, z: Any, whitening: Any) -> tuple[Any, Any]:
        return coloured(z, whitening, self.gaussian.bend is not None, jnp, linalg)

    def _energy(self, data: dict[str, Any], whitening: Any) -> Callable[[Any], Any]:
        def energy(z: Any) -> Any:
            point, jacobian = self._colour(z, whitening)
            return self.sites.energy(point, data) - jacobian

        return energy

    def _begin(self, seed: Any, z: Any, size: Any, data: dict[str, Any], whitening: Any) -> State:
        potential, gradient = jax.value_and_grad(self._energy(data, whitening))(z)
        state = {"z": z, "potential": potential, "gradient": gradient, "size": size}
        return state | {"key": jax.random.PRNGKey(seed), "iteration": jnp.zeros((), int)}

    def _step(
        self, state: State, energy: Callable[[Any], Any], depth: Any
    ) -> tuple[State, dict[str, Any]]:
        key, momentum_key, tree_key = jax.random.split(state["key"], 3)
        momentum = jax.random.normal(momentum_key, state["z"].shape)
        _, leapfrog = velocity_verlet(energy, euclidean_kinetic_energy)
        tree = build_tree(
            leapfrog,
            euclidean_kinetic_energy,
            IntegratorState(state["z"], momentum, state["potential"], state["gradient"]),
            jnp.ones_like(momentum),
            state["size"],
            tree_key,
            max_tree_depth=(depth, self.max_depth),
        )
        moved = {
            "z": tree.z_proposal,
            "potential": tree.z_proposal_pe,
            "gradient": tree.z_proposal_grad,
            "key": key,
            "iteration": state["iteration"] + 1,
        }
        return state | moved, {
            "diverging": tree.diverging,
            "n_steps": tree.num_proposals,
            "tree_depth": tree.depth,
            "energy": tree.z_proposal_energy,
            "lp": -tree.z_proposal_pe,
            "step_size": state["size"],
            "acceptance_rate": tree.sum_accept_probs / tree.num_proposals,
        }

    def _advance(
        self,
        state: State,
        count: Any,
        is_warmup: Any,
        target: Any,
        depth: Any,
        data: dict[str, Any],
        whitening: Any,
    ) -> tuple[State, dict[str, Any], Any]:
        """Return the state, and the last values and `STATS`, as far as there is room for them."""
        start_averaging, average = dual_averaging(gamma=0.2)

        def iteration(i: Any, carry: Any) -> Any:
            state, averaging, zs, table = carry
            state, stats = self._step(state, self._energy(data, whitening), depth)
            averaging = average(target - stats["acceptance_rate"], averaging)
            tuned = jnp.exp(jnp.where(i == count - 1, averaging[1], averaging[0]))
            state["size"] = jnp.where(is_warmup, tuned, state["size"])
            row, at = jnp.array([stats[name] for name in STATS], float), i % CAPACITY
            return state, averaging, zs.at[at].set(state["z"]), table.at[at].set(row)

        empty = jnp.zeros((CAPACITY, self.sites.dimension)), jnp.zeros((CAPACITY, len(STATS)))
        first = (state, start_averaging(jnp.log(state["size"])), *empty)
        state, _, zs, table = jax.lax.fori_loop(0, count, iteration, first)
        values = jax.vmap(lambda z: self.sites.values(self._colour(z, whitening)[0], data))(zs)
        return state, values, table

    def lower(self, data: dict[str, Any]) -> dict[str, Any]:
        inputs = (data, self.gaussian.arrays)
        first = (np.uint32(0), np.zeros(self.sites.dimension), np.float64(1))
        begin = jax.jit(self._begin).lower(*first, *inputs)
        advance = jax.jit(self._advance).lower(begin.out_info, 0, True, np.float64(0), 0, *inputs)
        return {"begin": begin, "advance": advance, "density": self.sites.lowered_density(data)}
