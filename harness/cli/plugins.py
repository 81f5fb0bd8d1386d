"""Makes the backends of other packages into choices of Hydra's `backend` group."""

import contextlib
import re

from hydra.core.config_store import ConfigStore

from harness import backends
from harness.errors import InputError
from harness.system.paths import CONF


def register(words: list[str]) -> None:
    """Look for them only if the command line, or a config of the user's, could name one."""
    listed = {path.stem for path in (CONF / "backend").glob("*.yaml")}
    values = [word.partition("=")[2] for word in words if re.match(r"\+*backend=", word)]
    named = set(re.findall(r"[\w-]+", " ".join(values)))
    if named <= listed and not any(word.startswith("-") for word in words):
        return
    for name in set(backends.names()) - listed:
        options: dict[str, str] = {}
        # A broken one is reported when it is chosen.
        with contextlib.suppress(InputError):
            options = backends.get(name).defaults
        ConfigStore.instance().store(name, {name: options}, group="backend")
