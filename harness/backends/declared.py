"""The parameters that a library may declare in its own way, and so lay out in its own way."""

from typing import Literal

from harness.model.expressions import number
from harness.model.transforms import CorrelationRoot, Simplex
from harness.model.tree import Parameter

type Kind = Literal["matrix", "ordered", "positive_ordered", "simplex", "correlation", "joint"]


def kind_of(parameter: Parameter) -> Kind | None:
    """None is for a number, a vector of independent ones, and what no library has a word for."""
    law, distribution = parameter.law, parameter.law.distribution
    if any(law.stated_bounds) or not law.arguments:
        return None
    if isinstance(distribution.constraint, CorrelationRoot):
        return "correlation"
    if len(parameter.dims) > 1:
        return "matrix" if distribution.is_elementwise and not law.ordered else None
    if law.ordered:
        kinds: dict[object, Kind] = {None: "ordered", number(0): "positive_ordered"}
        return kinds.get(law.limits[0])
    if isinstance(distribution.constraint, Simplex):
        return "simplex"
    return "joint" if distribution.event else None
