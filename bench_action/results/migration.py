"""Brings a file that an earlier release stored up to today's fields, before it is validated.

Nothing else knows of earlier releases. Each step leaves a file of today as it is.
"""

import contextlib
from typing import Any

Json = dict[str, Any]


def upgrade(document: Any, format: str) -> None:
    """In place. What is malformed is left for validation to name."""
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        _BY_FORMAT[format](document)


def _results(results: Json) -> None:
    for record in results.get("benchmarks", ()):
        if record.get("declared") is None:
            _declare(record)
            _drop_absolute_paths(record.get("workload") or {})
        for check in record.get("checks", ()):
            if check["name"] == "returned":  # nothing can weigh its sums any more
                check |= {"status": "unavailable", "given": ""}  # the text may be a secret


def _declare(record: Json) -> None:
    """Only the rule in force was stored. A function may have set its threshold, and keeps it."""
    is_function = record.get("source") and not record.get("command")
    own = ("severity", "threshold") if is_function else ("severity",)
    record["declared"] = {name: record[name] for name in own if name in record}


def _drop_absolute_paths(workload: Json) -> None:
    """They began with a checkout's own path, so they would never equal today's relative ones."""
    params = workload.get("params", {})
    for name in [name for name, value in params.items() if value.startswith("/")]:
        del params[name]


def _report(report: Json) -> None:
    """Warnings had no objection, and a job that merges the report may gate on them."""
    if "accept_only" in report:  # it came with the objections
        return
    for item in (*report.get("benchmarks", ()), *report.get("verify", ())):
        is_slower = item.get("outcome") == "regressed"
        if (is_slower or item.get("passed") is False) and not item.get("fails"):
            severity, accepted = item.get("severity", "critical"), item.get("accepted", False)
            objection = {"severity": severity, "acceptable": is_slower or accepted}
            item["objection"] = item.get("objection") or objection


def _verdict(verdict: Json) -> None:
    for report in verdict.get("reports", {}).values():
        _report(report)
    if piece := verdict.get("piece"):
        piece["policy"] = piece.get("policy") or _policy(piece)
        _evidence(piece["evidence"])
        for results in piece.get("previous", ()):
            _results(results)


def _policy(piece: Json) -> Json:
    """A shard's policy was spread over its evidence."""
    evidence = piece["evidence"]
    head, pinned = evidence["head"], evidence.get("pinned")
    rules = {name: head[name] for name in ("verify", "derived") if name in head}
    policy = {
        "head": {**rules, "as_stored": True},
        "threshold": evidence.get("threshold"),
        "accept": evidence.get("accept", False),
        "fail_on": piece.get("fail_on", "critical"),
    }
    if pinned:
        threshold = pinned["evidence"].get("threshold")
        policy["pin"] = {"ref": "", "threshold": threshold, "severity": pinned["severity"]}
    return policy


def _evidence(evidence: Json) -> None:
    for side in filter(None, (evidence["head"], evidence.get("base"))):
        _results(side)
    if pinned := evidence.get("pinned"):
        _evidence(pinned["evidence"])


_BY_FORMAT = {
    "bench-action/results": _results,
    "bench-action/report": _report,
    "bench-action/verdict": _verdict,
}
