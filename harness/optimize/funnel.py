"""Finds the group sd whose funnel is worth straightening, and the bend that does it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.evaluate import constrain, evaluate
from harness.model.expressions import Expr
from harness.model.tree import Model, Parameter
from harness.optimize import structure
from harness.optimize.bend import Bend
from harness.optimize.gaussian import Gaussian

# A bend is a dense matrix. Past this size it costs too much, and the sd is usually well known.
MAX_PARAMETERS = 80


def candidates(model: Model) -> dict[str, list[Parameter]]:
    """Return each scale that sets the sd of some normal effects and nothing else, with those."""
    found = {}
    for name in sorted(structure.scales(model)) if model.dimension <= MAX_PARAMETERS else ():
        effects = [
            p
            for p in model.parameters
            if p.law.distribution.is_gaussian
            and p.law.is_plain
            and model.parameters_in(p.law["scale"]) == {name}
        ]
        without = replace(model, steps=tuple(step for step in model.steps if step not in effects))
        others = [*without.density_exprs, *(effect.law["location"] for effect in effects)]
        (low, _), is_alone = _bounds(model, name), name not in model.parameters_in(*others)
        if effects and is_alone and low is not None:
            found[name] = effects
    return found


def _bounds(model: Model, name: str) -> tuple[Expr | None, Expr | None]:
    return next(p.law.bounds for p in model.parameters if p.name == name)


def bend_at(model: Model, point: Array, scales: Array, name: str, effect: Parameter) -> Bend:
    """Split the curvature at a mode into the part that follows the scale `name`, and the rest."""
    at, size = model.slices[name].start, model.dimension
    floor, points = float(_bounds(model, name)[1] is not None), np.tile(point, (2, 1))
    inverse = floor + np.exp(-point[at])
    points[1, at] = -np.log(2 * inverse - floor)
    sds = evaluate(effect.law["scale"], constrain(model, points)).max(axis=-1)
    power = 2 * np.log2(sds[0] / sds[1])
    derivatives = Derivatives(model)
    _, gradients, curvature = derivatives.at_each(points)
    inner = np.delete(np.arange(size), scales)
    block = np.ix_(inner, inner)
    whole, tighter = (curvature[k].dense(derivatives.partition)[block] for k in range(2))
    root = np.linalg.inv(np.linalg.cholesky(whole))
    shares, vectors = np.linalg.eigh(root @ (tighter - whole) @ root.T / (2**power - 1))
    origin, basis, share, pull = np.zeros(size), np.eye(size), np.zeros(size), np.zeros(size)
    basis[block], share[inner] = root.T @ vectors, np.clip(shares, 0, 1) * (shares > 1e-12)
    step, tighter_step = gradients[:, inner] @ basis[block]
    origin[inner] = point[inner] + basis[block] @ step
    pull[inner] = (tighter_step - step) / (2**power - 1) - share[inner] * step
    law = np.array([1 / inverse, floor, power])
    return Bend(origin, basis, share, pull * (share > 0), np.eye(size)[at], law)


def behind(gaussian: Gaussian, bend: Bend) -> Gaussian:
    """Return the dense Gaussian behind a bend that matches this one near its mean."""
    steps, everything = 1e-3 * gaussian.factor().T, np.arange(len(gaussian.mean))
    ahead, back = (bend.inverse(gaussian.mean + step) for step in (steps, -steps))
    mean, loading = bend.inverse(gaussian.mean), np.ascontiguousarray((ahead - back).T / 2e-3)
    return Gaussian(mean, everything, np.empty((0, 0), int), loading, np.empty((0, 0, 0)), bend)
