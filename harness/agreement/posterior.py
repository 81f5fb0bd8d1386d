"""One contender's draws of the reported quantities, and of any parameter that they leave out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from harness.agreement.diagnostics import Diagnostics, diagnose
from harness.arrays import Array, Values
from harness.model.tree import Model


def moves(x: Array) -> Array:
    """Mark the columns of draws that are finite, and vary by more than rounding."""
    low, high = x.min(axis=0), x.max(axis=0)
    with np.errstate(invalid="ignore"):
        return np.asarray(high - low > 1e-14 * np.maximum(np.abs(low), np.abs(high)))


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    sampled: bool
    dim: str | None = None
    coordinates: tuple[str, ...] = ()
    # A matrix's second dimension, and its labels.
    across: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def is_programs_array(self) -> bool:
        """Such an array may hold constants, as a Cholesky factor does, or undefined elements."""
        return self.dim == f"{self.name}_element"

    @cached_property
    def elements(self) -> list[str]:
        """What stands in each element's brackets. A matrix goes row by row."""
        pairs = [f"{row},{column}" for row in self.coordinates for column in self.columns]
        return pairs or list(self.coordinates)

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.label}[{item}]" for item in self.elements] if self.dim else [self.label]


def variables_of(model: Model) -> list[Variable]:
    variables = []
    for item in model.outputs:
        first, second = [*((dim, model.labels[dim]) for dim in item.dims), (None, ()), (None, ())][
            :2
        ]
        variables.append(Variable(item.name, item.label, item.sampled, *first, *second))
    return variables


@dataclass(frozen=True, eq=False)
class Posterior:
    variables: tuple[Variable, ...]
    # Axes (quantity, chain, walker, step): each variable's elements in turn.
    draws: Array
    diverging: Array | None = None
    coupled: bool = False
    threads: int = 1
    # Parameters that are kept but not reported, with axes (chain, walker, step, element).
    hidden: Values = field(default_factory=dict)
    # The sampler's other statistics, under ArviZ's names, with axes (chain, walker, step).
    stats: Values = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        values: Mapping[Variable, Array],
        diverging: Array | None,
        coupled: bool,
        threads: int = 1,
        hidden: Values | None = None,
        stats: Values | None = None,
    ) -> Posterior:
        """Gather values that have axes (chain, walker, step, element)."""
        draws = np.concatenate([np.moveaxis(x, -1, 0) for x in values.values()], dtype=float)
        return cls(tuple(values), draws, diverging, coupled, threads, hidden or {}, stats or {})

    def extended(self, *more: Posterior) -> Posterior:
        flags = [part.diverging for part in (self, *more) if part.diverging is not None]
        diverging = np.concatenate(flags, axis=-1) if len(flags) > len(more) else None
        draws = np.concatenate([part.draws for part in (self, *more)], axis=-1)
        hidden = {
            name: np.concatenate([part.hidden[name] for part in (self, *more)], axis=2)
            for name in self.hidden
            if all(name in part.hidden for part in more)
        }
        stats = {
            name: np.concatenate([part.stats[name] for part in (self, *more)], axis=-1)
            for name in self.stats
        }
        return Posterior(
            self.variables, draws, diverging, self.coupled, self.threads, hidden, stats
        )

    @cached_property
    def labels(self) -> list[str]:
        return [label for variable in self.variables for label in variable.labels]

    @cached_property
    def keys(self) -> list[tuple[str, int]]:
        """What makes a quantity the same as another contender's: label, and size of variable."""
        return [(label, len(v.labels)) for v in self.variables for label in v.labels]

    @cached_property
    def rows(self) -> dict[Variable, slice]:
        ends = np.cumsum([len(variable.labels) for variable in self.variables]).tolist()
        return dict(zip(self.variables, map(slice, [0, *ends], ends), strict=False))

    @cached_property
    def sampled(self) -> Array:
        marks = np.array([v.sampled for v in self.variables for _ in v.labels], dtype=bool)
        for variable, rows in self.rows.items():
            if variable.sampled and variable.is_programs_array:
                marks[rows] = moves(self.flat(variable))
            elif variable.sampled and variable.across:
                # A correlation matrix has ones on its diagonal, give or take a port's rounding.
                marks[rows] = ~(np.abs(self.flat(variable) - 1) < 1e-12).all(axis=0)
        return marks

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.draws, self.coupled, self.threads)

    @property
    def count(self) -> int:
        return int(self.draws[0].size)

    @property
    def divergences(self) -> int:
        return 0 if self.diverging is None else int(self.diverging.sum())

    def named(self) -> dict[str, Array]:
        """Return all that was drawn, by name, with axes (draw, element)."""
        hidden = {name: x.reshape(self.count, -1) for name, x in self.hidden.items()}
        return hidden | {variable.name: self.flat(variable) for variable in self.variables}

    def flat(self, variable: Variable) -> Array:
        """Return a variable's draws with axes (draw, element)."""
        return self.draws[self.rows[variable]].reshape(-1, self.count).T
