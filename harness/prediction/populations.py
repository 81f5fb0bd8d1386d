"""Which of a model's groups are a sample from a population, and what a user asks of each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from harness.analysis.priors import pooled
from harness.data.files import Source
from harness.data.table import Table
from harness.errors import InputError
from harness.model.expressions import Call, Op, operands
from harness.model.tree import Parameter
from harness.prediction.response import Response
from harness.spec.factors import FACTORS
from harness.spec.recipes import Codes
from harness.spec.schema import check_keys, choice
from harness.spec.syntax import Node

MODES = ("fitted", "new", "none")
type Wish = str | Mapping[str, str]


def indexes_of(response: Response) -> dict[str, tuple[str, str]]:
    """Return each index into a group, with the dimension that it runs along, and the group."""
    design = response.design
    return {
        name: (entry.dim, entry.recipe.target)
        for name, entry in design.entries.items()
        if name in response.reads and isinstance(entry.recipe, Codes)
        if entry.recipe.target in design.groups
    }


def _is_stretched(response: Response, parameter: Parameter) -> bool:
    """Whether the model multiplies an effect by something learnt that all its levels share."""
    model, design = response.model, response.design
    axes = design.groups.keys() | design.conditions.keys()
    varying = {p.name for p in model.parameters if p.dim in axes} | design.entries.keys()
    for node in response.nodes():
        is_product = isinstance(node, Call) and node.function == "multiply"
        if is_product or (isinstance(node, Op) and node.operation == "inner"):
            for one, other in (operands(node), operands(node)[::-1]):
                is_own = model.parameters_in(one) == {parameter.name}
                is_shared = not other.dims or varying.isdisjoint(model.reads(other))
                if is_own and is_shared and model.parameters_in(other):
                    return True
    return False


def modes_of(response: Response, wish: Wish) -> dict[str, str]:
    """Return the mode of each group that has a population. Any other is a factor."""
    model, is_formula = response.model, response.problem.spec.formula is not None
    learnt, drawable, usual = pooled(response.problem.model), [], []
    for dim in dict.fromkeys(target for _, target in indexes_of(response).values()):
        effects = response.parameters_along(dim)
        if effects and response.is_separable(dim) and all(p.law.distribution.draw for p in effects):
            drawable.append(dim)
            usual += [dim] * all(
                is_formula
                or p.name in learnt
                or bool(model.parameters_in(*p.law.exprs, *(p.behind or ())[1:]) - {p.name})
                or _is_stretched(response, p)
                for p in effects
            )
    if not isinstance(wish, Mapping):
        return dict.fromkeys(usual, choice(wish, MODES, "groups"))
    if wish and not drawable:
        raise InputError("groups: the model has no group whose effects could be drawn.")
    named = check_keys(wish, drawable, "groups")
    return dict.fromkeys(usual, "fitted") | {
        dim: choice(mode, MODES, f"groups.{dim}") for dim, mode in named.items()
    }


def _is_only_labels(node: Node) -> bool:
    is_wrapper = node.is_binary(":") or (node.is_call(*FACTORS) and not node.keywords)
    return node.kind == "name" or (is_wrapper and all(map(_is_only_labels, node.children)))


def with_stand_ins(
    table: Table, response: Response, modes: Mapping[str, str], are_apart: bool
) -> Source:
    """Add a grouping column that the table lacks, where no fitted level's effect is wanted.

    Each row gets a level of its own if `are_apart`, or if its group has columns of its own.
    """
    design, indexes = response.design, indexes_of(response)
    unfitted = {dim for dim, mode in modes.items() if mode != "fitted"}
    picking = [name for name, (_, target) in indexes.items() if target in unfitted]
    by_row = [name for name in response.inputs if design.entries[name].dim == response.dim]
    needed = design.headers(set(by_row).difference(picking))
    reached, absent = [response.dim], set[str]()
    for dim in reached:
        for name in (name for name in picking if indexes[name][0] == dim):
            node, target = design.entries[name].recipe.nodes[0], indexes[name][1]
            names = {x.value for x in node.names()}
            if _is_only_labels(node) and not names & design.vocabulary.formulas.keys():
                own = {x for x in names if table.find(x) is None and x not in needed}
                absent |= own
                reached += [target] * bool(own and target not in reached)
    are_apart |= any(design.entries[name].dim in reached[1:] for name in response.inputs)
    frame = table.source.frame
    labels = "new " + pd.Series(frame.index, frame.index).astype("str") if are_apart else "new 0"
    return replace(table.source, frame=frame.assign(**dict.fromkeys(sorted(absent), labels)))
