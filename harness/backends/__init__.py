"""One folder for each backend: `printer` writes its program, and `runner` samples it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.backends.printing import Printer
    from harness.model.tree import Model


def printer(backend: str, model: "Model") -> "Printer":
    result: Printer = import_module(f"{__name__}.{backend}.printer").PRINTER(model)
    return result
