"""The Python API. The command line is a thin layer over `Job`, as these functions are."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.configs import loading
from harness.configs.checking import read_settings
from harness.errors import HarnessError, InputError
from harness.fitting.job import Job
from harness.fitting.storing import fit_into
from harness.folders.attempt import attempt, inputs_of
from harness.spec.schema import as_mapping
from harness.store.run import Run
from harness.system.progress import Progress

if TYPE_CHECKING:
    from harness.calibration.result import Calibration

type ModelLike = str | os.PathLike[str] | Mapping[str, Any] | None
type Backends = Sequence[str] | Mapping[str, Mapping[str, Any]]
type DataLike = pd.DataFrame | str | os.PathLike[str] | None


def _model_config(model: ModelLike, overrides: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    if isinstance(model, Mapping):
        return loading.merged(model, overrides), "model"
    path = Path(model or "none")
    if path.suffix not in (".yaml", ".yml"):
        path = loading.shipped("model", str(path))
    config = loading.load(path, overrides)
    if "data" not in overrides:
        config["data"] = loading.locate(config.get("data"), [path.parent, path.parent.parent])
    return config, path.name


def job(
    model: ModelLike,
    data: DataLike,
    backends: Backends,
    overrides: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Job:
    frame = data if isinstance(data, pd.DataFrame) else None
    if data is not None and frame is None:
        if not isinstance(data, str | os.PathLike):
            raise InputError(
                f"data: expected a pandas DataFrame or a path, found {type(data).__name__}."
            )
        overrides = {**overrides, "data": os.fspath(data)}
    config, origin = _model_config(loading.builtin(model), loading.builtin(overrides))
    settings = loading.builtin(settings)
    sampler = settings.get("sampler", {})
    sampler = {"name": sampler} if isinstance(sampler, str) else sampler
    defaults = loading.default_settings(sampler.get("name", "tuned"), backends)
    if isinstance(backends, Mapping):
        settings = {**settings, "backend": backends}
    chosen = read_settings(loading.merged(defaults, {**settings, "sampler": sampler}))
    prepared = Job(config, origin, chosen, Progress(), frame)
    if prepared.problem:
        for name in overrides.get("prior", ()):
            prepared.problem.require_used(name)
    return prepared


def compare(
    model: ModelLike,
    data: DataLike = None,
    *,
    backends: Backends = "all",
    overrides: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Run:
    """Fit a model in several backends, and say whether their posteriors agree.

    `model` is a shipped model's name, a YAML file, a dict, or None for `contenders` alone.
    `data` replaces the model's own, and `overrides` is merged into its config. `settings` are
    those of the command line, such as `seed=3`, `sampler="stock"` or `sampler={"draws": 2000}`.
    With `output`, the run is also stored in that folder.
    """
    names = [backends] if isinstance(backends, str) else backends
    inputs = inputs_of({}, settings.get("contenders"))
    with contextlib.nullcontext() if output is None else attempt(output, inputs) as held:
        prepared = job(model, data, names, overrides or {}, settings)
        inputs |= inputs_of(prepared.config, None)
        if held:
            held.inputs |= inputs
        run = fit_into(held, prepared, {}) if held else prepared.run()
    run.inputs = inputs
    return run


def fit(
    model: ModelLike,
    data: DataLike = None,
    *,
    backend: str = "stan",
    overrides: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Run:
    """Fit a model in one backend. The arguments are those of `compare`.

    A backend that fails raises HarnessError. One that does not converge gives exit status 4.
    """
    run = compare(model, data, backends=backend, overrides=overrides, output=output, **settings)
    if run.exit_status == 1:
        error = HarnessError("\n".join(run.result["explanation"]))
        error.run = run
        raise error
    return run


def calibrate(
    model: ModelLike,
    data: DataLike = None,
    *,
    backends: Backends = "all",
    overrides: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Calibration:
    """Fit data that are simulated from a model's prior, and test the ranks of the true values.

    The arguments are those of `compare`, with `simulations`, `false_alarm` and `max_lost` among the
    settings. With `output`, a call that was interrupted goes on from where it stopped.
    """
    from harness.calibration import options, storing
    from harness.calibration.ranking import LIMITS
    from harness.calibration.study import Study

    names = [backends] if isinstance(backends, str) else backends
    inputs = inputs_of({}, settings.get("contenders"))
    with contextlib.nullcontext() if output is None else attempt(output, inputs) as held:
        own = {key: settings.pop(key, usual) for key, usual in options.defaults().items()}
        chosen = options.Options.of(loading.builtin(own))
        given = {*settings, *as_mapping(settings.get("check"), "check")}
        for key in given & {
            "repeats",
            "sensitivity",
            "loo",
            "margin",
            "baseline",
            "waive",
            *LIMITS,
        }:
            raise InputError(f"A calibration has no use for `{key}`.")
        prepared = job(model, data, names, overrides or {}, settings)
        if held:
            held.inputs |= inputs_of(prepared.config, None)
        return storing.calibrate(Study(prepared, chosen), held, {})
