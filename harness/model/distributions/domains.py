"""The sets of numbers that a value or an argument may lie in."""

import math
from typing import Any, NamedTuple

import numpy as np


class Domain(NamedTuple):
    description: str
    low: float = -math.inf
    high: float = math.inf
    closed: bool = False
    whole: bool = False
    infinite: bool = False

    def contains(self, x: Any) -> Any:
        inside = (x >= self.low) & (x <= self.high)
        if not self.closed:
            inside = inside & (x != self.low) & (x != self.high)
        inside = inside & (np.isfinite(x) | self.infinite)
        return inside & (x == np.round(x) if self.whole else True)


REAL = Domain("a finite number")
# For data that may pass through infinity on the way to a finite limit, as in exp(log(dose)).
EXTENDED = Domain("a number", closed=True, infinite=True)
POSITIVE = Domain("above 0", 0)
NON_NEGATIVE = Domain("at least 0", 0, closed=True)
UNIT = Domain("strictly between 0 and 1", 0, 1)
PROBABILITY = Domain("between 0 and 1", 0, 1, closed=True)
BINARY = Domain("0 or 1", 0, 1, closed=True, whole=True)
# Stan's integers have 32 bits.
COUNT = Domain("a whole number from 0 to 2,147,483,647", 0, 2**31 - 1, closed=True, whole=True)
