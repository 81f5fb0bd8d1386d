"""Writes out what a program cannot declare, so that its coordinates are the shared layout's.

A matrix, or a parameter whose elements are tied together, becomes a vector with a flat prior. Its
value is then a definition, and its prior a likelihood of that.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from harness.model.distributions import WRITABLE
from harness.model.expressions import SPREADS, Call, Expr, Op, Ref, names_in, operands, transform
from harness.model.law import Law
from harness.model.tree import Definition, Factor, Likelihood, Model, Parameter


def _is_simple(law: Law, x: Expr) -> bool:
    return len(x.dims) < 2 and law.distribution.is_elementwise


def in_shared_layout(model: Model) -> Model:
    """Leave a library no parameter that it could lay out in its own way."""
    return flattened(model, lambda _: True, lambda _: False)


def flattened(
    model: Model, is_spelled: Callable[[Likelihood], bool], is_declared: Callable[[Parameter], bool]
) -> Model:
    """The tests say which laws and parameters the library has a form of. The rest are terms."""
    steps: list[Parameter | Definition] = []
    sizes, likelihoods, factors = dict(model.sizes), list(model.likelihoods), list(model.factors)

    def fresh(name: str) -> str:
        return model.fresh(name, [*sizes, *(item.name for item in (*steps, *factors))])

    def shared(name: str, *exprs: Expr, named: Mapping[Expr, str] = {}) -> list[Expr]:
        """Define each part that occurs more than once, or that is named."""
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
            is_data = isinstance(node, Call) and names_in(node) <= model.inputs.keys()
            if count and not is_data and (node in named or (count > 1 and _is_worth_naming(node))):
                wish = f"{name}_{named.get(node, 'part')}"
                steps.append(step := Definition(fresh(wish), transform(node, rebuilt)))
                known[step.expr] = Ref(node.dims, step.name)

        for expr in exprs:
            visit(expr)
        return [transform(expr, rebuilt) for expr in exprs]

    for step in model.steps:
        if isinstance(step, Definition) or (
            (step.law.is_free_by_element and _is_simple(step.law, step.ref)) or is_declared(step)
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
        law, name = item.law, item.response.name
        if is_spelled(item) or is_spelled(item := replace(item, law=law.restated())):
            kept.append(item)
        elif _is_simple(law, item.response) and not law.distribution.pieces:
            kept.append(replace(item, law=law))
        else:
            pieces = law.distribution.pieces.items()
            named = {piece(item.response, *law.arguments): key for key, piece in pieces}
            (term,) = shared(name, replace(item, law=law).density, named=named)
            factors.append(Factor(fresh(f"{name}_density"), term, name))
    return replace(
        model, sizes=sizes, steps=tuple(steps), likelihoods=tuple(kept), factors=tuple(factors)
    )


def _is_worth_naming(node: Expr) -> bool:
    """A repetition, a sign or another shape costs nothing where it stands."""
    is_free = isinstance(node, Op) and node.operation in (*SPREADS, "reshape")
    is_sign = isinstance(node, Call) and node.function == "negate"
    return isinstance(node, Call | Op) and not (is_free or is_sign)
