"""Runs a Stan program written by hand in stanli, if it means there what it does in CmdStan."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import stanli

from harness.arrays import Array, Values
from harness.backends import nearby
from harness.backends.protocol import Batch, Densities, Plan, Probe, Program
from harness.backends.stan.answers import Refusal
from harness.backends.stan.blocks import bare, blocks_of, declared_in, only
from harness.backends.stan.on_stanli import StanliRunner, build
from harness.errors import BackendError


class StanliPort(StanliRunner):
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        code = bare(program.source)
        if "#include" in code:
            raise Refusal("it includes other files, which only CmdStan can list")
        try:
            stanli.stan_to_mir(program.source)
        except RuntimeError as error:
            reason = str(error).strip().replace("'string'", f"'{program.path}'", 1)
            if re.match("(Syntax|Semantic) error", reason):
                raise BackendError(f"Stan could not compile the program. {reason}") from None
            raise Refusal(reason) from None
        self._blocks = blocks_of(code)
        if re.search(r"_rng\s*\(", self._blocks.get("transformed data", "")):
            raise Refusal("it would draw the transformed data anew in each round")
        if re.search(r"\bjacobian\s*\+=", code):
            raise Refusal("it cannot leave `jacobian +=` out of the density")
        if re.search(r"\bdims\s*\(", code):
            raise Refusal("its `dims` takes a vector for a matrix")
        super().__init__(program, plan, notify)
        self._check_shapes()
        # If stanli refuses this now, CmdStan can still take over.
        self._jacobian = self._bare_model()

    def _declared_data(self) -> list[str]:
        return declared_in(self._blocks.get("data", ""))

    def _check_shapes(self) -> None:
        """stanli only counts an input's numbers, so it would scramble a transposed matrix."""
        names = self._declared_data()
        # The 0 gives a scalar a column too.
        lines = [
            f"array[size(dims({name})) + 1] int shape_{i}_of_data"
            f" = append_array({{0}}, dims({name}));"
            for i, name in enumerate(names)
        ]
        if not lines:
            return
        source = (
            f"{only(self._blocks, 'functions', 'data')}generated quantities {{{''.join(lines)}}}"
        )
        fit = build(source, self._text)[0].sample(chains=1, warmup=0, samples=1, refresh=0)
        for i, name in enumerate(names):
            # To stanli a vector is a matrix of one column. An axis of 1 reorders nothing.
            declared = tuple(int(n) for n in fit[f"shape_{i}_of_data"][0, 1:] if n != 1)
            found = np.shape(self.program.inputs[name])
            if tuple(n for n in found if n != 1) != declared and not (0 in found and 0 in declared):
                raise BackendError(
                    f"the program declares {name} with shape {declared}, but the data has {found}."
                )

    def parameters(self) -> list[str]:
        return declared_in(self._blocks.get("parameters", ""))

    def files(self) -> list[str]:
        return []

    def _unconstrain(self, values: dict[str, Array]) -> Array:
        # A parameter of size zero has no draws, but stanli asks for it.
        return super()._unconstrain({name: np.empty(0) for name in self.parameters()} | values)

    def _batch(self, plan: Plan, reported: dict[str, int]) -> Batch:
        if lost := int(np.isnan(self._fit.draws()).all(axis=-1).sum()):
            raise BackendError(
                f"its generated quantities failed at {lost:,} draws, and stanli then loses the"
                " parameters too. Mend that block, or set backend.stan.engine=cmdstan."
            )
        return super()._batch(plan, reported)

    def log_density(self, probe: Probe) -> Densities | None:
        return self._at_values(probe, self.parameters())

    def nearby(self, plan: Plan) -> Values | None:
        """stanli cannot constrain a given point, so a chain takes very short steps instead."""
        count = nearby.count(len(self._model.constrained_names))
        if not count:
            return None
        fit, _ = self._go_on(replace(plan, chains=1, draws=count, thin=1, max_depth=1), nearby.STEP)
        return {name: fit.draws(name)[0] for name in fit.variables}
