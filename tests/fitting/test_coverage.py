"""`agree` covers the whole model: every pair is compared, and no parameter is left free."""

import numpy as np
import pandas as pd
import pytest

import harness
from harness.errors import InputError
from tests.support import QUICK, ROOT

pytestmark = pytest.mark.xdist_group("coverage")
X = np.linspace(-1, 1, 12)
FRAME = pd.DataFrame({"x": X, "y": 1 + 2 * X + np.random.default_rng(0).normal(size=12)})
LINE = {
    "parameters": {"a": "normal(0, 3)", "b": "normal(0, 3)"},
    "likelihood": {"y": "normal(a + b * x, 1)"},
}
# Wide, so that the first draws settle what these tests leave to the draws.
CHECK = {
    "margin": {"mean": 0.3, "sd": 0.3, "quantile": 0.6, "correlation": 0.3},
    "max_rhat": 1.05,
}
SAMPLER = {"chains": 2, "warmup": 200}
PROGRAM = """
import numpy as np

def log_prob(point, x, y):
    p, q = point[..., :1], point[..., 1:2]
    return -0.5 * ((y - p - ({slope}) * x) ** 2).sum(-1) - (point**2).sum(-1) / 18
"""


@pytest.fixture
def port(tmp_path):
    def write(slope="q", reports=None, **entry):
        path = tmp_path / f"port{len(list(tmp_path.iterdir()))}.py"
        constrain = (
            "def constrain(point):\n    p, q = point[..., 0], point[..., 1]\n"
            f"    return dict({reports})\ndef dimension():\n    return 2\n"
        )
        path.write_text(PROGRAM.format(slope=slope) + (constrain if reports else ""))
        return {"path": path, "vectorize": True, **entry}

    return write


def compare(spec, contenders, waive=(), baseline=False, **settings):
    check = CHECK | {"waive": list(waive), "baseline": baseline}
    backends = ["emcee"] if spec else []
    return harness.compare(
        spec,
        FRAME,
        backends=backends,
        contenders=contenders,
        check=check,
        sampler=SAMPLER,
        **QUICK,
        **settings,
    )


def free(run):
    return {
        (item["contender"], item["against"]): item["parameters"]
        for item in run.result["comparison"]["free"]
    }


def test_a_renamed_slope_is_not_covered_until_it_is_mapped_or_waived(port):
    wrong = port("-q", parameters={"a": 1, "slope": 1})
    run = compare(LINE, {"mine": wrong})
    assert (run.verdict, run.exit_status) == ("inconclusive", 4)
    assert free(run) == {("emcee", "mine"): ["b"], ("mine", "emcee"): ["slope"]}
    assert all(text in repr(run) for text in ("determines slope", "`names`", "check.waive"))
    assert compare(LINE, {"mine": wrong | {"names": {"slope": "b"}}}).verdict == "disagree"
    assert free(compare(LINE, {"mine": wrong}, ["b"])) == {("mine", "emcee"): ["slope"]}
    waived = compare(LINE, {"mine": wrong}, ["b", "slope"])
    assert (waived.verdict, waived.result["comparison"]["waived"]) == ("agree", ["b", "slope"])
    assert "Waived by check.waive: b and slope" in repr(waived)


def test_a_waived_name_must_exist(port):
    with pytest.raises(InputError, match=r"check.waive.*Did you mean 'slope'"):
        compare(LINE, {"mine": port(parameters={"a": 1, "slope": 1})}, ["slopes"])


def test_a_vector_of_another_size_is_not_covered(port):
    run = compare(LINE, {"mine": port(parameters={"a": 1, "b": 2})})
    assert run.verdict == "inconclusive"
    assert free(run)["mine", "emcee"] == ["b (of size 2, not 1)"]


def test_a_constant_in_common_is_not_agreement(port):
    first, second = (port(reports=f"{x}=p, {y}=q, n=0 * p + 12") for x, y in ("ab", "cd"))
    run = compare(None, {"one": first, "two": second})
    assert run.verdict == "inconclusive"
    assert free(run) == {("one", "two"): ["a", "b"], ("two", "one"): ["c", "d"]}


