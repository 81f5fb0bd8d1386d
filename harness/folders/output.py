"""An output folder. Every task writes through this, so that no work is lost.

Only files that the manifest lists, unedited, are replaced. New files are first written whole into
a staging folder, with a journal last. From then on, whoever next opens the folder can finish
moving them in, so a process that dies at any point leaves the old result or the new one.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

from harness.errors import HarnessError, InputError, listed
from harness.folders import manifest
from harness.folders.manifest import MANIFEST, Manifest, checksum, is_plain_file
from harness.folders.writing import write_file

# A file's content, or a function that makes it when its turn comes.
type Content = str | bytes | Callable[[], str | bytes | memoryview]
type Files = Mapping[str, Content]
STAGING = ".staging"
_JOURNAL = f"{STAGING}/journal"
# The folders that this process holds.
held: list[Output] = []


class Occupied(InputError):
    """Writing would destroy something that the harness cannot make again."""


def as_bytes[T](content: str | T) -> bytes | T:
    return content.encode() if isinstance(content, str) else content


class Output:
    """A folder that this process alone writes to, for the length of a `with` block."""

    def __init__(
        self, folder: str | os.PathLike[str], inputs: Iterable[Path] = (), patience: float = 0
    ) -> None:
        self.folder, self._patience = Path(folder).expanduser().resolve(), patience
        # What the task reads, which it must neither replace nor remove.
        self.inputs = {path.resolve() for path in inputs}
        self.manifest: Manifest = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack, self._explained():
            self.folder.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, descriptor := os.open(self.folder, os.O_RDONLY))
            self._lock(descriptor)
            self.manifest = manifest.read(self.folder)
            self.settle()
            held.append(self)
            stack.callback(held.remove, self)
            self._release = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._release.close()

    def _lock(self, descriptor: int) -> None:
        deadline = time.monotonic() + self._patience
        # Some cluster file systems have no locks, and must stay usable.
        with contextlib.suppress(OSError):
            while True:
                with contextlib.suppress(BlockingIOError):
                    return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if time.monotonic() >= deadline:
                    raise Occupied(
                        f"Another run is writing to {self.folder}. Wait for it, or choose another"
                        " folder."
                    )
                time.sleep(0.05)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise HarnessError(f"{self.folder} cannot hold the results: {reason}.") from error

    def _checksums(self, name: str) -> set[str]:
        return {files[name] for files in self.manifest.values() if name in files}

    def is_replaceable(self, name: str) -> bool:
        path, known = self.folder / name, self._checksums(name)
        is_ours = known and path not in self.inputs and is_plain_file(self.folder, name)
        return bool(is_ours) and checksum(path) in known

    def _obstacle(self, name: str, content: Content | None) -> str | None:
        path = self.folder / name
        for part in (Path(name), *Path(name).parents[:-1]):
            if (self.folder / part).is_symlink() or part.name == ".." or part.is_absolute():
                return f"{part} leads elsewhere"
            if part != Path(name) and (self.folder / part).is_file():
                return f"{part} is a file, where a folder is needed"
        if not path.exists() or self.is_replaceable(name):
            return None
        if path.is_file() and isinstance(content, str | bytes):
            new = as_bytes(content)
            if path.stat().st_size == len(new) and path.read_bytes() == new:
                return None
        if path in self.inputs:
            return f"{name} is an input of this run"
        if self._checksums(name):
            return f"{name} has been edited"
        return f"{name} is not known to be an earlier run's"

    def check(self, files: Mapping[str, Content | None]) -> None:
        """Refuse, unless these files can be written with nothing lost. None is any content."""
        with self._explained():
            found = (self._obstacle(name, content) for name, content in files.items())
            obstacles = list(dict.fromkeys(filter(None, found)))
        if obstacles:
            raise Occupied(
                f"Nothing in {self.folder} was overwritten, since {listed(obstacles)}. Move"
                f" {'that' if len(obstacles) == 1 else 'those'} away, or choose another folder."
            )
        if not os.access(self.folder, os.W_OK):
            raise HarnessError(f"{self.folder} cannot hold the results: it is read-only.")

    def commit(self, groups: Mapping[str, Files]) -> None:
        """Replace these groups' files all at once, and remove those that they no longer have."""
        files = {name: content for group in groups.values() for name, content in group.items()}
        self.check(files)
        staging = self.folder / STAGING
        with self._explained():
            staging.mkdir()
            try:
                sums = {
                    name: self._stage(staging / str(number), content)
                    for number, (name, content) in enumerate(files.items())
                }
                new = {
                    group: {name: old for name, old in each.items() if name not in files}
                    for group, each in self.manifest.items()
                }
                stale = [name for group in groups for name in new.get(group, ())]
                new |= {group: {n: sums[n] for n in each} for group, each in groups.items()}
                self._stage(staging / "manifest", json.dumps(new, indent=1))
                write_file(self.folder / _JOURNAL, json.dumps({"new": list(files), "stale": stale}))
            finally:
                self.settle(checked=True)

    def _stage(self, path: Path, content: Content) -> str:
        with path.open("wb") as file:
            file.write(as_bytes(content() if callable(content) else content))
            if self.manifest:
                # Otherwise a power cut could leave an empty file in place of the old one.
                file.flush()
                os.fsync(file)
        return checksum(path)

    def settle(self, checked: bool = False) -> None:
        """Finish a commit whose files are all staged, or else discard it."""
        staging = self.folder / STAGING
        if not os.path.lexists(staging):
            return
        if staging.is_symlink() or not all(map(_is_staged, staging.iterdir())):
            raise Occupied(f"{staging} is not the harness's own. Move it away.")
        if (self.folder / _JOURNAL).exists() and (staging / "manifest").exists():
            journal = json.loads((self.folder / _JOURNAL).read_bytes())
            staged = {name: staging / str(number) for number, name in enumerate(journal["new"])}
            staged = {name: path for name, path in staged.items() if path.exists()}
            if not checked:
                self.check({name: path.read_bytes() for name, path in staged.items()})
            self.remove(journal["stale"])
            for name, path in staged.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(self.folder / name)
            (staging / "manifest").replace(self.folder / MANIFEST)
            self.manifest = manifest.read(self.folder)
        shutil.rmtree(staging)

    def remove(self, names: Iterable[str]) -> list[str]:
        """Remove those of these files that are replaceable. This works on a full disk."""
        with self._explained():
            removed = list(filter(self.is_replaceable, names))
            for name in removed:
                (self.folder / name).unlink()
                with contextlib.suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (self.folder / parent).rmdir()
        return removed


def _is_staged(path: Path) -> bool:
    return path.name.isdigit() or path.name.lstrip(".").startswith(("journal", "manifest"))


def recover(folder: Path) -> None:
    """Before a folder is read, let any commit that is under way finish, or finish it."""
    if (folder / _JOURNAL).exists():
        with Output(folder, patience=30):
            pass
