"""A round of functions: set-up and checks overlap between the sides; timing never does."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bench_action.errors import UserError, did_you_mean
from bench_action.measure import retries
from bench_action.measure.observation import TIME, Observation
from bench_action.measure.side import Side, end_round
from bench_action.measure.sources import Brief, Step, Survey
from bench_action.measure.sources.functions import catalog, lodging
from bench_action.measure.sources.functions.attempt import Attempt
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.measure.sources.functions.company import Company
from bench_action.measure.sources.functions.rehearsal import Rehearsal
from bench_action.measure.sources.functions.timekeeper import Timekeeper
from bench_action.outputs.tolerance import Tolerance
from bench_action.processes.worker import Fault, Hang, Killed
from bench_action.results import renames
from bench_action.results.model import Measurement
from bench_action.worker import messages


class Functions:
    """Implements `Source`."""

    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._sides: dict[str, Side] = {}
        self.entries: dict[tuple[str, str], Entry] = {}
        """By side and id, like the two below."""
        self._known_good: dict[tuple[str, str], str | None] = {}
        """The digest of an output that passed its check."""
        self._may_fork: dict[tuple[str, str], bool] = {}
        self._begun: dict[str, catalog.Begun | None] = {}
        self._stored: dict[str, Measurement] = {}
        self._rng = random.Random()
        self._timekeeper = Timekeeper(brief, self._rng)
        self._retries: dict[str, retries.Retries] = defaultdict(retries.Retries)
        self._given_up: set[str] = set()
        self._company = Company()
        self._in_round = 1
        self._is_used = False
        """Of the processes in hand."""

    def look_ahead(self, side: Side) -> None:
        """Has it import its first file while another side is being asked."""
        self._begun[side.name] = catalog.begin(side)

    def discover(self, side: Side) -> list[Observation]:
        offers, entries = catalog.discover(side, begun=self._begun.pop(side.name, None))
        if side.name == "base":
            offers, entries = self._renamed(offers, entries)
        self._sides[side.name] = side
        self.entries |= {(side.name, id): entry for id, entry in entries.items()}
        files = {file for suite in side.project.suites if not suite.kind for file in suite.files()}
        self._is_used = self._is_used or len(files) > 1
        return list(offers.values())

    def _renamed(
        self, offers: dict[str, Observation], entries: dict[str, Entry]
    ) -> tuple[dict[str, Observation], dict[str, Entry]]:
        """The base's, under the head's ids. Only its workers go on using the old ones."""
        now = (id for side, id in self.entries if side == "head")
        specs = renames.applied(self._brief.policy.renames, [o.spec for o in offers.values()], now)
        return (
            {s.id: replace(offers[s.was or s.id], spec=s) for s in specs},
            {s.id: entry for s in specs if (entry := entries.get(s.was or s.id))},
        )

    def build(self, announce: Callable[[str], None]) -> None:
        entries = {
            (side, id): entry
            for (side, id), entry in self.entries.items()
            if (seen := self._brief.ledger.get(side, id).get(id)) and not seen.result.message
        }
        for setting in self._brief.settings:
            before, entries = entries, {key: e.under(setting, key[1]) for key, e in entries.items()}
            if setting.origin.startswith("--") and all(entries[k] is before[k] for k in before):
                known = sorted({name for entry in entries.values() for name in entry.params})
                hint = (
                    did_you_mean(setting.name, known)
                    or f" They have: {', '.join(known) or 'none'}."
                )
                raise UserError(
                    f"{setting.origin}: no selected benchmark has that parameter.{hint}"
                )
        self.entries = entries

    def survey(self, survey: Survey) -> Iterator[Step]:
        self._stored.update(survey.stored)
        ids = dict.fromkeys(id for _, id in self.entries)
        self._in_round = len(ids)
        for id in ids:
            yield self._round(id, survey, forks=False)
        for side in self._sides.values():
            side.update_templates()

    def round(self, ids: set[str]) -> Iterator[Step]:
        own = [id for side, id in self.entries if side == "head" and id in ids]
        own = [id for id in own if id not in self._given_up]
        self._in_round = len(own)
        lasts = all(self._may_fork.get((side, id), True) for side in self._sides for id in own)
        for side in self._sides.values():
            side.close(forks=False if lasts else None)
            if not lasts:
                side.seed.renew()
        self._is_used = False
        first = {id for id in self._company.apart.intersection(own) if not self._kind(id)}
        forks = lasts or len(first) > 1
        own.sort(key=lambda id: id not in first)
        return (self._round(id, None, forks) for id in own)

    def accompanied(self) -> set[str]:
        """The benchmarks that have rounds from a process which another had used."""
        ids = self._company.unconfirmed() - self._given_up
        return {id for id in ids if self._brief.ledger.get("head", id)[id].record.runs}

    def set_apart(self, ids: set[str]) -> None:
        """They get processes of their own. Each such round replaces one that had company."""
        self._company.apart |= ids

    def retaken(self, ids: set[str]) -> Iterator[Step]:
        """A round that takes the place of their first."""
        self._company.retake(ids)
        return self.round(ids)

    def _round(self, id: str, survey: Survey | None, forks: bool) -> Step:
        """`survey` is given in the first round only. A fault may have both sides try again."""
        faults: list[Attempt] = []
        for tries in itertools.count(1):
            attempts, has_company = self._lodged(id, survey is not None, forks)
            self._try(id, attempts, survey)
            # What is lent may well not run on older code, and is then simply new.
            lost = [a for a in attempts if a.fault and not (survey and a.seen.spec.files == "lent")]
            if survey and has_company and any(map(_may_be_a_neighbours, lost)):
                self._company.apart.add(id)
            elif not (lost and all(self._may_retry(id, attempt, tries) for attempt in lost)):
                break
            faults += lost
            for side in self._sides.values():
                side.close()
            self._is_used = False
        head = next((attempt for attempt in attempts if attempt.side == "head"), None)
        if head and head.is_in:
            if lost and not survey:
                return self._give_up(id, lost[0])
            if not lost:
                notes = [retries.recovered(id, a.side, a.fault) for a in faults if a.fault]
                head.seen = head.seen.warned(notes)
            if head.seen.record.runs:
                self._company.note(id, attempts, has_company, self._is_on_a_gpu(id, head.seen))
        return [(attempt.side, attempt.seen) for attempt in attempts]

    def _may_retry(self, id: str, attempt: Attempt, tries: int) -> bool:
        assert attempt.fault
        has_run = bool(attempt.seen.metrics[TIME].runs)
        return self._retries[id].allow(attempt.side, attempt.fault, tries, has_run)

    def _give_up(self, id: str, base: Attempt) -> Step:
        """The rounds so far stand, without this one."""
        self._given_up.add(id)
        head = self._brief.ledger.get("head", id)[id]
        warning = retries.given_up(id, len(head.record.runs), base.seen.result)
        return [("head", head.warned([warning]))]

    def _is_on_a_gpu(self, id: str, seen: Observation) -> bool:
        """And timed by its clock alone."""
        is_gpu = seen.ran_on is not None and seen.ran_on.kind == "gpu"
        return is_gpu and all(self._may_fork.get((side, id), True) for side in self._sides)

    def _kind(self, id: str) -> str:
        return (self.entries.get(("head", id)) or self.entries["base", id]).target.kind

    def _lodged(self, id: str, is_first: bool, forks: bool) -> tuple[list[Attempt], bool]:
        """Each side's attempt, in its process; and whether another benchmark has used that."""
        ledger, is_apart = self._brief.ledger, id in self._company.apart
        entries = {n: entry for n in self._sides if (entry := self.entries.get((n, id)))}
        seen = {name: ledger.get(name, id)[id] for name in entries}
        entries = {n: entry for n, entry in entries.items() if is_first or seen[n].record.runs}
        homes = {name: self._sides[name].home(id) for name in entries}
        if entries and all(entry.target.kind for entry in entries.values()):
            workers = lodging.workers(homes, entries, is_apart)
            attempts = [Attempt(n, entry, workers[n], seen[n]) for n, entry in entries.items()]
            return attempts, lodging.enter(attempts, is_first) and not is_apart
        if is_apart and self._is_used:
            end_round(self._sides.values())
        has_company, self._is_used = self._is_used and not is_apart, True
        workers = {n: homes[n].worker(seen[n].spec.device, forks) for n in entries}
        return [Attempt(n, e, workers[n], seen[n]) for n, e in entries.items()], has_company

    def _try(self, id: str, attempts: list[Attempt], survey: Survey | None) -> None:
        self._rng.shuffle(attempts)
        started = time.monotonic()
        self._prepare(id, attempts, is_first=survey is not None)
        self._check(id, attempts)
        self._note_returned(attempts)
        is_same = survey and self._is_taken_for_the_same(id, attempts, survey)
        is_owed = False
        if is_same:
            rehearsal = Rehearsal(self._brief, attempts)
            if rehearsal.repeats():
                is_owed = rehearsal.host_has_moved(*self._records(id, attempts))
            else:
                self._prepare(id, attempts, is_first=False)
                self._check(id, attempts)
        if timed := self._wanted(id, attempts, None if is_owed else survey):
            rule = self._brief.policy.rule(*self._records(id, attempts))
            self._time(id, timed, survey, rule.threshold)
        for attempt in attempts:
            attempt.note(cost=round(time.monotonic() - started, 4))

    def _note_returned(self, attempts: Sequence[Attempt]) -> None:
        early = [a for a in attempts if a.entry.target.kind and len(a.seen.record.runs) < 2]
        early = [a for a in early if all(check.status == "unchecked" for check in a.seen.checks)]
        for attempt, wait in [(attempt, attempt.send(messages.Returned())) for attempt in early]:
            attempt.note_returned(wait())

    def _wanted(self, id: str, attempts: Sequence[Attempt], survey: Survey | None) -> list[Attempt]:
        """Those to time."""
        base, head = self._records(id, attempts)
        if head is None or not head.is_sound:
            return []
        names = survey.wanted(base, head) if survey else self._sides
        return [attempt for attempt in attempts if attempt.is_in and attempt.side in names]

    def _is_taken_for_the_same(self, id: str, attempts: Sequence[Attempt], survey: Survey) -> bool:
        base, head = self._records(id, attempts)
        if not (head and head.is_sound and head.fingerprint):
            return False
        return "base" not in survey.wanted(base, head)

    def _records(self, id: str, attempts: Sequence[Attempt]) -> tuple[Measurement | None, ...]:
        records = {attempt.side: attempt.seen.record for attempt in attempts}
        return records.get("base", self._stored.get(id)), records.get("head")

    def _prepare(self, id: str, attempts: Sequence[Attempt], is_first: bool) -> None:
        waits, seed = [], self._rng.getrandbits(32)
        for attempt in attempts:
            if is_first and (device := attempt.seen.spec.device):
                try:
                    attempt.call(messages.Identify())
                except UserError:
                    reason = f"needs the device '{device}', which is not here"
                    attempt.drop(Fault("unavailable", reason))
            tuning = self._stored[id].tuning if id in self._stored else {}
            waits.append(
                attempt.send(messages.Prepare(attempt.entry.target, is_first, seed, tuning))
            )
        for attempt, wait in zip(attempts, waits, strict=True):
            if description := wait():
                attempt.note_description(description)
                self._may_fork[attempt.side, id] = description.may_fork
                if description.unit is not None:
                    self._timekeeper.note_unit(attempt.side, id, description.unit)

    def _check(self, id: str, attempts: Sequence[Attempt]) -> None:
        # The base's tolerance binds the head only if the base meets it, so that is learnt first.
        base, head = self._records(id, attempts)
        in_turn = base and head and base.tolerance != head.tolerance
        ordered = sorted(attempts, key=lambda attempt: attempt.side)
        for group in [[attempt] for attempt in ordered] if in_turn else [ordered]:
            also = {"head": self._base_tolerance(*self._records(id, attempts))}
            waits = [
                a.send(messages.CheckFirstRun(also.get(a.side), self._known_good.get((a.side, id))))
                for a in group
            ]
            for attempt, wait in zip(group, waits, strict=True):
                if found := wait():
                    attempt.note_check(found)
                    self._known_good[attempt.side, id] = found.digest

    def _base_tolerance(
        self, base: Measurement | None, head: Measurement | None
    ) -> Tolerance | None:
        """A pull request cannot loosen the check that it has to pass."""
        if not (base and head and base.status == "passed") or self._brief.policy.trusts(head.id):
            return None
        if base.workload and head.workload and head.workload.resized_from(base.workload):
            return None
        return Tolerance(**vars(base.tolerance)) if base.tolerance else None

    def _time(
        self, id: str, attempts: Sequence[Attempt], survey: Survey | None, threshold: float
    ) -> None:
        if survey:
            self._timekeeper.set_pace(id, attempts, threshold, self._stored.get(id))
            is_on_a_gpu = self._is_on_a_gpu(id, attempts[0].seen)
            if survey.rounds_follow() and is_on_a_gpu and not self._kind(id):
                for attempt in attempts:
                    self._sides[attempt.side].home(id).start_template(attempt.seen.spec.device)
        else:
            on_device = all(self._may_fork.get((attempt.side, id)) for attempt in attempts)
            self._timekeeper.warm_up(id, attempts, on_device)
        taken = self._timekeeper.sample(id, attempts, threshold, self._in_round)
        for attempt in attempts:
            if survey and attempt.side == "head":
                elapsed = attempt.call(messages.TimeReference())
                attempt.note(setup=attempt.seen.setup.but(reference_time=elapsed))
        finish = messages.Finish(rounds_follow=survey is not None and survey.rounds_follow())
        for attempt, wait in [(attempt, attempt.send(finish)) for attempt in attempts]:
            if ending := wait():
                attempt.note_check(ending.finding)
                self._known_good[attempt.side, id] = ending.finding.digest
                attempt.note_run(*taken[attempt], ending)


def _may_be_a_neighbours(attempt: Attempt) -> bool:
    """Whether its fault is worth a try in a process of its own."""
    return attempt.seen.result.status == "error" and type(attempt.fault) not in (Hang, Killed)