def test_a_pair_is_not_covered_by_way_of_a_third(port):
    reports = {"one": "a=p, b=q", "both": "a=p, b=q, c=p, d=q", "two": "c=p, d=q"}
    run = compare(None, {name: port(reports=text) for name, text in reports.items()})
    assert run.verdict == "inconclusive"
    assert "one and two share no name" in repr(run)


def test_a_coordinate_that_a_program_does_not_report_is_not_covered(port):
    run = compare(None, {"one": port(reports="a=p"), "two": port("-q", reports="a=p")})
    assert (run.verdict, free(run)["one", "two"]) == ("inconclusive", ["point"])


def test_a_parameter_behind_a_shared_function_of_it_is_covered(port):
    spec = LINE | {"derived": {"top": "exp(a / 9) + b ** 3"}}
    mine = port(reports="a=p, slope=q, top=np.exp(p / 9) + q**3")
    run = compare(spec, {"mine": mine})
    run.assert_agree()
    assert run.result["comparison"]["unmatched"] == {"emcee": ["b"], "mine": ["slope"]}


def test_a_square_does_not_cover_a_sign(port):
    one, two = (port("0.1 * q", f"a=p, {name}=q, square=q**2") for name in "bc")
    assert free(compare(None, {"one": one, "two": two}))["one", "two"] == ["b"]


def test_baselines_are_held_to_the_same(tmp_path):
    compare(LINE, {}, baseline=True, output=tmp_path / "line")
    renamed = {
        "parameters": {"a": "normal(0, 3)", "c": "normal(0, 3)"},
        "likelihood": {"y": "normal(a + c * x, 1)"},
    }
    run = compare(renamed, {"old": tmp_path / "line"})
    assert (run.verdict, free(run)["old", "emcee"]) == ("inconclusive", ["b"])
    compare(renamed, {"old": {"path": tmp_path / "line", "names": {"b": "c"}}}).assert_agree()


def test_a_baseline_remembers_what_lies_behind_its_quantities(port, tmp_path):
    old = port(reports="a=p, raw=q, top=np.exp(p / 9) * (q + 0.1 * q**3)")
    compare(None, {"old": old}, baseline=True, output=tmp_path / "stored")
    new = port(reports="a=p, top=np.exp(p / 9) * (q + 0.1 * q**3)")
    compare(None, {"old": tmp_path / "stored", "new": new}).assert_agree()


def test_effects_at_the_mean_follow_from_those_at_zero(tmp_path):
    frame = FRAME.assign(x=X + 2, g=list("abc") * 4)
    settings = {"backends": ["emcee"], "sampler": {"chains": 2, "draws": 200}, **QUICK}
    model, check = {"formula": "y ~ x + (1 + x | g)"}, {"max_draws": 400}
    old = harness.compare(
        model, frame, check=check | {"baseline": True}, output=tmp_path, **settings
    )
    own = [v.name for v in old.posterior("emcee").variables if "at_mean" in v.name]
    assert len(own) == 3

    def hiding(names):
        entry = {"path": tmp_path, "names": {name: f"old_{name}" for name in names}}
        return free(
            harness.compare(model, frame, check=check, contenders={"old": entry}, **settings)
        )

    assert hiding(own) == {}
    assert "sd_g_Intercept" in hiding([*own, "sd_g_Intercept"])["emcee", "old"]


def test_two_and_two_with_no_name_in_common_do_not_agree(port, tmp_path):
    other = port(parameters={"c": 1, "d": 1})
    compare(None, {"one": other, "two": other}, output=tmp_path / "other")
    run = compare(LINE, {"mine": port(parameters={"a": 1, "b": 1}), "old": tmp_path / "other"})
    assert (run.verdict, run.exit_status, run.converged) == ("inconclusive", 1, ["emcee", "mine"])
    assert "old_two failed: it shares no name" in repr(run)


def test_a_run_of_format_1_serves_as_a_baseline():
    folder = ROOT / "tests/reference/format_1"
    harness.compare(
        folder / "model/spec.yaml",
        backends=["emcee"],
        contenders={"old": folder},
        check=CHECK,
        **QUICK,
    ).assert_agree()
