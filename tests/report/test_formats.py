"""mypy cannot see what NumPy, a worker or a stored file hands over, so real runs are checked."""

import pytest
from pydantic import TypeAdapter, ValidationError

import harness
from harness.formats.findings import Findings
from harness.formats.result import Result
from tests.support import QUICK, ROOT

OLD = ROOT / "tests/reference/format_1"


def assert_typed(run):
    TypeAdapter(Result).validate_python(run.result, strict=True)
    TypeAdapter(Findings).validate_python(run.analysis, strict=True)


def test_a_run_of_format_1_has_the_declared_types():
    assert_typed(run := harness.load(OLD))
    del run.result["backends"]["emcee"]["seconds"]["total"]
    with pytest.raises(ValidationError, match=r"seconds\.total"):
        assert_typed(run)


@pytest.mark.parametrize("name", ["hmda_states", "boston_logit_2"])
def test_new_runs_have_the_declared_types(name, compared, quickly_fitted):
    assert_typed((compared if name == "hmda_states" else quickly_fitted)(name))


def test_stored_and_failed_contenders_have_the_declared_types(tmp_path):
    (broken := tmp_path / "broken.stan").write_text("model {")
    contenders = {"old": OLD, "broken": broken}
    run = harness.compare(OLD / "model/spec.yaml", backends="emcee", contenders=contenders, **QUICK)
    assert [x["status"] for x in run.result["backends"].values()] == ["ok", "ok", "failed"]
    assert_typed(run)
