"""The arithmetic of labels: crossing them, cutting numbers into them, and finding one."""

import itertools

import numpy as np

from harness.data.table import Labels, label_of
from harness.errors import suggestion
from harness.spec.arguments import Reader
from harness.spec.syntax import Node, bind

FACTORS = ("factor", "as.factor", "C", "relevel")


def crossed(a: Labels, b: Labels) -> Labels:
    pairs = np.where((a.codes < 0) | (b.codes < 0), -1, a.codes * len(b.levels) + b.codes)
    seen = np.unique(pairs[pairs >= 0])
    names = [f"{a.levels[i]}:{b.levels[j]}" for i, j in (divmod(p, len(b.levels)) for p in seen)]
    return Labels(np.where(pairs < 0, -1, np.searchsorted(seen, pairs)), tuple(names))


def cut(columns: Reader, node: Node) -> Labels:
    given = bind(node, ["x", "breaks"], ["labels"], ["right"])
    x = np.broadcast_to(columns.numbers(given["x"]), len(columns.table))
    breaks = np.array([columns.numbers(item) for item in items_of(given["breaks"])])
    if breaks.ndim != 1 or len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
        raise given["breaks"].error("the breaks must be two or more numbers, in rising order.")
    right = "right" not in given or bool(columns.numbers(given["right"]))
    opener, closer = "(]" if right else "[)"
    names = [f"{opener}{a:.15g},{b:.15g}{closer}" for a, b in itertools.pairwise(breaks)]
    if "labels" in given:
        names = [item.literal for item in items_of(given["labels"])]
        if len(set(names)) != len(breaks) - 1 or len(names) != len(set(names)):
            raise given["labels"].error(
                f"{len(breaks)} breaks need {len(breaks) - 1} different labels."
            )
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    outside = ((codes < 0) | (codes >= len(names))) & ~np.isnan(x)
    if (outside & columns.kept).any():
        problem = f"{x[outside][0]:g} is outside the breaks of cut(). End them with -Inf and Inf."
        raise columns.table.error(given["x"].text, outside & columns.kept, problem)
    return Labels(np.where(np.isnan(x) | outside, -1, codes), tuple(names))


def items_of(node: Node) -> tuple[Node, ...]:
    if node.kind != "list":
        raise node.error("expected a list, such as c(1, 2, 3).")
    return node.children


def position(levels: tuple[str, ...], label: str, node: Node) -> int:
    for fold in (str, str.casefold):
        found = [i for i, level in enumerate(levels) if fold(level) == fold(label)]
        if found:
            return found[0]
    raise node.error(f"the data has no label {label!r} here.{suggestion(label, levels)}")


def level_of(levels: tuple[str, ...], node: Node) -> int:
    return position(levels, label_of(node.literal), node)
