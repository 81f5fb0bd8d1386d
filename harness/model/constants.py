"""The constants that sampling has no need of, and a model therefore leaves out."""

from dataclasses import replace

from harness.model.expressions import Expr, spread
from harness.model.tree import Factor, Model


def normalised(model: Model) -> Model:
    """Return the model with a normaliser for each truncated law that reads no parameter."""
    done = {factor.owner for factor in model.factors if factor.role == "normaliser"}
    laws = [(p.name, p.law, p.dims, None) for p in model.parameters]
    rows = [(x.response.name, x.law, x.response.dims, x.weight) for x in model.likelihoods]
    factors = list(model.factors)
    for owner, law, dims, weight in (*laws, *rows):
        if law.truncated and law.distribution.tails and owner not in done:
            term: Expr = -law.distribution.log_kept(law.lower, law.upper, *law.arguments)
            term = weight * term if weight else term
            term = spread(term, dims) if term.dims else model.size(*dims) * term
            factors.append(Factor(model.fresh(f"{owner}_truncation"), term, owner, "normaliser"))
    return replace(model, factors=tuple(factors))
