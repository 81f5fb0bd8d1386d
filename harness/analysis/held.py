"""What stays as it was fitted, when an effect supposes other values for the columns."""

from collections.abc import Collection
from dataclasses import replace

from harness.model.expressions import Expr, Op, Ref, transform, walk
from harness.model.tree import Model


def _is_square(node: Expr) -> bool:
    return len(node.dims) > len(set(node.dims))


def in_kernels(model: Model) -> set[str]:
    """Return what the first likelihood reads through a square matrix, in priors too."""
    roots = [*model.likelihoods[0].law.exprs, *(x for p in model.parameters for x in p.law.exprs)]
    roots += [expr for name, expr in model.definitions.items() if name in model.reads(*roots)]
    return model.reads(*(node for root in roots for node in walk(root) if _is_square(node)))


def held(model: Model, columns: Collection[str]) -> Model:
    """Give each total and each kernel its own copy of these inputs, as mean(x) keeps its value."""
    inputs = dict(model.inputs)

    def copied(node: Expr) -> Expr:
        if not isinstance(node, Ref) or node.name not in columns:
            return node
        inputs[name := f"fitted {node.name}"] = inputs[node.name]
        return Ref(node.dims, name)

    def hold(node: Expr) -> Expr:
        is_whole = isinstance(node, Op) and (not node.dims or _is_square(node))
        is_read = is_whole and not model.reads(node).isdisjoint(columns)
        return transform(model.inlined(node), copied) if is_read else node

    return replace(model.mapped(lambda expr: transform(expr, hold)), inputs=inputs)
