"""Prints the PyMC model for people to read."""

from harness.backends.plain import Plain, driver
from harness.backends.pymc.printer import PyMCPrinter
from harness.backends.python_printing import call
from harness.backends.wrapping import literal
from harness.model.distributions.multivariate import LKJ_CHOLESKY
from harness.model.law import Law
from harness.model.tree import Definition, Parameter

# More would bury the model. An export has them all in labels.json.
MAX_LABELS = 1000


class PlainPyMC(Plain, PyMCPrinter):
    driver = driver("""\
import pymc as pm
from model_pymc import model

built = model(**read_data("pymc_data.json"))
fit = pm.sample(model=built, chains=4, target_accept=0.9, random_seed=0, progressbar=False)
draws = {name: x.values for name, x in fit.posterior.data_vars.items()}
quantities = read("pymc_quantities.json")
diagnostics = f"Divergences: {fit.sample_stats['diverging'].values.sum()}\"""")

    def definition(self, step: Definition) -> str:
        if step.name not in self.reported:
            return super().definition(step)
        name, dims = self.names[step.name], step.expr.dims
        # The two sides of a matrix cannot have one name.
        extra = self._dims(*dims) if len(set(dims)) == len(dims) else []
        return call(f"{name} = pm.Deterministic", [f'"{name}"', self.expr(step.expr), *extra])

    def _variable(self, target: str, name: str, law: Law, *extra: str) -> str:
        if not (self.is_export and law.distribution is LKJ_CHOLESKY):
            return super()._variable(target, name, law, *extra)
        own, size = self.claim(f"{name}_transform"), self.sizes[law.arguments[-1].dims[0]]
        lines = [
            "# In PyMC 6.5, the usual transform's name breaks pm.compute_log_likelihood.",
            f"{own} = pm.distributions.transforms.CholeskyCorrTransform({size})",
            f'{own}.name = "corr"',
            super()._variable(target, name, law, *extra, f"default_transform={own}"),
        ]
        return "\n".join(lines)

    def _parameter(self, parameter: Parameter) -> str:
        lines = super()._parameter(parameter)
        if free := self.names.pop(" free", None):
            self.free_names[parameter.name] = free
        return lines

    def _coordinates(self, dim: str) -> str:
        labels = self.model.labels.get(dim, ())
        if len(labels) != self.model.sizes[dim] or len(labels) > MAX_LABELS:
            return super()._coordinates(dim)
        if labels == tuple(str(i + 1) for i in range(len(labels))):
            return f'"{self.dims[dim]}": range(1, {self.sizes[dim]} + 1)'
        return f'"{self.dims[dim]}": [{", ".join(map(literal, labels))}]'


PRINTER = PlainPyMC
