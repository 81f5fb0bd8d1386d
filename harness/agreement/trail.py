"""Where a contender's chains have been, and whether that takes in each mode that matters."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.optimize.tuning import Peak, Tuning

# Visits to a mode must settle each variance this closely, or else its weight to a tenth.
VARIANCE_ERROR, MOST_VISITS = 0.05, 100
_SAMPLE_DRAWS, _SAMPLE_CELLS = 2_000, 5_000_000


@dataclass(frozen=True)
class Miss:
    description: str
    # Whether more draws could clear it.
    curable: bool


@dataclass(frozen=True, eq=False)
class Trail:
    """All points are in the layout of the tuning's model."""

    peaks: list[Peak]
    # Some of the latest draws.
    sample: Array
    # Axes (later peak, chain, walker, step): 1 at that peak, -1 at the first, and 0 between.
    sides: Array

    @classmethod
    def of(cls, tuning: Tuning, points: Array, earlier: Trail | None) -> Trail:
        """Follow draws with axes (chain, walker, step, coordinate), after any earlier ones."""
        peaks, flat = tuning.peaks, points.reshape(-1, points.shape[-1])
        count = min(len(flat), _SAMPLE_DRAWS, max(_SAMPLE_CELLS // flat.shape[1], 50))
        sample = flat[np.linspace(0, len(flat) - 1, count).astype(int)]
        sides = np.array([_sides(peaks[0], peak, points) for peak in peaks[1:]], dtype=np.int8)
        if earlier:
            sides = np.concatenate([earlier.sides, sides], axis=-1)
        return cls(peaks, sample, sides)

    @cached_property
    def miss(self) -> Miss | None:
        count, misses = sum(peak.matters for peak in self.peaks), []
        for peak, sides in zip(self.peaks[1:], self.sides, strict=True):
            visits = _crossings(sides) / 2
            needed = min((peak.influence / VARIANCE_ERROR) ** 2, MOST_VISITS)
            if peak.matters and visits < needed:
                how = "move between them too seldom" if visits else "do not move between them"
                description = (
                    f"the posterior has {count} separate modes, and the chains {how}. Add a"
                    " constraint or a prior that chooses one."
                )
                misses.append(Miss(description, visits >= 1))
            elif not peak.matters and (sides > 0).mean() > 0.25 and not (sides < 0).any():
                description = (
                    f"the chains sit in a mode that has 1e{peak.log_mass / math.log(10):.0f} of"
                    " another's mass. sampler=tuned starts the generated programs in that other."
                )
                misses.append(Miss(description, False))
        return min(misses, key=lambda miss: miss.curable, default=None)


def _sides(first: Peak, other: Peak, points: Array) -> Array:
    """Place the draws along the coordinate that best tells two peaks apart."""
    own, others = (np.sqrt(peak.gaussian.variances()) for peak in (first, other))
    gaps = other.gaussian.mean - first.gaussian.mean
    at = int(np.argmax(np.abs(gaps) / (own + others)))
    way = (points[..., at] - first.gaussian.mean[at]) / gaps[at]
    # A chain must come close to a peak to count as there, so wavering between is no crossing.
    leave, arrive = np.minimum(np.array([own[at], others[at]]) / abs(gaps[at]), 0.25)
    return np.asarray((way > 1 - arrive).astype(np.int8) - (way < leave))


def _crossings(sides: Array) -> int:
    walkers = sides.reshape(-1, sides.shape[-1])
    return sum(int(np.count_nonzero(np.diff(walker[walker != 0]))) for walker in walkers)
