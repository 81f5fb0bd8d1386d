"""task=predict: writes predictions and effects from a stored run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.files import Source
from harness.data.table import Table
from harness.errors import InputError, suggestion
from harness.folders.attempt import inputs_of
from harness.folders.output import Content, Output
from harness.folders.writing import to_csv, to_long_csv
from harness.prediction import effects, predicting
from harness.prediction.fit import Fit, rebuilt
from harness.prediction.rows import Request, source_of
from harness.report import terminal
from harness.spec.schema import check_keys
from harness.store.run import load
from harness.system.cores import available_cores

_OF_EFFECTS = ("effects", "predictions", "contrasts", "curves")
_OF_ROWS = ("groups", "response", "draws", "sheet", "decimal")
_KEYS = ("data", "backend", "keep", "keep_draws", "average", *_OF_ROWS, *_OF_EFFECTS)


def _kept(source: Source, wanted: Any) -> pd.DataFrame:
    """Return the number of each row, and the columns that are to go beside its predictions."""
    table, columns = Table(source), {}
    for name in map(str, wanted if isinstance(wanted, list) else [wanted]):
        if (header := table.find(name)) is None:
            hint = suggestion(name, table.names)
            raise InputError(f"predict.keep: {source.name} has no column {name!r}.{hint}")
        columns[header] = source.frame.iloc[:, table.names.index(header)].array
    return pd.DataFrame({"row": np.arange(1, len(table) + 1)} | columns)


def _cores(given: Any) -> int:
    if given is not None and (type(given) is not int or given < 1):
        raise InputError(f"cores: expected a whole number from 1, found {given!r}.")
    return min(given or available_cores(), available_cores())


def perform(config: Mapping[str, Any], folder: Path) -> int:
    given = check_keys(config["predict"], _KEYS, "predict")
    asked = {key: given.get(key) for key in _OF_EFFECTS}
    if config["run"] is None or not ("data" in given or any(asked.values())):
        raise InputError(
            "task=predict needs run=FOLDER, the stored run, and either predict.data=FILE, the new"
            " rows, or a request such as 'predict.effects=[x]'."
        )
    settings = {key: given[key] for key in _OF_ROWS if key in given}
    request, cores = Request.of(settings | {"seed": config["seed"]}), _cores(config["cores"])
    if "data" not in given and (request != Request(seed=request.seed) or given.get("keep_draws")):
        raise InputError(f"predict: {', '.join(_OF_ROWS)} and keep_draws are for predict.data.")
    run = load(str(config["run"]))
    fit = Fit.of(run, rebuilt(run), given.get("backend"))
    files: dict[str, dict[str, Content]] = {}
    table = found = None
    with Output(folder, inputs_of(given, None)) as output:
        if any(asked.values()):
            found = effects.table(fit, asked, given.get("average", "both"), "predict")
            files["effects"] = {"effects.csv": to_csv(found)}
        if "data" in given:
            has_draws = bool(given.get("keep_draws"))
            output.check(dict.fromkeys(["predictions.csv", *["predictions.nc"] * has_draws]))
            source = source_of(fit.problem, str(given["data"]), request.sheet)
            kept, files["predictions"] = _kept(source, given.get("keep", [])), {}
            if has_draws:
                write = predicting.drawn(fit, source, request).to_netcdf
                files["predictions"]["predictions.nc"] = partial(write, engine="h5netcdf")
            table = predicting.summarised(fit, source, request, cores)
            taken = {name: f"{name} (data)" for name in kept.columns.intersection(table.columns)}
            whole = pd.concat([kept.rename(columns=taken), table], axis=1)
            files["predictions"]["predictions.csv"] = partial(to_long_csv, whole)
        output.commit(files)
    written = [folder / name for group in files.values() for name in group]
    terminal.show_predictions(table, found, written)
    return fit.exit_status
