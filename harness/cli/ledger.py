"""The record of a sweep's jobs. Hydra drops return values, so each job writes its own entry."""

import contextlib
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness.cli import interruption, keys, reruns
from harness.errors import HarnessError, InputError
from harness.folders.attempt import inputs_of

FOLDER = reruns.LEDGER
# The folders of the sweeps that this process has started.
sweeps: list[Path] = []


def _as_typed(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=False)


def _planned(config: DictConfig) -> list[list[str]]:
    """Return the jobs' overrides. Under shuffle(), Hydra runs them in another order."""
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.override_parser.overrides_parser import OverridesParser

    preset = [f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()]
    # The loader knows the options that glob() stands for.
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    overrides = parser.parse_overrides([*preset, *_as_typed(config.hydra.overrides.task)])
    jobs = [list(job) for batch in BasicSweeper.split_arguments(overrides, None) for job in batch]
    if not jobs:
        raise InputError("The sweep has no jobs: a glob() matches nothing, or a range() is empty.")
    return jobs


class SweepStart(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.sweep.dir).absolute()
        # A config that cannot be resolved is each job's to report.
        with contextlib.suppress(OmegaConfBaseException, ValueError):
            named = OmegaConf.to_container(config.contenders, resolve=True)
            reruns.contenders.update(inputs_of({}, named))
        try:
            keys.require_mode(True, config.hydra.overrides.hydra)
            jobs = _planned(config)
            reruns.note_contenders([override for job in jobs for override in job])
            reruns.begin_sweep(folder, config.get("task"))
        except (HarnessError, HydraException) as error:
            print(error, file=sys.stderr)
            # Hydra would make a warning of any Exception, and carry on.
            sys.exit(1)
        if "Joblib" in config.hydra.launcher.get("_target_", ""):
            interruption.prepare_for_joblib()
        sweeps.append(folder)
        shutil.rmtree(folder / FOLDER, ignore_errors=True)
        (folder / FOLDER).mkdir(parents=True)
        (folder / FOLDER / "plan.json").write_text(json.dumps(jobs))


def _settings(overrides: list[str]) -> dict[str, str]:
    pairs = (override.lstrip("+").partition("=") for override in overrides)
    return {key: value[1:-1] if value[:1] in ("'", '"') else value for key, _, value in pairs}


def plan(folder: Path) -> list[dict[str, str]]:
    """Return, for each job, its values of the keys that are swept."""
    jobs = [
        _settings(overrides)
        for overrides in json.loads((folder / FOLDER / "plan.json").read_bytes())
    ]
    swept = [key for key in jobs[0] if len({job.get(key) for job in jobs}) > 1]
    return [{key: job.get(key, "") for key in swept} for job in jobs]


def settings_of(folder: Path, hydra: Any) -> dict[str, str]:
    """Return the running job's own values of the keys that are swept."""
    own = _settings(_as_typed(hydra.overrides.task))
    return {key: own[key] for key in plan(folder)[0]}


def entry_path(folder: Path, number: int) -> Path:
    return folder / FOLDER / f"{number}.json"


def has_entries(folder: Path) -> bool:
    return any((folder / FOLDER).glob("[0-9]*.json"))


def entries(folder: Path) -> list[dict[str, Any]]:
    """Return each job's settings, with its folder or its error."""
    missing: dict[str, Any] = {"error": "the job never finished: its process was lost."}
    unclaimed = plan(folder)
    paths = [entry_path(folder, number) for number in range(len(unclaimed))]
    outcomes = [json.loads(path.read_bytes()) if path.is_file() else missing for path in paths]
    for outcome in filter(lambda outcome: "settings" in outcome, outcomes):
        unclaimed.remove(outcome["settings"])
    return [x if "settings" in x else {"settings": unclaimed.pop(0), **x} for x in outcomes]
