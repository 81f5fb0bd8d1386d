"""The laws of the families against SciPy: in every backend, far into their tails, and at zeros."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from harness.errors import InputError
from harness.model.derivatives import Derivatives
from harness.model.distributions import WRITABLE, by_mean
from harness.model.evaluate import Scope, evaluate, log_density, log_likelihood, log_posterior
from harness.model.expressions import number
from harness.model.law import Law
from harness.model.simulate import draw
from harness.optimize.stable import for_sampling, stabilised
from harness.spec.families import FAMILIES
from tests import families
from tests.support import densities, loaded, problem

_INNER = {
    "gamma": "gamma_mean(exp({eta}), k)",
    "lognormal": "lognormal({eta}, k)",
    "weibull": "weibull_mean(exp({eta}), k)",
    "exponential": "exponential_mean(exp({eta}))",
    "beta": "beta_mean(logistic({eta}), k)",
    "beta_binomial": "beta_binomial_mean(6, logistic({eta}), k)",
    "skew_normal": "skew_normal_mean({eta}, k, -1.7)",
    "poisson": "poisson(exp({eta}))",
    "negbinomial": "negative_binomial(exp({eta}), k)",
    "binomial": "binomial(6, logistic({eta}))",
}
X, ZEROS = np.array([0.1, -0.3, 0.2, 0.0]), np.array([0, 1, 1, 0])


def _response(family):
    wrapper, name = families.parts(family)
    y = np.array([6, 1, 3, 0]) if "binomial" in name or name == "poisson" else X + 0.5
    return y * ZEROS if wrapper else y


def assert_exact_with_predictors_at_40(backends, monkeypatch):
    """Side by side in one model. Each has two parameters, and is moved far out in its turn."""
    for law in (x for x in vars(by_mean).values() if hasattr(x, "same_as")):
        monkeypatch.setitem(WRITABLE, law.name, law)
    # With a predictor for the share, and, where libraries then have other forms, with none.
    cases = [(name, True) for name in families.NAMES]
    cases += [
        (name, False) for name in ("zero_inflated_poisson", "hurdle_gamma", "hurdle_lognormal")
    ]
    frame, likelihood = pd.DataFrame({"x": X, "case": 0}), {}
    for i, (family, is_linked) in enumerate(cases):
        wrapper, name = families.parts(family)
        inner = _INNER[name].format(eta=f"a{2 * i} + x")
        share = f"logistic(a{2 * i + 1})" if is_linked else "k / 4"
        frame[f"y{i}"] = _response(family)
        likelihood[f"y{i}"] = f"{wrapper}({inner}, {share})" if wrapper else inner
    parameters = {f"a{i}": "normal(0, 10)" for i in range(2 * len(cases))}
    parameters = {
        name: x
        for name, x in parameters.items()
        if any(f"{name} " in law or f"{name})" in law for law in likelihood.values())
    }
    config = {"parameters": parameters | {"k": "uniform(1, 2)"}, "likelihood": likelihood}
    job = loaded(config, frame, backends, sampler="stock")
    model = job.live[0].model
    names, far = list(model.slices), [np.full(model.dimension, 0.2)]
    for i in range(len(cases)):
        for eta, logit in ((40, 0.2), (-40, 0.2), (-40, 40), (4, -40)):
            moved = {f"a{2 * i}": eta, f"a{2 * i + 1}": logit}
            far.append([moved.get(name, 0.2) for name in names])
    points = np.array(far)

    def expected(point):
        value = dict(zip(names, point, strict=True))
        k = 1 + special.expit(free := value.pop("k"))
        total = stats.norm.logpdf(list(value.values()), 0, 10).sum() + stats.logistic.logpdf(free)
        for i, (family, is_linked) in enumerate(cases):
            logit = value.get(f"a{2 * i + 1}", 0) if is_linked else special.logit(k / 4)
            total += families.log_density(
                family, _response(family), value[f"a{2 * i}"] + X, k, logit
            ).sum()
        return total

    wanted = np.array([expected(point) for point in points])
    derivatives = Derivatives(model)
    slopes = np.array([derivatives.at(point)[1] for point in points])
    assert np.isfinite(wanted).all()
    assert log_posterior(model, points) == pytest.approx(wanted, rel=1e-10)
    for contender in job.live:
        found = densities(contender, points)
        moved = found.log_density - found.log_density[0]
        assert moved == pytest.approx(wanted - wanted[0], rel=1e-9, abs=1e-7), contender.name
        if found.gradient is not None:
            assert found.gradient == pytest.approx(slopes, rel=1e-7, abs=1e-6), contender.name


def test_every_family_with_its_predictors_at_40(monkeypatch):
    """The backends that take long to compile it are in the gallery's tier."""
    assert_exact_with_predictors_at_40({"stan": {"engine": "stanli"}, "emcee": {}}, monkeypatch)


