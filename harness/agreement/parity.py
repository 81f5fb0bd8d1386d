"""Compares each program's log density with the unoptimised model's, before any sampling."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from harness.arrays import Array
from harness.backends.protocol import Densities
from harness.errors import listed
from harness.model.derivatives import Derivatives
from harness.model.distributions import PROBABILITY
from harness.model.evaluate import (
    Scope,
    constrain,
    constrain_each,
    evaluate,
    log_posterior,
    split,
    sum_rows,
    unconstrain,
)
from harness.model.expressions import Call, walk
from harness.model.jets import Jet, View
from harness.model.rounding import rounding_error
from harness.model.tree import Model
from harness.optimize.tuning import Tuning

# Distances from the mode, in posterior sds along each coordinate.
NEAR, FAR = (0.5, 1, 1, 1, 2, 2), (5, 10, 20, 40)
_SINGLE_MOVES = 12
_NEAR_POINTS = slice(1, 1 + len(NEAR))
_EXPONENTIAL = ("exp", "power", "logistic", "normal_cdf")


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
    # Each coordinate's posterior sd, with the others held fixed.
    scale: Array | None = None
    # What rounding can add to `tolerance`. It is costly, so it waits until it could matter.
    rounding: Callable[[], Array] | None = None

    def _exceeds(self, errors: Array, times: float, slack: Array | float = 0.0) -> Array:
        within = errors <= slack + times * self.tolerance
        if self.rounding and not within.all():
            within = errors <= slack + times * (self.tolerance + self.rounding())
        return ~within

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
        wrong = self._exceeds(gap, 10 if by_hand else 1)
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
            # Where the model's own gradient has no value, no program's can differ from it.
            known = np.isfinite(scaled := self.gradient * self.scale)
            slack = 1e-5 * (1 + np.abs(scaled).max(axis=1, where=known, initial=0))
            errors = np.abs(densities.gradient * self.scale - scaled).max(
                axis=1, where=known, initial=0
            )
            if self._exceeds(errors, 10, slack).any():
                return Parity(
                    "failed",
                    f"its gradient differs from that of {self.source} by up to {errors.max():.3g}"
                    " for each posterior sd",
                )
        tails = f", but not at {wrong.sum()} far in the tails" if wrong.any() else ""
        return Parity(
            "passed", f"its density matches that of {self.source} at {(~wrong).sum()} points{tails}"
        )


def _extremes(model: Model, point: Array) -> Array:
    """Mark each power or probability that is so extreme that libraries round it differently."""
    scope, marks = constrain(model, point), []
    for expr in (*model.definitions.values(), *model.density_exprs):
        for node in walk(expr):
            if isinstance(node, Call) and node.function in _EXPONENTIAL:
                size = np.abs(evaluate(node, scope))
                is_tiny = (size < 1e-100) & (evaluate(node.arguments[0], scope) != 0)
                marks.append(np.any(is_tiny | (size > 1e100)))
    for likelihood in model.likelihoods:
        domains = likelihood.law.distribution.arguments
        for name in (name for name, domain in domains.items() if domain is PROBABILITY):
            p = evaluate(likelihood.law.named[name], scope)
            marks += [np.any(p > 1 - 1e-5), np.any(p == 1), np.any(p < 1e-100)]
    # A library with its own transform gets values, which lose their digits next to an edge.
    for parameter in (p for p in model.parameters if not p.law.is_free_by_element):
        x = scope[parameter.name].reshape(-1, model.size(parameter.dims[-1]))
        room = np.diff(x) / np.abs(x).max() if parameter.law.ordered else x
        room = np.diagonal(x) ** 2 if parameter.law.distribution.event == 2 else room
        marks += [np.any(room < least) for least in (1e-4, 1e-6, 1e-8)]
    return np.array(marks, dtype=bool)


def probe_points(tuning: Tuning, rng: np.random.Generator) -> tuple[Array, Array, list[str]]:
    """Return points in the layout of the tuning's model, which of them are far, and their moves."""
    model = tuning.model.density_only()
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
    is_ordinary = ~_extremes(model, centre)

    def is_sound(point: Array) -> bool:
        return bool(
            log_posterior(model, point) > floor and not _extremes(model, point)[is_ordinary].any()
        )

    for step, _, _ in steps:
        candidates = (centre + np.clip(step, -limit, limit) * 0.5**k for k in range(30))
        points.append(next((p for p in candidates if is_sound(p)), centre))
    return np.array(points), np.array([far for _, far, _ in steps]), [name for _, _, name in steps]


def _log_jacobian(plain: Model, model: Model, point: Array) -> float:
    """Return that of the map from a point to the plain model's values, which is triangular."""
    scope, terms = constrain_each(model, split(model, point))
    total = sum(
        sum_rows(terms[p.name], model.size(*p.dims)) for p in model.parameters if p.name in terms
    )
    values = {name: scope[name] for name in model.slices}
    for own, moved in zip(plain.parameters, model.parameters, strict=True):
        if own.name != moved.name:
            jet = Jet(values[moved.name], {(view := View(moved.name, True)): 1.0}, {})
            slope = Scope(model, values | {moved.name: jet})[own.name].first[view]
            total += sum_rows(np.log(np.abs(slope)), plain.size(*own.dims))
    return float(total)


def reference(
    plain: Model, tuning: Tuning, rng: np.random.Generator
) -> tuple[Array, Array, Reference]:
    """Return the same points in the tuning's layout and the plain one, and the density there."""
    model, derivatives = tuning.model, Derivatives(tuning.model)
    original, earlier = tuning.rewrite.original, tuning.rewrite.earlier
    with np.errstate(all="ignore"):
        points, is_far, moves = probe_points(tuning, rng)
        scope = constrain(model, points)
        values = {name: scope[name] for name in plain.slices}
        plain_points = unconstrain(plain, values)
        bare = np.array([log_posterior(plain, point, jacobian=False) for point in plain_points])
        plain_jacobians = np.array([_log_jacobian(plain, plain, point) for point in plain_points])
        jacobians = np.array([_log_jacobian(original, model, point) for point in points])
        if earlier:
            jacobians += [earlier.log_jacobian(constrain(model, point)) for point in points]
        gradient = np.array([derivatives.at(point, curved=False)[1] for point in points])
    # The libraries' special functions are accurate to this.
    tolerance = 1e-7 + 1e-9 * np.abs(bare - bare[0])

    @cache
    def rounding() -> Array:
        pairs = zip(plain_points, points, strict=True)
        errors = np.array([rounding_error(plain, a) + rounding_error(model, b) for a, b in pairs])
        # At the mode the density is level, which hides an error that its gradient still has.
        # Every gap is measured from there.
        return np.asarray(errors + max(errors[0], np.median(errors[_NEAR_POINTS])))

    # Rounding moves a gradient in step with its curvature, and so do draws from the posterior.
    # A marginal sd would magnify the error wherever parameters are closely correlated.
    widest = np.sqrt(tuning.gaussians[0].variances()) if tuning.gaussians else 1.0
    scale = 1 / np.maximum(np.sqrt(np.mean(gradient[_NEAR_POINTS] ** 2, axis=0)), 1 / widest)
    replaced = earlier.replaced if earlier else {}
    own = dict(zip(model.slices, (replaced.get(x, x) for x in original.slices), strict=True))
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
        rounding,
    )
    return points, plain_points, expected
