"""A stored design gives any rows of the training table the inputs that they had in the fit."""

import numpy as np
import pandas as pd
import pytest

from harness.data import files
from harness.errors import InputError
from harness.model.evaluate import log_posterior
from harness.spec import design_file
from harness.spec.build import build
from harness.spec.data_functions import DATA_FUNCTIONS, DataFunction
from tests import random_formulas
from tests.support import problem

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y": RNG.normal(size=60),
        "x": RNG.uniform(1, 9, 60),
        "sex": np.tile(["F", "M", "M"], 20),
        "kids": np.tile(["0", "1", "2", "3+"], 15),
        "urban": np.tile(["no", "yes", "no", "no", "yes"], 12),
        "county": np.repeat([7, 42, 100, 308, 309, 310], 10),
        "state": np.repeat(["AK", "NA", "TX"], 20),
        "u": np.repeat([0.1, 0.5, 0.2, 0.9, 0.3, 0.4], 10),
    }
)
NESTED = {
    "parameters": {
        "g": "normal(0, 1)",
        "s": "normal(0, 1, by=state)",
        "a": "normal(s[state] + g * scale(u), 1, by=county)",
    },
    "likelihood": {"y": 'normal(a[county] + g * (sex == "M"), 1, lower=-9, where=x > 2)'},
}


def stored(found):
    return design_file.loads(design_file.dumps(found.design))


def data(design, frame, *arguments, **named):
    return design.data(design.read(files.from_frame(frame)), *arguments, **named)


def assert_same_inputs(found, frame, chosen, as_text=False):
    design, part = stored(found), frame.iloc[chosen]
    new = data(design, part.astype(str) if as_text else part)
    columns = design.read(files.from_frame(frame))
    assert not design.unidentified(columns, columns.kept)
    assert new.values.keys() == found.design.entries.keys()
    for name, values in new.values.items():
        assert values == pytest.approx(found.model.data[name][chosen], abs=1e-12), name


def test_generated_formulas_code_a_few_rows_as_they_coded_all():
    count = 0
    for seed in range(60):
        case = random_formulas.case(seed)
        frame = pd.DataFrame(case["table"])
        try:
            found = problem(frame, formula=case["formula"])
        except InputError:
            continue
        assert_same_inputs(found, frame, [41, 3, 17][: 1 + seed % 3], as_text=seed % 2)
        count += 1
    assert count > 50


@pytest.mark.parametrize(
    "config",
    [
        {"formula": "y ~ sex * scale(x) + kids + urban + (x | county)"},
        {"formula": 'y ~ relevel(kids, ref="2") + I(state == "NA") + (1 | state:sex)'},
        {"formula": "y ~ cut(x, c(0, 3, 6, Inf)) + factor(county) + relevel(factor(x > 5), ref=1)"},
        {"formula": "y ~ scale(x) + kids", "columns": {"x": "exp(scale(x))"}},
        {"formula": "y ~ 0 + urban + sex", "levels": {"sex": ["M", "F"]}},
    ],
)
def test_one_row_has_the_training_levels_and_scalings(config):
    found = problem(FRAME, **config)
    for row in (0, 1, 22, 59):
        assert_same_inputs(found, FRAME, [row], as_text=row % 2)


def test_labels_match_in_another_spelling():
    found = problem(FRAME, formula="y ~ sex + urban + (1 | county)")
    typed = pd.DataFrame({"Y": [0], "SEX": [" m"], "urban": ["TRUE"], "county": ["308.0"]})
    values = data(stored(found), typed).values
    assert (values["X"].tolist(), values["county_idx"].tolist()) == ([[1, 1]], [3])


def test_value_labels_and_their_codes_mean_the_same():
    frame = FRAME.assign(grade=np.tile([1, 2, 5], 20))
    frame.attrs[files.VALUE_LABELS] = {"grade": {"1": "low", "2": "mid", "5": "top"}}
    for formula, expected in (("y ~ grade", [5]), ("y ~ factor(grade)", [0, 1])):
        design = stored(build({"formula": formula}, "mine.yaml", frame))
        for cell in (5, "top"):
            assert data(design, pd.DataFrame({"grade": [cell]}), ["X"]).values["X"].tolist() == [
                expected
            ]


def test_a_model_takes_new_data_without_being_rebuilt():
    config = NESTED | {
        "likelihood": {"y": "normal(a[county], exp(g), lower=-1e-3 - 9, where=x > 2)"}
    }
    config["parameters"] = NESTED["parameters"] | {"a": "normal(s[state] + g * u, 1, by=county)"}
    first, second = problem(FRAME, **config), problem(FRAME[::3], **config)
    moved = first.model.with_data(data(stored(first), FRAME[::3]))
    points = RNG.normal(size=(3, moved.dimension))
    assert log_posterior(moved, points) == pytest.approx(log_posterior(second.model, points))


def test_a_new_county_in_a_new_state_brings_its_own_columns():
    found = problem(FRAME, **NESTED)
    new = pd.DataFrame(
        {"county": [42, 1], "state": ["AK", "OH"], "u": [0.5, 2], "x": 3, "sex": "F"}
    )
    design, names = stored(found), found.design.entries.keys() - {"y"}
    got = data(design, new, names, growing=["county", "state"])
    assert got.labels["state"] == ("AK", "NA", "TX", "OH")
    assert got.values["county_idx"].tolist() == [1, 6]
    assert got.values["state_idx"].tolist() == [0, 0, 1, 1, 2, 2, 3]
    assert got.values["scale_u"][6] == pytest.approx((2 - FRAME.u.mean()) / FRAME.u.std())
    assert data(design, new[:1].drop(columns=["u", "state"]), names).sizes["county"] == 6
    with pytest.raises(InputError, match="no column 'u', which the model needs for a new county"):
        data(design, new.drop(columns="u"), names, growing=["county", "state"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"kids": "4"}, "column 'kids', row 1: no row that was fitted has the level '4'"),
        ({"sex": "Male"}, "column 'sex', row 1: no row that was fitted has the level 'Male'"),
        ({"county": 8}, "column 'county', row 1: no row that was fitted has the level '8'"),
        ({"urban": 2}, "column 'urban', row 1: '2' is neither 'no' nor 'yes'"),
        ({"x": None}, "column 'x', row 1: a value is missing"),
        ({"x": 0}, r"column 'log\(x\)', row 1: the value is -inf"),
    ],
)
def test_a_value_that_the_fit_knows_nothing_of_is_refused(cells, message):
    found = problem(FRAME, formula='y ~ log(x) + kids + I(sex == "M") + urban + (1 | county)')
    with pytest.raises(InputError, match=message):
        data(stored(found), FRAME[:1].assign(**cells))


def test_a_basis_learns_once_and_is_crossed_like_any_term(monkeypatch):
    def learn(columns, call):
        return {"knots": np.quantile(columns.complete(call.children[0], columns.kept), [0.3, 0.6])}

    def hinges(columns, call, state):
        return np.maximum(columns.numbers(call.children[0])[:, None] - state["knots"], 0)

    monkeypatch.setitem(DATA_FUNCTIONS, "hinges", DataFunction(hinges, learn, is_basis=True))
    found = problem(FRAME, formula="y ~ hinges(x) * sex")
    assert [column.label for column in found.terms.values()][::4] == [
        "hinges(x)[1]",
        "hinges(x)[2]:sex[M]",
    ]
    assert_same_inputs(found, FRAME, [5, 2])
