"""A contender whose program the user wrote."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness import backends
from harness.agreement import relations
from harness.agreement.posterior import Posterior, Variable, moves, variables_of
from harness.arrays import Array, Values
from harness.backends import pool
from harness.backends.plain import Plain
from harness.backends.protocol import POINT, Batch, Densities, Probe, Program
from harness.errors import BackendError, InputError, suggestion
from harness.fitting.contender import Live, read_names
from harness.fitting.offer import read_json, supplied, table_inputs
from harness.fitting.sources import Sources
from harness.formats.result import ContenderEntry
from harness.model.evaluate import Scope, unconstrain
from harness.model.names import unused
from harness.model.recovery import hidden_values, is_whole, recover
from harness.model.simulate import outputs
from harness.model.tree import Model
from harness.optimize.tuning import Tuning
from harness.settings import Settings
from harness.spec.columns import Columns
from harness.spec.schema import as_mapping, choice
from harness.system.progress import Progress

KEYS = ("path", "backend", "function", "data", "names", "parameters", "vectorize", "start")


def _backend_of(path: Path, source: str) -> str:
    suffix = path.suffix.lower()
    known = {name: backends.get(name) for name in backends.SHIPPED}
    if not any(suffix in backend.suffixes for backend in known.values()):
        known = {name: backends.get(name) for name in backends.names()}
    for name, backend in known.items():
        if suffix != ".py" and suffix in backend.suffixes:
            return name
    try:
        nodes = list(ast.walk(ast.parse(source, str(path))))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    roots = {module.partition(".")[0] for module in modules}
    fitting = [n for n, b in known.items() if ".py" in b.suffixes and b.marker in (None, *roots)]
    # A program for a heavy library may well import a lighter one too.
    return max(fitting, key=lambda n: (known[n].marker is not None, known[n].import_cost))


class ByHand(Live):
    def __init__(
        self,
        name: str,
        entry: Mapping[str, Any],
        settings: Settings,
        progress: Progress,
        offer: Mapping[str, Any] | Columns,
        model: Model | None,
        tuning: Tuning | None,
    ) -> None:
        place, path = f"contenders.{name}", Path(entry["path"]).expanduser().absolute()
        try:
            source = path.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{place}: {error}") from None
        backend = entry.get("backend") or _backend_of(path, source)
        if backend not in backends.SHIPPED:
            backend = choice(backend, backends.names(), f"{place}.backend")
        if not backends.require(backend).suffixes:
            raise InputError(f"{place}: {backend} takes no programs written by hand.")
        first_index = backends.printer_type(backend).first_index
        inputs = table_inputs(offer, first_index) if isinstance(offer, Columns) else dict(offer)
        # The plain program's name for each quantity, which an exported program also uses.
        self._spelling: dict[str, str] = {}
        if model:
            printed = backends.printer(backend, model)
            self._spelling = {name: printed.names[name] for name in model.slices}
            own = printed.inputs()
            if isinstance(exported := backends.plain_printer(backend, model, {}), Plain):
                own |= exported.inputs() | exported.switches(False)
                self._spelling |= exported.spelling
            inputs |= {
                key: x.item() if np.ndim(x) == 0 and hasattr(x, "item") else x
                for key, x in own.items()
            }
        data = entry.get("data")
        if isinstance(data, str):
            inputs, data = inputs | read_json(Path(data).expanduser()), None
        inputs |= {
            key: supplied(x, inputs, f"{place}.data.{key}")
            for key, x in as_mapping(data, f"{place}.data").items()
        }
        options = {key: entry[key] for key in KEYS[2:] if key in entry} | dict(
            settings.backend.get(backend, {})
        )
        super().__init__(
            name, Program(backend, source, inputs, {}, path, options), settings, progress
        )
        self.model, self.tuning = model, tuning
        self.names = read_names(entry, place)
        if model:
            known = [*model.slices, *(text for o in model.outputs for text in (o.name, o.label))]
            for target in (x for names in self.names.values() for x in _listed(names)):
                choice(target, known, f"{place}.names")
        self.sample_values: Values = {}
        self.sources = Sources(path, source, self.backend.include)
        # What it samples, under the shared names. Known once it is loaded.
        self.parameters: list[str] = []
        self._has_point = False

    def start(self) -> None:
        self._worker = pool.private_worker(self.program.backend)

    def borrow(self, worker: pool.Worker) -> None:
        """Run in a worker that outlives this fit, in place of `start`."""
        self._worker = worker

    def finish(self) -> None:
        if self._worker:
            pool.dismiss(self._worker)

    def load(self) -> None:
        super().load()
        own = self.request("parameters")[0]
        self._has_point = POINT in own
        self.parameters = [
            name for x in own if x != POINT for name in _listed(self._shared_name(x))
        ]

    def _shared_name(self, own: str) -> str | list[str]:
        original = {spelt: name for name, spelt in self._spelling.items()}

        def shared(name: str) -> str:
            return original.get(name, name)

        if own in self.names:
            target = self.names[own]
            return shared(target) if isinstance(target, str) else list(map(shared, target))
        # Where `names` gives its name to another quantity, it stays under one of its own.
        taken = {shared(name) for target in self.names.values() for name in _listed(target)}
        return unused(f"own_{own}", taken) if shared(own) in taken else shared(own)

    def renamed(self, values: Values) -> dict[str, Array]:
        """Return draws under the shared names."""
        result = {}
        for name, x in values.items():
            target = self._shared_name(name)
            if isinstance(target, str):
                result[target] = x
            elif len(target) == (flat := x.reshape(*x.shape[:3], -1)).shape[-1]:
                result |= {own: flat[..., i] for i, own in enumerate(target)}
            else:
                raise BackendError(
                    f"names.{name} lists {len(target)} names for {flat.shape[-1]} values."
                )
        return result

    def densities(self, shared: Values, points: Array | None) -> Densities | None:
        """Evaluate the program at values under the shared names, and answer in those names."""
        spelt = {self._spelling.get(name, name): name for name in shared}
        meanings = {own: [name] for own, name in spelt.items() if self._shared_name(own) == name}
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
        values = self.renamed(batch.draws)
        self.sample_values = {
            name: x[0, 0, :: max(1, x.shape[2] // 10)] for name, x in values.items()
        }
        flat = _flattened(values)
        reported, parameters = self._as_reported(flat, rng)
        hidden: Values = {}
        if parameters and self.model:
            hidden = hidden_values(self.model, parameters, next(iter(values.values())).shape[:3])
        if parameters and self.model and self.tuning:
            with np.errstate(all="ignore"):
                points = self.tuning.rewrite.moved(unconstrain(self.model, parameters))
            self.follow(self.tuning, points)
        for name, x in flat.items():
            indexes = itertools.product(*(range(1, size + 1) for size in values[name].shape[3:]))
            coordinates = tuple(",".join(map(str, index)) for index in indexes)
            moving = x[..., moves(x.reshape(-1, x.shape[-1]))]
            # Whole numbers are predictions or events, unless the program samples them.
            counts = moving.size if name in self.parameters else (moving != np.round(moving)).any()
            dim = f"{name}_element" if x.shape[-1] > 1 else None
            reported[Variable(name, name, bool(counts), dim, coordinates if dim else ())] = x
        if self.drawn and self.posterior:
            by_name = {variable.name: x for variable, x in reported.items()}
            reported = {variable: by_name[variable.name] for variable in self.posterior.variables}
        if not any(variable.sampled for variable in reported):
            raise BackendError("none of its draws vary, so its sampler never moved.")
        return Posterior.of(
            reported, batch.diverging, batch.coupled, self.settings.cores, hidden, batch.stats
        )

    def survey(self) -> None:
        """Ask the program which files it loaded, and mark the quantities that it samples."""
        assert self.posterior is not None
        self.sources.saw(self.request("files")[0])
        declared = {v.name for v in variables_of(self.model) if v.sampled} if self.model else set()
        declared |= set(self.parameters)
        marks = [
            v.name in declared or v.label in declared
            for v in self.posterior.variables
            for _ in v.labels
        ]
        # Until `trace` shows otherwise, a point may hold more than the program reports of it.
        self.dependence = relations.Dependence(np.array(marks), None, self._has_point)

    def trace(self) -> None:
        """Find how its quantities depend on one another. Failing that, its draws must show it."""
        posterior = self.posterior
        assert posterior is not None
        assert self.dependence is not None
        try:
            values = self.request("nearby", replace(self.plan, seed=self.seed(0)))[0]
        except BackendError as error:
            self.progress.notice(f"{self.name} could not be evaluated near a draw: {error}")
            return
        if values is None:
            return
        points = values.pop(POINT, None)
        flat = _flattened(self.renamed({name: x[None, None] for name, x in values.items()}))
        reported, _ = self._as_reported(flat, np.random.default_rng(self.seed(0)))
        found = flat | {variable.name: x for variable, x in reported.items()}
        with np.errstate(all="ignore"):
            steps = np.diff(np.concatenate([found[v.name][0, 0].T for v in posterior.variables]))
        smooth = steps[relations.is_smooth(posterior, steps)]
        hides = points is not None and not relations.follow(np.diff(points.T), smooth).all()
        self.dependence = replace(self.dependence, steps=steps, hides=hides)

    def _as_reported(
        self, flat: dict[str, Array], rng: np.random.Generator
    ) -> tuple[dict[Variable, Array], Values | None]:
        """Take the values that the model reports out of `flat`, and work out any that follow.

        Also return the model's parameters, if all of them are there.
        """
        model = self.model
        if model is None:
            return {}, None
        own = {}
        for variable in variables_of(model):
            for key in (variable.name, variable.label):
                if key in flat and flat[key].shape[-1] == len(variable.labels):
                    own[variable.name] = flat.pop(key)
        found = recover(model, flat | own)
        values = found if is_whole(model, found) else None
        if values is not None:
            for name in values:
                flat.pop(name, None)
            own = outputs(Scope(model, values), next(iter(values.values())).shape[:3], rng) | own
        return {v: own[v.name] for v in variables_of(model) if v.name in own}, values

    def record(self) -> ContenderEntry:
        return super().record() | {"sampler": "by hand"}


def _listed(names: Any) -> list[Any]:
    return names if isinstance(names, list) else [names]


def _flattened(values: Values) -> dict[str, Array]:
    return {name: x.reshape(*x.shape[:3], -1).astype(float) for name, x in values.items() if x.size}
