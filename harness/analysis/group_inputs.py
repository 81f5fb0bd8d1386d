"""Where the inputs that have a value for each level of a group came from."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.model.distributions import Domain
from harness.model.expressions import Ref
from harness.spec import written
from harness.spec.build import Problem
from harness.spec.builder import Builder
from harness.spec.columns import Columns
from harness.spec.inputs import Axis, Inputs
from harness.spec.syntax import Node


@dataclass(frozen=True, eq=False)
class Source:
    node: Node
    axis: Axis
    # For an index, the group that it points into.
    target: str | None = None


class GroupInputs(Inputs):
    """A problem keeps encoders only for inputs along rows. This finds the others' sources."""

    def __init__(self, problem: Problem) -> None:
        builder = Builder(problem.columns)
        super().__init__(problem.columns, builder.inputs.taken)
        self.sources: dict[str, Source] = {}
        if problem.model.labels and not problem.spec.formula:
            # The same steps claim the same names as they did for the problem's model.
            builder.inputs = self
            written.declare_parameters(builder, problem.spec.parameters)
            for name, node in problem.spec.parameters.items():
                builder.meaning(name, node)
            written.add_likelihoods(builder)

    def column(self, node: Node, axis: Axis, domain: Domain, role: str = "") -> Ref:
        ref = super().column(node, axis, domain, role)
        if axis.group:
            self.sources[ref.name] = Source(node, axis)
        return ref

    def index(self, node: Node, target: str, axis: Axis) -> str:
        name = super().index(node, target, axis)
        if axis.group:
            self.sources[name] = Source(node, axis, target)
        return name

    def by_row(self, name: str, columns: Columns) -> Array:
        """Return an input's value on each row of the table, given other values of the columns."""
        source = self.sources[name]
        if source.target:
            return self._codes(columns, source.node, source.target)
        return np.broadcast_to(columns.numbers(source.node), len(self.table))

    def by_level(self, name: str, columns: Columns) -> Array:
        source = self.sources[name]
        return self._along(source.node, self.by_row(name, columns)[source.axis.rows], source.axis)
