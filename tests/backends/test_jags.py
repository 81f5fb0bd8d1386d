"""JAGS has no check of parity, so its programs are held to quadrature over SciPy's densities."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import harness
from harness import api
from harness.model.distributions import WRITABLE
from tests import families
from tests.jags_table import DOSE, FRAME, ROWS, X
from tests.random_specs import DISCRETE, LINKS, SCIPY, log_pdf
from tests.support import QUICK, assert_mean, assert_sd, rows

pytest.importorskip("pyjags")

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

    for name in (name for name in SCIPY if name not in (*DISCRETE, "skew_normal")):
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
        if name == "skew_normal":
            continue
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
    for family, law in [
        ("zero_inflated_poisson", "zero_inflated(poisson(exp(@ * x)), logistic(@))"),
        ("hurdle_negbinomial", "hurdle(negative_binomial(exp(@ * x), 2), logistic(@))"),
    ]:
        cases.observed(law, COUNT, lambda t, f=family: families.log_density(f, COUNT, t * X, 2, t))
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
    cases.observed(
        "mixture(0.3, poisson(exp(@) * dose), poisson(2))",
        COUNT,
        lambda t: np.log(
            0.3 * stats.poisson.pmf(COUNT, np.exp(t) * DOSE) + 0.7 * stats.poisson.pmf(COUNT, 2)
        ),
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


def test_the_long_tail_of_a_lognormal_prior_is_reached():
    config = {
        "parameters": {"k": "lognormal(2, 2)"},
        "likelihood": {"count": "negative_binomial(2.5, k)"},
        "derived": {"is_far": "k > 300"},
    }
    sampler = {"chains": 2, "draws": 2000, "warmup": 200}
    table = rows(harness.fit(config, FRAME, backend="jags", sampler=sampler, **QUICK))
    k = np.exp(logs := midpoints(-8, 14))[:, None]
    density = stats.nbinom.logpmf(COUNT, k, k / (k + 2.5)).sum(axis=1)
    weights = special.softmax(density + stats.norm.logpdf(logs, 2, 2))
    assert table.loc["k", "ess_tail"] > 1000
    assert_mean(table.loc["is_far"], weights @ (k[:, 0] > 300))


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
