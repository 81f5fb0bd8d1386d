"""Refuses a model that cannot be simulated exactly, since its ranks would not be uniform."""

from collections.abc import Iterator

from harness.analysis.priors import undrawable
from harness.errors import InputError
from harness.model.distributions import Distribution
from harness.model.tree import Likelihood, Model
from harness.spec.build import Problem
from harness.spec.design import Design


def sources(design: Design, names: set[str], with_axes: bool = False) -> set[str]:
    """Return the table's columns that some inputs are made from."""
    return set(design.headers(names & design.entries.keys(), with_axes))


def _is_censored(distribution: Distribution) -> bool:
    return distribution.nesting == "censored" or any(map(_is_censored, distribution.parts))


def _of_likelihood(model: Model, design: Design, likelihood: Likelihood) -> Iterator[str]:
    name, distribution = likelihood.response.name, likelihood.law.distribution
    responses = [item.response.name for item in model.likelihoods]
    # The trials of cbind(successes, failures) are made from the response, but stay as they are.
    trials = [x for item in model.likelihoods for x in item.law.having("trials")]
    given = [*(item.law for item in model.likelihoods), *(item.law for item in model.parameters)]
    read = model.reads(*(x for law in given for x in law.exprs if x not in trials))
    own = sources(design, {name})
    dims = {design.entries[x].dim for x in (read | set(responses)) & design.entries.keys()}
    choosers = [node for dim in dims if (node := design.conditions.get(dim))]
    chosen_by = {x.value for node in choosers for x in design.vocabulary.leaves(node)}
    if name not in model.inputs or distribution.draw is None:
        yield f"{name} cannot be drawn from its likelihood, {distribution.name}"
    elif likelihood.weight is not None:
        yield f"the rows of {name} have weights, and a weighted likelihood is the law of no data"
    elif _is_censored(distribution):
        yield f"{name} is censored, and the model does not say how rows come to be censored"
    elif responses.count(name) > 1:
        yield f"{name} has more than one likelihood"
    elif name in model.reads(*trials) | read or (own and own <= sources(design, read)):
        yield f"the response {name} is also a predictor, as it is or lagged or transformed"
    elif own and own <= chosen_by:
        yield f"the response {name} decides which rows a likelihood has"


def require_simulable(problem: Problem) -> None:
    model = problem.model
    reasons = [why for item in model.parameters for why in undrawable(model, item)]
    reasons += [
        x for item in model.likelihoods for x in _of_likelihood(model, problem.design, item)
    ]
    for factor in model.factors:
        if factor.role == "guard":
            reasons.append(
                f"the priors allow values that put an argument of {factor.owner}'s law outside its"
                " range, and fits leave those out. Use a link or priors that keep it inside"
            )
        elif factor.role != "normaliser":
            reasons.append(f"the density of {factor.owner} has an added term, which no law draws")
    if reasons:
        said = "; ".join(list(dict.fromkeys(reasons))[:5])
        raise InputError(f"{problem.spec.origin} cannot be calibrated: {said}.")
