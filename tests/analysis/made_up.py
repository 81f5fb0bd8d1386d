"""Analyses of made-up draws. Their arithmetic is the same whatever the draws' distribution."""

import json

import numpy as np
from pydantic import TypeAdapter

from harness import analysis
from harness.agreement.posterior import Posterior
from harness.configs import loading
from harness.configs.checking import read_settings
from harness.fitting.generated import variables_of
from harness.formats.findings import Findings
from harness.model.evaluate import constrain
from harness.model.simulate import outputs
from harness.optimize.stable import stabilised
from harness.records.run import to_json
from tests.support import problem

_FINDINGS = TypeAdapter(Findings)
SETTINGS = loading.default_settings("tuned", ["emcee"])


def analysed(config, frame, seed=0, count=200, spread=0.3, **settings):
    """Return what analysis.json would hold, and each reported quantity's draws by its label."""
    built, rng = problem(frame, **config), np.random.default_rng(seed)
    model, requests = built.model, analysis.read_requests(built)
    with np.errstate(all="ignore"):
        scope = constrain(model, rng.normal(0, spread, (count, model.dimension)))
        reported = outputs(scope, (count,), rng)
    values = {variable: reported[variable.name] for variable in variables_of(model)}
    posterior = Posterior.of({v: x[None, None] for v, x in values.items()}, None, False)
    chosen = read_settings(loading.merged(SETTINGS, settings))
    found = analysis.analyse(built, requests, stabilised(model), posterior, chosen)
    stored = json.loads(to_json(found))
    _FINDINGS.validate_python(stored, strict=True)
    return stored, {v.label: x for v, x in values.items()}
