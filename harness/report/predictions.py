"""Predictions and effects from a stored run, as tables of text."""

import pandas as pd

from harness.report.tables import TextTable, interval, number

_SHOWN = 10


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else number(value)
    return str(value)


def rows(table: pd.DataFrame) -> TextTable:
    facts, shown = table.attrs, table.head(_SHOWN)
    if "mean" not in table:
        shown = shown[[name for name in table.columns if name.startswith(("mean[", "groups"))]]
    note = f"The first {_SHOWN} of {len(table):,} rows. " * (len(table) > _SHOWN)
    note += f"From {facts['draws']:,} draws by {facts['backend']}."
    cells = [[str(i), *map(_cell, row)] for i, row in enumerate(shown.to_numpy(object), 1)]
    text = [i for i, name in enumerate(shown, 1) if name == "groups"]
    return TextTable(f"Predictions of {facts['response']}", ["row", *shown], cells, note, text)


def effects(table: pd.DataFrame) -> TextTable:
    words = ["label", "kind", "averaged", *["for"] * bool(table["for"].ne("").any())]
    is_curve = table["kind"] == "curve"
    cells = [
        [
            *(row[key] for key in words),
            number(row["mean"], row["sd"]),
            interval(row["q2.5"], row["q97.5"], row["sd"]),
        ]
        for row in table[~is_curve].to_dict("records")
    ]
    note = "The curves are in effects.csv." * bool(is_curve.any())
    columns = ["", "", *words[2:], "mean", "95% interval"]
    return TextTable("Effects on the expected response", columns, cells, note, range(len(words)))
