"""How far rounding can move a log density: a running error bound (Higham 2002, section 3.3)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import constrain, evaluate, sum_rows
from harness.model.expressions import Call, Expr, Product, Ref, Take
from harness.model.functions import FUNCTIONS
from harness.model.tree import Law, Model

# The relative error of one operation. Special functions are good to a few units in the last place.
UNIT = 4 * float(np.finfo(float).eps)


class _Rounded(NamedTuple):
    value: Any
    error: Any


def _stored(value: Any) -> _Rounded:
    return _Rounded(value, 0.0 if value.dtype.kind == "i" else UNIT * np.abs(value))


def _call(name: str, arguments: list[_Rounded]) -> _Rounded:
    function, values = FUNCTIONS[name].value, [argument.value for argument in arguments]
    result = function(*values)
    if name == "positive":
        return _Rounded(result, 0.0)
    error = UNIT * np.abs(result)
    for i, (value, own) in enumerate(arguments):
        if np.any(own):
            change = np.abs(function(*values[:i], value + own, *values[i + 1 :]) - result)
            error = error + np.nan_to_num(change, posinf=0)
    return _Rounded(result, np.nan_to_num(error, posinf=0))


def _rounded(expr: Expr, scope: Mapping[str, _Rounded]) -> _Rounded:
    match expr:
        case Ref(name=name):
            return scope[name]
        case Call(function=function, arguments=arguments):
            return _call(function, [_rounded(argument, scope) for argument in arguments])
        case Take(vector=vector, index=index):
            positions = np.atleast_1d(scope[index].value)
            value, error = np.broadcast_arrays(*_rounded(vector, scope))
            return _Rounded(value[positions], error[positions])
        case Product(matrix=name, vector=vector):
            matrix, (value, error) = np.atleast_2d(scope[name].value), _rounded(vector, scope)
            return _Rounded(matrix @ value, np.abs(matrix) @ (error + UNIT * np.abs(value)))
    return _Rounded(evaluate(expr, {}), 0.0)


def _of_law(law: Law, x: _Rounded, scope: Mapping[str, _Rounded]) -> _Rounded:
    arguments = {name: _rounded(expr, scope) for name, expr in law.named.items()}
    return _rounded(law.distribution.formula, arguments | {"x": x})


def rounding_error(model: Model, point: Array) -> float:
    """Bound the error in the log density at a point, whatever the order of its sums."""
    model = model.density_only()
    with np.errstate(all="ignore"):
        values = constrain(model, point)
        scope = {name: _stored(values[name]) for name in (*model.inputs, *model.slices)}
        for name, expr in model.definitions.items():
            scope[name] = _rounded(expr, scope)
        terms = [(_of_law(p.law, scope[p.name], scope), p.dim) for p in model.parameters]
        for item in model.likelihoods:
            term = _of_law(item.law, scope[item.response.name], scope)
            if item.weight:
                term = _call("multiply", [_rounded(item.weight, scope), term])
            terms.append((term, item.response.dim))
        terms += [(_rounded(factor.expr, scope), factor.expr.dim) for factor in model.factors]
    return float(sum(sum_rows(term.error, model.size(dim)) for term, dim in terms))
