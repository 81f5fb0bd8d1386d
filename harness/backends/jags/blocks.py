"""Finds the group effects that JAGS's glm module would update together with their mean.

It does so only for an effect that is written as its mean plus a deviation. Where the module cannot
take the model, that form mixes worse than the centred one, so it is kept for where it can.
"""

from harness.backends.jags.spellings import LINEAR
from harness.model.expressions import Call, Expr, Product, Ref, Take
from harness.model.law import Law
from harness.model.tree import Model


def _is_linear(model: Model, expr: Expr, normals: set[str]) -> bool:
    """Whether it is a sum of normal parameters times data."""
    if not model.parameters_in(expr):
        return True
    match model.resolved(expr):
        case Ref(name=name):
            return name in normals
        case Take(vector=vector) | Product(vector=vector):
            return _is_linear(model, vector, normals)
        case Call(function=function, arguments=arguments):
            varies = [bool(model.parameters_in(x)) for x in arguments]
            keeps = (
                function in ("add", "subtract", "negate")
                or (function == "multiply" and not all(varies))
                or (function == "divide" and not varies[1])
            )
            return keeps and all(_is_linear(model, x, normals) for x in arguments)
    return False


def with_deviations(model: Model) -> set[str]:
    laws = {parameter.name: parameter.law for parameter in model.parameters}
    normals = {n for n, law in laws.items() if law.distribution.is_gaussian and not law.truncated}
    # The parameters that something other than a linear predictor reads.
    barred = model.parameters_in(*(factor.expr for factor in model.factors))
    readers: list[tuple[Law, Expr | None]] = [(law, None) for law in laws.values()]
    for law, weight in (*readers, *((item.law, item.weight) for item in model.likelihoods)):
        predictor = law.named.get(LINEAR.get(law.distribution.name, ""))
        others = list(law.exprs)
        if predictor and not (weight or law.truncated) and _is_linear(model, predictor, normals):
            others.remove(predictor)
        barred |= model.parameters_in(*others)
    return {
        parameter.name
        for parameter in model.parameters
        if parameter.dim
        and parameter.name in normals - barred
        and (means := model.parameters_in(parameter.law.named["loc"]))
        and means.isdisjoint(barred)
    }
