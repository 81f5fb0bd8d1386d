"""A contender whose program the user wrote."""

from __future__ import annotations

import ast
import itertools
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness import backends
from harness.agreement.posterior import Posterior, Variable
from harness.arrays import Array, Values
from harness.backends.protocol import Batch, Densities, Probe, Program
from harness.data.table import Table
from harness.errors import BackendError, InputError, suggestion
from harness.fitting.contender import Live
from harness.fitting.generated import missed_modes, variables_of
from harness.fitting.progress import Progress
from harness.model.evaluate import Scope, outputs, unconstrain
from harness.model.tree import Model
from harness.optimize.tuning import Tuning
from harness.settings import BACKENDS, Settings
from harness.spec.schema import as_mapping, choice

KEYS = ("path", "backend", "function", "data", "names", "parameters", "vectorize", "start")


def _backend_of(path: Path, source: str) -> str:
    if path.suffix == ".stan":
        return "stan"
    try:
        nodes = list(ast.walk(ast.parse(source, str(path))))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    roots = {module.partition(".")[0] for module in modules}
    return next((name for name in ("pymc", "numpyro") if name in roots), "emcee")


def _as_input(value: Any, place: str) -> Any:
    if isinstance(value, int | float):
        return value
    try:
        array = np.array(value)
        return array if array.dtype.kind in "iuf" else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"{place}: expected a number or a rectangular list of numbers.") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from None
    return {
        name: _as_input(x, f"{path.name}, {name}")
        for name, x in as_mapping(content, str(path)).items()
    }


def table_inputs(table: Table, rows: Array, first_index: int) -> dict[str, Any]:
    """Return each complete column: numbers as they are, and labels as positions in sorted order."""
    inputs: dict[str, Any] = {"N": int(rows.sum())}
    for name in filter(lambda n: table.names.count(n) == 1, table.names):
        try:
            if table.is_categorical(name):
                labels = table.labels(name)
                values = np.where(labels.codes < 0, np.nan, labels.codes + first_index)[rows]
                inputs[f"N_{name}"] = len(labels.levels)
            else:
                values = table.numbers(name)[rows]
        except InputError:
            continue  # If the program needs it, the error then lists what is on offer.
        if np.isfinite(values).all():
            is_whole = (values == np.round(values)).all() and np.abs(values).max(initial=0) < 2**31
            inputs[name] = values.astype(int) if is_whole else values
    return inputs


