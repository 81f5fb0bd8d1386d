"""Every published figure of the Boston regressions. R stops iterating early, hence the slack."""

import pandas as pd
import pytest

from tests.support import ROOT

PUBLISHED = pd.read_csv(
    ROOT / "tests/reference/boston_published.csv", dtype=str, keep_default_na=False
)
pytestmark = pytest.mark.xdist_group("boston figures")


def as_printed(text):
    last_digit = 10.0 ** -len(text.partition(".")[2])
    return pytest.approx(float(text), abs=max(0.51 * last_digit, 0.0011))


def effect(run, kind, label):
    return next(e for e in run.analysis["effects"] if (e["kind"], e["label"]) == (kind, label))


@pytest.mark.parametrize("name", PUBLISHED["model"].unique())
def test_table(quickly_fitted, name):
    run = quickly_fitted(name)
    fit = run.analysis["classical"]
    for _, quantity, value, error in PUBLISHED[PUBLISHED["model"] == name].itertuples(index=False):
        if error:
            assert fit["coefficients"][quantity] == {
                "estimate": as_printed(value),
                "error": as_printed(error),
            }
        elif quantity == "F":
            assert fit["tests"]["all slopes"]["F"] == pytest.approx(float(value), rel=0.001)
        elif quantity == "Black-white gap":
            assert effect(run, "contrast", quantity)["mle"] == as_printed(value)
        else:
            assert fit["statistics"][quantity] == as_printed(value)


@pytest.mark.parametrize(
    ("name", "kind", "label", "value"),
    [
        ("boston_probit_1", "contrast", "pirat from 0.3 to 0.4", "0.061"),
        ("boston_probit_1", "effect at the average", "pirat", "0.567808"),
        ("boston_probit_1", "effect on average", "pirat", "0.566475"),
        ("boston_probit_2", "prediction", "white, pirat 0.3", "0.075"),
        ("boston_probit_2", "prediction", "Black, pirat 0.3", "0.233"),
        ("boston_probit_2", "contrast", "Black-white gap", "0.158"),
        ("boston_probit_2", "effect at the average", "pirat", "0.500219"),
        ("boston_probit_2", "effect at the average", "black", "0.171688"),
        ("boston_probit_2", "effect on average", "pirat", "0.501420"),
        ("boston_probit_2", "effect on average", "black", "0.169592"),
        ("boston_logit_2", "prediction", "white, pirat 0.3", "0.075"),
        ("boston_logit_2", "prediction", "Black, pirat 0.3", "0.224"),
    ],
)
def test_effects(quickly_fitted, name, kind, label, value):
    found = effect(quickly_fitted(name), kind, label)
    assert found["mle"] == pytest.approx(float(value), abs=5e-4 if len(value) < 6 else 5e-5)
    assert found["low"] < found["mle"] < found["high"]


def test_both_interactions(quickly_fitted):
    test = quickly_fitted("boston_full_6").analysis["classical"]["tests"]["both interactions"]
    assert test == {
        "F": pytest.approx(0.2535, rel=1e-3),
        "df1": 2,
        "df2": 2364,
        "p": pytest.approx(0.7761, abs=2e-4),
    }
