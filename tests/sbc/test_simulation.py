import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness import api, backends
from harness.calibration.options import Options
from harness.calibration.ports import Port
from harness.calibration.refusals import require_simulable
from harness.calibration.simulation import labels_of, quantities, rehearse, simulate
from harness.calibration.study import Study
from harness.optimize.stable import for_sampling
from harness.optimize.tuning import prepare
from tests.sbc import programs
from tests.support import problem

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": _rng.normal(size=24),
        "y": _rng.normal(size=24),
        "k": np.arange(24) % 4,
        "f": 1 + np.arange(24) % 3,
        "b": np.arange(24) % 2,
        "g": list("abc") * 8,
    }
)


def written(likelihood, **parameters):
    return {"parameters": {"m": "normal(0, 1)"} | parameters, "likelihood": likelihood}


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (written({"y": "normal(m, 1)"}, m="flat()"), "prior of m is improper"),
        ({"formula": "y ~ x", "parameters": {"x": "flat()"}}, "prior of x is improper"),
        (written({"k": "poisson(3 + m * x)"}), "outside its range"),
        ({"formula": "y | weights(f) ~ x"}, "have weights"),
        ({"formula": "y | cens(b) ~ x"}, "is censored"),
        ({"formula": "y ~ x + ar()"}, "also a predictor"),
        ({"formula": "y ~ I(x * (y > 0))"}, "also a predictor"),
        (written({"y": "normal(m, 1)", "x": "normal(m * y, 1)"}), "y is also a predictor"),
        (written({"y": "normal(m, 1, where=y > 0)"}), "decides which rows"),
        (
            written({"y": "normal(m[f], 1)"}, m="normal(f, 1, by=f, ordered=true)"),
            "sorted draws",
        ),
    ],
)
def test_a_model_that_cannot_be_simulated_is_refused_with_the_reason(config, reason):
    with pytest.raises(harness.InputError, match=f"cannot be calibrated: .*{reason}"):
        require_simulable(problem(TABLE, **config))


@pytest.mark.parametrize(
    "config",
    [
        {"formula": "cbind(k, f) ~ x", "family": "binomial"},
        {"formula": "I(y - x) ~ x + (1 + x | g)"},
        {"formula": "f ~ x", "family": "cumulative"},
        {"formula": "g ~ x", "family": "categorical"},
        written({"y": "normal(m[f], 1)"}, m="normal(0, 1, by=f, ordered=true)"),
    ],
)
def test_only_the_response_is_simulated(config):
    require_simulable(built := problem(TABLE, **config))
    simulation, (likelihood,) = simulate(built.model, 0, 0), built.model.likelihoods
    old, new = built.model.data, simulation.model.data
    assert [x for x in old if not np.array_equal(old[x], new[x])] == [likelihood.response.name]
    truth = quantities(for_sampling(simulation.model), simulation.truth)
    assert truth.shape == (1, len(labels_of(built.model)))
    assert np.isfinite(truth).all()


def test_simulations_and_their_log_likelihood_follow_scipy():
    spec = written({"y": "normal(m * x, s, lower=-3)"}, s="lognormal(0, 1)")
    model, uniforms = problem(TABLE, **spec).model, []
    for number in range(150):
        simulation = simulate(model, 0, number)
        ((m, s, found),), y = (
            quantities(simulation.model, simulation.truth),
            simulation.model.data["y"],
        )
        law = (-3 - m * TABLE["x"]) / s, np.inf, m * TABLE["x"], s
        assert found == pytest.approx(stats.truncnorm.logpdf(y, *law).sum())
        uniforms.append([*stats.norm.cdf([m, np.log(s)]), stats.truncnorm.cdf(y, *law)[0]])
    assert stats.kstest(uniforms, "uniform").pvalue.min() > 1e-3


def test_priors_too_wide_to_simulate_are_refused():
    model = problem(TABLE, **written({"k": "poisson(exp(m))"}, m="normal(0, 50)")).model
    with pytest.raises(harness.InputError, match="narrower priors"):
        rehearse(model, 0, 40, 0.05)


@pytest.mark.parametrize(
    ("law", "collapses"), [("poisson(exp(m))", True), ("negative_binomial(exp(m), s)", False)]
)
def test_every_simulation_has_the_same_program_and_shapes(law, collapses):
    model = problem(TABLE, **written({"k": law}, s="gamma(4, 1)")).model
    assert rehearse(model, 0, 20, 0) == collapses
    found = set()
    for number in range(4):
        tuning = prepare(for_sampling(simulate(model, 0, number).model), _rng, True, collapses)
        program = backends.printer("numpyro", tuning.model).program()
        found.add(
            (program.source, program.shapes, *(x.shape for x in tuning.preconditioner.arrays))
        )
    assert len(found) == 1


def test_a_port_is_never_offered_the_real_response(tmp_path):
    def offered(config, **entry):
        contenders = {"right": {"path": programs.written(tmp_path, "right")["right"], **entry}}
        job = api.job(
            config, TABLE.rename(columns={"y": "target"}), [], {}, {"contenders": contenders}
        )
        Study(job, Options(20, 0.01, 0.05))
        simulated, port = simulate(job.problem.model, 0, 0).model, Port(job.live[0], job.problem)
        inputs = port.contender(simulated, simulated, job.settings, job.progress).program.inputs
        port.finish()
        return inputs, simulated.data

    inputs, data = offered({"formula": "target ~ x"}, data={"z": "target"})
    assert np.array_equal(inputs["z"], data["target"])
    assert "target" not in offered({"formula": "exp(target) ~ x"})[0]
    assert "f" not in offered({"formula": "cbind(k, f) ~ x", "family": "binomial"})[0]
    with pytest.raises(harness.InputError, match="z holds the real response"):
        offered({"formula": "target ~ x"}, data={"z": TABLE["y"].tolist()})
