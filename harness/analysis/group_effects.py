"""Group effects under other values of their groups' columns, and those of new groups."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from harness.analysis.draws import count_of
from harness.arrays import Array, Values
from harness.model.distributions import Role
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Expr, Op, Take, number, operands
from harness.model.law import Law
from harness.model.operations import OPERATIONS
from harness.model.tree import Model, Parameter

# Pairs of mirrored sets of new groups, for each draw. One pair is exact for a linear predictor.
PAIRS = 16


def above(model: Model, names: Iterable[str]) -> set[str]:
    """Return these names, and all that the priors of the parameters among them read."""
    found = set(names)
    for parameter in reversed(model.parameters):
        if parameter.name in found:
            found |= model.reads(*parameter.law.exprs)
    return found


def following(model: Model, changed: Iterable[str], among: set[str]) -> list[Parameter]:
    """Return, in order, the parameters that are changed or whose priors read what is."""
    moved, found = set(changed), []
    for parameter in model.parameters if moved else ():
        if parameter.name in among and moved & {parameter.name, *model.reads(*parameter.law.exprs)}:
            moved.add(parameter.name)
            found.append(parameter)
    return found


def rigid(model: Model, changed: Iterable[str], moving: list[Parameter]) -> list[str]:
    """Return those of the parameters whose priors do not merely shift or stretch."""
    moved = {*changed, *(parameter.name for parameter in moving)}
    return [
        p.name
        for p in moving
        if not (p.law.is_plain and p.law.distribution.is_elementwise)
        or p.law.distribution.parts
        or any(
            moved & model.reads(expr)
            for name, expr in p.law.named.items()
            if name not in p.law.distribution.having("location", "scale", "rate")
        )
    ]


def ties(nodes: list[Expr], dim: str) -> bool:
    """Whether any of these makes one row or level depend on another, as a running sum does."""
    # A matrix is only transposed here to pick one of its columns.
    picked = {x.vector for x in nodes if isinstance(x, Take) and x.dims == (dim,)}
    for node in nodes:
        if isinstance(node, Op) and node.operation == "transpose" and node in picked:
            continue
        inner = [x.dims for x in operands(node) if dim in x.dims]
        # An operation works along the last dimension.
        is_mixing = isinstance(node, Op) and not OPERATIONS[node.operation].rearranges
        is_along = (dim,) in inner or (node.dim == dim and not inner)
        if dim in node.dims[1:] or (is_mixing and is_along):
            return True
        if inner and node.dim != dim and not isinstance(node, Take):
            return True
        if isinstance(node, Take) and node.dim == node.vector.dim == dim:
            return True
    return False


def _frame(law: Law, scope: Scope) -> tuple[Any, Any]:
    def value(role: Role, default: float) -> Any:
        return evaluate(law.first(role) or number(default), scope)

    return value("location", 0), value("scale", 1) / value("rate", 1)


def distance(parameter: Parameter, scope: Scope) -> Array:
    """Return how far a parameter lies from its prior's centre, in units of its scale."""
    x, (loc, scale) = scope[parameter.name], _frame(parameter.law, scope)
    return np.asarray(
        ((np.log(x) if parameter.law.distribution.is_logarithmic else x) - loc) / scale
    )


def placed(parameter: Parameter, scope: Scope, distance: Array | float) -> Array:
    loc, scale = _frame(parameter.law, scope)
    x = np.asarray(loc + scale * distance)
    return np.exp(x) if parameter.law.distribution.is_logarithmic else x


def moved(
    model: Model, moving: list[Parameter], draws: Values, inputs: Values, new: Values
) -> dict[str, Array]:
    """Return parameters under other inputs.

    Each keeps its standardised distance from its prior's centre, or takes the one in `new`.
    """
    fitted, changed = Scope(model, draws), Scope(model, {**draws, **inputs})
    for parameter in moving:
        own = new[parameter.name] if parameter.name in new else distance(parameter, fitted)
        changed[parameter.name] = placed(parameter, changed, own)
    return {parameter.name: changed[parameter.name] for parameter in moving}


def new_distances(
    model: Model, effects: list[Parameter], draws: Values, rng: np.random.Generator
) -> Iterator[Values]:
    """Yield standardised effects for sets of new groups; with no effects to draw, one empty set."""
    if not effects:
        yield {}
    for _ in range(PAIRS if effects else 0):
        z = {p.name: rng.standard_normal((count_of(draws), model.size(*p.dims))) for p in effects}
        yield z
        yield {name: -x for name, x in z.items()}
