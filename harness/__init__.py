"""Write a Bayesian model once; fit it in Stan, NumPyro, PyMC and emcee; see whether they agree."""

# `typing` is not imported, since the command cannot handle Ctrl-C until this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness.api import calibrate, compare, fit
    from harness.errors import HarnessError, InputError
    from harness.store.run import Run, load

__all__ = ["HarnessError", "InputError", "Run", "calibrate", "compare", "fit", "load"]
_HOMES = {"compare": "api", "fit": "api", "Run": "store.run", "load": "store.run"}
_HOMES |= {"calibrate": "api", "HarnessError": "errors", "InputError": "errors"}


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    # Loading these on first use keeps pandas out of `--help` and out of the workers.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
