"""Chooses the coordinates in which a posterior is closest to independent unit normals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from harness.model.evaluate import constrain, evaluate, log_posterior_in_parts
from harness.model.tree import Model, Parameter
from harness.optimize import centring, funnel
from harness.optimize.bend import Bend
from harness.optimize.gaussian import Gaussian
from harness.optimize.laplace import Landscape, Mode


class Choice(NamedTuple):
    rewrite: centring.Recentred
    gaussian: Gaussian | None
    misfit: float


def precondition(
    model: Model, mode: Mode | None, rewrite: bool, rng: np.random.Generator
) -> Choice:
    weights = _centring_weights(model, mode, rng) if rewrite else {}
    moved = centring.recentred(model, weights)
    if mode is None:
        return Choice(moved, None, np.inf)
    gaussian = moved_gaussian(moved, mode)
    misfit = _misfit(moved.model, gaussian, rng)
    if not rewrite or not (funnels := funnel.candidates(model)):
        return Choice(moved, gaussian, misfit)
    straightened = _straightened(model, mode, weights, funnels, rng)
    # Misfits are noisy, and a bend also serves the tails that they do not see.
    if straightened and straightened.misfit <= 3 + 3 * misfit:
        return straightened
    # The same shapes either way, so that other numbers compile nothing.
    return Choice(moved, funnel.behind(gaussian, Bend.straight(model.dimension)), misfit)


def moved_gaussian(moved: centring.Recentred, mode: Mode) -> Gaussian:
    if all(weight == 1 for weight in moved.weights.values()):
        return mode.gaussian
    point = moved.moved(mode.point)
    quadratic = Landscape(moved.model, mode.scales).quadratic(point)
    return quadratic.gaussian(point, mode.scales, mode.scale_precision)


def _straightened(
    model: Model,
    mode: Mode,
    weights: dict[str, float],
    funnels: dict[str, list[Parameter]],
    rng: np.random.Generator,
) -> Choice | None:
    """Bend the funnel of the scale that is least known."""
    variances = mode.gaussian.variances()
    name = max(funnels, key=lambda name: variances[model.slices[name].start])
    centred = {effect.name: 1.0 for effect in funnels[name] if effect.name in weights}
    moved = centring.recentred(model, weights | centred)
    gaussian = moved_gaussian(moved, mode)
    try:
        bend = funnel.bend_at(moved.model, gaussian.mean, mode.scales, name, funnels[name][0])
        gaussian = funnel.behind(gaussian, bend)
    except np.linalg.LinAlgError:
        return None
    misfit = _misfit(moved.model, gaussian, rng)
    return Choice(moved, gaussian, misfit) if np.isfinite(misfit) else None


def _misfit(model: Model, gaussian: Gaussian, rng: np.random.Generator) -> float:
    z = rng.standard_normal((24, model.dimension))
    points, jacobians = gaussian.forward(z)
    ratios = log_posterior_in_parts(model, points) + jacobians + (z**2).sum(axis=1) / 2
    return float(np.nan_to_num(ratios.std(), nan=np.inf))


def _centring_weights(
    model: Model, mode: Mode | None, rng: np.random.Generator
) -> dict[str, float]:
    effects = centring.effects(model)
    if not mode or not effects:
        return {effect.name: 0.0 for effect in effects}
    gaussian, z = mode.gaussian, rng.standard_normal((100, model.dimension))
    varied = constrain(model, gaussian.colour(z))
    z[:, mode.scales] = 0
    given_scales = constrain(model, gaussian.colour(z))
    curvature, precision, weights = mode.quadratic.curvature, np.empty(model.dimension), {}
    precision[gaussian.shared] = curvature.shared.diagonal()
    precision[gaussian.local] = curvature.local.diagonal(axis1=1, axis2=2)
    for effect in effects:
        loc, scale = effect.law["location"], effect.law["scale"]
        residuals = evaluate(effect.ref - loc, given_scales)
        typical, possible = (evaluate(scale, scope) for scope in (given_scales, varied))
        weights[effect.name] = centring.best_weight(
            residuals, precision[model.slices[effect.name]], np.median(typical, axis=0), possible
        )
    return weights
