"""Resolves the names of a spec, and turns its syntax into the model's expressions."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from harness.errors import InputError, suggestion
from harness.model.distributions import EXTENDED, REAL, WRITABLE
from harness.model.expressions import Expr, Ref, Take, call, names_in, number, total, walk
from harness.model.ranges import Range, value_range
from harness.model.tree import Definition, Factor, Input, Likelihood, Parameter, Quantity
from harness.spec import choices
from harness.spec.columns import ARITHMETIC, MATH, Columns
from harness.spec.data_functions import DATA_FUNCTIONS, EXTREMES, branches
from harness.spec.factors import FACTORS, level_of
from harness.spec.inputs import Axis, Inputs
from harness.spec.schema import Spec
from harness.spec.syntax import COMPARISONS, MAX_DEPTH, Node, bind

MAX_NODES = 100_000


class Builder:
    """Holds a model while it grows. Names resolve on demand, so their order is free."""

    def __init__(self, spec: Spec, columns: Columns) -> None:
        self.columns, self.spec = columns, spec
        self.inputs = Inputs(columns, {*spec.prior, *spec.parameters, *spec.define})
        self.steps: list[Parameter | Definition] = []
        self.likelihoods: list[Likelihood] = []
        self.factors: list[Factor] = []
        self.outputs: dict[str, Quantity] = {}
        # For each parameter and derived quantity, a function that adds it when first named.
        self.makers: dict[str, Callable[[], Expr]] = {}
        self._meanings: dict[str, Expr] = {}
        self._natural_axes: dict[str, Axis | None] = {}
        self._ranges: dict[str, Range] = {}
        self._defined: dict[tuple[str, str | None], Expr] = {}
        self.defined_names: dict[str, Expr] = {}
        self._expanded_size: dict[str, int] = {}
        self._open: list[str] = []
        self._depth = 0
        # The conditions on the data, of the branches of ifelse() that are being compiled.
        self._conditions: list[tuple[Axis | None, str]] = []

    def separate_data_definitions(self) -> None:
        """Hand the definitions that involve no parameter over to the columns."""
        for _ in range(MAX_DEPTH):
            for name, node in self.spec.define.items():
                if name not in self.columns.formulas and self.is_data(node):
                    self.columns.formulas[name] = node

    @contextlib.contextmanager
    def entering(self, name: str, node: Node) -> Iterator[None]:
        if name in self._open:
            cycle = " -> ".join([*self._open[self._open.index(name) :], name])
            raise node.error(f"these depend on each other: {cycle}.")
        self._open.append(name)
        self._depth += node.depth + 1
        if self._depth > 3 * MAX_DEPTH:
            raise node.error(f"names and expressions are nested more than {3 * MAX_DEPTH} deep.")
        yield
        self._depth -= node.depth + 1
        self._open.pop()

    def is_data(self, node: Node) -> bool:
        return not any(
            name in self.makers or (name in self.spec.define and name not in self.columns.formulas)
            for name in (item.value for item in node.free_names())
        )

    def range_of(self, expr: Expr) -> Range:
        for name in names_in(expr) & self.inputs.items.keys() - self._ranges.keys():
            value = self.inputs.items[name].value
            self._ranges[name] = float(value.min()), float(value.max())
        return value_range(expr, self._ranges)

    def add_parameter(self, parameter: Parameter) -> Expr:
        low, high = parameter.law.limits
        self._ranges[parameter.name] = (
            self.range_of(low)[0] if low else -np.inf,
            self.range_of(high)[1] if high else np.inf,
        )
        self.steps.append(parameter)
        return parameter.ref

    def add_definition(self, name: str, expr: Expr) -> Expr:
        if name not in self.spec.define or name in self._ranges:
            name = self.inputs.claim(name)
        size = sum(self._expanded_size.get(getattr(n, "name", ""), 1) for n in walk(expr))
        if size > MAX_NODES:
            raise InputError(
                f"{self.spec.origin}: {name!r} expands to over {MAX_NODES:,} operations."
            )
        self._expanded_size[name], self._ranges[name] = size, self.range_of(expr)
        self.steps.append(Definition(name, expr))
        return Ref(expr.dims, name)

    def natural_axis(self, node: Node) -> Axis | None:
        """Return the group that an expression runs along, going by its names with no index."""
        if node.kind == "index":
            return None
        if "by" in node.keywords:
            return self.inputs.group(node.keywords["by"])
        if node.kind != "name":
            parts = (*node.children, *node.keywords.values())
            return next(filter(None, map(self.natural_axis, parts)), None)
        if self.is_data(node):
            return None
        if node.value in self.spec.define:
            if node.value not in self._natural_axes:
                with self.entering(node.value, definition := self.spec.define[node.value]):
                    self._natural_axes[node.value] = self.natural_axis(definition)
            return self._natural_axes[node.value]
        return self.inputs.axes.get(self.meaning(node.value, node).dim or "")

    def meaning(self, name: str, mention: Node) -> Expr:
        if name not in self._meanings:
            with self.entering(name, mention):
                self._meanings[name] = self.makers[name]()
        return self._meanings[name]

    def compile(self, node: Node, axis: Axis | None, literal: str | None = None) -> Expr:
        """Translate syntax. With `literal`, a number becomes an input of that name."""
        if node.is_call(*WRITABLE):
            raise node.error("a distribution cannot be part of an expression. Give it a name.")
        if self.is_data(node):
            return self._data(node, axis, literal)
        if node.kind == "name":
            return self._name(node, axis, literal)
        if node.kind == "index":
            return self._index(node, axis, literal)
        if node.kind == "sum":
            return total([self._term(term, axis, literal) for term in node.children])
        if node.is_unary("-") or node.is_unary("!"):
            value = self.compile(node.children[0], axis, literal)
            return -value if node.value == "-" else 1 - _truth(value)
        if node.is_binary(*ARITHMETIC, *COMPARISONS, "&", "|"):
            a = self.compile(node.children[0], axis, literal)
            b = self.compile(node.children[1], axis, None if node.value == "**" else literal)
            return _binary(node.value, a, b)
        if node.is_call(*MATH):
            return call(node.value, self.compile(bind(node, ["x"], [], [])["x"], axis, literal))
        if node.is_call(*EXTREMES):
            return choices.extreme(node, lambda part: self.compile(part, axis, literal))
        if node.is_call("ifelse"):
            return self._ifelse(node, axis, literal)
        if node.is_call(*DATA_FUNCTIONS, "cut", *FACTORS):
            raise node.error(f"{node.value}() applies to columns of the data, not to parameters.")
        if node.kind == "call":
            raise node.error(f"unknown function {node.value!r}.{suggestion(node.value, MATH)}")
        raise node.error("this cannot be used in an expression.")

    def _ifelse(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        test, *nodes = branches(node)
        is_yes, outer, parts = self.compile(test, axis, literal), self._conditions, []
        if not test.is_binary(*COMPARISONS, "&", "|"):
            is_yes = _truth(is_yes)
        for condition, branch in zip((test.written, f"!({test.written})"), nodes, strict=True):
            self._conditions = [*outer, (axis, condition)] if self.is_data(test) else outer
            parts.append(self.compile(branch, axis, literal))
        self._conditions = outer
        return choices.chosen(is_yes, parts[0], parts[1], self.steps, self.inputs.items)

    def _term(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        if node.is_unary("-"):
            return -self.compile(node.children[0], axis, literal)
        return self.compile(node, axis, literal)

    def _data(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        for name in node.names():
            if not self.columns.knows(name.value):
                spec = self.spec
                known = [*self.makers, *spec.define, *spec.prior]
                known += [*spec.columns, *self.columns.table.names]
                raise name.error(f"unknown name {name.value!r}.{suggestion(name.value, known)}")
        if node.kind == "name" and node.value in self.spec.prior:
            return self.inputs.prior_number(node.value)
        value = self.columns.numbers(node)
        if value.ndim:
            if axis is None:
                raise node.error(
                    f"{node.text!r} has a value for each row, but one number is needed."
                )
            # A branch's data may be missing or undefined in the rows that do not take it.
            conditions = [text for own, text in self._conditions if own is axis]
            node = (
                choices.masked(node, conditions)
                if node.kind == "call" or not np.isfinite(value).all()
                else node
            )
            return self.inputs.column(node, axis, REAL if axis.group else EXTENDED)
        if not np.isfinite(value):
            raise node.error(f"this is {value}, not a finite number.")
        if literal is None and not any(node.names()):
            return number(float(value))
        return self.inputs.scalar(literal or "constant", float(value))

    def _name(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        if node.value in self.spec.define:
            result = self.definition(node.value, axis, literal)
        else:
            result = self.meaning(node.value, node)
        if result.dim and (axis is None or result.dim != axis.dim):
            raise node.error(
                f"{node.value!r} has a value for each {result.dim}. "
                f"Write {node.value}[{result.dim}], or use it with by={result.dim}."
            )
        return result

    def definition(self, name: str, axis: Axis | None, literal: str | None = None) -> Expr:
        node = self.spec.define[name]
        axis = self.natural_axis(node) or axis
        for key in ((name, None), (name, axis and axis.dim)):
            if key in self._defined:
                return self._defined[key]
        with self.entering(name, node):
            expr = self.compile(node, axis, literal)
        result = self.add_definition(name, expr)
        # Inside a branch, its data may have been masked in the other rows.
        if not (expr.dim and any(own is axis for own, _ in self._conditions)):
            self._defined[name, expr.dim] = result
        self.defined_names.setdefault(name, result)
        return result

    def _index(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        base, index = node.children
        is_label = index.kind in ("text", "number")
        if not is_label and (axis is None or not self.is_data(index)):
            raise index.error('an index must be a column, on each row, or one label, as in x["A"].')
        target = self.natural_axis(base)
        if target is None:
            raise base.error(
                f"{base.text!r} has one value, so it takes no index. Is `by=` missing?"
            )
        vector = self.compile(base, target, literal)
        if axis is None or is_label:
            position = level_of(self.inputs.labels[target.dim], index)
            return self.element(vector, position, f"{base.text}_position")
        return Take((axis.dim,), vector, self.inputs.index(index, target.dim, axis))

    def element(self, vector: Expr, position: int, name: str) -> Expr:
        item = Input(np.array(position), (), "index", vector.dim)
        return Take((), vector, self.inputs.add(name, item).name)


def _truth(value: Expr) -> Expr:
    return call("positive", call("abs", value))


def _binary(symbol: str, a: Expr, b: Expr) -> Expr:
    match symbol:
        case ">":
            return call("positive", a - b)
        case "<":
            return call("positive", b - a)
        case ">=" | "<=":
            return 1 - _binary("<" if symbol == ">=" else ">", a, b)
        case "!=":
            return _truth(a - b)
        case "==":
            return 1 - _truth(a - b)
        case "&":
            return _truth(a) * _truth(b)
        case "|":
            return _truth(_truth(a) + _truth(b))
    return call(ARITHMETIC[symbol], a, b)
