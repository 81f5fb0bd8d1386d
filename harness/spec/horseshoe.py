"""The regularised horseshoe of Piironen and Vehtari (2017), with brms's arguments and names."""

from __future__ import annotations

import math
from dataclasses import replace

from harness.model.distributions import WRITABLE
from harness.model.expressions import Expr, number
from harness.model.law import Law
from harness.spec import laws
from harness.spec.naming import Naming
from harness.spec.syntax import Node, bind

_DEFAULTS = {"df": 1.0, "scale_global": 1.0, "df_global": 1.0, "scale_slab": 2.0, "df_slab": 4.0}


def _settings(naming: Naming, prior: Node, rows: int) -> tuple[dict[str, float], bool]:
    builder, numbers = naming.builder, dict(_DEFAULTS)
    given = bind(prior, [], [*_DEFAULTS, "par_ratio", "autoscale"], [])
    for key, node in given.items():
        value = builder.columns.numbers(node) if builder.is_data(node) else None
        is_flag = key == "autoscale"
        if (
            value is None
            or value.ndim
            or not (value in (0, 1) if is_flag else 0 < value < math.inf)
        ):
            kind = "TRUE or FALSE" if is_flag else "a number above 0"
            raise node.error(f"the {key} of horseshoe must be {kind}.")
        numbers[key] = float(value)
    if "par_ratio" in given:
        if "scale_global" in given:
            raise given["par_ratio"].error("par_ratio sets scale_global, so give only one of them.")
        numbers["scale_global"] = numbers["par_ratio"] / math.sqrt(rows)
    return numbers, bool(numbers.get("autoscale", True))


def law_of(naming: Naming, prior: Node, dim: str, rows: int) -> Law:
    """Add the scales of the coefficients along `dim`, and return the law of those, given them."""
    builder, suffix = naming.builder, f"_{naming.prefix}".removesuffix("_")
    numbers, autoscale = _settings(naming, prior, rows)
    shown = {key: f"{value:.6g}" for key, value in numbers.items()}

    def given(key: str) -> Expr:
        return builder.inputs.scalar(f"hs_{key}{suffix}", numbers[key], is_literal=True)

    def add(kind: str, family: str, *arguments: Expr, text: str, power: float) -> Expr:
        name = naming.name(f"hs_{kind}{suffix}")
        if stated := naming.stated.get(name):
            raise stated.error(f"the arguments of horseshoe() set the prior of {name}.")
        law, own = Law(WRITABLE[family], arguments), dim if kind == "local" else None
        ref = laws.add_parameter(builder, builder.inputs.claim(name), law, prior, own)
        naming.report(name, ref, f"{family}({text})")
        # Far out, the slab or the local scales take over, so the data leave each tail as it is.
        builder.outputs[name] = replace(builder.outputs[name], has_variance=power > 2)
        return ref

    scale, text = given("scale_global"), f"{shown['df_global']}, {shown['scale_global']}"
    if autoscale and naming.noise and not naming.prefix:
        scale, text = scale * builder.meaning(naming.noise, prior), f"{text} * {naming.noise}"
    half, df = "half_student_t", numbers["df_slab"] / 2
    overall = add("global", half, given("df_global"), scale, text=text, power=numbers["df_global"])
    shape = given("df_slab") / 2
    slab = add("slab", "inverse_gamma", shape, shape, text=f"{df:.6g}, {df:.6g}", power=df)
    local = add(
        "local", half, given("df"), number(1), text=f"{shown['df']}, 1", power=numbers["df"]
    )
    sds = ((overall * local) ** -2 + (given("scale_slab") ** 2 * slab) ** -1) ** -0.5
    return Law(WRITABLE["normal"], (number(0), builder.add_definition(f"sdb{suffix}", sds)))
