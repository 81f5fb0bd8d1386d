"""Samples a PyMC model, with nutpie or with PyMC's own NUTS."""

import ctypes
import dataclasses
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from pymc.model.transform.conditioning import remove_value_transforms

from harness.arrays import Array
from harness.backends.protocol import Batch, Densities, Plan, Probe, Program, given, nuts_batch
from harness.backends.pymc.whitening import Whitened
from harness.cache import built, digest, machine
from harness.errors import BackendError
from harness.optimize.gaussian import Gaussian

STOCK_WARMUP = {"nutpie": 400, "pymc": 1000}
_KEPT = 8
_compiled: dict[str, "Compiled"] = {}


class Compiled:
    """A program's model and machine code, which serve for any inputs of the same shapes."""

    def __init__(self, program: Program, plan: Plan, sampler: str) -> None:
        entry = program.entry(program.module(), "model")
        self.original = entry if isinstance(entry, pm.Model) else entry(**program.arguments(entry))
        if not isinstance(self.original, pm.Model):
            raise BackendError(f"{entry.__name__}() must return the pm.Model that it builds.")
        self.model, self.whitened = self.original, None
        if plan.gaussian and plan.starts:
            sizes = [values[0].size for values in plan.starts.values.values()]
            self.whitened = Whitened(self.original, sizes, plan.gaussian)
            self.model = self.whitened.model
        self.code = nutpie.compile_pymc_model(self.model) if sampler == "nutpie" else None
        self.function = None if self.code else self.model.logp_dlogp_function(ravel_inputs=True)

    def with_inputs(self, program: Program, gaussian: Gaussian | None) -> Any:
        if program.path:
            return self.code
        if self.whitened and gaussian:
            values, variables = self.whitened.values(program.inputs, gaussian), self.whitened.inputs
        else:
            variables = {x.name: x for x in self.original.data_vars}
            values = {name: program.inputs[name] for name in variables}
        if self.code:
            used = {variable.name for variable in self.code.shared_var_keys}
            # nutpie's copy shares its table of pointers with the original, so give it its own.
            code = dataclasses.replace(self.code, user_data=self.code.user_data.copy())
            return code.with_data(**{name: x for name, x in values.items() if name in used})
        for name, value in values.items():
            variables[name].set_value(np.asarray(value, variables[name].dtype))
        return None


