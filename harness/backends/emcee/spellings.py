"""The names of the functions in NumPy and SciPy."""

from harness.backends.python_printing import array_operations

FUNCTIONS = {
    "exp": "np.exp",
    "log": "np.log",
    "log1p": "np.log1p",
    "sqrt": "np.sqrt",
    "abs": "np.abs",
    "arctan": "np.arctan",
    "tanh": "np.tanh",
    "log_add_exp": "np.logaddexp",
    "sin": "np.sin",
    "cos": "np.cos",
    "arcsinh": "np.arcsinh",
    "expm1": "np.expm1",
    "maximum": "np.maximum",
    "minimum": "np.minimum",
    "erf": "special.erf",
    "where": "np.where",
    "logistic": "special.expit",
    "normal_cdf": "special.ndtr",
    "log_normal_cdf": "special.log_ndtr",
    "softplus": "softplus",
    "log1m_exp": "log1m_exp",
    "lgamma": "special.gammaln",
    "positive": "is_positive",
    "xlogy": "special.xlogy",
}

# A first axis runs along the walkers, and a scalar has a last axis of length 1.
OPERATIONS = array_operations("np") | {
    "fill 2": "np.expand_dims({0}, -1) + np.zeros(({rows}, {columns}))",
    "fill lazily": "np.expand_dims({0}, -1)",
    "transpose": "{0}.mT",
    "reshape": "{0}.reshape(*point.shape[:-1], {rows}, {columns})",
    "stack 1": "np.concatenate(np.broadcast_arrays(*np.atleast_1d({all})), axis=-1)",
    "stack 2": "np.stack(np.broadcast_arrays({all}), axis=-1)",
    "after_zero 1": "np.insert({0}, 0, 0.0, axis=-1)",
    "after_zero 2": "np.insert({0}, 0, 0.0, axis=-1)",
    "before_zero": "np.insert({0}, {inner}, 0.0, axis=-1)",
    "sum 1": "np.sum({0}, axis=-1, keepdims=True)",
    "log_sum_exp 1": "np.logaddexp.reduce({0}, axis=-1, keepdims=True)",
    "log_sum_exp 2": "np.logaddexp.reduce({0}, axis=-1)",
    "diagonal": "np.linalg.diagonal({0})",
    "below_diagonal": "below_diagonal({0}, {rows})",
    "inner 11": "np.vecdot({0}, {1})[..., None]",
    "inner 12": "np.matvec({1}, {0})",
    "inner 22": "{0} @ {1}.mT",
    "cholesky": "cholesky({0})",
    "solve 21": "np.linalg.solve({0}, {1}[..., None])[..., 0]",
    "solve 22": "np.linalg.solve({0}, {1}.mT).mT",
}

MATRIX_HELPERS = {
    "below_diagonal": """\
def below_diagonal(x, size):
    matrix = np.zeros((*x.shape[:-1], size, size))
    matrix[..., *np.tril_indices(size, -1)] = x
    return matrix""",
    "cholesky": """\
def cholesky(x):
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:  # One walker's matrix must not stop the others.
        return np.array([cholesky(each) for each in x]) if x.ndim > 2 else x * np.nan""",
}

# With no gradient to find, SciPy's tails are quicker until they underflow.
_BY_SCIPY = """\
below, above = special.{}, special.{}
if np.all((np.minimum(below, above) > 1e-290){}):
    return np.log(below) - np.log(above)"""
SHORTCUTS = {
    "gamma_log_odds": _BY_SCIPY.format("gammainc(shape, x)", "gammaincc(shape, x)", ""),
    "t_log_odds": _BY_SCIPY.format("stdtr(df, z)", "stdtr(df, -z)", ""),
    "beta_log_odds": _BY_SCIPY.format(
        "betainc(a, b, odds / (1 + odds))",
        "betainc(b, a, 1 / (1 + odds))",
        " & (np.abs(np.log(odds)) < 10)",
    ),
}
