"""The files that a program written by hand imports or includes, for the run's fingerprint."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from harness.system.cache import digest
from harness.system.paths import cache_root


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _included(pattern: bytes, path: Path, folder: Path) -> Iterator[Path]:
    for found in re.finditer(pattern, _content(path)):
        yield folder / b"".join(found.groups(b"")).decode(errors="replace")


def _imported(path: Path, folder: Path) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(_content(path))))
    except (SyntaxError, ValueError):
        return  # Running the program will say what is wrong.
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
        for alias in node.names:
            place = path.joinpath(*[".."] * level).resolve() if level else folder
            for part in filter(None, f"{package}.{alias.name}".split(".")):
                yield from (place / f"{part}.py", place / part / "__init__.py")
                place /= part


class Sources:
    """Those that its text names, and those that it has been seen to load.

    Only running a program shows where `sys.path` or `importlib` lead it. The cache remembers that,
    so that a later run can tell whether anything has changed before it starts.
    """

    def __init__(self, program: Path, source: str, include: bytes | None) -> None:
        self._program = program.resolve()
        self._memory = cache_root() / "imports" / digest(str(self._program), source)
        self.checksums: dict[str, str] = {}
        named, find = [self._program], partial(_included, include) if include else _imported
        for path in named:
            found = {item.resolve() for item in find(path, program.parent) if item.is_file()}
            named += found.difference(named)
        self._add([*named, *_content(self._memory).decode(errors="replace").splitlines()])

    def _add(self, files: Iterable[str | Path]) -> None:
        for path in {Path(file).resolve() for file in files} - {self._program}:
            self.checksums.setdefault(str(path), hashlib.sha256(_content(path)).hexdigest())

    def saw(self, files: Iterable[str]) -> None:
        before = len(self.checksums)
        self._add(files)
        if len(self.checksums) > before:
            # Without the record, a finished job is only fitted again.
            with contextlib.suppress(OSError):
                self._memory.parent.mkdir(parents=True, exist_ok=True)
                self._memory.write_text("\n".join(self.checksums), "utf-8")
