"""The slower tier: each model of the gallery on all four backends, held to an outside fit.

Beside each file of `references` is the script that printed it.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import api
from harness.fitting.entrants import sitting_out
from harness.optimize.stable import for_sampling
from tests.support import ROOT, problem, rows, shipped

NAMES = sorted(path.stem for path in (ROOT / "conf/model/gallery").glob("*.yaml"))
REFERENCES = Path(__file__).with_name("references")
# The most that a posterior mean may lie from an estimate, in its standard errors, and the largest
# ratio of a posterior sd to one. A reference that sets its own says why.
WITHIN, RATIO = 0.5, 1.4
pytestmark = pytest.mark.slow


def assert_close(label, mean, sd, ess, estimate, error, reference):
    assert "why" in reference or not reference.keys() & {"within", "ratio"}
    noise = 4 / np.sqrt(ess)
    assert abs(mean - estimate) < reference.get("within", WITHIN) * error + noise * sd, label
    assert abs(np.log(sd / error)) < np.log(reference.get("ratio", RATIO)) + noise, label


@pytest.mark.parametrize("name", NAMES)
def test_the_backends_agree_with_each_other_and_with_an_outside_fit(name, tmp_path):
    harness.compare(f"gallery/{name}", output=tmp_path).assert_agree()
    run = harness.load(tmp_path)
    assert run.exit_status == 0
    assert {"stan", "numpyro", "pymc", "emcee"} == {*run.converged, *run.result["sat_out"]}
    assert run.result["sat_out"].keys() <= {"emcee"}
    assert "stanli" in run.result["backends"]["stan"]["algorithm"]
    assert {item["parity"]["state"] for item in run.result["backends"].values()} == {"passed"}

    reference, own = json.loads((REFERENCES / f"{name}.json").read_text()), rows(run)
    assert reference.get("parameters") or reference.get("predictions")
    for label, (estimate, error) in reference.get("parameters", {}).items():
        mean, sd, ess = own.loc[label, ["mean", "sd", "ess_bulk"]]
        assert_close(label, mean, sd, ess, estimate, error, reference)
    if expected := reference.get("predictions"):
        found = run.predict(pd.DataFrame(expected["rows"]))
        columns = (
            np.ravel(found.filter(regex=r"^mean(\[|$)")),
            np.ravel(found.filter(regex=r"^sd(\[|$)")),
            np.ravel(expected["mean"]),
            np.ravel(expected["error"]),
        )
        for i, (mean, sd, estimate, error) in enumerate(zip(*columns, strict=True)):
            assert_close(
                f"prediction {i}", mean, sd, own["ess_bulk"].min(), estimate, error, reference
            )


def test_emcee_takes_part_in_nearly_all():
    models = {name: for_sampling(problem(**shipped(f"gallery/{name}")).model) for name in NAMES}
    settings = api.job({"parameters": {"a": "normal(0, 1)"}}, None, ["all"], {}, {}).settings
    assert [name for name, model in models.items() if sitting_out(model, settings)] == ["uscrime"]
