"""Refuses a fit whose first round of draws cannot fit in memory or on the disk.

The estimates err low, so that what is refused could not have run. Later rounds are held to a
budget of their own, in `contender`.
"""

import shutil
from pathlib import Path

from harness import backends
from harness.errors import InputError
from harness.fitting.contender import FIRST_DRAWS
from harness.folders.attempt import inputs_of
from harness.model.tree import Model
from harness.settings import Settings
from harness.system.memory import free_memory, size_text

_BYTES = 8
# The diagnostics rank, sort and transform one quantity's draws at a time.
_WORKING_COPIES = 6
_MEND = "Lower sampler.draws or sampler.chains, or fit fewer backends at once."


def _held_by_a_sampler(backend: str, settings: Settings) -> int:
    """Return how many points a backend's worker holds at once, kept or not."""
    sampler = settings.sampler
    at_once = min(sampler.chains, settings.cores)
    unthinned = min(sampler.draws or FIRST_DRAWS, FIRST_DRAWS) * sampler.thin
    return backends.get(backend).held_points(sampler, at_once, unthinned)


def _shape(model: Model | None, settings: Settings) -> tuple[int, int, int, str]:
    """Return the draws, their width, the bytes that all contenders keep, and those in words.

    With no model, the programs' sizes are unknown, and each counts as one quantity.
    """
    entries = {
        k: x.get("path") if isinstance(x, dict) else x for k, x in settings.contenders.items()
    }
    programs = sum(path.is_file() for path in inputs_of({}, entries))
    dimension, width, generated = 1, 1, 0
    if model:
        dimension, generated = model.dimension, len(settings.backend)
        width = sum(model.size(*item.dims) for item in model.outputs)
    count = settings.sampler.chains * (settings.sampler.draws or FIRST_DRAWS)
    words = f"{count:,} draws of {width:,} {'quantities' if width > 1 else 'quantity'}"
    if generated + programs > 1:
        words += f" for each of {generated + programs} contenders"
    # A program written by hand may report no more than the parameters.
    return count, width, _BYTES * count * (width * generated + dimension * programs), words


def require_memory(model: Model | None, settings: Settings) -> None:
    count, width, kept, words = _shape(model, settings)
    # One contender's draws are copied twice when they are joined up, and when they are written.
    copies = _BYTES * count * (2 * width + _WORKING_COPIES)
    points = max((_held_by_a_sampler(name, settings) for name in settings.backend), default=0)
    held = _BYTES * points * model.dimension if model else 0
    if (needed := kept + max(copies, held)) <= (free := free_memory()):
        return
    mend = _MEND
    if model and held > kept + copies:
        words = f"The warm-up and unthinned draws of {model.dimension:,} parameters"
        mend = "Lower sampler.warmup or sampler.thin."
    raise InputError(
        f"{words} need at least {size_text(needed)} of memory, but {size_text(free)} is free."
        f" {mend}"
    )


def require_disk(model: Model | None, settings: Settings, folder: Path) -> None:
    _, _, kept, words = _shape(model, settings)
    if kept > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{words} need {size_text(kept)} on the disk, but {folder} has"
            f" {size_text(free)} free. {_MEND}"
        )
