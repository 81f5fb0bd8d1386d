"""Prints a model as a Stan program."""

import textwrap

from harness.backends.printing import ATOM, PRODUCT, Printer, written_out
from harness.backends.python_printing import driver
from harness.model.expressions import Call, Expr, Number, Product, Ref, names_in, number
from harness.model.tree import Definition, Input, Likelihood, Model, Parameter

_HELPERS = {
    "log_Phi": """\
// The log of the normal CDF. Below -37 erfc underflows, and a series takes over.
vector log_Phi(vector x) {
  vector[rows(x)] y;
  // This bounds |x| by operations that keep Stan's fast vector layout, as min() would not.
  if (dot_self(square(square(x))) < 37.0 ^ 8) {
    y = log(erfc(x * (-1 / sqrt2())));
  } else {
    vector[rows(x)] far = 0.5 * (x - 37 - abs(x + 37));
    vector[rows(x)] r = inv_square(far);
    real edge = 37.0 ^ -2;
    y = log(erfc((x - 37 - far) * (-1 / sqrt2())))
        + 0.5 * (37.0 ^ 2 - square(far)) - log(far / -37)
        + log1m(r .* (1 - r .* (3 - r .* (15 - r * 105))))
        - log1m(edge * (1 - edge * (3 - edge * (15 - edge * 105))));
  }
  return y - log2();
}
real log_Phi(real x) {
  return log_Phi([x]')[1];
}""",
    "is_positive": """\
real is_positive(real x) {
  return x > 0;
}
vector is_positive(vector x) {
  vector[rows(x)] y;
  for (i in 1:rows(x)) {
    y[i] = x[i] > 0;
  }
  return y;
}""",
}


class StanPrinter(Printer):
    backend, filename, helpers, first_index = "stan", "model.stan", _HELPERS, 1
    driver = driver("""\
from cmdstanpy import CmdStanModel

fit = CmdStanModel(stan_file=HERE / "model.stan").sample(HERE / "stan_data.json", sig_figs=17)
draws = fit.stan_variables()""")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._precomputed: dict[Expr, str] = {}
        self._transformed_data: list[str] = []
        self._is_precomputing = False

    def number(self, value: float) -> str:
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e4 else repr(value)

    def ref(self, ref: Ref) -> str:
        item, name = self.model.inputs.get(ref.name), self.names[ref.name]
        if item is None or item.kind != "count":
            return name
        if self._is_precomputing:
            return f"to_vector({name})"
        return self._precompute(ref, f"{name}_real")

    def argument(self, expr: Expr) -> str:
        return self.names[expr.name] if isinstance(expr, Ref) else self.expr(expr)

    def operator(self, symbol: str, left: Expr, right: Expr) -> str:
        elementwise = right.dim and (symbol == "/" or (symbol == "*" and left.dim))
        return f".{symbol}" if elementwise else symbol

    def product(self, matrix: str, vector: str, expr: Product) -> tuple[str, int]:
        return (
            (f"{matrix} * {vector}", PRODUCT)
            if expr.dim
            else (f"dot_product({matrix}, {vector})", ATOM)
        )

    def call(self, expr: Call) -> tuple[str, int]:
        read = names_in(expr)
        if expr.dim and read <= self.model.inputs.keys() and not self._is_precomputing:
            return self._precompute(expr, f"{min(read)}_term"), ATOM
        a, b = expr.arguments[0], expr.arguments[-1]
        if expr.function == "power":
            is_square = b == number(2)
            return (
                f"square({self.expr(a)})" if is_square else f"pow({self.expr(a)}, {self.expr(b)})",
                ATOM,
            )
        if expr.function == "divide" and isinstance(b, Number):
            # A real divisor rules out integer division.
            return f"{self.expr(a, PRODUCT)} / {b.value!r}", PRODUCT
        return super().call(expr)

    def _precompute(self, expr: Expr, wish: str) -> str:
        if expr not in self._precomputed:
            name = self._precomputed[expr] = self.claim(wish)
            self._is_precomputing = True
            self._transformed_data.append(f"{self._type(expr.dim)} {name} = {self.expr(expr)};")
            self._is_precomputing = False
        return self._precomputed[expr]

    def _type(self, dim: str | None, bounds: str = "") -> str:
        return f"vector{bounds}[{self.sizes[dim]}]" if dim else f"real{bounds}"

    def _input(self, name: str, item: Input) -> str:
        sizes = ", ".join(self.sizes[dim] for dim in item.dims)
        if item.kind == "real":
            kind = ("real", f"vector[{sizes}]", f"matrix[{sizes}]")[len(item.dims)]
        else:
            bounds = f"lower=1, upper={self.sizes[item.target]}" if item.target else "lower=0"
            kind = f"array[{sizes}] int<{bounds}>" if sizes else f"int<{bounds}>"
        return f"{kind} {self.names[name]};"

    def _declaration(self, parameter: Parameter) -> str:
        bounds = [
            f"{side}={self.expr(self.model.inlined(bound))}"
            for side, bound in zip(("lower", "upper"), parameter.law.bounds, strict=True)
            if bound
        ]
        limits = f"<{', '.join(bounds)}>" if bounds else ""
        return f"{self._type(parameter.dim, limits)} {self.names[parameter.name]};"

    def _sum(self, term: Expr) -> str:
        """Sum a term, with no vector in between where a dot product will do."""
        if isinstance(term, Call) and all(part.dim for part in term.arguments):
            a, b = term.arguments[0], term.arguments[-1]
            if term.function == "multiply":
                return f"dot_product({self.expr(a)}, {self.expr(b)})"
            if term.function == "subtract" and getattr(b, "function", "") == "multiply":
                return f"{self._sum(a)} - {self._sum(b)}"
        return f"sum({self.expr(term)})" if term.dim else self.expr(term)

    def _increment(self, term: Expr) -> str:
        return f"target += {self._sum(term)};"

    def _likelihood(self, likelihood: Likelihood) -> str:
        law, response, weight = likelihood.law, likelihood.response, likelihood.weight
        if law.distribution.stan and not weight:
            return f"{self.argument(response)} ~ {self.native(law)};"
        return self._increment(written_out(law, response, weight))

    def _write(self) -> str:
        model, statements = self.model, []
        for step in model.steps:
            name = self.names[step.name]
            if isinstance(step, Definition):
                statements.append(f"{self._type(step.expr.dim)} {name} = {self.expr(step.expr)};")
            elif prior := self.native(step.law):
                statements.append(f"{name} ~ {prior};")
        statements += map(self._likelihood, model.likelihoods)
        statements += [self._increment(factor.expr) for factor in model.factors]
        parameters = list(map(self._declaration, model.parameters))
        blocks = {
            "functions": self.helper_sources(),
            "data": [
                *(f"int<lower=1> {size};" for size in self.sizes.values()),
                *(self._input(name, item) for name, item in model.inputs.items()),
            ],
            "transformed data": self._transformed_data,
            "parameters": parameters,
            "model": statements,
        }
        parts = [
            f"{title} {{\n{textwrap.indent('\n'.join(lines), '  ')}\n}}\n"
            for title, lines in blocks.items()
            if lines
        ]
        return "".join(["// Generated by ppl-harness from the model's config.\n", *parts])


PRINTER = StanPrinter
