"""Seeded likelihoods with division, powers and zeros in the data, each also written in SciPy.

Floating-point arithmetic gives such an expression's limit, as 1 / (1 + k / 0) is 0. It is the chain
rule that fails there, so the expected gradient comes from finite differences.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

ROWS, LEVELS = 14, 3
PRIORS = {
    "a": ("normal(0, 1)", stats.norm.logpdf),
    "b": ("normal(0, 1)", stats.norm.logpdf),
    "k": ("lognormal(0, 1)", lambda x: stats.lognorm.logpdf(x, 1)),
    "h": ("gamma(2, 2)", lambda x: stats.gamma.logpdf(x, 2, scale=0.5)),
    "q": ("beta(2, 2)", lambda x: stats.beta.logpdf(x, 2, 2)),
    "u": ("normal(0, 1, by=g)", stats.norm.logpdf),
    "w": ("lognormal(0, 1, by=g)", lambda x: stats.lognorm.logpdf(x, 1)),
}
# For a real (R), a non-negative (P) and a probability (U): the leaves, and the larger forms.
# fmt: off
GRAMMAR = {
    "R": (
        ["a", "b", "x", "u[g]", "b * x", "a * dose"],
        ["R + R", "R - P", "R * R", "R * P", "R / P", "R / (k + P)", "-R", "R ** 2", "R ** 3",
         "log(P)", "log1p(P)", "P", "R * U", "a + b * log(P)", "R / (1 + exp(R))"],
    ),
    "P": (
        ["k", "h", "dose", "pop", "w[g]", "k * pop", "dose / k", "w[g] * level", "(w * level)[g]"],
        ["P + P", "P * P", "P / P", "P / (k + P)", "P ** h", "P ** b", "P ** P", "P ** 0.5",
         "P ** 1", "P ** 1.5", "P ** -1", "sqrt(P)", "exp(R)", "R ** 2", "abs(R)", "log1p(P)",
         "P * U", "exp(a + log(P))", "log(1 + exp(R))"],
    ),
    "U": (
        ["q", "q * flag", "q ** dose", "1 - q * flag"],
        ["logistic(R)", "normal_cdf(R)", "1 - exp(-exp(R))", "1 - exp(-P)", "exp(-P)", "U * U",
         "1 - U", "1 / (1 + P)", "U ** P", "sqrt(U)", "q + (1 - q) * U", "1 / (1 + exp(R))",
         "dose ** h / (k ** h + dose ** h)", "k * dose / (k * dose + h * pop + (dose == 0))"],
    ),
}
# Each likelihood, with SciPy's log density and a way to draw. Both take the arguments in order.
LAWS = [
    ("normal", ["R", "k"], stats.norm),
    ("normal", ["R", "0.5 + P"], stats.norm),
    ("student_t", ["4", "R", "h"], stats.t),
    ("poisson", ["P"], stats.poisson),
    ("negative_binomial", ["P", "k"], lambda mean, k: stats.nbinom(k, k / (k + mean))),
    ("bernoulli", ["U"], stats.bernoulli),
    ("binomial", ["n", "U"], stats.binom),
]
# fmt: on
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "log1p", "sqrt", "abs")},
    "logistic": special.expit,
    "normal_cdf": special.ndtr,
}


def _expanded(form, depth, rng):
    def grown(kind):
        leaves, forms = GRAMMAR[kind]
        is_leaf = depth == 0 or rng.random() < 0.15
        return f"({_expanded(str(rng.choice(leaves if is_leaf else forms)), depth - 1, rng)})"

    return "".join(grown(letter) if letter in GRAMMAR else letter for letter in form)


def _table(rng):
    def with_zeros(values):
        return rng.permutation(np.resize([0, *values], ROWS))

    g = np.arange(ROWS) % LEVELS
    columns = {"dose": [0.5, 1, 3], "pop": [0.7, 1, 2, 2.5], "x": [-1.2, 0.4, 1], "n": [1, 4, 9]}
    frame = {name: with_zeros(values) for name, values in columns.items()}
    return pd.DataFrame(frame | {"flag": with_zeros([1, 1]), "g": g, "level": g / 2})


def constrained(free):
    """Map the unconstrained values of some parameters to theirs, with the log Jacobian."""
    values, jacobian = dict(free), 0.0
    for name, x in free.items():
        if name == "q":
            values[name] = special.expit(x)
            jacobian += np.log(special.expit(x) * special.expit(-x)).sum(axis=-1)
        elif name in "khw":
            values[name] = np.exp(x)
            jacobian += x.sum(axis=-1)
    return values, jacobian


class RandomExpression:
    """`config` and `frame` describe a model. The response was drawn at the free values `truth`."""

    def __init__(self, seed, response="y"):
        rng = np.random.default_rng([seed, 3])
        self.name, forms, self.law = LAWS[seed % len(LAWS)]
        self.frame = _table(np.random.default_rng(seed // 100))
        self.truth = draw_free(np.random.default_rng(seed // 100))
        while True:
            self.arguments = [_expanded(form, rng.integers(1, 4), rng) for form in forms]
            if self._is_defined(constrained(self.truth)[0]):
                break
        self.y = self.law(*self._values(constrained(self.truth)[0])).rvs(ROWS, random_state=rng)
        self.frame[response] = self.y
        self.text = f"{self.name}({', '.join(self.arguments)})"
        self.config = {
            "parameters": {name: text for name, (text, _) in PRIORS.items()},
            "likelihood": {response: self.text},
        }

    def _values(self, values):
        scope = FUNCTIONS | values | {name: x.to_numpy() for name, x in self.frame.items()}
        scope["by_level"] = np.arange(LEVELS) / 2
        texts = [
            text.replace("(w * level)[g]", "(w * by_level)[g]")
            .replace("[g]", "[..., g]")
            .replace("log(1 + ", "log1p(")
            for text in self.arguments
        ]
        with np.errstate(all="ignore"):
            return [eval(text, scope) + np.zeros(ROWS, dtype=int) for text in texts]

    def _is_defined(self, values):
        batched = self._values({name: x[None] for name, x in values.items()})
        main = batched[1 if self.name in ("student_t", "binomial") else 0]
        return main.ndim > 1 and all(np.all(np.abs(x) < 200) for x in batched)

    def is_precise(self, values):
        """Whether no row is merely rounded to impossible. Those that hold a zero may truly be."""
        terms, regular = (
            self._terms(values),
            (self.frame[["dose", "pop", "x", "level"]] != 0).all(axis=1),
        )
        is_extreme = np.isnan(terms) | (np.isinf(terms) & regular.to_numpy())
        limit = -15 if self.name in ("bernoulli", "binomial") else -1e6
        return ~(is_extreme | (np.isfinite(terms) & (terms < limit))).any(axis=-1)

    def log_likelihood(self, values):
        return self._terms(values).sum(axis=-1)

    def _terms(self, values):
        with np.errstate(all="ignore"):
            law = self.law(*self._values(values))
            terms = law.logpmf(self.y) if hasattr(law.dist, "pmf") else law.logpdf(self.y)
            if self.name == "negative_binomial":
                # SciPy takes k / (k + mean), which rounds a tiny mean away.
                mean, k = self._values(values)
                ways = stats.nbinom.logpmf(self.y, k, 0.5) + (k + self.y) * np.log(2)
                terms = ways + special.xlogy(self.y, mean) - (k + self.y) * np.log(k + mean)
                terms += k * np.log(k)
        empty = (self.frame["n"] == 0).to_numpy() & (self.name == "binomial")
        return np.where(empty, 0, terms)


def draw_free(rng):
    return {name: rng.uniform(-0.9, 0.9, LEVELS if name in "uw" else 1) for name in PRIORS}


class Expected(NamedTuple):
    log_density: np.ndarray
    gradient: np.ndarray
    # How far the differences at two step sizes are apart, which bounds their error.
    error: np.ndarray
    # False where a value is so extreme that SciPy rounds, overflows or underflows it.
    is_precise: np.ndarray


def expected(specs, slices, points):
    """Return the log posterior of several likelihoods at once, -inf where it is not defined."""

    def at(points):
        values, total = constrained({name: points[..., where] for name, where in slices.items()})
        total += sum(PRIORS[name][1](x).sum(axis=-1) for name, x in values.items())
        total += sum(spec.log_likelihood(values) for spec in specs)
        return np.where(np.isfinite(total), total, -np.inf)

    def slope(size):
        steps = size * np.eye(points.shape[-1])
        return (at(points[:, None] + steps) - at(points[:, None] - steps)) / (2 * size)

    with np.errstate(all="ignore"):
        coarse, fine = slope(2e-5), slope(1e-5)
        values = constrained({name: points[..., where] for name, where in slices.items()})[0]
        is_precise = np.all([spec.is_precise(values) for spec in specs], axis=0)
        return Expected(at(points), (4 * fine - coarse) / 3, np.abs(fine - coarse), is_precise)
