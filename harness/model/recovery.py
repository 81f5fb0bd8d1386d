"""Finds a model's parameters among named draws, whose last axis holds each one's elements."""

from __future__ import annotations

import numpy as np

from harness.arrays import Array, Values
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Expr
from harness.model.tree import Model, Parameter, Quantity


def _reporting(model: Model, parameter: Parameter) -> list[Quantity]:
    """Return the quantity that is the parameter, or those that are its elements, in order."""
    own = [item for item in model.outputs if item.sampled and item.source == parameter.ref]
    return sorted(own, key=lambda item: item.element or 0)


def hidden(model: Model) -> list[Parameter]:
    """Return the parameters that are not reported themselves."""
    return [parameter for parameter in model.parameters if not _reporting(model, parameter)]


def stand_ins(model: Model) -> dict[str, Quantity]:
    """Return, for each hidden scalar, a quantity in which it is the only thing unknown.

    These are the pieces of a correlation matrix. Each correlation is linear in its own piece.
    """
    unknown, found = {parameter.name for parameter in hidden(model)}, {}
    for name in (p.name for p in model.parameters if p.name in unknown and not p.dims):
        for item in (item for item in model.outputs if item.sampled and not item.dims):
            source = item.source
            if isinstance(source, Expr) and model.parameters_in(source) & unknown == {name}:
                found[name] = item
                unknown.remove(name)
                break
    return found


def _at(model: Model, quantity: Quantity, values: Values) -> Array:
    assert isinstance(quantity.source, Expr)
    return np.asarray(evaluate(quantity.source, Scope(model, values)))


def line_through(
    model: Model, name: str, quantity: Quantity, values: Values
) -> tuple[Array, Array]:
    """Return the intercept and the slope of a quantity in the parameter that it stands in for."""
    at_0, at_1 = (_at(model, quantity, {**values, name: np.array(x)}) for x in (0.0, 1.0))
    return at_0, at_1 - at_0


def recover(model: Model, named: Values, solve: bool = True) -> dict[str, Array]:
    """Return the parameters that the draws give, in the shapes that the evaluator takes.

    Each is found under its quantities' names or its own. With `solve`, a hidden one that is not
    there, as in a port or a run that kept none, is worked out from its stand-in.
    """
    values = {}
    for parameter in model.parameters:
        size = model.size(*parameter.dims)
        for names in ([item.name for item in _reporting(model, parameter)], [parameter.name]):
            parts = [named[name] for name in names if name in named]
            if len(parts) == len(names) and sum(x.shape[-1] for x in parts) == size:
                whole = np.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]
                values[parameter.name] = whole
                break
        if parameter.behind and parameter.name not in values:
            shown, inverse = parameter.behind
            is_known = model.parameters_in(inverse) - values.keys() == {parameter.name}
            if is_known and shown in named and named[shown].shape[-1] == size:
                scope = Scope(model, {**values, shown: named[shown]})
                values[parameter.name] = evaluate(inverse, scope)
    for name, item in stand_ins(model).items() if solve and not is_whole(model, values) else ():
        assert isinstance(item.source, Expr)
        if item.name in named and model.parameters_in(item.source) - values.keys() == {name}:
            with np.errstate(all="ignore"):
                intercept, slope = line_through(model, name, item, values)
                solved = (named[item.name] - intercept) / slope
                again = _at(model, item, {**values, name: solved})
            # That holds only if the quantity is linear in it.
            if not (np.abs(again - named[item.name]) > 1e-6 * (1 + np.abs(again))).any():
                values[name] = solved
    return values


def is_whole(model: Model, values: Values) -> bool:
    return all(parameter.name in values for parameter in model.parameters)


def hidden_values(model: Model, scope: Values, batch: tuple[int, ...]) -> dict[str, Array]:
    """Return the draws of the hidden parameters, as `recover` takes them."""
    return {item.name: scope[item.name].reshape(*batch, -1) for item in hidden(model)}
