"""task=calibrate: alone, as a job of a sweep, and at the end of one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness.calibration import showing, storing
from harness.calibration.options import Options, defaults
from harness.calibration.result import Calibration
from harness.calibration.study import Study
from harness.cli import reruns
from harness.errors import InputError, listed
from harness.fitting.job import Job
from harness.folders.attempt import attempt, inputs_of
from harness.folders.notices import of_failure
from harness.folders.output import Files, Output
from harness.report import terminal
from harness.spec.schema import as_mapping

PART = "calibrate.part"
# One verdict covers a whole sweep.
_FOR_ALL_JOBS = ("task", "calibrate.false_alarm", "calibrate.max_lost")


def _options(config: Mapping[str, Any]) -> Options:
    given = as_mapping(config["calibrate"], "calibrate")
    return Options.of({key: value for key, value in given.items() if key != "part"})


def _show(result: Calibration) -> int:
    lines = [*result.explanation, f"Results: {result.folder}/{storing.PAGE}"]
    table = showing.overview(result)
    terminal.show_verdict(result.title, table, result.verdict, result.exit_status, lines)
    return result.exit_status


def alone(
    config: Mapping[str, Any],
    folder: Path,
    job: Callable[[Output, terminal.Display], Job],
    extras: Mapping[str, Files],
) -> int:
    options = _options(config)
    if config["calibrate"].get("part") is not None:
        raise InputError(f"{PART} shares the simulations among a sweep's jobs. Add -m.")
    reruns.at_stake.clear()
    inputs = inputs_of({}, config.get("contenders"))
    with attempt(folder, inputs) as output, terminal.Display() as display:
        result = storing.calibrate(Study(job(output, display), options), output, extras)
    return _show(result)


def in_sweep(
    config: Mapping[str, Any],
    folder: Path,
    job: Callable[[Output], Job],
    swept: Mapping[str, str],
    plan: list[dict[str, str]],
) -> str:
    """Fit this job's part of the simulations, and say how that went."""
    for key in swept.keys() & _FOR_ALL_JOBS:
        raise InputError(f"{key} cannot be swept in a calibration, which has one verdict.")
    options, parts = _options(config), sorted({each.get(PART, "") for each in plan})
    numbers = range(parts.index(swept.get(PART, "")), options.simulations, len(parts))
    with attempt(folder, inputs_of({}, config.get("contenders"))) as output:
        done = Study(job(output), options).run(output, numbers)
        # The verdict is the sweep's, so none may stay here.
        output.remove(of_failure(""))
    return f"{len(numbers):,} simulations" + f" ({done:,} already done)" * bool(done)


def conclude(folder: Path, entries: list[dict[str, Any]]) -> int:
    def label(entry: Mapping[str, Any], *without: str) -> str:
        return ", ".join(f"{k}={x}" for k, x in entry["settings"].items() if k not in without)

    done = [entry for entry in entries if "error" not in entry]
    # Two jobs' lists of backends may overlap, and each would then have its own ranks.
    is_listed = any(x["settings"].get("backend", "").startswith(("[", "all")) for x in done)
    shared = (PART,) if is_listed else (PART, "backend")
    jobs = [(label(entry, *shared), folder / entry["folder"]) for entry in done]
    failed: dict[str, list[str]] = {}
    for entry in (entry for entry in entries if "error" in entry):
        failed.setdefault(entry["error"], []).append(label(entry) or "The job")
    errors = [f"{listed(labels)} failed: {error}" for error, labels in failed.items()]
    result = storing.gather(jobs, errors, Options.of(defaults()))
    with reruns.holding(folder) as output:
        storing.save(result, output, {})
    reruns.end_sweep(folder, [])
    return _show(result)
