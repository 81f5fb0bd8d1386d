"""What the names in an expression of the data mean, and what was learnt from the training rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.spec.arguments import State
from harness.spec.schema import Spec
from harness.spec.syntax import Node

CONSTANTS = {"Inf": np.inf, "inf": np.inf, "TRUE": 1.0, "FALSE": 0.0, "true": 1.0, "false": 0.0}
CONSTANTS["pi"] = np.pi


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """It grows while a model is built, and holds no row of any table."""

    # The new columns.
    formulas: dict[str, Node]
    numbers: Mapping[str, float]
    declared_levels: Mapping[str, tuple[Any, ...]]
    # The names under `define`, which are not columns unless they are among `formulas` too.
    defined: tuple[str, ...]
    # The state of each call to a data function, and the labels that an expression was seen to have.
    learnt: dict[str, State] = field(default_factory=dict)
    # The levels of each factor that have a place in the design.
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The names in each grouping. A new table may give them new labels.
    groupings: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Spec, learnt: Mapping[str, State] | None = None) -> Vocabulary:
        return cls(dict(spec.columns), spec.prior, spec.levels, (*spec.define,), dict(learnt or {}))

    def ancestors(self, node: Node) -> set[str]:
        """Return every name that an expression reads, through new columns too."""
        names = [name.value for name in node.names()]
        for name in names:
            made_from = self.formulas[name].names() if name in self.formulas else ()
            names += {inner.value for inner in made_from} - set(names)
        return set(names)

    def leaves(self, node: Node) -> Iterator[Node]:
        """Yield the names that are left once the new columns in an expression are written out."""
        pending, seen = [(name, "") for name in node.names()], set()
        for name, within in pending:
            if name.value not in self.formulas or name.value == within:
                yield name
            elif name.value not in seen:
                seen.add(name.value)
                pending += [(n, name.value) for n in self.formulas[name.value].names()]
