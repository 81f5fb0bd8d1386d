"""The names of the functions and distributions in Stan."""

FUNCTIONS = {
    "exp": "exp",
    "log": "log",
    "log1p": "log1p",
    "sqrt": "sqrt",
    "abs": "abs",
    "arctan": "atan",
    "tanh": "tanh",
    "log_add_exp": "log_sum_exp",
    "sin": "sin",
    "cos": "cos",
    "arcsinh": "asinh",
    "expm1": "expm1",
    "erf": "erf",
    "maximum": "fmax",
    "minimum": "fmin",
    "where": "select_where",
    "logistic": "inv_logit",
    "normal_cdf": "Phi",
    "log_normal_cdf": "log_Phi",
    "softplus": "log1p_exp",
    "log1m_exp": "log1m_exp",
    "lgamma": "lgamma",
    "positive": "is_positive",
}

DISTRIBUTIONS = {
    "normal": "normal({loc}, {scale})",
    "half_normal": "normal(0, {scale})",
    "student_t": "student_t({df}, {loc}, {scale})",
    "half_student_t": "student_t({df}, 0, {scale})",
    "cauchy": "cauchy({loc}, {scale})",
    "half_cauchy": "cauchy(0, {scale})",
    "laplace": "double_exponential({loc}, {scale})",
    "lognormal": "lognormal({loc}, {scale})",
    "exponential": "exponential({rate})",
    "gamma": "gamma({shape}, {rate})",
    "weibull": "weibull({shape}, {scale})",
    "inverse_gamma": "inv_gamma({shape}, {scale})",
    "beta": "beta({a}, {b})",
    "uniform": "uniform({low}, {high})",
    "dirichlet": "dirichlet({concentration})",
    "lkj_cholesky": "lkj_corr_cholesky({eta})",
    "multivariate_normal_cholesky": "multi_normal_cholesky({loc}, {root})",
    "bernoulli": "bernoulli({p})",
    "binomial": "binomial({n}, {p})",
    "beta_binomial": "beta_binomial({n}, {a}, {b})",
    "poisson": "poisson({mean})",
    "negative_binomial": "neg_binomial_2({mean}, {dispersion})",
    "bernoulli_logit": "bernoulli_logit({eta})",
    "binomial_logit": "binomial_logit({n}, {eta})",
    "cumulative_logit": "ordered_logistic({eta}, {thresholds})",
    "categorical_logit": "categorical_logit({eta})",
    "poisson_log": "poisson_log({eta})",
    "negative_binomial_log": "neg_binomial_2_log({eta}, {dispersion})",
}

TYPES: dict[str | None, str] = {
    "ordered": "ordered",
    "positive_ordered": "positive_ordered",
    "simplex": "simplex",
    "correlation": "cholesky_factor_corr",
}

OPERATIONS = {
    "positions": "cumulative_sum(rep_vector(1, {columns}))",
    "fill 1": "rep_vector({0}, {columns})",
    "fill 2": "rep_matrix({0}, {rows}, {columns})",
    "as_rows": "rep_matrix({0}', {rows})",
    "as_columns": "rep_matrix({0}, {columns})",
    "transpose": "{0}'",
    "reshape": "to_matrix({0}, {columns}, {rows})'",
    "stack": "[{all}]'",
    "after_zero 1": "append_row(0, {0})",
    "after_zero 2": "append_col(rep_vector(0, {rows}), {0})",
    "before_zero": "append_row({0}, 0)",
    "sum 1": "sum({0})",
    "sum 2": "{0} * rep_vector(1, {inner})",
    "cumulative_sum 1": "cumulative_sum({0})",
    "cumulative_sum 2": "cumulative_rows({0})",
    "log_sum_exp 1": "log_sum_exp({0})",
    "log_sum_exp 2": "log_sum_exp_rows({0})",
    "diagonal": "diagonal({0})",
    "below_diagonal": "below_diagonal({0}, {rows})",
    "inner 11": "dot_product({0}, {1})",
    "inner 12": "{1} * {0}",
    "inner 22": "{0} * {1}'",
    "cholesky": "cholesky_decompose({0})",
    "solve 21": "mdivide_left_tri_low({0}, {1})",
    "solve 22": "mdivide_left_tri_low({0}, {1}')'",
}

MATRIX_HELPERS = {
    "cumulative_rows": """\
matrix cumulative_rows(matrix x) {
  matrix[rows(x), cols(x)] y = x;
  for (j in 2:cols(x)) {
    y[:, j] = y[:, j - 1] + x[:, j];
  }
  return y;
}""",
    "log_sum_exp_rows": """\
vector log_sum_exp_rows(matrix x) {
  vector[rows(x)] y = x[:, 1];
  for (j in 2:cols(x)) {
    y = log_sum_exp(y, x[:, j]);
  }
  return y;
}""",
    "below_diagonal": """\
matrix below_diagonal(vector x, int n) {
  matrix[n, n] y = rep_matrix(0, n, n);
  for (i in 2:n) {
    for (j in 1:(i - 1)) {
      y[i, j] = x[((i - 1) * (i - 2)) %/% 2 + j];
    }
  }
  return y;
}""",
}
