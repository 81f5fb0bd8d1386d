"""Posterior moments on grids, with NumPy and SciPy alone."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

# A mode is dominant if all the others together hold less than this share of the mass.
RIVALS = 0.001


@dataclass(frozen=True)
class Truth:
    # Each quantity's mean and sd.
    moments: dict
    rival_mass: float

    @property
    def is_dominant(self):
        return self.rival_mass < RIVALS


def axis(low, high, count, tails=0):
    """Return evenly spaced nodes, and beyond them `tails` more on each side with growing gaps."""
    beyond = np.cumsum((high - low) / count * 1.15 ** np.arange(1, tails + 1))
    return np.concatenate([low - beyond[::-1], np.linspace(low, high, count), high + beyond])


def integrate(axes, log_density, quantities):
    """Each quantity is its values on the grid, or a pair: its conditional mean and variance."""
    log_density = np.nan_to_num(log_density - np.nanmax(log_density), nan=-np.inf)
    weights = np.exp(log_density)
    for widths in np.meshgrid(*map(np.gradient, axes), indexing="ij", sparse=True):
        weights = weights * widths
    weights /= weights.sum()
    moments = {}
    for name, values in quantities.items():
        means, variances = values if isinstance(values, tuple) else (values, 0)
        mean = np.sum(weights * means)
        moments[name] = mean, np.sqrt(np.sum(weights * ((means - mean) ** 2 + variances)))
    return Truth(moments, _rival_mass(log_density, weights))


def _rival_mass(heights, weights):
    """Flood the density, and return the most mass that is ever on islands but the heaviest."""
    most = 0.0
    for level in -np.arange(1.0, 16):
        labels, count = ndimage.label(heights > level, np.ones((3,) * heights.ndim))
        if count > 1:
            # A ridge that runs across the grid breaks into islands that barely clear the water.
            islands = np.unique(labels[heights > level + 0.5])
            masses = np.bincount(labels.ravel(), weights.ravel())[islands]
            most = max(most, masses.sum() - masses.max())
    return most


def linear_model(x, y, groups, sigma, tau, means, sds):
    """Integrate a level and a slope, with normal priors, out of y = level + slope x + u[group].

    Return the log of the marginal likelihood on the grid of scales, and a function that gives the
    conditional mean and variance of a level + b slope + c u[0].
    """
    sizes, y = np.bincount(groups), y - means[0] - means[1] * x
    xbar, ybar = (np.bincount(groups, column) / sizes for column in (x, y))
    dx, dy = x - xbar[groups], y - ybar[groups]
    between = 1 / (tau[..., None] ** 2 + sigma[..., None] ** 2 / sizes)
    aa, ab = between.sum(axis=-1) + sds[0] ** -2, between @ xbar
    bb = between @ xbar**2 + dx @ dx / sigma**2 + sds[1] ** -2
    ay, by = between @ ybar, between @ (xbar * ybar) + dx @ dy / sigma**2
    determinant = aa * bb - ab**2
    level, slope = (bb * ay - ab * by) / determinant, (aa * by - ab * ay) / determinant
    gaps = ybar - level[..., None] - slope[..., None] * xbar
    squares = (between * gaps**2).sum(axis=-1) + (level / sds[0]) ** 2 + (slope / sds[1]) ** 2
    squares += (dy @ dy - 2 * slope * (dx @ dy) + slope**2 * (dx @ dx)) / sigma**2
    log_marginal = (np.log(between).sum(axis=-1) - np.log(determinant) - squares) / 2
    log_marginal -= (len(y) - len(sizes)) * np.log(sigma)

    def combination(a, b, c=0):
        pooled = c * between[..., 0] * tau**2
        mean = a * (level + means[0]) + b * (slope + means[1]) + pooled * gaps[..., 0]
        a, b = a - pooled, b - pooled * xbar[0]
        variance = (a * a * bb - 2 * a * b * ab + b * b * aa) / determinant
        return mean, variance + c * pooled * sigma**2 / sizes[0]

    return log_marginal, combination
