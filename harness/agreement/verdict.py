"""Puts the three layers together, and says in plain words what they show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.agreement.convergence import Convergence
from harness.agreement.coverage import Coverage, assess
from harness.agreement.equivalence import CONFIDENCE, Comparison
from harness.agreement.parity import Parity
from harness.errors import listed

OK, FAILED, DISAGREE, INCONCLUSIVE = 0, 1, 3, 4


def worst_status(statuses: Iterable[int]) -> int:
    return min(statuses, key=[DISAGREE, FAILED, INCONCLUSIVE, OK].index, default=OK)


@dataclass(frozen=True)
class Standing:
    """How one contender did by itself."""

    error: str | None
    parity: Parity
    convergence: Convergence | None
    draws: int = 0
    is_stored: bool = False

    @property
    def status(self) -> str:
        if self.error or not self.convergence:
            return "failed"
        return "unconverged" if self.convergence.problems else "ok"


@dataclass(frozen=True)
class Verdict:
    # None when there was one contender, and so nothing to compare.
    word: str | None
    exit_status: int
    odd_one_out: str | None
    explanation: list[str]

    def after(self, errors: Sequence[str]) -> Verdict:
        """Return the verdict of a run in which something else then went wrong."""
        if not errors:
            return self
        return replace(
            self,
            word="inconclusive" if self.word == "agree" else self.word,
            exit_status=worst_status([self.exit_status, FAILED]),
            explanation=[*self.explanation, *errors],
        )


def _odd_one_out(standings: Mapping[str, Standing], comparison: Comparison) -> str | None:
    unlike = [name for name, standing in standings.items() if standing.parity.state == "failed"]
    if unlike:
        return unlike[0] if len(unlike) == 1 else None
    pairs = {(gap.first, gap.second) for gap in comparison.having("outside")}
    # Whoever is in every pair that is not shown to match. A near miss is evidence too.
    worst = comparison.having("outside")[0]
    pairs |= {
        (gap.first, gap.second)
        for gap in comparison.gaps
        if (gap.quantity, gap.statistic) == (worst.quantity, worst.statistic)
        and abs(gap.difference) > abs(worst.difference) / 2
    }
    (name, count), (_, runner_up) = Counter(n for pair in pairs for n in pair).most_common(2)
    return name if count > runner_up else None


def _what_would_settle(standings: Mapping[str, Standing], comparison: Comparison) -> str:
    gap = comparison.having("undecided")[0]
    if gap.difference != gap.difference:
        return f"{gap.quantity} has draws that are not finite in only some contenders."
    opening = f"The draws cannot tell: {gap.describe()}."
    # Most of a small gap is noise, which shrinks along with its error.
    room = gap.margin - max(abs(gap.difference) - 2 * gap.error, 0)
    if room <= 0.1 * gap.margin:
        return (
            f"{opening} That is about the margin itself: decide whether it matters, and set"
            " check.margin."
        )
    name = min(
        (gap.first, gap.second), key=lambda n: (not standings[n].is_stored, standings[n].draws)
    )
    needed = standings[name].draws * max(2, ((CONFIDENCE + 4) * gap.error / room) ** 2)
    if standings[name].is_stored:
        return f"{opening} {name} has too few draws: store it again with check.baseline=true."
    return f"{opening} check.max_draws={float(f'{needed:.2g}'):.0f} should settle it."


def decide(
    standings: Mapping[str, Standing], comparison: Comparison, coverage: Coverage | None = None
) -> Verdict:
    """With no `coverage`, it is worked out from the compared draws alone."""
    lines, statuses = [], []
    for name, standing in standings.items():
        if standing.parity.state == "failed":
            lines.append(f"{name} is a different model: {standing.parity.detail}.")
            statuses.append(DISAGREE if len(standings) > 1 else FAILED)
        if standing.status == "failed":
            lines.append(f"{name} failed: {standing.error}")
            statuses.append(FAILED)
        elif standing.convergence and standing.convergence.problems:
            lines.append(f"{name} did not converge: {' '.join(standing.convergence.problems)}")
            statuses.append(INCONCLUSIVE)
    sound = [name for name, standing in standings.items() if standing.status == "ok"]
    if len(standings) == 1:
        converged = [
            f"{name} converged. With one backend there is nothing to compare." for name in sound
        ]
        return Verdict(None, worst_status(statuses), None, lines or converged)
    coverage = coverage or assess(comparison.posteriors)
    if comparison.verdict == "disagree":
        statuses.append(DISAGREE)
        worst = {
            (gap.quantity, gap.statistic): gap for gap in reversed(comparison.having("outside"))
        }
        ranked = sorted(worst.values(), key=lambda gap: -abs(gap.difference) / gap.margin)
        lines += [f"T{gap.describe()[1:]}." for gap in ranked[:3]]
    elif comparison.verdict == "inconclusive" or not coverage.is_whole:
        statuses.append(INCONCLUSIVE)
        if comparison.statistics and coverage.is_whole and DISAGREE not in statuses:
            lines.append(_what_would_settle(standings, comparison))
    elif DISAGREE not in statuses:
        lines.append(
            f"{listed(sound, 10)} agree: all {comparison.statistics:,} differences are shown to lie"
            " within their margins."
        )
    lines += coverage.describe()
    status = worst_status(statuses)
    odd = _odd_one_out(standings, comparison) if status == DISAGREE else None
    word = {OK: "agree", DISAGREE: "disagree"}.get(status, "inconclusive")
    return Verdict(word, status, odd, [f"{odd} is the odd one out."] * bool(odd) + lines)
