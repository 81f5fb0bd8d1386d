"""Prints a model as a function that builds a PyMC model."""

from harness.backends.declared import kind_of
from harness.backends.printing import PRODUCT
from harness.backends.pymc import spellings
from harness.backends.python_printing import PythonPrinter, array_helpers, call, indented
from harness.model.expressions import Expr, Ref
from harness.model.law import Law
from harness.model.tree import Definition, Likelihood, Parameter

_IMPORTS = {
    "np.": "import numpy as np",
    "pm.": "import pymc as pm",
    "pt.": "import pytensor.tensor as pt",
}


class PyMCPrinter(PythonPrinter):
    backend, filename = "pymc", "model_pymc.py"
    helpers = array_helpers("pt", "pt.switch", "pt.erfc", "pt.as_tensor(x)")
    functions, distributions = spellings.FUNCTIONS, spellings.DISTRIBUTIONS
    operations, arrays = spellings.OPERATIONS, ("pt", 'pt.cast({}, "float64")')
    declares = True

    def _dims(self, *dims: str | None) -> list[str]:
        quoted = [f'"{self.dims[dim]}"' for dim in dims if dim]
        return [f"dims=({', '.join(quoted)})"] if len(quoted) > 1 else [f"dims={q}" for q in quoted]

    def _variable(self, target: str, name: str, law: Law, *extra: str) -> str:
        family, _, arguments = str(self.native(law)).partition("(")
        return call(f"{target}pm.{family}", [f'"{name}"', *filter(None, [arguments[:-1]]), *extra])

    def _potential(self, name: str, term: Expr) -> str:
        # A potential renames the variable that it is given, so it needs one of its own.
        text = self.expr(term)
        return call(
            "pm.Potential", [f'"{name}"', f"pt.sum({text})" if text.isidentifier() else text]
        )

    def _log_density(self, law: Law, x: Expr) -> str:
        if own := self.native(law):
            return f"pm.logp(pm.{own.replace('(', '.dist(', 1)}, {self.expr(x)})"
        return self.expr(law.density(x))

    def _parameter(self, parameter: Parameter) -> str:
        name, law, extra = self.names[parameter.name], parameter.law, self._dims(*parameter.dims)
        if len(set(parameter.dims)) < len(parameter.dims):
            # The two sides of a matrix cannot have one name.
            extra = [f"shape=({', '.join(self.sizes[dim] for dim in parameter.dims)})"]
        if law.ordered:
            is_positive = kind_of(parameter) == "positive_ordered"
            extra += [
                f"default_transform=pm.distributions.transforms.Ordered(positive={is_positive})",
                f"initval=np.linspace(0.5, 1.5, {self.sizes[parameter.dims[0]]})",
            ]
        if not law.truncated and law.distribution.name in self.distributions:
            return self._variable(f"{name} = ", name, law, *extra)
        # PyMC's transforms cannot take their bounds from pm.Data, so this one is written out.
        free = self.names[" free"] = self.claim(f"{name}_free")
        value, jacobian = law.transform.forward(Ref(parameter.dims, " free"), parameter.dims)
        prior = self._log_density(law, parameter.ref)
        density = f"{prior} + {self.expr(jacobian, PRODUCT)}" if jacobian else prior
        lines = [
            call(f"{free} = pm.Flat", [f'"{free}"', *extra]),
            call(f"{name} = pm.Deterministic", [f'"{name}"', self.expr(value), *extra]),
            call("pm.Potential", [f'"{self.claim(f"{name}_prior")}"', density]),
        ]
        return "\n".join(lines)

    def _likelihood(self, likelihood: Likelihood) -> str:
        law, response = likelihood.law, likelihood.response
        name = self.names[response.name]
        site = self.claim(f"{name}_likelihood")
        if not self.is_spelled(likelihood):
            return self._potential(site, likelihood.density)
        if response.name not in self.model.inputs:
            return call("pm.Potential", [f'"{site}"', self._log_density(law, response)])
        return self._variable("", site, law, f"observed={name}", *self._dims(*response.dims))

    def _coordinates(self, dim: str) -> str:
        return f'"{self.dims[dim]}": range({self.sizes[dim]})'

    def _write(self) -> str:
        model, body = self.model, []
        for key, item in model.inputs.items():
            name = self.names[key]
            body.append(call(f"{name} = pm.Data", [f'"{name}"', name, *self._dims(*item.dims)]))
        body.append("")
        for step in model.steps:
            if isinstance(step, Definition):
                body.append(self.definition(step))
            else:
                body.append(self._parameter(step))
        body += map(self._likelihood, model.likelihoods)
        body += [self._potential(self.names[factor.name], factor.expr) for factor in model.factors]
        function = [
            f"coords = {{{', '.join(map(self._coordinates, self.sizes))}}}",
            "with pm.Model(coords=coords) as model:",
            *indented(body),
            "return model",
        ]
        return self.module(
            _IMPORTS, [call("def model", self.input_names, ":", 0), *indented(function)]
        )


PRINTER = PyMCPrinter
