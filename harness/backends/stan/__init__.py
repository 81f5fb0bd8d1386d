"""Stan, through stanli or CmdStan."""

import os
from collections.abc import Mapping
from pathlib import Path

from harness.backends.declaration import Backend


def _installations(options: Mapping[str, str]) -> object:
    """With the program, these decide which engine runs."""
    return [
        options.get("engine"),
        os.environ.get("CMDSTAN"),
        *sorted(Path.home().glob(".cmdstan/*")),
    ]


BACKEND = Backend(
    __name__,
    libraries=("cmdstanpy", "stanli"),
    options={"engine": ("auto", "cmdstan", "stanli")},
    accepts_rewrites=True,
    accepts_whitening=True,
    offers_density=True,
    suffixes=(".stan",),
    include=rb'#include\s*(?:"([^"]+)"|<([^>]+)>|(\S+))',
    import_cost=1,
    compile_cost=2,
    fingerprint=_installations,
    colour="#D55E00",
)
