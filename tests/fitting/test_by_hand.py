"""Programs written by hand, right ones and ones with a planted bug."""

import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import harness
from harness import backends
from harness.optimize import tuning
from harness.store.export import export
from tests.support import QUICK, ROOT

pytestmark = pytest.mark.xdist_group("ports")
PORTS = ROOT / "tests/ports"
SPEC = {
    "parameters": {"mu": "normal(0, 2)", "tau": "gamma(6, 12)", "theta": "normal(mu, tau, by=g)"},
    "likelihood": {"r": "binomial(n, logistic(theta[g]))"},
}
FRAME = pd.DataFrame({"g": list("aabbcc"), "n": 20, "r": [3, 5, 8, 6, 15, 12]})
ENTRIES = {
    "stan": {"path": PORTS / "groups.stan"},
    "pymc": {"path": PORTS / "groups_pymc.py"},
    "numpyro": {"path": PORTS / "groups_numpyro.py", "names": {"location": "mu"}},
    "emcee": {
        "path": PORTS / "groups_emcee.py",
        "parameters": {"mu": 1, "tau": 1, "theta": 3},
        "vectorize": True,
    },
}


def port(backend, bug=0):
    return ENTRIES[backend] | {"data": {"J": "N_g", "bug": bug}}


def against_spec(contenders, **settings):
    return harness.compare(
        SPEC, FRAME, backends=["emcee"], contenders=contenders, **QUICK, **settings
    )


def test_right_ports_agree_with_the_spec():
    run = against_spec({f"my_{name}": port(name) for name in ("stan", "numpyro", "emcee")})
    run.assert_agree()
    parity = {name: item["parity"]["state"] for name, item in run.result["backends"].items()}
    assert parity == {
        "emcee": "passed",
        "my_stan": "not checked",
        "my_numpyro": "passed",
        "my_emcee": "passed",
    }
    assert run.result["comparison"]["unmatched"] == {"my_stan": ["z"]}
    assert run.result["backends"]["my_stan"]["speed"] > 0


def test_two_ports_agree_with_no_spec_on_stan_json(tmp_path):
    data = {
        "N": 6,
        "J": 3,
        "g": [1, 1, 2, 2, 3, 3],
        "n": [20] * 6,
        "r": FRAME["r"].tolist(),
        "bug": 0,
    }
    (tmp_path / "data.json").write_text(json.dumps(data))
    contenders = {"a": ENTRIES["stan"], "b": ENTRIES["pymc"] | {"data": {"g": "g - 1"}}}
    run = harness.compare(None, tmp_path / "data.json", backends=[], contenders=contenders)
    run.assert_agree()
    assert {"mu", "tau", "theta[3]"} <= set(run.summary.query("backend == 'b'")["parameter"])


def test_with_no_spec_densities_are_compared_with_each_other():
    run = harness.compare(
        None, FRAME, backends=[], contenders={"a": port("emcee"), "b": port("emcee", 4)}
    )
    assert (run.verdict, run.result["backends"]["b"]["parity"]["state"]) == ("disagree", "failed")


BUGS = [
    ("stan", 1, "precision for sd"),
    ("stan", 2, "a Jacobian with the wrong sign and count"),
    ("stan", 3, "a group index off by one"),
    ("numpyro", 1, "a prior 1% too wide"),
    ("numpyro", 2, "a one-based index, which JAX clamps"),
    ("pymc", 1, "precision for sd"),
    ("pymc", 2, "probit for logit"),
    ("emcee", 1, "variance for sd"),
    ("emcee", 2, "p for 1 - p"),
    ("emcee", 3, "a dropped row"),
    ("emcee", 4, "a prior too weak for the draws to show"),
    ("emcee", 5, "scale for rate"),
    ("emcee", 6, "a dropped normalising term"),
]


@pytest.mark.parametrize(
    ("backend", "bug"), [bug[:2] for bug in BUGS], ids=[f"{b}: {what}" for b, _, what in BUGS]
)
def test_planted_bugs_are_caught(backend, bug):
    run = against_spec({"mine": port(backend, bug)})
    assert (run.verdict, run.exit_status) == ("disagree", 3)
    assert "mine" in " ".join(run.result["explanation"])


def test_a_weak_prior_bug_is_traced_to_its_parameter():
    run = against_spec({"mine": port("emcee", 4)})
    assert run.result["odd_one_out"] == "mine"
    assert "as mu moves" in run.result["explanation"][1]


