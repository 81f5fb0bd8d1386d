"""Prints a model as a NumPy log density that takes all of an ensemble's walkers at once."""

from collections.abc import Iterable

from harness.backends.emcee import spellings
from harness.backends.printing import ATOM, PRODUCT
from harness.backends.python_printing import PythonPrinter, call, indented
from harness.model.dimensions import Dims
from harness.model.distributions import Distribution
from harness.model.expressions import Expr, Product, Take, names_in
from harness.model.law import Law
from harness.model.tree import Definition, Model, Parameter

_IMPORTS = {"np.": "import numpy as np", "special.": "from scipy import special"}
_HELPERS = spellings.MATRIX_HELPERS | {
    "softplus": "def softplus(x):\n    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))",
    "log1m_exp": "def log1m_exp(x):\n    return np.log(-np.expm1(x))",
    "is_positive": "def is_positive(x):\n    return np.where(x > 0.0, 1.0, 0.0)",
}


class EmceePrinter(PythonPrinter):
    backend, filename, helpers = "emcee", "model_emcee.py", _HELPERS
    functions, operations = spellings.FUNCTIONS, spellings.OPERATIONS
    shortcuts = spellings.SHORTCUTS
    reserved = tuple(spellings.MATRIX_HELPERS)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._families: dict[str, Distribution] = {}

    def take(self, vector: str, index: str, expr: Take) -> str:
        if len(expr.vector.dims) > 1:
            return f"{vector}[..., {index}, :]"
        return f"{vector}[..., {index}]" if expr.dim else f"{vector}[..., {index}, None]"

    def product(self, matrix: str, vector: str, expr: Product) -> tuple[str, int]:
        return f"{vector} @ {matrix}{'.T' if expr.dim else '[:, None]'}", PRODUCT

    def _add(self, term: str, rank: int = 1) -> str:
        return call("lp += np.sum", [term, "axis=(-2, -1)" if rank > 1 else "axis=-1"], margin=4)

    def _density(self, law: Law, x: Expr) -> str:
        self._families[law.distribution.name] = law.distribution
        return f"{law.distribution.name}_logp({', '.join(map(self.expr, (x, *law.arguments)))})"

    def _family(self, distribution: Distribution) -> list[str]:
        arguments, names = ["x", *distribution.arguments], self.names
        self.names = {name: name for name in arguments}
        body, self.names = self.expr(distribution.formula), names
        if "x" not in names_in(distribution.formula):
            body += " + 0.0 * x"
        return [f"def {distribution.name}_logp({', '.join(arguments)}):", f"    return {body}"]

    def _density_steps(self) -> Iterable[Parameter | Definition]:
        return self.model.steps

    def _constrain(self, unpack: list[str], sizes: list[str]) -> list[str]:
        model = self.model
        needed = model.reads(*(b for p in model.parameters for b in p.law.bounds if b))
        bounds = [self.names[name] for name in model.inputs if name in needed]
        returned = {p.name: p.dims for p in model.parameters}
        return self._returning([*dict.fromkeys(sizes), *bounds], unpack, returned)

    def _returning(self, inputs: list[str], body: list[str], own: dict[str, Dims]) -> list[str]:
        values = [f"{self.names[x]}={self.names[x]}{'[..., 0]' * (not own[x])}" for x in own]
        return [
            call("def constrain", ["point", *inputs, "**_"], ":", 0),
            *indented([*body, call("return dict", values, margin=4)]),
        ]

    def _write(self) -> str:
        model, unpack, terms = self.model, [], []
        vectors = [self.sizes[parameter.dim] for parameter in model.parameters if parameter.dim]
        for i, parameter in enumerate(model.parameters):
            start, end = self.offset(i), self.offset(i + 1)
            where = f"{start}{':' if end.isdigit() else ' : '}{end}"
            value, jacobian = self.unpack(parameter, f"point[..., {where}]")
            unpack.append(f"{self.names[parameter.name]} = {self.expr(value)}")
            terms += [self._add(self.expr(jacobian)) + "  # log Jacobian"] if jacobian else []
        for step in self._density_steps():
            if isinstance(step, Definition):
                terms.append(self.definition(step))
            elif step.law.arguments:
                terms.append(self._add(self._density(step.law, step.ref)))
        for item in model.likelihoods:
            weight = f"{self.expr(item.weight, ATOM)} * " if item.weight else ""
            terms.append(self._add(weight + self._density(item.law, item.response)))
        terms += [self._add(self.expr(f.expr), len(f.expr.dims)) for f in model.factors]
        return self.module(
            _IMPORTS,
            *[self._family(distribution) for distribution in self._families.values()],
            [
                call("def dimension", [*dict.fromkeys(vectors), "**_"], ":", 0),
                f"    return {self.offset(len(model.parameters))}",
            ],
            self._constrain(unpack, vectors),
            [
                call("def log_prob", ["point", *self.input_names], ":", 0),
                '    """The log posterior density of unconstrained points, one in each row."""',
                *indented([*unpack, "", "lp = np.zeros(point.shape[:-1])", *terms]),
                "    return np.where(np.isfinite(lp), lp, -np.inf)",
            ],
        )


PRINTER = EmceePrinter
