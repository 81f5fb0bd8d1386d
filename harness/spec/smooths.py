"""A formula's s() terms. The straight part of each curve is an ordinary population term."""

from __future__ import annotations

import numpy as np

from harness.model.distributions import WRITABLE
from harness.model.expressions import Expr, Product, number
from harness.model.law import Law
from harness.spec import laws, penalised, terms
from harness.spec.defaults import Defaults
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.recipes import Column, Matrix, Part
from harness.spec.syntax import Node


class Smooth:
    def __init__(self, naming: Naming, axis: Axis, call: Node) -> None:
        self.naming, self.axis, self.call = naming, axis, call
        columns = self._columns = naming.builder.columns
        variables, given = penalised.arguments(call)
        columns.complete(call, axis.rows)
        self._free, self._width = len(columns.state(call)["straight"]), columns.basis(call).shape[1]
        title = terms.run_together("s", *(node.text for node in variables))
        # What multiplies each curve, by the curve's title.
        self._curves: dict[str, tuple[Part, ...]] = {title: ()}
        if by := given.get("by"):
            self._curves = {
                f"{title}:{terms.run_together(name, level or '')}": (part,)
                for part, (name, level) in terms.indicators(by, columns, axis.rows)
            }
            if len(self._curves) < len(terms.indicators(by, columns, axis.rows)):
                raise by.error("two of its levels differ only in their signs. Rename one.")

    def _column(self, title: str, j: int) -> Column:
        return Column(((self.call, j), *self._curves[title]), ((f"{title}_{j + 1}", None),))

    def straight(self) -> dict[Column, float]:
        """Return the unpenalised columns, each with how much wider than usual its prior must be.

        Their coefficient is the slope at the ends, which a curve with k bends can make steep.
        """
        room = max(1, self._width / 4)
        return {self._column(x, j): room for x in self._curves for j in range(self._free)}

    def parts(self, defaults: Defaults) -> list[Expr]:
        return [self._bends(title, defaults) for title in self._curves]

    def _bends(self, title: str, defaults: Defaults) -> Expr:
        naming, builder, inputs = self.naming, self.naming.builder, self.naming.builder.inputs
        own = f"{naming.prefix}{title.replace(':', '')}_1"
        recipe = Matrix(tuple(self._column(title, j) for j in range(self._free, self._width)))
        dim = inputs.stated(len(recipe.columns))
        matrix = inputs.declare(f"Z_{own}", recipe, self.axis, dim)
        squares = (inputs.items[matrix.name].value ** 2).sum(axis=1)
        sd_name, name = naming.name(f"sds_{own}"), inputs.claim(naming.name(f"s_{own}"))
        wide = defaults.curve_sd(1 / np.sqrt(squares[squares > 0].mean()))
        prior = naming.claim(sd_name) or naming.default(sd_name, wide)
        law = Law(WRITABLE["normal"], (number(0), naming.scale(sd_name, prior)))
        effects = laws.add_parameter(builder, name, law, prior, dim)
        naming.report(name, effects, f"normal(0, {sd_name})")
        return Product((self.axis.dim,), matrix.name, effects)
