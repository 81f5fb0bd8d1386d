"""The cache of compiled programs, which concurrent runs can share."""

import hashlib
import platform
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from harness.system.paths import cache_root


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def built(kind: str, key: str, product: str, build: Callable[[Path], None]) -> tuple[Path, bool]:
    """Return the file `product` of a cache entry, and whether `build` had to make it.

    The product's checksum is written last, so an entry that is unfinished or damaged is rebuilt.
    """
    folder = cache_root() / kind / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    path, marker = folder / product, folder / "checksum"
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if path.is_file() and marker.is_file() and marker.read_bytes() == _checksum(path).encode():
            return path, False
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        build(folder)
        marker.write_text(_checksum(path))
    return path, True


def machine() -> str:
    """Describe this processor, since machine code may not run on another that shares the cache."""
    import llvmlite.binding as llvm

    return repr([platform.machine(), sys.version, llvm.get_host_cpu_features().flatten()])
