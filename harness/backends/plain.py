"""What the programs for people share: literals, the library's LKJ, our quantities, short lines."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from harness import backends
from harness.arrays import Array, Values
from harness.backends import idioms
from harness.backends.printing import Printer
from harness.backends.wrapping import wrapped
from harness.model.evaluate import Scope, constrain, evaluate, shaped, split, unconstrain
from harness.model.expressions import Expr, Ref, Take
from harness.model.tree import Definition, Factor, Model, Parameter

_KEPT = " kept"


class Plain(Printer):
    """It goes before a library's printer. With `centring`, the program is an export."""

    is_python: ClassVar[bool] = True

    def __init__(self, model: Model, centring: Mapping[str, float] | None = None) -> None:
        self.is_export, self._original = centring is not None, model
        reporting = idioms.with_literals(idioms.with_reports(model))
        model, self._inverses = idioms.with_centring(reporting, centring or {})
        # The definitions that the program reports.
        self.reported = reporting.slices.keys() - model.slices.keys()
        self.quantities = {x: x.source.name for x in model.outputs if isinstance(x.source, Ref)}
        self.reported |= {*self.quantities.values()} - model.slices.keys()
        if self.declares:
            model, roots = idioms.with_lkj(model)
            self._inverses |= roots
        self.written = idioms.with_whole_laws(model) if self.is_export else model
        super().__init__(self.written)
        self.reported |= self.written.slices.keys() - self.model.slices.keys()
        # A position that the spec states is a literal too.
        self.whole, inputs = self.model, dict(self.model.inputs)
        for name, item in self.whole.inputs.items():
            if item.is_literal and item.kind == "index":
                self.names[name] = str(inputs.pop(name).value + self.first_index)
        self.model = replace(self.model, inputs=inputs)
        # The program's name for each parameter's coordinates, where it samples those.
        self.free_names: dict[str, str] = {}

    def switches(self, is_on: bool) -> dict[str, int]:
        """Return the inputs that turn on what a contender has no use for."""
        return {}

    def kept(self) -> list[Expr]:
        """Return what the program works out besides its density."""
        own = self.written.definitions
        shown = (Ref(expr.dims, name) for name, expr in own.items() if name in self.reported)
        return [*(p.ref for p in self.written.parameters), *shown]

    def printable(self, model: Model) -> Model:
        extra = (Factor(_KEPT, expr, _KEPT) for expr in self.kept())
        model = super().printable(replace(model, factors=(*model.factors, *extra)))
        return replace(model, factors=tuple(f for f in model.factors if f.name != _KEPT))

    def named(self, earlier: Printer | None = None) -> tuple[dict[str, str], ...]:
        return super().named(earlier or backends.printer(self.backend, self._original))

    @cached_property
    def source(self) -> str:
        return wrapped(self._write(), self.is_python)

    def whitened(self) -> None:
        return None

    def take(self, vector: str, index: str, expr: Take) -> str:
        row = expr.vector
        is_cell = self.declares and not expr.dims and len(getattr(row, "vector", row).dims) == 2
        if is_cell and isinstance(row, Take) and isinstance(row.vector, Ref):
            return f"{self.ref(row.vector)}[{self.names[row.index]}, {index}]"
        return super().take(vector, index, expr)

    def needed(self, exprs: Iterable[Expr], known: Iterable[str] = ()) -> list[Definition]:
        """Return the definitions that expressions read, going no further than those known."""
        model, given = self.model, set(known)
        steps = tuple(x for x in model.steps if isinstance(x, Definition) and x.name not in given)
        read = replace(model, steps=steps).reads(*exprs)
        return [step for step in steps if step.name in read]

    def density_steps(self, known: Iterable[str] = ()) -> list[Parameter | Definition]:
        own = {step.name for step in self.needed(self.model.density_exprs, known)}
        return [x for x in self.model.steps if isinstance(x, Parameter) or x.name in own]

    @property
    def spelling(self) -> dict[str, str]:
        """The program's name for each of our quantities that it has whole."""
        return {x.name: self.names[own] for x, own in self.quantities.items() if x.element is None}

    def own_points(self, parameters: Values) -> Array:
        """Turn draws of the original model's parameters into points in the layout of `written`."""
        scope, count = Scope(self._original, parameters), len(next(iter(parameters.values())))
        for name, parts in self._inverses.items():
            columns = [evaluate(x, scope) + np.zeros((count, 1)) for x in parts]
            scope[name] = np.concatenate(columns, axis=-1)
        return unconstrain(self.written, {name: scope[name] for name in self.written.slices})

    def own_draws(self, parameters: Values) -> dict[str, Array]:
        """Turn them into draws of this program's variables."""
        points = self.own_points(parameters)
        model, found = self.whole, constrain(self.whole, points)
        refs = [*(p.ref for p in model.parameters), *Plain.kept(self)]
        draws = {self.expr(x): shaped(model, evaluate(x, found), x.dims) for x in refs}
        assert self.source  # Printing names the coordinates.
        for p in (p for p in model.parameters if p.name in self.free_names):
            draws[self.free_names[p.name]] = shaped(model, split(model, points)[p.name], p.dims)
        return draws


def driver(sampling: str) -> str:
    """`sampling` leaves `draws`, with axes (chain, draw, ...), and a line of `diagnostics`."""
    return f'''\
"""Samples the model beside this file. It needs nothing from ppl-harness."""

import json
from pathlib import Path

import arviz as az
import numpy as np

HERE = Path(__file__).parent


def read(name):
    return json.loads((HERE / name).read_text())


def read_data(name):
    return {{key: np.array(x) if isinstance(x, list) else x for key, x in read(name).items()}}


def summary(draws, quantities):
    """Each quantity is one element of one of the program's variables."""
    flat = {{name: np.reshape(x, (*x.shape[:2], -1)) for name, x in draws.items()}}
    columns = [flat[name][..., element] for name, element in quantities.values()]
    posterior = az.from_dict({{"posterior": {{"quantity": np.stack(columns, axis=-1)}}}})
    table = az.summary(posterior, ci_prob=0.95, ci_kind="eti", round_to="none")
    return table.set_axis(list(quantities)).to_string(float_format="{{:.5g}}".format)


def main():
{textwrap.indent(sampling, "    ")}
    print(summary(draws, quantities))
    print(diagnostics)


if __name__ == "__main__":
    main()
'''
