"""Which of a model's coordinates can meet in one term of its density."""

from harness.model.expressions import Expr, Op, Product, Take, operands, walk
from harness.model.operations import OPERATIONS
from harness.model.tree import Model


def is_sparse(model: Model) -> bool:
    """Whether jets can follow it: each term is elementwise in linear views of the coordinates."""
    laws = [*(p.law for p in model.parameters), *(item.law for item in model.likelihoods)]
    if not all(law.is_free_by_element and law.distribution.is_elementwise for law in laws):
        return False
    unbounded = [p.ref for p in model.parameters if p.law.bounds == (None, None)]

    def mixes(node: Expr) -> bool:
        if isinstance(node, Product):
            return model.resolved(node.vector) not in unbounded
        return isinstance(node, Op) or len(node.dims) > 1

    shaped = (*(p.ref for p in model.parameters), *model.nodes)
    return not any(mixes(node) and model.parameters_in(node) for node in shaped)


def is_mixed(model: Model, dim: str | None) -> bool:
    """Whether anything but the data is tied to a place along a dimension, as lagged rows are."""
    laws = [(item.law, item.response) for item in model.likelihoods]
    if any(dim in x.dims and law.distribution.event for law, x in laws):
        return True
    return any(dim in p.dims for p in model.parameters) or any(
        dim in _mixed_by(node) or (isinstance(node, Take) and node.vector.dim == dim)
        for node in model.nodes
    )


def _mixed_by(node: Expr) -> set[str]:
    found = set(node.dims[1:])
    if isinstance(node, Product) or (
        isinstance(node, Op) and not OPERATIONS[node.operation].keeps_apart
    ):
        found |= {operand.dims[-1] for operand in operands(node) or [node] if operand.dims}
    return found


def _entangled(model: Model, exprs: tuple[Expr, ...], is_joint: bool) -> set[str | None]:
    """Return the dimensions that have two levels in one element of a term."""
    inner = [model.definitions[n] for n in model.reads(*exprs) & model.definitions.keys()]
    found: set[str | None] = {expr.dims[-1] for expr in exprs if expr.dims and is_joint}
    routes: dict[str | None, Take] = {}
    for node in (node for expr in (*exprs, *inner) for node in walk(expr)):
        found |= _mixed_by(node)
        if isinstance(node, Take) and (
            len(node.dims) < len(node.vector.dims)
            or routes.setdefault(node.vector.dim, node).index != node.index
        ):
            found.add(node.vector.dim)
    found |= routes.keys() & {expr.dim for expr in exprs}
    for _ in routes:
        found |= {source for source, take in routes.items() if take.dim in found}
    return found


def local_parameters(model: Model) -> list[str]:
    """Return the parameters of the largest dimension whose levels never meet in one term."""
    entangled: set[str | None] = {None}
    for p in model.parameters:
        is_joint = bool(p.law.ordered or p.law.distribution.event)
        entangled |= _entangled(model, (p.ref, *p.law.exprs), is_joint)
    for item in model.likelihoods:
        entangled |= _entangled(model, item.exprs, bool(item.law.distribution.event))
        ranked = zip(item.law.arguments, item.law.distribution.signature.values(), strict=True)
        entangled |= {expr.dims[-1] for expr, argument in ranked if argument.rank}
    for factor in model.factors:
        entangled |= _entangled(model, (factor.expr,), False)
    by_dim: dict[str | None, list[str]] = {}
    for parameter in model.parameters:
        if parameter.dim not in entangled and len(parameter.dims) == 1:
            by_dim.setdefault(parameter.dim, []).append(parameter.name)
    largest = max(by_dim, key=lambda dim: model.size(dim) * len(by_dim[dim]), default=None)
    return by_dim.get(largest, [])