class ByHand(Live):
    def __init__(
        self,
        name: str,
        entry: Mapping[str, Any],
        settings: Settings,
        progress: Progress,
        offer: Mapping[str, Any] | tuple[Table, Array],
        model: Model | None,
        tuning: Tuning | None,
    ) -> None:
        place, path = f"contenders.{name}", Path(entry["path"]).expanduser().absolute()
        try:
            source = path.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{place}: {error}") from None
        backend = choice(
            entry.get("backend") or _backend_of(path, source), BACKENDS, f"{place}.backend"
        )
        first_index = int(backend == "stan")
        inputs = table_inputs(*offer, first_index) if isinstance(offer, tuple) else dict(offer)
        # The plain program's name for each parameter, which an exported program also uses.
        self._spelling: dict[str, str] = {}
        if model:
            printed = backends.printer(backend, model).program()
            inputs |= {
                key: x.item() if np.ndim(x) == 0 and hasattr(x, "item") else x
                for key, x in printed.inputs.items()
            }
            self._spelling = dict(printed.names)
        supplied = entry.get("data")
        if isinstance(supplied, str):
            inputs, supplied = inputs | read_json(Path(supplied).expanduser()), None
        inputs |= {
            key: _supplied(x, inputs, f"{place}.data.{key}")
            for key, x in as_mapping(supplied, f"{place}.data").items()
        }
        options = {key: entry[key] for key in KEYS[2:] if key in entry} | dict(
            settings.backend.get(backend, {})
        )
        super().__init__(
            name, Program(backend, source, inputs, {}, path, options), settings, progress
        )
        self.model, self.tuning = model, tuning
        self.names: dict[str, str | list[str]] = dict(
            as_mapping(entry.get("names"), f"{place}.names")
        )
        if model:
            known = [*model.slices, *(text for o in model.outputs for text in (o.name, o.label))]
            for target in (x for names in self.names.values() for x in _listed(names)):
                choice(target, known, f"{place}.names")
        self.sample_values: Values = {}

    def renamed(self, values: Values, lead: int) -> dict[str, Array]:
        """Return the program's values under the shared names. `lead` axes come before their own."""
        result = {}
        for name, x in values.items():
            target = self.names.get(name, name)
            if isinstance(target, str):
                result[target] = x
            elif len(target) == (flat := x.reshape(*x.shape[:lead], -1)).shape[-1]:
                result |= {own: flat[..., i] for i, own in enumerate(target)}
            else:
                raise BackendError(
                    f"names.{name} lists {len(target)} names for {flat.shape[-1]} values."
                )
        return result

    def densities(self, shared: Values, points: Array | None) -> Densities | None:
        """Evaluate the program at values under the shared names, and answer in those names."""
        meanings = {self._spelling.get(name, name): [name] for name in shared}
        meanings |= {own: _listed(target) for own, target in self.names.items()}
        values = {
            own: (
                shared[names[0]] if len(names) == 1 else np.column_stack([shared[n] for n in names])
            )
            for own, names in meanings.items()
            if all(name in shared for name in names)
        }
        found: Densities | None = self.request("log_density", Probe(points, values))[0]
        return found and replace(
            found, over=tuple(sorted(n for own in found.over for n in meanings[own]))
        )

    def interpret(self, batch: Batch, rng: np.random.Generator) -> Posterior:
        assert not isinstance(batch.draws, np.ndarray)
        for name in self.names.keys() - batch.draws.keys():
            raise BackendError(
                f"names.{name}: the program has no {name!r}.{suggestion(name, batch.draws)}"
            )
        original = {own: name for name, own in self._spelling.items()}
        values = {original.get(name, name): x for name, x in self.renamed(batch.draws, 3).items()}
        self.sample_values = {
            name: x[0, 0, :: max(1, x.shape[2] // 10)] for name, x in values.items()
        }
        flat = {
            name: x.reshape(*x.shape[:3], -1).astype(float) for name, x in values.items() if x.size
        }
        reported = self._as_reported(flat, rng) if self.model else {}
        for name, x in flat.items():
            indexes = itertools.product(*(range(1, size + 1) for size in values[name].shape[3:]))
            coordinates = tuple(",".join(map(str, index)) for index in indexes)
            moves = bool(
                np.isfinite(x).all()
                and (np.ptp(x, axis=(0, 1, 2)) > 0).all()
                and (x != np.round(x)).any()
            )
            dim = f"{name}_element" if x.shape[-1] > 1 else None
            reported[Variable(name, name, moves, dim, coordinates if dim else ())] = x
        if self.drawn and self.posterior:
            by_name = {variable.name: x for variable, x in reported.items()}
            reported = {variable: by_name[variable.name] for variable in self.posterior.variables}
        if not any(variable.sampled for variable in reported):
            raise BackendError("none of its draws vary, so its sampler never moved.")
        return Posterior.of(reported, batch.diverging, batch.coupled, self.settings.cores)

    def _as_reported(
        self, flat: dict[str, Array], rng: np.random.Generator
    ) -> dict[Variable, Array]:
        """Take the values that the model reports out of `flat`, and work out any that follow."""
        model = self.model
        assert model is not None
        own = {}
        for variable in variables_of(model):
            for key in (variable.name, variable.label):
                if key in flat and flat[key].shape[-1] == len(variable.labels):
                    own[variable.name] = flat.pop(key)
        values = parameter_values(model, flat | own)
        if values is not None:
            for name in values:
                flat.pop(name, None)
            own = outputs(Scope(model, values), next(iter(values.values())).shape[:3], rng) | own
            if self.tuning and len(self.tuning.gaussians) > 1:
                self.blind_spot = missed_modes(
                    self.tuning, self.tuning.rewrite.moved(unconstrain(model, values))
                )
        return {
            variable: own[variable.name] for variable in variables_of(model) if variable.name in own
        }

    def record(self) -> dict[str, Any]:
        return super().record() | {"sampler": "by hand"}


def parameter_values(model: Model, named: Values) -> dict[str, Array] | None:
    """Return the model's parameters from values under their own names or their elements'."""
    values = {}
    for parameter in model.parameters:
        elements = [
            o.name for o in model.outputs if o.source == parameter.ref and o.element is not None
        ]
        if elements and all(name in named for name in elements):
            values[parameter.name] = np.concatenate([named[name] for name in elements], axis=-1)
        elif parameter.name in named and named[parameter.name].shape[-1] == model.size(
            parameter.dim
        ):
            values[parameter.name] = named[parameter.name]
        else:
            return None
    return values


def _listed(names: Any) -> list[Any]:
    return names if isinstance(names, list) else [names]


def _supplied(value: Any, inputs: Mapping[str, Any], place: str) -> Any:
    """Return a number, a list, or an input by name with an optional shift such as `g - 1`."""
    if not isinstance(value, str):
        return _as_input(value, place)
    for suffix, shift in (("+1", 1), ("-1", -1)):
        if value not in inputs and value.replace(" ", "").endswith(suffix):
            return inputs[choice(value.rpartition(suffix[0])[0].strip(), inputs, place)] + shift
    return inputs[choice(value, inputs, place)]
