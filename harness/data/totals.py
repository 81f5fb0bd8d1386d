"""Finds the rows that sum or average other rows, as spreadsheets and pivot tables add them.

Neither a word nor a sum is enough: Total is also a company and a kind of surgery, and 3 is 1 + 2.
A row is taken for a summary when its figures would hardly match the others' by chance.
"""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Array
from harness.data.table import Table
from harness.errors import InputError

_SUMS = "(?:grand |sub-? ?)?(?:totals?|totale|totaal)|sum|summe|suma|somme|(?:ins)?gesamt(?:summe)?"
_MEANS = "overall|mean|average|avg|mittelwert|durchschnitt|moyenne|promedio"
_WORD = rf"(?i)(?:^|\W)(?:{_SUMS})\W*$|^\W*(?:{_SUMS}|{_MEANS}|all)(?:\W|$)"
# Such a word stands in the first columns of a row, or anywhere in the first or last rows.
_LEADING_COLUMNS, _EDGE_ROWS = 3, 5
_MAX_COLUMNS, _MAX_NAMED_ROWS = 30, 1000
# The greatest chance of a coincidence, for a row with such a word and for one without.
_NAMED_CHANCE, _UNNAMED_CHANCE = 0.1, 1e-3
# So many times the largest other value is out of the ordinary.
_STANDS_OUT = 2.5
_PLACES = 10.0 ** np.arange(10)


@dataclass(frozen=True, eq=False)
class Summaries:
    where: Array
    # What gave the first of them away.
    evidence: str


@dataclass(frozen=True, eq=False)
class _Figures:
    name: str
    values: Array

    def step(self, row: int) -> float:
        """Return the place of the last digit that a row is written to, or its neighbours are."""
        shown = np.nan_to_num(self.values[max(row - 5, 0) : row + 6])
        scaled = np.outer(_PLACES, shown)
        exact = (np.abs(scaled - scaled.round()) <= 1e-12 * np.abs(scaled)).all(axis=1)
        last = 1 / _PLACES[exact.argmax()] if exact.any() else 0
        # Stata and some databases keep only seven digits.
        return float(max(last, 1e-7 * abs(self.values[row])))

    def chance(self, row: int, others: Array, word: str) -> tuple[float, str]:
        """Return how likely a row is to match the others' sum or mean by chance, and which."""
        value, parts = self.values[row], self.values[others]
        parts = parts[np.isfinite(parts)]
        if not np.isfinite(value) or np.count_nonzero(parts) < 2:
            return 1, ""
        step = self.step(row)
        # Each part may have been rounded after the sum was taken. Bare counts must be exact.
        slack = step * (0.5 if step == 1 and abs(value) < 1000 else 0.5 + np.sqrt(len(parts)))
        if value and abs(value - parts.sum()) <= slack:
            share = np.abs(parts).max() / abs(value)
            chance = min(2 * slack / max(abs(value), parts.std()), 1)
            if word:
                return chance / (10 if share * _STANDS_OUT <= 1 else 1), "the sum of"
            # In a series that doubles, the last value is the sum of the others by design.
            if np.count_nonzero(parts) >= 3 and not 0.49 < share < 0.51:
                return chance, "the sum of"
        if word and parts.std() and abs(value - parts.mean()) <= step / 2:
            # Ordinary rows crowd around the mean, so a word that promises none needs more proof.
            promised = re.fullmatch(rf"(?:{_MEANS})\W*", word, re.I)
            return min(step / parts.std() * (1 if promised else 30), 1), "the mean of"
        return 1, ""


def _figures(table: Table, names: Sequence[str]) -> list[_Figures]:
    found: list[_Figures] = []
    for name in names:
        with contextlib.suppress(InputError):
            values = table.glance(name)
            is_copy = any(np.array_equal(values, x.values, equal_nan=True) for x in found)
            if np.isfinite(values).any() and not is_copy:
                found.append(_Figures(name, values))
    return found


