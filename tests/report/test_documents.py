import html
import re
from xml.etree import ElementTree

import arviz as az
import numpy as np
import pandas as pd
import pytest

import harness
from harness import backends
from harness.optimize.stable import for_sampling
from harness.report import chances, documents, study_figures, tables, terminal
from tests.support import QUICK, ROOT, problem, rows, shipped

SOURCE = r'<pre class="source"[^>]*>(.*?)</pre>'
NASTY = ["<b>x</b>", "=cmd()", "a|b", 'it\'s "q"', "[red]", "x/y"]


def test_users_text_stays_text(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "<i>g</i>": NASTY * 10,
            "=x/2": rng.normal(size=60),
            "draw": rng.normal(size=60),
            "y": rng.normal(size=60),
        }
    )
    config = {
        "title": "<script>alert(1)</script>",
        "formula": "y ~ `=x/2` + draw + (1 | `<i>g</i>`)",
    }
    run = harness.fit(config, frame, backend="emcee", output=tmp_path, **QUICK)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "&lt;script&gt;" in run._repr_html_()
    assert not re.search(r"<b>|<i>g|<script|https?://", page + run._repr_html_())
    assert not re.search(r"(?<!\\)<", (tmp_path / "summary.md").read_text())
    assert ",'=x/2," in (tmp_path / "summary.csv").read_text()
    for path in ("programs/model_emcee.py", run.result["backends"]["emcee"]["plain_program"]):
        assert "cmd" not in (tmp_path / path).read_text()
    ElementTree.parse(tmp_path / "junit.xml")
    stored = harness.load(tmp_path)
    pd.testing.assert_frame_equal(stored.summary, run.summary, check_dtype=False)
    assert stored.posterior("emcee").labels == run.posterior("emcee").labels
    assert np.array_equal(stored.posterior("emcee").draws, run.posterior("emcee").draws)


def test_arviz_reads_the_draws_and_finds_the_same_intervals(quickly_fitted):
    run = quickly_fitted("boston_probit_2")
    theirs, ours = az.summary(run.draws(), ci_prob=0.95, ci_kind="hdi", round_to="none"), rows(run)
    assert theirs[["mean", "hdi95_lb", "hdi95_ub"]].to_numpy() == pytest.approx(
        ours.loc[theirs.index, ["mean", "hdi_low", "hdi_high"]].to_numpy()
    )
    assert theirs["ess_bulk"].to_numpy() == pytest.approx(
        ours.loc[theirs.index, "ess_bulk"], rel=0.25
    )


def test_a_forest_of_thousands_of_groups_stays_small():
    mean = np.random.default_rng(0).normal(size=3000)
    figure = study_figures._forest(
        "u", [f"g{i}" for i in range(3000)], {"pooled": (mean, mean - 1, mean + 1)}
    )
    assert len(figure.svg) < 50_000
    assert f"Highest: g{mean.argmax()}" in figure.note


def test_a_run_stored_in_format_1_opens_whole(tmp_path):
    run = harness.load(ROOT / "tests/reference/format_1")
    assert run.draws().posterior["p"].mean() == pytest.approx(rows(run).at["p", "mean"])
    run.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "The fit converged" in page
    assert "The fit converged" in run._repr_html_()
    assert len(re.findall(SOURCE, page, re.S)) == 1


@pytest.mark.xdist_group("hmda")
def test_the_page_puts_the_answer_first_and_the_plain_programs_before_the_tuned(compared):
    run = compared("hmda_states")
    page = documents(run)["report.html"]
    titles = re.findall(r"<h2[^>]*>(.*?)</h2>", page)
    assert (titles[:2], titles[-1]) == (["Results", "Speed"], "Programs")
    assert 'aria-label="Effective draws per second"' in page
    shown, folded = (
        [html.unescape(re.sub("<.*?>", "", x)) for x in re.findall(SOURCE, part, re.S)]
        for part in page.split("<summary>The programs that were sampled")
    )
    model = for_sampling(problem(**shipped("hmda_states")).model)
    assert shown == [backends.plain_printer(name, model).source for name in run.fitted]
    assert folded[0] == run.files["programs/model.stan"].decode() != shown[0]
    assert '<span class="kn">parameters</span>' in page


@pytest.mark.xdist_group("hmda")
def test_a_probability_has_no_interval(compared, capsys):
    run = compared("hmda_states")
    terminal.show_run(run)
    pages = [*map(documents(run).get, ("report.html", "summary.md")), run._repr_html_()]
    for text in (capsys.readouterr().out, *pages):
        assert "Probabilities" in text
        assert not re.search(r"1\.0+ to 1\.0+", text)
    share = (run.posterior("stan").named()["delta_new"] > 0).mean()
    assert [row[:3] for row in tables.posterior(run, 30)[1].rows] == [
        ["delta_new_positive", "delta_new > 0", f"{share:.3f}"],
        ["mu_delta_positive", "mu_delta > 0", "> 0.999"],
    ]
    # With 400 draws, a chance of 0.005 would go unseen in one run of seven.
    assert (chances.text(1.0, 400), chances.text(0.0, 400)) == ("> 0.99", "< 0.01")
