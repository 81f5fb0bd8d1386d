"""The rows in which the data alone settle an expression, as a dose of 0 settles (dose / k) ** h.

A limit may turn on a sign: at a dose of 0, exp(b * log(dose)) is 0 or infinite as b is above or
below 0. Each such switch adds an axis of length 2 before the rows, with the positive case first.
"""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.model.expressions import Call, Expr, Number, Product, Ref, Take, call
from harness.model.functions import FUNCTIONS
from harness.model.law import Law
from harness.model.ranges import Range, ranges_of, value_range
from harness.model.routines import ROUTINES
from harness.model.tree import Model

_MAX_SWITCHES, _MAX_CASES = 30, 256
# The functions that return one operand when the other is this infinity.
IGNORES = {"maximum": -math.inf, "log_add_exp": -math.inf, "minimum": math.inf}


class TooManyCases(Exception):
    """The limits turn on more signs than are worth following."""


class Limit(NamedTuple):
    known: Array
    # Where `known`, the value that floating-point arithmetic gives for any parameters.
    value: Array

    @property
    def is_not_finite(self) -> Array:
        return np.asarray(self.known & ~np.isfinite(self.value))

    @property
    def is_undefined(self) -> Array:
        return np.asarray(self.known & np.isnan(self.value))

    def equals(self, value: float) -> Array:
        return np.asarray(self.known & (self.value == value))


class Settled(NamedTuple):
    """The rows in which the data leave a law nothing to decide."""

    # For each argument, the rows in which it reaches the edge of its domain, or passes it.
    edges: dict[str, Array]
    # Those whose response is certain, as no events are in no exposure, and those with no density.
    certain: Array
    impossible: Array


NO_ROWS = np.zeros(1, dtype=bool)
_FREE = Limit(NO_ROWS, np.zeros(1))


def without_idle_cases(array: Array) -> Array:
    """Shrink each switch's axis to one case, if its two are the same."""
    for axis in np.flatnonzero(np.array(array.shape[:-1]) == 2):
        first, second = np.split(array, 2, axis)
        array = first if first.tobytes() == second.tobytes() else array
    return array


def _overrides(function: str, position: int, value: Array) -> Array:
    """Whether an operand with this value settles the result, given the other one's sign."""
    wild = ~np.isfinite(value)
    if function in ("add", "subtract"):
        return np.asarray(wild)
    if function in IGNORES:
        return np.asarray(wild & (value != IGNORES[function]))
    return np.asarray(wild | (value == 0) | ((value == 1) & ((function, position) == ("power", 0))))


