"""Prints expressions in BUGS, one element at a time."""

from collections.abc import Callable

from harness.backends.declaration import Unsupported
from harness.backends.jags import spellings
from harness.backends.printing import ATOM, Printer
from harness.model.dimensions import along
from harness.model.expressions import Call, Expr, Op, Product, Ref, Take, call, number
from harness.model.law import Law
from harness.model.tree import Model


def _log_add_exp(x: Expr, y: Expr, gap: Expr) -> Expr:
    """Either may be minus infinity, as for a mixture's law that cannot give the value."""
    return call("maximum", x, y) + call("log", 1 + call("exp", -call("abs", gap)))


# Functions that BUGS lacks, in terms of those that it has.
_COMPOSED: dict[str, Callable[..., Expr]] = {
    "log1p": lambda x: call("log", 1 + x),
    "softplus": lambda x: _log_add_exp(x, number(0), x),
    "log_normal_cdf": lambda x: call("log", call("normal_cdf", x)),
    "log_add_exp": lambda x, y: _log_add_exp(x, y, x - y),
    "log1m_exp": lambda x: call("log", 1 - call("exp", x)),
}

# A line, and the dimension that it loops over.
type Statement = tuple[str | None, str]


class ExpressionPrinter(Printer):
    """BUGS indexes only names, so an expression may add statements of its own to the body."""

    backend, first_index = "jags", 1
    functions, distributions = spellings.FUNCTIONS, spellings.DISTRIBUTIONS
    reserved = ("T", "I", "deviance")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._loop = self._position = self.claim("i")
        self._body: list[Statement] = []

    def number(self, value: float) -> str:
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e4 else repr(value)

    def ref(self, ref: Ref) -> str:
        return f"{self.names[ref.name]}[{self._position}]" if ref.dim else self.names[ref.name]

    def _node(self, expr: Expr) -> tuple[str, int]:
        if isinstance(expr, Take):
            outer, self._position = self._position, self.ref(Ref(expr.dims, expr.index))
            element, self._position = self._node(expr.vector), outer
            return element
        if isinstance(expr, Op) and expr.operation == "stack" and len(expr.dims) == 1:
            listed = self._fresh("listed", expr.dim)
            for k, part in enumerate(expr.arguments, start=1):
                self._body.append((None, f"{self.names[listed.name]}[{k}] <- {self.expr(part)}"))
            return self.ref(listed), ATOM
        if isinstance(expr, Product):
            vector = expr.vector
            if not isinstance(vector, Ref):
                vector = self._define(self._body, "coefficients", vector)
            row = f"[{self._position}, ]" if expr.dim else ""
            return f"inprod({self.names[expr.matrix]}{row}, {self.names[vector.name]})", ATOM
        return super()._node(expr)

    def call(self, expr: Call) -> tuple[str, int]:
        if expr.function in _COMPOSED:
            return self._node(_COMPOSED[expr.function](*expr.arguments))
        if expr.function == "positive":
            return f"({self.expr(expr.arguments[0])} > 0)", ATOM
        if expr.function == "power":
            return f"pow({', '.join(map(self.expr, expr.arguments))})", ATOM
        return super().call(expr)

    def native(self, law: Law) -> str:
        if not (template := self.distributions.get(law.distribution.name)):
            raise Unsupported(f"jags has no form of {law.distribution.name}.")
        # An argument that is part of a quotient needs its brackets.
        context = ATOM if " / " in template else 0
        return template.format(**{key: self.expr(x, context) for key, x in law.named.items()})

    def _fresh(self, wish: str, dim: str | None) -> Ref:
        name = self.claim(wish)
        self.names[key := f"own {name}"] = name
        return Ref(along(dim), key)

    def _assign(self, block: list[Statement], node: Ref, value: Expr) -> Ref:
        outer, self._position = self._position, self._loop
        block.append((node.dim, f"{self.ref(node)} <- {self.expr(value)}"))
        self._position = outer
        return node

    def _define(
        self, block: list[Statement], wish: str, value: Expr, dim: str | None = None
    ) -> Ref:
        return self._assign(block, self._fresh(wish, dim or value.dim), value)
