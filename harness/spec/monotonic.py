"""A formula's mo() terms (Bürkner and Charpentier, 2020).

Among the population's columns, mo(x) stands as the rank of x, so its coefficient is the average
step. A simplex then shares the whole rise among the steps.
"""

from __future__ import annotations

import math

from harness.model.expressions import Expr, Product
from harness.spec import laws
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.recipes import Column, Matrix


def steps_of(naming: Naming, column: Column) -> dict[int, int]:
    """Return how many steps each part has, for the parts of a column that have several."""
    basis = naming.builder.columns.basis
    own = {j: basis(x).shape[1] - 1 for j, (x, _) in enumerate(column.parts) if x.is_call("mo")}
    return {j: count for j, count in own.items() if count > 1}


def _simplex(naming: Naming, wish: str, count: int) -> Expr:
    builder, inputs = naming.builder, naming.builder.inputs
    inputs.taken.add(name := naming.name(wish))
    prior = naming.claim(name) or naming.default(name, "dirichlet(1)")
    if not prior.is_call("dirichlet"):
        raise prior.error("a simplex takes a prior such as dirichlet(1) or dirichlet([2, 1, 1]).")
    law, (dim,) = laws.shaped_law(builder, prior, None, name, [], (inputs.stated(count),))
    shares = laws.add_parameter(builder, name, law, prior, dim)
    naming.report(name, shares, naming.shown(prior))
    return shares


def shaped(naming: Naming, axis: Axis, column: Column) -> Expr:
    """Return what a column's coefficient multiplies, once its steps may differ."""
    steps, factors = steps_of(naming, column), list[Expr]()
    others = tuple(part for j, part in enumerate(column.parts) if j not in steps)
    for order, (j, count) in enumerate(steps.items(), 1):
        own = f"{naming.prefix}{column.name}{order}"
        shares, call = _simplex(naming, f"simo_{own}", count), column.parts[j][0]
        taken = tuple(Column(((call, k + 1), *others * (order == 1))) for k in range(count))
        matrix = naming.builder.inputs.declare(f"X_{own}", Matrix(taken), axis, shares.dim)
        factors.append(count * Product((axis.dim,), matrix.name, shares))
    return math.prod(factors[1:], start=factors[0])
