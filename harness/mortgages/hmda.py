"""Counts approvals in the CFPB's loan-level HMDA files. Only the command line imports this."""

from __future__ import annotations

import contextlib
import csv
import glob
import gzip
import zipfile
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from harness.errors import InputError
from harness.folders.output import Output
from harness.folders.writing import to_csv
from harness.spec.schema import choice
from harness.system.cores import available_cores

RACES = {"native": 1, "asian": 2, "black": 3, "pacific": 4, "white": 5}
# The actions that count as approved, and as denied.
DEFINITIONS = {"usual": ({1, 2}, {3}), "study": ({2, 6}, {3, 7})}
_FIPS_FROM_1 = (
    "AL AK - AZ AR CA - CO CT DE DC FL GA - HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV "
    "NH NJ NM NY NC ND OH OK OR PA - RI SC SD TN TX UT VT VA - WA WV WI WY"
)
STATES = {code: name for code, name in enumerate(_FIPS_FROM_1.split(), 1) if name != "-"}
FIFTY = set(STATES.values()) - {"DC"}
STATES |= {60: "AS", 64: "FM", 66: "GU", 68: "MH", 69: "MP", 70: "PW", 72: "PR", 78: "VI"}
_FIPS = {name: code for code, name in STATES.items()}
# Each field's possible headers, in lower case and with - as _.
_FIELDS = {
    "action": [["action_taken"], ["action_type"]],
    "race": [["applicant_race_1"]],
    "state": [["state_code"], ["state_abbr"]],
    "county": [["county_code"]],
    "lender": [["lei"], ["agency_code", "respondent_id"]],
}
_BLOCK = 8 << 20


