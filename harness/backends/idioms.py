"""Rewrites a model as a person would write it. The posterior stays the same."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.model import algebra
from harness.model.distributions.multivariate import LKJ_CHOLESKY
from harness.model.evaluate import evaluate
from harness.model.expressions import (
    Call,
    Expr,
    Number,
    Ref,
    Take,
    call,
    names_in,
    number,
    total,
    transform,
)
from harness.model.law import Law
from harness.model.tree import Correlated, Definition, Input, Model, Parameter, Quantity

_ZERO, _ONE = number(0), number(1)

# For each parameter that a rewrite brings in: its elements, from the parameters before it.
type Inverses = dict[str, list[Expr]]


def _replaced(expr: Expr, known: Mapping[Expr, Expr]) -> Expr:
    return transform(expr, lambda node: known.get(node, node))


def with_reports(model: Model) -> Model:
    """Make each output's source a parameter or a definition. Leave out what is drawn or fixed."""
    steps, outputs = list(model.steps), list[Quantity]()
    known, vectors = dict[Expr, Expr](), dict[Expr, Expr]()
    for item in model.outputs:
        if isinstance(item.source, Law):
            continue
        source, so_far = _replaced(item.source, known), replace(model, steps=tuple(steps))
        is_drawn = so_far.reads(source) - {*model.inputs, *(step.name for step in steps)}
        if is_drawn or (source.dims != item.dims and item.element is None):
            continue
        known[key := Ref(item.dims, f"output {item.name}")] = source
        if item.element is not None:
            position = Input(np.array(item.element), (), "index", source.dim, is_literal=True)
            model = replace(model, inputs={**model.inputs, f"position {item.name}": position})
            known[key] = Take((), source, f"position {item.name}")
        if not so_far.parameters_in(source):
            continue
        if item.element is not None:
            source = vectors.get(source, source)
        if not (isinstance(source, Ref) and (item.element is not None or source.name == item.name)):
            wish = item.name if item.element is None else f"{item.name}_onwards"
            steps.append(Definition(so_far.fresh(wish), source))
            named = Ref(source.dims, steps[-1].name)
            if item.element is None:
                known[key] = named
            else:
                vectors[source] = named
            source = named
        outputs.append(replace(item, source=source))
    return replace(model, steps=tuple(steps), outputs=tuple(outputs))


def with_centring(model: Model, weights: Mapping[str, float]) -> tuple[Model, Inverses]:
    """Write out `optimize.centring` for weights that are known, with no idle terms."""
    steps, known = list[Parameter | Definition](), dict[Expr, Expr]()
    inverses: Inverses = {}

    def named(expr: Expr, name: str) -> Expr:
        if not isinstance(expr, Call):
            return expr
        steps.append(Definition(model.fresh(name), expr))
        return Ref(expr.dims, steps[-1].name)

    for step in model.steps:
        if isinstance(step, Definition):
            steps.append(step)
            continue
        law = step.law.map(lambda expr: _replaced(expr, known))
        if (w := weights.get(step.name, 1)) == 1:
            steps.append(replace(step, law=law))
            continue
        raw = Ref(step.dims, model.fresh(f"{step.name}_raw"))
        loc, scale = law["location"], law["scale"]
        if w:
            rest = round(1 - w, 12)
            inverses[raw.name] = [w * loc + (step.ref - loc) / scale**rest]
            loc, scale = named(loc, f"{step.name}_mean"), named(scale, f"{step.name}_sd")
            centre = _ZERO if loc == _ZERO else w * loc
            law, value = (
                law.replacing(location=centre, scale=scale**w),
                scale**rest * (raw - centre),
            )
        else:
            inverses[raw.name] = [(step.ref - loc) / scale]
            known[inverses[raw.name][0]] = raw
            law, value = law.replacing(location=_ZERO, scale=_ONE), scale * raw
        steps += [Parameter(raw.name, step.dims, law), Definition(step.name, loc + value)]
    return replace(model, steps=tuple(steps)), inverses