def _law(family, *arguments):
    return Law(FAMILIES[family].distribution, tuple(map(number, arguments)))


@pytest.mark.parametrize(
    "law",
    [
        _law("gamma", 3, 0.7),
        _law("weibull", 3, 1.7),
        _law("exponential", 3),
        _law("beta", 0.3, 9),
        _law("skew_normal", 1, 2, -3),
        _law("beta_binomial", 6, 0.3, 2),
        _law("zero_inflated_binomial", 6, 0.3, 0.2),
        _law("zero_inflated_negbinomial", 3, 2, 0.2),
        _law("hurdle_poisson", 2, 0.2),
        _law("hurdle_poisson", 1e-4, 0.2),
        _law("hurdle_negbinomial", 0.2, 0.01, 0.2),
        _law("hurdle_gamma", 3, 2, 0.2),
        _law("hurdle_lognormal", 0.3, 0.5, 0.2),
    ],
    ids=lambda law: law.distribution.name,
)
def test_draws_and_moments_are_those_of_the_density(law):
    (_, low, high, _, is_count, _), trials = law.distribution.support, law.first("trials")
    out_of = trials.value if trials else 1

    def moment(power):
        if is_count:
            x = np.arange(1 + (out_of if trials else 2000))
            return np.exp(log_density(law, x, {})) @ (x / out_of) ** power
        return integrate.quad(lambda x: x**power * np.exp(log_density(law, x, {})), low, high)[0]

    mean, sd = moment(1), np.sqrt(moment(2) - moment(1) ** 2)
    assert evaluate(law.mean, {}) == pytest.approx(mean, rel=1e-6)
    assert law.distribution.standard(*(x.value for x in law.arguments)) == pytest.approx(
        (mean, sd), rel=1e-6
    )
    x = draw(law, {}, (20_000,), np.random.default_rng(0)) / out_of
    for power in (1, 2):
        error = np.sqrt((moment(2 * power) - moment(power) ** 2) / len(x))
        assert np.mean(x**power) == pytest.approx(moment(power), abs=4.5 * error)


@pytest.mark.parametrize("bounds", [(1, None), (None, 2), (1, 3), (0, 3), (25, None)])
@pytest.mark.parametrize(
    ("law", "frozen"),
    [
        (_law("normal", 0.3, 2), stats.norm(0.3, 2)),
        (_law("lognormal", 0.3, 0.8), stats.lognorm(0.8, scale=np.exp(0.3))),
        (_law("gamma", 3, 0.7), stats.gamma(0.7, scale=3 / 0.7)),
        (_law("exponential", 3), stats.expon(scale=3)),
        (_law("weibull", 3, 1.7), stats.weibull_min(1.7, scale=3 / special.gamma(1 + 1 / 1.7))),
        (Law(WRITABLE["half_normal"], (number(4),)), stats.halfnorm(0, 4)),
        (_law("poisson", 2.5), stats.poisson(2.5)),
        (_law("negbinomial", 3, 2), stats.nbinom(2, 0.4)),
    ],
)
def test_the_mean_between_bounds(law, frozen, bounds):
    lower, upper = (None if x is None else number(x) for x in bounds)
    low, high = max(frozen.support()[0], -30 if lower is None else bounds[0]), bounds[1] or 400
    if law.distribution.support.whole:
        expected = np.average(x := np.arange(low, high + 1), weights=frozen.pmf(x))
    else:
        mass, moment = (
            integrate.quad(lambda x, k=k: x**k * frozen.pdf(x), low, high, epsabs=0)[0]
            for k in (0, 1)
        )
        expected = moment / mass
    cut = replace(law, lower=lower, upper=upper)
    for form in (cut, cut.folded()):
        assert evaluate(form.mean, {}) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "hurdle_poisson"])
