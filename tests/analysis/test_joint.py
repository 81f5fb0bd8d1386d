"""Analyses of models with joint laws, totals and lags, against brute force."""

import numpy as np
import pytest
from scipy import stats

from harness.analysis import importance, joint, priors
from harness.errors import InputError
from harness.model.evaluate import Scope, constrain
from harness.model.recovery import recover
from harness.model.simulate import outputs
from tests.analysis.made_up import analysed
from tests.support import problem
from tests.vector_specs import N, table

SCALARS = {"a": "normal(0, 1)", "s": "half_normal(1)"}
PROCESS = {
    "parameters": SCALARS,
    "likelihood": {"y": "multivariate_normal(a * z, matern12(x, 1, s) + diagonal(0.3))"},
}
SEVERAL = {
    "parameters": {
        "a": "normal(0, 1, by=2)",
        "sd": "half_normal(1, by=2)",
        "R": "lkj(3, by=2)",
        "b": "multivariate_normal(0, covariance(sd, R), by=g)",
    },
    "likelihood": {"y, y2": "multivariate_normal(a * x + b[g], R)"},
}


def drawn(config, count, frame=None):
    model = problem(table() if frame is None else frame, **config).model
    scope = constrain(model, np.random.default_rng(0).normal(0, 0.5, (count, model.dimension)))
    return model, {name: scope[name] for name in model.slices}


def covariance(frame, length):
    x = frame.x.to_numpy()
    return np.exp(-np.abs(np.subtract.outer(x, x)) / length) + 0.3 * np.eye(len(x))


def test_a_row_of_a_process_is_left_out_given_the_others():
    (model, draws), frame = drawn(PROCESS, 2), table()
    (found,), density = importance.log_densities(model, draws), stats.multivariate_normal.logpdf
    for i, row in np.ndindex(2, N):
        errors, rest = frame.y - draws["a"][i] * frame.z, frame.index != row
        whole = density(errors, None, covariance(frame, draws["s"][i]))
        others = density(errors[rest], None, covariance(frame[rest], draws["s"][i]))
        assert found[row, i] == pytest.approx(whole - others)


def test_a_process_is_replicated_with_its_covariance():
    model, count = problem(table(), **PROCESS).model, 4000
    draws = {name: np.ones((count, 1)) for name in SCALARS}
    found = joint.replicates(model, draws, np.random.default_rng(0)) - table().z.to_numpy()
    assert np.abs(found.T @ found / count - covariance(table(), 1)).max() < 4 * np.sqrt(3.4 / count)


def test_many_draws_of_a_large_matrix_give_what_each_does_alone():
    frame = table().sample(60, replace=True, random_state=0, ignore_index=True)
    model, draws = drawn(PROCESS, 300, frame)
    found = Scope(model, {name: x.reshape(2, 150, 1) for name, x in draws.items()})[
        "covariance_root"
    ]
    expected = np.linalg.cholesky(covariance(frame, draws["s"][-1]))
    np.testing.assert_allclose(found[-1, -1], expected.ravel(), atol=1e-12)


@pytest.mark.parametrize(("config", "column"), [(PROCESS, "z"), (SEVERAL, "x")])
def test_an_effect_is_that_on_the_first_responses_mean(config, column):
    asked = {"analysis": {"contrasts": {"step": {column: [0, 2]}}}}
    found, draws = analysed(config | asked, table(), loo=True)
    assert [x["mean"] for x in found["effects"]] == pytest.approx(
        [2 * draws["a"][:, 0].mean()] * len(found["effects"])
    )
    assert found["effects"]
    assert len(found["loo"]["pointwise"]) == N


def test_a_column_in_a_kernel_has_no_effect_to_ask_for():
    with pytest.raises(InputError, match="x is in a covariance"):
        analysed(PROCESS | {"analysis": {"effects": ["x"]}}, table())


def test_a_mean_over_the_rows_stays_as_fitted_in_a_contrast():
    config = {
        "parameters": SCALARS,
        "likelihood": {"y": "normal(a * x - mean(a * x) + lag(y, first=0), s)"},
        "analysis": {"contrasts": {"step": {"x": [0, 2]}}},
    }
    found, draws = analysed(config, table(), loo=True)
    assert found["effects"][0]["mean"] == pytest.approx(2 * draws["a"].mean())
    assert found["loo"]["one_step_ahead"]


def test_the_prior_that_is_scaled_is_that_of_the_correlation():
    model, draws = drawn(SEVERAL, 5)
    found, r = priors.log_priors(model, draws), draws["R_cholesky"][:, 2]
    assert found.keys() == {"a", "sd", "R"}
    np.testing.assert_allclose(found["R"], stats.beta(3, 3, -1, 2).logpdf(r))


def test_what_is_sampled_is_found_from_what_a_port_reports():
    model, draws = drawn(SEVERAL, 5)
    found = recover(model, outputs(Scope(model, draws), (5,), np.random.default_rng(0)))
    for name, values in draws.items():
        np.testing.assert_allclose(found[name], values, atol=1e-12)
