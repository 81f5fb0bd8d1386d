"""Does what one Hydra job asks for."""

from __future__ import annotations

import json
import os
import sys
import traceback
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness.cli import keys, ledger, reruns
from harness.configs import limits, loading
from harness.configs.checking import read_settings
from harness.configs.composing import refuse_hidden
from harness.errors import HarnessError, InputError
from harness.fitting.job import Job
from harness.fitting.storing import fit_into
from harness.folders.attempt import attempt, inputs_of
from harness.folders.manifest import HYDRA_FILES
from harness.folders.output import Files, Output
from harness.folders.writing import to_csv, write_file
from harness.records.run import to_json
from harness.report import ci, terminal
from harness.spec.build import Problem, build
from harness.spec.schema import choice
from harness.store.run import Run, load
from harness.system.cores import available_cores
from harness.system.progress import Progress


def _overridden() -> list[str]:
    return [override.lstrip("+").partition("=")[0] for override in HydraConfig.get().overrides.task]


def _model(config: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return the model's config with its paths resolved, and the name of its file."""
    runtime, overridden = HydraConfig.get().runtime, _overridden()
    name = str(runtime.choices.get("model"))
    roots = [
        Path(source.path) for source in runtime.config_sources if source.provider == "command-line"
    ]
    folders = [folder for root in roots for folder in ((root / "model" / name).parent, root)]
    model = dict(config.pop("model"))
    for root in roots:
        refuse_hidden(root / "model" / f"{name}.yaml", f"model/{name}.yaml")
    # A model that builds on a shipped one is known by its own file's name.
    if (
        roots
        and (own := roots[0] / "model" / f"{name}.yaml").is_file()
        and "model.name" not in overridden
    ):
        model["name"] = loading.plain(own, ()).get("name", own.stem)
    if "model.data" not in overridden:
        model["data"] = loading.locate(model.get("data"), folders)
    return model, f"{name}.yaml"


def _jobs_at_once() -> int:
    """Return how many of a sweep's jobs share this machine's cores."""
    hydra = HydraConfig.get()
    if hydra.mode != RunMode.MULTIRUN:
        return 1
    jobs, target = (
        len(ledger.plan(Path(hydra.runtime.cwd, hydra.sweep.dir))),
        hydra.launcher.get("_target_", ""),
    )
    if "Joblib" in target:
        return min(jobs, hydra.launcher.n_jobs if hydra.launcher.n_jobs > 0 else available_cores())
    return jobs if "LocalLauncher" in target else 1


def _job(config: dict[str, Any], output: Output, progress: Progress, swept: dict[str, str]) -> Job:
    model, origin = _model(config)
    settings = read_settings(config)
    check = (
        replace(settings.check, baseline=True, min_contenders=1)
        if "backend" in swept
        else settings.check
    )
    settings = replace(
        settings,
        check=check,
        cores=max(1, min(settings.cores, available_cores() // _jobs_at_once())),
    )
    output.inputs |= inputs_of(model, None)
    job = Job(model, origin, settings, progress)
    if job.problem:
        _require_priors_used(job.problem)
    return job


def _require_priors_used(problem: Problem) -> None:
    for key in _overridden():
        if key.startswith("model.prior."):
            problem.require_used(key.removeprefix("model.prior."))


def _hydra_files(given: DictConfig) -> Mapping[str, Files]:
    """Return what Hydra would have written at the start, over the record of an earlier run."""
    hydra = HydraConfig.get()
    parts = (given, HydraConfig.instance().cfg, hydra.overrides.task)
    files = dict(zip(HYDRA_FILES, map(OmegaConf.to_yaml, parts), strict=True))
    return {} if hydra.output_subdir else {"hydra": files}


def _finished(job: Job, output: Output) -> Run | None:
    try:
        run = load(output.folder)
    except InputError:
        return None
    if run.has_failed or run.result["fingerprint"] != job.fingerprint():
        return None
    # The old verdict was withdrawn when the sweep began, and has turned out to hold.
    verdicts = {"junit.xml": ci.junit(run), "summary.md": ci.markdown(run)}
    missing = {name: x for name, x in verdicts.items() if output.is_replaceable(name)}
    output.commit({"notice": missing})
    return run


def _fit(
    given: DictConfig, folder: Path, progress: Progress, swept: dict[str, str] | None
) -> tuple[Run, bool]:
    """Return the run, and whether it was a sweep's job that was already done."""
    config = _fit_keys(_resolved(given))
    reruns.at_stake.clear()
    with attempt(folder, inputs_of({}, config.get("contenders"))) as output:
        job = _job(config, output, progress, swept or {})
        if swept is not None and (old := _finished(job, output)):
            return old, True
        return fit_into(output, job, _hydra_files(given), shared_cores=_jobs_at_once() > 1), False


def _require_own_folder(home: Path, name: str, number: int) -> None:
    if name != str(number) and any(x.get("folder") == name for x in ledger.entries(home)):
        raise InputError(f"another job has the folder {name}. Mend hydra.sweep.subdir.")


def _in_sweep(config: DictConfig, folder: Path) -> int:
    hydra = HydraConfig.get()
    home, number = Path(hydra.runtime.cwd, hydra.sweep.dir), int(hydra.job.num)
    swept, count = ledger.settings_of(home, hydra), len(ledger.plan(home))
    entry: dict[str, Any] = {"folder": os.path.relpath(folder, home), "settings": swept}
    label = " ".join([f"[{number + 1}/{count}]", *(f"{k}={x}" for k, x in swept.items())])
    try:
        with terminal.Display(label) as display:
            if config.task not in ("fit", "calibrate"):
                raise InputError("only task=fit and task=calibrate can be swept.")
            entry["task"] = config.task
            keys.require_read(config.task, hydra.overrides.task)
            _require_own_folder(home, entry["folder"], number)
            if config.task == "calibrate":
                from harness.cli import calibrate

                whole = _resolved(config)
                job = partial(_job, _fit_keys(whole), progress=display, swept={})
                outcome = calibrate.in_sweep(whole, folder, job, swept, ledger.plan(home))
            else:
                run, old = _fit(config, folder, display, swept)
                entry["folder"] = os.path.relpath(run.folder or folder, home.resolve())
                outcome = f"{terminal.headline(run)}{' (already done)' if old else ''}"
    except Exception as error:
        if not isinstance(error, HarnessError):
            traceback.print_exc()
        entry["error"], outcome = str(error), "failed"
    print(f"{label}: {outcome}", file=sys.stderr)
    write_file(ledger.entry_path(home, number), json.dumps(entry))
    return 0


def _resolved(config: DictConfig) -> dict[str, Any]:
    try:
        with limits.bounded():
            resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        return cast(dict[str, Any], resolved)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _fit_keys(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in ("task", *loading.TASK_KEYS)}


def perform(given: DictConfig) -> int:
    folder = Path(HydraConfig.get().runtime.output_dir)
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        return _in_sweep(given, folder)
    config = _resolved(given)
    task = choice(config.pop("task"), keys.TASKS, "task")
    if task == "report":
        return _report_again(config["run"])
    if task == "predict":
        from harness.cli import predict

        return predict.perform(config, folder)
    if task == "calibrate":
        from harness.cli import calibrate

        job = partial(_job, _fit_keys(config), swept={})
        return calibrate.alone(config, folder, job, _hydra_files(given))
    if task == "export":
        _export(_fit_keys(config), folder, config["run"])
    else:
        with terminal.Display() as display:
            run, _ = _fit(given, folder, display, None)
        terminal.show_run(run)
        return run.exit_status
    return 0


def _export(config: dict[str, Any], folder: Path, run: Any) -> None:
    from harness.optimize.stable import for_sampling
    from harness.store.export import export, stored

    if run is None:
        model, origin = _model(config)
        _require_priors_used(problem := build(model, origin))
        inputs, draws = inputs_of(model, None), None
    elif any(key.startswith(("model", "sd_prior")) for key in _overridden()):
        raise InputError("task=export takes its model from `run`, so leave `model` and priors out.")
    else:
        del config["model"]
        (problem, draws, doubt), inputs = stored(load(str(run))), inputs_of({}, None)
        if doubt:
            print(f"{doubt} Its draws may be wrong.", file=sys.stderr)
    backends = read_settings(config).backend
    names = export(for_sampling(problem.model), backends, folder, inputs, draws)
    print(f"Wrote {', '.join(names)} to {folder}")


def _report_again(location: Any) -> int:
    from harness.report.page import run_page

    if location is None:
        raise InputError("task=report needs run=FOLDER, the stored run or sweep.")
    folder = Path(str(location)).expanduser()
    if (folder / ledger.FOLDER / "plan.json").is_file():
        conclude_sweep(folder)
    else:
        run = load(folder)
        with Output(folder) as output:
            output.commit({"page": {"report.html": run_page(run)}})
        terminal.show_run(run)
    return 0


def conclude_sweep(folder: Path) -> int:
    from harness.records.sweep import gather
    from harness.report.sweep_page import sweep_page

    entries = ledger.entries(folder)
    if any(entry.get("task") == "calibrate" for entry in entries):
        from harness.cli import calibrate

        return calibrate.conclude(folder, entries)
    sweep = gather(folder, entries)
    groups = {
        "sweep": {"sweep.csv": to_csv(sweep.table()), "report.html": sweep_page(sweep)},
        "verdict": {"sweep.json": to_json(sweep.record())},
        "earlier": {},
    }
    with reruns.holding(folder) as output:
        if not any(point.runs for point in sweep.points) and (folder / "sweep.csv").exists():
            print("No job finished, so the earlier table and report stay.", file=sys.stderr)
            groups = {"verdict": groups["verdict"]}
        output.commit(groups)
    # A job whose process was lost has not said which folder is its own.
    if all("folder" in entry for entry in entries):
        reruns.end_sweep(folder, [entry["folder"] for entry in entries])
    terminal.show_sweep(sweep)
    return sweep.exit_status
