"""A table whose columns are read on demand, as numbers or as labels."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.arrays import Array
from harness.data import cells
from harness.data.files import VALUE_LABELS, Source
from harness.errors import InputError, listed


@dataclass(frozen=True, eq=False)
class Labels:
    """A categorical column. A code of -1 marks a missing value."""

    codes: Array
    levels: tuple[str, ...]

    def regrouped(self, new_of_old: Sequence[str | None], levels: Sequence[str]) -> Labels:
        position: dict[str | None, int] = {level: i for i, level in enumerate(levels)}
        lookup = np.array([*(position.get(new, -1) for new in new_of_old), -1])
        return Labels(lookup[self.codes], tuple(levels))

    def seen(self, rows: Array) -> tuple[str, ...]:
        return tuple(self.levels[code] for code in np.unique(self.codes[rows]) if code >= 0)


@dataclass(frozen=True)
class Coding:
    """How a column was read."""

    is_categorical: bool
    # Empty unless it was read as labels.
    levels: tuple[str, ...]
    yes_no: tuple[str, str] | None
    value_labels: Mapping[str, str]


def label_of(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())


def _natural_order(labels: set[str]) -> list[str]:
    try:
        if all(math.isfinite(float(label)) for label in labels):
            return sorted(labels, key=lambda label: (float(label), label))
    except ValueError:
        pass
    return sorted(labels, key=lambda label: (label.casefold(), label))


class Table:
    def __init__(self, source: Source, decimal: str | None = None, case: str | None = None) -> None:
        self.source, self.decimal, self.case = source, decimal, case
        self.names = [label_of(name) for name in source.frame.columns]
        self.row_numbers = source.frame.index.to_numpy()
        self.notes: list[str] = []
        self._numbers: dict[str, tuple[Array, Array]] = {}
        self._labels: dict[str, Labels] = {}
        self._used: set[str] = set()

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> str | None:
        """Return the header that a name means: itself, or else its one match in any case."""
        name = label_of(name)
        found = [n for n in self.names if n == name]
        found = found or [n for n in self.names if n.casefold() == name.casefold()]
        if len(found) > 1:
            raise InputError(f"{self.source.name} has {len(found)} columns named {name!r}.")
        return found[0] if found else None

    def error(self, name: str, where: Array, problem: str) -> InputError:
        rows = self.row_numbers[where].tolist()
        noun = "rows" if len(rows) > 1 else "row"
        return InputError(f"{self.source.name}, column {name!r}, {noun} {listed(rows)}: {problem}")

    def _series(self, name: str) -> pd.Series:
        if doubt := self.source.doubts.get(name):
            raise InputError(f"{self.source.name}, column {name!r}: {doubt}")
        series = self.source.frame.iloc[:, self.names.index(name)]
        if series.dtype == object and not series.map(pd.api.types.is_hashable).all():
            raise InputError(f"{self.source.name}, column {name!r}: a cell holds several values.")
        return series

    def glance(self, name: str) -> Array:
        """Return the numbers that a column has, without counting it as used."""
        return self._parse(name)[0]

    def _parsed(self, name: str) -> tuple[Array, Array]:
        self._used.add(name)
        return self._parse(name)

    def _parse(self, name: str) -> tuple[Array, Array]:
        """Return a column's numbers, with NaN where there is none, and where it holds text."""
        if name not in self._numbers:
            series = self._series(name)
            if pd.api.types.is_numeric_dtype(series.dtype):
                numbers = series.to_numpy(dtype=float, na_value=np.nan)
                self._numbers[name] = numbers, np.zeros(len(self), dtype=bool)
            else:
                try:
                    self._numbers[name] = cells.parse(
                        series, self.decimal, lambda: self._marks, self.source.continental
                    )
                except cells.AmbiguousNumber as doubt:
                    raise self.error(name, doubt.where, str(doubt)) from None
        return self._numbers[name]

    @cached_property
    def _marks(self) -> set[str]:
        return cells.file_marks(self.source.frame)

    def is_categorical(self, name: str) -> bool:
        """Whether a column holds labels. One of mostly numbers does not: its text is a slip."""
        numbers, is_text = self._parsed(name)
        if isinstance(self._series(name).dtype, pd.CategoricalDtype):
            return not cells.are_truth_words(self.labels(name).levels)
        if not is_text.any():
            return False
        words = self._series(name)[is_text].drop_duplicates()
        if words.dtype.kind in "mM" or cells.are_spoilt_numbers(words):
            return False
        # Counts such as 0, 1, 2, 3+ are labels; a measurement with one typing slip is not.
        are_ranges = words.astype("str").str.contains(r"\d").all() and is_text.sum() >= 3 * len(
            words
        )
        return bool(
            (are_ranges and len(np.unique(numbers)) <= 10)
            or is_text.sum() >= np.isfinite(numbers).sum()
        )

    def is_ordered(self, name: str) -> bool:
        """Whether the table itself says that a column's labels have an order."""
        return bool(getattr(self._series(name).dtype, "ordered", False))

    def has_order(self, name: str) -> bool:
        """Whether a column is ordered, or its labels are rising numbers."""
        if self.is_ordered(name) or not self.is_categorical(name):
            return True
        return pd.to_numeric(pd.Series(self.labels(name).levels), "coerce").is_monotonic_increasing

    def yes_no(self, name: str) -> tuple[str, str] | None:
        """Return the labels of no and of yes, if a column is logical or spells the two."""
        dtype = self._series(name).dtype
        if pd.api.types.is_numeric_dtype(dtype) and not pd.api.types.is_bool_dtype(dtype):
            return None
        numbers, is_text = self._parsed(name)
        if is_text.any() or not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
            return None
        levels = self.labels(name).levels
        if not cells.are_truth_words(levels):
            return None
        labels = {cells.truth_of(level): level for level in levels}
        return labels.get(0, "no"), labels.get(1, "yes")

    def numbers(self, name: str) -> Array:
        numbers, is_text = self._parsed(name)
        if is_text.any():
            example = label_of(self._series(name)[is_text].iloc[0])
            advice = cells.advice(example) or (
                f'If the column holds labels, compare it ({name} == "{example}") or, among the '
                f"terms of a formula, write factor({name})."
            )
            raise self.error(name, is_text, f"{example!r} is not a number. {advice}")
        return numbers

    def value_labels(self, name: str) -> dict[str, str]:
        """Return the labels of a numeric column's codes, each made to name one code only."""
        given = self.source.value_labels.get(name, {})
        if not given or not pd.api.types.is_numeric_dtype(self._series(name).dtype):
            return {}
        labels = {code: label_of(label) or code for code, label in given.items()}
        bare = [x for x in map(label_of, np.unique(self.glance(name))) if x not in labels]
        counts = Counter(label.casefold() for label in [*labels.values(), *bare])
        return {
            code: label if counts[label.casefold()] == 1 else f"{label} ({code})"
            for code, label in labels.items()
        }

    def labels(self, name: str) -> Labels:
        self._used.add(name)
        if name not in self._labels and (shown := self.value_labels(name)):
            codes, distinct = pd.factorize(self._series(name), sort=True)
            names = tuple(shown.get(code, code) for code in map(label_of, distinct))
            self._labels[name] = Labels(codes, names)
        if name not in self._labels:
            series = self._series(name)
            codes, distinct = pd.factorize(series)
            typed = [label_of(value) for value in distinct]
            counts = np.bincount(codes + 1)[1:]
            spelling = self._spellings(name, typed, counts)
            merged = [spelling.get(label) for label in typed]
            levels = _natural_order(set(spelling.values()))
            if isinstance(series.dtype, pd.CategoricalDtype):
                declared = [spelling.get(label_of(c)) for c in series.dtype.categories]
                levels = [level for level in dict.fromkeys(declared) if level is not None]
            self._labels[name] = Labels(codes, ()).regrouped(merged, levels)
            if "NA" in levels and not cells.are_truth_words(levels):
                self.notes.append(f"Column {name!r}: NA counts as a label, not as missing.")
        return self._labels[name]

    def _spellings(self, name: str, typed: list[str], counts: Array) -> dict[str, str]:
        """Map each label to its most usual spelling, where only letter case or a slip differs."""
        kin: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        missing, is_truth = cells.missing_among(typed), cells.are_truth_words(typed)
        for label, count in zip(typed, counts, strict=True):
            if label in missing:
                continue
            key = label if self.case == "keep" else cells.tidied(label).casefold()
            kin[str(cells.truth_of(label)) if is_truth else key][label] += count
        mixed = [sorted(forms) for forms in kin.values() if len(forms) > 1 and not is_truth]
        cased = [sorted(set(map(cells.tidied, forms))) for forms in mixed]
        for forms in (x for x in cased if len(x) > 1 and self.case is None):
            odd = [f for f in forms if f not in (f.upper(), f.lower(), f.title(), f.capitalize())]
            # Genotypes (AA, Aa) and generated ids (xYz, XyZ) differ by case on purpose.
            if len(odd) > 1 or len(set(filter(str.isalpha, forms[0].casefold()))) < 2:
                raise InputError(
                    f"{self.source.name}, column {name!r}: {forms[0]!r} and {forms[1]!r} differ "
                    "only in letter case. Set the model's `letter_case` to ignore if they are "
                    "one label, or to keep if they are two."
                )
        if mixed:
            self.notes.append(
                f"Column {name!r}: labels that differ only in case or typing count as one "
                f"({listed([' = '.join(forms) for forms in mixed], 3)})."
            )
        return {
            label: min(forms, key=lambda form: (-forms[form], form))
            for forms in kin.values()
            for label in forms
        }

    def codings(self) -> dict[str, Coding]:
        """Return how each column in use was read."""
        found = {}
        for name in filter(self._used.__contains__, self.names):
            is_parsed = name in self._numbers
            pair = self.yes_no(name) if is_parsed else None
            found[name] = Coding(
                self.is_categorical(name) if is_parsed else True,
                self._labels[name].levels if name in self._labels else (),
                pair,
                self.value_labels(name),
            )
        return found

    def used(self) -> pd.DataFrame:
        """Return the columns that were read, cleaned, in a form that reads back the same."""
        columns: dict[str, object] = {}
        for name in filter(self._used.__contains__, self.names):
            series = self._series(name)
            declared = isinstance(series.dtype, pd.CategoricalDtype)
            if pd.api.types.is_numeric_dtype(series.dtype):
                columns[name] = series.array
            elif name not in self._labels and not declared and not self._numbers[name][1].any():
                columns[name] = self._numbers[name][0]
            else:
                labels = self.labels(name)
                column = pd.Categorical.from_codes(
                    labels.codes, pd.Index(labels.levels), self.is_ordered(name)
                )
                columns[name] = column if declared else column.astype("str")
        frame = pd.DataFrame(columns)
        if labelled := {name: x for name in columns if (x := self.value_labels(name))}:
            frame.attrs[VALUE_LABELS] = labelled
        return frame
