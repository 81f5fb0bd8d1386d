"""The libraries' own ordered vectors, simplexes and correlations, which PyMC compiles slowly."""

import pytest

import harness

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["faithful", "iris"])
def test_the_plain_programs_are_the_model(name):
    run = harness.compare(f"gallery/{name}", backends=["stan", "numpyro", "pymc"], sampler="stock")
    run.assert_agree()
    assert {item["parity"]["state"] for item in run.result["backends"].values()} == {"passed"}
