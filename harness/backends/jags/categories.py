"""What BUGS needs to say an ordered vector, and a law of categories with dcat."""

from dataclasses import replace

from harness.backends.declaration import Unsupported
from harness.backends.jags.spellings import DISTRIBUTIONS
from harness.model import algebra
from harness.model.expressions import Expr, Op, Ref, call, walk
from harness.model.tree import Likelihood, Model, Parameter

# For each cumulative law, the function that gives the probability up to a threshold.
CDFS = {
    f"cumulative_{link}{suffix}": function
    for link, function in {"logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}.items()
    for suffix in ("", "_disc")
}
# From the cumulative probabilities of one row to those of its categories.
DIFFERENCES = """\
for ({k} in 1:({count} - 1)) {{
  {below}[{i}, {k}] <- {cdf}
}}
{p}[{i}, 1] <- {below}[{i}, 1]
for ({k} in 2:({count} - 1)) {{
  {p}[{i}, {k}] <- {below}[{i}, {k}] - {below}[{i}, {k} - 1]
}}
{p}[{i}, {count}] <- 1 - {below}[{i}, {count} - 1]"""


def sortable(model: Model) -> set[str]:
    """Return the ordered vectors whose elements share a law, so that draws of it may be sorted."""
    return {
        p.name
        for p in model.parameters
        if p.law.ordered
        and len(p.dims) == 1
        and p.law.distribution.name in DISTRIBUTIONS
        and not any(x.dims for x in p.law.exprs)
    }


def unsorted(model: Model) -> Model:
    names = sortable(model)
    steps = (
        replace(step, law=replace(step.law, ordered=False))
        if isinstance(step, Parameter) and step.name in names
        else step
        for step in model.steps
    )
    return replace(model, steps=tuple(steps))


def _by_row(model: Model) -> list[Expr]:
    laws = (item.law for item in model.likelihoods if item.law.distribution.has_categories)
    return [law.arguments[0] for law in laws if len(law.arguments[0].dims) > 1]


def matrices(model: Model) -> set[Expr]:
    """Return the matrices of log odds, which `odds` takes apart."""
    found = [x for eta in _by_row(model) for x in walk(eta) if len(x.dims) > 1]
    return {*found, *map(model.resolved, found)}


def odds(model: Model, likelihood: Likelihood) -> list[Expr]:
    """Return each category's odds along the rows."""
    matrix = likelihood.law.arguments[0]
    while isinstance(matrix := algebra.unnamed(matrix), Ref) and matrix.name in model.definitions:
        matrix = model.resolved(matrix)
    if not (isinstance(matrix, Op) and matrix.operation == "stack"):
        raise Unsupported("jags needs each category's log odds apart, as in c(0, a + b * x).")
    parts = (
        x.arguments[0] if isinstance(x, Op) and x.operation == "fill" else x
        for x in matrix.arguments
    )
    return [call("exp", x) for x in parts]
