"""ArviZ runs on our draws, and the groups that it reads are right."""

import pickle

import arviz as az
import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness.prediction import for_arviz
from harness.prediction.for_arviz import GROUPS
from harness.report.terminal import show_run
from tests.support import BACKENDS, COUNTS, QUICK, ROOT

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore:::arviz_stats", "ignore:::arviz_plots")
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.normal(size=40), "w": RNG.choice([0, 0.5, 1, 3], 40)})
FRAME["y"] = np.abs(1 + FRAME["x"] / 2 + RNG.normal(size=40))
FRAME["draw"] = RNG.poisson(3, 40)
FRAME["late"] = np.where(FRAME["y"] > 1.5, "right", "none")
FRAME["t"] = FRAME["y"].clip(upper=1.5)
FRAME.loc[4, "x"] = np.nan
MODEL = {
    "missing": "drop",
    "parameters": {
        "a": "normal(1, 2, lower=0.5)",
        "b": "student_t(4, 0, 1)",
        "sigma": "half_normal(2)",
        "rate": "gamma(3, 1)",
        "hazard": "gamma(2, 2)",
    },
    "likelihood": {
        "y": "normal(a + b * x, sigma, lower=0, weight=w)",
        "draw": "poisson(rate, where=x > 0)",
        "t": "exponential(hazard, cens=late)",
    },
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    harness.fit(MODEL, FRAME, backend="emcee", output=folder, **QUICK)
    return harness.load(folder)


def column(tree, name):
    return tree.posterior[name].to_numpy()[..., None]


def test_the_log_likelihood_is_scipys_on_the_tables_rows(run):
    tree, kept = run.draws(groups="log_likelihood", thin=10), FRAME.dropna()
    a, b, sigma, rate, hazard = (column(tree, name) for name in MODEL["parameters"])
    weighed, positive = kept[kept["w"] > 0], kept[kept["x"] > 0]
    mean, time = a + b * weighed["x"].to_numpy(), stats.expon(scale=1 / hazard)
    truncated = stats.truncnorm(-mean / sigma, np.inf, mean, sigma).logpdf(weighed["y"])
    expected = {
        "y": (weighed, weighed["w"].to_numpy() * truncated),
        "draw": (positive, stats.poisson(rate).logpmf(positive["draw"])),
        "t": (kept, np.where(kept["late"] == "none", time.logpdf(kept["t"]), time.logsf(1.5))),
    }
    for (name, (rows, density)), key in zip(expected.items(), tree.log_likelihood, strict=True):
        found = tree.log_likelihood[key]
        assert found[found.dims[2]].to_numpy().tolist() == (rows.index + 1).tolist()
        np.testing.assert_allclose(found, density, rtol=1e-9)
        np.testing.assert_array_equal(tree.observed_data[key], rows[name])


def test_the_priors_and_the_simulations_follow_their_laws(run):
    tree = run.draws(groups=GROUPS, thin=2)
    laws = {"a": stats.truncnorm(-0.25, np.inf, 1, 2), "b": stats.t(4), "rate": stats.gamma(3)}
    for name, law in laws.items():
        np.testing.assert_allclose(tree.log_prior[name], law.logpdf(tree.posterior[name]))
        assert stats.kstest(tree.prior[name].to_numpy().ravel(), law.cdf).pvalue > 1e-4
    # Each simulation goes with its own draw, and is not censored.
    for group, source in (("posterior_predictive", "posterior"), ("prior_predictive", "prior")):
        scaled = (tree[group]["t"] * tree[source]["hazard"]).to_numpy().ravel()
        assert stats.kstest(scaled, "expon").pvalue > 1e-4
        assert tree[group]["y"].min() > 0
    alone = run.draws(groups="prior_predictive", thin=2)
    assert alone.prior_predictive.equals(tree.prior_predictive)
    assert set(run.draws().children) == {"posterior", "sample_stats", "observed_data"}
    assert pickle.loads(pickle.dumps(run)).summary.equals(run.summary)


@pytest.mark.xdist_group("hmda")
@pytest.mark.parametrize("backend", BACKENDS)
def test_arviz_runs_on_each_backend(backend, compared):
    run = compared("hmda_states")
    thin = run.posterior(backend).count // 1000
    tree = run.draws(backend, ["log_likelihood", "log_prior", "posterior_predictive"], thin=thin)
    counts, drawn = pd.read_csv(COUNTS), tree.posterior.isel(chain=-1, draw=-1)
    alpha, delta = (drawn[x].sel(state=counts["state"].to_numpy()) for x in ("alpha", "delta"))
    chance = stats.logistic.cdf(alpha.to_numpy() + delta.to_numpy() * counts["white"])
    expected = stats.binom.logpmf(counts["r"], counts["n"], chance)
    np.testing.assert_allclose(tree.log_likelihood["r"][-1, -1], expected)
    assert set(tree.log_prior) == {"mu_alpha", "mu_delta", "sigma_alpha", "sigma_delta"}
    assert az.psense_summary(tree, var_names=["mu_delta"]).at["mu_delta", "prior"] < 0.05
    if backend != "emcee":
        assert (az.bfmi(tree)["energy"] > 0.3).all()
    if backend == "stan":
        assert az.plot_energy(tree).viz["figure"].item().axes
        assert az.plot_ppc_dist(tree, kind="ecdf", num_samples=3).viz["figure"].item().axes


def test_arviz_finds_our_own_loo_for_a_model_and_for_its_port(tmp_path, capsys):
    (port := tmp_path / "port.stan").write_text(
        "data { int N; vector[N] y; } parameters { real mu; real<lower=0> sigma; }"
        " model { mu ~ normal(0, 5); sigma ~ normal(0, 2); y ~ normal(mu, sigma); }"
    )
    config = {
        "parameters": {"mu": "normal(0, 5)", "sigma": "half_normal(2)"},
        "likelihood": {"y": "normal(mu, sigma)"},
    }
    settings = {"sampler": {"draws": 500}, "check": {"max_draws": 2000}, "loo": True, **QUICK}
    run = harness.compare(
        config,
        FRAME,
        backends={"stan": {"engine": "stanli"}},
        contenders={"mine": port},
        **settings,
    )
    trees = {name: run.draws(name, ["log_likelihood"]) for name in run.fitted}
    assert run.analysis["loo"]["draws"] == run.posterior("stan").count
    ours, theirs = run.analysis["loo"], az.loo(trees["stan"], pointwise=True, reff=1.0)
    assert theirs.elpd_i.to_numpy() == pytest.approx(ours["pointwise"], abs=1e-4)
    expected = (ours["elpd"], ours["error"], ours["effective_parameters"])
    assert (theirs.elpd, theirs.se, theirs.p) == pytest.approx(expected, abs=1e-3)
    assert az.compare(trees, round_to="none")["elpd"].tolist() == pytest.approx(
        [ours["elpd"]] * 2, abs=0.5
    )
    assert (az.bfmi(trees["mine"])["energy"] > 0.3).all()
    show_run(run)
    assert f"{ours['elpd']:.1f} ± {ours['error']:.1f}" in capsys.readouterr().out


def test_a_run_of_format_1_gives_every_group():
    tree = harness.load(ROOT / "tests/reference/format_1").draws(groups=GROUPS)
    expected = stats.binom.logpmf(tree.observed_data["r"], 4, column(tree, "p"))
    np.testing.assert_allclose(tree.log_likelihood["r"], expected)
    assert tree.posterior_predictive["r"].dtype.kind == "i"
    assert np.isfinite(az.loo(tree).elpd)


def test_what_cannot_be_given_is_refused(run, monkeypatch):
    with pytest.raises(harness.InputError, match="Did you mean 'log_likelihood'"):
        run.draws(groups=["loglikelihood"])
    with pytest.raises(harness.InputError, match="thin: expected a whole number"):
        run.draws(thin=0)
    changed = harness.load(run.folder)
    spec = changed.files["model/spec.yaml"]
    changed.files["model/spec.yaml"] = spec.replace(b"student_t(4, 0, 1)", b"flat()")
    for group in ("log_prior", "prior", "prior_predictive"):
        with pytest.raises(harness.InputError, match=r"b was fitted with the prior student_t\(4"):
            changed.draws(groups=group)
    assert "log_likelihood" in changed.draws(groups="log_likelihood", thin=50).children
    next(item for item in changed.quantities if item["name"] == "b")["definition"] = "flat()"
    with pytest.raises(harness.InputError, match="cannot give prior: the prior of b is improper"):
        changed.draws(groups="prior")
    assert not changed.draws(groups="log_prior").log_prior["b"].any()
    del (bare := harness.load(run.folder)).files["model/spec.yaml"]
    with pytest.raises(harness.InputError, match="cannot give log_prior: it has only programs"):
        bare.draws(groups="log_prior")
    monkeypatch.setattr(for_arviz, "free_memory", lambda: 1_000_000)
    with pytest.raises(harness.InputError, match=r"would take .* thin=\d+") as refusal:
        run.draws(groups="log_likelihood")
    thin = int(str(refusal.value).rpartition("=")[2][:-1])
    assert "log_likelihood" in run.draws(groups="log_likelihood", thin=thin).children
