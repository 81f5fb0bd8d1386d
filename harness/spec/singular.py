"""Decides what a likelihood means in rows where a zero meets a logarithm, a power or a divisor."""

import functools
import operator

import numpy as np

from harness.arrays import Array
from harness.errors import InputError
from harness.model.expressions import Call, Expr, call, number, transform
from harness.model.limits import Limits, TooManyCases
from harness.model.tree import Likelihood, Model
from harness.spec.inputs import Inputs


def _saturating(model: Model, ratio: Call) -> Expr | None:
    """Write a * z / (c + z) as a / (1 + c / z), which keeps its limit when z is infinite."""
    factors = model.factors_of(ratio.arguments[0])
    below = model.resolved(ratio.arguments[1])
    if not isinstance(below, Call) or below.function != "add":
        return None
    for c, z in (below.arguments, below.arguments[::-1]):
        rest, shared = list(map(model.inlined, factors)), model.factors_of(z)
        try:
            for factor in shared:
                rest.remove(model.inlined(factor))
        except ValueError:
            continue
        inverse, power = c / z, model.resolved(z)
        if c == number(1) and isinstance(power, Call) and power.function == "exp":
            inverse = call("exp", -power.arguments[0])
        return functools.reduce(operator.mul, rest or [number(1)]) / (1 + inverse)
    return None


def _with_limits(model: Model) -> Model:
    limits = Limits(model)

    def mended(node: Expr) -> Expr:
        match node:
            case Call(function="divide") if limits.of(node).is_undefined.any():
                return _saturating(model, node) or node
        return node

    return model.mapped(lambda expr: transform(expr, mended))


def _fault(limits: Limits, likelihood: Likelihood) -> tuple[Array, str] | None:
    """Return the rows that no parameters can explain or that mean nothing, and why."""
    law, y = likelihood.law, limits.model.data[likelihood.response.name]
    edges, _, impossible = limits.settled(law, y)
    for name, at_edge in edges.items():
        limit, role = limits.of(law.named[name]), f"the {name} of {law.distribution.name}"
        undefined = impossible & limit.is_undefined
        failing = impossible & at_edge & ~undefined
        # A sign that all rows share is ruled out by any one of them.
        excluded = failing if limits.varies_by_row(failing) else failing.any(-1, keepdims=True)
        cases = tuple(range(impossible.ndim - 1))
        if (rows := undefined & ~excluded).any():
            return rows.any(cases), f"{role} has no value here, as with 0 / 0 or 0 * log(0)."
        if (rows := failing & excluded.all(cases)).any():
            value = np.broadcast_to(limit.value, rows.shape)[rows][0]
            cause = "Look for a zero that is a factor or a divisor, or under a log or a power."
            return rows.any(cases), f"this value is impossible, since {role} is {value:g}. {cause}"
    return None


def settled(model: Model, inputs: Inputs) -> Model:
    """Return the model with a value in every row, or refuse the rows that can have none."""
    try:
        limits = Limits(model := _with_limits(model))
        for likelihood in model.likelihoods:
            if fault := _fault(limits, likelihood):
                rows = np.flatnonzero(inputs.axes[str(likelihood.response.dim)].rows)
                where = rows[np.broadcast_to(fault[0], rows.shape)]
                raise inputs.table.error(likelihood.response.name, where, fault[1])
    except TooManyCases:
        for name, values in model.data.items():
            if np.isinf(values).any():
                raise InputError(
                    f"{name!r} is infinite in some rows, and what that means turns on the signs of "
                    "too many parameters. Give them priors of one sign, or leave those rows out."
                ) from None
    return model
