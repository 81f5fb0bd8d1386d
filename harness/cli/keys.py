"""Refuses a setting on the command line that would seem to change a result, and does not."""

import re
from collections.abc import Iterable

from harness.errors import InputError, listed

TASKS = ("fit", "export", "report", "predict", "calibrate", "count_hmda")
# Nobody expects these to change what a task writes, so a script may pass them to every task.
_RESOURCES = r"(task|cores|time_limit)$"
_OF_FITS = r"(seed|repeats|sensitivity|check)\b"
# For each task: the other keys that it takes, and what to tell someone who gave another.
_READS = {
    "fit": (
        r"(?!(run|predict|calibrate|hmda)\b)",
        (
            "`run` is for task=report, task=export and task=predict, `predict` for the last, and"
            " `hmda` for task=count_hmda. The output folder is hydra.run.dir."
        ),
    ),
    "export": (
        rf"(?!model\.analysis\b)(model|backend|sd_prior)\b|run$|{_OF_FITS}",
        "It writes programs for each `backend`, from `model` and `sd_prior` or from `run`.",
    ),
    "report": (
        r"run$",
        (
            "It shows the run as it was stored. To change that, fit again with `--config-dir FOLDER"
            " model=spec`."
        ),
    ),
    "predict": (
        r"(run|seed)$|predict\b",
        "It takes `run`, `seed`, and the keys under `predict`, such as predict.backend.",
    ),
    "calibrate": (
        (
            r"(?!model\.analysis\b)(model|backend|sd_prior|sampler|seed|contenders|calibrate)\b"
            r"|check\.(max_draws|max_divergent|min_contenders)$|(launcher|sweep)$"
        ),
        "It takes a model, its contenders, their samplers, and the keys under `calibrate`.",
    ),
    "count_hmda": (
        rf"hmda($|\.(files|by|races|definition)$)|(backend|sampler|loo)\b|{_OF_FITS}",
        "It reads only `hmda`'s own keys.",
    ),
}


def keys_of(overrides: Iterable[str]) -> list[str]:
    return [override.lstrip("+~").partition("=")[0] for override in overrides]


def require_read(task: object, overrides: Iterable[str]) -> None:
    if task not in TASKS:
        return
    pattern, advice = _READS[str(task)]
    keys = keys_of(overrides)
    if ignored := [key for key in keys if not re.match(f"{_RESOURCES}|{pattern}", key)]:
        raise InputError(f"task={task} has no use for {listed(ignored)}. {advice}")


def require_mode(is_sweep: bool, overrides: Iterable[str]) -> None:
    """Refuse a sweep's settings in a single run, and the reverse."""
    used, other = ("sweep", "run") if is_sweep else ("run", "sweep")
    keys = keys_of(overrides)
    if not is_sweep and {"launcher", "hydra/launcher"}.intersection(keys):
        raise InputError("A launcher starts the jobs of a sweep. Add -m, or leave it out.")
    # The results would go elsewhere, and CI would read what the folder held before.
    if f"hydra.{other}.dir" in keys and f"hydra.{used}.dir" not in keys:
        raise InputError(f"A {used} has no use for hydra.{other}.dir. Set hydra.{used}.dir.")
