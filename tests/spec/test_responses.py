"""weights(), se(), cens() and trunc(), against SciPy and against the table written out in full."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

from harness.analysis import classical, importance, predictive
from harness.analysis.predictor import Predictor
from harness.analysis.rows import alone, weights_of
from harness.errors import InputError
from harness.model.derivatives import Derivatives
from harness.model.distributions import WRITABLE
from harness.model.evaluate import constrain, evaluate, log_posterior
from harness.model.expressions import number
from harness.model.law import Law
from harness.model.simulate import outputs
from harness.optimize.stable import for_sampling, stabilised
from harness.optimize.subsets import on_needed_rows
from tests.model.test_tails import LAWS
from tests.support import problem

WORDS = np.array(["left", "none", "right", "interval"])


def table(rows=24, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "y": rng.uniform(0.2, 0.6, rows)})
    side = np.arange(rows) % 4
    return frame.assign(
        k=rng.integers(2, 6, rows),
        code=side - 1,
        word=WORDS[side],
        end=np.where(side == 3, frame["y"] + 0.2, np.nan),
        w=rng.integers(0, 4, rows) * 0.7,
        entry=0.1 * (np.arange(rows) % 3 > 0),
    )


def at_random(model, count=1, spread=0.5):
    points = np.random.default_rng(1).uniform(-spread, spread, (count, model.dimension))
    scope = constrain(model, points)
    reported = outputs(scope, (count,), np.random.default_rng(0))
    return points, reported, {k: scope[k] for k in scope if k not in model.inputs}


# brms's meanings, from the linear predictor and the further parameters.
FAMILIES = {
    "gaussian": lambda eta, p: stats.norm(eta, p["sigma"]),
    "student_t": lambda eta, p: stats.t(p["df"], eta, p["sigma"]),
    "lognormal": lambda eta, p: stats.lognorm(p["sigma"], 0, np.exp(eta)),
    "exponential": lambda eta, p: stats.expon(0, np.exp(eta)),
    "gamma": lambda eta, p: stats.gamma(p["shape"], 0, np.exp(eta) / p["shape"]),
    "weibull": lambda eta, p: stats.weibull_min(
        p["shape"], 0, np.exp(eta) / special.gamma(1 + 1 / p["shape"])
    ),
    "beta": lambda eta, p: stats.beta(
        special.expit(eta) * p["phi"], special.expit(-eta) * p["phi"]
    ),
    "poisson": lambda eta, p: stats.poisson(np.exp(eta)),
    "negative_binomial": lambda eta, p: stats.nbinom(
        p["dispersion"], 1 / (1 + np.exp(eta) / p["dispersion"])
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_censored", [False, True])
def test_weighted_censoring_inside_a_truncation(family, is_censored):
    frame, high = table(), 0.9
    if is_count := family in ("poisson", "negative_binomial"):
        frame, high = frame.assign(y=frame["k"], end=frame["k"] + 2, entry=frame["entry"] * 20), 9
    left = f"y | weights(w) + trunc(entry, ub={high})" + " + cens(word, end)" * is_censored
    model = problem(frame, formula=f"{left} ~ x", family=family).model
    points, reported, draws = at_random(model)
    p = {name: x.item() for name, x in reported.items()}
    law = FAMILIES[family](p["Intercept"] + p["x"] * frame["x"], p)
    y, start, top = frame["y"], law.cdf(frame["entry"] - is_count), law.cdf(high)
    density = law.pmf(y) if is_count else law.pdf(y)
    seen = [law.cdf(y) - start, density, top - law.cdf(y), law.cdf(frame["end"]) - law.cdf(y)]
    mass = np.choose(frame["code"] + 1, seen) if is_censored else density
    expected = frame["w"] @ np.log(mass / (top - start))
    assert importance._log_likelihood(model, draws) == pytest.approx(expected)
    printed = on_needed_rows(for_sampling(model))
    assert log_posterior(printed, points) == pytest.approx(log_posterior(model, points))
    steps = 1e-6 * np.eye(model.dimension)
    slopes = (log_posterior(model, points + steps) - log_posterior(model, points - steps)) / 2e-6
    assert Derivatives(for_sampling(model)).at(points[0])[1] == pytest.approx(slopes, abs=1e-5)


def on_a_grid(model, *axes):
    """Return a grid over the unconstrained parameters, and the posterior's mass at each point."""
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    return points, special.softmax(log_posterior(model, points))


