"""Which of a spec's names a column hides, inside mean() and sd()."""

from harness.spec.columns import Columns
from harness.spec.schema import Spec
from harness.spec.syntax import Node
from harness.spec.vocabulary import CONSTANTS


def several(spec: Spec, columns: Columns) -> set[str]:
    """Return the names that may stand for more than one number. No column hides those."""
    nodes, found = {**spec.parameters, **spec.define, **spec.derived}, set[str]()
    not_columns = {*nodes, *spec.prior, *CONSTANTS}

    def is_several(node: Node, has_rows: bool) -> bool:
        if node.is_call("sum", "mean", "sd"):
            return False
        if node.kind == "name":
            is_column = has_rows and node.value not in not_columns and columns.knows(node.value)
            return node.value in found or is_column
        if node.kind == "list" or "by" in node.keywords:
            return True
        return any(is_several(x, has_rows) for x in node.children)

    while new := {
        name
        for name, node in nodes.items()
        if name not in found and is_several(node, name in spec.define)
    }:
        found |= new
    return found


def is_named_after_a_column(spec: Spec, columns: Columns, name: str) -> bool:
    """Only a formula names its parameters after columns, which it may spell in any case."""
    if spec.formula or name not in spec.parameters:
        return columns.knows(name)
    return columns.knows(name) and columns.table.find(name) in (name, None)
