"""Resolves the names of a spec, and turns its syntax into the model's expressions."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from harness.errors import suggestion
from harness.model.distributions import EXTENDED, REAL, WRITABLE
from harness.model.expressions import Expr, Take, call, number, total
from harness.spec import choices, hiding, indexing, lags, unwritable, vector_functions
from harness.spec.columns import ARITHMETIC, MATH, Columns
from harness.spec.data_functions import DATA_FUNCTIONS, EXTREMES, branches
from harness.spec.factors import FACTORS
from harness.spec.growing import Growing
from harness.spec.inputs import Axis
from harness.spec.schema import Spec
from harness.spec.shapes import aligned
from harness.spec.syntax import COMPARISONS, MAX_DEPTH, Node, bind


class Elsewhere(NamedTuple):
    """What a term that is tied to the fitted rows adds to the predictor of any other row."""

    mean: Expr
    # Its sd about that mean. Without one, the term leaves a new response unknown.
    sd: Expr | None = None
    # A definition that the mean reads, and that is dear enough to work out just once for a draw.
    shared: str | None = None


class Builder(Growing):
    """Names resolve on demand, so their order is free."""

    def __init__(self, spec: Spec, columns: Columns) -> None:
        super().__init__(spec, columns)
        self.elsewhere: dict[str, Elsewhere] = {}
        # For each parameter and derived quantity, a function that adds it when first named.
        self.makers: dict[str, Callable[[], Expr]] = {}
        self._meanings: dict[str, Expr] = {}
        self._natural_axes: dict[str, Axis | None] = {}
        self._defined: dict[tuple[str | None, ...], Expr] = {}
        self.defined_names: dict[str, Expr] = {}
        self._open: list[str] = []
        self._depth = 0
        self._several = hiding.several(spec, columns)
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
        """Whether the columns alone give its value, which is one number or one for each row."""
        return not (_is_shaped(node) or any(map(self._is_own, self._free_names(node))))

    def _is_own(self, name: Node) -> bool:
        is_defined = name.value in self.spec.define and name.value not in self.columns.formulas
        return is_defined or name.value in self.makers

    def _free_names(self, node: Node) -> Iterator[Node]:
        free = set(node.free_names())
        return (x for x in node.names() if x in free or not self._is_hidden(x.value))

    def _is_hidden(self, name: str) -> bool:
        """Inside mean() and sd(), a column hides one number that is named after it."""
        if name in self._several and name not in self._open:
            return False
        return hiding.is_named_after_a_column(self.spec, self.columns, name)

    def natural_axis(self, node: Node) -> Axis | None:
        """Return the group that an expression runs along, going by its names with no index."""
        if node.kind == "index":
            return self.natural_axis(node.children[0]) if node.children[1].kind == "blank" else None
        if node.is_call("sum", "mean"):
            return None
        if "by" in node.keywords and not node.is_call("lag"):
            return self.inputs.axes.get(self.inputs.extent(node.keywords["by"]))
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

    def own_axis(self, node: Node) -> Axis | None:
        """Return what an expression runs along when it stands alone: a group, or each row."""
        return self.natural_axis(node) or (
            self.inputs.group(lags.ROW) if self._has_rows(node) else None
        )

    def _has_rows(self, node: Node) -> bool:
        if node.kind in ("text", "blank") or node.is_call("sum", "mean"):
            return False
        if self.is_data(node):
            self._require_known(node)
            return self.columns.is_categorical(node) or bool(self.columns.numbers(node).ndim)
        if node.kind == "name" and node.value in self.spec.define:
            with self.entering(node.value, definition := self.spec.define[node.value]):
                return self._has_rows(definition)
        return any(map(self._has_rows, (*node.children, *node.keywords.values())))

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
            return indexing.indexed(self, node, axis, literal)
        if node.kind == "list":
            return indexing.listed(self, node, axis, literal)
        if node.is_binary("@"):
            return indexing.product(self, node, axis, literal)
        if node.is_call(*vector_functions.FUNCTIONS):
            return vector_functions.FUNCTIONS[node.value](self, node, axis, literal)
        if node.kind == "sum":
            return self._sum(node, axis, literal)
        if node.is_unary("-") or node.is_unary("!"):
            value = self.compile(node.children[0], axis, literal)
            return -value if node.value == "-" else 1 - _truth(value)
        if node.is_binary(*ARITHMETIC, *COMPARISONS, "&", "|"):
            a = self.compile(node.children[0], axis, literal)
            b = self.compile(node.children[1], axis, None if node.value == "**" else literal)
            return _binary(node.value, *aligned(self.inputs, [a, b], node))
        if node.is_call(*MATH):
            return call(node.value, self.compile(bind(node, ["x"], [], [])["x"], axis, literal))
        if node.is_call(*EXTREMES):
            parts = [self.compile(part, axis, literal) for part in node.children]
            return choices.extreme(node, aligned(self.inputs, parts, node))
        if node.is_call("ifelse"):
            return self._ifelse(node, axis, literal)
        if node.is_call(*DATA_FUNCTIONS, "cut", *FACTORS):
            raise node.error(f"{node.value}() applies to columns of the data, not to parameters.")
        if node.kind == "call":
            hint = unwritable.hint(node.value, (*MATH, *vector_functions.FUNCTIONS))
            raise node.error(f"unknown function {node.value!r}.{hint}")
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
        is_yes, *parts = aligned(self.inputs, [is_yes, *parts], node)
        return choices.chosen(is_yes, parts[0], parts[1], self.steps, self.inputs.items)

    def _sum(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        """A diagonal takes its size from the matrix that it is added to."""
        terms = {
            x: self._term(x, axis, literal) for x in node.children if not x.is_call("diagonal")
        }
        dim = next((term.dim for term in terms.values() if len(term.dims) > 1), None)
        parts = [
            terms.get(x) or vector_functions.diagonal(self, x, axis, literal, dim)
            for x in node.children
        ]
        return total(aligned(self.inputs, parts, node))

    def _term(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        if node.is_unary("-"):
            return -self.compile(node.children[0], axis, literal)
        return self.compile(node, axis, literal)

    def _require_known(self, node: Node) -> None:
        for name in node.names():
            if not self.columns.knows(name.value):
                spec = self.spec
                known = [*self.makers, *spec.define, *spec.prior]
                known += [*spec.columns, *self.columns.table.names]
                raise name.error(f"unknown name {name.value!r}.{suggestion(name.value, known)}")

    def _data(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        self._require_known(node)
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
            return self.inputs.column(axis.shifted(node), axis, REAL if axis.group else EXTENDED)
        if not np.isfinite(value):
            raise node.error(f"this is {value}, not a finite number.")
        if literal is None and not any(node.names()):
            return number(float(value))
        return self.inputs.scalar(literal or "constant", float(value), not any(node.names()))

    def _name(self, node: Node, axis: Axis | None, literal: str | None) -> Expr:
        if node.value in self.spec.define:
            return self._on_axis(self.definition(node.value, axis, literal), node, axis)
        return self.placed(self.meaning(node.value, node), node, axis)

    def placed(self, expr: Expr, node: Node, axis: Axis | None) -> Expr:
        """Put a value that runs along its own dimensions on an axis. Each row finds its own."""
        own = self.inputs.axes.get(expr.dim or "")
        is_by_row = own and own.group and own.is_each_row
        if own and is_by_row and axis and axis.is_each_row and (axis.dim != own.dim or axis.lags):
            if expr.dims[1:] == (own.dim,):
                raise node.error("a square matrix of parameters cannot be matched to some rows.")
            index = self.inputs.index(axis.shifted(lags.ROW), own.dim, axis)
            return Take((axis.dim, *expr.dims[1:]), expr, index)
        return self._on_axis(expr, node, axis)

    def _on_axis(self, expr: Expr, node: Node, axis: Axis | None) -> Expr:
        if expr.dim in self.inputs.axes and not (axis and expr.dim in (axis.dim, axis.across)):
            raise node.error(
                f"{node.text!r} has a value for each {expr.dim}. "
                f"Write {node.text}[{expr.dim}], or use it with by={expr.dim}."
            )
        return expr

    def definition(self, name: str, axis: Axis | None, literal: str | None = None) -> Expr:
        node = self.spec.define[name]
        own = self.natural_axis(node)
        axis = axis if own is None or (own.is_each_row and axis and axis.is_each_row) else own
        place = (name, axis.dim, *(lag.text for lag in axis.lags)) if axis else (name, None)
        for key in ((name,), place):
            if key in self._defined:
                return self._defined[key]
        with self.entering(name, node):
            expr = self.compile(node, axis, literal)
        is_data_matrix = len(expr.dims) > 1 and getattr(expr, "name", "") in self.inputs.items
        result = expr if is_data_matrix else self.add_definition(name, expr)
        # Inside a branch, its data may have been masked in the other rows.
        if not (expr.dim and any(own is axis for own, _ in self._conditions)):
            self._defined[place if self.inputs.axes.keys() & {*expr.dims} else (name,)] = result
        self.defined_names.setdefault(name, result)
        return result

    def element(self, vector: Expr, position: int, name: str) -> Expr:
        """Return one element of a vector, or one row of a matrix."""
        return Take(vector.dims[1:], vector, self.inputs.position(name, vector.dims[0], position))


def _is_shaped(node: Node) -> bool:
    """Whether it holds a vector or a matrix. The lists in a data function are only settings."""
    if node.kind == "list" or node.is_call(*vector_functions.SHAPING):
        return True
    is_for_any = node.is_call("sum", "mean", "ifelse", *EXTREMES)
    if node.is_call(*DATA_FUNCTIONS, "cut", *FACTORS) and not is_for_any:
        return False
    return any(map(_is_shaped, (*node.children, *node.keywords.values())))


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