@pytest.mark.parametrize("unit", [1e-6, 1e9])
@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_default_priors_leave_heavy_censoring_to_the_data(family, side, unit):
    # All but one value in 20 lie beyond the limit, so the recorded ones hardly vary.
    true = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    seen, is_bound = side * np.minimum(true, -1.64), true > -1.64
    y = unit * (seen if family == "gaussian" else np.exp(seen))
    frame = {"y": y, "code": side * is_bound}
    model = problem(frame, formula="y | cens(code) ~ 1", family=family).model
    centre, sd = (0, unit) if family == "gaussian" else (np.log(unit), 1)
    assert [parameter.name for parameter in model.parameters] == ["Intercept", "sigma"]
    axes = np.linspace(-4, 4, 81), np.linspace(-1.2, 1.4, 53)
    points, mass = on_a_grid(model, centre + sd * axes[0], np.log(sd) + axes[1])
    mean, log_sd = ((points - [centre, np.log(sd)]) / [sd, 1]).T
    flat = stats.norm.logpdf(seen[~is_bound, None], mean, np.exp(log_sd)).sum(axis=0)
    flat += is_bound.sum() * stats.norm.logsf(-1.64, side * mean, np.exp(log_sd))
    flat = special.softmax(flat)
    for x in (mean, log_sd):
        error = np.sqrt(np.cov(x, aweights=flat))
        assert mass @ x == pytest.approx(flat @ x, abs=0.2 * error)
        assert np.sqrt(np.cov(x, aweights=mass)) == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize("sign", [-1, 1])
def test_default_priors_do_not_rule_out_the_centre_of_a_truncated_law(sign):
    y = sign * stats.truncnorm.ppf((np.arange(100) + 0.5) / 100, 2, np.inf)
    model = problem({"y": y}, formula=f"y | trunc({'lb=2' if sign > 0 else 'ub=-2'}) ~ 1").model
    points, mass = on_a_grid(model, sign * np.linspace(-20, 4, 241), np.linspace(-2, 2, 81))
    assert 0.2 < mass[points[:, 0] < 0].sum() < 0.8


@pytest.mark.parametrize(
    ("family", "y", "code"),
    [("lognormal", [5, 5, 5], [1, 1, 1]), ("beta", [0, 0.4, 1], [1, 0, -1])],
)
def test_default_priors_exist_with_no_events_or_with_bounds_at_the_edge(family, y, code):
    model = problem({"y": y, "code": code}, formula="y | cens(code) ~ 1", family=family).model
    assert np.isfinite(log_posterior(model, at_random(model)[0])).all()


def test_estimates_that_happen_to_agree_keep_their_standard_errors():
    y, errors = np.array([0.3, 0.33, 0.28]), np.array([0.2, 0.25, 0.15])
    model = problem({"y": y, "s": errors}, formula="y | se(s) ~ 1").model
    points, mass = on_a_grid(model, np.linspace(-1, 1.5, 501))
    pooled = np.sum(errors**-2) ** -0.5
    assert np.sqrt(np.cov(points[:, 0], aweights=mass, ddof=0)) == pytest.approx(pooled, rel=0.03)


def test_scaled_weights_add_up_to_the_rows_that_are_fitted():
    frame = {"y": [1, 2, 4, 3], "x": [0, 1, 3, np.nan], "w": [1, 2, 3, 94]}
    model = problem(frame, formula="y | weights(w, scale=TRUE) ~ x", missing="drop").model
    assert weights_of(model) == pytest.approx([0.5, 1, 1.5])


