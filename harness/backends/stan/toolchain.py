"""Finds the user's CmdStan or installs conda-forge's, and compiles programs with it."""

import asyncio
import contextlib
import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cmdstanpy

from harness.errors import BackendError
from harness.system.cache import built, digest
from harness.system.paths import cache_root

PACKAGE = "cmdstan>=2.39,<2.40"
OLDEST = (2, 37)


def _make_can_use(path: Path) -> bool:
    return re.fullmatch(r"[A-Za-z0-9_./+-]+", str(path)) is not None


def _plain_temporary_folder() -> Path:
    return next(filter(_make_can_use, [Path(tempfile.gettempdir()), Path("/tmp")]))


def _plain_alias(prefix: Path) -> Path:
    """Return a path to the folder that has nothing in it for make to misread."""
    if _make_can_use(prefix):
        return prefix
    # The installed files record this path, so it cannot follow TMPDIR.
    links = Path("/tmp") / f"ppl-harness-{os.getuid()}"
    links.mkdir(mode=0o700, exist_ok=True)
    status = links.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o022:
        raise BackendError(f"{links} is not this user's private folder. Remove it, and try again.")
    link = links / digest(str(prefix))
    # If the link exists, its name says that it already points there.
    with contextlib.suppress(FileExistsError):
        link.symlink_to(prefix)
    return link


async def _install(prefix: Path, alias: Path) -> None:
    import rattler

    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        records = await rattler.solve(
            ["conda-forge"],
            [PACKAGE],
            # Otherwise the channel's index stays behind in rattler's own cache.
            rattler.Gateway(cache_dir=Path(downloads) / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, Path(downloads), show_progress=False, alternative_target_prefix=alias
        )


def _own_cmdstan(notify: Callable[[str], None]) -> Path:
    key = digest(PACKAGE, str(cache_root()))
    prefix = cache_root() / "cmdstan" / key
    alias = _plain_alias(prefix)

    def install(_: Path) -> None:
        notify(f"No CmdStan found. Installing conda-forge's into {prefix} (1 GB, once).")
        try:
            asyncio.run(_install(prefix, alias))
        except Exception as error:
            raise BackendError(
                f"CmdStan could not be installed from conda-forge: {error}\n"
                "Install it yourself, and set CMDSTAN to its folder."
            ) from error

    built("cmdstan", key, "bin/cmdstan/src/cmdstan/main.o", install)
    return alias / "bin" / "cmdstan"


@cache
def users_cmdstan() -> Path | None:
    """Look once, since `activate` may later point CMDSTAN at ours."""
    try:
        path = Path(cmdstanpy.cmdstan_path())
    except ValueError as error:
        if os.environ.get("CMDSTAN"):
            raise BackendError(f"CMDSTAN is set, but unusable: {error}") from error
        return None
    return path if (cmdstanpy.cmdstan_version() or OLDEST) >= OLDEST else None


@cache
def activate(notify: Callable[[str], None]) -> str:
    """Set this process up to compile, and return CmdStan's version."""
    home = users_cmdstan() or _own_cmdstan(notify)
    os.environ["CMDSTAN"] = str(home)
    # conda-forge's CmdStan links only with the compiler that came with it.
    compilers = [*home.parent.glob("*-conda-*-g++"), *home.parent.glob("*-apple-*-clang++")]
    if compilers:
        os.environ["PATH"] = f"{home.parent}{os.pathsep}{os.environ.get('PATH', '')}"
        os.environ["CXX"] = str(compilers[0])
    found = re.search(r"CMDSTAN_VERSION\s*:?=\s*(\S+)", (home / "makefile").read_text())
    return found[1] if found else "unknown"


def _header_options(notify: Callable[[str], None]) -> dict[str, str]:
    """Precompile the header of our own CmdStan, once a second program shows that it will pay."""
    home = Path(os.environ["CMDSTAN"])
    is_ours = home.resolve().is_relative_to(cache_root().resolve())
    if not is_ours or not any((cache_root() / "stan").glob("*/checksum")):
        return {}
    options = {"PRECOMPILED_HEADERS": "true"}

    def precompile(folder: Path) -> None:
        notify("Precompiling Stan's header (1 GB, once). It halves the time of each later compile.")
        shutil.rmtree(home / "stan/src/stan/model/model_header.hpp.gch", ignore_errors=True)
        command = [
            "make",
            "PRECOMPILED_HEADERS=true",
            "--eval=.SECONDEXPANSION:\nheader: $$(PRECOMPILED_MODEL_HEADER)",
            "header",
        ]
        subprocess.run(command, cwd=home, check=True, capture_output=True)
        (folder / "done").write_text("done")

    try:
        built("cmdstan", f"{home.resolve().parents[1].name}/header", "done", precompile)
    except subprocess.CalledProcessError:
        return {}
    return options


def declarations(path: Path) -> dict[str, Any]:
    """Return what stanc says of a program: its `inputs`, `parameters` and `included_files`."""
    return dict(cmdstanpy.compilation.src_info(str(path), {"include-paths": [str(path.parent)]}))


def executable(
    source: str, beside: Path | None, optimise: bool, notify: Callable[[str], None]
) -> tuple[Path, bool]:
    """Return a program's executable, and whether it had to be compiled."""
    includes = {"include-paths": [str(beside.parent)]} if beside and "#include" in source else {}
    included = declarations(beside)["included_files"] if beside and includes else []
    flags = {"O1": True} if optimise else {}

    def compile_into(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=_plain_temporary_folder()) as scratch:
            path = Path(scratch) / "model.stan"
            path.write_text(source, "utf-8")
            try:
                product = cmdstanpy.compile_stan_file(
                    path, stanc_options=includes | flags, cpp_options=_header_options(notify)
                )
            except ValueError as error:
                log = str(error).replace(str(path), str(beside or path.name))
                start = re.search(r"(Syntax|Semantic) error", log)
                reason = log[start.start() :].partition("\nmake")[0] if start else log[-2000:]
                raise BackendError(
                    f"Stan could not compile the program. {reason.strip()}"
                ) from None
            shutil.copy(product, folder / "model")

    key = digest(
        source,
        [Path(name).read_bytes() for name in included],
        flags,
        activate(notify),
        os.environ["CMDSTAN"],
    )
    return built("stan", key, "model", compile_into)
