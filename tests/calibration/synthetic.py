"""Autocorrelated chains from a known Gaussian, put through the real rounds and checks."""

import numpy as np
from scipy import signal

from harness.agreement import verdict
from harness.agreement.posterior import Posterior, Variable
from harness.backends.protocol import Batch, Program
from harness.configs import loading
from harness.configs.checking import read_settings
from harness.fitting import rounds
from harness.fitting.contender import Live
from harness.system.progress import Progress

FAULTS = ("mean", "sd", "correlation")


class Synthetic(Live):
    """AR(1) chains. The first two of its parameters have correlation 0.3, and any fault."""

    def __init__(self, name, settings, size, autocorrelation, fault=None):
        super().__init__(name, Program("synthetic", "", {}), settings, Progress())
        self.size, self.phi, self.fault = size, autocorrelation, fault
        self.state = (
            np.random.default_rng(self.seed()).standard_normal((size, 4, 1, 1)) * autocorrelation
        )

    def request(self, method, plan):
        noise = np.random.default_rng(plan.seed).standard_normal((self.size, 4, 1, plan.draws))
        x, self.state = signal.lfilter(
            [np.sqrt(1 - self.phi**2)], [1, -self.phi], noise, zi=self.state
        )
        rho = 0.3 + 0.25 * (self.fault == "correlation")
        x[0] = (rho * x[1] + np.sqrt(1 - rho**2) * x[0]) * (1 + 0.2 * (self.fault == "sd"))
        x[0] += 0.2 * (self.fault == "mean")
        return Batch(x, {}, 0), 1.0

    def interpret(self, batch, rng):
        return Posterior(
            (Variable("x", "x", True, "i", tuple(map(str, range(self.size)))),), batch.draws
        )


def trial(seed, size, fault=None, count=2):
    """Return the verdict on `count` contenders, of which the last has the fault."""
    settings = read_settings(loading.default_settings("tuned", []) | {"seed": seed})
    phis = np.random.default_rng(seed).uniform(-0.2, 0.6, count)
    contenders = [
        Synthetic(f"c{i}", settings, size, phi, fault if i == count - 1 else None)
        for i, phi in enumerate(phis)
    ]
    comparison = rounds.run(contenders, settings, Progress(), lambda: None)
    return verdict.decide({c.name: c.standing for c in contenders}, comparison)
