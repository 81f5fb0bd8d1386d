"""Prints the NumPy log density for people to read."""

import re
from collections.abc import Iterable

from harness.backends.emcee.printer import EmceePrinter
from harness.backends.plain import Plain, driver
from harness.model.tree import Definition, Parameter


class PlainEmcee(Plain, EmceePrinter):
    driver = driver("""\
import emcee
from model_emcee import constrain, dimension, log_prob

data, chains = read_data("emcee_data.json"), []
size = dimension(**data)
walkers = max(32, 2 * size + 2)
# An ensemble's walkers depend on each other, so each ensemble counts as one chain.
for seed in range(4):
    sampler = emcee.EnsembleSampler(walkers, size, log_prob, kwargs=data, vectorize=True)
    sampler.random_state = np.random.RandomState(seed).get_state()
    start = np.random.default_rng(seed).normal(0, 0.1, (walkers, size))
    sampler.run_mcmc(start, 100, thin_by=20)
    chains.append(constrain(np.vstack(sampler.get_chain(discard=50).swapaxes(0, 1)), **data))
draws = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
quantities = read("emcee_quantities.json")
diagnostics = "If any r_hat is above 1.01, run the ensembles for longer.\"""")

    def _density_steps(self) -> Iterable[Parameter | Definition]:
        return self.density_steps()

    def _constrain(self, unpack: list[str], sizes: list[str]) -> list[str]:
        body = [*unpack, *map(self.definition, self.needed(self.kept()))]
        words = set(re.findall(r"\w+", "\n".join(body)))
        own = {p.name: p.dims for p in self.model.parameters}
        own |= {name: x.dims for name, x in self.model.definitions.items() if name in self.reported}
        return self._returning([x for x in self.input_names if x in words], body, own)


PRINTER = PlainEmcee
