import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.model.evaluate import constrain, log_posterior, split
from harness.model.simulate import draw_prior, outputs
from tests.support import problem

FRAME = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 5, 4, 7, 6, 9],
        "x": [1, 2, 3, 4, 5, 6, 7, 9],
        "z": [2, 1, 4, 3, 7, 5, 8, 6],
        "a": list("ppqqppqq"),
        "b": list("uvuvuvuv"),
        "n": 10,
        "size": ["medium", "high", "low", "low", "high", "medium", "low", "high"],
    }
)


def labels(formula, frame=FRAME, **config):
    found = [output.label for output in problem(frame, formula=formula, **config).model.outputs]
    return " ".join(label for label in found if label != "sigma")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x * z", "Intercept x z x:z"),
        ("y ~ x:z + x - 1", "x x:z"),
        ("y ~ (x + z + a)^2 - x:a", "Intercept x z a[q] x:z z:a[q]"),
        ("y ~ 0 + a + b", "a[p] a[q] b[v]"),
        ("y ~ a * b", "Intercept a[q] b[v] a[q]:b[v]"),
        ("y ~ a / b", "Intercept a[q] a[p]:b[v] a[q]:b[v]"),
        ("y ~ a:b", "Intercept a[q]:b[u] a[p]:b[v] a[q]:b[v]"),
        ("y ~ a:x", "Intercept a[p]:x a[q]:x"),
        ("y ~ x + a:b + b", "Intercept x b[v] a[q]:b[u] a[q]:b[v]"),
        ("y ~ relevel(size, ref='low')", "Intercept size[high] size[medium]"),
        ("log(y) ~ log(x) + offset(z)", "Intercept log(x)"),
        ("y ~ cut(x, c(0, 3, Inf))", "Intercept x[(3,inf]]"),
        ("y ~ (x || a)", "Intercept sd_a_Intercept a_Intercept sd_a_x a_x"),
        ("y ~ (1 | a/b)", "Intercept sd_a_Intercept a_Intercept sd_a__b_Intercept a__b_Intercept"),
        ("y ~ x + (z - x)", "Intercept x z"),
        ("y ~ x + z - (x + a)", "Intercept z"),
        ("y ~ (a * b)^2", "Intercept a[q] b[v] a[q]:b[v]"),
        ("y ~ a + x %in% a", "Intercept a[q] x:a[p] x:a[q]"),
        ("y ~ (0 + x + z | a)", "Intercept sd_a_x a_x sd_a_z cor_a_x_z a_z"),
    ],
)
def test_terms_expand_as_in_r(formula, expected):
    assert labels(formula) == expected


def test_a_caret_is_a_power():
    assert problem(FRAME, formula="y ~ I(x^2)").model.data["X"][:3, 0].tolist() == [1, 4, 9]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_declared_levels_set_the_reference(dtype):
    frame = FRAME.astype({"size": dtype})
    assert (
        labels("y ~ size", frame, levels={"size": ["low", "medium", "high"]})
        == "Intercept size[medium] size[high]"
    )


def test_both_ways_to_give_trials():
    models = [
        problem(FRAME, formula=f"{left} ~ x", family="binomial").model
        for left in ("cbind(y, n - y)", "y | trials(n)")
    ]
    assert log_posterior(models[0], np.array([0.1, -0.2])) == log_posterior(
        models[1], np.array([0.1, -0.2])
    )


def test_a_stated_prior_applies_to_the_coefficient_as_reported():
    priors = {
        "Intercept": "normal(0, 1)",
        "coefficients": "normal(0, 10)",
        "z": "gamma(2, 3)",
        "x__z": "laplace(1, 2)",
    }
    model = problem(FRAME, formula="y ~ x * z", parameters=priors | {"sigma": "half_flat()"}).model
    point = np.random.default_rng(0).normal(size=5)
    v = {name: x.item() for name, x in outputs(constrain(model, point), (), None).items()}
    mean = v["Intercept"] + v["x"] * FRAME.x + v["z"] * FRAME.z + v["x__z"] * FRAME.x * FRAME.z
    expected = stats.norm.logpdf(FRAME.y, mean, v["sigma"]).sum() + stats.norm.logpdf(
        v["Intercept"]
    )
    expected += (
        stats.norm.logpdf(v["x"], 0, 10)
        + stats.gamma.logpdf(v["z"], 2, scale=1 / 3)
        + stats.laplace.logpdf(v["x__z"], 1, 2)
    )
    assert log_posterior(model, point, jacobian=False) == pytest.approx(expected)


