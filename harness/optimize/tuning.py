"""Prepares a model for the samplers: the rewrites, the preconditioner and the starts."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.errors import InputError
from harness.model.evaluate import constrain, evaluate, log_posterior, log_posterior_in_parts
from harness.model.tree import Model
from harness.optimize import centring, laplace, structure
from harness.optimize.collapse import collapsed
from harness.optimize.gaussian import Gaussian
from harness.optimize.newton import NoMode

# Starts lie this many posterior sds out, so that R-hat can notice a chain that does not mix.
OVERDISPERSION = 2.0


@dataclass(frozen=True, eq=False)
class Tuning:
    """The model that the programs are printed from, and what is known of its posterior."""

    rewrite: centring.Recentred
    # One for each mode that matters, the heaviest first. Empty if the search found none.
    gaussians: list[Gaussian]
    # Points with a finite density that owe nothing to the approximation.
    independent: Array
    # The sd of log(posterior / Gaussian) over the Gaussian's draws: 0 if the two are the same.
    misfit: float
    seconds: float

    @property
    def model(self) -> Model:
        return self.rewrite.model

    @property
    def scales(self) -> tuple[int, ...]:
        """The coordinates of the scale and shape parameters."""
        return structure.coordinates(
            self.rewrite.original, structure.spreads(self.rewrite.original)
        )

    def starts(self, count: int, rng: np.random.Generator) -> Array:
        """Return a start for each chain: around each mode in turn, and one from elsewhere."""
        starts = []
        for chain in range(count):
            if not self.gaussians or (
                len(self.independent) and chain == max(count - 1, len(self.gaussians))
            ):
                starts.append(
                    self.independent[chain % len(self.independent) if not self.gaussians else 0]
                )
            else:
                starts.append(
                    self.near(self.gaussians[chain % len(self.gaussians)], OVERDISPERSION, rng)
                )
        return np.array(starts)

    def near(self, gaussian: Gaussian, spread: float, rng: np.random.Generator) -> Array:
        """Draw a point, and pull it in if the density there falls far short of the Gaussian's."""
        offset = gaussian.draw(1, rng, spread)[0] - gaussian.mean
        floor = log_posterior(self.model, gaussian.mean) - 5 * spread**2 * (len(offset) + 5)
        for _ in range(50):
            if log_posterior(self.model, gaussian.mean + offset) > floor:
                break
            offset *= 0.7
        return np.asarray(gaussian.mean + offset)


def prepare(model: Model, rng: np.random.Generator, rewrite: bool) -> Tuning:
    """Search the posterior. With `rewrite`, also move to the cheapest equivalent model."""
    started = time.perf_counter()
    with np.errstate(all="ignore"):
        model = collapsed(model) if rewrite else model
        modes = laplace.find_modes(model, rng)
        independent = np.empty((0, model.dimension))
        if not modes or not structure.has_one_mode(model):
            independent = laplace.dispersed_points(model, laplace.DISPERSED_STARTS, rng)
        if not modes and not len(independent):
            raise InputError(
                "The model gives the data zero probability at every point tried. Check that the"
                " priors allow values that suit the data, and that each logarithm or root is"
                " defined."
            )
        for mode in modes[:1]:
            _refuse_exact_fit(model, mode.point)
        weights = _centring_weights(model, modes[:1], rng) if rewrite else {}
        moved = centring.recentred(model, weights)
        gaussians = [mode.gaussian for mode in modes]
        if any(weight < 1 for weight in weights.values()):
            search = laplace.Search(
                moved.model, structure.coordinates(model, structure.scales(model))
            )
            gaussians = []
            for mode in modes:
                with contextlib.suppress(NoMode):
                    point = moved.moved(mode.point)
                    gaussians.append(search.quadratic(point).gaussian(point, mode.scale_precision))
            independent = moved.moved(
                independent if gaussians or not modes else modes[0].point[None]
            )
        misfit = _misfit(moved.model, gaussians[0], rng) if len(gaussians) == 1 else np.inf
    return Tuning(moved, gaussians, independent, misfit, time.perf_counter() - started)


def _refuse_exact_fit(model: Model, point: Array) -> None:
    for likelihood in model.likelihoods:
        scale, name = likelihood.law.named.get("scale"), likelihood.response.name
        if scale and model.parameters_in(scale):
            size = np.max(evaluate(scale, constrain(model, point)))
            if size < 1e-13 * np.abs(model.data[name]).max():
                raise InputError(
                    f"The model fits {name!r} exactly, so its scale has no posterior. Check that "
                    "the response varies, and that no predictor is made from it."
                )


def _misfit(model: Model, gaussian: Gaussian, rng: np.random.Generator) -> float:
    z = rng.standard_normal((24, model.dimension))
    ratios = log_posterior_in_parts(model, gaussian.colour(z)) + (z**2).sum(axis=1) / 2
    return float(np.nan_to_num(ratios.std(), nan=np.inf))


def _centring_weights(
    model: Model, modes: list[laplace.Mode], rng: np.random.Generator
) -> dict[str, float]:
    effects = centring.effects(model)
    if not modes or not effects:
        return {effect.name: 0.0 for effect in effects}
    gaussian, z = modes[0].gaussian, rng.standard_normal((100, model.dimension))
    varied = constrain(model, gaussian.colour(z))
    z[:, gaussian.shared[~modes[0].summit.quadratic.free]] = 0
    given_scales = constrain(model, gaussian.colour(z))
    summit, precision, weights = modes[0].summit, np.empty(model.dimension), {}
    precision[gaussian.shared] = summit.curvature.shared.diagonal()
    precision[gaussian.local] = summit.curvature.local.diagonal(axis1=1, axis2=2)
    for effect in effects:
        loc, scale = effect.law.arguments[-2:]
        residuals = evaluate(effect.ref - loc, given_scales)
        typical, possible = (evaluate(scale, scope) for scope in (given_scales, varied))
        weights[effect.name] = centring.best_weight(
            residuals, precision[model.slices[effect.name]], np.median(typical, axis=0), possible
        )
    return weights