@pytest.mark.parametrize("x", [0, 1, 4, 60])
def test_the_tails_of_counts_with_added_zeros(family, x):
    law, counts = _law(family, 2, 0.3), np.arange(200)
    mass = families.log_density(family, counts, np.log(2), 0, special.logit(0.3))
    for tail, rows in (
        (law.distribution.log_below, counts <= x),
        (law.distribution.log_above, counts > x),
    ):
        assert evaluate(tail(number(x), *law.arguments), {}) == pytest.approx(
            special.logsumexp(mass[rows]), abs=1e-10
        )


def _written(law, **columns):
    parameters = {"a": "half_normal(1)", "p": "beta(1, 1)"}
    return problem(columns, parameters=parameters, likelihood={"y": law}).model


_TWO, _HITS = stats.poisson(1.4).pmf(2), stats.binom(2, special.expit(0.7)).pmf


@pytest.mark.parametrize(
    ("law", "y", "expected"),
    [
        ("zero_inflated(poisson(a * t), p)", [0, 2], [1, 0.7 * _TWO]),
        ("zero_inflated(poisson(exp(log(a) + log(t))), logistic(log(p / (1 - p))))",
         [0, 2], [1, 0.7 * _TWO]),
        ("hurdle(poisson(exp(log(a) + log(t))), p)",
         [0, 2], [0.3, 0.7 * _TWO / -np.expm1(-1.4)]),
        ("hurdle(poisson(a * t), p)", [0, 2], [0.3, 0.7 * _TWO / -np.expm1(-1.4)]),
        ("hurdle(lognormal(a + log(t), 1), p)", [0, 2], [0.3, 0.35 * stats.norm.pdf(0.7)]),
        ("zero_inflated(binomial(t, logistic(a)), p)", [0, 2], [1, 0.7 * _HITS(2)]),
        ("hurdle(binomial(t, logistic(a)), p)", [0, 2], [1, 0.7 * _HITS(2) / (1 - _HITS(0))]),
        ("zero_inflated(binomial(2, logistic(a - log(t / 2))), p)", [0, 2], [0.3, 0.7 * _HITS(2)]),
        ("zero_inflated(binomial(2, logistic(a - log(t / 2))), p)", [2, 2], [0.7, 0.7 * _HITS(2)]),
        ("zero_inflated(poisson(a * 2), p * t / 2)", [2, 2], [_TWO, 0.7 * _TWO]),
    ],
)  # fmt: skip
def test_rows_with_no_exposure_or_no_trials(law, y, expected):
    model, point = _written(law, y=y, t=[0, 2]), np.array([np.log(0.7), special.logit(0.3)])
    stable = stabilised(model)
    found = log_likelihood(stable.likelihoods[0], Scope(stable, {"a": 0.7, "p": 0.3}))
    assert np.exp(found) == pytest.approx(expected)
    for form in (stable, for_sampling(model)):
        value, gradient, _ = Derivatives(form).at(point)
        assert value == pytest.approx(log_posterior(stable, point))
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("law", "y", "message"),
    [
        ("zero_inflated(poisson(a * t), p)", [1, 2], "this value is impossible"),
        ("hurdle(poisson(a * t), p)", [1, 2], "this value is impossible"),
        ("zero_inflated(gamma(a, 1), p)", [0, 2], r"gamma cannot be zero-inflated: use hurdle"),
        ("hurdle(normal(a, 1), p)", [0, 2], "since it may be negative"),
        ("hurdle(gamma(a, 1), p)", [-1, 2], "at least 0"),
        ("hurdle(beta(a, 1), p)", [0, 1], "at least 0 and below 1"),
        ("hurdle(poisson(a), a)", [0, 2], "must be between 0 and 1"),
        ("hurdle(poisson(a), zi=p)", [0, 2], r"It takes hurdle\(law, hu\)"),
        ("hurdle(a, p)", [0, 2], "expected a distribution"),
        ("zero_inflated(binomial(t, p), p)", [0, 3], "at most its number of trials"),
    ],
)
def test_misuse(law, y, message):
    with pytest.raises(InputError, match=message):
        _written(law, y=y, t=[0, 2])


def test_a_parameter_cannot_have_a_hurdle():
    with pytest.raises(InputError, match="cannot draw an exact 0"):
        problem(parameters={"a": "hurdle(gamma(2, 1), 0.5)"})
