from functools import cache

import pytest

import harness
from tests.support import QUICK


@pytest.fixture(scope="session")
def compared():
    """All four backends on a shipped model, fitted once however many tests ask."""
    return cache(lambda name: harness.compare(name))


@pytest.fixture(scope="session")
def quickly_fitted():
    """A shipped model in emcee, which has nothing to compile."""
    return cache(lambda name: harness.fit(name, backend="emcee", **QUICK))
