"""Says what an unknown family, link, law or function is, and never offers another in its place."""

import difflib
import re
from collections.abc import Iterable

from harness.errors import listed

_BY_HAND = "A program written by hand can still be compared, as a contender."
_OF_BRMS = """
    acat asym_laplace com_poisson cox cratio custom dirichlet dirichlet2 dirichlet_multinomial
    discrete_weibull exgaussian frechet gen_extreme_value geometric hurdle_cumulative
    inverse.gaussian inverse_gaussian logistic_normal mixture multinomial negbinomial2
    shifted_lognormal sratio von_mises wiener xbeta zero_inflated_asym_laplace zero_inflated_beta
    zero_inflated_beta_binomial zero_one_inflated_beta
"""
_OF_MGCV = """
    betar cnorm cox.ph gammals gaulss gevlss gfam gumbls multinom mvn nb negbin ocat quasi
    quasibinomial quasipoisson scat shash tw Tweedie twlss ziP ziplss
"""
_LINKS = """
    cauchit cloglog identity inverse log log1p logit loglog logm1 probit probit_approx softit
    softplus sqrt squareplus tan_half 1/mu^2
"""
_TERMS = """
    te t2 ti me mi mm mmc cs cse car sar arma ma cosy unstr fcor gr mvbind Surv strata frailty
    cluster
"""
# For each kind of thing: how to speak of one, and those of brms, mgcv and R that we lack.
_KINDS = {
    "family": ("the family {}", _OF_BRMS + _OF_MGCV),
    "law": ("the law {}()", _OF_BRMS),
    "link": ("the link {}", _LINKS),
    "term": ("{}()", _TERMS),
    "addition": ("{}() on a response", "mi rate subset index dec thres cat vint vreal bhaz"),
}
# The same model, or the nearest, in words that we have.
_INSTEAD = {
    "mixture": "Write the model out, with mixture().",
    "nb": "Write negbinomial.",
    "negbin": "Write negbinomial, whose shape is estimated.",
    "betar": "Write beta.",
    "scat": "Write student.",
    "ocat": "Write cumulative.",
    "multinom": "Write categorical.",
    "gaulss": "Write gaussian, with a second formula for sigma.",
    "gammals": "Write gamma, with a second formula for shape.",
    "rate": "Under a log link, offset(log(exposure)) gives the same mean.",
    "subset": "Leave the other rows out of the table.",
    "Surv": "For times that may be censored, write time | cens(1 - event).",
    "mvbind": "Write the model out, with a likelihood for each response.",
    "gr": "For a plain grouping, write (1 | group).",
}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _is_slip(typed: str, word: str) -> bool:
    """A change at a word's end gives another word, as lgamma, loglog and log1m are."""
    if typed in (word, word + word[-1]) or (len(word) > 3 and sorted(typed) == sorted(word)):
        return True
    has_ends = len(word) > 4 and (typed[0], typed[-1]) == (word[0], word[-1])
    is_near = abs(len(typed) - len(word)) < 2
    return has_ends and is_near and difflib.SequenceMatcher(None, typed, word).ratio() > 0.8


def hint(name: str, known: Iterable[str]) -> str:
    """Return a sentence with the name that this is a slip for, or else with all the choices."""
    # Of names that differ only in case, the first stands for all.
    folded = {x.casefold(): x for x in reversed([*known])}
    choices, typed = [*folded.values()][::-1], _words(name)
    same = [x for x in choices if "".join(_words(x)) == "".join(typed)]
    slips = same or [
        x for x in choices if len(_words(x)) == len(typed) and all(map(_is_slip, typed, _words(x)))
    ]
    if len(slips) == 1:
        return f" Did you mean {slips[0]!r}?"
    return f" The choices are {listed(choices, 50)}." if choices else ""


def refusal(name: str, kind: str) -> str | None:
    """Return why something that other packages have cannot be used, if this is such a thing."""
    phrase, names = _KINDS[kind]
    if name not in names.split():
        return None
    return f"{phrase.format(name)} cannot be written here. {_INSTEAD.get(name, _BY_HAND)}"
