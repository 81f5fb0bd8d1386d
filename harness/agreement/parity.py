"""Compares each program's log density with the unoptimised model's, before any sampling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.backends.protocol import Densities
from harness.errors import listed
from harness.model.derivatives import Derivatives
from harness.model.distributions import PROBABILITY
from harness.model.evaluate import constrain, constrain_each, evaluate, log_posterior, unconstrain
from harness.model.jets import Jet, View
from harness.model.tree import Model
from harness.optimize.tuning import Tuning

# Distances from the mode, in posterior sds along each coordinate.
NEAR, FAR = (0.5, 1, 1, 1, 2, 2), (5, 10, 20, 40)
_SINGLE_MOVES = 12
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Parity:
    state: str  # passed, failed or not checked
    detail: str


@dataclass(frozen=True, eq=False)
class Reference:
    """What a density should be at some points, up to a constant that the first point fixes."""

    without_jacobian: Array
    tolerance: Array
    is_far: Array
    # For each point, the one parameter that it moves, if it moves only one.
    moves: list[str]
    source: str = "the model"
    # Over the layout of the generated programs, and over that of the unoptimised model.
    with_jacobian: Array | None = None
    with_plain_jacobian: Array | None = None
    gradient: Array | None = None
    scale: Array | None = None

    def check(self, densities: Densities | None, by_hand: bool) -> Parity:
        expected = self.with_plain_jacobian if by_hand else self.with_jacobian
        expected = self.without_jacobian if densities and densities.over else expected
        if densities is None or expected is None:
            return Parity("not checked", f"its parameters are not those of {self.source}")
        with np.errstate(invalid="ignore"):
            gap = np.nan_to_num(
                np.abs((offset := densities.log_density - expected) - offset[0]),
                nan=np.inf,
                posinf=np.inf,
            )
        wrong = gap > self.tolerance * (10 if by_hand else 1)
        # By hand, a density that saturates far out is still the same posterior.
        if (decisive := wrong & ~(self.is_far & by_hand)).any():
            near = decisive & ~self.is_far
            names = [
                name for name, is_wrong in zip(self.moves, wrong, strict=True) if name and is_wrong
            ]
            return Parity(
                "failed",
                f"its log density differs from that of {self.source} by up to "
                f"{gap[near if near.any() else decisive].max():.3g} "
                f"{'near the posterior' if near.any() else 'in the tails'}"
                f"{f', as {listed(names)} moves' if names else ''}",
            )
        if densities.gradient is not None and self.gradient is not None:
            slack = (
                1e-5 * (1 + np.abs(self.gradient * self.scale).max(axis=1)) + 10 * self.tolerance
            )
            errors = np.abs((densities.gradient - self.gradient) * self.scale).max(axis=1)
            if not (errors <= slack).all():
                return Parity(
                    "failed",
                    f"its gradient differs from that of {self.source} by up to {errors.max():.3g}"
                    " for each posterior sd",
                )
        tails = f", but not at {wrong.sum()} far in the tails" if wrong.any() else ""
        return Parity(
            "passed", f"its density matches that of {self.source} at {(~wrong).sum()} points{tails}"
        )


def _is_sound(model: Model, point: Array, floor: float) -> bool:
    """Whether the density at a point is moderate, and safe from a probability's rounding to 1."""
    scope = constrain(model, point)
    for likelihood in model.likelihoods:
        if likelihood.law.distribution.arguments.get("p") is PROBABILITY:
            p = evaluate(likelihood.law.named["p"], scope)
            if np.any((p > 1 - 1e-5) & (p != 1)) or np.any((p < 1e-100) & (p != 0)):
                return False
    return bool(log_posterior(model, point) > floor)


def probe_points(tuning: Tuning, rng: np.random.Generator) -> tuple[Array, Array, list[str]]:
    """Return points in the layout of the tuning's model, which of them are far, and their moves."""
    model = tuning.model
    centre = tuning.gaussians[0].mean if tuning.gaussians else tuning.independent[0]

    def offset(spread: float) -> Array:
        if tuning.gaussians:
            return np.asarray(tuning.gaussians[0].draw(1, rng, spread)[0] - centre)
        return 0.1 * spread * rng.standard_normal(len(centre))

    # A scale that moves by more than a factor of e ** 4 tests only each library's rounding.
    limit = np.full(len(centre), np.inf)
    steps = [(np.zeros(len(centre)), False, ""), *((offset(s), s in FAR, "") for s in NEAR + FAR)]
    for count, parameter in enumerate(model.parameters):
        where = model.slices[parameter.name]
        limit[where] = np.inf if parameter.law.bounds == (None, None) else 4
        if count < _SINGLE_MOVES:
            step = np.zeros(len(centre))
            step[where] = offset(2)[where]
            steps.append((step, False, parameter.name))
    floor, points = float(log_posterior(model, centre)) - 1e7, []
    for step, _, _ in steps:
        candidates = (centre + np.clip(step, -limit, limit) * 0.5**k for k in range(30))
        points.append(next((p for p in candidates if _is_sound(model, p, floor)), centre))
    return np.array(points), np.array([far for _, far, _ in steps]), [name for _, _, name in steps]


def _log_jacobian(plain: Model, model: Model, point: Array) -> float:
    """Differentiate the map from a point to the plain model's values, which is triangular."""
    views = [View(p.name, p.dim is not None) for p in model.parameters]
    free = {}
    for view in views:
        part = point[model.slices[view.parameter]]
        free[view.parameter] = Jet(part if view.is_vector else part[0], {view: 1.0}, {})
    scope, _ = constrain_each(model, free)
    return sum(
        float(np.log(np.abs(np.broadcast_to(scope[p.name].first[view], plain.size(p.dim)))).sum())
        for p, view in zip(plain.parameters, views, strict=True)
    )


def reference(
    plain: Model, tuning: Tuning, rng: np.random.Generator
) -> tuple[Array, Array, Reference]:
    """Return the same points in the tuning's layout and the plain one, and the density there."""
    model, derivatives = tuning.model, Derivatives(tuning.model)
    with np.errstate(all="ignore"):
        points, is_far, moves = probe_points(tuning, rng)
        scope = constrain(model, points)
        values = {name: scope[name] for name in plain.slices}
        plain_points = unconstrain(plain, values)
        bare = np.array([log_posterior(plain, point, jacobian=False) for point in plain_points])
        plain_jacobians = np.array([_log_jacobian(plain, plain, point) for point in plain_points])
        jacobians = np.array([_log_jacobian(plain, model, point) for point in points])
        gradient = np.array([derivatives.at(point, curved=False)[1] for point in points])
    counts = sum(float(item.value.sum()) for item in plain.inputs.values() if item.kind == "count")
    # What rounding can explain: in the sum, in the terms' large constants, and in the point itself.
    tolerance = 1e-7 + 1e-9 * np.abs(bare - bare[0]) + 1e-13 * (np.abs(bare) + counts)
    tolerance += 1000 * _EPSILON * (np.abs(gradient) * (np.abs(points) + 1)).sum(axis=1)
    scale = (
        np.sqrt(tuning.gaussians[0].variances()) if tuning.gaussians else np.ones(points.shape[1])
    )
    own = dict(zip(model.slices, plain.slices, strict=True))
    moved = [own.get(name, "") for name in moves]
    expected = Reference(
        bare,
        tolerance,
        is_far,
        moved,
        "the model",
        bare + jacobians,
        bare + plain_jacobians,
        gradient,
        scale,
    )
    return points, plain_points, expected
