"""The base of a merge queue's entry, and what is accepted against it.

A queue can be set to merge a failed entry along with a later one that passes. So an entry is
compared with the branch that the queue merges into, and each entry in between brings what its own
label accepts.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

from bench_action.action import acceptance, earlier_runs
from bench_action.action.acceptance import Acceptance
from bench_action.action.job import Job
from bench_action.errors import UserError
from bench_action.github import commits, merge_queue
from bench_action.github.api import GitHubError
from bench_action.github.checkout import Checkout
from bench_action.github.merge_queue import Entry
from bench_action.github.model import MergeGroup
from bench_action.policy import Allowance
from bench_action.policy.acceptance import limits
from bench_action.units import some_of


@dataclass(frozen=True)
class Queued:
    base: str
    accepted: Acceptance


def resolve(job: Job, group: MergeGroup, checkout: Checkout | None) -> Queued:
    own = acceptance.of_pull(job, job.trigger.pull) if job.trigger.pull else Acceptance()
    target = job.trigger.target or ""
    try:
        base = commits.merge_base(job.api, target, group.head_sha)
        entries = merge_queue.ahead(job.api, group, base)
    except GitHubError as error:
        if not (tip := checkout and checkout.branch(target)):
            raise
        if tip != group.base_sha:
            own.warnings.append(
                "The entries ahead in the queue could not be listed, so their labels accept "
                f"nothing: {error.advice('contents: read')}"
            )
        return Queued(tip, own)

    ahead = [(entry, acceptance.of_pull(job, entry.pull)) for entry in entries]
    if not all(one.everything for one in (own, *dict(ahead).values())) and ahead:
        ahead = [(entry, _narrowed(job, entry.pull, one)) for entry, one in ahead]
        own = _narrowed(job, job.trigger.pull or 0, own)
        # What is accepted whole at the queue's front can be left out of the comparison exactly.
        while ahead and ahead[0][1].everything:
            base = ahead.pop(0)[0].commit
    return Queued(base, _combined(ahead, own))


def _narrowed(job: Job, number: int, accepted: Acceptance) -> Acceptance:
    """A bare label covers what moved in its own pull request, and no other entry's slowdown."""
    if not accepted.everything:
        return accepted
    with contextlib.suppress(UserError):
        reports = earlier_runs.reports_of_pull(job, number)
        # A change to the rules holds only where the head's config is trusted whole.
        if reports and not any(r.policy or any(c.accepted for c in r.verify) for r in reports):
            rows = [row for report in reports for row in report.benchmarks]
            rows += [row for report in reports if report.drift for row in report.drift.benchmarks]
            moved = (row.id for row in rows if row.outcome not in ("unchanged", "improved"))
            only = [Allowance(pattern=id) for id in dict.fromkeys(moved)]
            return Acceptance(only=only, warnings=accepted.warnings)
    return accepted


def _combined(ahead: Sequence[tuple[Entry, Acceptance]], own: Acceptance) -> Acceptance:
    if not ahead:
        return own
    parts = [*(one for _, one in ahead), own]
    numbers = some_of([str(entry.pull) for entry, _ in ahead])
    warnings = [f"The head also holds the pull requests ahead of it in the queue: {numbers}."]
    warnings += (text for part in parts for text in part.warnings)
    if not any(part.everything for part in parts):
        return Acceptance(only=compounded([part.only for part in parts]), warnings=warnings)
    if not all(part.everything for part in parts):
        warnings.append("One entry's label accepts everything, here for the other entries too.")
    return Acceptance(everything=True, warnings=warnings)


def compounded(entries: Sequence[Sequence[Allowance]]) -> list[Allowance]:
    """Two entries that may each slow a benchmark by 10% may together slow it by 21%."""
    found = []
    for pattern in dict.fromkeys(one.pattern for own in entries for one in own):
        factor = 1.0
        for own in entries:
            exact = [one for one in own if one.pattern == pattern]
            factor *= 1 + limits(exact or own, [pattern]).get(pattern, 0)
        up_to = round(100 * factor - 100, 4) if factor < math.inf else None
        found.append(Allowance(pattern=pattern, up_to=up_to))
    return found
