"""Views of a multivariate normal likelihood, for the analyses that take one number at a time."""

from dataclasses import replace

import numpy as np

from harness.analysis.draws import count_of
from harness.arrays import Array, Values
from harness.model import algebra
from harness.model.distributions import WRITABLE
from harness.model.evaluate import Scope
from harness.model.expressions import Expr, Ref, Take, call, spread
from harness.model.law import Law
from harness.model.tree import Definition, Input, Likelihood, Model


def ties_rows(likelihood: Likelihood) -> bool:
    return not likelihood.term_dims


def _defining(model: Model, name: str, expr: Expr) -> Model:
    """A scope works a definition out for a few draws at a time, if it has large matrices."""
    return replace(model, steps=(*model.steps, Definition(name, expr)))


def marginal(model: Model) -> Model:
    """Return the model with the law of each row alone, and of the first of several responses."""
    first, *others = model.likelihoods
    if not first.law.distribution.is_joint_normal:
        return model
    (loc, root), response, inputs = first.law.arguments, first.response, dict(model.inputs)
    sd = call("sqrt", algebra.summed(root**2))
    if not ties_rows(first):
        dims = response.dims
        inputs[" first"] = Input(np.array(0), (), "index", dims[1])
        loc = Take(dims[:1], algebra.transposed(spread(loc, dims)), " first")
        sd, column = Take((), sd, " first"), inputs[response.name].value[:, 0]
        response = Ref(dims[:1], model.fresh(model.labels[dims[1]][0]))
        inputs[response.name] = Input(column, dims[:1])
    alone = Likelihood(response, Law(WRITABLE["normal"], (loc, Ref(sd.dims, " sd"))))
    return replace(_defining(model, " sd", sd), inputs=inputs, likelihoods=(alone, *others))


def replicates(model: Model, draws: Values, rng: np.random.Generator) -> Array:
    """Draw all the rows together."""
    first = model.likelihoods[0]
    (loc, root), dims = first.law.arguments, first.response.dims
    noise = rng.standard_normal((count_of(draws), model.size(*dims)))
    drawing = _defining(model, " drawn", loc + algebra.inner(Ref(dims, " noise"), root))
    return np.asarray(Scope(drawing, {**draws, " noise": noise})[" drawn"])


def given_the_rest(model: Model, draws: Values) -> Array:
    """Return each row's log density given all others (Bürkner, Gabry and Vehtari 2021)."""
    first = model.likelihoods[0]
    (loc, root), y = first.law.arguments, first.response
    model = _defining(model, " inverse", algebra.solved(root, algebra.identity(y.dims[0])))
    inverse = Ref(root.dims, " inverse")
    precision = algebra.summed(inverse**2)
    error = algebra.inner(algebra.solved(root, y - loc), inverse) / precision
    density = 0.5 * (call("log", precision / (2 * np.pi)) - precision * error**2)
    found = Scope(_defining(model, " density", density), draws)[" density"]
    return np.broadcast_to(found, (count_of(draws), model.size(y.dim)))
