"""The names of the functions and distributions in NumPyro."""

from harness.backends.python_printing import array_operations

FUNCTIONS = {
    "exp": "jnp.exp",
    "log": "jnp.log",
    "log1p": "jnp.log1p",
    "sqrt": "jnp.sqrt",
    "abs": "jnp.abs",
    "arctan": "jnp.arctan",
    "tanh": "jnp.tanh",
    "log_add_exp": "jnp.logaddexp",
    "sin": "jnp.sin",
    "cos": "jnp.cos",
    "arcsinh": "jnp.arcsinh",
    "expm1": "jnp.expm1",
    "maximum": "jnp.maximum",
    "minimum": "jnp.minimum",
    "erf": "special.erf",
    "where": "jnp.where",
    "logistic": "jax.nn.sigmoid",
    "normal_cdf": "special.ndtr",
    "log_normal_cdf": "log_ndtr",
    "softplus": "jax.nn.softplus",
    "log1m_exp": "log1m_exp",
    "lgamma": "special.gammaln",
    "positive": "is_positive",
}

DISTRIBUTIONS = {
    "normal": "Normal({loc}, {scale})",
    "half_normal": "HalfNormal({scale})",
    "student_t": "StudentT({df}, {loc}, {scale})",
    "half_student_t": "FoldedDistribution(dist.StudentT({df}, 0.0, {scale}))",
    "cauchy": "Cauchy({loc}, {scale})",
    "half_cauchy": "HalfCauchy({scale})",
    "laplace": "Laplace({loc}, {scale})",
    "lognormal": "LogNormal({loc}, {scale})",
    "exponential": "Exponential({rate})",
    "gamma": "Gamma({shape}, {rate})",
    "weibull": "Weibull({scale}, {shape})",
    "inverse_gamma": "InverseGamma({shape}, {scale})",
    "beta": "Beta({a}, {b})",
    "uniform": "Uniform({low}, {high})",
    "dirichlet": "Dirichlet({concentration})",
    "lkj_cholesky": "LKJCholesky({size}, {eta})",
    "multivariate_normal_cholesky": "MultivariateNormal({loc}, scale_tril={root})",
    "bernoulli": "Bernoulli(probs={p})",
    "binomial": "Binomial({n}, probs={p})",
    "beta_binomial": "BetaBinomial({a}, {b}, {n})",
    "poisson": "Poisson({mean})",
    "negative_binomial": "NegativeBinomial2({mean}, {dispersion})",
    "bernoulli_logit": "Bernoulli(logits={eta})",
    "binomial_logit": "Binomial({n}, logits={eta})",
    "categorical_logit": "Categorical(logits={eta})",
    "poisson_log": "Poisson(jnp.exp({eta}))",
    "negative_binomial_log": "NegativeBinomialLogits({dispersion}, {eta} - jnp.log({dispersion}))",
}
# Its hurdles over continuous laws have no 0 in their support.
_COUNTS = ("poisson", "poisson_log", "negative_binomial_log")
DISTRIBUTIONS |= {
    f"{kind}_{name}{suffix}": f"{wrapper}(dist.{DISTRIBUTIONS[name]}, {keyword}={{{share}}})"
    for kind, wrapper, share, names in (
        ("zero_inflated", "ZeroInflatedDistribution", "zi", (*_COUNTS, "binomial_logit")),
        ("hurdle", "HurdleDistribution", "hu", _COUNTS),
    )
    for name in names
    for suffix, keyword in (("", "gate"), (f"_{share}_logit", "gate_logits"))
}

OPERATIONS = array_operations(
    "jnp",
    log_sum_exp="special.logsumexp({0}, axis=-1)",
    below_diagonal="jnp.zeros(({rows}, {rows})).at[jnp.tril_indices({rows}, -1)].set({0})",
    solve="jax.scipy.linalg.solve_triangular({0}, {1}.T, lower=True).T",
)