def test_the_default_intercept_prior_is_at_the_means_and_says_so():
    model = problem(FRAME.assign(x=FRAME.x + 2000), formula="y ~ x").model
    scope = draw_prior(model, 20_000, np.random.default_rng(0))
    at_mean = scope["Intercept"] + scope["beta"] * (FRAME.x.mean() + 2000)
    assert (at_mean.mean(), at_mean.std()) == pytest.approx(
        (FRAME.y.mean(), 2.5 * FRAME.y.std(ddof=0)), rel=0.05
    )
    assert model.outputs[0].description.endswith("at the predictors' means")


def test_correlated_effects_are_multivariate_normal_under_lkj():
    names, eta = ["a", "b", "c"], 1.5
    parameters = {name: f"normal({i}, {i + 1}, by=g)" for i, name in enumerate(names)}
    model = problem(
        {"g": [1, 2]}, parameters=parameters, correlated={"a, b, c": f"lkj({eta})"}
    ).model
    pairs = ["cor_a_b", "cor_a_c", "cor_b_c"]
    hidden = [where.start for name, where in model.slices.items() if name not in names]

    def correlations(point):
        return np.array([outputs(constrain(model, point), (), None)[name].item() for name in pairs])

    gaps = []
    for point in np.random.default_rng(0).normal(size=(3, model.dimension)):
        matrix = np.eye(3)
        matrix[np.triu_indices(3, 1)] = matrix[np.tril_indices(3, -1)] = correlations(point)
        effects = np.column_stack([split(model, point)[name] for name in names])
        expected = (
            stats.multivariate_normal([0, 1, 2], matrix * np.outer([1, 2, 3], [1, 2, 3]))
            .logpdf(effects)
            .sum()
        )
        slopes = [
            (correlations(point + h) - correlations(point - h)) / 2e-6
            for h in 1e-6 * np.eye(len(point))[hidden]
        ]
        gaps.append(
            log_posterior(model, point)
            - expected
            - (eta - 1) * np.linalg.slogdet(matrix)[1]
            - np.linalg.slogdet(slopes)[1]
        )
    assert np.ptp(gaps) < 1e-6


def test_nested_groups_definitions_and_group_level_columns():
    frame = {
        "county": list("aabbcc"),
        "state": list("XXXXYY"),
        "u": [1, 1, 2, 2, 5, 5],
        "y": range(6),
    }
    model = problem(
        frame,
        parameters={"s": "normal(0, 1, by=state)", "c": "normal(s[state] + u, 1, by=county)"},
        define={"twice": "2 * c", "mu": "twice[county] / u"},
        likelihood={"y": "normal(mu, 1, lower=-1)"},
        derived={"first": 'twice["a"]'},
    ).model
    point, mean = np.array([0.1, 0.2, 1, 2, 3]), np.array([2, 2, 2, 2, 1.2, 1.2])
    expected = (
        stats.norm.logpdf([0.1, 0.2]).sum() + stats.norm.logpdf([1, 2, 3], [1.1, 2.1, 5.2]).sum()
    )
    expected += stats.truncnorm.logpdf(range(6), -1 - mean, np.inf, mean).sum()
    assert log_posterior(model, point) == pytest.approx(expected)
    assert outputs(constrain(model, point), (), None)["first"] == 2


@pytest.mark.parametrize("own", [{"x": "normal(0, 10)"}, {}])
def test_a_prior_can_name_another_coefficient(own):
    priors = own | {"z": "normal(x, 2.5 * sigma / sd(z))"}
    model = problem(FRAME, formula="y ~ z + x + a", parameters=priors).model
    assert model.dimension == 5
    drawn = outputs(draw_prior(model, 4000, np.random.default_rng(0)), (4000,), None)
    gap = (drawn["z"] - drawn["x"]) / drawn["sigma"]
    assert gap.std() == pytest.approx(2.5 / FRAME.z.std(), rel=0.05)


def test_labels_and_names_stay_distinct():
    frame = FRAME.assign(sigma=FRAME.x, t=["A", "A+", "A-", "A"] * 2, k=FRAME.z + 1e6)
    formula = (
        "y ~ sigma + t + cut(k, c(0, 1000001, 1000002, 1000003, Inf)) + factor(-(x > 3), ref=-1)"
    )
    found = problem(frame, formula=formula).model.outputs
    assert len({output.label for output in found}) == len(found) == 9
    assert [output.name for output in found[1:4]] == ["sigma_2", "t_A_plus", "t_A_minus"]


def test_levels_match_a_header_in_any_case():
    assert labels("y ~ a", levels={"A": ["q", "p"]}) == "Intercept a[p]"
