"""Finds a flat prior that leaves a posterior with no finite mass.

Where the density is log-concave, chains show that by drifting away. Elsewhere a valley may lie
between a local mode and the endless plain, and every chain stays put.
"""

from collections.abc import Iterator

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.evaluate import log_posterior_in_parts
from harness.model.tree import Model, Parameter
from harness.optimize import structure
from harness.optimize.newton import climb_each

# The logarithms of the distances at which the mass is weighed.
_RUNGS = 1 + 0.35 * np.arange(48)
# A change of the log mass, from one rung to the next, that counts as none.
_LEVEL = 0.005
# As many of a vector's elements are tried as this work allows, the least known first.
_WORK = 1e6


def endless_tail(model: Model, centre: Array, sds: Array) -> str | None:
    """Describe a direction from the centre along which the mass does not die away."""
    flat = [p for p in model.parameters if p.law.distribution.draw is None and None in p.law.bounds]
    bent = structure.bent(model) if flat else set()
    derivatives = Derivatives(model)
    free = ~np.isin(np.arange(model.dimension), structure.coordinates(model, bent))
    for parameter in (p for p in flat if p.name in bent):
        coordinates = structure.coordinates(model, {parameter.name})
        for at in coordinates[np.argsort(-sds[coordinates])[: 1 + int(_WORK / derivatives.work)]]:
            for verb, moves, widths in _ladders(parameter, sds[at]):
                starts = np.tile(centre, (len(moves), 1))
                starts[:, at] += moves
                if _never_falls(_log_masses(derivatives, starts, free) + widths):
                    return (
                        f"the posterior is improper: as {parameter.name} {verb} without end, the"
                        " likelihood does not fall fast enough to outweigh its flat prior. Give it"
                        " a proper prior."
                    )
    return None


def _log_masses(derivatives: Derivatives, starts: Array, free: Array) -> Array:
    if not free.any():
        return log_posterior_in_parts(derivatives.model, starts)
    summits = climb_each(derivatives, starts, free, steps=30)
    return np.where(summits.is_mode, summits.log_mass, np.nan)


def _ladders(parameter: Parameter, sd: float) -> Iterator[tuple[str, Array, Array | float]]:
    """Yield moves of the coordinate towards an open end, and the log width of each rung."""
    low, high = parameter.law.bounds
    if low or high:
        yield "grows" if low else "falls", _RUNGS, 0.0
        return
    for verb, sign in (("grows", 1), ("falls", -1)):
        yield verb, sign * sd * np.exp(_RUNGS), _RUNGS
        # It may be a logarithm, with which those strides would soon be lost in rounding.
        if sd < 1:
            yield verb, sign * _RUNGS, 0.0


def _never_falls(log_masses: Array) -> bool:
    """Whether the mass settles into a power law, and one whose integral has no bound."""
    slopes = np.diff(log_masses)
    is_steady = (np.abs(np.diff(slopes)) < _LEVEL) & (slopes[1:] > -_LEVEL)
    if not is_steady.any():
        return False
    # A likelihood may only pause. Rounding, unlike a fall for good, goes both ways.
    later = slopes[np.flatnonzero(is_steady)[-1] + 1 :]
    later = later[np.isfinite(later)]
    return not (later[-6:] < 0).all() or later.sum() > -1
