"""Every export in the gallery has its model's density, in every library."""

from functools import cache

import numpy as np
import pytest

import harness.api
from harness.store.export import centring_of
from tests.exports import assert_is_the_model
from tests.support import BACKENDS, ROOT

pytestmark = pytest.mark.slow
NAMES = sorted(path.stem for path in (ROOT / "conf/model/gallery").glob("*.yaml"))


@cache
def prepared(name):
    job = harness.api.job(f"gallery/{name}", None, ["stan"], {}, {"sampler": "stock"})
    return job.plain, centring_of(job.plain), job.tuning.starts(3, np.random.default_rng(0))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_export_is_the_model(name, backend):
    assert_is_the_model(backend, *prepared(name))