def test_a_mistake_in_a_shared_rewrite_is_caught(monkeypatch):
    def faulty(model, correct=tuning.collapsed):
        model = correct(model)
        return replace(
            model,
            inputs=model.inputs | {"n": replace(model.inputs["n"], value=model.data["n"] + 1)},
        )

    monkeypatch.setattr(tuning, "collapsed", faulty)
    run = against_spec({})
    assert (run.exit_status, run.result["backends"]["emcee"]["parity"]["state"]) == (1, "failed")


def test_a_failed_contender_costs_the_others_nothing_and_never_agrees(tmp_path):
    (tmp_path / "crash.py").write_text("def log_prob(point):\n    return 1 / 0\n")
    (tmp_path / "bad.stan").write_text("parameters { real x; } model { x ~ nromal(0, 1); }")
    (tmp_path / "alien.py").write_text("def log_prob(point):\n    return -point[0] ** 2\n")
    broken = {
        name: {"path": tmp_path / f"{name}.py", "parameters": {"x": 1}}
        for name in ("crash", "alien")
    }
    run = against_spec(broken | {"bad": tmp_path / "bad.stan", "good": port("emcee")})
    assert (run.verdict, run.exit_status, run.converged) == ("inconclusive", 1, ["emcee", "good"])
    errors = {name: item["error"] for name, item in run.result["backends"].items()}
    assert "crash.py, line 2" in errors["crash"]
    assert "nromal" in errors["bad"]
    assert "shares no name" in errors["alien"]
    with pytest.raises(AssertionError, match="crash failed"):
        run.assert_agree()


def test_a_stored_run_is_a_contender(tmp_path):
    against_spec({}, check={"baseline": True}, output=tmp_path)
    against_spec({"yesterday": tmp_path}, seed=1).assert_agree()
    changed = against_spec(
        {"yesterday": tmp_path}, overrides={"parameters": {"mu": "normal(1, 0.5)"}}
    )
    assert changed.verdict == "disagree"


def test_exported_programs_run_alone_and_come_back_as_contenders(tmp_path):
    model = harness.api.job(SPEC, FRAME, ["emcee"], {}, {}).plain
    export(model, ["emcee", "numpyro"], tmp_path)
    for name in ("emcee", "numpyro"):
        assert "import harness" not in (tmp_path / f"model_{name}.py").read_text()
        done = subprocess.run(
            [sys.executable, tmp_path / f"run_{name}.py"],
            capture_output=True,
            text=True,
            check=True,
        )
        assert float(
            next(line for line in done.stdout.splitlines() if line.startswith("mu ")).split()[1]
        ) == pytest.approx(-0.4, abs=0.15)
    path = tmp_path / "model_emcee.py"
    entry = {"mine": {"path": path, "vectorize": True}}
    against_spec(entry).assert_agree()
    path.write_text(backends.plain_printer("emcee", model).source)
    assert against_spec(entry).result["backends"]["mine"]["parity"]["state"] == "passed"
    path.write_text(
        "\n".join(line for line in path.read_text().splitlines() if "# log Jacobian" not in line)
    )
    assert against_spec(entry).verdict == "disagree"


def test_stored_runs_stuck_in_one_mode_do_not_agree(tmp_path):
    config = {"parameters": {"a": "normal(0, 30)"}, "likelihood": {"y": "normal(a ** 2, 5)"}}
    frame = pd.DataFrame({"y": [400.0] * 5})
    harness.fit(
        config, frame, backend="emcee", sampler={"chains": 1, "draws": 9000}, output=tmp_path
    )
    run = harness.compare(None, backends=[], contenders={"a": tmp_path, "b": tmp_path})
    assert run.verdict == "inconclusive"


def test_a_name_that_is_given_to_another_quantity_is_not_probed_as_ours(tmp_path):
    """So brms writes it: its own `a` is centred, and `b_a` is the one that we mean."""
    (path := tmp_path / "centred.stan").write_text(
        "parameters { real a; } model { a ~ normal(3, 1); }"
        " generated quantities { real b_a = a - 3; }"
    )
    contenders = {"centred": {"path": path, "names": {"b_a": "a"}}}
    model = {"parameters": {"a": "normal(0, 1)"}}
    harness.compare(model, backends="emcee", contenders=contenders, **QUICK).assert_agree()
