"""Draws in rounds, on a fixed schedule, until the checks can tell or the budget is spent."""

import copy
import math
from collections.abc import Callable

import numpy as np

from harness.agreement import audit, convergence, equivalence
from harness.agreement.equivalence import Comparison
from harness.fitting.contender import FIRST_DRAWS, Contender, Live, guarded
from harness.optimize.tuning import Tuning
from harness.settings import Settings
from harness.system.progress import Progress

MAX_ALARMS = 3


def schedule(settings: Settings, contenders: int) -> list[int]:
    """Return the draws for each chain that each round goes up to."""
    sampler = settings.sampler
    sizes = [sampler.draws or FIRST_DRAWS]
    if sampler.draws and contenders == 1 and not settings.check.baseline:
        return sizes
    while sizes[-1] * sampler.chains < settings.check.max_draws:
        total = sizes[-1] * sampler.chains
        sizes.append(sizes[-1] * 5 // 2 if total < 10_000 else sizes[-1] * 8 // 5)
    return sizes


def _next_size(sizes: list[int], size: int, comparison: Comparison) -> int:
    """Move on in the schedule, past any sizes that are plainly too small to settle the gaps."""
    reach = max((gap.reach for gap in comparison.gaps if math.isfinite(gap.reach)), default=0)
    enough = size * min(0.7 * reach**2, 6)
    return next((x for x in sizes if x > size and x >= enough), sizes[-1] * (size < sizes[-1]))


def _wants_more(contender: Live, comparison: Comparison, tuning: Tuning | None) -> bool:
    found, check = contender.convergence, contender.settings.check
    if found is None or contender.posterior is None:
        return False
    if found.problems:
        return found.curable
    without = [x.name for x in tuning.model.outputs if not x.has_variance] if tuning else []
    is_rough = convergence.has_rough_sd(contender.posterior, without)
    is_noisy = contender.name in comparison.noisy or is_rough
    return is_noisy or (
        check.baseline and not equivalence.is_precise(contender.posterior, check.margin)
    )


def run(
    contenders: list[Contender],
    settings: Settings,
    progress: Progress,
    after_first: Callable[[], None],
    tuning: Tuning | None = None,
) -> Comparison:
    def compare() -> Comparison:
        sound = {
            c.name: c.posterior for c in contenders if c.posterior and c.standing.status == "ok"
        }
        return equivalence.compare(sound, settings.check.margin, len(sizes), settings.seed)

    sizes = schedule(settings, len(contenders))
    live = [c for c in contenders if isinstance(c, Live)]
    for contender in live:
        guarded(contender, contender.grow, sizes[0])
    after_first()
    size, alarms = sizes[0], 0
    while True:
        progress.step("Checking the draws")
        comparison = compare()
        if comparison.verdict == "disagree" or any(c.parity.state == "failed" for c in contenders):
            return comparison
        size = _next_size(sizes, size, comparison)
        able = [c for c in live if c.posterior and c.drawn + 20 <= min(size, c.room())]
        wanting = [c for c in able if _wants_more(c, comparison, tuning)]
        if not wanting:
            sound = [contender for contender in contenders if contender.standing.status == "ok"]
            if not (missed := tuning and _audit(sound, tuning, settings)):
                return comparison
            # More draws may reach a long tail, though they will not reach another mode.
            wanting, alarms = [contender for contender in able if contender in sound], alarms + 1
            if not wanting or alarms == MAX_ALARMS:
                for fit in sound:
                    fit.blind_spot = missed
                return compare()
        for contender in wanting:
            guarded(contender, contender.grow, min(size, contender.room()))


def _audit(sound: list[Contender], tuning: Tuning, settings: Settings) -> str | None:
    """Look for mass that the longest fit has missed. The others were compared with it."""
    fits = [(c.posterior, c.trail.sample) for c in sound if c.posterior and c.trail]
    if not fits:
        return None
    posterior, sample = max(fits, key=lambda fit: fit[0].count)
    rng = np.random.default_rng([settings.seed, 2])
    return audit.missed_mass(tuning.model, posterior, sample, rng)


def repeat_timings(contenders: list[Live], settings: Settings) -> None:
    """Time each fit again with other seeds, until it converges. The draws are thrown away."""
    for repeat in range(settings.repeats if settings.repeats > 1 else 0):
        for contender in filter(lambda c: c.standing.status == "ok", contenders):
            again = copy.copy(contender)
            again.restart(stream=1000 * (repeat + 1))
            first, *later = schedule(settings, 2)
            for size in [first, *(x for x in later if x <= contender.room())]:
                guarded(again, again.grow, size)
                if not (found := again.convergence) or not (found.problems and found.curable):
                    break
            is_sound = again.standing.status == "ok"
            contender.repeat_speeds.append((is_sound and again.speed) or 0.0)
