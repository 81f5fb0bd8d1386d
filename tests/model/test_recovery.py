import numpy as np
import pandas as pd
import pytest

import harness
from harness.model.evaluate import constrain
from harness.model.recovery import hidden, is_whole, recover
from harness.model.simulate import outputs
from tests.support import QUICK, problem

THREE = {
    "parameters": dict.fromkeys("abc", "normal(0, 1, by=g)"),
    "correlated": {"a, b, c": "lkj(2)"},
}
GROUPS = {"g": ["p", "q"], "y": [0.5, -1]}


def test_hidden_parameters_follow_from_the_correlations():
    model, rng = problem(GROUPS, **THREE).model, np.random.default_rng(0)
    scope = constrain(model, rng.normal(size=(5, model.dimension)))
    reported = outputs(scope, (5,), rng)
    assert len(hidden(model)) == 3
    assert not is_whole(model, recover(model, reported, solve=False))
    for name, values in recover(model, reported).items():
        assert values == pytest.approx(scope[name])
    assert is_whole(model, recover(model, reported))


def test_a_stored_run_keeps_its_hidden_parameters_out_of_sight(tmp_path):
    harness.fit(THREE, pd.DataFrame(GROUPS), backend="emcee", output=tmp_path, **QUICK)
    run = harness.load(tmp_path)
    named = run.posterior("emcee").named()
    assert 2 * named["cor_a_b_unit"] - 1 == pytest.approx(named["cor_a_b"])
    assert not any("unit" in name for name in [*run.summary["parameter"], *run.draws().posterior])
