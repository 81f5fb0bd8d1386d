"""Runs a study into a folder, and gathers the studies of a sweep."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from harness.agreement.verdict import FAILED
from harness.calibration import showing
from harness.calibration.options import Options
from harness.calibration.result import Calibration
from harness.calibration.series import Series
from harness.calibration.study import JOURNAL, Study
from harness.folders.manifest import CALIBRATION_FILES
from harness.folders.output import Files, Output
from harness.folders.writing import to_csv
from harness.records.run import to_json

PAGE, RECORD, RANKS, *_ = CALIBRATION_FILES


def save(result: Calibration, output: Output, extras: Mapping[str, Files]) -> None:
    record = {
        "format": 1,
        "title": result.title,
        "verdict": result.verdict,
        "exit_status": result.exit_status,
        "explanation": result.explanation,
        "calibrate": asdict(result.options),
        "tests": result.tests.to_dict("records"),
    }
    files = {PAGE: showing.page(result), RECORD: to_json(record), RANKS: to_csv(result.ranks)}
    notice = {"junit.xml": showing.junit(result), "summary.md": showing.markdown(result)}
    result.folder = output.folder
    if result.exit_status == FAILED and output.is_replaceable(RECORD):
        result.folder /= "failed"
        aside = {f"failed/{name}": content for name, content in files.items()}
        output.commit({"failed calibration": aside, "notice": notice})
    else:
        output.commit({**extras, "calibration": files, "failed calibration": {}, "notice": notice})


def calibrate(study: Study, output: Output | None, extras: Mapping[str, Files]) -> Calibration:
    """Fit only if the results can be stored. `extras` go beside them."""
    if output:
        output.check(
            dict.fromkeys([*CALIBRATION_FILES, *(name for x in extras.values() for name in x)])
        )
    study.run(output)
    result = Calibration(study.title, study.series, study.options, study.notes, study.priors)
    if output:
        save(result, output, extras)
    return result


def gather(jobs: Sequence[tuple[str, Path]], errors: Sequence[str], usual: Options) -> Calibration:
    """Put the journals of a sweep together. Jobs with the same label share their simulations."""
    merged: dict[str, Series] = {}
    options, titles, notes, priors = usual, [], [], []
    for label, folder in jobs:
        journal, suffix = json.loads((folder / JOURNAL).read_bytes()), f" ({label})" * bool(label)
        options = Options(**journal["options"])
        titles.append(journal["title"])
        notes += journal["notes"]
        priors += [prior + suffix for prior in journal["priors"]]
        for series in map(Series.of, journal["series"]):
            series.name += suffix
            merged.setdefault(series.name, series).outcomes.update(series.outcomes)
    title = titles[0] if len(set(titles)) == 1 else "a sweep"
    notes, priors = [*dict.fromkeys(notes)], [*dict.fromkeys(priors)]
    return Calibration(title, [*merged.values()], options, notes, priors, errors)
