"""Evidence in, report out."""

from collections.abc import Sequence

from bench_action.errors import UserError
from bench_action.policy import Policy, Rules, acceptance
from bench_action.results import redacted
from bench_action.results.model import Evidence
from bench_action.units import punctuated, some_of
from bench_action.verdict import base_version, gate, nature, rows, shards
from bench_action.verdict.caveats import caveats, quarantines
from bench_action.verdict.changes import changes
from bench_action.verdict.check_warnings import check_warnings, waivers
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.drift import judge_drift
from bench_action.verdict.model import Report, Row
from bench_action.verdict.verify import Verifier


def judge(
    evidence: Evidence, policy: Policy | None = None, parts: Sequence[Evidence] = ()
) -> Report:
    """Raises UserError where a pass would mean nothing.

    `parts` are the shards that `evidence` was joined from. Expressions see the whole suite, and a
    benchmark is judged where it ran, with that hardware's base and history. With no `policy`,
    each benchmark is judged by the rule that it was stored under.
    """
    evidence, parts = redacted.evidence(evidence), [redacted.evidence(part) for part in parts]
    policy = policy or Policy(head=Rules.stored_in(evidence.head))
    whole = Comparison(evidence, policy)
    views = [Comparison(part, policy) for part in parts]
    shard_of = {id: views[index] for id, index in shards.owners(parts).items()}
    found = [rows.row(shard := shard_of.get(id, whole), shard.pairs[id]) for id in whole.pairs]
    found = [x for row in found for x in base_version.with_worse(shard_of.get(row.id, whole), row)]
    found = [_undecided(row) if row.id in (evidence.unfinished or ()) else row for row in found]
    ways_out = {id: one for view in views or [whole] for id, one in waivers(view).items()}
    for row in found:
        row.waiver = ways_out.get(row.id)
    gains = {row.id: gain for row in found if (gain := rows.gain(row))}
    changed = {(c.subject, c.text): c for view in views or [whole] for c in changes(view, gains)}
    drift, gaps = judge_drift(whole, found)
    head, base, verifier = evidence.head, evidence.base, Verifier(whole)
    warnings = [*evidence.warnings, *head.warnings, *caveats(whole, found), *gaps]
    warnings += (text for view in views or [whole] for text in check_warnings(view))
    warnings += shards.caveats(parts)
    unmatched = acceptance.unmatched(policy.accept_only, evidence.acceptable_ids())
    warnings = [*unmatched, *quarantines(found), *warnings]
    allowed = {row.id for row in found if row.is_within(whole.limits.get(row.id))}
    undecided = Report(
        verdict="pass",
        reason="",
        mode=evidence.mode,
        accept=policy.accept,
        accept_only=policy.accept_only,
        benchmarks=found,
        verify=verifier.checks(allowed),
        derived=verifier.derived(),
        policy=list(changed.values()),
        drift=drift,
        warnings=list(dict.fromkeys(map(punctuated, warnings))),
        created=head.created,
        device=head.device,
        base_device=base and base.device,
        peak=head.peak,
        commit=head.commit,
        dirty=head.dirty,
        base_commit=base and base.commit,
        base_name=evidence.base_name,
        command=evidence.command,
        seconds=evidence.seconds,
        unfinished=evidence.unfinished,
    )
    report = gate.decide(undecided, policy)
    if evidence.unfinished is None:
        _refuse_lack_of_memory(whole, report)
        _refuse_emptiness(whole, report)
    if report.verdict == "pass":
        nature.require_a_direction(head.benchmarks, policy.head)
    return report


def _undecided(row: Row) -> Row:
    """The rounds of a run that was stopped clear nothing."""
    if row.identical or row.outcome not in ("unchanged", "improved"):
        return row
    own = row.own_threshold or row.threshold
    fields = {"outcome": "inconclusive", "threshold": own, "own_threshold": None}
    return row.model_copy(update=fields | {"note": "the run was stopped"})


def _refuse_lack_of_memory(comparison: Comparison, report: Report) -> None:
    """Where all that fails the gate fails for want of memory, and on the base too."""

    def fits_neither(row: Row) -> bool:
        head = comparison.head.get(row.id)
        file = head.source.file if head and head.source else ""
        base = comparison.base.get(row.id) or comparison.base.get(file)
        return bool(base and head and base.is_out_of_memory and head.is_out_of_memory)

    failing = [row for row in report.benchmarks if row.fails]
    if failing and all(map(fits_neither, failing)) and not any(c.fails for c in report.policy):
        raise UserError(
            f"there is too little memory for {some_of([row.id for row in failing])}, on the base "
            f"too and with one side at a time ({failing[0].message}). Free the device, make the "
            "benchmark smaller, or give it a `quarantine` in bench.toml."
        )


def _refuse_emptiness(comparison: Comparison, report: Report) -> None:
    head = list(comparison.head.values())
    if report.verdict == "fail" and any(benchmark.is_broken for benchmark in head):
        return
    if not head:
        raise UserError("the head has no benchmarks. Check the suite and the selection.")
    if report.verdict == "pass" and all(b.status == "unavailable" for b in head):
        remedy = "mend it" if head[0].is_unloaded_file else "choose another --device"
        raise UserError(
            f"nothing could run: {head[0].id} is unavailable ({head[0].message}), like every "
            f"benchmark selected. Select others, or {remedy}."
        )
    base = [pair.base for pair in comparison.pairs.values() if pair.base and pair.base.is_sound]
    unmatched = base and not comparison.head.keys() & comparison.base.keys()
    if unmatched and not (comparison.other_hardware or all(comparison.accepts(b.id) for b in base)):
        raise UserError(
            f"nothing to compare: the base has '{base[0].id}' and the head has '{head[0].id}', and "
            "no id is on both sides. Check the names; if the renaming is intended, accept it, "
            "or give the old id as `was` in bench.toml."
        )
