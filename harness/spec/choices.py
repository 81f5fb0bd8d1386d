"""`ifelse`, `min` and `max` where parameters are involved."""

from __future__ import annotations

import functools

import numpy as np

from harness.model.expressions import Call, Expr, Ref, call, names_in, number, transform
from harness.model.functions import is_tame
from harness.model.tree import Definition, Input, Parameter
from harness.spec.data_functions import EXTREMES
from harness.spec.syntax import Node, parse


def extreme(node: Node, parts: list[Expr]) -> Expr:
    if len(node.children) < 2 or node.keywords:
        raise node.error(
            f"with parameters, {node.value}() compares several values, as in {node.value}(a, 0)."
        )
    return functools.reduce(functools.partial(call, EXTREMES[node.value]), parts)


def masked(node: Node, conditions: list[str]) -> Node:
    """Return an expression of the data that is 1 in the rows that fail a condition."""
    text = node.written
    for condition in reversed(conditions):
        text = f"ifelse({condition}, {text}, 1)"
    return parse(text, node.place) if conditions else node


def chosen(
    is_yes: Expr, yes: Expr, no: Expr, steps: list[Parameter | Definition], inputs: dict[str, Input]
) -> Expr:
    """Choose between two values, so that the other cannot spoil the result or its gradient."""
    definitions = {step.name: step.expr for step in steps if isinstance(step, Definition)}

    def inlined(expr: Expr) -> Expr:
        if isinstance(expr, Ref) and expr.name in definitions:
            return transform(definitions[expr.name], inlined)
        return expr

    def is_finite(expr: Expr) -> bool:
        whole = transform(expr, inlined)
        read = names_in(whole) & inputs.keys()
        return is_tame(whole) and all(np.isfinite(inputs[name].value).all() for name in read)

    def guarded(expr: Expr, is_taken: Expr) -> Expr:
        """In reverse, 0 times NaN is NaN. So the other rows are cut off from the parameters."""
        if names_in(expr) <= inputs.keys():
            return expr
        if not is_finite(expr) and isinstance(whole := transform(expr, inlined), Call):
            return call(whole.function, *(guarded(x, is_taken) for x in whole.arguments))
        return call("where", is_taken, expr, 1)

    parts = [
        is_taken * x if is_finite(x) else call("where", is_taken, guarded(x, is_taken), 0)
        for is_taken, x in ((is_yes, yes), (1 - is_yes, no))
        if x != number(0)
    ]
    return sum(parts[1:], parts[0]) if parts else 0 * is_yes
