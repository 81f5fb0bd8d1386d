"""The posterior that is reported is the one that holds the mass."""

import numpy as np
import pandas as pd
import pytest

import harness
from harness.model.evaluate import constrain
from harness.model.jets import Jet, View, apply
from harness.optimize import preconditioning, search, structure
from harness.optimize.stable import for_sampling, stabilised
from harness.optimize.tuning import prepare
from tests.calibration import problems
from tests.calibration.quadrature import axis, integrate
from tests.support import BACKENDS, QUICK, ROOT, assert_mean, assert_sd, problem, rows

FAR_FROM_THE_PRIOR = {
    "parameters": {"mu": "normal(0, 1)", "sigma": "half_cauchy(1)"},
    "likelihood": {"y": "normal(mu, sigma)"},
}
TENS = 10 + np.linspace(-0.015, 0.015, 10)


def run(config, frame, backends=("emcee",), **settings):
    return harness.compare(config, pd.DataFrame(frame), backends=backends, **QUICK, **settings)


def case(name):
    table = pd.read_csv(ROOT / f"tests/cases/{name}.csv")
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    if "g" in table:
        return problems.linear(x, y, np.unique(table["g"], return_inverse=True)[1])
    return problems.linear(x, y, slope_sd=1.0)


@pytest.mark.parametrize(
    ("name", "slope"), [("within_against_between", 0.903), ("prior_against_data", 29.63)]
)
def test_the_heavier_mode_is_the_one_that_is_fitted(name, slope):
    known = case(name)
    assert known.truth.moments["x"][0] == pytest.approx(slope, rel=2e-3)
    found = run(known.config, known.frame)
    assert found.exit_status == 0
    for quantity, (mean, sd) in known.truth.moments.items():
        assert_mean(rows(found).loc[quantity], mean)
        assert_sd(rows(found).loc[quantity], sd)


def test_precise_data_overrule_a_prior_that_a_wide_scale_would_excuse():
    axes = [axis(9.9, 10.1, 400, 70), axis(-7, 5, 300)]
    mu, sigma = axes[0][:, None], np.exp(axes[1])
    squares = sum((y - mu) ** 2 for y in TENS) / sigma**2 + mu**2
    truth = integrate(axes, -squares / 2 - 9 * np.log(sigma) - np.log1p(sigma**2), {"mu": mu})
    found = run(FAR_FROM_THE_PRIOR, {"y": TENS})
    assert found.exit_status == 0
    assert_mean(rows(found).loc["mu"], truth.moments["mu"][0], 2e-4)
    assert "leave out a remote mode" in found.result["explanation"][-1]


@pytest.mark.parametrize("seed", range(3 * len(problems.KINDS)))
def test_generated_problems_match_quadrature(seed):
    known = problems.problem(seed)
    found = run(known.config, known.frame, seed=seed)
    assert found.exit_status in ((0,) if known.truth.is_dominant else (0, 4))
    assert found.exit_status or max(known.errors(found.summary)) < problems.TOLERANCE


def test_a_slope_confounded_with_three_groups_is_right_in_every_backend():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(3), 8)
    centres, within = np.array([-12.0, 3, 15])[groups], 0.2 * rng.normal(size=24)
    known = problems.linear(centres + within, within - centres + rng.normal(size=24), groups)
    found = run(known.config, known.frame, BACKENDS)
    assert found.verdict == "agree"
    for backend in BACKENDS:
        for quantity, (mean, _) in known.truth.moments.items():
            assert_mean(rows(found, backend).loc[quantity], mean)
    assert known.errors(found.summary)[1] < problems.TOLERANCE


@pytest.mark.parametrize("name", ["within_against_between", "prior_against_data"])
def test_the_audit_catches_a_mode_that_the_search_missed(name, monkeypatch):
    def only_the_lightest(model, rng, starts, find=search.find_modes):
        return find(model, rng, starts)[-1:]

    monkeypatch.setattr(search, "find_modes", only_the_lightest)
    # With the funnel straightened, the chains would find their own way out.
    monkeypatch.setattr(preconditioning, "MAX_BENT", 0)
    known = case(name)
    found = run(known.config, known.frame)
    assert known.errors(found.summary)[0] > 10
    assert found.exit_status == 4
    assert "the posterior has mass towards" in found.result["explanation"][0]


def test_a_port_that_sits_in_a_light_mode_is_not_converged(tmp_path):
    (path := tmp_path / "port.py").write_text(
        "import numpy as np\n"
        "def log_prob(p, y):\n"
        "    mu, sigma = p\n"
        "    squares = np.sum((y - mu) ** 2) / sigma**2 + mu**2\n"
        "    return -squares / 2 - len(y) * np.log(sigma) - np.log1p(sigma**2)\n"
    )
    port = {"path": path, "backend": "emcee", "parameters": {"mu": 1, "sigma": 1}, "start": [1, 9]}
    found = run(FAR_FROM_THE_PRIOR, {"y": TENS}, (), contenders={"port": port})
    assert found.exit_status == 4
    assert "sit in a mode that has 1e-" in found.result["explanation"][0]


@pytest.mark.parametrize(
    ("parameters", "law", "is_proved"),
    [
        ({"a": "normal(0, 1)", "b": "laplace(0, 1)"}, "poisson(exp(a + b * x))", True),
        ({"a": "normal(0, 1)", "b": "exponential(1)"}, "normal(a, b)", False),
        ({"a": "cauchy(0, 1)"}, "normal(a, 1)", False),
        ({"a": "normal(0, 1)", "b": "normal(0, 1)"}, "normal(a * b * x, 1)", False),
    ],
)
def test_one_mode_is_proved_only_with_every_parameter_free(parameters, law, is_proved):
    model = problem({"x": [1, 2], "y": [0, 3]}, parameters=parameters, likelihood={"y": law}).model
    assert structure.has_one_mode(stabilised(model)) == is_proved


