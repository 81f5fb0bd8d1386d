"""Matrices, constrained vectors and nested laws, against SciPy and finite differences."""

import ast
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from harness.fitting import preparation
from harness.model import algebra
from harness.model.derivatives import Derivatives
from harness.model.distributions import WRITABLE, excess_zeros, multivariate, nesting
from harness.model.evaluate import Scope, constrain, evaluate, log_posterior, unconstrain
from harness.model.expressions import Product, Ref, call, number, spread
from harness.model.jets import Jet, NotSparse, View
from harness.model.rounding import rounding_error
from harness.model.simulate import draw, draw_prior
from harness.model.tape import Tape
from harness.model.tree import Factor, Model, Parameter
from harness.optimize.stable import for_sampling, stabilised
from tests import random_specs, structured
from tests.structured import law
from tests.support import ROOT, densities, loaded, problem


def points_of(model, count, seed=0):
    return np.random.default_rng(seed).uniform(-0.6, 0.6, (count, model.dimension))


def free_elements(model, point):
    """Return as many of the values as the constraints leave free."""
    scope, k = constrain(model, point), structured.K
    chosen = {
        "w": slice(1, None),
        "each": np.arange(12) % k > 0,
        "L": np.tri(k, k, -1, bool).ravel(),
    }
    return np.concatenate([scope[name][chosen.get(name, slice(None))] for name in model.slices])


@pytest.mark.parametrize("seed", range(3))
def test_the_density_and_its_jacobian(seed):
    model = structured.model(seed)
    points, steps = points_of(model, 2, seed), 1e-6 * np.eye(model.dimension)
    expected = [structured.log_density(constrain(model, point), seed) for point in points]
    assert log_posterior(model, points, jacobian=False) == pytest.approx(expected, abs=1e-9)
    assert unconstrain(model, constrain(model, points)) == pytest.approx(points)
    point = points[0]
    slopes = np.array(
        [free_elements(model, point + h) - free_elements(model, point - h) for h in steps]
    )
    jacobian = np.linalg.slogdet(slopes / 2e-6)[1]
    assert log_posterior(model, point) == pytest.approx(expected[0] + jacobian, abs=1e-6)
    assert 1e-15 < rounding_error(model, point) < 1e-9


def assert_derivatives(model, derivatives):
    points, steps = points_of(model, 2), 1e-5 * np.eye(model.dimension)
    values, gradients, curvature = derivatives.at_each(points)
    assert values == pytest.approx(log_posterior(model, points))
    ahead, back = points[1] + steps, points[1] - steps
    slopes = (log_posterior(model, ahead) - log_posterior(model, back)) / 2e-5
    assert gradients[1] == pytest.approx(slopes, rel=1e-6, abs=1e-5)
    bends = (derivatives.at_each(back, False)[1] - derivatives.at_each(ahead, False)[1]) / 2e-5
    assert curvature[1].dense(derivatives.partition) == pytest.approx(bends, rel=1e-6, abs=1e-4)


@pytest.mark.parametrize("sums_rows", [False, True])
def test_derivatives_through_every_operation(sums_rows):
    model = structured.model()
    if sums_rows:
        term = -0.01 * algebra.summed(Ref(("row",), "mu")) ** 2
        model = replace(model, factors=(*model.factors, Factor("all", term, "y")))
    derivatives = Derivatives(model)
    assert derivatives.partition.local.size == (0 if sums_rows else 6)
    assert_derivatives(model, derivatives)


@pytest.mark.parametrize("seed", range(8))
def test_the_tape_gives_what_jets_give(seed):
    spec = random_specs.small(seed)
    model = stabilised(problem(spec.frame, **spec.config).model)
    by_jets, by_tape, points = Derivatives(model), Derivatives(model), points_of(model, 2)
    assert by_jets._tape is None
    by_tape._tape = Tape(model)
    (_, gradients, curvature), (_, others, bends) = by_jets.at_each(points), by_tape.at_each(points)
    assert others == pytest.approx(gradients)
    for part in ("shared", "cross", "local"):
        assert getattr(bends, part) == pytest.approx(getattr(curvature, part))


def test_a_matrix_times_a_function_of_parameters_keeps_the_chain_rule():
    b, inputs = Parameter("b", ("k",), law("half_normal", 1)), structured.data(0)
    product = Product(("row",), "X", call("sqrt", b.ref))
    model = Model({"row": 7, "k": 3}, {}, inputs, (b,), (), (Factor("f", -(product**2), "b"),))
    assert_derivatives(model, Derivatives(model))
    with pytest.raises(NotSparse):
        evaluate(product, Scope(model, {"b": Jet(np.ones(3), {View("b", True): 1.0}, {})}))


def test_levels_that_meet_through_two_indexes_of_a_finer_group_are_not_local():
    teams = {"home": list("abcdef"), "away": list("bcdefa"), "league": list("xxyyzz"), "y": 1.0}
    model = problem(
        teams,
        parameters={f"l{i}": "normal(0, 1, by=league)" for i in range(3)}
        | {"t": "normal(0, 1, by=home)"},
        define={"a": "t + l0[league] + l1[league] + l2[league]"},
        likelihood={"y": "normal(a[home] - a[away], 1)"},
    ).model
    assert_derivatives(model, Derivatives(model))


