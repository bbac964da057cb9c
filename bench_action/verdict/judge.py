"""Evidence in, report out."""

from bench_action.errors import UserError
from bench_action.results.model import Evidence
from bench_action.verdict import policy, rows
from bench_action.verdict.caveats import caveats
from bench_action.verdict.drift import judge_drift
from bench_action.verdict.model import COMPARED, Report
from bench_action.verdict.reason import reason
from bench_action.verdict.sides import Sides
from bench_action.verdict.verify import Verifier


def judge(evidence: Evidence) -> Report:
    """Raises UserError where a pass would mean nothing."""
    sides = Sides(evidence)
    head, base = evidence.head, evidence.base
    verifier = Verifier(sides)
    report = Report(
        verdict="pass",
        reason="",
        mode=evidence.mode,
        accept=evidence.accept,
        benchmarks=[rows.row(sides, pair) for pair in sides.pairs.values()],
        verify=verifier.checks(),
        derived=verifier.derived(),
        policy=policy.changes(sides),
        created=head.created,
        device=head.device,
        base_device=base and base.device,
        peak=head.peak,
        commit=head.commit,
        base_commit=base and base.commit,
        base_name=evidence.base_name,
        command=evidence.command,
        seconds=evidence.seconds,
    )
    warnings = [*evidence.warnings, *head.warnings, *caveats(sides, report.benchmarks)]
    if evidence.pinned:
        report.drift, gaps = judge_drift(evidence.pinned, sides, report.benchmarks)
        warnings += gaps
    report.warnings = list(dict.fromkeys(warnings))
    _refuse_emptiness(sides, conclude(report))
    return report


def conclude(report: Report) -> Report:
    """Sets the verdict and its reason from the report's parts."""
    drifted = report.drift.benchmarks if report.drift else []
    parts = (report.benchmarks, report.verify, report.policy, drifted)
    report.verdict = "fail" if any(item.fails for part in parts for item in part) else "pass"
    report.compared = any(row.outcome in COMPARED for row in report.benchmarks)
    report.reason = reason(report)
    return report


def _refuse_emptiness(sides: Sides, report: Report) -> None:
    head = list(sides.head.values())
    if any(benchmark.is_broken for benchmark in head):
        return
    if not head:
        raise UserError("the head has no benchmarks. Check the suite and the selection.")
    if report.verdict == "pass" and all(b.status == "unavailable" for b in head):
        raise UserError(
            f"nothing could run: {head[0].id} is unavailable ({head[0].message}), like every "
            "benchmark selected. Select others, or choose another --device."
        )
    base = [pair.base for pair in sides.pairs.values() if pair.base and pair.base.is_sound]
    unmatched = base and not sides.head.keys() & sides.base.keys()
    if unmatched and not (sides.other_hardware or sides.evidence.accept):
        raise UserError(
            f"nothing to compare: the base has '{base[0].id}' and the head has '{head[0].id}', and "
            "no id is on both sides. Check the names; if the renaming is intended, accept it."
        )
