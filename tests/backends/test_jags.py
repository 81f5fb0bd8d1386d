"""JAGS has no check of parity, so its programs are held to quadrature over SciPy's densities."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import harness
from harness import api
from harness.backends import declaration
from harness.model.distributions import WRITABLE
from tests.random_specs import DISCRETE, LINKS, SCIPY, log_pdf
from tests.support import BACKENDS, QUICK, ROOT, assert_mean, assert_sd, cli, rows

pytest.importorskip("pyjags")

ROWS = 8
X = np.linspace(-1, 1.5, ROWS)
DOSE = np.array([0, 0, 0.5, 1, 2, 3, 4, 6])
FRAME = pd.DataFrame(
    {
        "x": X,
        "dose": DOSE,
        "g": np.arange(ROWS) % 2,
        "n": [5, 3, 6, 4, 7, 5, 6, 8],
        "real": [0.62, 0.71, 0.55, 0.93, 0.68, 0.81, 0.74, 0.88],
        "bit": [0, 1, 0, 0, 1, 1, 0, 1],
        "count": [1, 1, 2, 1, 4, 3, 2, 6],
        "hits": [0, 0, 2, 1, 4, 3, 5, 7],
    }
)
REAL, BIT, COUNT, HITS, N = (FRAME[k].to_numpy() for k in ("real", "bit", "count", "hits", "n"))
# Each argument differs from the others, and from its own square and reciprocal.
NUMBERS = {"r": (0.4, 0.4, 0.4), "p": (3.5, 2.2, 0.6), "u": (0.3, 0.3), "n": (N,)}


class Cases:
    """Independent models of one parameter each, side by side in one program."""

    def __init__(self):
        self.parameters, self.likelihood, self.wanted, self.frame = {}, {}, {}, FRAME.copy()

    def add(self, prior, grid, log_density, likelihood=None, y=None):
        name = f"t{len(self.parameters)}"
        self.parameters[name] = prior
        if likelihood:
            self.frame[f"y_{name}"] = y
            self.likelihood[f"y_{name}"] = likelihood.replace("@", name)
        with np.errstate(all="ignore"):
            weights = special.softmax(
                np.nan_to_num(log_density(grid[:, None]).sum(axis=1), nan=-np.inf)
            )
        mean = weights @ grid
        self.wanted[name] = (prior, likelihood), mean, np.sqrt(weights @ (grid - mean) ** 2)

    def observed(self, likelihood, y, log_likelihood, low=-3.0, high=3.0):
        """With a normal prior that is cut off, unless the range is the usual one."""
        is_cut = (low, high) != (-3, 3)
        self.add(
            f"normal(0.2, 0.5{f', lower={low}, upper={high}' * is_cut})",
            midpoints(low, high),
            lambda t: log_likelihood(t) + stats.norm.logpdf(t, 0.2, 0.5) / ROWS,
            likelihood,
            y,
        )

    def check(self, **settings):
        config = {"parameters": self.parameters, "likelihood": self.likelihood}
        sampler = {"chains": 2, "draws": 2500, "warmup": 200}
        run = harness.fit(config, self.frame, backend="jags", sampler=sampler | settings, **QUICK)
        table = rows(run)
        for name, (case, mean, sd) in self.wanted.items():
            row = table.loc[name].rename(str(case))
            assert row["ess_bulk"] > 300, row
            assert_mean(row, mean)
            assert_sd(row, sd)


def midpoints(low, high):
    return low + (np.arange(4000) + 0.5) * (high - low) / 4000


def numbers(name):
    return [NUMBERS[kind][i] for i, kind in enumerate(SCIPY[name][0])]


def written(name, arguments, *extra):
    return f"{name}({', '.join(['n' if x is N else str(x) for x in (*arguments, *extra)])})"


def test_the_cases_cover_every_distribution():
    assert set(WRITABLE) == {*SCIPY, "uniform", "flat", "half_flat"}


def test_every_prior_whole_and_truncated():
    cases = Cases()
    # One weak observation makes the heavy tails light, and keeps JAGS from drawing from the prior.
    seen, likelihood = np.full(ROWS, 0.5), "normal(@, 4)"

    def add(prior, low, high, density):
        cases.add(
            prior,
            midpoints(low, high),
            lambda t: density(t) + ROWS * stats.norm.logpdf(0.5, t, 4),
            likelihood,
            seen,
        )

    for name in (name for name in SCIPY if name not in DISCRETE):
        support, arguments = WRITABLE[name].support, numbers(name)
        low, high = max(support.low, -9), min(support.high, 9)
        for extra, start, end in [
            ((), low, high),
            (("lower=0.45",), 0.45, high),
            (("upper=0.8",), low, 0.8),
        ]:
            prior = written(name, arguments, *extra)
            add(prior, start, end, lambda t, name=name, a=arguments: log_pdf(name, t, *a))
    add("inverse_gamma(3, 2, lower=0, upper=2)", 0, 2, stats.invgamma(3, scale=2).logpdf)
    for prior in ("uniform(0.5, 3)", "flat(lower=0.5, upper=3)"):
        add(prior, 0.5, 3, np.zeros_like)
    add("half_flat(upper=3)", 0, 3, np.zeros_like)
    cases.check()


def test_bounds_hold_in_the_samplers_that_jags_has_for_conjugate_pairs():
    cases = Cases()
    positive = [
        ("poisson(@)", COUNT, lambda t: stats.poisson.logpmf(COUNT, t)),
        ("exponential(@)", REAL, lambda t: stats.expon.logpdf(REAL, scale=1 / t)),
        ("gamma(2, @)", REAL, lambda t: stats.gamma.logpdf(REAL, 2, scale=1 / t)),
        ("inverse_gamma(2, @)", REAL, lambda t: stats.invgamma.logpdf(REAL, 2, scale=t)),
    ]
    unit = [("binomial(n, @)", HITS, lambda t: stats.binom.logpmf(HITS, N, t))]
    linear = [
        ("bernoulli(logistic(@))", BIT, lambda t: stats.bernoulli.logpmf(BIT, special.expit(t))),
        ("bernoulli(normal_cdf(@))", BIT, lambda t: stats.bernoulli.logpmf(BIT, special.ndtr(t))),
        ("poisson(exp(@))", COUNT, lambda t: stats.poisson.logpmf(COUNT, np.exp(t))),
        ("lognormal(@, 2)", REAL, lambda t: stats.lognorm.logpdf(REAL, 2, scale=np.exp(t))),
    ]
    for name, likelihoods in [
        *((name, positive) for name in ("exponential", "gamma")),
        *((name, linear) for name in ("normal", "half_normal")),
        ("beta", unit),
    ]:
        support, arguments = WRITABLE[name].support, numbers(name)
        for (text, y, f), (extra, low, high) in itertools.product(
            likelihoods,
            [("lower=0.6", 0.6, min(support.high, 9)), ("upper=0.5", max(support.low, -9), 0.5)],
        ):
            cases.add(
                written(name, arguments, extra),
                midpoints(low, high),
                lambda t, f=f, name=name, a=arguments: f(t) + log_pdf(name, t, *a) / ROWS,
                text,
                y,
            )
    for low, high in [(0, 1), (0.6, 1), (0, 0.5)]:
        cases.add(f"uniform({low}, {high})", midpoints(low, high), unit[0][2], *unit[0][:2])
    # A truncated response is no longer conjugate.
    cases.observed(
        "normal(@, 1, lower=0.5)", REAL, lambda t: stats.truncnorm.logpdf(REAL, 0.5 - t, np.inf, t)
    )
    cases.observed(
        "poisson(exp(@), lower=1)",
        COUNT,
        lambda t: stats.poisson.logpmf(COUNT, np.exp(t)) - stats.poisson.logsf(0, np.exp(t)),
    )
    cases.check()


def test_every_argument_of_every_likelihood_with_every_link():
    cases = Cases()
    for name, (kinds, _) in SCIPY.items():
        y = BIT if name == "bernoulli" else COUNT if name in DISCRETE else REAL
        for i, kind in enumerate(kinds):
            for text, inverse in LINKS.get(kind, [])[: None if name in DISCRETE else 1]:
                before, after = numbers(name)[:i], numbers(name)[i + 1 :]
                cases.observed(
                    written(name, [*before, text.format("@ * x / 2 + 0.75"), *after]),
                    y,
                    lambda t, name=name, y=y, f=inverse, a=before, b=after: log_pdf(
                        name, y, *a, f(t * X / 2 + 0.75), *b
                    ),
                )
    cases.check()


@pytest.mark.parametrize("sampler", ["tuned", "stock"])
def test_truncations_guards_zeros_and_functions(sampler):
    cases = Cases()
    for name, y, extra, low, high in [
        ("normal", REAL, "lower=0.5, upper=1", 0.5, 1),
        ("cauchy", REAL, "upper=1", -np.inf, 1),
        ("lognormal", REAL, "lower=0.5", 0.5, np.inf),
        ("exponential", REAL, "upper=1", 0, 1),
        ("poisson", COUNT, "lower=1", 0, np.inf),
        ("negative_binomial", COUNT, "lower=1", 0, np.inf),
    ]:

        def density(t, name=name, y=y, low=low, high=high):
            arguments = np.exp(t), *[0.7] * (len(SCIPY[name][0]) - 1)
            law = SCIPY[name][1](*arguments)
            return log_pdf(name, y, *arguments) - np.log(law.cdf(high) - law.cdf(low))

        rest = ["0.7"] * (len(SCIPY[name][0]) - 1)
        cases.observed(written(name, ["exp(@)", *rest, extra]), y, density, -2.0, 1.5)
    # A precision would hide the sign of this scale.
    cases.observed("normal(0.7, @ + 0.1)", REAL, lambda t: stats.norm.logpdf(REAL, 0.7, t + 0.1))
    cases.observed("poisson(1 + @ * x)", COUNT, lambda t: stats.poisson.logpmf(COUNT, 1 + t * X))
    cases.observed(
        "binomial(n, 1 - exp(-exp(@) * dose))",
        HITS,
        lambda t: stats.binom.logpmf(HITS, N, -np.expm1(-np.exp(t) * DOSE)),
    )
    cases.observed(
        "negative_binomial(exp(@) * dose, 3)",
        HITS,
        lambda t: stats.nbinom.logpmf(HITS, 3, 3 / (3 + np.exp(t) * DOSE)),
    )
    cases.observed(
        "binomial(n, logistic((@ + 0.5) * log(dose)))",
        HITS,
        lambda t: stats.binom.logpmf(HITS, N, special.expit((t + 0.5) * np.log(DOSE))),
    )
    for text, mean in {
        "log(1 + exp(3 * @ * x))": lambda t: np.logaddexp(0, 3 * t * X),
        "log1p(abs(@ + 2)) - sqrt(exp(@)) / -x": lambda t: np.log1p(abs(t + 2)) + np.exp(t / 2) / X,
        "(@ > x) / 2 - -(@ <= 0) - (@ - 1) ^ 3 / 4": lambda t: (
            (t > X) / 2 + (t <= 0) - (t - 1) ** 3 / 4
        ),
    }.items():
        cases.observed(
            f"normal({text}, 2)", REAL, lambda t, f=mean: stats.norm.logpdf(REAL, f(t), 2)
        )
    cases.check(name=sampler)


def with_outlier(far, outcome, times=400):
    """Rows that want a slope of about 1.5, and one far out that contradicts them."""
    x = np.append(np.repeat([-1, 1], times), far)
    y = (x > 0) ^ (np.arange(len(x)) % 15 == 0)
    return pd.DataFrame({"x": x, "y": np.append(y[:-1], outcome).astype(int), "n": 1})


@pytest.mark.parametrize(
    ("likelihood", "far", "log_cdf", "log_sf"),
    [
        ("bernoulli(normal_cdf(b * x))", 12, stats.norm.logcdf, stats.norm.logsf),
        ("bernoulli(logistic(b * x))", 60, stats.logistic.logcdf, stats.logistic.logsf),
        ("binomial(n, 1 - exp(-exp(b * x)))", 10, stats.gumbel_l.logcdf, stats.gumbel_l.logsf),
    ],
)
def test_an_outlier_counts_in_full(likelihood, far, log_cdf, log_sf):
    frame, b = with_outlier(far, 0), midpoints(0, 3)
    eta = b[:, None] * frame["x"].to_numpy()
    weights = special.softmax(np.where(frame["y"], log_cdf(eta), log_sf(eta)).sum(axis=1))
    config = {"parameters": {"b": "uniform(0, 3)"}, "likelihood": {"y": likelihood}}
    sampler = {"chains": 1, "draws": 1000, "warmup": 100}
    row = rows(harness.fit(config, frame, backend="jags", sampler=sampler, **QUICK)).loc["b"]
    assert_mean(row, mean := weights @ b)
    assert_sd(row, np.sqrt(weights @ (b - mean) ** 2))


@pytest.mark.parametrize(
    ("likelihood", "far", "outcome"),
    [("binomial(n, normal_cdf(b * x))", 12, 0), ("bernoulli(normal_cdf(b * x))", -100, 1)],
)
def test_a_probability_that_jags_still_rounds_fails_the_fit(likelihood, far, outcome):
    config = {"parameters": {"b": "uniform(0.8, 3)"}, "likelihood": {"y": likelihood}}
    sampler = {"chains": 1, "draws": 50, "warmup": 50}
    with pytest.raises(harness.HarnessError, match="JAGS rounds the probability of y in 1 of"):
        harness.fit(config, with_outlier(far, outcome), backend="jags", sampler=sampler, **QUICK)


def test_a_truncated_prior_is_normalised_for_its_parents():
    config = {
        "parameters": {"m": "normal(0, 1)", "t": "normal(m, 1, lower=1)", "u": "uniform(m, m + t)"},
        "likelihood": {"real": "normal(u, 2)"},
    }
    rng = np.random.default_rng(0)
    m = rng.normal(size=200_000)
    t = stats.truncnorm.rvs(1 - m, np.inf, m, random_state=rng)
    u = rng.uniform(m, m + t)
    weights = special.softmax(stats.norm.logpdf(REAL, u[:, None], 2).sum(axis=1))
    table = rows(harness.fit(config, FRAME, backend="jags", **QUICK))
    for name, x in {"m": m, "t": t, "u": u}.items():
        assert_mean(table.loc[name], weights @ x, x.std() * np.linalg.norm(weights))


def test_groups_matrices_and_a_reused_response_against_the_closed_form():
    config = {
        "parameters": {"T": "normal(1, 2)", "i": "normal(T, 0.5, by=g)", "b": "normal(0, 1)"},
        "likelihood": {"real": "normal(i[g] + b * real, 0.7)", "x": 'normal(i["1"] * real, 3)'},
    }
    groups = np.eye(2)[FRAME["g"]]
    # Each line is a whitened observation of (T, i[0], i[1], b), and then its value.
    lines = np.vstack(
        [
            [[0.5, 0, 0, 0, 0.5], [-2, 2, 0, 0, 0], [-2, 0, 2, 0, 0], [0, 0, 0, 1, 0]],
            np.column_stack([0 * X, groups, REAL, REAL]) / 0.7,
            np.column_stack([0 * X, 0 * X, REAL, 0 * X, X]) / 3,
        ]
    )
    formula = {
        "formula": "real ~ 0 + x + dose",
        "parameters": {"coefficients": "normal(0, 2)", "sigma": "uniform(0.9999, 1.0001)"},
    }
    plain = np.vstack([[[0.5, 0, 0], [0, 0.5, 0]], np.column_stack([X, DOSE, REAL])])
    for spec, system, names in [
        (config, lines, ["T", "i[0]", "i[1]", "b"]),
        (formula, plain, ["x", "dose"]),
    ]:
        run = harness.fit(spec, FRAME, backend="jags", **QUICK)
        assert "glm::" in run.result["backends"]["jags"]["algorithm"]
        design, y = system[:, :-1], system[:, -1]
        sds = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
        for name, mean, sd in zip(names, np.linalg.lstsq(design, y)[0], sds, strict=True):
            assert_mean(rows(run).loc[name], mean)
            assert_sd(rows(run).loc[name], sd)


@pytest.mark.parametrize("prior", ["flat()", "half_flat()", "flat(lower=s, upper=9)"])
def test_an_improper_prior_is_refused_before_any_fit(prior):
    config = {"parameters": {"s": "beta(2, 2)", "m": prior}, "likelihood": {"real": "normal(m, s)"}}
    with pytest.raises(harness.InputError, match="jags has no improper priors, and that of m is"):
        api.job(config, FRAME, ["emcee", "jags"], {}, {})


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(declaration, "find_spec", lambda name: None)
    with pytest.raises(harness.InputError, match=r"pip install '\.\[jags\]'"):
        harness.fit("hmda_states", backend="jags")


def test_the_seed_alone_decides_the_draws():
    config = {"formula": "bit ~ x + (1 | g)", "family": "bernoulli"}
    sampler = {"chains": 3, "draws": 20, "warmup": 30, "thin": 3}
    runs = [
        harness.compare(config, FRAME, backends="jags", sampler=sampler, seed=s, cores=c, **QUICK)
        for s, c in [(0, 1), (0, 2), (1, 2)]
    ]
    first, again, other = (run.posterior("jags").draws for run in runs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    own = runs[0].result["backends"]["jags"]
    assert (own["warmup"], own["thin"], own["draws"]) == (30, 3, 20)
    assert own["parity"]["state"] == "not checked"


BY_HAND = """\
data {
  N <- length(real)
}
model {
  m ~ dnorm(0, %s)
  tau ~ dgamma(2, 1)
  s <- 1 / sqrt(tau)
  for (i in 1:N) {
    real[i] ~ dnorm(m + g[i], tau)  # g counts from 1
  }
}
"""


@pytest.mark.parametrize(("precision", "verdict"), [(4, "agree"), (0.5, "disagree")])
def test_a_bugs_file_is_a_contender(tmp_path, precision, verdict):
    (path := tmp_path / "mine.bug").write_text(BY_HAND % precision)
    config = {
        "levels": {"g": [0, 1]},
        "parameters": {"m": "normal(0, 0.5)", "tau": "gamma(2, 1)"},
        "likelihood": {"real": "normal(m + 1 + odd, 1 / sqrt(tau))"},
    }
    frame = FRAME.assign(odd=FRAME["g"])
    run = harness.compare(config, frame, backends="emcee", contenders={"mine": path}, **QUICK)
    assert run.verdict == verdict
    assert run.result["backends"]["mine"]["parity"]["state"] == "not checked"
    assert "s" in rows(run, "mine").index
    assert "programs/by_hand_mine.bug" in run.files


def test_a_bugs_file_gets_its_start_and_samples_a_missing_value(tmp_path):
    (tmp_path / "d.json").write_text('{"y": [1, null, 2], "unused": 3}')
    # JAGS's own start, m = 0, would make `one` impossible.
    (path := tmp_path / "mine.txt").write_text(
        "model { m ~ dnorm(0, 1)\n one ~ dbern(m > 0)\n for (i in 1:3) { y[i] ~ dnorm(m, 1) } }"
    )
    entry = {"path": path, "backend": "jags", "start": {"m": 1}, "data": {"one": 1}}
    table = rows(harness.compare(None, tmp_path / "d.json", backends=[], contenders={"a": entry}))
    mean = stats.truncnorm.mean(-(3**0.5), np.inf, 1, 3**-0.5)
    assert_mean(table.loc["m"], mean)
    assert_mean(table.loc["y[2]"], mean)
    assert table.at["y[2]", "ess_bulk"] > 400


def by_hand(tmp_path, body, names="a"):
    (tmp_path / "d.json").write_text('{"y": [1, 2, 3], "w": [1, null, 3]}')
    (path := tmp_path / "mine.bug").write_text(f"model {{\n{body}\n}}")
    contenders = dict.fromkeys(names, path)
    return harness.compare(None, tmp_path / "d.json", backends=[], contenders=contenders, cores=1)


@pytest.mark.parametrize(
    ("body", "label", "mean"),
    [
        ("a[1] <- 0\n a[2] ~ dnorm(0, 1)\n y[3] ~ dnorm(a[2], 1)", "a[2]", 1.5),
        ("a[2] ~ dnorm(0, 1)\n y[3] ~ dnorm(a[2], 1)", "a[2]", 1.5),
        ("k ~ dbern(0.5)\n y[1] ~ dnorm(k, 1)", "k", special.expit(0.5)),
        ("m ~ dnorm(0, 1)\n w[2] <- m\n y[3] ~ dnorm(sum(w), 1)", "m", -0.5),
        ("k ~ dbetabin(2, 3, 10)", "k", 4),
    ],
)
def test_the_idioms_of_bugs(tmp_path, body, label, mean):
    run = by_hand(tmp_path, body, "ab")
    run.assert_agree()
    assert_mean(rows(run, "a").loc[label], mean)


@pytest.mark.parametrize(
    "slow",
    [
        "a[1] <- 0\n a[2] ~ dt(0, 1, 5)\n a[3] ~ dt(0, 1, 5)\n y[1] ~ dt(sum(a), 1e8, 5)",
        "a ~ dpois(1e6)\n b ~ dpois(1e6)\n y[1] ~ dnorm(a - b, 1)",
    ],
)
def test_a_constant_element_or_whole_numbers_hide_no_poor_mixing(tmp_path, slow):
    run = by_hand(tmp_path, f"m ~ dnorm(0, 1)\n {slow}")
    assert run.exit_status == 4


def test_a_mistake_in_a_bugs_file_is_named(tmp_path):
    contenders = {}
    for name, text in {"syntax": "m ~ dnorm(0, 1", "data": "m ~ dnorm(absent, 1)"}.items():
        contenders[name] = tmp_path / f"{name}.jags"
        contenders[name].write_text(f"model {{\n{text}\n}}\n")
    found = harness.compare(None, FRAME, backends=[], contenders=contenders).result["backends"]
    assert "line 3" in found["syntax"]["error"]
    assert "absent" in found["data"]["error"]


def test_the_first_studys_own_settings():
    sampler = {"chains": 1, "draws": 10_000, "thin": 5}
    run = harness.fit("hmda_states", backend="jags", sampler=sampler, **QUICK)
    own = run.result["backends"]["jags"]
    assert (own["status"], own["evaluations"], own["thin"]) == ("ok", 50_000, 5)
    reference = pd.read_csv(ROOT / "tests/reference/jags_posterior.csv", index_col="parameter")
    for label, row in reference.iterrows():
        assert_mean(rows(run).loc[label], row["mean"], row["mcse_mean"])


@pytest.mark.parametrize(
    "name", ["hmda_states", "boston_lpm_2", "boston_probit_2", "boston_logit_2"]
)
def test_it_agrees_with_the_other_four_on_the_studies(name):
    run = harness.compare(name, backends=["all", "jags"], **QUICK)
    run.assert_agree()
    assert run.result["comparison"]["compared"] == [*BACKENDS, "jags"]


def test_an_export_runs_without_the_harness_and_as_a_contender(tmp_path):
    assert cli("task=export", "backend=jags", "hydra.run.dir=.", cwd=tmp_path).returncode == 0
    contenders = {"mine": tmp_path / "model.bug"}
    harness.compare("hmda_states", backends="emcee", contenders=contenders, **QUICK).assert_agree()
    done = subprocess.run(
        [sys.executable, tmp_path / "run_jags.py"], capture_output=True, text=True
    )
    line = next(x for x in done.stdout.splitlines() if x.startswith("mu_delta "))
    assert float(line.split("[")[1].strip(" ]")) == pytest.approx(0.718, abs=0.02)
