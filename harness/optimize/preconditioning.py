"""Chooses the coordinates in which a posterior is closest to independent unit normals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.model.evaluate import constrain, evaluate, log_posterior_in_parts
from harness.model.tree import Model, Parameter
from harness.optimize import centring, funnel, search, structure
from harness.optimize.gaussian import Gaussian
from harness.optimize.laplace import Landscape, Mode
from harness.optimize.monomials import Expansion

# A bend is a dense matrix. Past this size it costs too much, and the sds are usually well known.
MAX_BENT = 80
# The most numbers that a coupled bend may read at each step.
MAX_ENTRIES = 100_000
# A scale makes a funnel once the sd of its logarithm passes this.
LOOSE = 0.3


class Choice(NamedTuple):
    rewrite: centring.Recentred
    gaussian: Gaussian | None
    misfit: float


def precondition(
    model: Model, mode: Mode | None, rewrite: bool, rng: np.random.Generator
) -> Choice:
    weights = _centring_weights(model, centring.effects(model), mode, rng) if rewrite else {}
    moved = centring.recentred(model, weights | _shrunk(model))
    if mode is None:
        return Choice(moved, None, np.inf)
    gaussian = moved_gaussian(moved, mode)
    plain = Choice(moved, gaussian, _misfit(moved.model, gaussian, rng))
    for expansion, is_coupled in _bends(model, mode) if rewrite else ():
        bent = _straightened(expansion, is_coupled, mode, weights, rng)
        # Misfits are noisy, and a bend also serves the tails that they do not see.
        if bent and bent.misfit <= 3 + 3 * plain.misfit:
            return bent
        if bent and bent.gaussian and (bend := bent.gaussian.bend) and not is_coupled:
            # The same shapes either way, so that other numbers compile nothing.
            return plain._replace(gaussian=funnel.behind(gaussian, bend.straight()))
    return plain


def _shrunk(model: Model) -> dict[str, float]:
    """With no bend, coefficients that have scales of their own can be sampled only non-centred."""
    own, effects = structure.own_scales(model), centring.effects(model, True)
    return {x.name: 0.0 for x in effects if model.parameters_in(*x.law.exprs) & own}


def unbent_weights(model: Model, rng: np.random.Generator) -> dict[str, float]:
    """Return each effect's centring for a library's own sampler, which has no bend."""
    shrunk = _shrunk(model)
    effects = [*centring.effects(model), *centring.effects(model, True)]
    if not (effects := [x for x in effects if x.name not in shrunk]):
        return shrunk
    with np.errstate(all="ignore"):
        mode = next(iter(search.find_modes(model, rng, None)), None)
        return _centring_weights(model, effects, mode, rng) | shrunk


def _bends(model: Model, mode: Mode) -> Iterator[tuple[Expansion, bool]]:
    """Yield the scales that a bend might follow, and whether it is coupled, the best first."""
    scales, own = structure.scales(model), structure.own_scales(model)
    inner = model.dimension - len(mode.scales)
    if not scales or not inner or not (own or inner <= MAX_BENT):
        return
    variances, whole = mode.gaussian.variances(), Expansion(model, scales, scales)
    sds = {name: variances[model.slices[name]].max() ** 0.5 for name in whole.followed}
    of_priors = sorted(whole.followed & structure.prior_spreads(model), key=lambda x: (-sds[x], x))
    terms = len(whole.terms) + len(structure.coordinates(model, own))
    is_tangled = sum(sds[name] > LOOSE for name in of_priors) > 1
    is_needed = is_tangled or whole.followed & (own | structure.multipliers(model))
    if is_needed and 1 < inner <= MAX_BENT and terms * inner**2 / 2 <= MAX_ENTRIES:
        yield whole, True
    if own & whole.followed:
        yield whole, False
    singles = (Expansion(model, scales, {name}) for name in of_priors if not own)
    yield from [(single, False) for single in singles if len(single.terms) == 2][:1]


def moved_gaussian(moved: centring.Recentred, mode: Mode) -> Gaussian:
    if all(weight == 1 for weight in moved.weights.values()):
        return mode.gaussian
    point = moved.moved(mode.point)
    quadratic = Landscape(moved.model, mode.scales).quadratic(point)
    return quadratic.gaussian(point, mode.scales, mode.scale_precision)


def _straightened(
    expansion: Expansion,
    is_coupled: bool,
    mode: Mode,
    weights: dict[str, float],
    rng: np.random.Generator,
) -> Choice | None:
    model = expansion.model
    under = [p for p in model.parameters if model.parameters_in(*p.law.exprs) & expansion.followed]
    moved = centring.recentred(model, weights | {p.name: 1.0 for p in under if p.name in weights})
    gaussian = moved_gaussian(moved, mode)
    try:
        found = funnel.Funnel(moved.model, expansion, gaussian.mean, rng)
        gaussian = funnel.behind(gaussian, found.coupled() if is_coupled else found.diagonal())
    except (np.linalg.LinAlgError, ValueError):  # SciPy's way to refuse what is not finite
        return None
    misfit = _misfit(moved.model, gaussian, rng)
    is_sound = np.isfinite(misfit) and _reaches_far(gaussian, rng)
    return Choice(moved, gaussian, misfit) if is_sound else None


def _reaches_far(gaussian: Gaussian, rng: np.random.Generator) -> bool:
    """Whether a bend holds far out along the scales, where heavy-tailed data can break it."""
    assert gaussian.bend
    at = gaussian.bend.followed
    signs = np.vstack([np.ones(len(at)), np.eye(len(at)), rng.uniform(-1, 1, (16, len(at)))])
    w = np.tile(gaussian.mean, (2 * len(signs), 1))
    w[:, at] += np.vstack([signs, -signs]) * np.minimum(8 * gaussian.variances()[at] ** 0.5, 6)
    return bool(np.isfinite(gaussian.bend.forward(w)[1]).all())


def _misfit(model: Model, gaussian: Gaussian, rng: np.random.Generator) -> float:
    z = rng.standard_normal((24, model.dimension))
    points, jacobians = gaussian.forward(z)
    ratios = log_posterior_in_parts(model, points) + jacobians + (z**2).sum(axis=1) / 2
    return float(np.nan_to_num(ratios.std(), nan=np.inf))


def _centring_weights(
    model: Model, effects: list[Parameter], mode: Mode | None, rng: np.random.Generator
) -> dict[str, float]:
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
