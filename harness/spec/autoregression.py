"""A formula's ar() term: each row's mean gains a share of the residuals just before it.

As in brms, the residuals before a series begins count as 0.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from harness.arrays import Array
from harness.model.distributions import REAL
from harness.model.expressions import Expr, Take, number, total
from harness.model.tree import Input
from harness.spec import laws
from harness.spec.arguments import flag, whole
from harness.spec.builder import Elsewhere
from harness.spec.columns import Columns
from harness.spec.families import FAMILIES
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.pilot import Response
from harness.spec.syntax import Node, bind

MAX_ORDER = 24
# Months differ in length, so a step is a gap only when it is this many times the shortest.
_GAP = 1.5


def _previous(columns: Columns, rows: Array, call: Node, given: dict[str, Node]) -> Array:
    """Return the position of the row before each, or -1 where a series begins."""
    time, group = (
        None if x is None or x.text == "NA" else x for x in map(given.get, ("time", "gr"))
    )
    series = columns.complete(group, rows, as_labels=True) if group else np.zeros(rows.sum())
    if time:
        times = columns.complete(time, rows)
    else:
        every = pd.Series(columns.labels(group).codes if group else np.zeros(len(rows)))
        times = every.groupby(every).cumcount().to_numpy()[rows]
    order = np.lexsort((times, series))
    follows = np.diff(series[order]) == 0
    later, earlier = order[1:][follows], order[:-1][follows]
    steps = times[later] - times[earlier]
    if not len(steps):
        raise call.error("no series has more than one row.")

    def refuse(bad: Array, problem: str) -> None:
        if bad.any():
            where, first = np.flatnonzero(rows)[later[bad]], later[bad][0]
            at = f"{times[earlier[bad][0]]:.10g} is followed by {times[first]:.10g}"
            raise columns.table.error(
                (time or call).text,
                where,
                f"{at if time else 'the row before was dropped'}{problem}",
            )

    refuse(steps == 0, ", but ar() needs each time once in a series. Name the series with gr=.")
    refuse(
        steps > _GAP * (steps.min() if time else 1),
        ", but ar() needs even steps with no gaps. Begin a new series after each gap, with gr=.",
    )
    previous = np.full(len(order), -1)
    previous[later] = earlier
    return previous


def _require_residuals(naming: Naming, call: Node, left: Node, response: Response) -> None:
    if any(own.sd is None for own in naming.builder.elsewhere.values()):
        raise call.error("a formula takes one ar(). For more lags, set its p.")
    law = FAMILIES[response.family].distribution
    if not (law.is_location_scale and response.link == "identity"):
        raise call.error(
            "ar() works on residuals, so it needs a normal or Student-t response with the identity "
            "link. For other families, let s() or gp() of the time carry the trend."
        )
    if naming.prefix:
        raise call.error("ar() belongs in the response's own formula.")
    if left.is_binary("|"):
        raise left.children[1].error("this cannot go with ar(), which needs plain residuals.")


def with_residuals(
    naming: Naming, axis: Axis, call: Node, left: Node, response: Response, regression: Expr
) -> list[Expr]:
    """Add the coefficients, and return the regression and what the earlier residuals add to it."""
    builder, inputs, columns = naming.builder, naming.builder.inputs, naming.builder.columns
    _require_residuals(naming, call, left, response)
    given = bind(call, [], ["time", "gr", "p", "cov"], [])
    if flag(columns, given, "cov"):
        raise given["cov"].error("ar() has only the form that brms has with cov=FALSE.")
    order, previous = (
        whole(columns, given, "p", 1, 1, MAX_ORDER),
        _previous(columns, axis.rows, call, given),
    )
    name, dim = naming.name("ar"), inputs.stated(order)
    name = name if name in naming.stated else inputs.claim(name)
    prior = naming.claim(name) or naming.default(name, "normal(0, 1)")
    shares = laws.add_parameter(
        builder, name, laws.law_of(builder, prior, None, name, [], (dim,)), prior, dim
    )
    naming.report(name, shares, naming.shown(prior))
    regression = builder.add_definition("regression", regression)
    residuals = builder.add_definition("residual", inputs.column(left, axis, REAL) - regression)
    parts, back, rows = [], np.arange(len(previous)), (axis.dim,)
    for lag in range(1, order + 1):
        back = np.where(back < 0, -1, previous[back])
        if (back < 0).all():
            raise given["p"].error(f"p must be below the length of the longest series, {lag}.")
        index = inputs.add(f"back_{lag}", Input(np.maximum(back, 0), rows, "index", axis.dim))
        exists = inputs.add(f"has_back_{lag}", Input(1.0 * (back >= 0), rows))
        share = builder.element(shares, lag - 1, f"{name}_{lag}_position")
        parts.append(share * exists * Take(rows, residuals, index.name))
    result = builder.add_definition("carried", total(parts))
    builder.elsewhere[result.name] = Elsewhere(number(0))
    return [regression, result]
