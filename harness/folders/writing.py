"""Writes files whole, and CSV that a spreadsheet cannot mistake for formulas."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import HarnessError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"^(?!-[\d.]+(?:e[+-]?\d+)?$)(?=[=+\-@\t\r'])"


def write_file(path: Path, content: bytes | memoryview | str) -> Path:
    """Write a file whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        return partial.replace(path)
    except OSError as error:
        raise HarnessError(f"{path} could not be written: {error.strerror or error}") from error
    finally:
        if partial.is_file():
            partial.unlink()


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    def guard(cells: pd.Index) -> pd.Index:
        return cells.astype("str").str.replace(re.compile(_FORMULA), "'", regex=True)

    guarded = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]).columns:
        codes, distinct = table[name].factorize(use_na_sentinel=False)
        guarded[name] = guard(pd.Index(distinct)).take(codes).array
    return guarded.set_axis(guard(table.columns), axis=1)


def to_csv(table: pd.DataFrame) -> str:
    """Return CSV in which a spreadsheet takes no text for a formula: such text gains a quote."""
    return _guarded(table).to_csv(index=False, lineterminator="\n")


def to_long_csv(table: pd.DataFrame) -> bytes:
    """Return the same with all text in quotes, many times faster."""
    import pyarrow as pa
    from pyarrow import csv

    sink = io.BytesIO()
    sink.write(to_csv(table.head(0)).encode())
    cells = pa.Table.from_pandas(_guarded(table), preserve_index=False)
    csv.write_csv(cells, sink, csv.WriteOptions(include_header=False))
    return sink.getvalue()
