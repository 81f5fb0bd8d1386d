"""Finds a flat prior that leaves a posterior with no finite mass.

Where the density is log-concave, chains show that by drifting away. Elsewhere a valley may lie
between a local mode and the endless plain, and every chain stays put.
"""

import bisect
from collections.abc import Iterator

import numpy as np

from harness.arrays import Array
from harness.errors import listed
from harness.model.derivatives import Derivatives
from harness.model.evaluate import log_posterior_in_parts
from harness.model.rounding import rounding_error
from harness.model.tree import Model, Parameter
from harness.optimize import structure
from harness.optimize.newton import climb_each

# The logarithms of the distances at which the mass is weighed.
_RUNGS = 1.5 * np.arange(1, 21)
# A change of the log mass, from one rung to the next, that counts as none.
_LEVEL = 0.03
# As many of a vector's elements are tried as this work allows, the least known first.
_WORK = 1e6


def endless_tail(model: Model, centre: Array, sds: Array) -> str | None:
    """Describe a direction from the centre along which the mass does not die away."""
    unbounded = [p for p in model.parameters if None in p.law.bounds]
    flat = [p.name for p in unbounded if p.law.distribution.is_improper]
    if not flat:
        return None
    derivatives, bent = Derivatives(model), structure.bent(model)
    if rounding_error(model, centre) > 1:
        # A climb ran so far along the plain that programs have no digits left there.
        logs = structure.coordinates(model, {p.name for p in unbounded if any(p.law.bounds)})
        centre = centre.copy()
        centre[logs] = np.minimum(centre[logs], 2 * _RUNGS[-1])
    suspects = [p for p in unbounded if p.name in bent and (p.name in flat or not p.dim)]
    for parameter in sorted(suspects, key=lambda p: p.name not in flat):
        # The plain may run along a ridge, on which other parameters keep pace.
        fewest = structure.scales(model) - {*flat} | {parameter.name}
        for held in [bent] if fewest == bent or not parameter.law.bounds[0] else [bent, fewest]:
            if verb := _endless_way(derivatives, parameter, held, centre, sds):
                culprits = [parameter.name] if parameter.name in flat else flat
                return (
                    f"the posterior is improper: as {parameter.name} {verb} without end, the"
                    " likelihood does not fall fast enough to outweigh a flat prior. Give"
                    f" {listed(culprits, 5)} a proper one."
                )
    return None


def _endless_way(
    derivatives: Derivatives, parameter: Parameter, held: set[str], centre: Array, sds: Array
) -> str | None:
    model = derivatives.model
    free = structure.all_but(model, held)
    own = structure.coordinates(model, {parameter.name})
    for at in own[np.argsort(-sds[own])[: 1 + int(_WORK / derivatives.work)]]:
        for verb, values, widths in _ladders(parameter, centre[at], sds[at]):
            points = np.tile(centre, (len(values), 1))
            points[:, at] = values
            if free.any():
                summits = climb_each(derivatives, points, free, steps=60)
                points, masses = summits.point, np.where(summits.is_mode, summits.log_mass, np.nan)
            else:
                masses = log_posterior_in_parts(model, points)
            masses = _reliable(model, points, masses + widths)
            # The determinant may blur a little before the density does.
            if any(_never_falls(masses[:end]) for end in (None, -1, -2)):
                return verb
    return None


def _ladders(
    parameter: Parameter, centre: float, sd: float
) -> Iterator[tuple[str, Array, Array | float]]:
    """Yield values of a coordinate towards an open end, and the log width of each rung."""
    low, high = parameter.law.bounds
    if low or high:
        # A climb that ran off along the plain may have stopped far out, where all is rounding.
        first = min(centre, max(centre - 60, 0))
        yield "grows" if low else "falls", np.arange(first, centre + _RUNGS[-1], _RUNGS[0]), 0.0
        return
    for verb, sign in (("grows", 1), ("falls", -1)):
        yield verb, centre + sign * sd * np.exp(_RUNGS), _RUNGS
        # It may be a logarithm, with which those strides would soon be lost in rounding.
        if sd < 3:
            yield verb, centre + sign * _RUNGS, 0.0


def _reliable(model: Model, points: Array, masses: Array) -> Array:
    """Return the masses as far as rounding does not blur their changes."""
    changes = np.abs(np.diff(masses, prepend=masses[0]))
    rungs = np.flatnonzero(np.isfinite(changes))

    def is_blurred(rung: int) -> bool:
        return bool(rounding_error(model, points[rung]) > (_LEVEL + changes[rung] / 100) / 3)

    count = bisect.bisect_left(rungs, True, key=is_blurred)
    return masses[: rungs[count - 1] + 1 if count else 0]


def _never_falls(masses: Array) -> bool:
    """Whether the mass settles into a power law, and one whose integral has no bound."""
    if len(masses) < 5:
        return False
    slopes = np.diff(masses[-4:])
    before, last = np.diff(slopes)
    if abs(last) < _LEVEL:
        return bool(slopes[-1] > -_LEVEL)
    # Aitken's rule gives the limit of slopes that are still closing in on one.
    ratio = last / before
    return bool(0 < ratio < 0.5 and slopes[-1] + last * ratio / (1 - ratio) > 0.5)
