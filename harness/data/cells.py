"""Turns a column of text into numbers: yes/no words, decimal commas and thousands marks."""

import re
import string
from collections.abc import Callable, Collection, Iterable
from numbers import Real

import numpy as np
import pandas as pd

from harness.arrays import Array

TRUTH = {
    **dict.fromkeys(["yes", "y", "true", "t"], 1.0),
    **dict.fromkeys(["no", "n", "false", "f"], 0.0),
}
# These are missing even among words: a blank, Stata's and SAS's stop, and Excel's error values.
NO_LABEL = {"", ".", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
NO_LABEL |= {"#spill!", "#calc!"}
# No survey offers these as answers. The lettered ones are Stata's and SAS's.
NO_ANSWER = NO_LABEL | {"na", "n/a", "nan", "null", "<na>", "?"}
NO_ANSWER |= {f".{letter}" for letter in string.ascii_lowercase}
MISSING = NO_ANSWER | {"none", "-", "\u2212", "\u2013", "\u2014"}
# A letter alone could stand for anything. Beside one of these it stands for yes or no.
_KIN = {
    **dict.fromkeys("yn", frozenset({"y", "n", "yes", "no"})),
    **dict.fromkeys("tf", frozenset({"t", "f", "true", "false"})),
}
_GAPS = "[ '\u00a0\u202f\u2019]"
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# East Asian keyboards type wide forms of ASCII, and pasted text brings marks that have no width.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x200B: None, 0xFEFF: None}
_ACCOUNTING = r"\([\d.,]+\)|[\d.,]+-"

_SPOILT = (
    rf"{_ACCOUNTING}|"
    r"#.*|[-+(]?[$€£¥][ -]?[\d.,]+\)?|[-+]?[\d.,]+ ?[%$€£¥]"
    r"|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ t].*)?"
)


class AmbiguousNumber(ValueError):
    def __init__(self, message: str, where: Array) -> None:
        super().__init__(message)
        self.where = where


def are_truth_words(labels: Iterable[str]) -> bool:
    """Whether labels spell yes and no. N, F and T do not, nor do 0, 1 and N, or T and None."""
    typed = {label.casefold() for label in labels}
    words = typed - MISSING
    if not words & TRUTH.keys() or not words <= {*TRUTH, "0", "1"}:
        return False
    if len(words) == 1:
        return typed - words <= NO_ANSWER
    letters = words & _KIN.keys()
    return len({_KIN[x] for x in letters}) < 2 and all(len(words & _KIN[x]) > 1 for x in letters)


def truth_of(word: str) -> float:
    return TRUTH.get(word.casefold(), float(word == "1"))


def are_numbers(labels: Collection[str]) -> bool:
    """Whether labels are numeric codes, apart from any that mark a missing value."""
    number = re.compile(f"{_pattern('.')}|{_pattern(',')}")
    words = set(_clean(pd.Series(list(labels))).tolist()) - MISSING
    return bool(words) and all(map(number.fullmatch, words))


def missing_among(labels: Collection[str]) -> set[str]:
    """Return the labels that mark a missing value, which depends on the others."""
    marks = {label for label in labels if label.lower() in MISSING}
    if marks <= {""} or are_truth_words(labels) or are_numbers(labels):
        return marks
    # Beside ranges such as 1-2 and 3+, "None" and "-" are answers.
    if all(re.match(r"[<>=\u2264\u2265 ]*\d", label) for label in {*labels} - marks):
        return {label for label in marks if label.lower() in NO_ANSWER}
    return {label for label in marks if label.lower() in NO_LABEL}


def tidied(label: str) -> str:
    """Return a label without the slips that make no new one: odd spaces, wide letters, a stop."""
    label = " ".join(label.translate(_NARROW).split())
    return (
        label[:-1] if label.endswith(".") and label[-3:-1].isalpha() and len(label) > 2 else label
    )


def advice(cell: str) -> str | None:
    """Return how to mend a cell that is meant as a number, if its form says what it is."""
    if re.fullmatch(_ACCOUNTING, cell):
        return "If it is negative, write it with a minus sign in front."
    if re.fullmatch(r"[+-]?(?:inf|infinity|\u221e)", cell, re.I):
        return "A model cannot use an infinite value."
    return None


def _pattern(mark: str) -> str:
    thousands = "," if mark == "." else r"\."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{thousands}|{_GAPS})\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"


def _clean(series: pd.Series) -> pd.Series:
    text = series.astype("str").fillna("").str.strip().str.lower()
    if not text.str.isascii().all():
        text = text.str.translate(_NARROW).str.strip()
    # Typeset tables write a minus as U+2212 or as an en dash.
    return text.str.replace("\u2212", "-").str.replace("\u2013", "-")


def _fits(text: pd.Series) -> dict[str, Array]:
    return {mark: text.str.fullmatch(_pattern(mark)).to_numpy(dtype=bool) for mark in ".,"}


def _proven_marks(fits: dict[str, Array]) -> set[str]:
    """Return the decimal marks that some cell can only be read with."""
    return {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}


def file_marks(frame: pd.DataFrame) -> set[str]:
    """Return the decimal marks that the table's cells show."""
    return _proven_marks(_fits(_clean(pd.Series(frame.head(1000).to_numpy().ravel()))))


def _likely_mark(has_comma: bool, shown: set[str], continental: bool) -> str | None:
    """Return the decimal mark of a column in which every mark could also be for thousands."""
    if has_comma and shown == {","}:
        return ","
    if has_comma:
        return "." if shown == {"."} and not continental else None
    return "." if shown == {"."} or not (shown or continental) else None


def are_spoilt_numbers(words: pd.Series) -> bool:
    """Whether text looks like amounts with a unit, dates, or a spreadsheet's error codes."""
    return bool(_clean(words).str.fullmatch(_SPOILT).all())


def parse(
    series: pd.Series, decimal: str | None, shown: Callable[[], set[str]], continental: bool
) -> tuple[Array, Array]:
    """Return the numbers, NaN where a cell has none, and a mask of the cells that are text."""
    codes, distinct = pd.factorize(series, use_na_sentinel=False)
    text = _clean(pd.Series(distinct))
    missing = text.isin(MISSING).to_numpy()
    if len(text) <= 100 and are_truth_words(text):
        numbers = text.map(TRUTH | {"0": 0.0, "1": 1.0}).to_numpy(dtype=float, na_value=np.nan)
        return numbers[codes], np.zeros(len(codes), dtype=bool)
    # A spreadsheet's or a DataFrame's true numbers have no decimal mark to be read.
    ready = np.zeros(len(text), dtype=bool)
    if series.dtype == object:
        ready = np.array([isinstance(x, Real) for x in distinct]) & ~missing
        text = text.mask(ready, "0")
    fits = _fits(text)
    marks = {decimal} if decimal else _proven_marks(fits)
    doubtful = text.str.fullmatch(_EITHER).to_numpy(dtype=bool)
    if len(marks) > 1:
        rarer = min((fits[a] & ~fits[b] for a, b in (".,", ",.")), key=lambda m: m[codes].sum())
        raise AmbiguousNumber(
            f"{text[rarer].iloc[0]!r} has another decimal mark than the rest.", rarer[codes]
        )
    if not marks and doubtful.any():
        mark = _likely_mark(bool(text[doubtful].str.contains(",").any()), shown(), continental)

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
    numbers[ready] = np.asarray(distinct[ready], dtype=float)
    return numbers[codes], (~fits[mark] & ~missing)[codes]
