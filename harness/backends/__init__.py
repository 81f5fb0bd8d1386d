"""Finds the backends: the folders here, and what other packages add by entry point."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harness.backends.declaration import Backend, Unsupported
from harness.errors import InputError, explain, suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from harness.backends.printing import Printer
    from harness.model.tree import Model

__all__ = [
    "SHIPPED",
    "Backend",
    "Unsupported",
    "get",
    "names",
    "plain_printer",
    "printer",
    "printer_type",
    "require",
]

GROUP = "ppl_harness.backends"
SHIPPED = sorted(path.parent.name for path in Path(__file__).parent.glob("*/__init__.py"))


@cache
def _added() -> dict[str, "EntryPoint"]:
    """This reads every installed package's metadata, so a run of shipped backends avoids it."""
    from importlib.metadata import entry_points

    taken = (*SHIPPED, "all", "none")
    return {point.name: point for point in entry_points(group=GROUP) if point.name not in taken}


def names() -> list[str]:
    return [*SHIPPED, *sorted(_added())]


@cache
def get(name: str) -> Backend:
    if name in SHIPPED:
        backend: Backend = import_module(f"{__name__}.{name}").BACKEND
        return backend
    if name not in _added():
        raise InputError(f"There is no backend named {name!r}.{suggestion(str(name), names())}")
    point = _added()[name]
    try:
        found = point.load()
    except Exception as error:
        raise InputError(f"The backend {name} cannot be loaded: {explain(error)}") from error
    if not isinstance(found, Backend):
        raise InputError(f"The backend {name} cannot be loaded: {point.value} is not a Backend.")
    return found


def require(name: str) -> Backend:
    """Return a backend that is to be run, and not only printed for."""
    if how := get(name).missing():
        raise InputError(f"The backend {name} is not installed. {how}")
    return get(name)


def printer_type(backend: str) -> "type[Printer]":
    result: type[Printer] = import_module(f"{get(backend).package}.printer").PRINTER
    return result


def printer(backend: str, model: "Model") -> "Printer":
    return printer_type(backend)(model)


def plain_printer(
    backend: str, model: "Model", centring: Mapping[str, float] | None = None
) -> "Printer":
    """Return the printer of the program for people to read. With `centring`, it is an export."""
    if not find_spec(module := f"{get(backend).package}.plain"):
        return printer(backend, model)
    result: Printer = import_module(module).PRINTER(model, centring)
    return result
