"""Writes out the `.` of a formula, so that all that follows sees the columns that it stands for."""

from __future__ import annotations

import re
from typing import Any

from harness.data.table import Table
from harness.errors import suggestion
from harness.spec import terms
from harness.spec.schema import Spec, read_spec
from harness.spec.syntax import DOT, Node, parse
from harness.spec.vocabulary import Vocabulary


def _dots(node: Node) -> list[Node]:
    return [name for name in node.names() if name.value == DOT]


def _others(spec: Spec, table: Table, left: Node) -> list[str]:
    """Return the columns, new ones too, that share no source with the left side."""
    vocabulary = Vocabulary.of(spec)

    def sources(node: Node) -> set[str]:
        return {table.find(x) or x for x in vocabulary.ancestors(node)} - spec.prior.keys()

    # In R, the names of the rows are no column.
    taken = sources(left) | {"rownames"}
    new = {name: node for name, node in spec.columns.items() if sources(node) & taken}
    names = dict.fromkeys([*table.names, *spec.columns])
    return [name for name in names if name not in taken and name not in new]


def _spelt(name: str, dot: Node) -> str:
    if not name or "`" in name:
        raise dot.error(f"this would take in a column that is headed {name!r}. Rename it.")
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", name) and name not in ("and", "or", "not")
    return name if is_plain else f"`{name}`"


def _written_out(spec: Spec, table: Table, left: Node, text: str) -> str:
    formula = parse(text, left.place)
    if not (formula.is_binary("~") and (dots := _dots(formula))):
        return text
    for node in (formula.children[0], *terms.expand(formula.children[1]).variables.values()):
        if node.kind == "call" or node is formula.children[0]:
            for dot in _dots(node):
                raise dot.error("this stands for all the other columns, so it can only be a term.")
        elif node.value not in (DOT, *table.names, *spec.columns):
            # A misspelt `- x` would leave x in.
            hint = suggestion(node.value, [*table.names, *spec.columns])
            raise node.error(f"there is no column {node.value!r}.{hint}")
    if not (names := [_spelt(name, dots[0]) for name in _others(spec, table, left)]):
        raise dots[0].error("the data has no other columns for this to stand for.")
    for dot in sorted(dots, key=lambda dot: -dot.start):
        text = f"{text[: dot.start]}({' + '.join(names)}){text[dot.end :]}"
    for term in terms.expand(parse(text, left.place).children[1]).terms:
        for node in (x for x in term.values() if x.kind == "name" and x.value in table.names):
            if table.is_categorical(node.value) and len(table.labels(node.value).levels) == len(
                table
            ):
                raise node.error(
                    f"each row has its own label here. Leave it out with - {node.text}."
                )
    return text


def written_out(spec: Spec, table: Table) -> Spec:
    if not (spec.formula and spec.formula.is_binary("~") and DOT in spec.mentioned()):
        return spec
    given: Any = spec.config["formula"]
    left = spec.formula.children[0]
    if isinstance(given, str):
        given = _written_out(spec, table, left, given)
    else:
        given = [_written_out(spec, table, left, text) for text in given]
    return read_spec({**spec.config, "formula": given}, spec.origin)