def _with_root(model: Model, matrix: Correlated) -> tuple[Model, Inverses]:
    name = model.fresh(f"L{matrix.name.removeprefix('cor')}")
    dim, size = model.fresh(f"{name}_effect"), len(matrix.effects)
    at = {
        f"position {name} {i}": Input(np.array(i), (), "index", dim, is_literal=True)
        for i in range(size)
    }
    rows = [Take((dim,), Ref((dim, dim), name), position) for position in at]
    root: list[list[Expr]] = [[Take((), row, position) for position in at] for row in rows]
    below = [(i, j) for i in range(size) for j in range(i)]
    known = {matrix.root[i][j]: root[i][j] for i in range(1, size) for j in range(i + 1)}
    law = Law(LKJ_CHOLESKY, (number(matrix.eta), algebra.positions(dim)))
    pieces: list[Parameter | Definition] = [Parameter(name, (dim, dim), law)]
    for unit, (i, j) in zip(matrix.units, below, strict=True):
        left = call("sqrt", total([x**2 for x in root[i][j : i + 1]]))
        pieces.append(Definition(unit, (1 + root[i][j] / left) / 2))
    model = model.mapped(lambda expr: _replaced(expr, known))
    steps = model.steps
    first = next(i for i, step in enumerate(steps) if step.name in matrix.units)
    later = [step for step in steps[first:] if step.name not in matrix.units]
    changed = replace(
        model,
        sizes={**model.sizes, dim: size},
        labels={**model.labels, dim: matrix.effects},
        inputs={**model.inputs, **at},
        steps=(*steps[:first], *pieces, *later),
    )
    return changed, {name: [x for row in matrix.root for x in (*row, *[_ZERO] * size)[:size]]}


def with_lkj(model: Model) -> tuple[Model, Inverses]:
    """Put one Cholesky factor in the place of each matrix's partial correlations."""
    inverses: Inverses = {}
    for matrix in model.correlated:
        model, own = _with_root(model, matrix)
        inverses |= own
    return model, inverses


def with_whole_laws(model: Model) -> Model:
    """Keep a truncation in its likelihood, or a library would draw and score without it."""
    cut = {item.response.name for item in model.likelihoods if item.law.truncated}
    return replace(
        model,
        likelihoods=tuple(replace(item, law=item.law.folded()) for item in model.likelihoods),
        factors=tuple(f for f in model.factors if f.role != "normaliser" or f.owner not in cut),
    )


def _unsigned(term: Expr) -> Expr | None:
    """Return a term less its leading minus, if it has one."""
    match term:
        case Number(value=value) if value < 0:
            return number(-value)
        case Call(function="negate", arguments=(x,)):
            return x
        case Call(function="multiply", arguments=(a, b)) if first := _unsigned(a):
            return first * b
    return None


def with_literals(model: Model) -> Model:
    def written(node: Expr) -> Expr:
        item = model.inputs.get(node.name) if isinstance(node, Ref) else None
        if item and item.is_literal and item.kind == "real" and not item.dims:
            return number(float(item.value))
        if not isinstance(node, Call):
            return node
        # PyTensor would work a function of bare numbers out in single precision.
        if all(isinstance(x, Number) for x in node.arguments):
            with np.errstate(all="ignore"):
                value = evaluate(node, {})
            return number(value) if np.isfinite(value) else node
        a, b = node.arguments[0], node.arguments[-1]
        match node.function:
            case "multiply" if _ONE in (a, b):
                return b if a == _ONE else a
            case "add" if _ZERO in (a, b):
                return b if a == _ZERO else a
            case "add" if unsigned := _unsigned(b):
                return a - unsigned
            case "subtract" if b == _ZERO:
                return a
        return node

    def once(argument: Expr) -> Expr:
        """A prior takes one number for all of its elements."""
        item = model.inputs.get(argument.name) if isinstance(argument, Ref) else None
        is_same = item and item.is_literal and not np.ptp(item.value)
        return number(item.value.flat[0]) if item and is_same else argument

    model = model.mapped(lambda expr: transform(expr, written))
    steps = [
        replace(x, law=x.law.map(once)) if isinstance(x, Parameter) else x for x in model.steps
    ]
    factors = [f for f in model.factors if names_in(f.expr)]
    return replace(model, steps=tuple(steps), factors=tuple(factors))
