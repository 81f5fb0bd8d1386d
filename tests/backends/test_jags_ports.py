"""Users' own BUGS files as contenders."""

import numpy as np
import pytest
from scipy import special, stats

import harness
from tests.jags_table import FRAME
from tests.support import QUICK, assert_mean, rows

pytest.importorskip("pyjags")

BY_HAND = """\
data {
  N <- length(real)
}
model {
  m ~ dnorm(0, %s)
  tau ~ dgamma(2, 1)
  s <- 1 / sqrt(tau)
  for (i in 1:N) {
    real[i] ~ dnorm(m + g[i], tau)  # g counts from 1
  }
}
"""


@pytest.mark.parametrize(("precision", "verdict"), [(4, "agree"), (0.5, "disagree")])
def test_a_bugs_file_is_a_contender(tmp_path, precision, verdict):
    (path := tmp_path / "mine.bug").write_text(BY_HAND % precision)
    config = {
        "levels": {"g": [0, 1]},
        "parameters": {"m": "normal(0, 0.5)", "tau": "gamma(2, 1)"},
        "likelihood": {"real": "normal(m + 1 + odd, 1 / sqrt(tau))"},
    }
    frame = FRAME.assign(odd=FRAME["g"])
    run = harness.compare(config, frame, backends="emcee", contenders={"mine": path}, **QUICK)
    assert run.verdict == verdict
    assert run.result["backends"]["mine"]["parity"]["state"] == "not checked"
    assert "s" in rows(run, "mine").index
    assert "programs/by_hand_mine.bug" in run.files


def test_a_bugs_file_gets_its_start_and_samples_a_missing_value(tmp_path):
    (tmp_path / "d.json").write_text('{"y": [1, null, 2], "unused": 3}')
    # JAGS's own start, m = 0, would make `one` impossible.
    (path := tmp_path / "mine.txt").write_text(
        "model { m ~ dnorm(0, 1)\n one ~ dbern(m > 0)\n for (i in 1:3) { y[i] ~ dnorm(m, 1) } }"
    )
    entry = {"path": path, "backend": "jags", "start": {"m": 1}, "data": {"one": 1}}
    table = rows(harness.compare(None, tmp_path / "d.json", backends=[], contenders={"a": entry}))
    mean = stats.truncnorm.mean(-(3**0.5), np.inf, 1, 3**-0.5)
    assert_mean(table.loc["m"], mean)
    assert_mean(table.loc["y[2]"], mean)
    assert table.at["y[2]", "ess_bulk"] > 400


def by_hand(tmp_path, body, names="a"):
    (tmp_path / "d.json").write_text('{"y": [1, 2, 3], "w": [1, null, 3]}')
    (path := tmp_path / "mine.bug").write_text(f"model {{\n{body}\n}}")
    contenders = dict.fromkeys(names, path)
    return harness.compare(None, tmp_path / "d.json", backends=[], contenders=contenders, cores=1)


@pytest.mark.parametrize(
    ("body", "label", "mean"),
    [
        ("a[1] <- 0\n a[2] ~ dnorm(0, 1)\n y[3] ~ dnorm(a[2], 1)", "a[2]", 1.5),
        ("a[2] ~ dnorm(0, 1)\n y[3] ~ dnorm(a[2], 1)", "a[2]", 1.5),
        ("k ~ dbern(0.5)\n y[1] ~ dnorm(k, 1)", "k", special.expit(0.5)),
        ("m ~ dnorm(0, 1)\n w[2] <- m\n y[3] ~ dnorm(sum(w), 1)", "m", -0.5),
        ("k ~ dbetabin(2, 3, 10)", "k", 4),
    ],
)
def test_the_idioms_of_bugs(tmp_path, body, label, mean):
    run = by_hand(tmp_path, body, "ab")
    run.assert_agree()
    assert_mean(rows(run, "a").loc[label], mean)


@pytest.mark.parametrize(
    "slow",
    [
        "a[1] <- 0\n a[2] ~ dt(0, 1, 5)\n a[3] ~ dt(0, 1, 5)\n y[1] ~ dt(sum(a), 1e8, 5)",
        "a ~ dpois(1e6)\n b ~ dpois(1e6)\n y[1] ~ dnorm(a - b, 1)",
    ],
)
def test_a_constant_element_or_whole_numbers_hide_no_poor_mixing(tmp_path, slow):
    run = by_hand(tmp_path, f"m ~ dnorm(0, 1)\n {slow}")
    assert run.exit_status == 4


def test_a_mistake_in_a_bugs_file_is_named(tmp_path):
    contenders = {}
    for name, text in {"syntax": "m ~ dnorm(0, 1", "data": "m ~ dnorm(absent, 1)"}.items():
        contenders[name] = tmp_path / f"{name}.jags"
        contenders[name].write_text(f"model {{\n{text}\n}}\n")
    found = harness.compare(None, FRAME, backends=[], contenders=contenders).result["backends"]
    assert "line 3" in found["syntax"]["error"]
    assert "absent" in found["data"]["error"]
