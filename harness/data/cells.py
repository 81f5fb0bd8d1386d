"""Turns a column of text into numbers: yes/no words, decimal commas and thousands marks."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from harness.arrays import Array

TRUTH = {
    **dict.fromkeys(["yes", "y", "true", "t"], 1.0),
    **dict.fromkeys(["no", "n", "false", "f"], 0.0),
}
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", ".", "-", "?"]
_GAPS = "[ '\u00a0\u202f\u2019]"
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


class AmbiguousNumber(ValueError):
    def __init__(self, message: str, where: Array) -> None:
        super().__init__(message)
        self.where = where


def are_truth_words(labels: Iterable[str]) -> bool:
    words = {label.casefold() for label in labels} - set(MISSING)
    return bool(words & TRUTH.keys()) and words <= {*TRUTH, "0", "1"}


def _pattern(mark: str) -> str:
    thousands = "," if mark == "." else r"\."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{thousands}|{_GAPS})\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"


def _clean(series: pd.Series) -> pd.Series:
    text = series.astype("str").fillna("").str.strip().str.lower()
    return text.str.replace("\u2212", "-")


def _fits(text: pd.Series) -> dict[str, Array]:
    return {mark: text.str.fullmatch(_pattern(mark)).to_numpy(dtype=bool) for mark in ".,"}


def _proven_marks(fits: dict[str, Array]) -> set[str]:
    """Return the decimal marks that some cell can only be read with."""
    return {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}


def file_mark(frame: pd.DataFrame, continental: bool) -> str | None:
    """Return the decimal mark that the table as a whole shows, or None if it leaves doubt."""
    sample = pd.Series(frame.head(1000).to_numpy().ravel())
    proven = _proven_marks(_fits(_clean(sample)))
    if len(proven) == 1:
        return proven.pop()
    return None if proven or continental else ""


def parse(
    series: pd.Series, decimal: str | None, mark_of_file: Callable[[], str | None]
) -> tuple[Array, Array]:
    """Return the numbers, NaN where a cell has none, and a mask of the cells that are text."""
    codes, distinct = pd.factorize(series, use_na_sentinel=False)
    text = _clean(pd.Series(distinct))
    missing = text.isin(MISSING).to_numpy()
    if len(text) <= 100 and are_truth_words(text):
        numbers = text.map(TRUTH | {"0": 0.0, "1": 1.0}).to_numpy(dtype=float, na_value=np.nan)
        return numbers[codes], np.zeros(len(codes), dtype=bool)
    fits = _fits(text)
    marks = {decimal} if decimal else _proven_marks(fits)
    doubtful = text.str.fullmatch(_EITHER).to_numpy(dtype=bool)
    if len(marks) > 1:
        rarer = min((fits[a] & ~fits[b] for a, b in (".,", ",.")), key=lambda m: m[codes].sum())
        raise AmbiguousNumber(
            f"{text[rarer].iloc[0]!r} has another decimal mark than the rest.", rarer[codes]
        )
    if not marks and doubtful.any():
        mark = mark_of_file()
        if mark == "" and not text[doubtful].str.contains(",").any():
            mark = "."
        if not mark:
            raise AmbiguousNumber(
                f"the mark in {text[doubtful].iloc[0]!r} could be for decimals or for thousands. "
                "Set the model's `decimal` to point or comma.",
                doubtful[codes],
            )
        marks = {mark}
    mark = marks.pop() if marks else "."
    digits = text[fits[mark]].str.replace(rf"[^0-9e+\-{mark}]", "", regex=True)
    numbers = np.full(len(text), np.nan)
    numbers[fits[mark]] = digits.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
    return numbers[codes], (~fits[mark] & ~missing)[codes]
