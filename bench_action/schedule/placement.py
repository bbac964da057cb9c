"""Finds the variant in which each side runs each benchmark: the first in which it does run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from bench_action.results.model import RunStatus
from bench_action.schedule import retries
from bench_action.schedule.facts import Log, Measured
from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.jobs import Discover
from bench_action.sources.model import Offer
from bench_action.variants.sides import Side
from bench_action.variants.variant import Variant

Placed = Mapping[str, Offer]
"""One benchmark's offers, by side."""

_ABSENT = RunStatus(status="unavailable", message="its file defines no such benchmark there")


def runnable(placed: Placed) -> dict[str, Offer]:
    """Nothing runs where the head's file does not load."""
    if "head" in placed and placed["head"].entry is None:
        return {}
    return {side: offer for side, offer in placed.items() if offer.entry is not None}


def runs_of(log: Log, comparison: ComparisonName, origin: str, placed: Placed) -> list[Measured]:
    """Those that were taken in these variants."""
    return _in_variants(log.runs(comparison, origin), runnable(placed))


def own_offers(log: Log, side: Side) -> tuple[dict[str, Offer], list[Discover]]:
    """What a side has, with each file from the first of its own variants that loads it.

    That holds once there are no jobs beside it.
    """
    if not log.has_asked(side.own[0]):
        return {}, [Discover(side, side.own[0], known=log.cleared.files)]
    found = dict(log.offers(side.own[0]))
    for variant in side.own[1:]:
        there, cleared = log.offers(variant), log.cleared.files
        unloaded = [id for id in found if found[id].is_unloaded_file and id not in cleared]
        unasked = {file for file in unloaded if not log.has_asked(variant, file)}
        for file in (file for file in unloaded if file not in unasked and file not in there):
            del found[file]
            found |= {id: offer for id, offer in there.items() if offer.file == file}
        if unasked:
            return found, [Discover(side, variant, unasked)]
    return found, []


class Placer:
    """For one side of one comparison. What it has placed holds if it then has no `jobs`."""

    def __init__(self, log: Log, comparison: ComparisonName, role: str, side: Side) -> None:
        self._log, self._comparison, self._role, self._side = log, comparison, role, side
        self._unasked: dict[Variant, set[str]] = defaultdict(set)

    @property
    def jobs(self) -> list[Discover]:
        if not self._log.has_asked(self._side.own[0]):
            return own_offers(self._log, self._side)[1]
        return [Discover(self._side, variant, files) for variant, files in self._unasked.items()]

    def place_own(self, offer: Offer) -> Offer:
        """One of `own_offers`, perhaps under another id."""
        first = self._side.for_commands.get(offer.spec.was or offer.spec.id)
        variants = [*([first] if first else ()), *self._side.own]
        if offer.spec.lent and not offer.spec.command:
            variants += self._side.for_new
        return self._first_that_runs(offer, variants) or offer

    def place_new(self, heads: Offer, unloaded: Offer | None) -> Offer | None:
        """One that only the head has. `unloaded` is this side's file for it, if that is broken."""
        if heads.spec.command:
            return None
        spec, broken = heads.spec.but(lent=True, files="lent"), None
        if unloaded:
            spec = heads.spec.but(lent=unloaded.spec.lent, files=unloaded.spec.files)
            broken = Offer(spec, unloaded.variant, result=unloaded.result)
        if broken and not spec.lent:
            return broken
        found = self._first_that_runs(replace(heads, spec=spec), self._side.for_new)
        return found or broken or Offer(spec, self._side.own[0], result=_ABSENT)

    def place_in(self, offer: Offer, variant: Variant) -> Offer | None:
        return self._first_that_runs(offer, [variant])

    def _first_that_runs(self, wanted: Offer, variants: Iterable[Variant]) -> Offer | None:
        """Or else the first failure. `None` where no variant has it, or one is yet to be asked."""
        spec, failures = wanted.spec, list[Offer]()
        for variant in variants:
            # Helpers are lent only to a file that does not load: one may be the code under test.
            has_loaded = any(f.entry is not None and f.spec.files == "lent" for f in failures)
            if variant in self._side.for_new and has_loaded:
                break
            if not self._log.has_asked(variant, wanted.file):
                self._unasked[variant].add(wanted.file)
                return None
            offers = self._log.offers(variant)
            if offer := offers.get(spec.was or spec.id):
                if spec.was:
                    names = {key: getattr(spec, key) for key in ("id", "was", "command", "was_in")}
                    offer = replace(offer, spec=offer.spec.but(**names))
                if offer.entry is not None and not self._is_lost(offer):
                    return offer
                failures.append(offer)
            elif unloaded := offers.get(wanted.file):
                failures.append(Offer(spec, variant, result=unloaded.result))
        # A command that runs neither way is broken with its own files.
        return min(
            failures, key=lambda f: f.variant in self._side.for_commands.values(), default=None
        )

    def _is_lost(self, offer: Offer) -> bool:
        """It did not come through its first round there, and gets no other try."""
        runs = self._log.runs(self._comparison, offer.spec.id)
        for last in (run for run in reversed(runs) if run.job.is_first):
            offers = last.job.task.offers
            if self._role in offers and offers[self._role].variant is offer.variant:
                tries = [run for run in _in_variants(runs, offers) if run.job.is_first]
                return not last.is_sound(self._role) and not retries.next_try(tries)
        return False


def _in_variants(runs: Sequence[Measured], offers: Placed) -> list[Measured]:
    """A later round may leave a side out."""
    wanted = {(side, offer.variant) for side, offer in offers.items()}

    def fits(run: Measured) -> bool:
        taken = {(side, offer.variant) for side, offer in run.job.task.offers.items()}
        return taken == wanted if run.job.is_first else taken <= wanted

    return list(filter(fits, runs))
