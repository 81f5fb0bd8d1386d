"""Reads a new table's cells as a fitted table's were read.

A few new rows cannot show whether F is female or false, or which label comes first.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.arrays import Array
from harness.data import cells
from harness.data.files import Source
from harness.data.table import Coding, Labels, Table, label_of


class CodedTable(Table):
    """Its columns have their fitted levels, followed by any labels that are new."""

    # False while it holds the fitted rows, as a stored run's table does.
    has_new_rows = False

    def __init__(
        self, source: Source, decimal: str | None, case: str | None, codings: Mapping[str, Coding]
    ) -> None:
        super().__init__(source, decimal, case)
        self._fitted = codings

    def _coding(self, name: str) -> Coding | None:
        own = (x for header, x in self._fitted.items() if self.find(header) == name)
        return self._fitted.get(name) or next(own, None)

    def is_categorical(self, name: str) -> bool:
        coding = self._coding(name)
        return coding.is_categorical if coding else super().is_categorical(name)

    def yes_no(self, name: str) -> tuple[str, str] | None:
        coding = self._coding(name)
        return coding.yes_no if coding else super().yes_no(name)

    def value_labels(self, name: str) -> dict[str, str]:
        coding = self._coding(name)
        return dict(coding.value_labels) if coding else super().value_labels(name)

    def numbers(self, name: str) -> Array:
        if pair := self.yes_no(name):
            labels = self.labels(name)
            values = [pair.index(x) if x in pair else -1 for x in labels.levels]
            numbers = np.array([*values, np.nan])[labels.codes]
            if (stray := numbers < 0).any():
                label = labels.levels[labels.codes[stray][0]]
                raise self.error(name, stray, f"{label!r} is neither {pair[0]!r} nor {pair[1]!r}.")
            return numbers
        codes = {label: float(code) for code, label in self.value_labels(name).items()}
        numbers, is_text = self._parsed(name)
        if codes and is_text.any():
            shown = self._series(name)[is_text].map(label_of).map(codes).to_numpy(dtype=float)
            if not np.isnan(shown).any():
                numbers = numbers.copy()
                numbers[is_text] = shown
                return numbers
        return super().numbers(name)

    def _key(self, label: str, is_truth: bool) -> str | float:
        """Return what all the spellings of a label have in common."""
        with contextlib.suppress(ValueError):
            # A long code would lose digits as a number.
            if abs(number := float(label)) < 1e15:
                return number
        if is_truth and label.casefold() in cells.TRUTH:
            return cells.truth_of(label)
        return label if self.case == "keep" else cells.tidied(label).casefold()

    def labels(self, name: str) -> Labels:
        if name in self._labels or (coding := self._coding(name)) is None:
            return super().labels(name)
        codes, distinct = pd.factorize(self._series(name))
        own = super().value_labels(name)
        typed = [own.get(x, x) for x in map(label_of, distinct)]
        levels = list(coding.levels)
        is_truth = bool(coding.yes_no) or cells.are_truth_words(levels)
        if coding.yes_no:
            levels += [x for x in coding.yes_no if x not in levels]
        keys = [self._key(level, is_truth) for level in levels]
        counts = Counter(keys)
        alike = {key: x for key, x in zip(keys, levels, strict=True) if counts[key] == 1}
        exact = {**coding.value_labels, **{level: level for level in levels}}
        missing = cells.missing_among({*typed, *levels}) - exact.keys()
        meant = [
            None if x in missing else exact.get(x) or alike.setdefault(self._key(x, is_truth), x)
            for x in typed
        ]
        levels = list(dict.fromkeys([*levels, *filter(None, meant)]))
        return self._labels.setdefault(name, Labels(codes, ()).regrouped(meant, levels))
