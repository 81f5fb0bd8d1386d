"""Prepares a model for the samplers: the rewrites, the preconditioner and the starts."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.errors import InputError
from harness.model.evaluate import constrain, evaluate, log_posterior
from harness.model.tree import Model
from harness.optimize import centring, search, structure
from harness.optimize.collapse import collapsed
from harness.optimize.conditioning import conditioned
from harness.optimize.gaussian import Gaussian
from harness.optimize.improper import endless_tail
from harness.optimize.preconditioning import moved_gaussian, precondition

# Starts lie this many posterior sds out, so that R-hat can notice a chain that does not mix.
OVERDISPERSION = 2.0
DISPERSED_STARTS = 16


@dataclass(frozen=True, eq=False)
class Peak:
    gaussian: Gaussian
    # Both are relative to the heaviest peak. See `search.influence`.
    log_mass: float
    influence: float

    @property
    def matters(self) -> bool:
        return self.influence >= search.MATTERS and self.log_mass > np.log(search.UNSEEN)


@dataclass(frozen=True, eq=False)
class Tuning:
    """The model that the programs are printed from, and what is known of its posterior."""

    rewrite: centring.Recentred
    # One for each mode that was found, the heaviest first.
    peaks: list[Peak]
    # If there is none: points with a finite density.
    independent: Array
    # What the samplers are whitened by: the heaviest peak's Gaussian, perhaps behind a bend.
    preconditioner: Gaussian | None
    # The sd of log(posterior / preconditioner) over the latter's draws: 0 if they are the same.
    misfit: float
    seconds: float

    @property
    def model(self) -> Model:
        return self.rewrite.model

    @property
    def gaussians(self) -> list[Gaussian]:
        return [peak.gaussian for peak in self.peaks if peak.matters]

    @property
    def scales(self) -> tuple[int, ...]:
        """The coordinates of the scale and shape parameters."""
        original = self.rewrite.original
        return tuple(structure.coordinates(original, structure.spreads(original)).tolist())

    @property
    def is_awkward(self) -> bool:
        """Whether the density may be far from a Gaussian, even with its scales held."""
        original = self.rewrite.original
        is_concave = structure.is_concave(original, structure.spreads(original))
        return len(self.gaussians) > 1 or not is_concave

    @cached_property
    def impropriety(self) -> str | None:
        """Why the posterior has no finite mass, if a flat prior is seen to leave it so."""
        centre, sds = self.independent[:1].ravel(), np.ones(self.model.dimension)
        for gaussian in self.gaussians[:1]:
            centre, sds = gaussian.mean, np.sqrt(gaussian.variances())
        with np.errstate(all="ignore"):
            return endless_tail(self.model, centre, sds)

    def remarks(self) -> list[str]:
        """Name a mode that is too light to be fitted, if it is so remote as to widen an sd."""
        remote = [p for p in self.peaks if p.influence >= search.MATTERS and not p.matters]
        return [
            f"The draws leave out a remote mode with about {np.exp(peak.log_mass):.0e} of the mass."
            f" It would move no interval, but would make an sd {np.sqrt(1 + peak.influence):.3g}"
            " times as large."
            for peak in remote[:1]
        ]

    def starts(self, count: int, rng: np.random.Generator) -> Array:
        if not self.preconditioner:
            return self.independent[np.arange(count) % len(self.independent)]
        return np.array([self._near(self.preconditioner, rng) for _ in range(count)])

    def _near(self, gaussian: Gaussian, rng: np.random.Generator) -> Array:
        """Draw a point, and pull it in if the density there falls far short of the Gaussian's."""
        z = OVERDISPERSION * rng.standard_normal(len(gaussian.mean))
        top = log_posterior(self.model, gaussian.colour(0 * z))
        for _ in range(50):
            fall = top - log_posterior(self.model, gaussian.colour(z))
            if fall < 5 * OVERDISPERSION**2 * (len(z) + 5):
                break
            z *= 0.7
        return gaussian.colour(z)


def prepare(model: Model, rng: np.random.Generator, rewrite: bool, collapse: bool = True) -> Tuning:
    """Search the posterior. With `rewrite`, also move to the cheapest equivalent model."""
    started = time.perf_counter()
    with np.errstate(all="ignore"):
        model = collapsed(model) if rewrite and collapse else model
        if earlier := conditioned(model, rng) if rewrite else None:
            model = earlier.model
        modes = search.find_modes(model, rng, earlier.starts if earlier else None)
        independent = np.empty((0, model.dimension))
        if not modes:
            independent = search.dispersed_points(model, DISPERSED_STARTS, rng)
        if not modes and not len(independent):
            raise InputError(
                "The model gives the data zero probability at every point tried. Check that the"
                " priors allow values that suit the data, and that each logarithm or root is"
                " defined."
            )
        for mode in modes[:1]:
            _refuse_exact_fit(model, mode.point)
        moved, preconditioner, misfit = precondition(
            model, modes[0] if modes else None, rewrite, rng
        )
        peaks = [
            Peak(moved_gaussian(moved, mode), mode.log_mass - modes[0].log_mass, influence)
            for mode, influence in zip(modes, search.influence(model, modes, rng), strict=True)
        ]
        misfit = np.inf if any(peak.matters for peak in peaks[1:]) else misfit
        independent = independent if modes else moved.moved(independent)
    moved = replace(moved, earlier=earlier)
    return Tuning(moved, peaks, independent, preconditioner, misfit, time.perf_counter() - started)


def _refuse_exact_fit(model: Model, point: Array) -> None:
    for likelihood in model.likelihoods:
        scale, name = likelihood.law.first("scale"), likelihood.response.name
        distribution = likelihood.law.distribution
        # A censored value is only a bound, which may lie anywhere.
        is_seen = distribution.is_elementwise and distribution.nesting != "censored"
        if scale and is_seen and model.parameters_in(scale):
            size = np.max(evaluate(scale, constrain(model, point)))
            if size < 1e-13 * np.abs(model.data[name]).max():
                raise InputError(
                    f"The model fits {name!r} exactly, so its scale has no posterior. Check that "
                    "the response varies, and that no predictor is made from it."
                )
