"""The data that a program written by hand can ask for."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import InputError
from harness.spec.columns import Columns
from harness.spec.schema import as_mapping, choice
from harness.spec.syntax import Node


def _as_input(value: Any, place: str) -> Any:
    if isinstance(value, int | float):
        return value
    try:
        array = np.array(value)
        return array if array.dtype.kind in "iuf" else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"{place}: expected a number or a rectangular list of numbers.") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from None
    return {
        name: _as_input(x, f"{path.name}, {name}")
        for name, x in as_mapping(content, str(path)).items()
    }


def table_inputs(columns: Columns, first_index: int) -> dict[str, Any]:
    """Return each complete column: numbers as they are, and labels as a spec's groups code them."""
    table, rows = columns.table, columns.kept
    inputs: dict[str, Any] = {"N": int(rows.sum())}
    for name in filter(lambda n: table.names.count(n) == 1, table.names):
        node = Node("name", name, "data", name, 0, len(name))
        try:
            if columns.declared(node) or table.is_categorical(name):
                labels = columns.labels(node)
                if not columns.declared(node):
                    labels = labels.regrouped(labels.levels, labels.seen(rows))
                values = np.where(labels.codes < 0, np.nan, labels.codes + first_index)[rows]
                inputs[f"N_{name}"] = len(labels.levels)
            else:
                values = table.numbers(name)[rows]
        except InputError:
            if columns.declared(node):
                raise
            continue  # If the program needs it, the error then lists what is on offer.
        if np.isfinite(values).all():
            is_whole = (values == np.round(values)).all() and np.abs(values).max(initial=0) < 2**31
            inputs[name] = values.astype(int) if is_whole else values
    return inputs


def supplied(value: Any, inputs: Mapping[str, Any], place: str) -> Any:
    """Return a number, a list, or an input by name with an optional shift such as `g - 1`."""
    if not isinstance(value, str):
        return _as_input(value, place)
    for suffix, shift in (("+1", 1), ("-1", -1)):
        if value not in inputs and value.replace(" ", "").endswith(suffix):
            return inputs[choice(value.rpartition(suffix[0])[0].strip(), inputs, place)] + shift
    return inputs[choice(value, inputs, place)]
