"""Where the shipped configs and the cache are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout keeps it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def cache_root() -> Path:
    chosen = os.environ.get("PPL_HARNESS_CACHE") or platformdirs.user_cache_dir("ppl-harness")
    return Path(chosen).expanduser().absolute()
