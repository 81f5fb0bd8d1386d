"""Second-order forward differentiation of elementwise expressions.

Every term of a log density is a sum, over rows, of a function of a few linear views of the
unconstrained vector. A jet holds the row-wise derivatives with respect to those views, so an
exact sparse Hessian costs a small multiple of the density. As in the evaluator, the last axis
runs along the rows, and any before it along a batch of points.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array
from harness.model.functions import FUNCTIONS, Function, run
from harness.model.routines import ROUTINES, Routine


class NotSparse(NotImplementedError):
    """The expression mixes elements in a way that only `tape` can differentiate."""


class View(NamedTuple):
    """A parameter's coordinates, multiplied by any `matrix`, and gathered through `indexes`."""

    parameter: str
    is_vector: bool
    indexes: tuple[str, ...] = ()
    matrix: str = ""


@dataclass(slots=True)
class Jet:
    value: Any
    first: dict[View, Any]
    # Each pair of views appears once, in sorted order.
    second: dict[tuple[View, View], Any]

    def take(self, index_name: str, index: Array) -> Jet:
        def move(view: View) -> View:
            if not view.is_vector:
                return view
            return View(view.parameter, index.ndim > 0, (*view.indexes, index_name), view.matrix)

        positions = np.atleast_1d(index)

        def pick(slope: Any) -> Any:
            return slope[..., positions] if np.shape(slope)[-1:] > (1,) else slope

        return Jet(
            self.value[..., positions],
            {move(view): pick(slope) for view, slope in self.first.items()},
            {_pair(move(a), move(b)): pick(slope) for (a, b), slope in self.second.items()},
        )

    def map(self, change: Callable[[Any], Any]) -> Jet:
        """Apply a linear function, to the value and to each derivative."""
        return Jet(
            change(self.value),
            {view: change(slope) for view, slope in self.first.items()},
            {pair: change(amount) for pair, amount in self.second.items()},
        )

    def product(self, matrix_name: str, matrix: Array) -> Jet:
        """Multiply by a matrix. A view can hold that only for the coordinates themselves."""
        (view, slope), *others = self.first.items()
        if others or self.second or view.indexes or view.matrix or not np.all(slope == 1):
            raise NotSparse(f"a jet cannot follow {matrix_name} times a function of parameters")
        value = self.value @ np.atleast_2d(matrix).T
        return Jet(value, {View(view.parameter, matrix.ndim > 1, (), matrix_name): 1.0}, {})


def _pair(a: View, b: View) -> tuple[View, View]:
    return (a, b) if a <= b else (b, a)


def _accumulate[Key](totals: dict[Key, Any], key: Key, amount: Any) -> None:
    totals[key] = totals[key] + amount if key in totals else amount


def _chain(x: Jet, value: Any, slope: Any, curvature: Any = None) -> Jet:
    second = {pair: slope * amount for pair, amount in x.second.items()}
    if curvature is not None:
        for a, along_a in x.first.items():
            scaled = curvature * along_a
            for b, along_b in x.first.items():
                if a <= b:
                    _accumulate(second, (a, b), scaled * along_b)
    return Jet(value, {view: slope * amount for view, amount in x.first.items()}, second)


def _add(x: Any, y: Any, value: Any) -> Jet:
    if not isinstance(x, Jet):
        x, y = y, x
    if not isinstance(y, Jet):
        return Jet(value, x.first, x.second)
    first, second = dict(x.first), dict(x.second)
    for view, amount in y.first.items():
        _accumulate(first, view, amount)
    for pair, amount in y.second.items():
        _accumulate(second, pair, amount)
    return Jet(value, first, second)


def _multiply(x: Any, y: Any, value: Any) -> Jet:
    if not isinstance(x, Jet):
        x, y = y, x
    if not isinstance(y, Jet):
        return _chain(x, value, y)
    result = _add(_chain(x, value, y.value), _chain(y, value, x.value), value)
    for a, along_a in x.first.items():
        for b, along_b in y.first.items():
            cross = along_a * along_b
            _accumulate(result.second, _pair(a, b), 2 * cross if a == b else cross)
    return result


