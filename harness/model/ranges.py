"""Interval arithmetic: the values that an expression can take, given supports and data."""

import math

import numpy as np

from harness.model.expressions import Call, Expr, Number, Op, Ref, Take
from harness.model.functions import FUNCTIONS
from harness.model.law import Law
from harness.model.operations import OPERATIONS
from harness.model.tree import Definition, Model

type Range = tuple[float, float]
EVERYTHING: Range = (-math.inf, math.inf)


def value_range(expr: Expr, known: dict[str, Range]) -> Range:
    match expr:
        case Number(value=value):
            return value, value
        case Ref(name=name):
            return known.get(name, EVERYTHING)
        case Take(vector=vector):
            return value_range(vector, known)
        case Call(function=function, arguments=arguments):
            with np.errstate(all="ignore"):
                low, high = _of_call(function, [value_range(a, known) for a in arguments])
            return EVERYTHING if math.isnan(low) or math.isnan(high) else (low, high)
        case Op(operation=name, arguments=arguments) if arguments and OPERATIONS[name].is_linear:
            lows, highs = zip(*(value_range(a, known) for a in arguments), strict=True)
            if OPERATIONS[name].rearranges:
                return min(lows), max(highs)
            # The rest only add elements up.
            return -math.inf if min(lows) < 0 else 0.0, math.inf if max(highs) > 0 else 0.0
    return EVERYTHING


def support_range(law: Law, known: dict[str, Range]) -> Range:
    low, high = law.limits
    return (
        value_range(low, known)[0] if low else -math.inf,
        value_range(high, known)[1] if high else math.inf,
    )


def ranges_of(model: Model) -> dict[str, Range]:
    """Return the range of every input, parameter and definition."""
    known = {name: (float(x.min()), float(x.max())) for name, x in model.data.items()}
    for step in model.steps:
        known[step.name] = (
            value_range(step.expr, known)
            if isinstance(step, Definition)
            else support_range(step.law, known)
        )
    return known


def _of_call(function: str, ranges: list[Range]) -> Range:
    (low, high), (other_low, other_high) = ranges[0], ranges[-1]
    if FUNCTIONS[function].increasing:
        ends = FUNCTIONS[function].value(*map(np.array, ranges))
        return float(ends[0]), float(ends[1])
    match function:
        case "add":
            return low + other_low, high + other_high
        case "subtract":
            return low - other_high, high - other_low
        case "negate":
            return -high, -low
        case "multiply":
            corners = [a * b if a and b else 0.0 for a in ranges[0] for b in ranges[1]]
            return min(corners), max(corners)
        case "divide" if other_low >= 0 and other_high > 0:
            inverse = (1 / other_high, 1 / other_low if other_low else math.inf)
            return _of_call("multiply", [ranges[0], inverse])
        case "sin" | "cos":
            return -1.0, 1.0
        case "where":
            return min(ranges[1][0], other_low), max(ranges[1][1], other_high)
        case "abs":
            return 0.0, max(-low, high)
        case "power" if other_low == other_high and other_low > 0 and other_low % 2 == 0:
            return 0.0, float(np.power(max(-low, high), other_low))
        case "power" if low >= 0:
            return 0.0, 1.0 if high <= 1 and other_low >= 0 else math.inf
    return EVERYTHING
