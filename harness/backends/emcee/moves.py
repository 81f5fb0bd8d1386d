"""An emcee move for whitened coordinates, built on a Student-t approximation of the target."""

from typing import Any

import emcee
import numpy as np
from scipy import special

from harness.arrays import Array

_DEGREES = 2.0 ** np.arange(2, 10)


class StudentMove(emcee.moves.Move):  # type: ignore[misc]
    """Several independent proposals from the approximation, then autoregressive ones.

    Both are reversible for the approximation, so each is accepted on the ratio of the weights
    target / approximation (Tierney 1994; Kamatani 2018). Walkers never see one another.
    """

    def __init__(self, blocks: list[Array]) -> None:
        # Each block of coordinates is one multivariate t, with its own degrees of freedom.
        self.membership = np.zeros((sum(map(len, blocks)), len(blocks)))
        for i, block in enumerate(blocks):
            self.membership[block, i] = 1
        self.widths = self.membership.sum(axis=0)
        self.degrees = np.maximum(self.widths, 6)
        self.independent, self.local = 2, 1
        # The share of an autoregressive proposal that is fresh noise.
        self.innovation = 0.5
        self.rng = np.random.default_rng(0)
        self.accepted = np.zeros(2)

    def _squares(self, z: Array) -> Array:
        return np.asarray((z * z) @ self.membership)

    def log_approximation(self, z: Array) -> Array:
        return np.asarray(
            np.log1p(self._squares(z) / self.degrees) @ (-(self.degrees + self.widths) / 2)
        )

    def fit_tails(self, z: Array) -> None:
        """Choose each block's degrees of freedom by likelihood, erring on the heavy side."""
        squares, nu = self._squares(z)[None], _DEGREES[:, None]
        fit = (
            special.gammaln((nu + self.widths) / 2)
            - special.gammaln(nu / 2)
            - self.widths / 2 * np.log(nu)
        )
        fit -= (nu + self.widths) / 2 * np.log1p(squares / nu[:, None]).mean(axis=1)
        self.degrees = np.clip(_DEGREES[fit.argmax(axis=0)] / 2, 4, 6 + 3 * self.widths)

    def _noise(self, shape: tuple[int, ...], degrees: Array, squares: Array) -> Array:
        scales = np.sqrt(squares / self.rng.chisquare(degrees, (*shape, len(degrees))))
        return np.asarray(
            self.rng.standard_normal((*shape, len(self.membership))) * (scales @ self.membership.T)
        )

    def propose(self, model: Any, state: Any) -> tuple[Any, Array]:
        z, walkers = state.coords, np.arange(len(state.coords))
        weight = state.log_prob - self.log_approximation(z)
        moved = np.zeros(len(z), dtype=bool)

        def offer(proposals: Array, kind: int) -> None:
            nonlocal weight, moved
            # One vectorised call, without the loop over walkers in emcee's compute_log_prob.
            log_prob = model.log_prob_fn(proposals.reshape(-1, z.shape[1])).reshape(
                len(proposals), -1
            )
            weights = log_prob - self.log_approximation(proposals)
            chosen, taken = np.full(len(z), -1), 0
            for i, bar in enumerate(weights + self.rng.standard_exponential(weights.shape)):
                better = bar > weight
                weight, chosen[better] = np.where(better, weights[i], weight), i
                taken += np.count_nonzero(better)
            changed = chosen >= 0
            picked = chosen[changed], walkers[changed]
            z[changed], state.log_prob[changed] = proposals[picked], log_prob[picked]
            self.accepted[kind] += taken
            moved |= changed

        if self.independent:
            offer(self._noise((self.independent, len(z)), self.degrees, self.degrees), 0)
        for _ in range(self.local):
            noise = self._noise(
                (1, len(z)), self.degrees + self.widths, self.degrees + self._squares(z)
            )
            offer(np.sqrt(1 - self.innovation**2) * z + self.innovation * noise, 1)
        return state, moved
