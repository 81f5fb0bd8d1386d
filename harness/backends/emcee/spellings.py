"""The names of the functions in NumPy and SciPy."""

FUNCTIONS = {
    "exp": "np.exp",
    "log": "np.log",
    "log1p": "np.log1p",
    "sqrt": "np.sqrt",
    "abs": "np.abs",
    "arctan": "np.arctan",
    "logistic": "special.expit",
    "normal_cdf": "special.ndtr",
    "log_normal_cdf": "special.log_ndtr",
    "softplus": "softplus",
    "log1m_exp": "log1m_exp",
    "lgamma": "special.gammaln",
    "positive": "is_positive",
    "xlogy": "special.xlogy",
}
