"""Puts a model in a form that stays exact in its tails, and finite where the data hold zeros."""

from dataclasses import replace

from harness.model.distributions.forms import on_link
from harness.model.expressions import Call, Expr, Number, Ref, call, number, transform
from harness.model.law import Law
from harness.model.ranges import ranges_of, value_range
from harness.model.tree import Definition, Model
from harness.optimize.zeros import without_certain_rows, without_infinities

_ETA, _HEIGHT = Ref((), "eta"), Ref((), "height")
_ODDS = call("exp", _ETA)
# Curves as people write them, whose values or gradients fail far out, and their safe forms.
_CURVES = [
    (call("log1p", _ODDS), call("softplus", _ETA)),
    (1 - call("logistic", _ETA), call("logistic", -_ETA)),
    (1 - call("normal_cdf", _ETA), call("normal_cdf", -_ETA)),
    *(
        pair
        for total in (1 + _ODDS, _ODDS + 1)
        for pair in (
            (call("log", total), call("softplus", _ETA)),
            (number(1) / total, call("logistic", -_ETA)),
            (_ODDS / total, call("logistic", _ETA)),
            (_HEIGHT * _ODDS / total, _HEIGHT * call("logistic", _ETA)),
            (_HEIGHT / total, _HEIGHT * call("logistic", -_ETA)),
        )
    ),
]
_COMPARISONS = (call("positive", _ETA), 1 - call("positive", _ETA))
_LINKS = [
    (call("logistic", _ETA), "logit"),
    (call("normal_cdf", _ETA), "probit"),
    (1 - call("exp", -_ODDS), "cloglog"),
    (_ODDS, "log"),
]


def _matches(model: Model, pattern: Expr, expr: Expr, found: dict[Expr, Expr]) -> bool:
    if isinstance(pattern, Ref):
        return found.setdefault(pattern, expr) == expr
    expr = model.resolved(expr)
    if isinstance(pattern, Number):
        return pattern == expr
    return (
        isinstance(pattern, Call)
        and isinstance(expr, Call)
        and pattern.function == expr.function
        and all(
            _matches(model, p, e, found)
            for p, e in zip(pattern.arguments, expr.arguments, strict=True)
        )
    )


def _negated(expr: Expr) -> Expr:
    """Return minus an expression, by removing its leading minus if it has one."""
    match expr:
        case Call(function="negate", arguments=(inner,)):
            return inner
        case Call(function="multiply" | "divide", arguments=(Call(function="negate") as a, b)):
            return call(expr.function, _negated(a), b)
    return -expr


def _filled(part: Expr, found: dict[Expr, Expr]) -> Expr:
    if isinstance(part, Call):
        return _negated(part.arguments[0]) if part.function == "negate" else part
    return found.get(part, part)


def _past_threshold(model: Model, node: Call) -> Expr:
    """Keep the 0 of (x > t) * (x - t) from a root or a power, which has no slope there."""
    base, exponent = node.arguments[0], (*node.arguments, number(0.5))[1]
    if exponent.dim or (
        isinstance(exponent, Number) and exponent.value.is_integer() and exponent.value > 1
    ):
        return node
    sampled = filter(model.parameters_in, model.factors_of(base))
    if any(_matches(model, form, factor, {}) for factor in sampled for form in _COMPARISONS):
        low = value_range(exponent, ranges_of(model))[0]
        if low > 0 or (low == 0 and model.parameters_in(exponent)):
            on = call("positive", call("abs", base))
            return on * call(node.function, base + (1 - on), *node.arguments[1:])
    return node


def _safe_curves(model: Model) -> Model:
    def safe(node: Expr) -> Expr:
        if isinstance(node, Call) and node.function in ("power", "sqrt"):
            return _past_threshold(model, node)
        found: dict[Expr, Expr] = {}
        for pattern, form in _CURVES if isinstance(node, Call) else ():
            if _matches(model, pattern, node, found):
                return transform(form, lambda part: _filled(part, found))
            found.clear()
        return node

    return model.mapped(lambda expr: transform(expr, safe))


def _linked(model: Model, law: Law, name: str) -> Law:
    """Put an argument on the scale of its link, if it has one and the law has a form for that."""
    distribution = law.distribution
    domain, role, _ = distribution.signature[name]
    # A probability in a nested law would round, where that takes it from 1.
    is_chance = distribution.is_elementwise and bool(distribution.parts) and domain.high == 1
    for pattern, link in _LINKS:
        form = distribution.links.get(link) if role == "level" else None
        found: dict[Expr, Expr] = {}
        is_wanted = form or (is_chance and link != "log")
        if is_wanted and _matches(model, pattern, law.named[name], found):
            arguments = tuple((law.named | {name: found[_ETA]}).values())
            form = form or on_link(distribution, name, link)
            return replace(law, distribution=form, arguments=arguments)
    return law


def stabilised(model: Model) -> Model:
    """Return the same model with the same rows, in its stable form."""
    model = _safe_curves(model)
    steps, likelihoods = list(model.steps), []
    for likelihood in model.likelihoods:
        law = likelihood.law
        for place, (name, argument) in enumerate(law.distribution.signature.items()):
            before, law = law, _linked(model, law, name)
            if law is not before and isinstance(eta := law.arguments[place], Call):
                wish = "eta" if argument.role == "level" else f"{name}_eta"
                steps.append(step := Definition(model.fresh(wish, [s.name for s in steps]), eta))
                arguments = list(law.arguments)
                arguments[place] = Ref(eta.dims, step.name)
                law = replace(law, arguments=tuple(arguments))
        likelihoods.append(replace(likelihood, law=law))
    return without_infinities(replace(model, steps=tuple(steps), likelihoods=tuple(likelihoods)))


def for_sampling(model: Model) -> Model:
    """Return the stable form, less the rows that say nothing."""
    return stabilised(without_certain_rows(_safe_curves(model)))
