"""What a model's form says about its posterior, before any number is looked at."""

from harness.model.expressions import Call, Expr, Product, Take
from harness.model.tree import Model

_LOCATIONS = ("loc", "eta", "low", "high")
# With these, and linear predictors, the density is log-concave once the scales are fixed.
_CONCAVE = (
    *("normal", "half_normal", "laplace", "exponential", "gamma", "beta", "uniform", "flat"),
    *("half_flat", "bernoulli", "binomial", "poisson", "negative_binomial_log"),
)


def _spread_parameters(model: Model, exprs: list[Expr]) -> set[str]:
    scalars = {parameter.name for parameter in model.parameters if parameter.dim is None}
    return model.parameters_in(*exprs) & scalars


def _of_priors(model: Model) -> set[str]:
    named = [item for parameter in model.parameters for item in parameter.law.named.items()]
    return _spread_parameters(model, [expr for name, expr in named if name not in _LOCATIONS])


def _of_likelihoods(model: Model) -> set[str]:
    named = [item for likelihood in model.likelihoods for item in likelihood.law.named.items()]
    shapes = ("scale", "df", "dispersion")
    return _spread_parameters(model, [expr for name, expr in named if name in shapes])


def scales(model: Model) -> set[str]:
    """Return a hierarchical model's scale parameters, whose joint mode would mislead."""
    of_priors = _of_priors(model)
    return of_priors and spreads(model)


def spreads(model: Model) -> set[str]:
    """Return the scale and shape parameters, of priors and of likelihoods."""
    return _of_priors(model) | _of_likelihoods(model)


def has_one_mode(model: Model) -> bool:
    """Whether the model is a generalised linear (mixed) one with log-concave priors."""
    held = spreads(model)
    known: dict[str, int] = {name: int(name not in held) for name in model.slices}

    def degree(expr: Expr) -> int:
        if isinstance(expr, Take | Product):
            return degree(expr.vector)
        if not isinstance(expr, Call):
            return known.get(getattr(expr, "name", ""), 0)
        degrees = [degree(argument) for argument in expr.arguments]
        if expr.function in ("add", "subtract", "negate"):
            return max(degrees)
        if expr.function == "multiply" or (expr.function == "divide" and not degrees[1]):
            return sum(degrees)
        return 2 * any(degrees)

    for name, expr in model.definitions.items():
        known[name] = degree(expr)
    laws = [p.law for p in model.parameters if p.name not in held]
    laws += [likelihood.law for likelihood in model.likelihoods]
    in_predictors = model.parameters_in(
        *(
            e
            for item in model.likelihoods
            for name, e in item.law.named.items()
            if name in _LOCATIONS
        )
    )
    return not in_predictors & held and all(
        law.distribution.name.startswith(_CONCAVE)
        and all(degree(e) <= (name in (*_LOCATIONS, "p", "mean")) for name, e in law.named.items())
        for law in laws
    )


def coordinates(model: Model, scalars: set[str]) -> tuple[int, ...]:
    return tuple(sorted(model.slices[name].start for name in scalars))
