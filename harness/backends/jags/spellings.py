"""The functions and distributions of BUGS. It has precisions where the others have scales."""

FUNCTIONS = {
    "exp": "exp",
    "log": "log",
    "sqrt": "sqrt",
    "abs": "abs",
    "power": "pow",
    "arctan": "arctan",
    "tanh": "tanh",
    "sin": "sin",
    "cos": "cos",
    "maximum": "max",
    "minimum": "min",
    "logistic": "ilogit",
    "normal_cdf": "phi",
    "lgamma": "loggam",
}

_NEGATIVE_BINOMIAL = "dnegbin({dispersion} / ({dispersion} + MEAN), {dispersion})"

# A half distribution is the whole one, which the printer truncates at 0.
DISTRIBUTIONS = {
    "normal": "dnorm({loc}, pow({scale}, -2))",
    "half_normal": "dnorm(0, pow({scale}, -2))",
    "student_t": "dt({loc}, pow({scale}, -2), {df})",
    "half_student_t": "dt(0, pow({scale}, -2), {df})",
    "cauchy": "dt({loc}, pow({scale}, -2), 1)",
    "half_cauchy": "dt(0, pow({scale}, -2), 1)",
    "laplace": "ddexp({loc}, pow({scale}, -1))",
    "lognormal": "dlnorm({loc}, pow({scale}, -2))",
    "exponential": "dexp({rate})",
    "gamma": "dgamma({shape}, {rate})",
    "weibull": "dweib({shape}, pow(pow({scale}, -1), {shape}))",
    "beta": "dbeta({a}, {b})",
    "uniform": "dunif({low}, {high})",
    "bernoulli": "dbern({p})",
    "bernoulli_logit": "dbern(ilogit({eta}))",
    "bernoulli_probit": "dbern(phi({eta}))",
    "bernoulli_cloglog": "dbern(icloglog({eta}))",
    "binomial": "dbin({p}, {n})",
    "binomial_logit": "dbin(ilogit({eta}), {n})",
    "binomial_probit": "dbin(phi({eta}), {n})",
    "binomial_cloglog": "dbin(icloglog({eta}), {n})",
    "poisson": "dpois({mean})",
    "poisson_log": "dpois(exp({eta}))",
    "negative_binomial": _NEGATIVE_BINOMIAL.replace("MEAN", "{mean}"),
    "negative_binomial_log": _NEGATIVE_BINOMIAL.replace("MEAN", "exp({eta})"),
}
HALVES = ("half_normal", "half_student_t", "half_cauchy")
# Under a normal likelihood, JAGS 4.3 ignores the lower bound of a dexp. These take a 1 first.
TRUNCATED_AS = {"exponential": "gamma"}
# BUGS has only the law of the reciprocal, which takes the same arguments.
RECIPROCALS = {"inverse_gamma": "gamma"}
# The law of the logarithm, with the same arguments. Slice steps of one width miss a long tail.
LOGARITHMS = {"lognormal": "normal"}
# The distributions that the glm module knows, and the argument that is their linear predictor.
LINEAR = {"normal": "loc", "poisson_log": "eta"} | {
    f"{family}_{link}": "eta"
    for family in ("bernoulli", "binomial")
    for link in ("logit", "probit")
}
