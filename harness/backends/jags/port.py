"""The runner of a BUGS program written by hand."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyjags

from harness.backends.jags.runner import JagsRunner, compiled, refusal
from harness.backends.protocol import Loader, Plan, Port, Program
from harness.errors import BackendError

# BUGS must name a value for each row, such as mu[i]. Long ones would swamp the draws.
MOST_DERIVED = 500
_ASSIGNED = re.compile(r"([A-Za-z][\w.]*)\s*(?:\[[^~<=\n]*\])?\s*\)?\s*(?:<-|=(?!=))")


class JagsPort(JagsRunner):
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        super().__init__(program, plan, notify)
        self._init = program.options.get("start") or {}
        if not isinstance(self._init, dict):
            raise BackendError("the `start` of a BUGS program gives a value for each name.")
        console = pyjags.console.Console()
        try:
            console.checkModel(str(program.path))
        except pyjags.console.JagsError as error:
            raise refusal(error) from None
        # All of the table is on offer, but pyjags refuses what the program ignores or works out.
        own = set(_ASSIGNED.findall(re.sub(r"#.*|/\*[\s\S]*?\*/", "", program.source)))
        used = set(console.variableNames())
        given = {k: np.ma.masked_invalid(x) for k, x in program.inputs.items() if k in used}
        # It may work out just the missing elements of an input.
        self._data = {k: x for k, x in given.items() if k not in own or np.ma.is_masked(x)}
        model = compiled(program.source, self._data, self._init, 1)
        self._parameters = [name for name in model.parameters[0] if not name.startswith(".")]
        named, fixed = program.options.get("names") or {}, model.data
        most = max([MOST_DERIVED, *(model.parameters[0][name].size for name in self._parameters)])
        self._monitored = self._parameters + [
            name
            for name, x in model.state[0].items()
            if name in own
            and name not in self._parameters
            and not (name in fixed and np.ma.count(fixed[name]) == x.size)
            and not np.ma.is_masked(x)
            and (x.size <= most or name in named)
        ]
        if not self._parameters:
            raise BackendError("the data give a value to every node, so it has nothing to sample.")

    def _start(self, plan: Plan, chain: int) -> dict[str, Any]:
        return dict(self._init)

    def parameters(self) -> list[str]:
        return self._parameters

    def files(self) -> list[str]:
        return []

    def nearby(self, plan: Plan) -> None:
        """Its draws alone must show how its quantities depend on one another."""


RUNNER: Loader[Port] = JagsPort