class PyMCRunner:
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self._plan = program, plan
        self._sampler = program.options.get("sampler", "nutpie")
        self.versions = {name: version(name) for name in ("pymc", "pytensor", "nutpie", "numba")}
        if program.path:
            self._compiled, self.compiled = Compiled(program, plan, self._sampler), True
            return
        layout = plan.gaussian and plan.gaussian.blocks.shape
        key = digest(program.source, program.shapes, layout, self._sampler, self.versions, machine())

        def compile_once(folder: Any = None) -> None:
            _compiled[key] = _compiled.pop(key, None) or Compiled(program, plan, self._sampler)
            if folder:
                (folder / "source").write_text(program.source)

        # PyTensor keeps the machine code. This entry records that it has it, and takes the lock.
        _, self.compiled = built("pymc", key, "source", compile_once)
        compile_once()
        self._compiled = _compiled[key]
        for old in list(_compiled)[:-_KEPT]:
            del _compiled[old]

    def log_density(self, probe: Probe) -> Densities | None:
        compiled = self._compiled
        if self.program.path:
            model = remove_value_transforms(compiled.original)
            shapes = {name: tuple(x) for name, x in model.eval_rv_shapes().items()}
            if (own := probe.only({name: math.prod(x) for name, x in shapes.items()})) is None:
                return None
            density = model.compile_logp(jacobian=False)
            points = [{k: np.reshape(x, shapes[k]) for k, x in point.items()} for point in own.each()]
            return Densities(np.array([density(point) for point in points]), over=tuple(shapes))
        assert probe.points is not None
        code = compiled.with_inputs(self.program, self._plan.gaussian and self._plan.gaussian.standard())
        if code:
            results = [_call_machine_code(code, point) for point in probe.points]
        else:
            assert compiled.function is not None
            compiled.function.set_extra_values({})
            results = [tuple(map(np.array, compiled.function(point))) for point in probe.points]
        return Densities(*(np.array(part) for part in zip(*results, strict=True)))

    def sample(self, plan: Plan) -> Batch:
        self._positions: list[Any] = [None] * plan.chains
        if plan.gaussian and plan.starts and plan.starts.points is not None:
            self._positions = list(plan.gaussian.whiten(plan.starts.points))
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        # Neither sampler can pick up its own adaptation, so each round warms up from the last draw.
        warmup = STOCK_WARMUP[self._sampler] if plan.warmup is None else plan.warmup
        code = self._compiled.with_inputs(self.program, plan.gaussian)
        if code:
            with ThreadPoolExecutor(plan.cores) as pool:
                chains = list(pool.map(lambda c: self._nutpie(code, plan, warmup, c), range(plan.chains)))
        else:
            chains = self._own_nuts(plan, warmup)
        thin = plan.thin or 1
        chains = [{name: x[thin - 1 :: thin] for name, x in chain.items()} for chain in chains]
        for chain in chains if plan.gaussian else ():
            chain["point__"] = plan.gaussian.colour(chain["point__"])  # type: ignore[union-attr]
        kind = "Laplace-whitened" if plan.gaussian else "adapted diagonal metric"
        name = "nutpie" if code else "PyMC"
        return nuts_batch(chains, {"algorithm": f"{name} NUTS, {kind}", "warmup": warmup, "thin": thin})

    def _nutpie(self, code: Any, plan: Plan, warmup: int, chain: int) -> dict[str, Array]:
        if (start := self._positions[chain]) is not None:
            code = dataclasses.replace(code, initial_point_func=lambda _: start)
        draws = plan.draws * (plan.thin or 1)
        trace = nutpie.sample(
            code,
            draws=draws,
            tune=max(warmup, 1),
            chains=1,
            cores=1,
            seed=plan.chain_seed(chain),
            progress_bar=False,
            return_raw_trace=True,
            **given(target_accept=plan.target_accept, maxdepth=plan.max_depth),
        )
        (table,), (stats,) = trace.get_arrow_trace()
        values = {name: _column(table, name, draws).reshape(draws, *shape) for name, shape in code.shapes.items()}
        free = [values[variable.name][-1].ravel() for variable in self._compiled.model.value_vars]
        self._positions[chain] = np.concatenate(free)
        kept = {name: x for name, x in values.items() if name not in code.reparameterized_names}
        return kept | {"diverging__": _column(stats, "diverging", draws)[:, 0], "steps__": _column(stats, "n_steps", draws)[:, 0]}

    def _own_nuts(self, plan: Plan, warmup: int) -> list[dict[str, Array]]:
        model = self._compiled.model
        starts = [{"point__": x} if isinstance(x, np.ndarray) else x for x in self._positions]
        trace = pm.sample(
            plan.draws * (plan.thin or 1),
            tune=warmup,
            chains=plan.chains,
            cores=plan.cores,
            random_seed=[plan.chain_seed(chain) for chain in range(plan.chains)],
            initvals=starts if starts[0] else None,
            init="adapt_diag" if starts[0] else "auto",
            model=model,
            nuts_sampler="pymc",
            nuts=given(target_accept=plan.target_accept, max_treedepth=plan.max_depth),
            progressbar=False,
            compute_convergence_checks=False,
        )
        values = {name: x.to_numpy() for name, x in trace.posterior.data_vars.items()}
        self._positions = [{x.name: values[x.name][c, -1] for x in model.free_RVs} for c in range(plan.chains)]
        stats = trace.sample_stats
        values |= {"diverging__": stats["diverging"].to_numpy(), "steps__": stats["n_steps"].to_numpy()}
        return [{name: x[chain] for name, x in values.items()} for chain in range(plan.chains)]


def _column(table: Any, name: str, last: int) -> Array:
    import pyarrow

    column = pyarrow.array(table.column(name))[-last:]
    flat = column.flatten() if hasattr(column, "flatten") else column
    return np.asarray(flat.to_numpy(zero_copy_only=False)).reshape(last, -1)


def _call_machine_code(code: Any, point: Array) -> tuple[float, Array]:
    """Call the very function that nutpie samples with."""
    arrays = [np.array(point), np.full(len(point), np.nan), np.full(1, np.nan)]
    pointers = [array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in arrays]
    code.compiled_logp_func.ctypes(len(point), *pointers, code.user_data.ctypes.data)
    return float(arrays[2][0]), arrays[1]


RUNNER = PyMCRunner
