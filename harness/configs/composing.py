"""Has Hydra compose a model's file for the Python API, as it does for the command line.

Hydra's own `compose` needs its global state, which the calling program may be using, and finds a
model only in a folder named `model`. So its loader is given the sources directly.
"""

import filecmp
from pathlib import Path

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.core_plugins.importlib_resources_config_source import (
    ImportlibResourcesConfigSource,
)
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig

from harness.errors import InputError
from harness.system.paths import CONF


def refuse_hidden(own: Path, name: str) -> None:
    """Hydra takes a shipped config before a user's of the same name, and says nothing."""
    shipped = CONF / name
    if shipped.is_file() and own.is_file() and not filecmp.cmp(shipped, own, shallow=False):
        raise InputError(f"{own} has the name of a shipped model, which hides it. Rename it.")


class _Models(FileConfigSource):
    """The shipped configs, then a user's: `folder` is their group `model`, whatever its name."""

    def __init__(self, folder: Path, chosen: Path) -> None:
        super().__init__("main", str(CONF))
        self.folder, self.chosen = folder, chosen
        self.option = chosen.relative_to(folder).with_suffix("").as_posix()

    def _own(self, name: str) -> Path:
        group, _, rest = name.partition("/")
        return self.folder / rest if group == "model" else self.folder.parent / name

    def _file(self, name: str) -> Path:
        name = self._normalize_file_name(name)
        if name == f"model/{self.option}.yaml":
            return self.chosen
        if name.startswith("model/"):
            refuse_hidden(self._own(name), name)
        return CONF / name if (CONF / name).is_file() else self._own(name)

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def is_group(self, config_path: str) -> bool:
        return super().is_group(config_path) or self._own(config_path).is_dir()

    def load_config(self, config_path: str) -> ConfigResult:
        source = FileConfigSource(self.provider, self.path)
        # The file is known, and may end in .yml.
        source._normalize_file_name = str  # type: ignore[assignment, method-assign]
        return source.load_config(str(self._file(config_path)))

    def list(self, config_path: str, results_filter: object) -> list[str]:
        folders = (CONF / config_path, self._own(config_path))
        return sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})


def compose(path: Path) -> DictConfig:
    """Return the whole config that the command line has when it is given this model alone."""
    path = path.absolute()
    # A model may sit in a subfolder of its group, as model/pilot/a.yaml does.
    folder = next((x for x in path.parents[:3] if x.name == "model"), path.parent)
    models, loader = _Models(folder, path), ConfigLoaderImpl(ConfigSearchPathImpl())
    loader.repository.sources = [
        ImportlibResourcesConfigSource("hydra", "pkg://hydra.conf"),
        models,
        StructuredConfigSource("schema", "structured://"),
    ]
    choice = QuotedString(models.option, Quote.single).with_quotes()
    base = version.VersionBase.instance()
    previous = base.version_base
    try:
        version.setbase("1.3")
        setup_globals()
        Plugins.instance()  # The sweeper and the launcher register their configs when found.
        return loader.load_configuration("config", [f"model={choice}"], RunMode.RUN)
    except HydraException as error:
        reason = str(error).partition("Config search path")[0].strip() or error.__cause__
        raise InputError(f"{path} cannot be read: {reason}") from error
    finally:
        base.version_base = previous
