"""Reads the table that a model's config names, under that config's keys."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data import files, totals
from harness.data.table import Table, label_of
from harness.errors import InputError, listed
from harness.spec.schema import Spec, choice
from harness.spec.syntax import DOT

_MARKS = {"point": ".", "comma": ","}


def decimal_mark(given: str | None, place: str) -> str | None:
    return None if given is None else _MARKS[choice(given, _MARKS, place)]


def read_table(spec: Spec, frame: pd.DataFrame | None) -> Table:
    location, sheet = spec.config.get("data"), spec.config.get("sheet")
    if frame is not None:
        source = files.from_frame(frame)
    elif location is not None:
        source = files.read(str(location), set(spec.mentioned()), sheet and str(sheet), spec.levels)
    elif spec.formula or spec.likelihood:
        raise InputError(f"{spec.origin}: `data` is missing. Give a path, as in model.data=my.csv.")
    else:
        return Table(files.from_frame(pd.DataFrame(), "no data"))
    if source.frame.empty:
        raise InputError(f"{source.name} has no rows of data.")
    decimal = decimal_mark(spec.config.get("decimal"), spec.place("decimal"))
    case = spec.option("letter_case", ("ignore", "keep"))
    table = Table(source, decimal, case)
    policy = spec.option("totals", ("error", "drop", "keep"))
    wanted = {label_of(name).casefold() for name in spec.mentioned()}
    used = [name for name in table.names if name.casefold() in wanted or DOT in wanted]
    # Programs written by hand have not yet said which columns they read.
    summaries = None if policy == "keep" else totals.find(table, used or table.names)
    if summaries is None:
        return table
    numbers = table.row_numbers[summaries.where].tolist()
    rows = f"row{'s' * (len(numbers) > 1)} {listed(numbers)}"
    cells = source.frame.loc[summaries.where, np.isin(table.names, used)].astype("str").fillna("")
    have_blanks = (cells.map(str.strip) == "").any(axis=1).all()
    if policy != "drop" and not (have_blanks and spec.config.get("missing") == "drop"):
        raise InputError(
            f"{source.name}, {rows}: this is a summary of other rows, not an observation "
            f"({f'row {numbers[0]}: ' * (len(numbers) > 1)}{summaries.evidence}). Remove it, or "
            "set the model's `totals` to drop. If it is an observation, set `totals` to keep."
        )
    table = Table(replace(source, frame=source.frame[~summaries.where]), decimal, case)
    table.notes.append(f"Dropped {rows}, for summing up other rows.")
    return table
