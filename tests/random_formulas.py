"""Seeded formulas and tables, and a comparison of their designs with those of R and lme4.

`python -m tests.random_formulas 1000` asks R about that many and prints the tally. With `--keep`,
R's answers replace those that the tests read.
"""

import argparse
import json
import random
import re
from collections import Counter

import numpy as np
from scipy import linalg

from harness.errors import InputError
from harness.model.evaluate import Scope, evaluate
from tests.support import ROOT, ask_r, problem

ANSWERS = ROOT / "tests/reference/r_designs.jsonl"
NUMBERS = ["x", "z", "w", "x", "z", "dummy", "I(x^2)", "log(w)", "scale(z)", "I(x + z)", "twice"]
FACTORS = ["a", "b", "c", "a", "b", "yes", "flag", "factor(k)", "I(x > 0)", "inner"]
FACTORS += ["relevel(a, ref='q')", "cut(z, c(-Inf, 2, 5, Inf))"]
GROUPS = ["g", "g", "h", "g:h", "g/h", "k"]


def table(rng):
    count = rng.randint(60, 120)

    def column(values):
        return [rng.choice(values) for _ in range(count)]

    found = {
        "y": [rng.random() for _ in range(count)],
        "x": [rng.randint(-300, 500) / 100 for _ in range(count)],
        "z": [rng.randint(0, 800) / 100 for _ in range(count)],
        "w": [rng.randint(10, 900) / 100 for _ in range(count)],
        "a": column("pqr"[: rng.randint(2, 3)]),
        "b": column("uuuvvw"),
        "c": column("ijkl"[: rng.randint(2, 4)]),
        "k": column([2, 7, 10]),
        "yes": column(["no", "yes"]),
        "flag": column([False, True]),
        "dummy": column([0, 1]),
        "g": column("ABCDE"[: rng.randint(3, 5)]),
        "h": column("LM"),
    }
    if rng.random() < 0.4:
        empty = rng.choice("pq"), rng.choice("uvw")
        other = rng.choice([level for level in "uvw" if level != empty[1]])
        cells = zip(found["a"], found["b"], strict=True)
        found["b"] = [other if cell == empty else cell[1] for cell in cells]
    found["inner"] = [level + rng.choice("12") for level in found["a"]]
    found["twice"] = [2 * x + 1 for x in found["x"]]
    return found


def expression(rng, variables, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(variables)
    operator = rng.choice(["+", "+", "+", "*", "*", ":", ":", "/", "-", "%in%", "^"])
    left, right = (expression(rng, variables, depth - 1) for _ in range(2))
    if operator == "^":
        return f"({left} {rng.choice('+*')} {right})^{rng.choice('223')}"
    text = f"{left} {operator} {right}"
    return f"({text})" if rng.random() < 0.6 else text


def with_intercept(rng, parts):
    if rng.random() < 0.45:
        parts.insert(rng.randint(0, len(parts)), rng.choice(["+ 0", "- 1", "+ 0", "+ 1", "+ -1"]))
    return " ".join(parts).removeprefix("+ ")


def case(seed):
    """Return a formula and its table. The random module keeps its streams across versions."""
    rng = random.Random(seed)
    variables = rng.sample(NUMBERS, 2) + rng.sample(FACTORS, rng.randint(1, 3))
    parts = [f"+ {expression(rng, variables, 2)}" for _ in range(rng.randint(1, 2))]
    if rng.random() < 0.15:
        parts.append(f"- {expression(rng, variables, 1)}")
    if rng.random() < 0.15:
        parts.append("+ offset(log(w))")
    for group in rng.sample(GROUPS, rng.choice([0, 0, 1, 1, 2])):
        effects = with_intercept(rng, [f"+ {expression(rng, variables, rng.randint(0, 1))}"])
        effects = rng.choice(["1 |", f"{effects} |", f"{effects} |", f"{effects} ||"])
        parts.append(f"+ ({effects} {group})")
    return {"formula": f"y ~ {with_intercept(rng, parts)}", "table": table(rng)}


def span(matrix):
    """Return what designs.R does. Two different spans agree in it only by a fluke."""
    sizes = np.linalg.norm(matrix, axis=0)
    basis = linalg.orth(matrix[:, sizes > 0] / sizes[sizes > 0], 1e-9)
    probes = np.sin(np.outer(np.arange(1, len(matrix) + 1) ** 2, [1, 2, 3]))
    return [basis.shape[1], *((basis.T @ probes) ** 2).sum(axis=0)]


def design(found):
    """Read the offset and each parameter's columns off the predictor that would be fitted."""
    model, rows = found.model, int(found.columns.kept.sum())
    zeros = {p.name: np.zeros(model.size(p.dim)) for p in model.parameters}

    def predictor(values):
        return evaluate(found.predictor, Scope(model, zeros | values)) + np.zeros(rows)

    offset, read = predictor({}), model.parameters_in(found.predictor)
    population, blocks = [np.empty((rows, 0))], {}
    for p in (p for p in model.parameters if p.name in read):
        columns = (predictor({p.name: np.eye(model.size(p.dim))}) - offset).T
        if p.dim is None or p.dim.startswith("term"):
            population.append(columns)
        else:
            # A correlated effect's law reads the first effect of its block.
            first = next(iter(model.parameters_in(*p.law.exprs) & blocks.keys()), p.name)
            blocks.setdefault(first, []).append(columns)
    return offset, np.hstack(population), [np.hstack(block) for block in blocks.values()]


def outcome(seed, answer):
    """Return `same`, `DIFFERENT`, or who refused the case and why."""
    given = case(seed)
    assert given["formula"] == answer["formula"], "the generator has changed: ask R again"
    try:
        offset, population, blocks = design(problem(given["table"], formula=given["formula"]))
    except InputError as error:
        cause = re.sub(r"\S.* (already varies) .*|(, and this| for \S+ to use|\. ).*", r"\1",
                       str(error).splitlines()[0].split(": ", 1)[1])  # fmt: skip
        return f"refused{' by R too' * ('error' in answer)}: {cause}"
    if "error" in answer:
        return f"refused by R alone: {answer['error']}"
    ours, theirs = (
        sorted(groups, key=lambda x: (x[0], round(x[1], 3), x[2]))
        for groups in (map(span, blocks), answer["groups"])
    )
    is_same = (
        population.shape[1] == answer["population"][0]
        and len(ours) == len(theirs)
        and np.allclose([span(population), *ours], [answer["population"], *theirs], atol=1e-5)
        and np.isclose(offset.sum(), answer["offset"])
    )
    return "same" if is_same else "DIFFERENT"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--keep", action="store_true")
    arguments = parser.parse_args()
    text, tally, examples = ask_r("designs.R", map(case, range(arguments.count))), Counter(), {}
    if arguments.keep:
        ANSWERS.write_text(text)
    for seed, answer in enumerate(map(json.loads, text.splitlines())):
        tally[found := outcome(seed, answer)] += 1
        examples.setdefault(found, []).append(f"{seed}: {answer['formula']}")
    for found, count in tally.most_common():
        print(f"{count:5} {found}", *examples[found][: 8 * (found != "same")], sep="\n        ")
    raise SystemExit("DIFFERENT" in tally)
