"""What to do next about each kind of problem."""

import json
import shlex
from collections.abc import Iterable, Sequence

from bench_action.report import safe
from bench_action.report.lines import SENTENCE_LENGTH, Line
from bench_action.units import some_of
from bench_action.verdict.model import Check, Report, Row

_NEARLY_PARALLEL = 0.99

BROKEN_BASE = (
    "If this change repairs the base, merge it. If the base works elsewhere, fix what its log "
    "shows: until then these benchmarks cannot fail for being slower."
)
NO_BASELINE = (
    "A run on the main branch stores a baseline. Locally, use `--save-baseline`, or pair with a "
    "commit by `--against REF`."
)


def fault(line: Line) -> str:
    row = line.row
    if row.status == "unchecked":
        return "Give its `Case` a `reference`, or opt out with `check=False`."
    if row.status == "error":
        return "Fix the error, then run it again."
    # Only a Case has a tolerance, and it is no remedy for a result that is far off.
    is_near = row.max_error is not None and (row.cosine is None or row.cosine > _NEARLY_PARALLEL)
    if row.is_wrong_on_timed_inputs and is_near:
        return "Fix the result. If rounding explains the error, set `atol` or `rtol` on its `Case`."
    return "Fix the result."


def waiving(rows: Iterable[Row]) -> list[str]:
    """One line for all the benchmarks of a finding, if `skip_checks` can waive it."""
    waivers = [row.waiver for row in rows if row.waiver]
    if not waivers:
        return []
    checks = json.dumps(sorted({name for one in waivers for name in one.skip_checks}))
    names = dict.fromkeys(json.dumps(one.table, ensure_ascii=False) for one in waivers)
    tables = some_of([f"`[benchmarks.{name}]`" for name in names], 3)
    text = f"If it need not pass this check, put `skip_checks = {checks}` under {tables}"
    return [safe.line(f"{text} in bench.toml, and accept that.", 2 * SENTENCE_LENGTH)]


def accepting(label: str | None) -> str:
    return f"add the label `{label}`" if label else "run again with `--accept`"


def timing(report: Report, lines: Sequence[Line], label: str | None) -> list[str]:
    found = []
    is_run = "bench-action run" in (report.command or "")
    if any(line.row.fails and line.state != "changed" for line in lines):
        alone = "; add `--filter ID` to time one alone" if is_run else ""
        look = f"Reproduce with the command below{alone}." if report.command else "Fix it."
        found.append(f"{look} If the slowdown is intended, {accepting(label)}.")
    elif any(line.state == "regressed" and not line.row.quarantine for line in lines):
        found.append("This does not fail the gate. To make it, set the severity to `critical`.")
    if any(line.row.is_doubtful and not line.row.fails for line in lines):
        more = "Raise `time_budget`" if is_run and report.mode == "paired" else "Record more runs"
        found.append(
            f"Inconclusive means that noise hides the answer. {more}, or use a quieter machine."
        )
    return found


def verify(checks: Sequence[Check], label: str | None) -> str:
    if any(not check.terms for check in checks):
        return "Correct the expression in `bench.toml`, or the benchmark that it names."
    if all(check.objection and check.objection.acceptable for check in checks):
        return f"Get back within the limit or, if this is intended, {accepting(label)}."
    return (
        f"Get back within the limit. To move the limit, edit `bench.toml` and {accepting(label)}."
    )


def policy(report: Report, label: str | None) -> str:
    rows = report.benchmarks
    text = f"Undo the change or, if it is intended, {accepting(label)}."
    has_new = any(row.outcome == "new" or row.provenance for row in rows)
    if has_new and any(row.outcome == "removed" for row in rows):
        text += " For a rename, give the old id as `was` in `bench.toml`."
    return text


def drift(ref: str) -> str:
    return (
        f"Small steps add up. Find them with `bench-action bisect --good {shlex.quote(ref)} "
        "--bad HEAD --filter ID`, or move the pinned ref in `bench.toml` if this is the new normal."
    )
