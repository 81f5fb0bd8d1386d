"""Rewrites the logarithms and complements of inverse links, which would round in their tails."""

from collections.abc import Callable

from harness.model.expressions import Call, Expr, Number, call, transform

# The inverse links, as `exact` knows them.
INVERSES: dict[str, Callable[[Expr], Expr]] = {
    "log": lambda eta: call("exp", eta),
    "logit": lambda eta: call("logistic", eta),
    "probit": lambda eta: call("normal_cdf", eta),
    "cloglog": lambda eta: call("exp", call("log1m_exp", -call("exp", eta))),
}


def _minus(x: Expr) -> Expr:
    return x.arguments[0] if isinstance(x, Call) and x.function == "negate" else -x


def _complement(p: Expr) -> Expr | None:
    match p:
        case Call(function="logistic" | "normal_cdf", arguments=(eta,)):
            return call(p.function, _minus(eta))
        case Call(function="exp", arguments=(Call(function="log1m_exp", arguments=(rest,)),)):
            return call("exp", rest)
    return None


def _log(x: Expr) -> Expr | None:
    """Return the logarithm, if it has a form that is finite wherever the predictors are."""
    match x:
        case Call(function="exp", arguments=(eta,)):
            return eta
        case Call(function="logistic", arguments=(eta,)):
            return -call("softplus", _minus(eta))
        case Call(function="normal_cdf", arguments=(eta,)):
            return call("log_normal_cdf", eta)
        case Call(function="add" | "multiply" | "divide", arguments=(a, b)):
            if (first := _log(a)) and (second := _log(b)):
                joining = {"add": "log_add_exp", "multiply": "add", "divide": "subtract"}
                return call(joining[x.function], first, second)
    return None


def _rewritten(node: Expr) -> Expr:
    match node:
        case Call(function="subtract", arguments=(Number(value=1), p)):
            return _complement(p) or node
        case Call(function="log1p", arguments=(Call(function="negate", arguments=(p,)),)):
            return ((q := _complement(p)) and _log(q)) or node
        case Call(function="xlogy", arguments=(count, x)) if logarithm := _log(x):
            return count * logarithm
        case Call(function="log", arguments=(x,)) if logarithm := _log(x):
            return logarithm
        case Call(function="log", arguments=(Call(function="multiply", arguments=(a, b)),)):
            if _log(a) or _log(b):
                return (_log(a) or call("log", a)) + (_log(b) or call("log", b))
        case Call(function="divide", arguments=(a, Call(function="exp", arguments=(eta,)))):
            inverse = call("exp", _minus(eta))
            return inverse if a == Number((), 1) else a * inverse
    return node


def exact(expr: Expr) -> Expr:
    """Return the same function, as in log(logistic(eta)) = -softplus(-eta)."""
    return transform(expr, _rewritten)
