"""Seeded problems whose posteriors are known by quadrature, many of them built to mislead.

Each is made and solved in handy units, and is then given to the harness in awkward ones.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import ndimage, special, stats

from tests import support
from tests.calibration.quadrature import Truth, axis, integrate, linear_model

# The most that a mean may be off, in sds, and an sd, as a share.
TOLERANCE = 0.25
SCALE_PRIORS = {
    "exponential": lambda s, unit: -s / unit,
    "half_normal": lambda s, unit: -((s / unit) ** 2) / 2,
    "half_cauchy": lambda s, unit: -np.log1p((s / unit) ** 2),
}


@dataclass(frozen=True)
class Problem:
    config: dict
    frame: pd.DataFrame
    truth: Truth

    def errors(self, summary):
        """Return a summary's worst errors: of a mean in sds, and of an sd as a share."""
        found = summary[summary["parameter"].isin(self.truth.moments)]
        assert set(found["parameter"]) == set(self.truth.moments)
        means, sds = np.array([self.truth.moments[name] for name in found["parameter"]]).T
        return np.max(np.abs(found["mean"] - means) / sds), np.max(np.abs(found["sd"] / sds - 1))


def _problem(config, columns, truth, units):
    moments = {name: np.multiply(pair, units[name]) for name, pair in truth.moments.items()}
    return Problem(config, pd.DataFrame(columns), replace(truth, moments=moments))


def _between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _unit(rng):
    return float(10.0 ** rng.integers(-8, 10)) if rng.random() < 0.6 else 1.0


def _scale_prior(rng, size, unit):
    """Return a prior's text, and its log density over the scale's logarithm in handy units."""
    name = str(rng.choice(list(SCALE_PRIORS)))
    number = 1 / (size * unit) if name == "exponential" else size * unit
    return f"{name}({number!r})", lambda s: SCALE_PRIORS[name](s, size) + np.log(s)


def linear(x, y, groups=None, slope_sd=None, origin=0.0, x_unit=1.0, y_unit=1.0):
    """Solve `y ~ x` or `y ~ x + (1 | g)`, under default priors but for any `slope_sd`."""
    is_mixed = groups is not None
    config, columns = {"formula": "y ~ x"}, {"x": (x + origin) * x_unit, "y": y * y_unit}
    if is_mixed:
        config, columns = {"formula": "y ~ x + (1 | g)"}, columns | {"g": groups}
    # The numbers of the default priors are the only thing that is taken from the harness.
    usual = support.problem(columns, **config).model.data
    if slope_sd:
        config["parameters"] = {"x": f"normal(0, {slope_sd * y_unit / x_unit!r})"}
    slope_sd = slope_sd or usual["beta_scale"].item() * x_unit / y_unit
    axes = [np.log(y.std()) + u for u in (axis(-9, 3, 500), axis(-12, 6, 200))[: 1 + is_mixed]]
    sigma, tau = np.exp(np.meshgrid(*axes, indexing="ij")) if is_mixed else (np.exp(axes[0]), 0)
    density, combination = linear_model(
        *(x - x.mean(), y, groups if is_mixed else np.zeros(len(y), dtype=int)),
        *(sigma, tau + 0 * sigma),
        *((usual["Intercept_loc"] / y_unit, 0), (usual["Intercept_scale"] / y_unit, slope_sd)),
    )
    density += np.log(sigma) - sigma * usual["sigma_rate"] * y_unit
    quantities = {"Intercept": combination(1, -x.mean() - origin), "x": combination(0, 1)}
    quantities["sigma"] = sigma
    if is_mixed:
        density += np.log(tau) - tau * usual["sd_g_Intercept_rate"] * y_unit
        quantities |= {"sd_g_Intercept": tau, "g_Intercept[0]": combination(0, 0, 1)}
    units = dict.fromkeys(quantities, y_unit) | {"x": y_unit / x_unit}
    return _problem(config, columns, integrate(axes, density, quantities), units)


def _awkward(rng):
    origin = float(rng.choice([0, 0, 50, 2000]))
    return {"origin": origin, "x_unit": _unit(rng), "y_unit": _unit(rng)}


def _groups(rng, count):
    return np.repeat(np.arange(count), rng.integers(2, rng.integers(4, 30), count))


def prior_against_data(rng):
    count = int(_between(rng, 6, 300))
    x, slope = rng.normal(size=count), rng.choice([-1, 1]) * _between(rng, 2, 60)
    y = slope * x + rng.normal(size=count)
    # Near this width, the prior's mode and the data's are rivals.
    width = abs(slope) / np.sqrt(2 * count * np.log1p(abs(slope))) * _between(rng, 0.5, 2.5)
    return linear(x, y, slope_sd=float(width), **_awkward(rng))


