"""Stores a run in an output folder, and decides what becomes of the run that was there."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from functools import partial

from harness.errors import HarnessError, explain
from harness.folders.attempt import withdraw
from harness.folders.output import Content, Files, Occupied, Output, as_bytes
from harness.folders.writing import to_csv
from harness.records.run import RESULT, RunRecord, to_json
from harness.report import documents

# The subfolder for a failed rerun, which may not take the place of earlier draws.
FAILED = "failed"
FOR_CI = ("junit.xml", "summary.md")
ALWAYS = ("summary.csv", "analysis.json", "report.html", RESULT, *FOR_CI)


def _contents(run: RunRecord, pages: Mapping[str, str]) -> dict[str, Content]:
    tables = {"summary.csv": to_csv(run.summary), "analysis.json": json.dumps(run.analysis)}
    files = {**run.files, **{name: as_bytes(text) for name, text in {**tables, **pages}.items()}}
    sizes = {name: len(content) for name, content in files.items()}

    def draws(name: str) -> memoryview:
        # HDF5 does not survive a full disk, so it writes to memory.
        content = run.tree(name).to_netcdf(engine="h5netcdf")
        sizes[f"{name}.nc"] = len(content)
        return content

    return {
        **files,
        **{f"{name}.nc": partial(draws, name) for name in run.fitted},
        RESULT: lambda: to_json({**run.result, "files": sizes}),
    }


def _store_beside(run: RunRecord, output: Output, pages: Mapping[str, str]) -> None:
    files = {f"{FAILED}/{name}": content for name, content in _contents(run, pages).items()}
    withdraw(output, " ".join([*run.result["explanation"], f"See {FAILED}/."]))
    output.commit({FAILED: files})
    run.folder = output.folder / FAILED


def save(run: RunRecord, output: Output, extras: Mapping[str, Files] | None = None) -> None:
    for name in run.fitted:
        run.posterior(name)
    try:
        pages = documents(run)
    except Exception as error:  # The draws took far longer, and must not go down with it.
        _store_beside(run, output, {})
        raise HarnessError(
            f"The report could not be made: {explain(error)}. The draws are in {run.folder}."
        ) from error
    has_draws = any(
        name.endswith(".nc") and (output.folder / name).exists()
        for name in output.manifest.get("run", ())
    )
    if run.has_failed and has_draws:
        _store_beside(run, output, pages)
    else:
        output.commit({**(extras or {}), "notice": {}, FAILED: {}, "run": _contents(run, pages)})
        run.folder = output.folder


def save_fresh(run: RunRecord, output: Output, extras: Mapping[str, Files]) -> None:
    """Store a run that has no other home, even if a file has come in its way during the fit."""
    try:
        save(run, output, extras)
    except Occupied as error:
        with Output(tempfile.mkdtemp(prefix="new-", dir=output.folder)) as spare:
            save(run, spare, extras)
        raise Occupied(f"{error} The new run is in {run.folder}.") from None
