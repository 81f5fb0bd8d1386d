"""Writes a model's programs and data as files that run without the harness."""

import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from harness import backends
from harness.agreement.posterior import variables_of
from harness.arrays import Values
from harness.backends.plain import Plain
from harness.errors import InputError
from harness.folders.output import Output
from harness.model.recovery import recover
from harness.model.tree import Model
from harness.optimize.collapse import collapsed
from harness.optimize.preconditioning import unbent_weights
from harness.prediction.fit import Fit, NoModel, rebuilt
from harness.records.run import RunRecord
from harness.spec.build import Problem


def centring_of(model: Model) -> dict[str, float]:
    return unbent_weights(collapsed(model), np.random.default_rng(0))


def stored(run: RunRecord) -> tuple[Problem, Values, str | None]:
    """Return a run's problem, its parameters' draws by chain, and any doubt about those."""
    try:
        fit = Fit.of(run, rebuilt(run), None)
    except NoModel as error:
        raise InputError(f"This run cannot be exported: {error.why}") from None
    found, chains = recover(fit.problem.model, fit.posterior.named()), fit.posterior.draws.shape[1]
    draws = {name: x.reshape(chains, -1, x.shape[-1]) for name, x in found.items()}
    return fit.problem, draws, fit.doubt


def quantities_of(printer: Plain) -> dict[str, tuple[str, int]]:
    """Return the variable and the element of it that each of our labels stands for."""
    pairs = zip(printer.written.outputs, variables_of(printer.written), strict=True)
    return {
        label: (printer.names[printer.quantities[item]], item.element or i)
        for item, variable in pairs
        for i, label in enumerate(variable.labels)
    }


def _archive(printer: Plain, draws: Values) -> bytes:
    batch = next(iter(draws.values())).shape[:2]
    own = printer.own_draws({name: x.reshape(-1, x.shape[-1]) for name, x in draws.items()})
    # `np.savez` would take a variable called `file` for its own argument.
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, x in own.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, x.reshape(*batch, *x.shape[1:]))
    return buffer.getvalue()


def export(
    model: Model,
    names: Iterable[str],
    folder: Path,
    inputs: Iterable[Path] = (),
    draws: Values | None = None,
) -> list[str]:
    """`draws` are of the model's parameters, with axes (chain, draw, element)."""
    labels = {dim: list(labels) for dim, labels in model.labels.items()}
    groups: dict[str, dict[str, str | bytes]] = {
        "export": {"labels.json": json.dumps(labels, indent=1)}
    }
    centring = centring_of(model)
    for name in names:
        printer = backends.plain_printer(name, model, centring)
        program = printer.program()
        files = groups[f"export of {name}"] = {
            printer.filename: program.source,
            f"{name}_data.json": json.dumps(program.inputs, default=lambda array: array.tolist()),
        }
        if printer.driver:
            files[f"run_{name}.py"] = printer.driver
        if isinstance(printer, Plain):
            files[f"{name}_quantities.json"] = json.dumps(quantities_of(printer))
            files |= {f"{name}_draws.npz": _archive(printer, draws)} if draws else {}
    with Output(folder, inputs) as output:
        output.commit(groups)
    return sorted(name for files in groups.values() for name in files)
