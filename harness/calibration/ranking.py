"""Fits one simulation in one contender, until its draws can be thinned to independent ones."""

import math
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.calibration import uniformity
from harness.calibration.series import Outcome
from harness.calibration.simulation import labels_of, quantities
from harness.errors import BackendError, listed
from harness.fitting.contender import Live
from harness.model.recovery import is_whole, recover
from harness.model.tree import Model

# Over all chains. A rank needs far fewer draws than a comparison does.
FIRST_DRAWS = 1000
# Limits that suit precise estimates would mostly pick up the noise of so short a fit.
LIMITS: dict[str, Any] = {"max_rhat": 1.05, "min_ess": 2.0 * (uniformity.DRAWS + 1)}


def _spaced(contender: Live, model: Model) -> Array:
    posterior = contender.posterior
    assert posterior is not None
    chosen = uniformity.spaced(posterior.count)
    values = recover(model, {name: x[chosen] for name, x in posterior.named().items()})
    if not is_whole(model, values):
        raise BackendError(
            f"its draws lack {listed([name for name in model.slices if name not in values])}."
            " Calibration needs every parameter: match them under the contender's `names`."
        )
    return quantities(model, values)


def ranked(contender: Live, model: Model, truth: Array) -> Outcome:
    """No decision here looks at the truth, so the fits that are kept still have uniform ranks."""
    sampler, check = contender.settings.sampler, contender.settings.check
    true = tuple(truth.tolist())
    size = sampler.draws or math.ceil(FIRST_DRAWS / sampler.chains)
    contender.load()
    while True:
        contender.grow(size)
        draws, found = _spaced(contender, model), contender.convergence
        assert found is not None
        problems = found.problems
        if not problems:
            sizes = uniformity.effective_sizes(draws)
            if sizes.min() >= uniformity.LEAST_ESS:
                rng = np.random.default_rng(contender.seed(1 << 21))
                return Outcome(
                    "ok", "", true, tuple(uniformity.ranks_of(truth, draws, rng).tolist())
                )
            problems = (f"the draws of {labels_of(model)[sizes.argmin()]} are too correlated.",)
        size = min(2 * size, contender.room())
        count = contender.standing.draws
        # By then the share of divergences is known, and more draws would not lower it.
        diverges = count >= 8 * FIRST_DRAWS and found.divergences > check.max_divergent * count
        if diverges or not found.curable or size < contender.drawn + 20:
            return Outcome("unconverged", " ".join(problems), true)
