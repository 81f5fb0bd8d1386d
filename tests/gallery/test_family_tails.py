"""The slower tier: the families far into their tails, in the backends that compile slowly."""

import pytest

from tests.model.test_families import assert_exact_with_predictors_at_40

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("backend", ["numpyro", "pymc"])
def test_every_family_with_its_predictors_at_40(backend, monkeypatch):
    assert_exact_with_predictors_at_40([backend], monkeypatch)
