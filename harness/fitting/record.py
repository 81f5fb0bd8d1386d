"""Turns a finished job into the Run that is stored."""

from __future__ import annotations

from dataclasses import asdict

import pandas as pd
import yaml

from harness import analysis
from harness.agreement.equivalence import Comparison, Gap, shared_keys
from harness.agreement.posterior import Posterior
from harness.agreement.verdict import Verdict
from harness.errors import explain, listed
from harness.fitting.contender import Contender, Live
from harness.fitting.generated import Generated
from harness.fitting.preparation import Preparation
from harness.formats.findings import Findings
from harness.formats.result import ComparisonEntry, ContenderEntry, GapEntry, Result, SpecEntry
from harness.records.run import FORMAT, SUMMARY_COLUMNS
from harness.spec import design_file
from harness.spec.build import Problem
from harness.store.run import Run


def _summary(name: str, posterior: Posterior) -> pd.DataFrame:
    d = posterior.diagnostics
    columns = [name, posterior.labels, d.mean, d.sd, d.mcse_mean, *d.interval.T, *d.hdi.T]
    columns += [d.ess_bulk, d.ess_tail, d.rhat]
    return pd.DataFrame(dict(zip(SUMMARY_COLUMNS, columns, strict=True)))


def _program_path(contender: Live) -> str:
    if isinstance(contender, Generated):
        return f"programs/{contender.printer.filename}"
    return f"programs/by_hand_{contender.name}{contender.backend.suffixes[0]}"


def _plain_path(contender: Contender) -> str | None:
    if not (isinstance(contender, Generated) and contender.plain_source):
        return None
    if contender.plain_source == contender.program.source:
        return _program_path(contender)
    return f"programs/plain/{contender.printer.filename}"


def _dependence_path(contender: Contender) -> str:
    suffix = "" if isinstance(contender, Generated) else f"_{contender.name}"
    return f"model/dependence{suffix}.npz"


def files_of(job: Preparation) -> dict[str, bytes]:
    files = {_dependence_path(c): c.dependence.to_bytes() for c in job.contenders if c.dependence}
    for contender in job.live:
        path, program = _program_path(contender), contender.program
        files[path] = program.source.encode()
        if program.whitened and contender.plan.gaussian:
            files[path.replace(".", "_whitened.")] = program.whitened.encode()
        if isinstance(contender, Generated) and (source := contender.plain_source):
            files[str(_plain_path(contender))] = source.encode()
    if job.problem:
        config = {
            key: x for key, x in job.problem.spec.config.items() if key not in ("sheet", "data")
        }
        if len(table := job.problem.columns.table):
            files["used_columns.parquet"] = table.used().to_parquet()
            config |= {
                "data": "used_columns.parquet",
                "note": " ".join(filter(None, [table.source.note, config.get("note")])),
            }
        files[design_file.PATH] = design_file.dumps(job.problem.design)
        files["model/spec.yaml"] = yaml.safe_dump(
            config, sort_keys=False, allow_unicode=True
        ).encode()
    return files


def _analyse(job: Preparation) -> tuple[Findings, list[str]]:
    """Return the findings, and what went wrong."""
    sound = [
        c.posterior
        for c in job.contenders
        if isinstance(c, Generated) and c.posterior and c.standing.status == "ok"
    ]
    if not (sound and job.problem and job.requests and job.tuning):
        return {}, []
    cheap = job.tuning.rewrite.original
    try:
        return analysis.analyse(job.problem, job.requests, cheap, sound[0], job.settings), []
    except Exception as error:  # The draws took far longer, and must not go down with it.
        return {}, [f"The analyses failed, though the draws are kept: {explain(error)}"]


def _gap(gap: Gap) -> GapEntry:
    return {
        "first": gap.first,
        "second": gap.second,
        "quantity": gap.quantity,
        "statistic": gap.statistic,
        "difference": gap.difference,
        "error": gap.error,
        "margin": gap.margin,
        "state": gap.state,
    }


def _unmatched(posteriors: dict[str, Posterior]) -> dict[str, list[str]]:
    shared = set(shared_keys(posteriors))
    own = {
        name: [
            v.label for v, rows in posterior.rows.items() if shared.isdisjoint(posterior.keys[rows])
        ]
        for name, posterior in posteriors.items()
    }
    return {name: names for name, names in own.items() if names and len(posteriors) > 1}


def _comparison(
    job: Preparation, comparison: Comparison, unmatched: dict[str, list[str]]
) -> ComparisonEntry:
    return {
        "compared": [
            c.name for c in job.contenders if comparison.statistics and c.standing.status == "ok"
        ],
        "statistics": comparison.statistics,
        "gaps": [_gap(gap) for gap in comparison.gaps[:40]],
        "heavy_tailed": comparison.heavy_tailed,
        "not_finite": comparison.not_finite,
        "correlated_parameters": [comparison.correlated, comparison.eligible],
        "unmatched": unmatched,
        "free": [
            {"contender": name, "against": other, "parameters": list(names)}
            for (name, other), names in job.coverage.free.items()
        ],
        "waived": list(job.coverage.waived),
    }


def _spec(problem: Problem) -> SpecEntry:
    written = [f"{key} ~ {node.text}" for key, node in problem.spec.likelihood.items()]
    return {
        "prior": dict(problem.spec.prior),
        "link": problem.link,
        "likelihood": written or list(problem.formula_lines),
        "quantities": [
            {
                "name": o.name,
                "label": o.label,
                "sampled": o.sampled,
                "dim": o.dim,
                "definition": o.description,
            }
            for o in problem.model.outputs
        ],
    }


def _contender(contender: Contender) -> ContenderEntry:
    return contender.record() | {
        "program": _program_path(contender) if isinstance(contender, Live) else None,
        "plain_program": _plain_path(contender),
        "dependence": _dependence_path(contender) if contender.dependence else None,
    }


def record(job: Preparation, comparison: Comparison, verdict: Verdict) -> Run:
    posteriors = {c.name: c.posterior for c in job.contenders if c.posterior}
    problem, files, unmatched = job.problem, files_of(job), _unmatched(posteriors)
    fingerprint, formulas = job.fingerprint(), problem and "; ".join(problem.spec.formula_texts)
    findings, errors = _analyse(job)
    verdict = verdict.after(errors)
    result: Result = {
        "format": FORMAT,
        "model": str(job.config.get("name", "model")),
        "title": str(job.config.get("title") or formulas or job.config.get("name", "model")),
        "verdict": verdict.word,
        "exit_status": verdict.exit_status,
        "odd_one_out": verdict.odd_one_out,
        "explanation": verdict.explanation
        + [
            f"Only {name} has {listed(names, 12)}: not compared."
            for name, names in unmatched.items()
        ],
        "errors": errors,
        "sat_out": job.sat_out,
        "backends": {c.name: _contender(c) for c in job.contenders},
        "comparison": _comparison(job, comparison, unmatched),
        "data": problem.data_record if problem else None,
        "notes": list(problem.notes) if problem else [],
        "spec": _spec(problem) if problem else None,
        "settings": asdict(job.settings),
        "fingerprint": fingerprint,
        "versions": job.versions(),
    }
    tables = [_summary(name, posterior) for name, posterior in posteriors.items()]
    summary = (
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=SUMMARY_COLUMNS)
    )
    return Run(result, summary, findings, files, posteriors)
