"""Names that are safe in every language."""

import keyword
import re

from harness.model.routines import ROUTINES

# One list for all backends, so that a quantity has the same name in all the programs.
_KEYWORDS = """
    for in while repeat until if then else true false target struct typedef export auto extern
    var static int real complex vector row_vector matrix complex_vector complex_row_vector
    complex_matrix array tuple simplex unit_vector sum_to_zero_vector sum_to_zero_matrix ordered
    positive_ordered cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix
    row_stochastic_matrix column_stochastic_matrix functions model data parameters quantities
    transformed generated lower upper offset multiplier jacobian print reject fatal_error profile
    return break continue void get_lp chain draw np jnp jax numpyro dist constraints pm pt special
    range sum dict coords point values log_prob constrain dimension lp log_Phi log_ndtr ndtr
    select_where softplus log1m_exp is_positive
"""
RESERVED = frozenset([*_KEYWORDS.split(), *keyword.kwlist, *ROUTINES])


def safe(wish: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", wish).strip("_")[:80]
    name = name if name[:1].isalpha() else f"x{name}"
    is_special = re.search(r"_(lp|lu?p[dm]f|l?c?cdf|rng|jacobian|logp)$", name)
    return f"{name}_" if name in RESERVED or is_special else name
