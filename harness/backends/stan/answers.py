"""The terms in which both engines answer."""

from harness.backends.protocol import Plan, metric_of
from harness.errors import BackendError

# Stan's names for the statistics of a draw.
COLUMNS = {
    "diverging": "divergent__",
    "n_steps": "n_leapfrog__",
    "tree_depth": "treedepth__",
    "energy": "energy__",
    "lp": "lp__",
    "step_size": "stepsize__",
    "acceptance_rate": "accept_stat__",
}


class Refusal(BackendError):
    """stanli cannot run a program as CmdStan would. The message says why."""


def label(engine: str, plan: Plan) -> dict[str, str]:
    return {"engine": engine.lower(), "algorithm": f"{engine} NUTS, {metric_of(plan)}"}