def _counts():
    rng = np.random.default_rng(0)
    x = np.linspace(0.5, 8, 200)
    return {
        "x": x,
        "y": rng.negative_binomial(2, 2 / (2 + 20 * x / (2 + x))),
        "g": np.arange(200) % 2,
    }


@pytest.mark.parametrize(
    ("parameters", "law", "culprit"),
    [
        ({"m": "gamma(2, 0.1)", "d": "half_flat()"}, "negative_binomial(m, d)", "d grows"),
        ({"m": "flat()", "d": "half_flat()"}, "student_t(d, m, 8)", "d grows"),
        ({"m": "gamma(2, 0.1)", "d": "flat()"}, "negative_binomial(m, exp(d))", "d grows"),
        ({"m": "normal(0, 50)", "k": "half_flat()"}, "normal(m * x / (k + x), 9)", "k grows"),
        (
            {"m": "flat()", "s": "half_flat()", "a": "normal(m, s, by=g)"},
            "normal(a[g], 9)",
            "s grows",
        ),
        ({"m": "flat()", "s": "flat()", "a": "normal(m, exp(s), by=g)"}, "normal(a[g], 9)", "s "),
        ({"a": "half_flat()", "b": "half_flat()"}, "negative_binomial(a / b, a)", "a grows"),
        ({"m": "flat()", "k": "half_cauchy(5)"}, "normal(m * x / (k + x), 9)", "k grows"),
        ({"m": "flat()", "k": "lognormal(1, 1)"}, "normal(m * x / (k + x), 9)", None),
        ({"m": "flat()", "s": "half_flat()"}, "normal(m, s / 1e12)", None),
        ({"m": "flat()", "s": "half_flat()"}, "normal(m, s)", None),
        ({"m": "flat()", "s": "flat()"}, "cauchy(m, exp(s))", None),
        ({"m": "half_flat()"}, "poisson(m)", None),
    ],
)
def test_a_flat_prior_with_an_endless_tail_is_not_converged(parameters, law, culprit):
    config = {"parameters": parameters, "likelihood": {"y": law}}
    found = run(config, _counts(), check={"max_draws": 20_000})
    assert found.exit_status == (4 if culprit else 0)
    assert (f"improper: as {culprit}" in found.result["explanation"][0]) == bool(culprit)


def test_a_group_sd_far_above_its_prior_is_found():
    # Tight priors hold the level near 0, so either the noise or the groups must explain 500.
    rng, g = np.random.default_rng(0), np.repeat(np.arange(16), 10)
    parameters = {"a": "normal(0, 20)", "s": "half_normal(1)", "t": "half_cauchy(0.001)"}
    config = {
        "parameters": parameters | {"u": "normal(0, t, by=g)"},
        "likelihood": {"y": "normal(a + u[g], s)"},
    }
    found = run(config, {"g": g, "y": 500 + 0.3 * rng.normal(size=160)})
    # The level at 500 costs 500² / (2 * 20²) = 312 in log density, and the groups about 16 * 9.
    assert found.exit_status == 0
    assert rows(found).loc["t", "mean"] == pytest.approx(500, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_narrow_peak_is_found_beside_a_broad_one(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1000, 1000)
    broad, narrow = rng.uniform(50, 450), rng.uniform(550, 950)
    y = 2 * np.exp(-(((x - broad) / 30) ** 2) / 2) + 14 * np.exp(-(((x - narrow) / 2) ** 2) / 2)
    priors = {"a": "normal(0, 10)", "m": "uniform(0, 1000)", "w": "lognormal(1.5, 1)"}
    config = {
        "parameters": priors | {"s": "exponential(1)"},
        "likelihood": {"y": "normal(a * exp(-0.5 * ((x - m) / w)^2), s)"},
    }
    found = run(config, {"x": x, "y": y + rng.normal(size=1000)}, seed=seed)
    # The narrow peak explains 14² * 2 of the squares for each 2² * 30 that the broad one does.
    assert found.exit_status == 0
    assert rows(found).loc["m", "mean"] == pytest.approx(narrow, abs=0.6)


def test_rounding_at_a_huge_dispersion_is_not_a_mode():
    rng = np.random.default_rng(1)
    g, x = rng.integers(60, size=600), rng.normal(2, 1, 600)
    y = rng.poisson(rng.gamma(5, np.exp(4 + 0.3 * x + rng.normal(0, 0.6, 60)[g]) / 5))
    frame = {"y": y, "x": x, "g": g}
    model = for_sampling(
        problem(frame, formula="y ~ x + (1 | g)", family="negative_binomial").model
    )
    tuning = prepare(model, rng, True)
    found = [constrain(tuning.model, peak.gaussian.mean)["dispersion"][0] for peak in tuning.peaks]
    assert 3 < min(found) <= max(found) < 8


def test_the_rising_factorial_keeps_its_digits():
    start = 10.0 ** np.arange(-3, 19)
    factors, view = start[:, None] + np.arange(7), View("start", True)
    jet = apply("log_rising", 7.0, Jet(start, {view: 1.0}, {}))
    assert jet.value == pytest.approx(np.log(factors).sum(axis=1), rel=1e-9)
    assert jet.first[view] == pytest.approx((1 / factors).sum(axis=1), rel=1e-8, abs=0)
    assert jet.second[view, view] == pytest.approx(-(factors**-2).sum(axis=1), rel=1e-8, abs=0)
