"""Evaluates expressions that involve only the data and the prior numbers."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.cells import TRUTH, are_truth_words, truth_of
from harness.data.table import Labels, Table, label_of
from harness.errors import InputError, listed, suggestion
from harness.model.jets import apply
from harness.spec.schema import Spec
from harness.spec.syntax import MAX_DEPTH, Node, bind

ARITHMETIC = {"*": "multiply", "/": "divide", "**": "power"}
MATH = ("exp", "log", "log1p", "sqrt", "abs", "logistic", "normal_cdf")
_LOGIC: dict[str, Any] = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal, "&": np.logical_and, "|": np.logical_or,
}  # fmt: skip
_ONLY_ON_DATA: dict[str, Any] = {"I": np.asarray, "log2": np.log2, "log10": np.log10}
FACTORS = ("factor", "as.factor", "C", "relevel")
DATA_FUNCTIONS = (*_ONLY_ON_DATA, "mean", "sd", "scale", "cut", *FACTORS)
CONSTANTS = {"Inf": np.inf, "inf": np.inf, "TRUE": 1.0, "FALSE": 0.0, "true": 1.0, "false": 0.0}


class MissingValues(InputError):
    def __init__(self, message: str, where: Array) -> None:
        super().__init__(message)
        self.where = where


class Columns:
    """Values come for every row of the table, with NaN or a code of -1 where one is missing."""

    def __init__(self, spec: Spec, table: Table, kept: Array) -> None:
        self.spec, self.table, self.kept = spec, table, kept
        self.used_numbers: set[str] = set()
        self.formulas = dict(spec.columns)
        # Each expression that the model reads and its rows, by its text and whether as labels.
        self.uses: dict[tuple[str, bool], tuple[Node, Array]] = {}
        # The reference level of each factor that a formula codes by contrasts.
        self.references: dict[str, str] = {}
        # Means and sds stay as they were in the fit when other values are put in for prediction.
        self._statistics: dict[Node, tuple[float, float]] = {}
        self._set: dict[str, Any] = {}
        self._averaged: dict[str, Any] = {}
        self._fitted: Columns | None = None
        self._cache: dict[tuple[str, str], Any] = {}
        self._open: list[str] = []

    def replacing(self, values: Mapping[str, Any], means: Mapping[str, Any]) -> Columns:
        """Return the same columns with some set to values, and some as numbers at their means."""
        changed = copy.copy(self)
        changed._set, changed._averaged = dict(values), dict(means)
        changed._fitted, changed._cache, changed.uses = self, {}, {}
        return changed

    def knows(self, name: str) -> bool:
        known = name in self.formulas or name in self.spec.prior or name in CONSTANTS
        return known or self.table.find(name) is not None

    @contextlib.contextmanager
    def _entering(self, name: Node) -> Iterator[None]:
        if len(self._open) > MAX_DEPTH // 5:
            raise name.error(f"columns are built from one another more than {MAX_DEPTH // 5} deep.")
        self._open.append(name.value)
        try:
            yield
        finally:
            self._open.pop()

    def _is_new(self, name: Node) -> bool:
        """Whether a name means a new column. Inside its own formula it means the file's."""
        if name.value in self._open and self.table.find(name.value) is None:
            cycle = [*self._open[self._open.index(name.value) :], name.value]
            raise name.error(f"these depend on each other: {' -> '.join(cycle)}.")
        return name.value in self.formulas and name.value not in self._open

    def header(self, name: Node) -> str:
        header = self.table.find(name.value)
        if header is None and name.value in self.spec.define:
            raise name.error(f"to use {name.value!r} here, put it under `columns`, not `define`.")
        if header is None:
            known = [*self.table.names, *self.formulas, *self.spec.prior]
            raise name.error(f"unknown name {name.value!r}.{suggestion(name.value, known)}")
        return header

    def _named(self, name: Node, method: str) -> Any:
        """Look a name up as `numbers`, `labels`, `yes_no` or `is_categorical`."""
        if not self._is_new(name):
            return getattr(self.table, method)(self.header(name))
        if (name.value, method) not in self._cache:
            with self._entering(name):
                self._cache[name.value, method] = getattr(self, method)(self.formulas[name.value])
        return self._cache[name.value, method]

    def _is_number(self, name: Node) -> bool:
        is_constant = name.value in CONSTANTS and name.value not in self.table.names
        return name.value in self.spec.prior or is_constant

    def declared(self, name: Node) -> tuple[Any, ...]:
        """Return a column's levels from the spec, whichever case its name is written in."""
        levels = self.spec.levels
        if name.value in levels or name.value in self.formulas or name.kind != "name":
            return levels.get(name.text, ())
        header = self.table.find(name.value)
        return next(
            (x for key, x in levels.items() if header and self.table.find(key) == header), ()
        )

    def is_categorical(self, node: Node) -> bool:
        if node.kind != "name" or self._is_number(node):
            return node.is_call("cut", *FACTORS)
        return bool(self.declared(node) or self._named(node, "is_categorical"))

    def yes_no(self, node: Node) -> tuple[str, str] | None:
        """Return the labels of 0 and of 1, if a value is logical or a column spells no and yes.

        They are the levels of `labels(node)`. A number that happens to be 0 or 1 has none.
        """
        if node.is_call("I") and len(node.children) == 1:
            return ("0", "1") if self.yes_no(node.children[0]) else None
        if node.kind != "name":
            return ("0", "1") if node.is_binary(*_LOGIC) or node.is_unary("!") else None
        if self._is_number(node) or self.declared(node):
            return None
        return self._named(node, "yes_no")  # type: ignore[no-any-return]

    def numbers(self, node: Node) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._numbers(node), dtype=float)

    def _numbers(self, node: Node) -> Any:
        if node.kind == "number":
            return float(node.value)
        if node.kind == "name":
            return self._numbers_of_name(node)
        if node.kind == "sum":
            return sum(self.numbers(term) for term in node.children)
        if node.is_unary("-") or node.is_unary("!"):
            value = self.numbers(node.children[0])
            return -value if node.value == "-" else np.where(np.isnan(value), np.nan, value == 0)
        if node.is_binary("==", "!=") and any(side.kind == "text" for side in node.children):
            same = self._has_label(*sorted(node.children, key=lambda side: side.kind == "text"))
            return same if node.value == "==" else 1 - same
        if node.is_binary(*ARITHMETIC, *_LOGIC):
            a, b = map(self.numbers, node.children)
            if node.value in ARITHMETIC:
                return apply(ARITHMETIC[node.value], a, b)
            return np.where(np.isnan(a) | np.isnan(b), np.nan, _LOGIC[node.value](a, b))
        if node.kind != "call" or self.is_categorical(node):
            raise node.error("expected a number here.")
        if node.value not in (*MATH, *DATA_FUNCTIONS):
            hint = suggestion(node.value, (*MATH, *DATA_FUNCTIONS))
            raise node.error(f"unknown function {node.value!r}.{hint}")
        x = self.numbers(bind(node, ["x"], [], [])["x"])
        if node.value in MATH:
            return apply(node.value, x)
        if node.value in _ONLY_ON_DATA:
            return _ONLY_ON_DATA[node.value](x)
        if node not in self._statistics:
            # As in R, a row that is dropped for a gap in another column still counts.
            seen = np.broadcast_to(x, self.kept.shape)[self.kept | np.isfinite(x)]
            self._statistics[node] = float(np.nanmean(seen)), float(np.nanstd(seen, ddof=1))
        mean, sd = self._statistics[node]
        return {"mean": mean, "sd": sd, "scale": (x - mean) / sd}[node.value]

    def _numbers_of_name(self, name: Node) -> Any:
        if name.value in self._set or name.value in self._averaged:
            value = (self._averaged | self._set)[name.value]
            return np.broadcast_to(np.asarray(value, dtype=float), len(self.table))
        if self._is_number(name):
            self.used_numbers.add(name.value)
            return (CONSTANTS | self.spec.prior)[name.value]
        return self._named(name, "numbers")

    def _has_label(self, column: Node, text: Node) -> Array:
        labels, word = self.labels(column), text.value.strip().casefold()
        if word in TRUTH and (are_truth_words(labels.levels) or set(labels.levels) <= {"0", "1"}):
            matches = [truth_of(level) == TRUTH[word] for level in labels.levels]
            return np.array([*matches, np.nan])[labels.codes]
        code = self._level(labels, text.literal, column, text)
        return np.where(labels.codes < 0, np.nan, labels.codes == code)

    def _label(self, labels: Labels, given: Any, node: Node) -> str:
        """Return the label that a value means. One with a value label may be given by its code."""
        label, headers = label_of(given), list(self.sources(node))
        if label in labels.levels or len(headers) != 1:
            return label
        shown = self.table.value_labels(headers[0]).get(label, label)
        return shown if shown in labels.levels else label

    def _level(self, labels: Labels, given: Any, node: Node, place: Node) -> int:
        return _position(labels.levels, self._label(labels, given, node), place)

    def labels(self, node: Node) -> Labels:
        if node.kind == "name" and not self._is_number(node):
            labels = self._named(node, "labels")
            if declared := self.declared(node):
                labels = self._declared(labels, declared, node)
            if node.value in self._set:
                value = label_of(self._set[node.value])
                if (pair := self.yes_no(node)) and value.casefold() in (*TRUTH, "0", "1"):
                    value = pair[int(truth_of(value))]
                code = self._level(labels, value, node, node)
                return Labels(np.full(len(self.table), code), labels.levels)
            return labels  # type: ignore[no-any-return]
        if node.is_call("cut"):
            return self._cut(node)
        if node.is_call(*FACTORS):
            given = bind(node, ["x"], ["ref" if node.value == "relevel" else "levels"], ["ref"])
            labels = self.labels(given["x"])
            if "levels" in given:
                labels = self._declared(labels, [n.literal for n in _items(given["levels"])], node)
            if "ref" in given:
                first = labels.levels[self._level(labels, given["ref"].literal, node, given["ref"])]
                labels = labels.regrouped(
                    labels.levels, list(dict.fromkeys([first, *labels.levels]))
                )
            return labels
        if node.is_binary(":"):
            a, b = map(self.labels, node.children)
            pairs = np.where((a.codes < 0) | (b.codes < 0), -1, a.codes * len(b.levels) + b.codes)
            seen = np.unique(pairs[pairs >= 0])
            names = [
                f"{a.levels[i]}:{b.levels[j]}" for i, j in (divmod(p, len(b.levels)) for p in seen)
            ]
            return Labels(np.where(pairs < 0, -1, np.searchsorted(seen, pairs)), tuple(names))
        values = np.broadcast_to(self.numbers(node), len(self.table))
        seen = np.unique(values[~np.isnan(values)])
        labels = Labels(
            np.where(np.isnan(values), -1, np.searchsorted(seen, values)),
            tuple(map(label_of, seen)),
        )
        if self._fitted is None:
            return labels
        fitted = self._fitted.labels(node)
        if set(labels.levels) <= set(fitted.levels):
            return labels.regrouped(labels.levels, fitted.levels)
        if self._set.keys() & self.ancestors(node):
            raise node.error(f"the data has no row where this is {listed(labels.levels)}.")
        return fitted

    def _declared(self, labels: Labels, given: Any, node: Node) -> Labels:
        levels = [self._label(labels, level, node) for level in given]
        padded = [x for x in labels.levels if x.isdigit() and x != str(int(x))]
        if padded and not all(isinstance(level, str) for level in given):
            raise node.error(f"the data has the label {padded[0]!r}: put its levels in quotes.")
        if len(set(levels)) < len(levels):
            raise node.error("a level is listed twice.")
        lookup = {level.casefold(): level for level in levels} | {level: level for level in levels}
        matched = [lookup.get(old) or lookup.get(old.casefold()) for old in labels.levels]
        result = labels.regrouped(matched, levels)
        stray = (result.codes < 0) & (labels.codes >= 0) & self.kept
        if stray.any():
            label = labels.levels[labels.codes[stray][0]]
            raise self.table.error(
                node.text, stray, f"{label!r} is not among the levels {listed(levels)}."
            )
        return result

    def _cut(self, node: Node) -> Labels:
        given = bind(node, ["x", "breaks"], ["labels"], ["right"])
        x = np.broadcast_to(self.numbers(given["x"]), len(self.table))
        breaks = np.array([self.numbers(item) for item in _items(given["breaks"])])
        if breaks.ndim != 1 or len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
            raise given["breaks"].error("the breaks must be two or more numbers, in rising order.")
        right = "right" not in given or bool(self.numbers(given["right"]))
        opener, closer = "(]" if right else "[)"
        names = [f"{opener}{a:.15g},{b:.15g}{closer}" for a, b in itertools.pairwise(breaks)]
        if "labels" in given:
            names = [item.literal for item in _items(given["labels"])]
            if len(set(names)) != len(breaks) - 1 or len(names) != len(set(names)):
                raise given["labels"].error(
                    f"{len(breaks)} breaks need {len(breaks) - 1} different labels."
                )
        codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
        outside = ((codes < 0) | (codes >= len(names))) & ~np.isnan(x)
        if (outside & self.kept).any():
            problem = (
                f"{x[outside][0]:g} is outside the breaks of cut(). End them with -Inf and Inf."
            )
            raise self.table.error(given["x"].text, outside & self.kept, problem)
        return Labels(np.where(np.isnan(x) | outside, -1, codes), tuple(names))

    def ancestors(self, node: Node) -> set[str]:
        """Return every name that an expression reads, through new columns too."""
        names = [name.value for name in node.names()]
        for name in names:
            made_from = self.formulas[name].names() if name in self.formulas else ()
            names += {inner.value for inner in made_from} - set(names)
        return set(names)

    def sources(self, node: Node) -> Iterator[str]:
        """Yield the headers of the file's columns that an expression reads."""
        pending, seen = [(name, "") for name in node.names()], set()
        for name, within in pending:
            if name.value in self.formulas and name.value != within:
                if name.value not in seen:
                    seen.add(name.value)
                    pending += [(n, name.value) for n in self.formulas[name.value].names()]
            elif not self._is_number(name) and (header := self.table.find(name.value)):
                yield header

    def complete(
        self, node: Node, rows: Array, as_labels: bool = False, infinite: bool = False
    ) -> Array:
        """Return the chosen rows' numbers or codes, once none is missing or infinite.

        With `infinite`, a value may become infinite on its way from the cells, as log(0) does.
        """
        values = self.labels(node).codes if as_labels else self.numbers(node)
        values = np.broadcast_to(values, len(self.table))
        bad = (values < 0 if as_labels else ~np.isfinite(values)) & rows
        if infinite and bad.any():
            headers = [h for h in self.sources(node) if not self.table.is_categorical(h)]
            bad &= np.isnan(values) | ~np.isfinite(sum(map(self.table.numbers, headers)))
        if not bad.any():
            _, earlier = self.uses.get((node.text, as_labels), (node, rows))
            self.uses[node.text, as_labels] = node, rows | earlier
            return values[rows]
        for header in self.sources(node):
            if (as_labels and node.kind == "name") or self.table.is_categorical(header):
                absent = self.table.labels(header).codes < 0
            else:
                absent = np.isnan(self.table.numbers(header))
            if (where := absent & bad).any():
                problem = "a value is missing. Fill it in, or set the model's `missing` to drop."
                if self.table.source.missing_hint and self.table.is_categorical(header):
                    problem = f"{problem} {self.table.source.missing_hint}"
                raise MissingValues(str(self.table.error(header, where, problem)), where)
        raise self.table.error(
            node.text, bad, f"the value is {values[bad][0]}, not a finite number."
        )


def _items(node: Node) -> tuple[Node, ...]:
    if node.kind != "list":
        raise node.error("expected a list, such as c(1, 2, 3).")
    return node.children


def _position(levels: tuple[str, ...], label: str, node: Node) -> int:
    for fold in (str, str.casefold):
        found = [i for i, level in enumerate(levels) if fold(level) == fold(label)]
        if found:
            return found[0]
    raise node.error(f"the data has no label {label!r} here.{suggestion(label, levels)}")


def level_of(levels: tuple[str, ...], node: Node) -> int:
    return _position(levels, label_of(node.literal), node)
