"""Each library's own vectors and matrices, against the evaluator that tests/spec holds to SciPy."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import harness
from harness import backends
from harness.backends.declaration import Unsupported
from harness.backends.protocol import Plan, Probe
from harness.backends.stan.on_stanli import StanliRunner
from harness.model.evaluate import constrain, log_posterior, shaped
from harness.optimize.flatten import in_shared_layout
from harness.optimize.stable import for_sampling
from tests.support import QUICK, assert_mean, assert_sd, problem, rows
from tests.vector_specs import SPECS, constrained, table

PLAN = Plan(chains=1, draws=1, cores=1, seed=(0,))
PORT = """
parameters { simplex[3] w; cholesky_factor_corr[3] L; }
model { w ~ dirichlet([7, 4, 3]'); L ~ lkj_corr_cholesky(2); }
generated quantities { matrix[3, 3] Omega = L * L'; }
"""


def model_of(reference):
    return for_sampling(problem(table(), **yaml.safe_load(SPECS[reference])).model)


def probed(backend, model):
    printer = backends.printer(backend, model)
    own = printer.model
    points = np.random.default_rng(0).normal(0, 0.7, (4, own.dimension))
    scope = constrain(own, points)
    values = {printer.names[p.name]: shaped(own, scope[p.name], p.dims) for p in own.parameters}
    return printer, Probe(points, values)


@pytest.mark.parametrize("layout", [in_shared_layout, lambda model: model], ids=["flat", "own"])
@pytest.mark.parametrize("reference", SPECS)
def test_stan(reference, layout):
    printer, probe = probed("stan", layout(model := model_of(reference)))
    found = StanliRunner(printer.program(), PLAN, print).log_density(probe)
    jacobians = [log_posterior(printer.model, probe.points, kept) for kept in (True, False)]
    whole = found.log_density + bool(found.over) * (jacobians[0] - jacobians[1])
    assert np.ptp(whole - log_posterior(model, probe.points)) < 1e-7


@pytest.mark.parametrize("reference", SPECS)
def test_emcee(reference):
    printer, probe = probed("emcee", model := model_of(reference))
    exec(printer.source, module := {})
    found = module["log_prob"](probe.points, **printer.inputs())
    np.testing.assert_allclose(found, log_posterior(model, probe.points), rtol=1e-9)


def test_stan_divides_whole_numbers_as_reals():
    config = {"parameters": {"p": "beta(2, 2)"}}
    config["likelihood"] = {"count": "mixture(p, poisson(1), negative_binomial(2, 3))"}
    assert "/ (2 + 3)" not in backends.printer("stan", problem(table(), **config).model).source


def test_jags_sits_out():
    with pytest.raises(Unsupported, match="matrices"):
        backends.printer("jags", model_of(constrained))


def test_a_simplex_and_a_correlation_matrix_from_the_spec_to_arviz(tmp_path):
    frame = pd.DataFrame({"kind": list("aaaaabbc"), "one": 1})
    config = {
        "parameters": {"w": "dirichlet(2, by=kind)", "Omega": "lkj(2, by=[x, y, z])"},
        "likelihood": {"one": "bernoulli(w[kind])"},
    }
    backend = {"stan": {"engine": "stanli"}}
    (port := tmp_path / "port.stan").write_text(PORT)
    settings = {"sampler": "stock", "contenders": {"port": str(port)}, **QUICK}
    harness.compare(config, frame, backends=backend, output=tmp_path / "out", **settings)
    run = harness.load(tmp_path / "out")
    run.assert_agree()
    assert "cholesky_factor_corr[" in (tmp_path / "out/programs/model.stan").read_text()
    exact = {"w[a]": stats.beta(7, 7), "w[c]": stats.beta(3, 11)}
    exact |= dict.fromkeys(["Omega[x,y]", "Omega[z,y]"], stats.beta(2.5, 2.5, -1, 2))
    for label, law in exact.items():
        assert_mean(rows(run).loc[label], law.mean())
        assert_sd(rows(run).loc[label], law.std())
    matrix = run.draws().posterior["Omega"]
    assert [list(matrix[dim].values) for dim in matrix.dims[2:]] == [["x", "y", "z"]] * 2
    assert matrix[..., 0, 2].mean() == pytest.approx(rows(run).at["Omega[x,z]", "mean"])


def test_numpyro_declares_the_same_laws():
    import jax
    from numpyro.infer.util import log_density

    printer, probe = probed("numpyro", model_of(constrained))
    assert {"cuts", "gaps", "w", "Omega_cholesky"} <= probe.values.keys()
    exec(printer.source, module := {})
    with jax.enable_x64():
        density = jax.vmap(lambda x: log_density(module["model"], (), printer.inputs(), x)[0])
        found = np.asarray(jax.jit(density)(probe.values))
    assert np.ptp(found - log_posterior(printer.model, probe.points, jacobian=False)) < 1e-7
