"""Matches the two sides of the evidence, and says how each pair is to be compared."""

import copy
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bench_action.policy import AppliedRule, Policy, Rules, acceptance
from bench_action.recipes.recipe import is_waived
from bench_action.results import overheads
from bench_action.results.baseline import same_hardware
from bench_action.results.model import RECORDED, Evidence, HistoryEntry, Measurement, Method
from bench_action.results.renames import history_with_new_ids
from bench_action.results.summary import Samples
from bench_action.stats import band, tail
from bench_action.stats.exact import Floats
from bench_action.stats.scatter import Scatter
from bench_action.verdict import budget, checks
from bench_action.verdict.checks import Weighed


@dataclass(frozen=True)
class Pair:
    base: Measurement | None
    head: Measurement | None
    obstacle: str | None
    """Why the two cannot be compared, where both exist."""
    identical: bool
    rule: AppliedRule
    checks: Sequence[Weighed] = ()
    """The head's further checks, each weighed against the base's."""
    is_new: bool = False
    """There is a base, and it has no benchmark of its own to compare this one with."""

    @property
    def is_comparable(self) -> bool:
        return bool(self.base and self.head) and self.obstacle is None

    @property
    def is_timed(self) -> bool:
        return self.is_comparable and not (self.identical or (self.head and self.head.is_untimed))

    @cached_property
    def samples(self) -> tuple[Samples, ...]:
        """The base's and the head's."""
        return tuple(Samples(side.runs if side else []) for side in (self.base, self.head))

    @cached_property
    def means(self) -> tuple[Floats, ...]:
        """Of each process of the sides that have samples, all above 0."""
        higher = bool(self.head and self.head.better == "higher")
        usable = (side for side in self.samples if side.pooled.size and side.pooled.min() > 0)
        return tuple(tail.means(side.runs, higher) for side in usable)