def few_groups(rng):
    groups = _groups(rng, rng.integers(3, 9))
    x, effects = rng.normal(size=len(groups)), rng.normal(size=8) * _between(rng, 0.03, 30)
    y = rng.normal() * x + effects[groups] + rng.normal(size=len(groups))
    return linear(x, y, groups, **_awkward(rng))


def within_against_between(rng):
    count = int(rng.integers(3, 9) if rng.random() < 0.5 else rng.integers(9, 60))
    groups, centres = _groups(rng, count), rng.normal(size=count) * _between(rng, 2, 30)
    within = rng.normal(size=len(groups)) * _between(rng, 0.1, 1.5)
    means = -rng.uniform(0.3, 2) * centres + rng.normal(size=count) * _between(rng, 0.03, 1)
    y = means[groups] + within + rng.normal(size=len(groups))
    return linear(centres[groups] + within, y, groups, **_awkward(rng))


def prior_against_groups(rng):
    groups, slope = _groups(rng, rng.integers(3, 9)), _between(rng, 2, 40)
    x = rng.normal(size=8)[groups] + rng.normal(size=len(groups)) * _between(rng, 0.03, 1)
    y = slope * x + rng.normal(size=8)[groups] * _between(rng, 0.1, 2) + rng.normal(size=len(x))
    return linear(x, y, groups, slope / _between(rng, 2, 25), **_awkward(rng))


def _student_t(values, df, scale):
    return -(df + 1) / 2 * np.log1p((values / scale) ** 2 / df) - np.log(scale)


def heavy_tailed_location(rng):
    """A location and a scale, where the prior or the likelihood may disown the other."""
    count, unit, df = rng.integers(6, 25), _unit(rng), int(rng.choice([1, 2, 4, 200]))
    y = rng.uniform(0, 25) + rng.standard_t(max(df, 3), count)
    y[: int(count * rng.uniform(0, 0.5))] += rng.uniform(-30, 30) * (rng.random() < 0.6)
    prior_df, width = int(rng.choice([1, 3, 200])), _between(rng, 0.3, 20)
    text, log_prior = _scale_prior(rng, _between(rng, 0.5, 5), unit)
    axes = [axis(min(y.min(), 0) - 3, max(y.max(), 0) + 3, 1200, 60), axis(-4, 8, 150)]
    mu, sigma = axes[0][:, None], np.exp(axes[1])
    density = sum(_student_t(value - mu, df, sigma) for value in y)
    density += _student_t(mu, prior_df, width) + log_prior(sigma)
    config = {
        "parameters": {"mu": f"student_t({prior_df}, 0, {width * unit!r})", "sigma": text},
        "likelihood": {"y": f"student_t({df}, mu, sigma)"},
    }
    truth = integrate(axes, density, {"mu": mu, "sigma": sigma})
    return _problem(config, {"y": y * unit}, truth, {"mu": unit, "sigma": unit})


def heavy_tailed_regression(rng):
    """A Student-t regression in which some far-out rows lie along another line."""
    count, df = rng.integers(12, 30), int(rng.choice([1, 2, 4]))
    x_unit, y_unit, odd = _unit(rng), _unit(rng), rng.integers(0, 5)
    x = rng.normal(size=count) + (np.arange(count) < odd) * rng.uniform(2, 5)
    y = np.where(np.arange(count) < odd, -1, 1) * rng.uniform(1, 4) * x + rng.normal(size=count)
    text, log_prior = _scale_prior(rng, 3.0, y_unit)
    axes = [axis(-5, 5, 70, 22), axis(-6, 6, 160, 25), axis(-3, 4, 50)]
    a, b, sigma = np.meshgrid(axes[0], axes[1], np.exp(axes[2]), indexing="ij", sparse=True)
    density = sum(_student_t(v - a - b * u, df, sigma) for u, v in zip(x, y, strict=True))
    density += log_prior(sigma) - (a**2 + b**2) / 200
    units = {"a": y_unit, "b": y_unit / x_unit, "sigma": y_unit}
    priors = {name: f"normal(0, {10 * units[name]!r})" for name in "ab"} | {"sigma": text}
    config = {"parameters": priors, "likelihood": {"y": f"student_t({df}, a + b * x, sigma)"}}
    truth = integrate(axes, density, {"a": a, "b": b, "sigma": sigma})
    return _problem(config, {"x": x * x_unit, "y": y * y_unit}, truth, units)


