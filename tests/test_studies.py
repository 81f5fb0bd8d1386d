"""Both studies, on all four real backends."""

import numpy as np
import pandas as pd
import pytest

from tests.support import BACKENDS, COUNTS, ROOT, assert_mean, rows

PUBLISHED = pd.read_csv(ROOT / "tests/reference/boston_published.csv")
BOSTON = list(PUBLISHED["model"].unique())
# Basso's posterior means, and 2.5% and 97.5% quantiles.
HYPERPARAMETERS = {
    "mu_alpha": (-1.1111, -1.2036, -1.0136),
    "sigma_alpha": (0.3266, 0.2632, 0.4052),
    "mu_delta": (0.7180, 0.6405, 0.7937),
    "sigma_delta": (0.2590, 0.2062, 0.3253),
    "delta_new": (0.7165, 0.2089, 1.2336),
}


def assert_all_converge_and_agree(run):
    run.assert_agree()
    assert run.result["comparison"]["compared"] == list(BACKENDS)
    assert all(item["parity"]["state"] == "passed" for item in run.result["backends"].values())
    sampled = [q["label"] for q in run.result["spec"]["quantities"] if q["sampled"]]
    table = run.summary[run.summary["parameter"].str.startswith(tuple(sampled))]
    assert table["r_hat"].max() <= 1.01
    assert table[["ess_bulk", "ess_tail"]].min(axis=None) >= 400


@pytest.mark.parametrize("name", BOSTON)
def test_boston_models_agree_near_the_published_estimates(compared, name):
    run = compared(name)
    assert_all_converge_and_agree(run)
    published = PUBLISHED[PUBLISHED["model"] == name].dropna().set_index("quantity")["value"]
    for backend in BACKENDS:
        own = rows(run, backend).loc[published.index]
        assert ((own["mean"] - published).abs() / own["sd"]).max() < 0.35


@pytest.mark.xdist_group("hmda")
class TestHierarchicalStudy:
    def test_agrees(self, compared):
        assert_all_converge_and_agree(compared("hmda_states"))

    @pytest.mark.parametrize("backend", BACKENDS)
    def test_matches_jags_and_the_published_means(self, compared, backend):
        own = rows(compared("hmda_states"), backend)
        jags = pd.read_csv(ROOT / "tests/reference/jags_posterior.csv", index_col="parameter")
        assert len(jags) >= 104
        for label, row in jags.iterrows():
            assert_mean(own.loc[label], row["mean"], row["mcse_mean"])
        for label, (mean, low, high) in HYPERPARAMETERS.items():
            assert own.at[label, "mean"] == pytest.approx(mean, abs=0.01)
            reach = 0.01 + 0.1 * own.at[label, "sd"]
            assert tuple(own.loc[label, ["q2.5", "q97.5"]]) == pytest.approx((low, high), abs=reach)
        assert_mean(own.loc["delta_new_positive"], 0.9967, 0.0003)
        assert own.at["mu_delta_positive", "mean"] == 1

    def test_state_effects_have_the_right_labels(self, compared):
        run = compared("hmda_states")
        published = pd.read_csv(COUNTS.with_name("published_state_effects.csv"), index_col="state")
        delta = rows(run).loc[[f"delta[{state}]" for state in published.index]]
        assert (
            np.abs(delta["mean"].to_numpy() - published["delta"]) / delta["sd"].to_numpy()
        ).max() < 0.35
        assert list(delta.index[delta["q2.5"] <= 0]) == ["delta[HI]"]

    def test_unpooled_effects_and_odds(self, compared):
        found = compared("hmda_states").analysis
        assert np.mean(found["unpooled"]["delta"]["estimate"]) == pytest.approx(0.6910, abs=0.005)
        odds = [
            x
            for series in found["by_group"]["Approval odds"]["series"].values()
            for x in series["mean"]
        ]
        assert (min(odds), max(odds)) == pytest.approx((0.16, 1.91), abs=0.015)

    def test_the_counts_are_called_reconstructed_wherever_they_show(self, compared, tmp_path):
        compared("hmda_states").save(tmp_path)
        for name in ("report.html", "summary.md", "result.json", "model/spec.yaml"):
            assert "reconstructed" in (tmp_path / name).read_text()
        assert "reconstructed" in compared("hmda_states").draws("stan").posterior.attrs["notes"]
