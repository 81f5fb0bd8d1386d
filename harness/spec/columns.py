"""Evaluates expressions that involve only the data and the prior numbers."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.cells import TRUTH, are_truth_words, truth_of
from harness.data.table import Labels, Table, label_of
from harness.errors import InputError, listed, suggestion
from harness.model.jets import apply
from harness.spec import lags, unwritable
from harness.spec.arguments import State
from harness.spec.data_functions import DATA_FUNCTIONS
from harness.spec.factors import FACTORS, crossed, cut, items_of, position
from harness.spec.syntax import MAX_DEPTH, Node, bind
from harness.spec.vocabulary import CONSTANTS, Vocabulary

ARITHMETIC = {"*": "multiply", "/": "divide", "**": "power"}
MATH = ("exp", "log", "log1p", "sqrt", "abs", "logistic", "normal_cdf", "sin", "cos", "tanh")
_LOGIC: dict[str, Any] = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal, "&": np.logical_and, "|": np.logical_or,
}  # fmt: skip
MEND_GAPS = "Fill it in, or set the model's `missing` to drop."


class MissingValues(InputError):
    def __init__(self, message: str, where: Array) -> None:
        super().__init__(message)
        self.where = where


class Columns:
    """Values come for every row of the table, with NaN or a code of -1 where one is missing."""

    def __init__(
        self, vocabulary: Vocabulary, table: Table, kept: Array, is_training: bool = True
    ) -> None:
        """Only the training table adds to what the vocabulary has learnt."""
        self.vocabulary, self.table, self.kept = vocabulary, table, kept
        self.formulas, self.is_training = vocabulary.formulas, is_training
        # How many times each row counts, in what a formula's default priors are scaled to.
        self.weights = np.ones(len(kept))
        self.used_numbers: set[str] = set()
        # Each expression that the model reads and its rows, by its text and whether as labels.
        self.uses: dict[tuple[str, bool], tuple[Node, Array]] = {}
        # The reference level of each factor that a formula codes by contrasts.
        self.references: dict[str, str] = {}
        self._cache: dict[tuple[str, str], Any] = {}
        self._open: list[str] = []
        # The rows in which some lag finds no value.
        self._before_lags = np.zeros(len(table), dtype=bool)

    def knows(self, name: str) -> bool:
        known = name in self.formulas or name in self.vocabulary.numbers or name in CONSTANTS
        return known or self.table.find(name) is not None

    def _key(self, node: Node) -> str:
        """Inside a new column's formula, the same text may mean something else."""
        return f"{node.text} in {self._open[-1]}" if self._open else node.text

    def _learnt(self, key: str, learn: Callable[[], State]) -> State:
        learnt = self.vocabulary.learnt
        if key not in learnt and self.is_training:
            learnt[key] = {name: np.asarray(value) for name, value in learn().items()}
        return learnt[key]

    def state(self, call: Node) -> State:
        """Return what a call to a data function learnt from the training rows."""
        learn = DATA_FUNCTIONS[call.value].learn
        return self._learnt(self._key(call), lambda: learn(self, call)) if learn else {}

    def _training_levels(self, node: Node, labels: Labels) -> list[str]:
        key = f"levels of {self._key(node)}"
        return list(self._learnt(key, lambda: {"all": np.array(labels.levels)})["all"].tolist())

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
        if header is None and name.value in self.vocabulary.defined:
            raise name.error(f"to use {name.value!r} here, put it under `columns`, not `define`.")
        if header is None:
            known = [*self.table.names, *self.formulas, *self.vocabulary.numbers]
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
        if name.value == "pi":
            # The training table decides, so that a new one cannot change what the name means.
            if self.is_training and not ("pi" in self.formulas or self.table.find("pi")):
                self._learnt("pi", dict)
            is_constant = "pi" in self.vocabulary.learnt
        return name.value in self.vocabulary.numbers or is_constant

    def declared(self, name: Node) -> tuple[Any, ...]:
        """Return a column's levels from the spec, whichever case its name is written in."""
        levels = self.vocabulary.declared_levels
        if name.value in levels or name.value in self.formulas or name.kind != "name":
            return levels.get(name.text, ())
        header = self.table.find(name.value)
        return next(
            (x for key, x in levels.items() if header and self.table.find(key) == header), ()
        )

    def is_categorical(self, node: Node) -> bool:
        if node.is_call("lag"):
            return self.is_categorical(lags.arguments(node)["x"])
        if node.kind != "name" or self._is_number(node):
            return node.is_call("cut", *FACTORS)
        return bool(self.declared(node) or self._named(node, "is_categorical"))

    def has_order(self, node: Node) -> bool:
        """Whether someone chose the order of a factor's levels, or they are numbers."""
        if node.kind == "name":
            return bool(self.declared(node) or self._named(node, "has_order"))
        if node.is_call(*FACTORS) and len(node.children) == 1 and not node.keywords:
            return self.has_order(node.children[0])
        return not node.is_call("relevel")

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
        if node.is_call("lag"):
            return self._lagged(node, self.numbers, np.nan)
        if node.kind != "call" or self.is_categorical(node):
            raise node.error("expected a number here.")
        if node.value in MATH:
            return apply(node.value, self.numbers(bind(node, ["x"], [], [])["x"]))
        if node.value not in DATA_FUNCTIONS:
            if refusal := unwritable.refusal(node.value, "term"):
                raise node.error(refusal)
            hint = unwritable.hint(node.value, (*MATH, *DATA_FUNCTIONS, "cut", *FACTORS))
            raise node.error(f"unknown function {node.value!r}.{hint}")
        if is_basis(node):
            raise node.error(f"{node.value}() has several columns, so it can only be a term.")
        return DATA_FUNCTIONS[node.value].values(self, node, self.state(node))

    def _lagged(self, call: Node, read: Callable[[Node], Array], missing: float) -> Array:
        given, size = lags.arguments(call), len(self.table)

        def order(node: Node) -> Array:
            if not self.is_categorical(node):
                return self.numbers(node)
            return np.where((codes := self.labels(node).codes) < 0, np.nan, codes)

        earlier = lags.earlier_rows(call, size, self.labels, order)
        values = np.where(earlier < 0, missing, np.broadcast_to(read(given["x"]), size)[earlier])
        if "first" in given:
            values = np.where(earlier == -1, read(given["first"]), values)
        self._before_lags |= np.isnan(values) | (values == missing)
        return values

    def _lagged_labels(self, call: Node) -> Labels:
        labels = self.labels(x := lags.arguments(call)["x"])

        def codes(node: Node) -> Array:
            is_own = node.text == x.text
            return labels.codes if is_own else np.array(self._level(labels, node.literal, x, node))

        return Labels(self._lagged(call, codes, -1), labels.levels)

    def basis(self, call: Node) -> Array:
        """Return the matrix of a call to a data function that has several columns."""
        if (key := (self._key(call), "basis")) not in self._cache:
            with np.errstate(all="ignore"):
                self._cache[key] = DATA_FUNCTIONS[call.value].values(self, call, self.state(call))
        return np.asarray(self._cache[key])

    def _numbers_of_name(self, name: Node) -> Any:
        if self._is_number(name):
            self.used_numbers.add(name.value)
            return self.vocabulary.numbers.get(name.value, CONSTANTS.get(name.value))
        return self._named(name, "numbers")

    def _has_label(self, column: Node, text: Node) -> Array:
        labels, word = self.labels(column), text.value.strip().casefold()
        # A misspelt label would silently count as another one. A new group's is no slip.
        grouped = {name for names in self.vocabulary.groupings.values() for name in names}
        known = self._training_levels(column, labels)
        if not (self.is_training or grouped & self.vocabulary.ancestors(column)):
            self.require_levels(column, self.kept, known)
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
        return position(labels.levels, self._label(labels, given, node), place)

    def labels(self, node: Node) -> Labels:
        if node.kind == "name" and not self._is_number(node):
            return self._labels_of_name(node)
        if node.is_call("cut"):
            return cut(self, node)
        if node.is_call("lag"):
            return self._lagged_labels(node)
        if node.is_call(*FACTORS):
            given = bind(node, ["x"], ["ref" if node.value == "relevel" else "levels"], ["ref"])
            labels = self.labels(given["x"])
            if "levels" in given:
                labels = self._declared(
                    labels, [n.literal for n in items_of(given["levels"])], node
                )
            if "ref" in given:
                first = labels.levels[self._level(labels, given["ref"].literal, node, given["ref"])]
                labels = labels.regrouped(
                    labels.levels, list(dict.fromkeys([first, *labels.levels]))
                )
            return labels
        if node.is_binary(":"):
            return self._after_training_levels(node, crossed(*map(self.labels, node.children)))
        return self._labels_of_numbers(node)

    def _labels_of_name(self, name: Node) -> Labels:
        labels: Labels = self._named(name, "labels")
        declared = self.declared(name)
        return self._declared(labels, declared, name) if declared else labels

    def _labels_of_numbers(self, node: Node) -> Labels:
        values = np.broadcast_to(self.numbers(node), len(self.table))
        seen = np.unique(values[~np.isnan(values)])
        codes = np.where(np.isnan(values), -1, np.searchsorted(seen, values))
        return self._after_training_levels(node, Labels(codes, tuple(map(label_of, seen))))

    def _after_training_levels(self, node: Node, labels: Labels) -> Labels:
        levels = dict.fromkeys([*self._training_levels(node, labels), *labels.levels])
        return labels if self.is_training else labels.regrouped(labels.levels, list(levels))

    def _declared(self, labels: Labels, given: Any, node: Node) -> Labels:
        levels = [self._label(labels, level, node) for level in given]
        padded = [x for x in labels.levels if x.isdigit() and x != str(int(x))]
        if padded and not all(isinstance(level, str) for level in given):
            raise node.error(f"the data has the label {padded[0]!r}: put its levels in quotes.")
        if len(set(levels)) < len(levels):
            raise node.error("a level is listed twice.")
        lookup = {level.casefold(): level for level in levels} | {level: level for level in levels}
        matched = [lookup.get(old) or lookup.get(old.casefold()) for old in labels.levels]
        if not self.is_training:
            # Whatever reads the labels decides whether a new one may stand.
            matched = [new or old for new, old in zip(matched, labels.levels, strict=True)]
            return labels.regrouped(matched, list(dict.fromkeys([*levels, *filter(None, matched)])))
        result = labels.regrouped(matched, levels)
        stray = (result.codes < 0) & (labels.codes >= 0) & self.kept
        if stray.any():
            label = labels.levels[labels.codes[stray][0]]
            raise self.table.error(
                node.text, stray, f"{label!r} is not among the levels {listed(levels)}."
            )
        return result

    def sources(self, node: Node) -> Iterator[str]:
        """Yield the headers of the file's columns that an expression reads."""
        for name in self.vocabulary.leaves(node):
            if not self._is_number(name) and (header := self.table.find(name.value)):
                yield header

    def meeting(self, condition: Node | None) -> Array:
        """Mark the rows in use that meet a condition."""
        chosen = self.kept.copy()
        if condition:
            chosen[self.kept] = self.complete(condition, self.kept) != 0
        return chosen

    def require(self, node: Node, rows: Array, valid: Array, rule: str) -> None:
        """Refuse the chosen rows that are not `valid`."""
        if not valid.all():
            where = np.flatnonzero(rows)[~valid]
            value = np.broadcast_to(self.numbers(node), len(rows))[where[0]]
            raise self.table.error(node.text, where, f"{rule}, but is {value:.15g}.")

    def require_levels(self, node: Node, rows: Array, known: Collection[str]) -> None:
        labels, own = self.labels(node), set(known)
        is_new = np.array([*(level not in own for level in labels.levels), False])
        if (stray := is_new[labels.codes] & rows).any():
            label = labels.levels[labels.codes[stray][0]]
            problem = f"no row that was fitted has the level {label!r}.{suggestion(label, known)}"
            raise self.table.error(node.text, stray, problem)

    def complete(
        self, node: Node, rows: Array, as_labels: bool = False, infinite: bool = False
    ) -> Array:
        """Return the chosen rows' numbers (a basis's sums) or codes, once all are finite.

        With `infinite`, a value may become infinite on its way from the cells, as log(0) does.
        """
        if is_basis(node):
            values = self.basis(node).sum(axis=1)
        else:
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
                problem = f"a value is missing. {MEND_GAPS}"
                if self.table.source.missing_hint and self.table.is_categorical(header):
                    problem = f"{problem} {self.table.source.missing_hint}"
                raise MissingValues(str(self.table.error(header, where, problem)), where)
        if (where := bad & self._before_lags).any():
            problem = (
                "lag() finds no earlier value. Give it `first=`, or leave these rows out with"
                " `where=` or by setting the model's `missing` to drop."
            )
            raise MissingValues(str(self.table.error(node.text, where, problem)), where)
        raise self.table.error(
            node.text, bad, f"the value is {values[bad][0]}, not a finite number."
        )


def is_basis(node: Node) -> bool:
    return node.is_call(*DATA_FUNCTIONS) and DATA_FUNCTIONS[node.value].is_basis
