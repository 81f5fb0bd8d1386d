"""Prints a model as a NumPy log density that takes all of an ensemble's walkers at once."""

from harness.backends.emcee import spellings
from harness.backends.printing import ATOM, PRODUCT
from harness.backends.python_printing import PythonPrinter, call, driver, indented
from harness.model.distributions import Distribution
from harness.model.expressions import Expr, Product, Take, names_in
from harness.model.law import Law
from harness.model.tree import Definition, Model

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
    driver = driver("""\
import emcee
from model_emcee import constrain, dimension, log_prob

data = read_data("emcee_data.json")
size = dimension(**data)
walkers = max(32, 2 * size + 2)
sampler = emcee.EnsembleSampler(walkers, size, log_prob, kwargs=data, vectorize=True)
sampler.run_mcmc(np.random.default_rng(0).normal(0, 0.1, (walkers, size)), 200, thin_by=20)
draws = constrain(sampler.get_chain(discard=100, flat=True), **data)""")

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

    def _write(self) -> str:
        model, unpack, terms = self.model, [], []
        vectors = [self.sizes[parameter.dim] for parameter in model.parameters if parameter.dim]
        for i, parameter in enumerate(model.parameters):
            start, end = self.offset(i), self.offset(i + 1)
            where = f"{start}{':' if end.isdigit() else ' : '}{end}"
            value, jacobian = self.unpack(parameter, f"point[..., {where}]")
            unpack.append(f"{self.names[parameter.name]} = {self.expr(value)}")
            terms += [self._add(self.expr(jacobian)) + "  # log Jacobian"] if jacobian else []
        for step in model.steps:
            if isinstance(step, Definition):
                terms.append(f"{self.names[step.name]} = {self.expr(step.expr)}")
            elif step.law.arguments:
                terms.append(self._add(self._density(step.law, step.ref)))
        for item in model.likelihoods:
            weight = f"{self.expr(item.weight, ATOM)} * " if item.weight else ""
            terms.append(self._add(weight + self._density(item.law, item.response)))
        terms += [self._add(self.expr(f.expr), len(f.expr.dims)) for f in model.factors]
        names = [self.names[name] for name in model.slices]
        values = [
            f"{n}={n}{'' if p.dim else '[..., 0]'}"
            for n, p in zip(names, model.parameters, strict=True)
        ]
        needed = model.reads(*(b for p in model.parameters for b in p.law.bounds if b))
        bounds = [self.names[name] for name in model.inputs if name in needed]
        return self.module(
            _IMPORTS,
            *[self._family(distribution) for distribution in self._families.values()],
            [
                call("def dimension", [*dict.fromkeys(vectors), "**_"], ":", 0),
                f"    return {self.offset(len(model.parameters))}",
            ],
            [
                call("def constrain", ["point", *dict.fromkeys(vectors), *bounds, "**_"], ":", 0),
                *indented([*unpack, call("return dict", values, margin=4)]),
            ],
            [
                call("def log_prob", ["point", *self.input_names], ":", 0),
                '    """The log posterior density of unconstrained points, one in each row."""',
                *indented([*unpack, "", "lp = np.zeros(point.shape[:-1])", *terms]),
                "    return np.where(np.isfinite(lp), lp, -np.inf)",
            ],
        )


PRINTER = EmceePrinter