def test_every_way_to_say_how_a_value_was_seen():
    frame = table().query("code in (0, 1)").assign(flag=lambda x: x["code"] == 1)
    ways = ["code", "word", "flag", "code > 0", 'ifelse(flag, "r", "none")', 'word == "right"']
    models = [problem(frame, formula=f"y | cens({way}) ~ x").model for way in ways]
    assert np.ptp([log_posterior(model, np.full(3, 0.1)) for model in models]) == 0


@pytest.mark.parametrize("has_sigma", [False, True])
def test_known_standard_errors(has_sigma):
    frame = table()
    model = problem(frame, formula=f"x | se(y, sigma={str(has_sigma).upper()}) ~ 1").model
    _, reported, draws = at_random(model)
    assert ("sigma" in reported) == has_sigma
    law = stats.norm(
        reported["Intercept"], np.hypot(frame["y"].to_numpy(), reported.get("sigma", 0))
    )
    assert importance._log_likelihood(model, draws) == pytest.approx(law.logpdf(frame["x"]).sum())


@pytest.mark.parametrize(
    ("left", "family"),
    [
        ("y", "normal"),
        ("k", "poisson"),
        ("I(k > 3)", "bernoulli"),
        ("y | cens(code == 1)", "weibull"),
        ("y | trunc(lb=0.1)", "normal"),
    ],
)
def test_a_weight_is_a_number_of_rows(left, family):
    frame = table(60).assign(w=lambda x: (x["w"] / 0.7).round(), g=lambda x: x["word"])
    # A row with no weight may hold anything that its column may.
    frame.loc[frame["w"] == 0, "x"] = 1e6
    joint = " + " if "|" in left else " | "

    def both(right):
        return (
            problem(frame, formula=f"{left}{joint}weights(w) ~ {right}", family=family),
            problem(
                frame.loc[frame.index.repeat(frame["w"])],
                formula=f"{left} ~ {right}",
                family=family,
            ),
        )

    priors = [[x.description for x in each.model.outputs] for each in both("x * entry + (x | g)")]
    assert priors[0] == priors[1]
    found = []
    for each in both("x"):
        model, predictor = each.model, Predictor.of(each)
        points, _, draws = at_random(model, 300, 0.02)
        with np.errstate(all="ignore"):
            loo = importance.leave_one_out(stabilised(model), draws)
            assert classical.applies(each)
            estimate = classical.maximum_likelihood(each, predictor, draws)
            averages = [
                predictor.average(draws, predictor.scenario({}, x))[0] for x in (False, True)
            ]
            slopes = Derivatives(for_sampling(model)).at(points[0])[1]
        figures = [loo["elpd"], loo["error"], *estimate.point, *estimate.errors, *slopes]
        found.append([*figures, *estimate.statistics.values(), *averages])
    assert found[0] == pytest.approx(found[1], rel=1e-5)


@pytest.mark.parametrize("name", ["normal", "skew_normal", *list(FAMILIES)[1:]])
def test_means_between_bounds(name):
    make, arguments, _ = LAWS[name]
    law, support = make(*arguments), WRITABLE[name].support
    low, high = law.ppf([0.3, 0.8])
    for ends in ((low, high), (low, None), (None, high)):
        cut = Law(WRITABLE[name], tuple(map(number, arguments)), *(x and number(x) for x in ends))
        start, end = ends[0] or law.ppf(1e-14), ends[1] or law.isf(1e-14)
        if support.whole:
            expected = np.average(x := np.arange(start, end + 1), weights=law.pmf(x))
        else:
            expected = integrate.quad(lambda x: x * law.pdf(x), start, end)[0]
            expected /= law.cdf(end) - law.cdf(start)
        assert evaluate(cut.mean, {}) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("is_wrong", [False, True])
