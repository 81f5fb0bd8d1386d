"""Prints a model as a NumPyro function."""

from harness.backends.declared import kind_of
from harness.backends.numpyro import spellings
from harness.backends.python_printing import PythonPrinter, array_helpers, call, indented
from harness.model.expressions import Expr
from harness.model.tree import Definition, Likelihood, Parameter

_IMPORTS = {
    "jax.": "import jax",
    "jnp.": "import jax.numpy as jnp",
    " np.": "import numpy as np",
    "numpyro.": "import numpyro",
    "dist.": "import numpyro.distributions as dist",
    "special.": "from jax.scipy import special",
    "constraints.": "from numpyro.distributions import constraints",
}

type Statement = tuple[str | None, str]


class NumPyroPrinter(PythonPrinter):
    backend, filename = "numpyro", "model_numpyro.py"
    helpers = array_helpers("jnp", "jnp.where", "special.erfc")
    functions, distributions = spellings.FUNCTIONS, spellings.DISTRIBUTIONS
    operations, arrays = spellings.OPERATIONS, ("jnp", "jnp.asarray({}, float)")
    declares = True

    def _factor(self, name: str, term: Expr) -> Statement:
        total = f"jnp.sum({self.expr(term)})" if term.dim else self.expr(term)
        return None, call("numpyro.factor", [f'"{name}"', total])

    def _declared(self, parameter: Parameter) -> list[Statement]:
        name, kind = self.names[parameter.name], kind_of(parameter)
        prior, sizes = f"dist.{self.native(parameter.law)}", [self.sizes[x] for x in parameter.dims]
        if not parameter.law.ordered:
            prior += f".expand([{', '.join(sizes)}]).to_event(2)" * (kind == "matrix")
            return [(None, call(f"{name} = numpyro.sample", [f'"{name}"', prior]))]
        flat = f"dist.ImproperUniform(constraints.{kind}_vector, (), ({sizes[0]},))"
        site = self.claim(f"{name}_prior")
        return [
            (None, call(f"{name} = numpyro.sample", [f'"{name}"', flat])),
            (parameter.dim, call("numpyro.sample", [f'"{site}"', prior, f"obs={name}"])),
        ]

    def _parameter(self, parameter: Parameter) -> list[Statement]:
        if kind_of(parameter):
            return self._declared(parameter)
        name, law = self.names[parameter.name], parameter.law
        prior = self.native(law)
        if prior and not law.truncated:
            return [
                (parameter.dim, call(f"{name} = numpyro.sample", [f'"{name}"', f"dist.{prior}"]))
            ]
        low, high = (bound and self.expr(bound) for bound in law.bounds)
        if low and high:
            support = f"interval({low}, {high})"
        else:
            support = f"greater_than({low})" if low else f"less_than({high})" if high else "real"
        flat = f"dist.ImproperUniform(constraints.{support}, (), ())"
        statements = [(parameter.dim, call(f"{name} = numpyro.sample", [f'"{name}"', flat]))]
        site = self.claim(f"{name}_prior")
        if prior:
            line = call("numpyro.sample", [f'"{site}"', f"dist.{prior}", f"obs={name}"])
            return [*statements, (parameter.dim, line)]
        return statements + [self._factor(site, law.density(parameter.ref))] * bool(law.arguments)

    def _likelihood(self, likelihood: Likelihood) -> Statement:
        law, response = likelihood.law, likelihood.response
        name = self.names[response.name]
        is_own = response.name in self.model.inputs and name not in self._observed
        site = name if is_own else self.claim(name)
        self._observed.add(name)
        if not self.is_spelled(likelihood):
            return self._factor(site, likelihood.density)
        return next(iter(likelihood.term_dims), None), call(
            "numpyro.sample", [f'"{site}"', f"dist.{self.native(law)}", f"obs={name}"]
        )

    def _write(self) -> str:
        self._observed: set[str] = set()
        statements: list[Statement] = []
        for step in self.model.steps:
            if isinstance(step, Definition):
                statements.append((None, self.definition(step)))
            else:
                statements += self._parameter(step)
        statements += map(self._likelihood, self.model.likelihoods)
        statements += [self._factor(self.names[f.name], f.expr) for f in self.model.factors]
        body, plate = [], None
        for dim, line in statements:
            if dim and dim != plate:
                body.append(f'with numpyro.plate("{self.dims[dim]}", {self.sizes[dim]}):')
            body += indented([line], int(dim is not None))
            plate = dim
        return self.module(_IMPORTS, [call("def model", self.input_names, ":", 0), *indented(body)])


PRINTER = NumPyroPrinter
