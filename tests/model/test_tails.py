"""Both tails of every law, and the mass between bounds, against quadrature of SciPy's densities."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from harness.model.derivatives import Derivatives
from harness.model.distributions import WRITABLE
from harness.model.evaluate import evaluate
from harness.model.expressions import Ref, number
from harness.model.jets import Jet, View
from harness.model.law import Law
from harness.model.simulate import draw
from harness.optimize import search
from tests.support import densities, loaded


class HalfT:
    def __init__(self, df, scale):
        self.whole = stats.t(df, 0, scale)

    def logpdf(self, x):
        return self.whole.logpdf(x) + np.log(2)


def negative_binomial(mean, dispersion):
    return stats.nbinom(dispersion, dispersion / (dispersion + mean))


# Each law in SciPy, its arguments, and values from far down to far up.
LAWS = {
    "normal": (stats.norm, (0.5, 2), [-80, -1, 0.5, 3, 90]),
    "student_t": (stats.t, (30, 0.5, 2), [-1e12, -9, 0.5, 1, 4.5, 1e12]),
    "cauchy": (stats.cauchy, (0.5, 2), [-1e40, -1, 0.5, 3, 1e40]),
    "laplace": (stats.laplace, (0.5, 2), [-1400, -1, 0.7, 3, 1400]),
    "half_normal": (lambda s: stats.halfnorm(0, s), (2,), [1e-40, 1, 3, 76]),
    "half_student_t": (HalfT, (5, 2), [1e-40, 1, 3, 1e30]),
    "half_cauchy": (lambda s: stats.halfcauchy(0, s), (2,), [1e-40, 1, 3, 1e40]),
    "lognormal": (lambda m, s: stats.lognorm(s, 0, np.exp(m)), (0.5, 0.2), [5e-4, 1, 2, 5e3]),
    "exponential": (lambda rate: stats.expon(0, 1 / rate), (2,), [1e-40, 0.1, 1, 400]),
    "gamma": (lambda a, rate: stats.gamma(a, 0, 1 / rate), (9, 2), [1e-40, 2, 5.1, 9, 500]),
    "inverse_gamma": (lambda a, s: stats.invgamma(a, 0, s), (9, 2), [2e-3, 0.1, 0.3, 1e40]),
    "beta": (stats.beta, (9, 80), [1e-40, 0.05, 0.11, 0.3, 0.9999]),
    "poisson": (stats.poisson, (900,), [0, 3, 880, 950, 2400]),
    "negative_binomial": (negative_binomial, (7, 2.5), [0, 3, 12, 3000]),
    "weibull": (lambda k, s: stats.weibull_min(k, 0, s), (8, 2), [1e-38, 1, 2, 4.6]),
    "skew_normal": (lambda m, s, a: stats.skewnorm(a, m, s), (0.5, 2, 3), [-24, -1, 0.5, 1, 3, 80]),
}


def log_mass(name, arguments, low, high):
    """Integrate from the denser finite end, on a scale that reaches any distance."""
    law, support = LAWS[name][0](*arguments), WRITABLE[name].support
    if support.whole:
        return special.logsumexp(law.logpmf(np.arange(max(low + 1, 0), min(high, 6000) + 1)))
    low, high = max(low, support.low), min(high, support.high)
    # Laplace's density has a kink at its first argument.
    cuts = [low, *sorted(x for x in {*LAWS[name][2], arguments[0]} if low < x < high), high]
    pieces = []
    for a, b in itertools.pairwise(cuts):
        reach = np.log((b - a) / 2)
        for end, sign in ((a, 1), (b, -1)):
            if np.isfinite(end):
                size = np.log(abs(end) or min(1, b - a))
                grid = np.linspace(size - 45, min(reach, size + 45 + max(0, -size)), 150)
                t, w = special.roots_legendre(12)
                u = grid[:-1, None] + np.diff(grid)[:, None] * (t + 1) / 2
                with np.errstate(all="ignore"):
                    logs = np.nan_to_num(law.logpdf(end + sign * np.exp(u)), nan=-np.inf)
                pieces.append(special.logsumexp(logs + u, b=np.diff(grid)[:, None] * w / 2))
    return special.logsumexp(pieces)


def cases(name):
    """Return each value as a left bound, a right bound, and the start of an interval."""
    values = [float(x) for x in LAWS[name][2]]
    bounds = [(-np.inf, x) for x in values] + [(x, np.inf) for x in values]
    is_count = WRITABLE[name].support.whole
    near = [(x, x + (2 if is_count else min(abs(x) / 50, abs(1 - x) / 2 or 1))) for x in values]
    return [*bounds, *near, (values[0], values[-1])]


def table(name):
    low, high = np.transpose(cases(name))
    side = np.where(np.isinf(low), "left", np.where(np.isinf(high), "right", "interval"))
    return {
        "y": np.where(np.isinf(low), high, low),
        "side": side,
        "end": np.where(side == "interval", high, np.nan),
    }


def test_every_continuous_law_is_held_to_its_tails():
    proper = {n for n, x in WRITABLE.items() if x.draw and not x.support.whole}
    assert proper - LAWS.keys() == {"uniform"}


@pytest.mark.parametrize(
    ("engines", "laws", "sides"),
    [
        ({"stan": {"engine": "stanli"}, "emcee": {}}, list(LAWS), ["left", "right", "interval"]),
        # Compiling is dear, so these get each of the helpers once.
        pytest.param(
            {"numpyro": {}, "pymc": {}},
            ["student_t", "gamma", "skew_normal", "cauchy"],
            ["left"],
            marks=pytest.mark.slow,
        ),
    ],
    ids=["interpreted", "compiled"],
)
def test_every_backend_has_the_tails_and_their_gradients(monkeypatch, engines, laws, sides):
    monkeypatch.setattr(search, "find_modes", lambda *_: [])
    frame = pd.concat([pd.DataFrame(table(name)).assign(law=name) for name in laws])
    frame = frame[frame["side"].isin(sides)]
    parameters, likelihood, point = {}, {}, []
    for name in laws:
        arguments = LAWS[name][1]
        names = [f"{name}_{i}" for i in range(len(arguments))]
        parameters |= dict.fromkeys(names, "half_normal(1e4)")
        frame[f"y_{name}"] = frame["y"]
        extra = f'cens=side, until=end, where=law == "{name}"'
        likelihood[f"y_{name}"] = f"{name}({', '.join(names)}, {extra})"
        point += [*np.log(arguments)]

    config = {"parameters": parameters, "likelihood": likelihood}
    fit = loaded(config, frame, engines, sampler="stock")
    points = np.array(point) + np.array([[0], [0.01]])
    values, gradients, _ = Derivatives(fit.tuning.model).at_each(points, curved=False)
    for contender in fit.live:
        found = densities(contender, points)
        assert np.ptp(found.log_density - values) < 1e-6, contender.name
        if found.gradient is not None:
            assert found.gradient == pytest.approx(gradients, rel=1e-7), contender.name


@pytest.mark.parametrize("name", LAWS)
def test_tails_and_intervals_with_their_derivatives(name):
    arguments, rng = np.array(LAWS[name][1], dtype=float), np.random.default_rng(0)
    refs, view = [Ref((), str(i)) for i in range(len(arguments))], View("t", False)
    direction, h = arguments * rng.uniform(0.5, 1, len(arguments)), 1e-5
    scope = {str(i): Jet(x, {view: direction[i]}, {}) for i, x in enumerate(arguments)}
    for bounds in cases(name):
        ends = [number(x) if np.isfinite(x) else None for x in bounds]
        with np.errstate(all="ignore"):
            found = evaluate(WRITABLE[name].log_mass(*ends, *refs), scope)
        back, here, ahead = (log_mass(name, arguments + k * direction, *bounds) for k in (-h, 0, h))
        assert found.value == pytest.approx(here, rel=1e-10, abs=1e-10), bounds
        assert found.first[view] == pytest.approx((ahead - back) / (2 * h), rel=1e-6, abs=1e-6), (
            bounds
        )
        assert np.isfinite(found.second.get((view, view), 0)), bounds


def test_generated_shapes_against_scipy():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-1.5, 4, (2, 2000))
    share = special.expit(rng.normal(0, 12, 2000))
    for name, arguments, x in (
        ("gamma", (a, b), stats.gamma.ppf(share, a) / b),
        ("beta", (a, b), stats.beta.ppf(share, a, b)),
        ("student_t", (a, 0, 1), stats.t.ppf(share, a)),
        ("poisson", (a,), stats.poisson.ppf(share, a)),
        ("negative_binomial", (a, b), negative_binomial(a, b).ppf(share)),
    ):
        law, scope = LAWS[name][0](*arguments), dict(zip("xabc", (x, *arguments), strict=False))
        is_inside = (np.abs(x) < 1e100) & (np.abs(x) > 1e-100) & (x != 1)
        for own, theirs in zip(WRITABLE[name].tails, (law.cdf, law.sf), strict=True):
            with np.errstate(all="ignore"):
                found = evaluate(own(*(Ref((), key) for key in scope)), scope)
                gaps = np.abs(found - np.log(theirs(x)))[is_inside]
            assert gaps.max() < 1e-8, name


@pytest.mark.parametrize("name", LAWS)
def test_draws_between_bounds_that_keep_almost_nothing(name):
    _, arguments, values = LAWS[name]
    rng, is_count = np.random.default_rng(0), WRITABLE[name].support.whole
    for low, high in ((values[-1], np.inf), (-np.inf, values[is_count]), values[-2:]):
        ends = [number(x) if np.isfinite(x) else None for x in (low, high)]
        drawn = draw(Law(WRITABLE[name], tuple(map(number, arguments)), *ends), {}, (400,), rng)
        assert ((low <= drawn) & (drawn <= high)).all()
        cut, start = np.sort(drawn)[130], low - is_count
        share = np.exp(
            log_mass(name, arguments, start, cut) - log_mass(name, arguments, start, high)
        )
        assert np.mean(drawn <= cut) == pytest.approx(share, abs=4.5 * 0.5 / np.sqrt(400))