def test_checks_of_censored_data_raise_alarms_only_when_the_model_is_wrong(is_wrong):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(4 if is_wrong else 40):
        true, limit = (
            rng.weibull(4 if is_wrong else 1, 80),
            rng.exponential(10 if is_wrong else 2, 80),
        )
        time, is_cut = np.minimum(true, limit), true > limit
        model = problem(
            {"time": time, "cut": is_cut},
            parameters={"rate": "gamma(1, 1)"},
            likelihood={"time": "exponential(rate, cens=cut)"},
        ).model
        draws = {"rate": rng.gamma(1 + (~is_cut).sum(), 1 / (1 + time.sum()), (200, 1))}
        found = predictive.posterior_predictive(alone(model, model.likelihoods[0]), draws, rng)
        alarms.append([check["alarm"] for check in found["checks"]])
    if is_wrong:
        assert np.any(alarms, axis=1).all()
    else:
        assert np.mean(alarms, axis=0).max() <= predictive.FALSE_ALARM_RATE


@pytest.mark.parametrize(
    ("left", "family", "words"),
    [
        ("y | weights(x)", "normal", "a weight must be at least 0"),
        ("y | weights(0 * x)", "normal", "every row has a weight of 0"),
        ("y | weight(w)", "normal", r"any of trials\(\), weights\(\)"),
        ("y | weights(w) + weights(w)", "normal", "given twice"),
        ("k | se(y)", "poisson", r"se\(\) needs the family"),
        ("y | se(w)", "normal", "a standard error must be above 0"),
        ("y | se(w, sigma=2)", "normal", "TRUE or FALSE"),
        ("y | cens(k)", "normal", r"must be -1 \(left\), 0 \(none\)"),
        ('y | cens("dead")', "normal", "'dead' is no kind of censoring"),
        ("y | cens(code)", "normal", "an interval needs its upper end"),
        ("y | cens(code, entry)", "normal", "an interval's end must lie above y"),
        ("y | cens(2, end)", "normal", "column 'end'.*a value is missing"),
        ("entry | cens(-1)", "gamma", "a left-censored value must lie above"),
        ("entry | cens(0)", "gamma", "must be above 0"),
        ("k | cens(code == 1) + trials(9)", "binomial", "binomial cannot be censored"),
        ("k | trunc(lb=1) + trials(9)", "binomial", "binomial cannot be truncated"),
        ("k | trunc(lb=1.5)", "poisson", "a bound of poisson must be a whole number"),
        ("y | trunc()", "normal", "needs lb, ub or both"),
        ("y | trunc(lb=0.5)", "normal", "at least its lower bound"),
        ("y | trunc(1, 0)", "normal", "lower bound must be below"),
        ("word | cens(1)", "categorical", "categories"),
        ("word | trunc(ub=2)", "categorical", "categories"),
    ],
)
def test_misuse_gets_one_clear_error(left, family, words):
    with pytest.raises(InputError, match=words):
        problem(table(), formula=f"{left} ~ x", family=family)


def test_the_maximum_likelihood_table_of_a_censored_and_truncated_response():
    frame = table(80)
    frame["cut"] = frame["y"] > frame["y"].quantile(0.7)
    each = problem(frame, formula="y | cens(cut) + trunc(lb=0.1) ~ x")

    def loss(point):
        law = stats.norm(point[0] + point[1] * frame["x"], np.exp(point[2]))
        seen = np.where(frame["cut"], law.logsf(frame["y"]), law.logpdf(frame["y"]))
        return np.sum(law.logsf(0.1) - seen)

    best = optimize.minimize(loss, [1.0, 0.0, 0.0])
    with np.errstate(all="ignore"):
        draws = at_random(each.model, 300, 0.02)[2]
        estimate = classical.maximum_likelihood(each, Predictor.of(each), draws)
    assert estimate.statistics["log likelihood"] == pytest.approx(-best.fun, abs=1e-5)
    assert estimate.point[:2] == pytest.approx(best.x[:2], abs=1e-2)
