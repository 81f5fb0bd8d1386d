"""The names of the functions and distributions in PyMC."""

from harness.backends.python_printing import array_operations

FUNCTIONS = {
    "exp": "pt.exp",
    "log": "pt.log",
    "log1p": "pt.log1p",
    "sqrt": "pt.sqrt",
    "abs": "pt.abs",
    "arctan": "pt.arctan",
    "tanh": "pt.tanh",
    "log_add_exp": "pt.logaddexp",
    "sin": "pt.sin",
    "cos": "pt.cos",
    "arcsinh": "pt.arcsinh",
    "expm1": "pt.expm1",
    "maximum": "pt.maximum",
    "minimum": "pt.minimum",
    "erf": "pt.erf",
    "where": "pt.switch",
    "logistic": "pt.sigmoid",
    "normal_cdf": "ndtr",
    "log_normal_cdf": "log_ndtr",
    "softplus": "pt.softplus",
    "log1m_exp": "pt.log1mexp",
    "lgamma": "pt.gammaln",
    "positive": "is_positive",
}

DISTRIBUTIONS = {
    "normal": "Normal(mu={loc}, sigma={scale})",
    "half_normal": "HalfNormal(sigma={scale})",
    "student_t": "StudentT(nu={df}, mu={loc}, sigma={scale})",
    "half_student_t": "HalfStudentT(nu={df}, sigma={scale})",
    "cauchy": "Cauchy(alpha={loc}, beta={scale})",
    "half_cauchy": "HalfCauchy(beta={scale})",
    "laplace": "Laplace(mu={loc}, b={scale})",
    "lognormal": "LogNormal(mu={loc}, sigma={scale})",
    "exponential": "Exponential(lam={rate})",
    "gamma": "Gamma(alpha={shape}, beta={rate})",
    "weibull": "Weibull(alpha={shape}, beta={scale})",
    "inverse_gamma": "InverseGamma(alpha={shape}, beta={scale})",
    "beta": "Beta(alpha={a}, beta={b})",
    "uniform": "Uniform(lower={low}, upper={high})",
    "flat": "Flat()",
    "half_flat": "HalfFlat()",
    "dirichlet": "Dirichlet(a={concentration})",
    "lkj_cholesky": "LKJCorr(n={size}, eta={eta})",
    "multivariate_normal_cholesky": "MvNormal(mu={loc}, chol={root})",
    "bernoulli": "Bernoulli(p={p})",
    "binomial": "Binomial(n={n}, p={p})",
    "poisson": "Poisson(mu={mean})",
    "negative_binomial": "NegativeBinomial(mu={mean}, alpha={dispersion})",
    "bernoulli_logit": "Bernoulli(logit_p={eta})",
    "binomial_logit": "Binomial(n={n}, logit_p={eta})",
    "poisson_log": "Poisson(mu=pt.exp({eta}))",
    # These take the share's complement, which would round where the share has a predictor.
    "zero_inflated_poisson": "ZeroInflatedPoisson(psi=1.0 - ({zi}), mu={mean})",
    "zero_inflated_poisson_log": "ZeroInflatedPoisson(psi=1.0 - ({zi}), mu=pt.exp({eta}))",
    "hurdle_gamma": "HurdleGamma(psi=1.0 - ({hu}), alpha={shape}, beta={rate})",
    "hurdle_gamma_mean_log": (
        "HurdleGamma(psi=1.0 - ({hu}), alpha={shape}, beta=({shape}) / pt.exp({mean}))"
    ),
    "hurdle_lognormal": "HurdleLogNormal(psi=1.0 - ({hu}), mu={loc}, sigma={scale})",
}

OPERATIONS = array_operations(
    "pt",
    positions='pt.arange(1, {columns} + 1, dtype="float64")',
    log_sum_exp="pt.logsumexp({0}, axis=-1)",
    below_diagonal="pt.zeros(({rows}, {rows}))[np.tril_indices({rows}, -1)].set({0})",
    solve="pt.linalg.solve_triangular({0}, {1}.T, lower=True).T",
)
