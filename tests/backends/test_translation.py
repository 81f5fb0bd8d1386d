"""Each real backend's density against SciPy, and the traps of moving a model between them."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import harness
from harness import backends
from harness.model.evaluate import constrain, log_posterior
from tests import random_specs
from tests.support import (
    BACKENDS,
    QUICK,
    ROOT,
    assert_mean,
    assert_sd,
    assert_stats_are_those_of_nuts,
    densities,
    loaded,
    rows,
)


def assert_means_what_scipy_says(spec, names, **settings):
    job = loaded(spec.config, spec.frame, names, **settings)
    model = job.tuning.model
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (4, model.dimension))

    def expected(point):
        def values(u):
            return np.concatenate(
                [np.ravel(constrain(model, u)[name]) for name in job.plain.slices]
            )

        slopes = (
            np.array([values(point + h) - values(point - h) for h in 1e-6 * np.eye(len(point))])
            / 2e-6
        )
        return (
            spec.log_density({name: constrain(model, point)[name] for name in job.plain.slices})
            + np.linalg.slogdet(slopes)[1]
        )

    wanted = np.array([expected(point) for point in points])
    steps = 1e-6 * np.eye(model.dimension)
    gradient = (
        log_posterior(model, points[0] + steps) - log_posterior(model, points[0] - steps)
    ) / 2e-6
    for contender in job.live:
        found = densities(contender, points)
        assert np.ptp(found.log_density - wanted) < 1e-6, contender.name
        assert found.gradient is None or found.gradient[0] == pytest.approx(gradient, abs=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_SPECS", "1"))))
def test_the_whole_language_in_every_backend(seed):
    assert_means_what_scipy_says(random_specs.whole_language(seed), BACKENDS)


@pytest.mark.parametrize("seed", range(5, 15))
def test_rewritten_random_specs(seed):
    assert_means_what_scipy_says(random_specs.small(seed), ["emcee"])


# Independent little models, side by side so that they share one compile.
TRAPS = {
    "parameters": {
        "p": "beta(1, 1)",
        "boxed": "uniform(10, 12)",
        "even": "beta(100, 100)",
        "lambda": "normal(1/2, 1)",
        "a": "normal(0, 1)",
        "b": "normal(0, 10)",
        "rate": "beta(1, 1)",
        "far": "normal(1000000, 0.001)",
        "effect": "normal(0, 100, by=chain)",
        "eta": "normal(0, 1)",
        "logit": "normal(0, 1)",
    },
    "likelihood": {
        "target": "binomial(N, p, where=part == 1)",
        "a.b": "normal(a + b * a_b / offset, 1, where=part == 2)",
        "many": "binomial(N, rate, where=part == 3)",
        "a.b + 0": "normal(effect[chain], 0.01, where=part == 2)",
        "no": "bernoulli(normal_cdf(eta), where=part == 1)",
        "seven": "binomial(10, logistic(logit), where=part == 1)",
    },
}
TRAP_DATA = pd.DataFrame(
    {
        "part": [1, 2, 2, 2, 3],
        "N": [4, None, None, None, 40_000_000],
        "target": 1, "many": 12_000_000, "no": 0, "seven": 7, "offset": 2,
        "a_b": [None, 18, 20, 22, None],
        "a.b": [None, 20, 22, 24, None],
        "chain": [None, 100, 7, 42, None],
    }
)  # fmt: skip


@pytest.mark.xdist_group("traps")
class TestTraps:
    @pytest.fixture(scope="class")
    def run(self):
        return harness.compare(TRAPS, TRAP_DATA, **QUICK)

    @pytest.mark.parametrize("backend", BACKENDS)
    def test_posteriors(self, run, backend):
        run.assert_agree()
        own = rows(run, backend)
        means = {
            "p": 1 / 3,
            "boxed": 11,
            "even": 0.5,
            "lambda": 0.5,
            "a": 0.041099,
            "b": 2.194520,
            "far": 1e6,
        }
        for label, mean in (means | {"effect[7]": 22, "effect[42]": 24, "effect[100]": 20}).items():
            assert_mean(own.loc[label], mean)
        assert_sd(own.loc["rate"], 7.2457e-5)
        assert_sd(own.loc["far"], 0.001)

    def test_tails(self):
        job = loaded(TRAPS, TRAP_DATA)
        eta, logit = (job.tuning.model.slices[name].start for name in ("eta", "logit"))
        points = np.tile(job.tuning.gaussians[0].mean, (4, 1))
        points[:, eta], points[:, logit] = [0, 10, 40, 0], [0, 0, 0, 40]
        at_zero = np.array([np.log(0.5), np.log(0.5), np.log(120 / 1024)])
        for contender in job.live:
            found = densities(contender, points)
            likelihood = (
                found.log_density[1:] - found.log_density[0] + np.array([50, 800, 800]) + at_zero
            )
            assert likelihood == pytest.approx([-53.231285, -804.608442, -115.212508], abs=2e-6)
            if found.gradient is not None:
                assert found.gradient[1:3, eta] + [10, 40] == pytest.approx(
                    [-10.098093, -40.024969], abs=1e-6
                )

    def test_a_sampler_has_finished_when_its_clock_stops(self):
        for contender in loaded(TRAPS, TRAP_DATA).live:
            draws = contender.request("sample", replace(contender.plan, draws=20))[0].draws
            arrays = draws.values() if isinstance(draws, dict) else [draws]
            assert {type(x) for x in arrays} == {np.ndarray}

    def test_settings_are_read_back_and_seeds_repeat(self):
        settings = {
            "sampler": {"warmup": 321, "draws": 120, "chains": 3, "thin": 2, "max_depth": 2},
            "check": {"max_draws": 1},
        }
        first, again, other = (
            harness.compare(TRAPS, TRAP_DATA, seed=seed, cores=cores, **QUICK, **settings)
            for seed, cores in ((7, 2), (7, 1), (8, 2))
        )
        for name, item in first.result["backends"].items():
            assert (item["draws"], item["chains"], item["thin"]) == (120, 3, 2)
            assert item["algorithm"].endswith("thinned by 2")
            if name == "emcee":
                # Its stages take 33 steps, or a multiple of that.
                assert item["warmup"] in (33, 66, 132, 198, 297, 396)
                assert "our own" in item["algorithm"]
            else:
                assert (item["warmup"], item["max_depth"]) == (321, 2)
                assert_stats_are_those_of_nuts(first.draws(name), depth=2)
            assert item["seconds"]["total"] == pytest.approx(
                sum(item["seconds"][k] for k in ("compile", "prepare", "sample"))
            )
            assert np.array_equal(first.posterior(name).draws, again.posterior(name).draws)
            assert not np.array_equal(first.posterior(name).draws, other.posterior(name).draws)
        assert "nutpie" in first.result["backends"]["pymc"]["algorithm"]
        assert (first.verdict, first.exit_status) == ("inconclusive", 4)


@pytest.mark.parametrize("name", ["hmda_states", "boston_full_6"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_programs_in_models_are_current(name, backend):
    job = harness.api.job(name, None, ["emcee"], {}, {})
    plain = backends.plain_printer(backend, job.plain)
    tuned = backends.printer(backend, job.tuning.model)
    folder = ROOT / "models" / name
    programs = {
        folder / plain.filename: plain.source,
        folder / "tuned" / tuned.filename: tuned.source,
        (folder / "tuned" / tuned.filename).with_stem("model_whitened"): tuned.whitened(),
    }
    for file, source in filter(all, programs.items()):
        if os.environ.get("UPDATE_MODELS"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(source)
        assert file.read_text() == source, "Run this test with UPDATE_MODELS=1."
