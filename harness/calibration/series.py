"""The fits of one contender to the simulations, as plain data that a journal can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from harness.arrays import Array


class Outcome(NamedTuple):
    # `undrawn`: the simulation itself gave no usable data.
    status: Literal["ok", "unconverged", "failed", "undrawn"]
    problem: str = ""
    # Each has one number for each quantity, if there are any.
    truth: tuple[float, ...] = ()
    ranks: tuple[int, ...] = ()


@dataclass
class Series:
    name: str
    quantities: list[str]
    # How many simulations there are to be, and the outcome of each so far, by its number.
    simulations: int
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        outcomes = {
            int(number): Outcome(status, problem, tuple(truth), tuple(ranks))
            for number, (status, problem, truth, ranks) in stored["outcomes"].items()
        }
        return cls(stored["name"], stored["quantities"], stored["simulations"], outcomes)

    def having(self, *statuses: str) -> dict[int, Outcome]:
        return {number: x for number, x in sorted(self.outcomes.items()) if x.status in statuses}

    @property
    def ranks(self) -> Array:
        """Those of the fits that converged, with axes (simulation, quantity)."""
        rows = [outcome.ranks for outcome in self.having("ok").values()]
        return np.array(rows, dtype=int).reshape(len(rows), len(self.quantities))
