"""The families whose response is a category, with brms's meanings and names."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.model import algebra
from harness.model.dimensions import less_one
from harness.model.distributions import categories
from harness.model.expressions import call, number
from harness.model.law import Law
from harness.model.names import unused
from harness.spec import further
from harness.spec.categories import dimension
from harness.spec.defaults import Defaults
from harness.spec.pilot import Response
from harness.spec.predictor import Predictor
from harness.spec.recipes import Codes
from harness.spec.response import LeftSide


def _observed(predictors: list[Predictor], left: LeftSide, dim: str) -> tuple[Array, Array]:
    """Return the rows that say something, and their categories."""
    builder, rows = predictors[0].builder, left.informative_rows()
    for predictor in predictors:
        predictor.refuse(left.response)
        predictor.offset(rows)  # An infinite one is refused here.
    return rows, Codes(left.response, dim).values(builder.columns, rows, builder.inputs.labels)


def _cumulative(main: Predictor, left: LeftSide, link: str) -> tuple[Law, list[Predictor]]:
    naming = main.naming
    if not main.terms.intercept:
        raise main.formula.error("the thresholds are this family's intercepts, so they must stay.")
    dim = dimension(main.builder.inputs, left.response, main.axis, is_ordered=True)
    spreads = list(further.by_parameter(naming, main.axis, {"disc": "disc"}).values())
    rows, codes = _observed([main, *spreads], left, dim)
    weights = main.builder.columns.weights[rows]
    # The most even split is a yes/no regression, whose intercept is the threshold there.
    middle = np.argmin(np.abs(np.bincount(codes, weights).cumsum() - weights.sum() / 2 + 0.25))
    is_low = (codes <= middle).astype(float)
    response = Response(is_low, np.ones(len(codes)), -main.offset(rows), "bernoulli", link, weights)
    main.prepare(rows, partial(Defaults, response))
    for disc in spreads:
        further.prepare(disc, rows, response, 0.0)
        is_held = naming.stated.keys() & {"disc_Intercept", "disc_Intercept_at_mean"}
        if disc.basis and disc.basis.centred.level is not None and not is_held:
            raise disc.formula.error(
                "the data cannot tell a constant in disc from the scale of the thresholds. Write "
                "disc ~ 0 + x, where x is a number, or state a prior for disc_Intercept."
            )
    naming.declare_hyperparameters()
    eta = main.lower(thresholds=less_one(dim))
    assert main.thresholds is not None
    arguments = (eta, main.thresholds, *(call("exp", disc.lower()) for disc in spreads))
    return Law(categories.cumulative(link, bool(spreads)), arguments), [main, *spreads]


def _categorical(main: Predictor, left: LeftSide, link: str) -> tuple[Law, list[Predictor]]:
    naming, builder = main.naming, main.builder
    dim = dimension(main.builder.inputs, left.response, main.axis, is_ordered=False)
    reference, *others = builder.inputs.labels[dim]
    builder.columns.references[left.response.text] = reference
    names: list[str] = []
    for label in others:
        names.append(unused("mu" + re.sub(r"[\W_]", "", label), names))
    own = further.by_parameter(naming, main.axis, {name: name for name in names})
    predictors = [own.get(x) or Predictor(naming.within(x), main.axis, main.formula) for x in names]
    rows, codes = _observed(predictors, left, dim)
    for k, predictor in enumerate(predictors, start=1):
        # Among the rows of one category and the reference, it is a logistic regression.
        hits, trials = (codes == k).astype(float), np.isin(codes, (0, k)).astype(float)
        response = Response(
            hits, trials, predictor.offset(rows), "binomial", link, builder.columns.weights[rows]
        )
        predictor.prepare(rows, partial(Defaults, response))
    naming.declare_hyperparameters()
    etas = [number(0), *(predictor.lower() for predictor in predictors)]
    eta = builder.add_definition("eta", algebra.stacked(etas, dim))
    return Law(categories.CATEGORICAL, (eta,)), predictors


class CategoryFamily(NamedTuple):
    # The first link is the default.
    links: tuple[str, ...]
    # From the first formula's two sides and the link: the law, and all of its predictors.
    lower: Callable[[Predictor, LeftSide, str], tuple[Law, list[Predictor]]]


OF_CATEGORIES = {
    "cumulative": CategoryFamily(tuple(categories.LINKS), _cumulative),
    "categorical": CategoryFamily(("logit",), _categorical),
}
