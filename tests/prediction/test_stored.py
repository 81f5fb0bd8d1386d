"""Which stored runs can predict, and what the command writes."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from scipy import stats

import harness
from harness.spec import design_file
from tests.support import QUICK, ROOT, cli

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.normal(3, 1, 90), "g": np.tile(list("abcdefghi"), 10)})
FRAME["y"] = FRAME["x"] + np.tile(RNG.normal(size=9), 10) + RNG.normal(size=90)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    config = {"formula": "y ~ scale(x) + (x | g)", "parameters": {"cor_g": "lkj(2)"}}
    return harness.fit(config, FRAME, output=tmp_path_factory.mktemp("run"), **QUICK).folder


def test_a_run_of_format_1_predicts():
    run = harness.load(ROOT / "tests/reference/format_1")
    found, heads = run.predict(pd.DataFrame({"any": [0]})), run.predict().shape[0]
    data = pd.read_parquet(ROOT / "tests/reference/format_1/used_columns.parquet")["r"]
    posterior = stats.beta(1 + data.sum(), 1 + 4 * heads - data.sum())
    assert found["mean"][0] == pytest.approx(4 * posterior.mean(), abs=posterior.std() * 16 / 20)
    assert found["trials"][0] == 4


def test_a_run_that_kept_no_design_and_no_hidden_parameters_predicts_the_same(folder):
    new, old = FRAME[:3].assign(g=["a", "new", "c"]), harness.load(folder)
    del old.files[design_file.PATH]
    # Its effects held at x = 0, though it stated no prior.
    config = yaml.safe_load(old.files["model/spec.yaml"]) | {"parameters": {}}
    old.files["model/spec.yaml"] = yaml.safe_dump(config).encode()
    old._posteriors["stan"] = replace(old.posterior("stan"), hidden={})
    pd.testing.assert_frame_equal(old.predict(new), harness.load(folder).predict(new))


@pytest.mark.parametrize(
    "config",
    [
        {"formula": "y ~ scale(x)"},
        {
            "parameters": {"Intercept": "normal(0, 9)", "scale_x": "normal(0, 9)"},
            "likelihood": {"y": "normal(Intercept + scale_x * (x - mean(x)) / sd(x), 1)"},
        },
    ],
)
def test_a_run_of_the_first_release_keeps_the_means_of_its_complete_rows(config, tmp_path):
    gappy = FRAME[["x", "y"]].assign(y=FRAME["y"].where(FRAME["x"] < 3.5))
    kept = gappy.dropna()
    harness.fit(config | {"missing": "drop"}, kept, output=tmp_path, **QUICK)
    old = harness.load(tmp_path)
    del old.files[design_file.PATH]
    old.files["used_columns.parquet"] = gappy.to_parquet()
    with pytest.raises(harness.InputError, match="does not record which rows"):
        old.predict(FRAME)
    del old.result["data"]["columns"]
    a, b = old.summary["mean"][:2]
    expected = a + b * (FRAME["x"] - kept["x"].mean()) / kept["x"].std()
    assert old.predict(FRAME, draws=10**6)["mean"].to_numpy() == pytest.approx(expected)


def test_a_run_whose_rows_are_read_otherwise_now_is_refused(folder):
    run = harness.load(folder)
    run.result["data"]["rows"] += 1
    with pytest.raises(harness.InputError, match="91 rows, and this release keeps 90"):
        run.predict(FRAME)


@pytest.mark.parametrize(
    ("name", "change", "why"),
    [
        ("model/spec.yaml", (b"(x | g)", b"(1 | g)"), "does not accept its model"),
        (
            "model/spec.yaml",
            (b"formula:", b"columns: {x: 2 * x}\nformula:"),
            "no longer give the input 'X'",
        ),
        ("model/spec.yaml", (b"y ~ scale(x)", b"y ~ 1"), "builds its model without scale_x"),
        (design_file.PATH, (b"Design", b"Other"), "files are damaged"),
    ],
)
def test_a_run_whose_model_is_not_the_fitted_one_says_so(folder, name, change, why):
    run = harness.load(folder)
    run.files[name] = run.files[name].replace(*change)
    with pytest.raises(harness.InputError, match=f"This run cannot predict: .*{why}"):
        run.predict(FRAME)


def test_draws_that_did_not_converge_come_with_a_warning(folder):
    run = harness.load(folder)
    run.result["backends"]["stan"]["status"] = "unconverged"
    with pytest.warns(UserWarning, match="stan did not converge"):
        run.predict(FRAME[:1])


def test_the_command_writes_rows_draws_and_effects(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "out")
    (tmp_path / "new.csv").write_text("A title\nid;X;g\n=one;1,5;a\ntwo;2,5;zed\n")
    words = ["task=predict", "run=out", "predict.data=new.csv", "hydra.run.dir=out"]
    more = ["predict.keep=[id]", "predict.keep_draws=true", "+predict.contrasts.gap.x=[0,2]"]
    done = cli(*words, *more, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "4,000 draws by stan" in done.stdout
    table, run = pd.read_csv(tmp_path / "out/predictions.csv"), harness.load(tmp_path / "out")
    assert table[["row", "id", "groups"]].to_numpy().tolist() == [
        [1, "'=one", "fitted g"],
        [2, "two", "new g"],
    ]
    same = run.predict(pd.DataFrame({"x": [1.5, 2.5], "g": ["a", "zed"]}, index=[7, 7]))
    assert same.index.tolist() == [7, 7]
    assert table.iloc[:, 2:8].to_numpy() == pytest.approx(same.iloc[:, :6].to_numpy())
    drawn = xr.load_dataset(tmp_path / "out/predictions.nc")
    assert drawn["expected"].mean("draw")[0] == pytest.approx(table["mean"][0])
    effects = pd.read_csv(tmp_path / "out/effects.csv")
    assert set(effects["averaged"]) == {"at the means", "over the rows"}
    (tmp_path / "new.csv").write_text("z,g\n1,a\n")
    done = cli(*words, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "new.csv has no column 'x'" in done.stderr
    assert "failure" not in (tmp_path / "out/junit.xml").read_text().replace('failures="0"', "")
