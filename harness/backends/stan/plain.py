"""Prints the Stan program for people to read, with its generated quantities."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from harness.backends.plain import Plain, driver
from harness.backends.stan.printer import HEADER, StanPrinter, braced
from harness.model import algebra
from harness.model.expressions import Expr, Ref
from harness.model.tree import Definition, Factor, Likelihood

# A half law's spelling is the whole law, which has another constant and other draws.
_HALVES = ("half_normal", "half_student_t", "half_cauchy")
_BELOW = "inv_logit({thresholds} - ({eta}))"
_GENERATORS = {
    "binomial_logit": "binomial({n}, inv_logit({eta}))",
    # stanli 0.24 lacks ordered_logistic_rng, and would then report only the parameters.
    "cumulative_logit": f"categorical(append_row({_BELOW}, 1) - append_row(0, {_BELOW}))",
}


class PlainStan(Plain, StanPrinter):
    is_python = False
    driver = driver("""\
from cmdstanpy import CmdStanModel

fit = CmdStanModel(stan_file=HERE / "model.stan").sample(
    HERE / "stan_data.json", chains=4, adapt_delta=0.9, seed=0, sig_figs=17, show_progress=False
)
draws = {name: x.reshape(4, len(x) // 4, -1) for name, x in fit.stan_variables().items()}
quantities = read("stan_quantities.json")
diagnostics = f"Divergences: {fit.method_variables()['divergent__'].sum():.0f}\"""")

    @cached_property
    def _scored(self) -> list[Likelihood]:
        """The likelihoods that get `log_lik`: an export's, if they have a term for each row."""
        model, found = self.written, []
        for item in model.likelihoods if self.is_export else ():
            if item.term_dims and item.response.name in model.inputs:
                restated = replace(item, law=item.law.restated())
                found.append(next(filter(self._is_native, (item, restated)), item))
        return found

    def _is_native(self, item: Likelihood) -> bool:
        return self.is_spelled(item) and item.law.distribution.name not in _HALVES

    def _rows(self, item: Likelihood) -> Expr:
        """Return each row's log likelihood, with any normaliser."""
        term, name = item.density, item.response.name
        term = algebra.summed(term) if len(term.dims) > 1 else term
        for x in (f.expr for f in self._normalisers(name)):
            rows = self.written.size(term.dim)
            term += algebra.summed(x) if len(x.dims) > 1 else x if x.dims else x / rows
        return term

    def _normalisers(self, owner: str) -> list[Factor]:
        return [f for f in self.written.factors if f.owner == owner and f.role != "guard"]

    def _is_looped(self, item: Likelihood) -> bool:
        return self._is_native(item) and not self._normalisers(item.response.name)

    @cached_property
    def _pointwise_exprs(self) -> list[Expr]:
        return [
            expr
            for item in self._scored
            for expr in (item.exprs if self._is_looped(item) else [self._rows(item)])
        ]

    def kept(self) -> list[Expr]:
        return [*super().kept(), *self._pointwise_exprs]

    @cached_property
    def _switch(self) -> str:
        return self.claim("do_pointwise")

    def switches(self, is_on: bool) -> dict[str, int]:
        return {self._switch: int(is_on)} if self._scored else {}

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | self.switches(True)

    def _loop(self, item: Likelihood, log_lik: str, replicate: str) -> list[str]:
        law, n, y, lines, own = item.law, self._row, self.argument(item.response), [], {}
        template = self.distributions[law.distribution.name]
        for key, x in law.named.items():
            if f"{{{key}}}" not in template:
                continue
            own[key] = self.argument(x)
            if x.dims and not isinstance(x, Ref):
                name = self.claim(f"{y}_{key}")
                lines.append(f"{self._type(x.dims)} {name} = {own[key]};")
                own[key] = name
            if len(x.dims) > law.distribution.signature[key].rank:
                own[key] += f"[{n}]" + "'" * (len(x.dims) > 1)
        suffix = "lpmf" if law.distribution.support.whole else "lpdf"
        density = template.format(**own).replace("(", f"_{suffix}({y}[{n}] | ", 1)
        draw = _GENERATORS.get(law.distribution.name, template).format(**own)
        body = [
            f"{log_lik}[{n}] = {density};",
            f"{replicate}[{n}] = {draw.replace('(', '_rng(', 1)};",
        ]
        return [*lines, braced(f"for ({n} in 1:{self._shape(item.term_dims)})", body)]

    def _pointwise(self, known: set[str]) -> list[str]:
        declared = []
        body = list(map(self._definition, self.needed(self._pointwise_exprs, known)))
        for item in self._scored:
            y, size = self.argument(item.response), self._shape(item.term_dims[:1])
            log_lik = self.claim("log_lik" if len(self._scored) == 1 else f"log_lik_{y}")
            declared.append(f"vector[{self._switch} * {size}] {log_lik};")
            if not self._is_looped(item):
                body.append(f"{log_lik} = {self.expr(self._rows(item))};")
                continue
            kind = "int" if item.law.distribution.support.whole else "real"
            replicate = self.claim(f"{y}_rep")
            declared.append(f"array[{self._switch} * {size}] {kind} {replicate};")
            body += self._loop(item, log_lik, replicate)
        return [*declared, braced(f"if ({self._switch})", body)] if declared else []

    def _reporting(self, names: set[str], known: set[str]) -> list[str]:
        """Define what a block reports. The steps on the way stay in braces, out of the draws."""
        steps = self.needed((Ref((), name) for name in names), known)
        if all(step.name in names for step in steps):
            return list(map(self._definition, steps))

        def line(step: Definition) -> str:
            if step.name not in names:
                return self._definition(step)
            return f"{self.names[step.name]} = {self.expr(step.expr)};"

        shown = [x for x in steps if x.name in names]
        declared = [f"{self._type(x.expr.dims)} {self.names[x.name]};" for x in shown]
        return [*declared, braced("", list(map(line, steps)))]

    def _write(self) -> str:
        switches = [f"int<lower=0, upper=1> {name};" for name in self.switches(True)]
        early = self.reported & {step.name for step in self.density_steps()}
        later = {
            "parameters": list(map(self._declaration, self.model.parameters)),
            "transformed parameters": self._reporting(early, set()),
            "model": self._statements(self.density_steps(early)),
            "generated quantities": [
                *self._reporting(self.reported - early, early),
                *self._pointwise(self.reported),
            ],
        }
        blocks = {
            "functions": self.helper_sources(),
            "data": [*self._data(), *switches],
            "transformed data": self._transformed_data,
            **later,
        }
        return "\n".join([HEADER, *(braced(*item) for item in blocks.items() if item[1]), ""])


PRINTER = PlainStan
