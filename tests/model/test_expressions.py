"""Generated expressions with zeros in their data: every rewrite against SciPy."""

import os

import numpy as np
import pytest

from harness.agreement import parity
from harness.model.derivatives import Derivatives
from harness.model.evaluate import log_posterior
from harness.optimize.collapse import collapsed
from harness.optimize.stable import for_sampling, stabilised
from tests.random_expressions import RandomExpression, draw_free, expected
from tests.support import BACKENDS, densities, loaded, problem


def points_near(spec, model, count=6):
    """Return the truth and points about it, then points of any sign."""
    rng = np.random.default_rng(0)
    truth, *others = (
        np.concatenate([free[name] for name in model.slices])
        for free in [spec.truth, *(draw_free(rng) for _ in range(count // 2))]
    )
    return np.array([*(truth + rng.normal(0, 0.01, (count // 2, len(truth)))), *others])


def assert_matches(log_density, gradient, wanted):
    """Compare up to a constant. SciPy's tails lose their digits, so far points prove less."""
    best = wanted.log_density.argmax()
    assert np.isfinite(wanted.log_density[best])
    gaps = wanted.log_density - wanted.log_density[best]
    near = np.isfinite(gaps) & wanted.is_precise
    assert (log_density - log_density[best])[near] == pytest.approx(gaps[near], rel=1e-7, abs=1e-7)
    assert not np.isfinite(log_density[np.isinf(gaps) & wanted.is_precise]).any()
    if gradient is not None:
        size = 1 + np.abs(wanted.gradient[near]).max(axis=1, keepdims=True)
        errors = np.abs(gradient[near] - wanted.gradient[near]) - 3 * wanted.error[near]
        assert (errors < 1e-6 * size).all()
    return near


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_EXPRESSIONS", "70"))))
def test_rewritten_densities_and_gradients(seed):
    spec = RandomExpression(seed)
    written = problem(spec.frame, **spec.config).model
    points = points_near(spec, written)
    wanted = expected([spec], written.slices, points)
    for model in (stabilised(written), plain := for_sampling(written), collapsed(plain)):
        assert all(np.isfinite(x).all() for x in model.density_only().data.values())
        _, gradients, curvatures = zip(*map(Derivatives(model).at, points), strict=True)
        near = assert_matches(log_posterior(model, points), np.array(gradients), wanted)
        assert near.any()
        assert all(np.isfinite(curvatures[i].shared).all() for i in np.flatnonzero(near))
    exact = log_posterior(stabilised(written), points)[near]
    assert exact == pytest.approx(wanted.log_density[near], rel=1e-7)


@pytest.mark.parametrize("batch", range(int(os.environ.get("RANDOM_BATCHES", "1"))))
def test_in_every_backend(batch):
    """Seven expressions share one compile. Some have rows of their own, which can be dropped."""
    sampler = ("stock", "tuned")[batch % 2]
    specs = {f"y{i}": RandomExpression(100 * batch + i, f"y{i}") for i in range(7)}
    first = specs["y0"]
    likelihoods = {
        name: spec.text if (i + batch // 2) % 2 else f"{spec.text[:-1]}, where=g >= 0)"
        for i, (name, spec) in enumerate(specs.items())
    }
    frame = first.frame.assign(**{name: spec.y for name, spec in specs.items()})
    job = loaded(
        first.config | {"likelihood": likelihoods}, frame, BACKENDS, sampler={"name": sampler}
    )
    points = points_near(first, job.tuning.model)
    wanted = expected(specs.values(), job.tuning.model.slices, points)
    probes, _, reference = parity.reference(job.plain, job.tuning, np.random.default_rng(0))
    for contender in job.live:
        found = densities(contender, points)
        assert assert_matches(found.log_density, found.gradient, wanted).sum() > 1, contender.name
        result = reference.check(densities(contender, probes), by_hand=False)
        assert result.state == "passed", (contender.name, result.detail)
