import numpy as np
import pandas as pd
import pytest

from harness.errors import InputError
from tests.support import ROOT, problem

CASES = ROOT / "tests/cases"


def table(rng, size):
    y = [rng.poisson(3, size), rng.integers(0, 2, size), rng.lognormal(2, 2, size).round()]
    return pd.DataFrame(
        {
            "name": [f"unit {i}" for i in range(size)],
            "x": rng.normal(rng.choice([0, 50]), 5, size).round(rng.integers(1, 4)),
            "y": y[rng.integers(3)] + np.arange(size) % 2,
        }
    )


def summary(part, name, how="sum"):
    return pd.DataFrame([{"name": name, **part[["x", "y"]].agg(how).round(3)}])


def test_a_total_is_named_and_can_be_dropped_or_kept():
    config = {"data": str(CASES / "total_row.csv"), "formula": "y ~ x"}
    plain = problem(data=str(CASES / "plain.csv"), formula="y ~ x")
    rows = plain.data_record["rows"]
    with pytest.raises(
        InputError, match=f"total_row.csv, row {rows + 2}: .*'Total'.* sum of {rows}"
    ):
        problem(**config)
    dropped = problem(**config, totals="drop")
    assert np.array_equal(dropped.model.data["X"], plain.model.data["X"])
    assert f"row {rows + 2}" in dropped.notes[0]
    assert problem(**config, totals="keep").data_record["rows"] == rows + 1


LAYOUTS = {
    "last": (lambda t: [t, summary(t, "Grand Total")], "row 25:"),
    "first": (lambda t: [summary(t, "All regions"), t], "row 1:"),
    "no word": (lambda t: [t[:9], summary(t, "England"), t[9:]], "row 10:"),
    "no label": (lambda t: [t, summary(t, "")], "row 25:"),
    "mean": (lambda t: [t, summary(t, "Average", "mean")], "row 25:"),
    "both": (lambda t: [t, summary(t, "Summe"), summary(t, "Mean", "mean")], "rows 25 and 26:"),
    "withheld": (
        lambda t: [t.assign(x=t.x + 40)[:22], summary(t.assign(x=t.x + 40), "Total")],
        "row 23:",
    ),
    "outdated": (
        lambda t: [t.assign(x=t.x + 40), summary(t.assign(x=t.x + 40)[:20], "TOTAL:")],
        "row 25:",
    ),
    "subtotals": (
        lambda t: [
            t[:9],
            summary(t[:9], "A total"),
            t[9:],
            summary(t[9:], "B total"),
            summary(t, "Total"),
        ],
        "rows 10, 26 and 27:",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_summaries_are_found_wherever_they_stand(layout):
    parts, rows = LAYOUTS[layout]
    for seed in range(8):
        with pytest.raises(InputError, match=f"{rows} this is a summary"):
            problem(pd.concat(parts(table(np.random.default_rng(seed), 24))), formula="y ~ x")


def test_a_total_with_a_blank_goes_with_the_missing_rows():
    plain = table(np.random.default_rng(0), 12)
    frame = pd.concat([plain, summary(plain, "Total").assign(x=np.nan)])
    assert problem(frame, formula="y ~ x", missing="drop").data_record["rows"] == 12


@pytest.mark.parametrize(
    "frame",
    [
        {"x": [1, 2, 3], "y": [2.5, 4.5, 7]},
        {"x": [1, 1, 2, 4, 8, 16, 32, 64], "y": [1.25, 1.25, 2.5, 5, 10, 20, 40, 80]},
        {"x": [-2, -1, 1, 2, 0], "y": [0, 0, 0, 1, 1]},
        {
            "firm": ["BP", "Eni", "Exxon", "Repsol", "Shell", "Total"],
            "x": [28, 9, 41, 5, 38, 26],
            "y": [7, 3, 6, 2, 9, 10],
        },
        {
            "surgery": ["Partial", "Partial", "Total"] * 4,
            "x": range(12),
            "y": [1, 1, 2, 0, 3, 1] * 2,
        },
        {"grade": ["Poor", "Average", "Good"], "x": [1, 2, 3], "y": [4.2, 5.9, 6.1]},
    ],
)
def test_a_word_or_a_sum_alone_is_no_summary(frame):
    assert problem(frame, formula="y ~ x").data_record["rows"] == len(frame["y"])


def test_ordinary_tables_raise_no_alarm():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        frame = table(rng, size := int(rng.integers(6, 40)))
        words = ["Total", "Average", "All", "Partial"]
        frame["name"] = (
            rng.choice(words, size) if seed % 2 else [*frame["name"][1:], words[seed % 3]]
        )
        assert problem(frame, formula="y ~ x", totals="drop").data_record["rows"] == size, seed


def test_a_large_company_called_total_is_kept_with_a_note():
    frame = {
        "name": [*"ABCDEFG", "Total"],
        "x": [20, 12, 8, 9, 5, 4, 4, 150],
        "y": [41, 25, 15, 20, 11, 7, 9, 290],
    }
    found = problem(frame, formula="y ~ x")
    assert found.data_record["rows"] == 8
    assert "Row 8 says 'Total'" in found.notes[0]


def panel(rng, **sizes):
    levels = [[f"{name}{i}" for i in range(size)] for name, size in sizes.items()]
    frame = pd.MultiIndex.from_product(levels, names=list(sizes)).to_frame(index=False)
    return frame.assign(x=rng.uniform(10, 500, len(frame)).round(1), y=rng.poisson(40, len(frame)))


@pytest.mark.parametrize("label", ["Total", "Both sexes", ""])
@pytest.mark.parametrize(
    ("sizes", "summed"),
    [
        ({"state": 20, "year": 3}, ["state"]),
        ({"state": 20, "sex": 2}, ["sex"]),
        ({"state": 400, "year": 3, "sex": 2}, ["sex"]),
        ({"state": 5, "year": 3, "sex": 2}, ["sex", "state"]),
    ],
)
def test_sums_within_groups_are_all_found_in_any_order(sizes, summed, label):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        frame = plain = panel(rng, **sizes)
        for name in summed:
            sums = frame.groupby([x for x in sizes if x != name], as_index=False)[["x", "y"]].sum()
            frame = pd.concat([frame, sums.round(1).assign(**{name: label})])
        frame = frame.sample(frac=1, random_state=seed) if seed else frame
        with pytest.raises(InputError, match="is the sum of the others with the same"):
            problem(frame, formula="y ~ x")
        found = problem(frame, formula="y ~ x", totals="drop")
        assert sorted(found.model.data["X"][:, 0]) == sorted(plain["x"])


def test_ordinary_panels_raise_no_alarm():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        frame = panel(rng, subject=(size := int(rng.integers(2, 12))), arm=3)
        frame["arm"] = ["Low", "Partial", "Total" if seed % 2 else "High"] * size
        # The third arm is the sum of the others on average, and its dose is so by design.
        frame["y"] = rng.poisson(rng.choice([1, 10, 500]) * np.tile([1, 1, 2], size))
        if seed % 2 == 0:
            frame["x"] = np.outer(rng.integers(50, 90, size), [1, 2, 3]).ravel()
        assert problem(frame, formula="y ~ x", totals="drop").data_record["rows"] == 3 * size, seed
