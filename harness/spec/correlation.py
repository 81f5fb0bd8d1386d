"""Correlated group effects under an LKJ prior, written with scalars and vectors alone.

The correlation matrix is built from independent partial correlations with beta priors, which is
exactly LKJ (Lewandowski, Kurowicka and Joe 2009, section 2.4). Each effect is then normal given
the ones before it, so it can be centred or not like any other.
"""

from dataclasses import replace

from harness.model.distributions import WRITABLE
from harness.model.expressions import Expr, call, number, total
from harness.model.law import Law
from harness.model.tree import Correlated, Parameter, Quantity
from harness.spec.builder import Builder
from harness.spec.syntax import Node, bind


class Correlation:
    def __init__(self, builder: Builder, prefix: str, names: list[str], prior: Node) -> None:
        if not prior.is_call("lkj"):
            raise prior.error("the prior of a correlation matrix must be lkj(eta).")
        eta = bind(prior, ["eta"], [], [])["eta"]
        value = builder.columns.numbers(eta) if builder.is_data(eta) else None
        if value is None or value.ndim or not value > 0:
            raise eta.error("the eta of lkj must be a number above 0.")
        self.builder, self.prefix, self.names, self.prior = builder, prefix, names, prior
        self._eta = float(value)
        self._cholesky: list[list[Expr]] = []
        self._standardised: list[Expr] = []
        self._units: list[str] = []

    @property
    def cholesky(self) -> list[list[Expr]]:
        """The rows of the matrix's lower triangular root, once every effect has its law."""
        return [[number(1)], *self._cholesky[1:]]

    def output_names(self) -> list[str]:
        return [f"{self.prefix}_{a}_{b}" for i, b in enumerate(self.names) for a in self.names[:i]]

    def conditional(self, effect: Expr, law: Law) -> Law:
        """Return the law of the next effect, given those before it."""
        loc, scale = law.arguments
        row = self._next_row()
        if row:
            shift = total([weight * z for weight, z in zip(row, self._standardised, strict=False)])
            law = replace(law, arguments=(loc + scale * shift, scale * row[-1]))
        self._standardised.append((effect - law.arguments[0]) / law.arguments[1])
        return law

    def _next_row(self) -> list[Expr]:
        builder, i = self.builder, len(self._cholesky)
        row: list[Expr] = []
        remaining: Expr | None = None
        for j in range(i):
            name = f"{self.prefix}_{self.names[j]}_{self.names[i]}"
            shape = builder.inputs.scalar(
                f"{name}_shape", self._eta + (len(self.names) - 2 - j) / 2, is_literal=True
            )
            law = Law(WRITABLE["beta"], (shape, shape))
            self._units.append(builder.inputs.claim(f"{name}_unit"))
            unit = builder.add_parameter(Parameter(self._units[-1], (), law))
            partial, rest = 2 * unit - 1, 2 * call("sqrt", unit * (1 - unit))
            row.append(
                builder.add_definition(
                    f"{name}_factor", remaining * partial if remaining else partial
                )
            )
            remaining = remaining * rest if remaining else rest
            value = total([a * b for a, b in zip(row, self._cholesky[j], strict=False)] or row[:1])
            builder.outputs[name] = Quantity(name, name, (), value, True, self.prior.text)
        self._cholesky.append([*row, remaining] if remaining else [])
        if i == len(self.names) - 1:
            root = tuple(map(tuple, self.cholesky))
            builder.correlated.append(
                Correlated(self.prefix, tuple(self.names), self._eta, tuple(self._units), root)
            )
        return self._cholesky[-1]
