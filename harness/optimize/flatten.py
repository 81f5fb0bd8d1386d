"""Writes out what a program cannot declare, so that its coordinates are the shared layout's.

A matrix, or a parameter whose elements are tied together, becomes a vector with a flat prior. Its
value is then a definition, and its prior a likelihood of that.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from harness.model.distributions import WRITABLE
from harness.model.expressions import SPREADS, Call, Expr, Op, Ref, operands, transform
from harness.model.law import Law
from harness.model.tree import Definition, Factor, Likelihood, Model, Parameter


def _is_simple(law: Law, x: Expr) -> bool:
    return len(x.dims) < 2 and law.distribution.is_elementwise


def flattened(model: Model, is_spelled: Callable[[Likelihood], bool]) -> Model:
    """`is_spelled` says which laws of vectors and matrices the library has. The rest are terms."""
    steps: list[Parameter | Definition] = []
    sizes, likelihoods, factors = dict(model.sizes), list(model.likelihoods), list(model.factors)

    def fresh(name: str) -> str:
        return model.fresh(name, [*sizes, *(item.name for item in (*steps, *factors))])

    def shared(name: str, *exprs: Expr) -> list[Expr]:
        """Define each part that occurs more than once."""
        counts, pending, known = Counter[Expr](), list(exprs), dict[Expr, Expr]()
        for node in pending:
            counts[node] += 1
            pending += operands(node) if counts[node] == 1 else ()

        def rebuilt(node: Expr) -> Expr:
            return known.get(node, node)

        def visit(node: Expr) -> None:
            count = counts.pop(node, 0)
            for operand in operands(node) if count else ():
                visit(operand)
            if count > 1 and _is_worth_naming(node):
                steps.append(step := Definition(fresh(f"{name}_part"), transform(node, rebuilt)))
                known[step.expr] = Ref(node.dims, step.name)

        for expr in exprs:
            visit(expr)
        return [transform(expr, rebuilt) for expr in exprs]

    for step in model.steps:
        if isinstance(step, Definition) or (
            step.law.is_free_by_element and _is_simple(step.law, step.ref)
        ):
            steps.append(step)
            continue
        name, where = fresh(f"{step.name}_free"), model.slices[step.name]
        sizes[name] = where.stop - where.start
        steps.append(Parameter(name, (name,), Law(WRITABLE["flat"], ())))
        free: Expr = Op(step.free_dims, "reshape", (Ref((name,), name),))
        value, *jacobians = shared(
            step.name, *filter(None, step.law.transform.forward(free, step.dims))
        )
        steps.append(Definition(step.name, value))
        factors += [Factor(fresh(f"{step.name}_jacobian"), x, step.name) for x in jacobians]
        if step.law.arguments:
            likelihoods.append(Likelihood(Ref(step.dims, step.name), step.law))
    kept = []
    for item in likelihoods:
        if _is_simple(item.law, item.response) or is_spelled(item):
            kept.append(item)
        else:
            name = item.response.name
            factors.append(Factor(fresh(f"{name}_density"), shared(name, item.density)[0], name))
    return replace(
        model, sizes=sizes, steps=tuple(steps), likelihoods=tuple(kept), factors=tuple(factors)
    )


def _is_worth_naming(node: Expr) -> bool:
    """A repetition, or another shape, costs nothing where it stands."""
    is_free = isinstance(node, Op) and node.operation in (*SPREADS, "reshape")
    return isinstance(node, Call | Op) and not is_free
