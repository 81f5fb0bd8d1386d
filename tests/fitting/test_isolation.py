"""What a program written by hand is given, and what it cannot take from another."""

import os

import numpy as np
import pandas as pd
import pytest

import harness
from harness import analysis, api
from harness.backends import pool
from harness.errors import HarnessError, InputError
from harness.fitting import rounds
from harness.fitting.sources import Sources
from tests.support import QUICK, ROOT

pytestmark = pytest.mark.xdist_group("isolation")
FRAME = pd.DataFrame({"g": ["low", "high", "mid"] * 2, "y": [0.0, 6, 3, 1, 7, 2]})
MEAN = {"parameters": {"m": "normal(0, 9)"}, "likelihood": {"y": "normal(m, 1)"}}
CHECK = {
    "margin": {"mean": 0.3, "sd": 0.3, "quantile": 0.6, "correlation": 0.3},
    "max_rhat": 1.05,
}
SAMPLER = {"chains": 2, "warmup": 200}
DENSITY = "def log_prob(point):\n    return -0.5 * (point[..., 0] - priors.CENTRE) ** 2\n"


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {"path": folder / next(iter(files)), "parameters": {"m": 1}, "vectorize": True}


def job(**contenders):
    settings = {"contenders": contenders, "check": CHECK, "sampler": SAMPLER}
    return api.job(None, FRAME, [], {}, settings)


def test_each_program_runs_its_own_helper_as_it_now_is(tmp_path):
    first, second = (
        written(tmp_path / name, {"model.py": f"import priors\n{DENSITY}", "priors.py": text})
        for name, text in (("v1", "CENTRE = 0"), ("v2", "CENTRE = 5"))
    )
    run = job(v1=first, v2=second).run()
    assert run.verdict == "disagree"
    assert run.summary["mean"].tolist() == pytest.approx([0, 5], abs=0.2)
    (tmp_path / "v2/priors.py").write_text("CENTRE = 0")
    job(v1=first, v2=second).run().assert_agree()


def test_a_program_that_patches_a_library_harms_no_other(tmp_path):
    source = (
        "import numpy as np\nnp.square = np.abs\ndef log_prob(point, y):\n"
        "    return -0.5 * ((y - point) ** 2).sum(-1) - point[..., 0] ** 2 / 162\n"
    )
    plain = source.replace("np.square = np.abs", "").replace(
        "(y - point) ** 2", "np.square(y - point)"
    )
    contenders = {
        "patching": written(tmp_path, {"a.py": source}),
        "plain": written(tmp_path, {"b.py": plain}),
    }
    job(**contenders).run().assert_agree()


@pytest.mark.parametrize(
    "files",
    [
        {"model.py": "import priors", "priors.py": "import deep", "deep.py": ""},
        {"model.py": "from kit.a import f", "kit/a.py": "from . import b", "kit/b.py": ""},
        {"model.py": "def f():\n    from kit import late", "kit/late.py": ""},
        {"m.stan": '#include "parts/a.stan"', "parts/a.stan": "#include b.stan\n", "b.stan": ""},
    ],
)
def test_the_fingerprint_covers_what_is_imported_or_included(tmp_path, files):
    entry = written(tmp_path, files)
    before = job(mine=entry).fingerprint()
    (tmp_path / "unused.py").write_text("")
    assert job(mine=entry).fingerprint() == before
    (tmp_path / list(files)[-1]).write_text("# edited")
    assert job(mine=entry).fingerprint() != before


def test_the_fingerprint_covers_what_only_running_reveals(tmp_path):
    source = f"import sys\nsys.path.append({str(tmp_path / 'common')!r})\nimport priors\n{DENSITY}"
    entry = written(tmp_path, {"port/model.py": source, "common/priors.py": "CENTRE = 0"})
    stored = job(mine=entry).run().result["fingerprint"]
    assert list(Sources(entry["path"], source, None).checksums) == [
        str((tmp_path / "common/priors.py").resolve())
    ]
    assert job(mine=entry).fingerprint() == stored
    (tmp_path / "common/priors.py").write_text("CENTRE = 1")
    assert job(mine=entry).fingerprint() != stored


