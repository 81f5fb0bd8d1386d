"""Writes a model's programs and data as files that run without the harness."""

import json
from collections.abc import Iterable
from pathlib import Path

from harness import backends
from harness.model.tree import Model
from harness.writing import write_file


def export(model: Model, names: Iterable[str], folder: Path) -> list[str]:
    files = {
        "labels.json": json.dumps(
            {dim: list(labels) for dim, labels in model.labels.items()}, indent=1
        )
    }
    for name in names:
        printer = backends.printer(name, model)
        program = printer.program()
        files[printer.filename], files[f"run_{name}.py"] = program.source, printer.driver
        files[f"{name}_data.json"] = json.dumps(
            program.inputs, default=lambda array: array.tolist()
        )
    for name, content in files.items():
        write_file(folder / name, content)
    return sorted(files)
