"""The core names no backend, and any that declares itself can take part."""

import ast
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
import yaml

import harness
from harness import api, backends
from tests.support import BACKENDS, QUICK, ROOT, cli, result_of

MEAN = {"parameters": {"m": "normal(0, 1)"}}


def mentions(source, names):
    """Return the lines that use a backend's name as a value, an attribute or an import."""
    tree = ast.parse(source)
    # `fit` has to default to one of them.
    defaults = [x for n in ast.walk(tree) if isinstance(n, ast.arguments) for x in n.kw_defaults]
    lines = []
    for node in ast.walk(tree):
        words = [getattr(node, key, None) for key in ("value", "attr", "arg", "module", "name")]
        parts = {
            part for x in words if isinstance(x, str) and " " not in x for part in x.split(".")
        }
        if parts & names and node not in defaults:
            lines.append(node.lineno)
    return sorted(lines)


def test_nothing_outside_a_backends_folder_uses_its_name():
    assert mentions('a == "stan"\nb.pymc\nc = "x.stan"\nd = "stand"', {"stan", "pymc"}) == [1, 2, 3]
    found = {
        str(path): lines
        for path in (ROOT / "harness").rglob("*.py")
        if (lines := mentions(path.read_text(), {*backends.SHIPPED} - {path.parent.name}))
    }
    assert found == {}


@pytest.mark.parametrize("name", backends.SHIPPED)
def test_a_backends_config_shows_the_defaults_that_it_declares(name):
    shown = yaml.safe_load((ROOT / "conf/backend" / f"{name}.yaml").read_text())
    assert shown == {name: backends.get(name).defaults}


def test_a_backend_of_all_sits_out_but_one_that_is_named_is_an_error(monkeypatch):
    many = {"parameters": {f"m{i}": "normal(0, 1)" for i in range(301)}}
    job = api.job(many, None, ["all"], {}, {"sampler": "stock"})
    assert [c.name for c in job.contenders] == ["stan", "numpyro", "pymc"]
    with pytest.raises(harness.InputError, match=r"limit is 300.*backend=\[stan,numpyro,pymc\]"):
        harness.compare(many, backends=BACKENDS)
    # Then the other way round, since emcee alone has nothing to compile.
    get = backends.get
    monkeypatch.setattr(
        backends, "get", lambda n: get(n) if n == "emcee" else replace(get(n), max_parameters=0)
    )
    run = harness.compare(MEAN, **QUICK)
    assert (run.fitted, run.exit_status) == (["emcee"], 0)
    assert list(run.result["sat_out"]) == ["stan", "numpyro", "pymc"]
    assert sum(line.endswith("It sat out.") for line in run.result["explanation"]) == 3
    with pytest.raises(harness.InputError, match=r"min_contenders is 2.*pymc cannot sample"):
        harness.compare(MEAN, check={"min_contenders": 2})


@pytest.mark.skipif(not shutil.which("uv"), reason="installs with uv")
def test_a_backend_in_a_package_of_its_own_joins_a_verdict(tmp_path):
    install = ["uv", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*install, ROOT / "tests/plugin"], check=True)
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    words = ["backend=[emcee,metropolis]", "backend.metropolis.steps=laplace", "sensitivity=false"]
    (tmp_path / "d.csv").write_text("y\n" + "\n".join(str(i % 7 / 2) for i in range(40)))
    model = ["model=formula", "model.data=d.csv", 'model.formula="y ~ 1"']
    done = cli(*words, *model, "hydra.run.dir=out", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    result = result_of(tmp_path / "out")
    own = result["backends"]["metropolis"]
    assert result["verdict"] == "agree"
    assert (own["parity"]["state"], own["algorithm"]) == ("passed", "laplace walk")
    assert result["versions"]["metropolis"] == "1.0"
    # Only emcee accepts the collapsed rows.
    programs = tmp_path / "out/programs"
    assert "rows_removed" in (programs / "model_emcee.py").read_text()
    assert "rows_removed" not in (programs / "model_metropolis.py").read_text()
    # The run opens where the package is not installed.
    assert harness.load(tmp_path / "out").fitted == ["emcee", "metropolis"]
