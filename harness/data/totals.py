"""Finds the rows that sum or average other rows, as spreadsheets and pivot tables add them.

Neither a word nor a sum is enough: Total is also a company and a kind of surgery, and 3 is 1 + 2.
A row is taken for a summary when its figures would hardly match the others' by chance.
"""

import contextlib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Array
from harness.data.table import Table, label_of
from harness.errors import InputError, listed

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
# The most labels that are tried as a margin's, and the most groupings for each.
_MAX_LABELS, _MAX_GROUPINGS = 12, 40


@dataclass(frozen=True, eq=False)
class Summaries:
    where: Array
    # What gave the first of them away.
    evidence: str


def _slack(step: float | Array, total: float | Array, parts: int | Array) -> Array:
    """Each part may have been rounded after the sum was taken. Bare counts must be exact."""
    return step * np.where((step == 1) & (np.abs(total) < 1000), 0.5, 0.5 + np.sqrt(parts))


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
        slack = float(_slack(step, value, len(parts)))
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

    def sums_groups(self, margin: Array, groups: Array, has_word: bool) -> bool:
        """Whether most rows of a margin are the sums of their groups' other rows, beyond chance."""
        parts = np.where(margin | ~np.isfinite(self.values), 0, self.values)
        counts = np.bincount(groups, parts != 0)[groups]
        rows = np.flatnonzero(margin & np.isfinite(self.values) & (counts >= 2))
        if len(rows) < 2:
            return False
        values, counts = self.values[rows], counts[rows]
        step = np.maximum(min(map(self.step, rows[:3])), 1e-7 * np.abs(values))
        slack = _slack(step, values, counts)
        hits = (np.abs(values - np.bincount(groups, parts)[groups[rows]]) <= slack) & (values != 0)
        if 2 * (found := int(hits.sum())) <= len(rows):
            return False
        if not has_word and counts.max() <= 3:
            # Doses of one, two and three times a subject's weight add up by design.
            largest = np.zeros(len(groups))
            np.maximum.at(largest, groups, np.abs(parts))
            part, whole = largest[groups[rows]][hits], np.abs(values[hits])
            if (np.abs(part - np.median(part / whole) * whole) <= step[hits]).all():
                return False
        ways = math.lgamma(len(rows) + 1) - math.lgamma(found + 1)
        ways -= math.lgamma(len(rows) - found + 1)
        log_chance = ways + np.log(np.minimum(2 * slack[hits] / values.std(), 1)).sum()
        # Several labels, groupings and columns are tried.
        return bool(log_chance <= math.log((_NAMED_CHANCE if has_word else _UNNAMED_CHANCE) / 10))


def _figures(table: Table, names: Sequence[str]) -> list[_Figures]:
    found: list[_Figures] = []
    for name in names:
        with contextlib.suppress(InputError):
            values = table.glance(name)
            is_copy = any(np.array_equal(values, x.values, equal_nan=True) for x in found)
            if np.isfinite(values).any() and not is_copy:
                found.append(_Figures(name, values))
    return found


def _all_figures(table: Table, used: Sequence[str]) -> list[_Figures]:
    return _figures(table, list(dict.fromkeys([*used, *table.names]))[:_MAX_COLUMNS])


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


def _named(table: Table, used: Sequence[str], words: dict[int, str]) -> Iterator[tuple[int, str]]:
    if not words:
        return
    columns = _all_figures(table, used)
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
    last = len(table) - 1
    is_alone = [*words.values()].count(words.get(last, "")) == 1 and len(plain) >= _EDGE_ROWS
    if is_alone and re.fullmatch(rf"(?:{_SUMS})\W*", words[last], re.I):
        yield from _outdated(table, columns, plain, words[last])


def _outdated(
    table: Table, columns: list[_Figures], plain: Array, word: str
) -> Iterator[tuple[int, str]]:
    """Find a last row that summed the table before a few rows were added or withheld."""
    last = len(table) - 1
    for x in columns:
        parts = np.nan_to_num(x.values[plain])
        if 0 < _STANDS_OUT * np.abs(parts).max() <= x.values[last]:
            is_near = 0.75 < parts.sum() / x.values[last] < 1.25
            if is_near and 2 * _STANDS_OUT * np.abs(parts).max() <= x.values[last]:
                yield last, f"it says {word!r}, and its {x.name!r} is nearly the sum of the others"
            # It may be the total of a table that was filtered afterwards, or a large company.
            table.notes.append(
                f"Row {table.row_numbers[last]} says {word!r} and its {x.name!r} dwarfs the "
                "others'. It is not their sum, so it counts as an observation."
            )
            return