def _streams(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield path.name, stream  # type: ignore[misc]
        return
    with zipfile.ZipFile(path) as archive:
        members = [
            m
            for m in archive.namelist()
            if m.lower().endswith((".csv", ".txt", ".psv")) and not m.startswith("__MACOSX")
        ]
        if not members:
            raise InputError(f"{path} holds no .csv, .txt or .psv file.")
        for member in members:
            with archive.open(member) as stream:
                yield f"{path.name}/{member}", stream


def _tally(name: str, stream: IO[bytes], fields: list[str]) -> Counter[tuple[tuple[str, ...], ...]]:
    """Count the rows with each combination of the fields' raw values."""
    line = stream.readline().decode("utf-8-sig", "replace")
    separator = max(",|;\t", key=line.count)
    header = [
        cell.strip().lower().replace("-", "_")
        for cell in next(csv.reader([line.strip()], delimiter=separator), [])
    ]
    columns = []
    for field in fields:
        if not (
            found := next((option for option in _FIELDS[field] if set(option) <= set(header)), None)
        ):
            wanted = " or ".join(" with ".join(option) for option in _FIELDS[field])
            raise InputError(
                f"{name} is not a loan-level HMDA file: its first line has no {wanted}."
            )
        columns.append([str(header.index(column)) for column in found])
    keys = [key for group in columns for key in group]
    read = arrow_csv.ReadOptions(use_threads=False, column_names=list(map(str, range(len(header)))))
    blank = lambda row: "error" if row.text.strip(f"{separator} \r") else "skip"  # noqa: E731
    parse = arrow_csv.ParseOptions(delimiter=separator, invalid_row_handler=blank)
    convert = arrow_csv.ConvertOptions(
        include_columns=keys, column_types=dict.fromkeys(keys, pa.binary())
    )

    def grouped(table: pa.Table, how: tuple[Any, str]) -> pa.Table:
        return (
            table.group_by(keys, use_threads=False).aggregate([how]).rename_columns([*keys, "rows"])
        )

    def count(block: bytes) -> pa.Table:
        return grouped(
            arrow_csv.read_csv(pa.BufferReader(block), read, parse, convert), ([], "count_all")
        )

    totals: list[pa.Table] = []
    pending: deque[Future[pa.Table]] = deque()
    with ThreadPoolExecutor(threads := min(available_cores(), 8)) as pool:
        while (block := stream.read(_BLOCK) + stream.readline()) or pending:
            if block.strip():
                pending.append(pool.submit(count, block))
            if pending and (not block or len(pending) > threads):
                totals.append(pending.popleft().result())
            if len(totals) > 32:
                totals = [grouped(pa.concat_tables(totals), ("rows", "sum"))]
    tally: Counter[tuple[tuple[str, ...], ...]] = Counter()
    for row in grouped(pa.concat_tables(totals), ("rows", "sum")).to_pylist() if totals else ():
        tally[
            tuple(
                tuple(row[key].decode("utf-8", "replace").strip(' "') for key in group)
                for group in columns
            )
        ] += row["rows"]
    return tally


def _code(text: str) -> int | None:
    """Read a code, which a re-saved file may write as 3.0."""
    digits = text.removesuffix(".0")
    return int(digits) if digits.isascii() and digits.isdigit() else None


def _group(by: str, state: str | None, values: tuple[str, ...]) -> str | None:
    if by == "state":
        return state
    if by == "lender":
        # A spreadsheet drops the zeros that pad an id to ten characters.
        return (
            None
            if values[-1].upper() in ("", "NA")
            else (
                values[0]
                if len(values) == 1
                else f"{_code(values[0])}-{values[1].removesuffix('.0').zfill(10)}"
            )
        )
    county = _code(values[0])
    if county and county < 1000:
        county = county + 1000 * _FIPS[state] if state else None
    return f"{county:05d}" if county else None


def count(
    pattern: str, by: str, races: list[str], definition: str
) -> tuple[pd.DataFrame, Counter[str]]:
    """Return the counts table, and the number of rows left out for each reason."""
    pattern = str(Path(pattern).expanduser())
    paths = [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern))  # noqa: PTH207
    if not paths:
        raise InputError(f"hmda.files: nothing matches {pattern!r}.")
    approved, denied = DEFINITIONS[definition]
    cells: Counter[tuple[str, int, bool]] = Counter()
    left_out: Counter[str] = Counter()
    for path in paths:
        try:
            with contextlib.closing(_streams(Path(path))) as streams:  # type: ignore[type-var]
                tallies = [
                    _tally(name, stream, list(dict.fromkeys(["action", "race", "state", by])))
                    for name, stream in streams
                ]
        except (OSError, EOFError, zipfile.BadZipFile, pa.ArrowInvalid) as error:
            raise InputError(f"{path} cannot be read: {str(error)[:300]}") from error
        for values, rows in sum(tallies, Counter()).items():
            (action,), (race,), (place,) = values[:3]
            state = place.upper() if place.upper() in _FIPS else STATES.get(_code(place) or 0)
            # Since 2018, 21 to 27 are kinds of Asian, and 41 to 44 of Pacific Islander.
            broad = code // 10 if (code := _code(race) or 0) > 20 else code
            if _code(action) not in approved | denied:
                left_out["the action is neither an approval nor a denial"] += rows
            elif broad not in (RACES[races[0]], RACES[races[1]]):
                left_out["the first-listed race is another, or not given"] += rows
            elif definition == "study" and state not in FIFTY:
                left_out["it is outside the 50 states"] += rows
            elif not (group := _group(by, state, values[-1])):
                left_out[f"the {by} is not given"] += rows
            else:
                cells[group, int(broad == RACES[races[1]]), _code(action) in approved] += rows
    keys = sorted({key[:2] for key in cells})
    table = [(*key, cells[*key, True], cells[*key, True] + cells[*key, False]) for key in keys]
    return pd.DataFrame(table, columns=[by, races[1], "r", "n"]), left_out


def write_counts(config: Mapping[str, Any], path: Path) -> str:
    """Write the counts that a config asks for, and return an account of them."""
    if config["files"] is None:
        raise InputError("task=count_hmda needs hmda.files=FILE, or a glob in quotes.")
    given = config["races"] if isinstance(config["races"], list) else [config["races"]]
    by_code = {code: name for name, code in RACES.items()}
    races = [choice(by_code.get(race, str(race).lower()), RACES, "hmda.races") for race in given]
    if len(races) != 2 or races[0] == races[1]:
        raise InputError(
            "hmda.races: expected two different races, as in 'hmda.races=[black,white]'."
        )
    by = choice(config["by"], ("state", "county", "lender"), "hmda.by")
    with Output(path.parent) as output:
        output.check({path.name: None})
    table, left_out = count(
        str(config["files"]),
        by,
        races,
        choice(config["definition"], DEFINITIONS, "hmda.definition"),
    )
    reasons = [f"Left out {rows:,} rows: {reason}." for reason, rows in left_out.most_common()]
    if table.empty:
        raise InputError("\n".join(["No application is left to count.", *reasons]))
    with Output(path.parent) as output:
        output.commit({"counts": {path.name: to_csv(table)}})
    return "\n".join(
        [
            f"Counted {table['n'].sum():,} applications, by {by}.",
            *reasons,
            f"Wrote {path}",
        ]
    )
