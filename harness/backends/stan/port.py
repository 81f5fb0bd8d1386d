"""The runner of a Stan program written by hand."""

from dataclasses import replace

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.protocol import Plan
from harness.backends.stan import cmdstan
from harness.backends.stan.runner import DIGITS, StanRunner, named_values


class StanPort(StanRunner):
    def parameters(self) -> list[str]:
        return list(self._declared["parameters"])

    def files(self) -> list[str]:
        return list(self._declared["included_files"])

    def nearby(self, plan: Plan) -> Values | None:
        """CmdStan cannot constrain a given point, so a chain takes very short steps instead."""
        end = self._ends[0]
        assert end is not None
        count = nearby.count(sum(end[name].size for name in self.parameters() if name in end))
        if not count:
            return None
        creeping = replace(plan, draws=count, thin=1, max_depth=1)
        arguments = self._arguments(creeping, 0, nearby.STEP)
        output = self._folder / "nearby.csv"
        return named_values(cmdstan.run(self._executable, arguments, self._data, output, DIGITS))


RUNNER = StanPort
