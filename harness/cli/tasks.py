"""Does what one Hydra job asks for."""

from __future__ import annotations

import json
import os
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness import configs, store
from harness.cli import ledger
from harness.errors import HarnessError, InputError
from harness.fitting.job import Job
from harness.report import terminal
from harness.settings import available_cores, read_settings
from harness.spec.schema import choice
from harness.writing import to_csv, write_file

TASKS = ("fit", "export", "report", "count_hmda")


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
    # A model that builds on a shipped one is known by its own file's name.
    if (
        roots
        and (own := roots[0] / "model" / f"{name}.yaml").is_file()
        and "model.name" not in overridden
    ):
        model["name"] = configs.plain(own, ()).get("name", own.stem)
    if "model.data" not in overridden:
        model["data"] = configs.locate(model.get("data"), folders)
    return model, f"{name}.yaml"


def _jobs_at_once() -> int:
    """Return how many of a sweep's jobs share this machine's cores."""
    hydra = HydraConfig.get()
    if hydra.mode != RunMode.MULTIRUN:
        return 1
    jobs, target = len(ledger.plan(Path(hydra.sweep.dir))), hydra.launcher.get("_target_", "")
    if "Joblib" in target:
        return min(jobs, hydra.launcher.n_jobs if hydra.launcher.n_jobs > 0 else available_cores())
    return jobs if "LocalLauncher" in target else 1


def _job(config: dict[str, Any], progress: terminal.Display, swept: dict[str, str]) -> Job:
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
    job = Job(model, origin, settings, progress)
    for key in _overridden():
        if key.startswith("model.prior.") and job.problem:
            job.problem.require_used(key.removeprefix("model.prior."))
    return job


def _fit(job: Job, folder: Path) -> store.Run:
    store.forget(folder)
    run = job.run()
    run.result["shared_cores"] = _jobs_at_once() > 1
    job.progress.step("Writing the results")
    run.save(folder)
    return run


def _finished(job: Job, folder: Path) -> store.Run | None:
    try:
        run = store.load(folder)
    except InputError:
        return None
    has_failed = any(item["status"] == "failed" for item in run.result["backends"].values())
    return run if run.result["fingerprint"] == job.fingerprint() and not has_failed else None


def _in_sweep(config: DictConfig, folder: Path) -> int:
    hydra = HydraConfig.get()
    home, number = Path(hydra.sweep.dir).absolute(), int(hydra.job.num)
    entry: dict[str, Any] = {"folder": os.path.relpath(folder, home)}
    plan = ledger.plan(home)
    label = " ".join(
        [f"[{number + 1}/{len(plan)}]", *(f"{k}={x}" for k, x in plan[number].items())]
    )
    try:
        with terminal.Display(label) as display:
            if (rest := _resolved(config)).pop("task") != "fit":
                raise InputError("only task=fit can be swept.")
            job = _job(_fit_keys(rest), display, plan[number])
            old = _finished(job, folder)
            run = old or _fit(job, folder)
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
        return cast(
            dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        )
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _fit_keys(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in configs.TASK_KEYS}


def perform(given: DictConfig) -> int:
    folder = Path(HydraConfig.get().runtime.output_dir)
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        return _in_sweep(given, folder)
    config = _resolved(given)
    task = choice(config.pop("task"), TASKS, "task")
    if task == "report":
        return _report_again(config["run"])
    if task == "export":
        _export(_fit_keys(config), folder)
    else:
        with terminal.Display() as display:
            run = _fit(_job(_fit_keys(config), display, {}), folder)
        terminal.show_run(run)
        return run.exit_status
    return 0


def _export(config: dict[str, Any], folder: Path) -> None:
    from harness.export import export
    from harness.optimize.stable import stabilised
    from harness.spec.build import build

    model = stabilised(build(*_model(config)).model)
    names = export(model, read_settings(config).backend, folder)
    print(f"Wrote {', '.join(names)} to {folder}")


def _report_again(location: Any) -> int:
    from harness.report.page import run_page

    if location is None:
        raise InputError("task=report needs run=FOLDER, the stored run or sweep.")
    folder = Path(str(location)).expanduser()
    if (folder / ledger.FOLDER / "plan.json").is_file():
        conclude_sweep(folder)
    else:
        write_file(folder / "report.html", run_page(run := store.load(folder)))
        terminal.show_run(run)
    return 0


def conclude_sweep(folder: Path) -> int:
    from harness.report.sweep_page import sweep_page
    from harness.sweep import gather

    sweep = gather(folder, ledger.entries(folder))
    write_file(folder / "sweep.csv", to_csv(sweep.table()))
    write_file(folder / "report.html", sweep_page(sweep))
    write_file(folder / "sweep.json", store.to_json(sweep.record()))
    terminal.show_sweep(sweep)
    return sweep.exit_status
