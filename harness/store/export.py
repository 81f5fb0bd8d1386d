"""Writes a model's programs and data as files that run without the harness."""

import json
from collections.abc import Iterable
from pathlib import Path

from harness import backends
from harness.folders.output import Output
from harness.model.tree import Model


def export(
    model: Model, names: Iterable[str], folder: Path, inputs: Iterable[Path] = ()
) -> list[str]:
    labels = {dim: list(labels) for dim, labels in model.labels.items()}
    groups = {"export": {"labels.json": json.dumps(labels, indent=1)}}
    for name in names:
        printer = backends.printer(name, model)
        program = printer.program()
        groups[f"export of {name}"] = {
            printer.filename: program.source,
            **({f"run_{name}.py": printer.driver} if printer.driver else {}),
            f"{name}_data.json": json.dumps(program.inputs, default=lambda array: array.tolist()),
        }
    with Output(folder, inputs) as output:
        output.commit(groups)
    return sorted(name for files in groups.values() for name in files)