class Comparison:
    def __init__(self, evidence: Evidence, policy: Policy) -> None:
        self.evidence = evidence
        self.policy = policy
        self.base_rules = policy.base or (Rules.stored_in(evidence.base) if evidence.base else None)
        self.head = evidence.head.by_id()
        self.base = evidence.base.by_id() if evidence.base else {}
        self.unfit = {id: record for id, record in self.base.items() if self._is_unfit(record)}
        """What was lent to the base in vain. The base is taken not to have it."""
        self.base = {id: record for id, record in self.base.items() if id not in self.unfit}
        self.other_hardware = not policy.spans_hardware and bool(
            evidence.base and not same_hardware(evidence.base.device, evidence.head.device)
        )
        self.renamed = {record.was: id for id, record in self.base.items() if record.was}
        """The new ids, by the old."""
        left_out = set(evidence.head.deselected)
        ids = dict.fromkeys([*self.head, *(id for id in self.base if id not in left_out)])
        self.pairs = {id: self._pair(self.base.get(id), self.head.get(id)) for id in ids}
        self.head |= {id: pair.head for id, pair in self.pairs.items() if pair.checks and pair.head}
        self._timed = [pair for pair in self.pairs.values() if pair.is_timed]
        self.family = evidence.family or budget.family(
            len(self._timed) + self._gated_host_times(), policy, self.base_rules
        )

    def under(self, family: int, is_sequential: bool) -> "Comparison":
        """The same pairs, with another share of the error rate."""
        other = copy.copy(self)
        other.evidence = self.evidence.but(family=family, sequential=is_sequential)
        other.family = family
        return other

    @cached_property
    def base_version(self) -> "Comparison | None":
        """Of the base's version of each benchmark that the change edits."""
        return (
            Comparison(self.evidence.base_version, self.policy)
            if self.evidence.base_version
            else None
        )

    @cached_property
    def moved_overheads(self) -> dict[str, Pair]:
        """The host times and memories that seem to have moved, by their own ids."""
        found = {}
        for name, pair in self._with_overheads():
            assert pair.base and pair.head
            old, new = overheads.amounts(name, pair.base, pair.head)
            if overheads.has_moved(name, old, new, 0):
                own = self._overhead(name, pair)
                if overheads.has_moved(name, old, new, own.rule.threshold):
                    found[f"{pair.head.id}:{name}"] = own
        return found

    @cached_property
    def limits(self) -> dict[str, float]:
        """The slowdown that `accept_only` covers, by id."""
        return acceptance.limits(self.policy.accept_only, self.evidence.acceptable_ids())

    def unfit_base(self, head: Measurement) -> Measurement | None:
        """How it failed on the base's code, as itself or with its whole file."""
        return self.unfit.get(head.id) or self.unfit.get(head.source.file if head.source else "")

    def accepts(self, id: str) -> bool:
        """Whether a policy change to this benchmark is accepted."""
        return self.policy.accept or self.limits.get(id) == math.inf

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter(side.independent for pair in self._timed for side in pair.samples)

    @cached_property
    def scatter_of_means(self) -> Scatter:
        return Scatter(side.tolist() for pair in self._timed for side in pair.means)

    @cached_property
    def history(self) -> list[HistoryEntry]:
        """The main branch's runs on this hardware."""
        device = self.evidence.head.device
        recent = self.evidence.history[-4 * band.RECENT_RUNS :]
        own = [entry for entry in recent if same_hardware(entry.device, device)]
        # The head's word alone must not lend a benchmark the wide band of another.
        was = self.base_rules.was if self.base_rules else {}
        return history_with_new_ids(
            own, was | {new: old for old, new in self.renamed.items()}, self.head
        )

    @cached_property
    def machine_change(self) -> float:
        """How much slower the control kernel is than when the stored base was measured."""
        base, head = self.evidence.base, self.evidence.head
        if self.evidence.mode != "baseline" or not (base and base.control and head.control):
            return 0.0
        before = statistics.median(base.control)
        return statistics.median(head.control) / before - 1 if before > 0 else 0.0

    def learned_band(self, id: str) -> float | None:
        """The run-to-run band that the history shows, as a fraction."""
        entries = [entry for entry in self.history if entry.values.get(id, 0) > 0]
        values, work = [e.values[id] for e in entries], [e.work.get(id) for e in entries]
        return band.from_history(values, work, self.family)

    def noise_band(self, id: str) -> float:
        """How far a stored base may lie from the head by noise alone, as a fraction."""
        # Another tool's file names its CPU only so that other hardware is noticed.
        device = None if self.evidence.head.tool else self.evidence.head.device
        learned = self.learned_band(id)
        if id in self.head and self.head[id].is_count:
            return min(band.WIDEST, learned or 0.0)
        width = learned if learned is not None else band.DEFAULTS[device.kind] if device else 0.0
        return min(band.WIDEST, (1 + width) * (1 + max(0.0, self.machine_change)) - 1)

    def _with_overheads(self) -> Iterator[tuple[overheads.Name, Pair]]:
        for pair in self.pairs.values():
            if pair.base and pair.head and pair.is_comparable and not pair.head.twin:
                old, new = pair.base.overheads, pair.head.overheads
                yield from ((n, pair) for n in new if n in old and old[n].runs and new[n].runs)

    def _overhead(self, name: overheads.Name, pair: Pair) -> Pair:
        assert pair.base and pair.head
        base, head = overheads.record(pair.base, name), overheads.record(pair.head, name)
        if name == "memory":
            old, new = overheads.amounts(name, pair.base, pair.head)
            base, head = base.but(runs=[[old]]), head.but(runs=[[new]])
        rule = self.policy.overhead_rule(base, head)._replace(quarantine=pair.rule.quarantine)
        may_rise = (rule.severity, pair.rule.severity) == ("warning", "critical")
        if may_rise and overheads.is_gross(name, pair.base, pair.head, pair.rule.threshold):
            rule = rule._replace(severity="critical")
        return Pair(base, head, None, False, rule)

    def _gated_host_times(self) -> int:
        """Each is one more test that could fail the run."""
        gates = self.policy.gates
        return sum(
            gates(self._overhead(name, pair).rule.severity)
            or (gates(pair.rule.severity) and overheads.is_suspect(pair.base, pair.head))
            for name, pair in self._with_overheads()
            if name == "host" and pair.base and pair.head
        )

    def _is_unfit(self, base: Measurement) -> bool:
        if (base.lent or base.is_untimed) and base.id not in self.head:
            return True
        if base.lent and any(c.name == RECORDED and c.status == "failed" for c in base.checks):
            return True  # it computes something else there, as a stub does
        return (base.lent or base.files == "lent") and not base.is_sound

    def _pair(self, base: Measurement | None, head: Measurement | None) -> Pair:
        obstacle = self._obstacle(base, head) if base and head else None
        control = None if obstacle else base
        skipped = self.policy.skips(base, head) if head else []
        has_base = self.evidence.base and not (self.other_hardware or self.policy.is_for_drift)
        is_new = bool(has_base and (control is None or control.lent))
        weighed = checks.weigh_all(control, head, self.evidence.is_replay, is_new) if head else []
        weighed = [check for check in weighed if not is_waived(check.name, skipped)]
        if head and (wrong := next((w for w in weighed if w.ruling == "failed"), None)):
            replay = checks.replay_command(self.evidence.command, head.id, wrong)
            head = head.but(status="failed", message=wrong.message, log=replay, runs=[])
            obstacle = self._obstacle(base, head) if base else None
        elif head and base and head.status == base.status == "failed":
            head = head.but(message=f"{head.message}; the base is wrong too")
        may_skip = not (obstacle or self.evidence.measure_all)
        identical = bool(base and head and may_skip and same_work(base, head))
        rule = self.policy.rule(base, head)
        if base and head and rule.severity == "warning" and self._is_gross_memory(base, head):
            rule = rule._replace(severity="critical")
        return Pair(base, head, obstacle, identical, rule, weighed, is_new)

    def _is_gross_memory(self, base: Measurement, head: Measurement) -> bool:
        """A command's, which is a record of its own beside the command's time."""
        id = head.id.removesuffix(":memory")
        if id == head.id or head.unit != "B" or id not in self.head:
            return False
        rule = self.policy.rule(self.base.get(id), self.head[id])
        is_gross = overheads.is_gross_in_bytes(base.runs, head.runs, rule.threshold)
        return is_gross and rule.severity == "critical"

    def _obstacle(self, base: Measurement, head: Measurement) -> str | None:
        if not head.is_sound:
            return "it is unavailable" if head.status == "unavailable" else "the head is not right"
        if not base.is_sound:
            state = {"failed": "wrong", "error": "broken"}.get(base.status, base.status)
            return f"the base is {state}" + (f": {base.message}" if base.message else "")
        if self.other_hardware and not head.is_count:
            return "the base was measured on other hardware"
        if base.clock and not base.method and head.method not in (None, Method()):
            return "an earlier version of bench-action timed the base in another way"
        change = resizing(base, head) or resetting(base, head)
        return change and f"it {change}"


def same_work(base: Measurement, head: Measurement) -> bool:
    is_unreached = head.twin is not None and base.twin == head.twin
    return is_unreached or (head.fingerprint is not None and base.fingerprint == head.fingerprint)


def resizing(base: Measurement, head: Measurement) -> str | None:
    change = base.workload and head.workload and head.workload.resized_from(base.workload)
    return f"was resized: {change}" if change else None


def resetting(base: Measurement, head: Measurement) -> str | None:
    """A change to how it is measured, after which its figures mean something else."""
    names = {"unit": "unit", "better": "better direction"}
    for setting in ("unit", "better", "clock", "cache", "device"):
        old, new = getattr(base, setting), getattr(head, setting)
        if old != new and (setting not in ("clock", "cache") or (old and new)):
            change = f"from {old or 'the default'} to {new or 'the default'}"
            return f"had its {names.get(setting, setting)} changed {change}"
    if base.method and head.method:
        if base.method.gc != head.method.gc:
            return f"had the garbage collector switched {'on' if head.method.gc else 'off'}"
        if (old := base.method.timer) != (new := head.method.timer):
            return f"had its timer changed from {old or 'the default'} to {new or 'the default'}"
    return None
