"""The list, in an output folder, of the files that the harness wrote there."""

import contextlib
import hashlib
import json
from pathlib import Path

MANIFEST = ".written.json"
# Each file's checksum by its name, in groups whose files are replaced together.
type Manifest = dict[str, dict[str, str]]
HYDRA_FILES = (".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml")
CALIBRATION_FILES = ("calibration.html", "calibration.json", "ranks.csv", "junit.xml", "summary.md")
# Copying a folder dates its files in any order, but within this many seconds.
_COPYING = 2


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_file(folder: Path, name: str) -> bool:
    """Say whether a name is that of a file inside a resolved folder, with no link on the way."""
    path = folder / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder)


def is_our_hydra_config(path: Path) -> bool:
    return path.is_file() and b"name: ppl-harness\n" in path.read_bytes()


def read(folder: Path) -> Manifest:
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
        listed = json.loads((folder / MANIFEST).read_bytes())
        return {group: dict(files) for group, files in listed.items()}
    groups = {
        "run": _vouched_for(folder, "result.json") or _vouched_for(folder, ".previous-result.json"),
        "sweep": _vouched_for(folder, "sweep.json"),
        "hydra": list(HYDRA_FILES) if is_our_hydra_config(folder / HYDRA_FILES[1]) else [],
    }
    return {
        group: {name: checksum(folder / name) for name in names if is_plain_file(folder, name)}
        for group, names in groups.items()
        if names
    }


def _vouched_for(folder: Path, last: str) -> list[str]:
    """List a folder of format 1 that has no manifest, from the record that was written last.

    A file is unedited if it is no newer than that record, and has any size that is recorded.
    """
    try:
        record = json.loads((folder / last).read_bytes())
        if record["format"] != 1 or "exit_status" not in record:
            return []
        is_sweep = last == "sweep.json"
        sizes = dict.fromkeys(["sweep.csv", "report.html"]) if is_sweep else dict(record["files"])
        latest = (folder / last).stat().st_mtime + _COPYING
    except (OSError, ValueError, TypeError, KeyError):
        return []

    def is_unedited(name: str, size: int | None) -> bool:
        found = (folder / name).stat()
        # task=report wrote the page later than the record, and draws are slow to copy.
        may_be_newer = size is not None and name.endswith((".html", ".nc"))
        return size in (None, found.st_size) and (may_be_newer or found.st_mtime <= latest)

    return [last, *(n for n, x in sizes.items() if is_plain_file(folder, n) and is_unedited(n, x))]