def _words(frame: pd.DataFrame) -> dict[int, str]:
    """Return the positions of the rows that have a word such as Total, and the cell that has it."""
    found: dict[int, str] = {}
    edges = np.unique(np.r_[:_EDGE_ROWS, -_EDGE_ROWS:0] % len(frame))
    for j, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            rows = np.arange(len(frame)) if j < _LEADING_COLUMNS else edges
            cells = (frame.iloc[:, j] if j < _LEADING_COLUMNS else frame.iloc[rows, j]).astype(
                "str"
            )
            distinct = pd.Series(cells.unique())
            words = distinct[distinct.str.contains(_WORD, na=False)]
            if len(words) and (has_word := cells.isin(words).to_numpy()).sum() <= _MAX_NAMED_ROWS:
                found |= zip(rows[has_word].tolist(), cells[has_word].str.strip(), strict=True)
    return dict(sorted(found.items()))


def _evidence(columns: list[_Figures], row: int, others: Array, word: str = "") -> str | None:
    matches = sorted((*x.chance(row, others, word), x.name) for x in columns)
    # The best k matches could have come from any k of the columns.
    products = np.cumprod([x[0] for x in matches])
    chance = min((p * math.comb(len(matches), k) for k, p in enumerate(products, 1)), default=1)
    if chance > (_NAMED_CHANCE if word else _UNNAMED_CHANCE):
        return None
    _, relation, name = matches[0]
    return f"its {name!r} is {relation} {len(others):,} other rows"


def _named(table: Table, used: Sequence[str]) -> Iterator[tuple[int, str]]:
    if not (words := _words(table.source.frame)):
        return
    columns = _figures(table, list(dict.fromkeys([*used, *table.names]))[:_MAX_COLUMNS])
    fences = [-1, *words, len(table)]
    plain = np.setdiff1d(np.arange(len(table)), fences)
    kinds: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for before, row, after in zip(fences, fences[1:], fences[2:], strict=False):
        kinds[re.findall(_WORD, words[row].lower())[0].strip()].append((before, row, after))
    # A word on many rows is a label like any other, unless most of them are summaries.
    for rows in kinds.values():
        found: dict[int, str] = {}
        for tried, (before, row, after) in enumerate(rows):
            if tried > 2 * len(found) + _EDGE_ROWS:
                break
            scopes = [np.arange(before + 1, row), np.arange(row + 1, after)]
            scopes += [plain] * (min(row, len(table) - 1 - row) < _EDGE_ROWS or len(rows) == 1)
            tries = (_evidence(columns, row, scope, words[row]) for scope in scopes)
            if evidence := next(filter(None, tries), None):
                found[row] = f"it says {words[row]!r}, and {evidence}"
        if 2 * len(found) > len(rows):
            yield from found.items()
    # The total of a table that was filtered afterwards matches nothing, but dwarfs every row.
    last = len(table) - 1
    is_alone = [*words.values()].count(words.get(last, "")) == 1 and len(plain) >= _EDGE_ROWS
    if is_alone and re.fullmatch(rf"(?:{_SUMS})\W*", words[last], re.I):
        for x in columns:
            if 0 < _STANDS_OUT * np.abs(np.nan_to_num(x.values[plain])).max() <= x.values[last]:
                yield last, f"it says {words[last]!r}, and its {x.name!r} dwarfs the others'"


def _unnamed(table: Table, used: Sequence[str]) -> Iterator[tuple[int, str]]:
    columns = _figures(table, used)
    suspects = set()
    for x in columns:
        values = np.nan_to_num(x.values, posinf=0, neginf=0)
        row = int(np.abs(values).argmax())
        if values[row] and abs(values.sum() / values[row] - 2) < 0.1:
            suspects.add(row)
    if suspects:
        columns = _figures(table, list(dict.fromkeys([*used, *table.names]))[:_MAX_COLUMNS])
    for row in suspects:
        if evidence := _evidence(columns, row, np.delete(np.arange(len(table)), row)):
            yield row, evidence


def find(table: Table, used: Sequence[str]) -> Summaries | None:
    """Return a table's summary rows, if it has any. `used` holds the headers that a model reads."""
    with np.errstate(all="ignore"):
        found = dict(reversed([*_named(table, used), *_unnamed(table, used)]))
    if not found:
        return None
    return Summaries(np.isin(np.arange(len(table)), list(found)), found[min(found)])
