"""Finds a flat prior that leaves a posterior with no finite mass.

Where the density is log-concave, chains show that by drifting away. Elsewhere a valley may lie
between a local mode and the endless plain, and every chain stays put.
"""

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.tree import Model, Parameter
from harness.optimize import structure
from harness.optimize.newton import climb_each

# The logarithms of the distances at which the mass is weighed.
_RUNGS = 1.25 * np.arange(1, 15)
_LEVEL = 0.05
# The elements of one parameter that are tried.
_MOST_ELEMENTS = 20


def endless_tail(model: Model, centre: Array, sds: Array) -> str | None:
    """Describe a direction from the centre along which the mass does not die away."""
    flat = [p for p in model.parameters if p.law.distribution.draw is None and None in p.law.bounds]
    bent = structure.bent(model) if flat else set()
    derivatives = Derivatives(model)
    free = ~np.isin(np.arange(model.dimension), structure.coordinates(model, bent))
    for parameter in (p for p in flat if p.name in bent):
        coordinates = structure.coordinates(model, {parameter.name})
        for at in coordinates[np.argsort(-sds[coordinates])[:_MOST_ELEMENTS]]:
            for verb, (moves, widths) in _ladders(parameter, sds[at]).items():
                starts = np.tile(centre, (len(moves), 1))
                starts[:, at] += moves
                summits = climb_each(derivatives, starts, free, steps=30)
                if _never_falls(np.where(summits.is_mode, summits.log_mass + widths, np.nan)):
                    return (
                        f"the posterior is improper: as {parameter.name} {verb} without end, the"
                        " likelihood does not fall fast enough to outweigh its flat prior. Give it"
                        " a proper prior."
                    )
    return None


def _ladders(parameter: Parameter, sd: float) -> dict[str, tuple[Array, Array]]:
    """Return, for each open end, moves of the coordinate and the log width of each rung."""
    low, high = parameter.law.bounds
    if low or high:
        return {"grows" if low else "falls": (_RUNGS, 0 * _RUNGS)}
    moves = min(sd, 1e100) * np.exp(_RUNGS * 0.75)
    return {"grows": (moves, np.log(moves)), "falls": (-moves, np.log(moves))}


def _never_falls(log_masses: Array) -> bool:
    """Whether the mass settles into a power law, and one whose integral has no bound."""
    slopes = np.diff(log_masses)
    is_steady = (np.abs(np.diff(slopes)) < _LEVEL) & (slopes[1:] > -_LEVEL)
    if not is_steady.any():
        return False
    # A likelihood may only pause, and fall for good further out.
    later = log_masses[np.flatnonzero(is_steady)[-1] + 2 :]
    return not (later[-1] < later[0] - 20)
