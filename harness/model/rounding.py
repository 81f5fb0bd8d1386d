"""How far rounding can move a log density: a running error bound (Higham 2002, section 3.3)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import Frame, constrain, evaluate, operate, picked, sum_rows
from harness.model.expressions import Call, Expr, Op, Product, Ref, Take, operands
from harness.model.functions import FUNCTIONS
from harness.model.tree import Model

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


def _operation(expr: Op, arguments: list[_Rounded], frame: Frame) -> _Rounded:
    """An estimate: errors of one sign add up in a sum, and mixed ones tell on a factorisation."""
    result, rng = operate(expr, [x.value for x in arguments], frame), np.random.default_rng(0)
    error = UNIT * np.abs(result)
    for is_mixed in (False, True):
        moved = [
            value + own * (rng.choice([-1, 1], np.shape(value)) if is_mixed else 1)
            for value, own in arguments
        ]
        error = error + np.nan_to_num(np.abs(operate(expr, moved, frame) - result), posinf=0)
    return _Rounded(result, error)


def _rounded(expr: Expr, scope: Mapping[str, _Rounded], frame: Frame) -> _Rounded:
    if isinstance(expr, Call) and (plainly := FUNCTIONS[expr.function].plainly):
        expr = plainly(*expr.arguments)
    parts = [_rounded(operand, scope, frame) for operand in operands(expr)]
    match expr:
        case Ref(name=name) if name in scope:
            return scope[name]
        case Ref():
            return _stored(evaluate(expr, frame))
        case Call(function=function):
            return _call(function, parts)
        case Op():
            return _operation(expr, parts, frame)
        case Take():
            value, error = np.broadcast_arrays(*parts[0])
            return _Rounded(value[at := picked(expr, frame)], error[at])
        case Product(matrix=name):
            matrix, (value, error) = np.atleast_2d(frame[name]), parts[0]
            return _Rounded(matrix @ value, np.abs(matrix) @ (error + UNIT * np.abs(value)))
    return _Rounded(evaluate(expr, {}), 0.0)


def rounding_error(model: Model, point: Array) -> float:
    """Bound the error in the log density at a point, whatever the order of its sums."""
    model = model.density_only()
    with np.errstate(all="ignore"):
        values, scope = constrain(model, point), dict[str, _Rounded]()
        for name, expr in model.definitions.items():
            scope[name] = _rounded(expr, scope, values)
        errors = [sum_rows(_rounded(x, scope, values).error, size) for x, size in model.terms()]
    return float(sum(errors))
