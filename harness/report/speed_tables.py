"""The tables of what each contender's draws cost."""

import statistics

from harness import backends
from harness.errors import listed
from harness.formats.result import ContenderEntry
from harness.records.run import RunRecord
from harness.report.tables import TextTable, number, whole


def speed_of(item: ContenderEntry) -> float | None:
    return (
        float(statistics.median(item["repeat_speeds"]))
        if item.get("repeat_speeds")
        else item["speed"]
    )


def is_discredited(run: RunRecord, name: str) -> bool:
    return run.verdict == "disagree" and run.result["odd_one_out"] in (None, name)


def speed_text(run: RunRecord, name: str) -> str:
    item = run.result["backends"][name]
    if is_discredited(run, name):
        return "none: it disagrees"
    text = whole(speed) if (speed := speed_of(item)) and speed >= 10 else number(speed)
    if repeats := item.get("repeat_speeds"):
        return f"{text} ({whole(min(repeats))} to {whole(max(repeats))})"
    return f"at most {text}" if item["status"] == "unconverged" and speed else text


def gradient_time(item: ContenderEntry) -> str:
    return number(1e6 * item["seconds"]["sample"] / max(item["evaluations"], 1))


def _winner(run: RunRecord) -> str:
    timed = {
        name: item["repeat_speeds"]
        for name, item in run.result["backends"].items()
        if item.get("repeat_speeds")
    }
    if len(timed) < 2 or run.verdict != "agree":
        return "Each is timed once: add repeats=5 for the spread." * (
            len(run.converged) > 1 and not timed
        )
    best = max(timed, key=lambda name: statistics.median(timed[name]))
    rivals = [name for name in timed if name != best and max(timed[name]) >= min(timed[best])]
    return (
        f"No winner: the spreads of {listed([best, *rivals])} overlap."
        if rivals
        else f"{best} is the fastest."
    )


def speeds(run: RunRecord) -> TextTable:
    items = {
        name: item for name, item in run.result["backends"].items() if item["speed"] is not None
    }
    rows = [
        [
            name,
            f"{item['seconds']['compile']:.1f}",
            f"{item['seconds']['prepare']:.2f}",
            f"{item['seconds']['sample']:.2f}",
            whole(item["min_ess"]),
            speed_text(run, name),
            f"{item['sampler']}: {item['algorithm']}",
        ]
        for name, item in items.items()
    ]
    notes = ["ESS/s is the worst parameter's ESS over prepare + sample.", _winner(run)]
    notes += ["Other jobs shared the cores, so these times run high."] * bool(
        run.result.get("shared_cores")
    )
    columns = ["", "compile s", "prepare s", "sample s", "min ESS", "ESS/s", "sampler"]
    return TextTable("Speed", columns, rows, " ".join(filter(None, notes)), (0, 6))


def _traits(item: ContenderEntry) -> tuple[bool, str]:
    """Return whether a backend compiles, and what it counts. Not every stored run records them."""
    if "counts" in item:
        return item["compiles"], item["counts"]
    backend = backends.get(item["backend"])
    return backend.compile_cost > 0, backend.counts


def costs(run: RunRecord) -> TextTable:
    items = {name: x for name, x in run.result["backends"].items() if x["speed"] is not None}
    rows = [
        [
            name,
            "compiled"
            if item["compiled"]
            else "from the cache"
            if _traits(item)[0]
            else "none needed",
            number(item["evaluations"] / ((item["chains"] or 1) * (item["draws"] or 1))),
            gradient_time(item),
            whole(item["peak_megabytes"]),
        ]
        for name, item in items.items()
    ]
    columns = ["", "program", "gradients a draw", "µs a gradient", "peak MB"]
    units = {name: _traits(item)[1] for name, item in items.items()}
    note = "".join(f"{n} counts {x}, not gradients. " for n, x in units.items() if x != "gradients")
    note += (
        "The time includes warm-up and overhead. Memory is that of the backend's worker process."
    )
    return TextTable("Cost", columns, rows, note, (0, 1))