def known_errors(rng):
    """A meta-analysis of 3 to 8 studies, whose mean may lie far from its prior."""
    count, unit, width = rng.integers(3, 9), _unit(rng), _between(rng, 1, 20)
    errors = rng.uniform(0.5, 2, count)
    y = rng.uniform(0, 30) + rng.normal(size=count) * np.hypot(errors, _between(rng, 0.1, 10))
    text, log_prior = _scale_prior(rng, _between(rng, 0.5, 5), unit)
    axes = [axis(-14, 14, 1500)]
    tau = np.exp(axes[0])
    weights = 1 / (tau[:, None] ** 2 + errors**2)
    precision = weights.sum(axis=1) + width**-2
    mu = weights @ y / precision
    squares = (weights * (y - mu[:, None]) ** 2).sum(axis=1) + (mu / width) ** 2
    density = (np.log(weights).sum(axis=1) - np.log(precision) - squares) / 2 + log_prior(tau)
    priors = {"mu": f"normal(0, {width * unit!r})", "tau": text, "theta": "normal(mu, tau, by=g)"}
    config = {"parameters": priors, "likelihood": {"y": "normal(theta[g], s)"}}
    truth = integrate(axes, density, {"mu": (mu, 1 / precision), "tau": tau})
    columns = {"g": range(count), "y": y * unit, "s": errors * unit}
    return _problem(config, columns, truth, {"mu": unit, "tau": unit})


def generalised(rng):
    """A small logistic or Poisson regression, perhaps separated, perhaps with a Cauchy prior."""
    count, unit, is_binary = int(_between(rng, 8, 100)), _unit(rng), rng.random() < 0.5
    x, df, width = rng.normal(size=count), int(rng.choice([4, 200])), _between(rng, 0.05, 3)
    eta = rng.normal() / 2 + rng.uniform(-1, 1) * (4 if is_binary else 1) * x
    y = rng.binomial(1, special.expit(eta)) if is_binary else rng.poisson(np.exp(eta))
    axes = [axis(-3, 3, 200, 35), axis(-5, 5, 600, 70)]
    a, b = np.meshgrid(*axes, indexing="ij", sparse=True)
    density = stats.norm.logpdf(a, 0, 2) + _student_t(b, df, width)
    for u, v in zip(x, y, strict=True):
        eta = a + b * u
        density += v * eta - (np.logaddexp(0, eta) if is_binary else np.exp(np.minimum(eta, 99)))
    law = "bernoulli(logistic(a + b * x))" if is_binary else "poisson(exp(a + b * x))"
    priors = {"a": "normal(0, 2)", "b": f"student_t({df}, 0, {width / unit!r})"}
    config = {"parameters": priors, "likelihood": {"y": law}}
    truth = integrate(axes, density, {"a": a, "b": b})
    return _problem(config, {"x": x * unit, "y": y}, truth, {"a": 1, "b": 1 / unit})


def grouped_counts(rng):
    """Successes in 3 to 8 groups, some of which may have none or all."""
    count, width = rng.integers(3, 9), _between(rng, 0.3, 3)
    trials = rng.integers(3, int(_between(rng, 6, 200)), count)
    y = rng.binomial(
        trials, special.expit(rng.normal(-1, 1) + rng.normal(size=count) * _between(rng, 0.1, 3))
    )
    axes = [axis(-30, 30, 2001), axis(-8, 2.4, 70)]
    mu, tau = axes[0][:, None], np.exp(axes[1])
    each = stats.binom.pmf(y, trials, special.expit(mu))
    blurred = [
        ndimage.gaussian_filter1d(each, t / 0.03, 0, mode="nearest", truncate=6) for t in tau
    ]
    density = np.log(np.maximum(blurred, 1e-300)).sum(axis=2).T + stats.norm.logpdf(mu, 0, width)
    density += np.log(tau) - tau**2 / 8
    priors = {"mu": f"normal(0, {width!r})", "tau": "half_normal(2)", "a": "normal(mu, tau, by=g)"}
    config = {"parameters": priors, "likelihood": {"y": "binomial(n, logistic(a[g]))"}}
    truth = integrate(axes, density, {"mu": mu, "tau": tau})
    return _problem(config, {"g": range(count), "n": trials, "y": y}, truth, {"mu": 1, "tau": 1})


KINDS = (
    *(prior_against_data, few_groups, within_against_between, prior_against_groups),
    *(heavy_tailed_location, heavy_tailed_regression, known_errors, generalised, grouped_counts),
)


def kind_of(seed):
    return KINDS[seed % len(KINDS)]


def problem(seed):
    return kind_of(seed)(np.random.default_rng(seed))
