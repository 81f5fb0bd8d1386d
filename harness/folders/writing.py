"""Writes files whole, and CSV that a spreadsheet cannot mistake for formulas."""

from __future__ import annotations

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


def to_csv(table: pd.DataFrame) -> str:
    """Return CSV in which a spreadsheet takes no text for a formula: such text gains a quote."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    guarded = {
        name: table[name].astype("str").str.replace(re.compile(_FORMULA), "'", regex=True)
        for name in text
    }
    return table.assign(**guarded).to_csv(index=False, lineterminator="\n")