class Limits:
    def __init__(self, model: Model) -> None:
        self.model = model
        # The expressions whose signs matter. The first has the axis next to the rows.
        self.switches: list[Expr] = []
        # By identity, since hashing a tree walks all of it. Holding the tree keeps its id unique.
        self._found: dict[tuple[int, bool], tuple[Expr, Limit]] = {}

    @functools.cached_property
    def _ranges(self) -> dict[str, Range]:
        return ranges_of(self.model)

    def of(self, expr: Expr, signed: bool = False) -> Limit:
        """With `signed`, tell -0 from 0, as a divisor must."""
        key = id(expr := self.model.resolved(expr)), signed
        if key not in self._found:
            with np.errstate(all="ignore"):
                self._found[key] = expr, self._work_out(expr, signed)
        return self._found[key][1]

    def settled(self, law: Law, response: Array | None = None) -> Settled:
        edges, certain, possible, trials = {}, NO_ROWS, NO_ROWS, law.first("trials")
        outer = law.distribution.unlinked
        inner = outer.parts[0] if outer.nesting in ("zero_inflated", "hurdle") else outer
        levels = () if inner.parts else inner.having("level")
        for name, domain in law.distribution.arguments.items():
            known, value = limit = self.of(law.named[name])
            if domain.whole or not known.any():
                continue
            rows = known & ~domain.contains(value)
            if name in levels and response is not None:
                most = self.of(trials).value if trials else law.distribution.support.high
                lowest, highest = limit.equals(domain.low), limit.equals(domain.high)
                rows = rows | lowest | highest
                certain = (lowest & (response == 0)) | (highest & (response == most))
                if inner is not outer:
                    # The share of added zeros still counts, unless every draw would be 0 anyway.
                    possible = possible | (highest & ((response == 0) | (response == most)))
                    certain = lowest & (response == 0) & (outer.nesting != "hurdle")
            if outer.nesting == "hurdle" and name in inner.signature and response is not None:
                possible = possible | (rows & (response == 0) & ~limit.is_undefined)
            if rows.any():
                edges[name] = rows
        at_edge = functools.reduce(np.logical_or, edges.values(), NO_ROWS)
        if trials and response is not None:
            certain = certain | self.of(trials).equals(0)
        return Settled(edges, certain, at_edge & ~certain & ~possible)

    def varies_by_row(self, cases: Array) -> bool:
        """Whether an array turns on a switch that has a sign for each row."""
        sizes = zip(self.switches, cases.shape[-2::-1], strict=False)
        return any(switch.dim and size == 2 for switch, size in sizes)

    def _work_out(self, expr: Expr, signed: bool) -> Limit:
        match expr:
            case Expr(dims=(_, _)):
                return _FREE
            case Number(value=value):
                return Limit(~_FREE.known, np.array([value]))
            case Ref(name=name) if name in self.model.inputs:
                return Limit(~_FREE.known, np.atleast_1d(np.asarray(self.model.data[name], float)))
            case Product(matrix=matrix):
                return Limit(~np.atleast_2d(self.model.data[matrix]).any(axis=1), _FREE.value)
            case Take():
                known, values = self.of(expr.vector, signed)
                return Limit(self._taken(known, expr), self._taken(values, expr))
            case Call(function="where"):
                on, taken, other = (self.of(x, signed) for x in expr.arguments)
                known = on.known & (taken.known | (on.value == 0))
                chosen = np.where(known, np.where(on.value, taken.value, other.value), 0.0)
                return Limit(*map(without_idle_cases, np.broadcast_arrays(known, chosen)))
            case Call(function=function) if function in ROUTINES:
                wild = (self.of(x).is_not_finite for x in expr.arguments)
                known = functools.reduce(np.logical_or, wild)
                return Limit(known, np.where(known, np.nan, 0.0))
            case Call():
                return self._of_call(expr, signed)
        return _FREE

    def _taken(self, array: Array, take: Take) -> Array:
        if array.shape[-1] > 1:
            array = array[..., np.atleast_1d(self.model.data[take.index])]
        for switch, size in zip(list(self.switches), array.shape[-2::-1], strict=False):
            if size == 2 and switch.dim == take.vector.dim:
                old, new = self._axis(switch), self._axis(replace(take, vector=switch))
                array = np.array(array, ndmin=-new).swapaxes(old, new)
        return array

    def _of_call(self, expr: Call, signed: bool) -> Limit:
        name, last = expr.function, expr.arguments[-1]
        may_invert = name == "power" and not (isinstance(last, Number) and last.value > 0)
        needs_sign = (signed or may_invert, signed or name == "divide")
        parts = [self.of(a, sign) for a, sign in zip(expr.arguments, needs_sign, strict=False)]
        if not any(part.known.any() for part in parts):
            return _FREE
        shape = np.broadcast_shapes(*(array.shape for part in parts for array in part))
        if math.prod(shape[:-1]) > _MAX_CASES:
            raise TooManyCases
        known = parts[0].known & parts[-1].known
        for i, part in enumerate(parts if len(parts) > 1 else ()):
            known = known | (part.known & _overrides(name, i, part.value))
        if not known.any():
            return _FREE
        function = FUNCTIONS[name].value
        operands = [np.where(*part, 1.0) for part in parts]
        if name not in ("add", "subtract"):
            sign_shows = known & (signed | (name == "power") | np.isinf(function(*operands)))
            for i, part in enumerate(parts):
                if (sign_shows & ~part.known).any():
                    operands[i] = np.where(*part, self._stand_in(expr, i))
        value = np.where(known, function(*operands), 0.0)
        return Limit(without_idle_cases(known), without_idle_cases(value if signed else value + 0))

    def _stand_in(self, expr: Call, position: int) -> Array:
        """Return, for each case, a number that has the same limit as an unknown operand."""
        operand = expr.arguments[position]
        if expr.function == "power" and position == 0:
            return np.asarray(2 ** self._sign(call("abs", operand) - 1))
        return self._sign(operand) / 2

    def _sign(self, expr: Expr) -> Array:
        low, high = value_range(expr, self._ranges)
        if low >= 0 or high <= 0:
            return np.array([1.0 if low >= 0 else -1.0])
        return np.array([1.0, -1.0]).reshape(2, *[1] * (-1 - self._axis(expr)))

    def _axis(self, switch: Expr) -> int:
        if switch not in self.switches:
            if len(self.switches) == _MAX_SWITCHES:
                raise TooManyCases
            self.switches.append(switch)
        return -2 - self.switches.index(switch)
