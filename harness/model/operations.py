"""The operations that mix elements: their values, and how a gradient passes back through them.

Here every operand is a matrix on the last two axes. A vector is one row, and a scalar one cell.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.duals import Dual

type Shape = tuple[int, int]


@dataclass(frozen=True)
class Operation:
    # From the result's shape and the operands. An axis of length 1 is then repeated to fit.
    forward: Callable[..., Dual]
    # From the gradient in the result, the result and the operands: the gradient in each operand.
    backward: Callable[..., Sequence[Dual]]
    is_linear: bool = True
    # Whether each element of the result is one of the operands' elements.
    rearranges: bool = False
    # Whether each element of a vector reaches only its own row of the result.
    keeps_apart: bool = False


def _or_nan(function: Callable[[Any], Any], matrices: Array) -> Any:
    """NumPy gives up on a whole batch for one matrix that it cannot factor."""
    try:
        return function(matrices)
    except np.linalg.LinAlgError:
        result = np.full(matrices.shape, np.nan)
        for index in np.ndindex(matrices.shape[:-2]):
            with contextlib.suppress(np.linalg.LinAlgError):
                result[index] = function(matrices[index])
        return result


def _inverse(lower: Dual) -> Dual:
    # An upper triangle needs no pivoting, so this is plain substitution.
    inverse = _or_nan(np.linalg.inv, np.tril(lower.value).mT).mT
    return lower.with_tangent(inverse, lambda t: -inverse @ np.tril(t) @ inverse)


def _lower_half(x: Array) -> Any:
    return x * (np.tri(x.shape[-1]) - np.eye(x.shape[-1]) / 2)


def _cholesky(shape: Shape, x: Dual) -> Dual:
    root = _or_nan(np.linalg.cholesky, x.value)

    def carried(tangent: Array) -> Any:
        inverse = _inverse(Dual(root)).value
        return root @ _lower_half(inverse @ tangent @ inverse.mT)

    return x.with_tangent(root, carried)


def _cholesky_backward(gradient: Dual, root: Dual, x: Dual) -> list[Dual]:
    """After Murray (2016), Differentiation of the Cholesky decomposition."""
    inverse = _inverse(root)
    whole = inverse.T @ (root.T @ gradient).linear(_lower_half) @ inverse
    return [whole.linear(lambda s: (s + s.mT) / 2)]


def _solve_backward(gradient: Dual, result: Dual, lower: Dual, x: Dual) -> list[Dual]:
    in_x = gradient @ _inverse(lower)
    return [-(in_x.T @ result).linear(np.tril), in_x]


def _log_sum_exp(shape: Shape, x: Dual) -> Dual:
    top = np.nan_to_num(x.value.max(axis=-1, keepdims=True), posinf=0, neginf=0)
    value = top + np.log(np.exp(x.value - top).sum(axis=-1, keepdims=True))
    return x.with_tangent(value, lambda t: (t * np.exp(x.value - value)).sum(-1, keepdims=True)).T


def _log_sum_exp_backward(gradient: Dual, result: Dual, x: Dual) -> list[Dual]:
    logs = x + -result.T
    shares = np.exp(logs.value)
    return [gradient.T * logs.with_tangent(shares, lambda t: t * shares)]


def _stack(shape: Shape, *parts: Dual) -> Dual:
    def joined(arrays: list[Any]) -> Array:
        return np.concatenate(np.broadcast_arrays(*arrays), axis=-2).mT

    value = joined([part.value for part in parts])
    if all(part.tangent is None for part in parts):
        return Dual(value)
    return Dual(value, joined([0.0 if part.tangent is None else part.tangent for part in parts]))


def _unstack(gradient: Dual, result: Dual, *parts: Dual) -> list[Dual]:
    def column(j: int) -> Dual:
        return gradient.linear(lambda g: g[..., None, :, j])

    return [column(j) for j in range(len(parts))]


def _after_zero(x: Array) -> Array:
    return np.concatenate([np.zeros((*x.shape[:-1], 1)), x], axis=-1)


def _below_diagonal(shape: Shape, x: Dual) -> Dual:
    def placed(elements: Array) -> Array:
        matrix = np.zeros((*elements.shape[:-2], *shape))
        matrix[..., *np.tril_indices(shape[0], -1)] = elements[..., 0, :]
        return matrix

    return x.linear(placed)


def _linear(
    forward: Callable[[Any], Any], backward: Callable[[Any], Any], **traits: bool
) -> Operation:
    return Operation(
        lambda shape, x: x.linear(forward), lambda g, y, x: [g.linear(backward)], **traits
    )


OPERATIONS: dict[str, Operation] = {
    "positions": Operation(lambda shape: Dual(np.arange(1.0, 1 + shape[1])[None]), lambda g, y: []),
    "fill": _linear(np.asarray, np.asarray, rearranges=True),
    "rename": _linear(np.asarray, np.asarray, rearranges=True),
    "as_rows": _linear(np.asarray, np.asarray, rearranges=True),
    "as_columns": _linear(
        np.matrix_transpose, np.matrix_transpose, rearranges=True, keeps_apart=True
    ),
    "transpose": _linear(np.matrix_transpose, np.matrix_transpose, rearranges=True),
    "reshape": Operation(
        lambda shape, x: x.linear(lambda a: a.reshape(*a.shape[:-2], *shape)),
        lambda g, y, x: [g.linear(lambda a: a.reshape(*a.shape[:-2], 1, -1))],
        rearranges=True,
    ),
    "stack": Operation(_stack, _unstack, rearranges=True, keeps_apart=True),
    "after_zero": _linear(_after_zero, lambda g: g[..., 1:]),
    "before_zero": _linear(lambda x: np.roll(_after_zero(x), -1, -1), lambda g: g[..., :-1]),
    "sum": _linear(lambda x: x.sum(axis=-1)[..., None, :], np.matrix_transpose),
    "cumulative_sum": _linear(
        lambda x: x.cumsum(axis=-1), lambda g: g[..., ::-1].cumsum(axis=-1)[..., ::-1]
    ),
    "log_sum_exp": Operation(_log_sum_exp, _log_sum_exp_backward, is_linear=False),
    "diagonal": _linear(
        lambda x: np.linalg.diagonal(x)[..., None, :],
        lambda g: g * np.eye(g.shape[-1]),
        rearranges=True,
    ),
    "below_diagonal": Operation(
        _below_diagonal,
        lambda g, y, x: [
            g.linear(lambda m: m[..., *np.tril_indices(m.shape[-1], -1)][..., None, :])
        ],
    ),
    "inner": Operation(
        lambda shape, a, b: a @ b.T,
        lambda g, y, a, b: [g @ b, g.T @ a],
        is_linear=False,
    ),
    "cholesky": Operation(_cholesky, _cholesky_backward, is_linear=False),
    "solve": Operation(
        lambda shape, lower, x: x @ _inverse(lower).T, _solve_backward, is_linear=False
    ),
}


def unflattened(x: Dual, shape: Shape) -> Dual:
    """Turn elements on the last axis into a matrix. One that all of them share is repeated."""
    flat = x.linear(np.atleast_1d).spread(shape[0] * shape[1])
    return flat.linear(lambda a: a.reshape(*a.shape[:-1], *shape))


def flattened(x: Dual, shape: Shape) -> Dual:
    return x.spread(*shape).linear(lambda a: a.reshape(*a.shape[:-2], shape[0] * shape[1]))
