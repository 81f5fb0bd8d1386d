"""Builds the expressions that mix elements. Each acts along its operand's last dimension."""

from harness.model.dimensions import Dims, plus_one
from harness.model.expressions import Expr, Op, call, spread


def positions(dim: str) -> Expr:
    """Return 1, 2, 3, ... along a dimension."""
    return Op((dim,), "positions", ())


def as_columns(vector: Expr, dim: str) -> Expr:
    """Return the matrix that has this vector in each of its columns, which run along `dim`."""
    if not vector.dims:
        return vector
    return Op((*vector.dims, dim), "as_columns", (vector,))


def transposed(matrix: Expr) -> Expr:
    if isinstance(matrix, Op) and matrix.operation == "transpose":
        return matrix.arguments[0]
    return Op(matrix.dims[::-1], "transpose", (matrix,))


def renamed(expr: Expr, dims: Dims) -> Expr:
    """Return the same elements, along other dimensions of the same sizes."""
    expr = unnamed(expr)
    return expr if expr.dims == dims else Op(dims, "rename", (expr,))


def unnamed(expr: Expr) -> Expr:
    return expr.arguments[0] if isinstance(expr, Op) and expr.operation == "rename" else expr


def summed(expr: Expr) -> Expr:
    return Op(expr.dims[:-1], "sum", (expr,))


def log_sum_exp(expr: Expr) -> Expr:
    return Op(expr.dims[:-1], "log_sum_exp", (expr,))


def log_softmax(expr: Expr) -> Expr:
    return expr - as_columns(log_sum_exp(expr), expr.dims[-1])


def cumulative(expr: Expr) -> Expr:
    return Op(expr.dims, "cumulative_sum", (expr,))


def after_zero(expr: Expr, dim: str | None = None) -> Expr:
    """Put a 0 before the first element. `dim` names the longer dimension."""
    return Op((*expr.dims[:-1], dim or plus_one(expr.dims[-1])), "after_zero", (expr,))


def before_zero(vector: Expr) -> Expr:
    """Put a 0 after the last element."""
    return Op((plus_one(vector.dims[0]),), "before_zero", (vector,))


def stacked(parts: list[Expr], dim: str) -> Expr:
    """Make scalars the elements of a vector, or vectors the columns of a matrix."""
    dims = max((part.dims for part in parts), key=len)
    return Op((*dims, dim), "stack", tuple(spread(part, dims) for part in parts))


def inner(a: Expr, b: Expr) -> Expr:
    """Contract the last dimensions: a dot product, a matrix times a vector, or `a @ b.T`."""
    if a.dims[-1] != b.dims[-1]:
        raise ValueError(f"Expressions along {a.dims} and {b.dims} cannot be contracted.")
    a, b = (b, a) if len(a.dims) > len(b.dims) else (a, b)
    return Op(a.dims[:-1] + b.dims[:-1], "inner", (a, b))


def diagonal(matrix: Expr) -> Expr:
    return Op(matrix.dims[:1], "diagonal", (matrix,))


def _rows_past_columns(dim: str) -> Expr:
    return as_columns(positions(dim), dim) - positions(dim)


def identity(dim: str) -> Expr:
    return 1 - call("positive", call("abs", _rows_past_columns(dim)))


def is_below_diagonal(dim: str) -> Expr:
    return call("positive", _rows_past_columns(dim))


def below_diagonal(vector: Expr, dim: str) -> Expr:
    """Return the square matrix that has these elements below its diagonal, row by row."""
    return Op((dim, dim), "below_diagonal", (vector,))


def cholesky(matrix: Expr) -> Expr:
    """Return the lower triangular root, which is NaN unless the matrix is positive definite."""
    return Op(matrix.dims, "cholesky", (matrix,))


def solved(lower: Expr, expr: Expr) -> Expr:
    """Multiply a vector, or each row of a matrix, by a lower triangular matrix's inverse."""
    return Op(expr.dims, "solve", (lower, expr))
