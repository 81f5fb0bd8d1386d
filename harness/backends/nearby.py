"""Points a hair apart in a posterior. A program's values there show which determine which."""

import numpy as np

from harness.arrays import Array

# In posterior sds: short enough for any function to look straight, and far above rounding.
STEP = 1e-6
# Steps that are kept back, to try a relation that was found from the others.
HELD_OUT = 20
# Finding the relations takes time that grows as the cube of the dimension.
MAX_DIMENSION = 2000


def count(dimension: int) -> int:
    """Return how many points a posterior of this dimension needs; none if it is too large."""
    return dimension + 2 * HELD_OUT + 1 if dimension <= MAX_DIMENSION else 0


def points(centre: Array, scale: Array, seed: tuple[int, ...]) -> Array | None:
    """Scatter points round an unconstrained one, given each coordinate's posterior sd."""
    noise = np.random.default_rng(seed).standard_normal((count(len(centre)), len(centre)))
    return centre + STEP * scale * noise if len(noise) else None