def _power(x: Any, y: Any, value: Any) -> Jet:
    if not isinstance(y, Jet):
        return _chain(x, value, y * x.value ** (y - 1), y * (y - 1) * x.value ** (y - 2))
    # A dose of 0 raised to a positive parameter is 0, whatever the parameter.
    log_x = apply("log", x) if isinstance(x, Jet) else np.log(np.where(x == 0, 1.0, x))
    return _chain(apply("multiply", log_x, y), value, value, value)


def value_of(x: Any) -> Any:
    return x.value if isinstance(x, Jet) else x


def _compose(function: Function, arguments: tuple[Any, ...]) -> Any:
    values = [value_of(x) for x in arguments]
    value = function.value(*values)
    jets = [(i, x) for i, x in enumerate(arguments) if isinstance(x, Jet)]
    if not jets:
        return value
    assert function.partials is not None
    return _combined(jets, value, *function.partials(*values, value))


def _combined(jets: list[tuple[int, Jet]], value: Any, first: Any, second: Any) -> Jet:
    result = Jet(value, {}, {})
    for i, x in jets:
        result = _add(result, _chain(x, value, first[i]), value)
        for j, y in jets:
            for (a, along_a), (b, along_b) in itertools.product(x.first.items(), y.first.items()):
                if a <= b:
                    _accumulate(result.second, (a, b), second[i][j] * along_a * along_b)
    return result


def _weighted_sum(weights: Array, terms: Any) -> Any:
    return terms.map(lambda x: (weights * x).sum(axis=0))


def _follow(routine: Routine, arguments: tuple[Any, ...]) -> Jet:
    """Differentiate a routine in its own arguments, which are fewer than the views."""
    jets = [(i, x) for i, x in enumerate(arguments) if isinstance(x, Jet)]
    views, own = {i: View(str(i), True) for i, _ in jets}, list(arguments)
    for i, x in jets:
        own[i] = Jet(x.value, {views[i]: 1.0}, {})
    shape = np.broadcast_shapes(*(np.shape(value_of(x)) for x in arguments))
    found = run(routine, own, shape, apply, _weighted_sum)
    first = {i: found.first.get(view, 0.0) for i, view in views.items()}
    second = {
        i: {j: found.second.get(_pair(a, b), 0.0) for j, b in views.items()}
        for i, a in views.items()
    }
    return _combined(jets, found.value, first, second)


def _where(condition: Any, x: Any, other: Any) -> Any:
    value = np.where(is_taken := value_of(condition), value_of(x), other)
    if not isinstance(x, Jet):
        return value
    slopes = x.map(lambda slope: np.where(is_taken, slope, 0.0))
    return Jet(value, slopes.first, slopes.second)


def apply(name: str, *arguments: Any) -> Any:
    """Apply a function to arguments that are arrays or jets."""
    function, x, y = FUNCTIONS[name], arguments[0], arguments[-1]
    if name in ROUTINES:
        has_jet = any(isinstance(argument, Jet) for argument in arguments)
        return _follow(ROUTINES[name], arguments) if has_jet else function.value(*arguments)
    if name == "where":
        return _where(*arguments)
    if function.partials is not None:
        return _compose(function, arguments)
    if function.slopes is not None:
        if not isinstance(x, Jet):
            return function.value(x)
        value = function.value(x.value)
        if name == "positive":
            return value
        return _chain(x, value, *function.slopes(x.value, value))
    value = function.value(value_of(x), value_of(y))
    if not isinstance(x, Jet) and not isinstance(y, Jet):
        return value
    match name:
        case "add":
            return _add(x, y, value)
        case "subtract":
            return _add(x, _chain(y, None, -1.0) if isinstance(y, Jet) else y, value)
        case "multiply":
            return _multiply(x, y, value)
        case "divide":
            inverse = 1 / value_of(y)
            if isinstance(y, Jet):
                inverse = _chain(y, inverse, -inverse * inverse, 2 * inverse**3)
            return _multiply(x, inverse, value)
        case "power":
            return _power(x, y, value)
        case _:  # xlogy
            safe = np.where(x == 0, 1.0, y.value)
            return _chain(y, value, x / safe, -x / (safe * safe))
