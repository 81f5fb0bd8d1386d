"""Seeded calls of poly(), bs(), ns(), s(), mo() and gp(), and what R and brms make of them.

`python -m tests.random_bases 600` asks R about that many and prints the tally. With `--keep`,
R's answers replace those that the tests read.
"""

import argparse
import json
import random
from collections import Counter

import numpy as np
import pandas as pd

from harness.data import files
from harness.errors import InputError
from tests.support import ROOT, ask_r, problem

ANSWERS = ROOT / "tests/reference/r_bases.jsonl"


def table(rng, count, origin, unit, reach):
    draw = rng.choice([rng.random, lambda: rng.betavariate(2, 5), lambda: rng.randint(0, 40) / 40])
    return {
        "y": [rng.random() for _ in range(count)],
        "x": [origin + unit * round(reach * (draw() - 0.5) + 0.5, 4) for _ in range(count)],
        "z": [unit * round(rng.random(), 4) for _ in range(count)],
        "w": [round(rng.gauss(1, 2), 3) for _ in range(count)],
        "f": [rng.choice("abc") for _ in range(count)],
        "m": [rng.choice([2, 3, 4, 6]) for _ in range(count)],
    }


def spline(rng, name, x):
    low, high = min(x), max(x)

    def at(*shares):
        return f"c({', '.join(f'{low + share * (high - low):.10g}' for share in shares)})"

    options = [rng.choice([f"df={rng.randint(5, 9)}", f"knots={at(0.6, 0.3, 0.45)}", ""])]
    options += [f"degree={rng.randint(1, 4)}"] * (name == "bs" and rng.random() < 0.5)
    options += ["intercept=TRUE"] * (rng.random() < 0.3)
    ends = at(rng.uniform(-0.3, 0.2), rng.uniform(0.8, 1.3))
    options += [f"Boundary.knots={ends}"] * (rng.random() < 0.4)
    return f"{name}({', '.join(['x', *filter(None, options)])})"


def case(seed):
    rng = random.Random(seed)
    origin, unit = rng.choice([(0, 1), (-3, 10), (2000, 50), (0, 1e-3)])
    fitted = table(rng, rng.randint(60, 250), origin, unit, 1)
    by, k = rng.choice(["", "", ", by=f", ", by=w"]), rng.choice(["", f", k={rng.randint(4, 16)}"])
    term = [
        f"poly(x, {rng.randint(1, 6)}{rng.choice(['', '', ', raw=TRUE'])})",
        spline(rng, "bs", fitted["x"]),
        spline(rng, "ns", fitted["x"]),
        f"s(x{k}{by})",
        rng.choice([f's(x, bs="cr"{k}{by})', f"s(x, z{k}{by})"]),
        rng.choice(["mo(m)", "gp(x, k=7, c=1.5)", "gp(x, z, k=3, c=1.25)"]),
    ][seed % 6]
    return {"term": term, "table": fitted, "new": table(rng, 12, origin, unit, 1.5)}


def probed(matrix):
    """Return what bases.R does: two sums of each column, with irregular weights."""
    return np.sin(np.outer([1, 2], np.arange(1, len(matrix) + 1) ** 2)) @ matrix


def ours(given):
    """Return the figures that bases.R gives, each for the fitted rows and then the new ones."""
    term, found = given["term"], problem(given["table"], formula=f"y ~ 0 + {given['term']}")
    new = found.design.read(files.from_frame(pd.DataFrame(given["new"])))
    call, data = found.spec.formula.children[1].children[1], found.model.data
    if term.startswith("mo"):
        return data["X_mom1"].sum(axis=1)[:20]
    if term.startswith("gp"):
        matrix = next(x for name, x in data.items() if name.startswith("X_gp"))
        return [*probed(matrix).ravel(), *found.columns.state(call)["prior"]]
    both = np.vstack([found.columns.basis(call), new.basis(call)])
    if not term.startswith("s"):
        return probed(both).ravel()
    name, later = (
        next(name for name in data if name.startswith("Z_")),
        found.design.data(new).values,
    )
    bends, straight = np.vstack([data[name], later[name]]), next(iter(found.terms.values()))
    size = np.linalg.norm(straight.values(found.columns, found.columns.kept))
    # Signs and rotations of the columns leave the prior's covariance as it is.
    return [*np.ravel(probed(bends) @ probed(bends).T), size]


def outcome(seed, answer):
    given = case(seed)
    assert given["term"] == answer["term"], "the generator has changed: ask R again"
    try:
        found, expected = np.array(ours(given)), np.array(answer["figures"])
    except InputError as error:
        return f"refused: {str(error).splitlines()[0].split(': ', 1)[1]}"
    x = np.unique(given["table"]["x"])
    if given["term"].startswith("s(") and np.ptp(x + x[::-1]) < 1e-9 * np.ptp(x):
        # Between symmetric knots, rounding chooses one of two scales for mgcv's penalty.
        factor = expected[-1] / found[-1]
        found *= [*[factor**2] * 4, factor]
    is_same = found.shape == expected.shape and np.allclose(found, expected, 1e-5, 1e-7)
    return "same" if is_same else "DIFFERENT"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--keep", action="store_true")
    arguments = parser.parse_args()
    text, tally = ask_r("bases.R", map(case, range(arguments.count))), Counter()
    if arguments.keep:
        ANSWERS.write_text(text)
    for seed, answer in enumerate(map(json.loads, text.splitlines())):
        tally[found := outcome(seed, answer)] += 1
        if found != "same":
            print(seed, answer["term"], found)
    print(dict(tally))
    raise SystemExit("DIFFERENT" in tally)
