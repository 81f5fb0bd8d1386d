"""Moves each likelihood to the scale of its linear predictor, where its tails stay exact."""

from dataclasses import replace

from harness.model.distributions import DISTRIBUTIONS
from harness.model.expressions import Call, Expr, Number, Ref, call
from harness.model.tree import Definition, Law, Model

_ETA = Ref(None, "eta")
_ODDS = call("exp", _ETA)
# The inverse links as people write them: the pattern, the stable form and the predictor's sign.
_PATTERNS = [
    (call("logistic", _ETA), "logit", 1),
    (1 - call("logistic", _ETA), "logit", -1),
    (call("divide", 1, 1 + _ODDS), "logit", -1),
    (call("divide", 1, _ODDS + 1), "logit", -1),
    (_ODDS / (1 + _ODDS), "logit", 1),
    (call("normal_cdf", _ETA), "probit", 1),
    (1 - call("normal_cdf", _ETA), "probit", -1),
    (1 - call("exp", -_ODDS), "cloglog", 1),
    (_ODDS, "log", 1),
]


def _matches(model: Model, pattern: Expr, expr: Expr, found: list[Expr]) -> bool:
    if pattern == _ETA:
        found.append(expr)
        return expr == found[0]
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


def _stable(model: Model, law: Law) -> Law:
    for pattern, link, sign in _PATTERNS:
        if form := DISTRIBUTIONS.get(f"{law.distribution.name}_{link}"):
            position = list(form.arguments).index("eta")
            found: list[Expr] = []
            if _matches(model, pattern, law.arguments[position], found):
                arguments = list(law.arguments)
                arguments[position] = found[0] if sign > 0 else -found[0]
                return replace(law, distribution=form, arguments=tuple(arguments))
    return law


def stabilised(model: Model) -> Model:
    steps, likelihoods = list(model.steps), []
    for likelihood in model.likelihoods:
        law = _stable(model, likelihood.law)
        if isinstance(eta := law.named.get("eta"), Call):
            steps.append(Definition(name := model.fresh("eta", [s.name for s in steps]), eta))
            law = replace(
                law, arguments=tuple(Ref(eta.dim, name) if a is eta else a for a in law.arguments)
            )
        likelihoods.append(replace(likelihood, law=law))
    return replace(model, steps=tuple(steps), likelihoods=tuple(likelihoods))