@pytest.mark.parametrize(
    ("column", "levels"),
    [(FRAME["g"], ["low", "mid", "high"]), ([30, 10, 20] * 2, [30, 20, 10])],
    ids=["labels", "numbers"],
)
def test_codes_on_offer_follow_the_levels(tmp_path, column, levels):
    spec = {
        "levels": {"g": levels},
        "parameters": {"m": "normal(0, 9, by=g)"},
        "likelihood": {"y": "normal(m[g], 1)"},
    }
    source = (
        "def log_prob(point, g, y):\n"
        "    return -0.5 * ((y - point[..., g]) ** 2).sum(-1) - (point**2).sum(-1) / 162\n"
    )
    entry = written(tmp_path, {"model.py": source}) | {"parameters": {"m": 3}}
    frame = FRAME.assign(g=column)
    run = harness.compare(
        spec,
        frame,
        backends=["emcee"],
        contenders={"mine": entry},
        check=CHECK,
        sampler=SAMPLER,
        **QUICK,
    )
    run.assert_agree()
    assert run.result["backends"]["mine"]["parity"]["state"] == "passed"
    stan = {"contenders": {"mine": ROOT / "tests/ports/groups.stan"}}
    formula = {"formula": "y ~ g", "levels": {"g": levels}}
    for model, overrides in ((formula, {}), (None, {"levels": {"g": levels}})):
        inputs = api.job(model, frame, [], overrides, stan).live[-1].program.inputs
        assert (inputs["g"].tolist(), inputs["N_g"]) == ([1, 3, 2] * 2, 3)


def test_a_label_outside_the_levels_is_refused():
    stan = {"contenders": {"mine": ROOT / "tests/ports/groups.stan"}}
    with pytest.raises(InputError, match="'mid' is not among the levels"):
        api.job(None, FRAME, [], {"levels": {"g": ["low", "high"]}}, stan)


def test_all_of_stans_chains_and_rounds_see_the_same_simulated_data():
    path = ROOT / "tests/ports/simulated.stan"
    run = job(one=path, two=path).run()
    run.assert_agree()
    seen = {float(x) for name in run.fitted for x in run.draws(name).posterior["seen"].values.flat}
    assert len(seen) == 1
    assert run.estimates().loc["m", ["mean", "sd"]].tolist() == pytest.approx([*seen, 1], abs=0.2)
    # The chains still differ, and a later round does not repeat the first.
    prepared = job(one=path)
    prepared.compile()
    (contender,) = prepared.live
    contender.grow(200)
    contender.grow(400)
    contender.finish()
    m, again = contender.posterior.draws[:, :, 0]
    assert set(again.flat) == seen
    correlations = np.corrcoef([*m[:, :200], *m[:, 200:]])
    assert np.abs(correlations[np.triu_indices(4, 1)]).max() < 0.5


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, MemoryError])
def test_workers_end_with_a_run_that_is_cut_short(monkeypatch, tmp_path, error):
    entry = written(tmp_path, {"model.py": "def log_prob(point):\n    return -point[..., 0] ** 2"})
    processes = []

    def cut_short(*arguments):
        processes.extend(worker.process.pid for worker in pool._workers.values())
        raise error

    monkeypatch.setattr(rounds, "run", cut_short)
    with pytest.raises(error):
        harness.compare(MEAN, FRAME, backends=["emcee"], contenders={"mine": entry})
    assert len(processes) >= 2
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_an_error_in_an_analysis_fails_the_run_and_keeps_the_draws(monkeypatch, tmp_path):
    monkeypatch.setattr(analysis, "analyse", lambda *arguments: 1 / 0)
    with pytest.raises(HarnessError, match=r"analyses failed.*division by zero") as raised:
        harness.fit(MEAN, FRAME, backend="emcee", output=tmp_path)
    for run in (raised.value.run, harness.load(tmp_path)):
        assert run.exit_status == 1
        assert run.posterior("emcee").draws.mean() == pytest.approx(19 / (6 + 1 / 81), abs=0.05)
    assert 'errors="1"' in (tmp_path / "junit.xml").read_text()
