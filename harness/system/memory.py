"""How much memory this process may take."""

import contextlib
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def _limits() -> Iterator[int]:
    """Yield the limits on memory that a shell, a container or Slurm has set."""
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with contextlib.suppress(OSError, ValueError):
                    yield int((_CGROUPS / controller / folder.relative_to("/") / name).read_text())


def free_memory() -> int:
    return min([psutil.virtual_memory().available + psutil.swap_memory().free, *_limits()])


def size_text(count: float) -> str:
    for unit in ("MB", "GB", "TB"):
        count /= 1e6 if unit == "MB" else 1e3
        if count < 1000:
            break
    return f"{count:,.{int(count < 10)}f} {unit}"
