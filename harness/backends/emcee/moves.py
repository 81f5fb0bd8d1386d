"""An emcee move for whitened coordinates, built on a Student-t approximation of the target."""

from typing import Any

import emcee
import numpy as np
from scipy import special

from harness.arrays import Array

_DEGREES = 2.0 ** np.arange(3, 11)
_SCALE_DEGREES = 4
_AHEAD = 15


class StudentMove(emcee.moves.Move):  # type: ignore[misc]
    """Several independent proposals from the approximation, then autoregressive ones.

    Both are reversible for the approximation, so each is accepted on the ratio of the weights
    target / approximation (Tierney 1994; Kamatani 2018). Walkers never see one another.
    """

    def __init__(self, blocks: list[Array]) -> None:
        """Each block of coordinates is one multivariate t. The first holds the scale parameters."""
        filled = [block for block in blocks if len(block)]
        self.membership = np.zeros((sum(map(len, blocks)), len(filled)))
        for i, block in enumerate(filled):
            self.membership[block, i] = 1
        self.widths = self.membership.sum(axis=0)
        # A walker sticks wherever the target's tail is the heavier, as a log scale's often is.
        self._most_degrees = 6 + 3 * self.widths
        if len(blocks[0]):
            self._most_degrees[0] = _SCALE_DEGREES
        self.degrees = np.minimum(4 + 2 * self.widths, self._most_degrees)
        # Proposals of each kind in one step. A fraction means one in every few steps.
        self.independent, self.local = 2, 1.0
        # The share of an autoregressive proposal that is fresh noise.
        self.innovation = 0.6
        self.begin(0, np.random.default_rng(0))

    def begin(self, steps: int, rng: np.random.Generator) -> None:
        self.rng, self._planned, self._owed = rng, steps, 0.0
        self.steps = 0
        self._ready: list[tuple[Array, Array, Array]] = []
        self._accepted, self._offered = np.zeros(2), np.zeros(2)

    @property
    def acceptance(self) -> Array:
        """The share of each kind of proposal that was accepted, since `begin`."""
        return np.asarray(self._accepted / np.maximum(self._offered, 1))

    def _squares(self, z: Array) -> Array:
        return np.asarray((z * z) @ self.membership)

    def _log_approximation(self, z: Array) -> Array:
        powers = -(self.degrees + self.widths) / 2
        return np.asarray(np.log1p(self._squares(z) / self.degrees) @ powers)

    def fit_tails(self, z: Array) -> None:
        """Choose each block's degrees of freedom by likelihood, erring on the heavy side."""
        squares, nu = self._squares(z)[None], _DEGREES[:, None]
        fit = (
            special.gammaln((nu + self.widths) / 2)
            - special.gammaln(nu / 2)
            - self.widths / 2 * np.log(nu)
        )
        fit -= (nu + self.widths) / 2 * np.log1p(squares / nu[:, None]).mean(axis=1)
        self.degrees = np.minimum(_DEGREES[fit.argmax(axis=0)] / 2, self._most_degrees)

    def _noise(self, shape: tuple[int, ...], degrees: Array, squares: Array) -> Array:
        scales = np.sqrt(squares / self.rng.chisquare(degrees, (*shape, len(degrees))))
        return np.asarray(
            self.rng.standard_normal((*shape, len(self.membership))) * (scales @ self.membership.T)
        )

    def _weighed(self, model: Any, proposals: Array) -> tuple[Array, Array, Array]:
        # One vectorised call, without the loop over walkers in emcee's compute_log_prob.
        flat = proposals.reshape(-1, proposals.shape[-1])
        log_prob = model.log_prob_fn(flat).reshape(proposals.shape[:-1])
        return proposals, log_prob, log_prob - self._log_approximation(proposals)

    def _independent_proposal(self, model: Any, walkers: int) -> tuple[Array, Array, Array]:
        # These do not depend on the walkers, so those of many steps are evaluated together.
        if not self._ready:
            count = min((self._planned - self.steps) * self.independent, _AHEAD)
            noise = self._noise((count, walkers), self.degrees, self.degrees)
            self._ready = list(zip(*self._weighed(model, noise), strict=True))
        return self._ready.pop()

    def propose(self, model: Any, state: Any) -> tuple[Any, Array]:
        z, moved = state.coords, np.zeros(len(state.coords), dtype=bool)
        weight = state.log_prob - self._log_approximation(z)
        local, self._owed = divmod(self._owed + self.local, 1)
        for kind in [0] * self.independent + [1] * int(local):
            if kind:
                noise = self._noise(
                    (len(z),), self.degrees + self.widths, self.degrees + self._squares(z)
                )
                # Some short steps let a walker creep out of a corner that it cannot jump from.
                size = self.innovation * self.rng.uniform(0.3, 1.3, (len(z), 1))
                near = np.sqrt(1 - size**2) * z + size * noise
                proposal, log_prob, offered = self._weighed(model, near)
            else:
                proposal, log_prob, offered = self._independent_proposal(model, len(z))
            taken = offered + self.rng.standard_exponential(len(z)) > weight
            np.copyto(z, proposal, where=taken[:, None])
            np.copyto(state.log_prob, log_prob, where=taken)
            np.copyto(weight, offered, where=taken)
            self._accepted[kind] += np.count_nonzero(taken)
            self._offered[kind] += len(z)
            moved |= taken
        self.steps += 1
        return state, moved
