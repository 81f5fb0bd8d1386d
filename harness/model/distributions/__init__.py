"""Every distribution, declared once."""

from harness.model.distributions import continuous, counts
from harness.model.distributions.declaration import Argument, Distribution, Role, Total
from harness.model.distributions.domains import (
    BINARY,
    COUNT,
    EXTENDED,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    UNIT,
    Domain,
)

__all__ = [
    "BINARY", "COUNT", "EXTENDED", "NON_NEGATIVE", "POSITIVE", "PROBABILITY", "REAL", "UNIT",
    "WRITABLE", "Argument", "Distribution", "Domain", "Role", "Total",
]  # fmt: skip

# Those that a config may name.
WRITABLE = {item.name: item for item in (*continuous.WRITABLE, *counts.WRITABLE)}