def _unnamed(table: Table, used: Sequence[str]) -> Iterator[tuple[int, str]]:
    columns = _figures(table, used)
    suspects = set()
    for x in columns:
        values = np.nan_to_num(x.values, posinf=0, neginf=0)
        row = int(np.abs(values).argmax())
        if values[row] and abs(values.sum() / values[row] - 2) < 0.1:
            suspects.add(row)
    if suspects:
        columns = _all_figures(table, used)
    for row in suspects:
        if evidence := _evidence(columns, row, np.delete(np.arange(len(table)), row)):
            yield row, evidence


def _groupings(table: Table, margin: Array) -> Iterator[tuple[list[str], Array]]:
    """Yield the columns, and their groups, that could give each row of a margin its own group."""
    keys = []
    for name, (_, series) in zip(
        table.names[:_MAX_COLUMNS], table.source.frame.items(), strict=False
    ):
        with contextlib.suppress(TypeError):
            codes, distinct = pd.factorize(series, use_na_sentinel=False)
            is_shared = np.bincount(codes, ~margin)[codes[margin]] >= 2
            if len(distinct) > 1 and is_shared.mean() > 0.5:
                keys.append((name, codes))
    choices = (x for size in (1, 2, 3, 4) for x in itertools.combinations(keys, size))
    for chosen in itertools.islice(choices, _MAX_GROUPINGS):
        groups = chosen[0][1]
        for _, codes in chosen[1:]:
            groups = pd.factorize(groups * len(table) + codes)[0]
        if np.bincount(groups[margin]).max() == 1:
            yield [name for name, _ in chosen], groups


def _labels_of(table: Table, rows: Sequence[int]) -> Iterator[tuple[str, Array]]:
    """Yield each label of these rows that is rare enough for a margin, and where it stands."""
    for _, series in itertools.islice(table.source.frame.items(), _MAX_COLUMNS):
        for label in filter(pd.api.types.is_scalar, series.iloc[list(rows)].pipe(_distinct)):
            same = series.isna() if pd.isna(label) else series.isin([label])
            # Each row of a margin sums two others or more, of which a few may be absent.
            if 2 <= same.sum() <= 0.4 * len(table):
                yield label_of(label), same.to_numpy(dtype=bool)


def _distinct(series: pd.Series) -> pd.Series:
    return series[~series.astype("str").duplicated().to_numpy()]


def _margins(table: Table, used: Sequence[str], words: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Find a label whose rows sum the others within groups, as Total does within each year."""
    columns = _figures(table, used)
    values = [np.nan_to_num(x.values, posinf=0, neginf=0) for x in columns]
    # A margin has a word, or else holds a column's largest value and half of its sum.
    largest = [int(np.abs(x).argmax()) for x in values]
    worded = {word: row for row, word in words.items()}
    suspects = [*largest[:_MAX_LABELS], *[*worded.values()][-_MAX_LABELS:]]
    for label, margin in _labels_of(table, suspects):
        has_word = bool(re.search(_WORD, label))
        halved = (
            x
            for x, v in zip(columns, values, strict=True)
            if abs(v @ margin / v.sum() - 0.5) < 0.05
        )
        tried = _all_figures(table, used) if has_word else list(halved)
        for names, groups in _groupings(table, margin) if tried else ():
            sums = (x for x in tried if x.sums_groups(margin, groups, has_word))
            if x := next(sums, None):
                evidence = (
                    f"in the rows that say {label!r}, {x.name!r} is the sum of the others with the "
                    f"same {listed([repr(name) for name in names])}"
                )
                yield from ((row, evidence) for row in np.flatnonzero(margin).tolist())
                break


def find(table: Table, used: Sequence[str]) -> Summaries | None:
    """Return a table's summary rows, if it has any. `used` holds the headers that a model reads."""
    words = _words(table.source.frame)
    with np.errstate(all="ignore"):
        each = _margins(table, used, words), _named(table, used, words), _unnamed(table, used)
        found = dict(reversed([*itertools.chain(*each)]))
    if not found:
        return None
    return Summaries(np.isin(np.arange(len(table)), list(found)), found[min(found)])