def test_draws_of_vectors_and_matrices():
    rng, count = np.random.default_rng(0), 4000
    lkj = law(multivariate.LKJ_CHOLESKY, 1.5, algebra.positions("k"))
    steps = (
        Parameter("L", ("k", "k"), lkj),
        Parameter("w", ("g", "k"), law(multivariate.DIRICHLET, algebra.positions("k"))),
        Parameter(
            "b",
            ("k",),
            law(multivariate.NORMAL_CHOLESKY, spread(number(2), ("k",)), Ref(("k", "k"), "L")),
        ),
        Parameter("c", ("k",), law("normal", 0, 1, ordered=True)),
    )
    drawn = draw_prior(Model({"k": 4, "g": 2}, {}, {}, steps, ()), count, rng)
    root = drawn["L"].reshape(count, 4, 4)
    # Under LKJ, each correlation is beta(eta - 1 + K / 2) on (-1, 1).
    cases = [((root @ root.mT)[:, i, j], stats.beta(2.5, 2.5, -1, 2)) for i, j in ((1, 0), (3, 2))]
    cases += [
        (drawn["w"][:, 6], stats.beta(3, 7)),
        (stats.norm.cdf(drawn["c"][:, 1]), stats.beta(2, 3)),
    ]
    cases += [(np.linalg.solve(root, drawn["b"][..., None] - 2)[:, 3, 0], stats.norm)]
    assert min(stats.kstest(x, expected.cdf).pvalue for x, expected in cases) > 1e-3


@pytest.mark.parametrize(
    "nested",
    [
        law(excess_zeros.zero_inflated(WRITABLE["negative_binomial"]), 3, 2, 0.3),
        law(excess_zeros.hurdle(WRITABLE["poisson"]), 0.7, 0.2),
        law(nesting.mixture(*[WRITABLE["poisson"]] * 3), 0.2, 0.5, 0.3, 1, 4, 9),
        law(
            excess_zeros.hurdle(
                nesting.mixture(WRITABLE["poisson"], WRITABLE["negative_binomial"])
            ),
            *(0.4, 0.6, 1, 5, 3, 0.1),
        ),
    ],
    ids=lambda nested: nested.distribution.name,
)
def test_nested_counts_have_the_draws_and_the_mean_of_their_density(nested):
    values, count = np.arange(200.0), 20_000
    chances = np.exp(evaluate(nested.density(Ref((), "x")), {"x": values}))
    assert chances.sum() == pytest.approx(1)
    assert evaluate(nested.mean, {}) == pytest.approx(chances @ values)
    drawn = draw(nested, {}, (count,), np.random.default_rng(0))
    shares = np.bincount(drawn.astype(int), minlength=200) / count
    assert shares.cumsum() == pytest.approx(chances.cumsum(), abs=2 / np.sqrt(count))


def test_a_law_that_lacks_what_a_nesting_needs_is_refused():
    with pytest.raises(nesting.CannotNest, match="normal cannot be put behind a hurdle"):
        excess_zeros.hurdle(WRITABLE["normal"])
    with pytest.raises(nesting.CannotNest, match="poisson cannot be mixed with normal"):
        nesting.mixture(WRITABLE["normal"], WRITABLE["poisson"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "engines",
    [
        {"stan": {"engine": "stanli"}, "emcee": {}},
        pytest.param(
            {"stan": {"engine": "cmdstan"}, "numpyro": {}, "pymc": {}}, marks=pytest.mark.slow
        ),
    ],
    ids=["interpreted", "compiled"],
)
def test_every_backend_prints_every_operation(monkeypatch, engines):
    monkeypatch.setattr(preparation, "for_sampling", lambda _: for_sampling(structured.model()))
    fit = loaded({"parameters": {"a": "normal(0, 1)"}}, None, engines)
    points = points_of(model := fit.tuning.model, 3)
    expected, gradients, _ = Derivatives(model).at_each(points, curved=False)
    for contender in fit.live:
        found = densities(contender, points)
        assert np.ptp(found.log_density - expected) < 1e-8, contender.name
        assert found.gradient is None or found.gradient == pytest.approx(gradients), contender.name


def compared_words(source):
    """Return the texts that a program compares something with, or looks for at a text's start."""
    for node in ast.walk(ast.parse(source)):
        is_test = isinstance(node, ast.Compare | ast.MatchValue)
        if is_test or getattr(getattr(node, "func", None), "attr", "") == "startswith":
            yield from (x.value for x in ast.walk(node) if isinstance(x, ast.Constant))


def test_no_module_tests_a_distributions_name():
    assert set(compared_words('a.name in ("flat", b); c.startswith("beta"); "x"')) == {
        "flat",
        "beta",
    }
    names = {*WRITABLE, *(form.name for item in WRITABLE.values() for form in item.links.values())}
    found = {
        (path.name, word)
        for path in (ROOT / "harness").rglob("*.py")
        for word in compared_words(path.read_text())
        if word in names
    }
    assert found == set()
