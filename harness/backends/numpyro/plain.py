"""Prints the NumPyro function for people to read."""

from harness.backends.numpyro.printer import NumPyroPrinter, Statement
from harness.backends.plain import Plain, driver
from harness.backends.python_printing import call
from harness.model.expressions import Expr
from harness.model.tree import Definition


class PlainNumPyro(Plain, NumPyroPrinter):
    driver = driver("""\
import jax
import numpyro
from model_numpyro import model

numpyro.enable_x64()
numpyro.set_host_device_count(4)
kernel = numpyro.infer.NUTS(model, target_accept_prob=0.9)
mcmc = numpyro.infer.MCMC(
    kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False
)
mcmc.run(jax.random.key(0), **read_data("numpyro_data.json"))
draws, quantities = mcmc.get_samples(group_by_chain=True), read("numpyro_quantities.json")
diagnostics = f"Divergences: {mcmc.get_extra_fields()['diverging'].sum()}\"""")

    def definition(self, step: Definition) -> str:
        if step.name not in self.reported:
            return super().definition(step)
        name = self.names[step.name]
        return call(f"{name} = numpyro.deterministic", [f'"{name}"', self.expr(step.expr)])

    def _factor(self, name: str, term: Expr) -> Statement:
        """Left unsummed, it gives `log_likelihood` a value for each row."""
        return None, call("numpyro.factor", [f'"{name}"', self.expr(term)])


PRINTER = PlainNumPyro
