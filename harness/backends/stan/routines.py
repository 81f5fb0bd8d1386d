"""The functions that a Stan program defines for itself."""

from dataclasses import replace
from functools import partial

from harness.backends.printing import ATOM, Printer
from harness.backends.stan import spellings
from harness.model.expressions import Call, Expr, Ref, transform
from harness.model.routines import COUNT, FIRST, RESULT, STEP, Routine

HELPERS = spellings.MATRIX_HELPERS | {
    "log_Phi": """\
// The log of the normal CDF. Past 26 erfc underflows, and a continued fraction takes over.
vector log_Phi(vector x) {
  vector[rows(x)] u = x * (-1 / sqrt2());
  vector[rows(x)] past = 0.5 * (u - 26 + abs(u - 26));
  vector[rows(x)] rise = past .* (past + 52);
  // erfc(26 + past) / 2 is erfc(26) * exp(-rise) * above / below.
  vector[rows(x)] above = (past + 26) .* (rise + 678.5) * (459004.75 / 35282);
  vector[rows(x)] below = rise .* (rise + 1355) + 459004.75;
  return log(erfc(u - past) .* above ./ below) - rise;
}""",
    "is_positive": """\
vector is_positive(vector x) {
  return ceil(fmin(fmax(x, 0), 1));
}""",
    "select_where": """\
// x where on is 1, and other where it is 0. No NaN passes in those rows, forwards or in a gradient.
vector select_where(vector on, vector x, vector other) {
  vector[rows(x)] most = on * 1e308 + (1 - on) .* other;
  vector[rows(x)] y = fmin(fmax(x, (1 - 2 * on) * positive_infinity()), most);
  return y + 0 * y;  // fmax made a NaN infinite.
}""",
}


def _with_named_argument(printer: Printer, lines: list[str], node: Expr) -> Expr:
    """In a loop, stanli 0.24 loses the gradient of a helper whose argument is an expression."""
    if not (isinstance(node, Call) and printer.functions.get(node.function) in printer.helpers):
        return node
    name = f"x{len(lines)}"
    printer.names[key := f" {name}"] = name
    lines.append(f"  vector[n] {name} = {printer.expr(node.arguments[0])};")
    return replace(node, arguments=(Ref(node.dims, key),))


def definition(printer: Printer, name: str, routine: Routine) -> str:
    arguments = [printer.names[x] for x in routine.arguments]
    lines = [f"int n = rows({arguments[0]});"]
    for step, expr in routine.steps.items():
        if step != routine.integral:
            head = "return" if step == RESULT else f"vector[n] {printer.names[step]} ="
            lines.append(f"{head} {printer.expr(expr)};")
            continue
        named: list[str] = []
        expr = transform(expr, partial(_with_named_argument, printer, named))
        lines += [
            "vector[n] area = rep_vector(0, n);",
            f"for (k in 0:{COUNT - 1}) {{",
            f"  real s = {FIRST} + {STEP} * k;",
            "  real t = exp(s - exp(-s));",
            *named,
            f"  area += {STEP} * t * (1 + exp(-s)) * {printer.expr(expr, ATOM)};",
            "}",
        ]
    head = f"// {routine.summary}\nvector {name}(vector {', vector '.join(arguments)}) {{"
    return "\n".join([head, *(f"  {line}" for line in lines), "}"])
