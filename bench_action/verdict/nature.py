"""What a metric's nature adds to the statistics: its resolution, and whether it has a direction."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bench_action.errors import UserError
from bench_action.policy import Rules
from bench_action.results.model import Measurement, Rule
from bench_action.results.summary import typical
from bench_action.stats.estimate import Estimate
from bench_action.verdict import timing
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.timing import Timing

_NOTHING = 0.01
"""Of the resolution: less than this is 0, and no percentage follows from it."""


def assess(comparison: Comparison, pair: Pair) -> Timing | str:
    """As `timing.assess`."""
    found = timing.assess(comparison, pair)
    base, head = pair.base, pair.head
    assert base and head
    is_moved = isinstance(found, str) or found.estimate.decision != "unchanged"
    if not (is_moved and all(side.runs and all(side.runs) for side in (base, head))):
        return found
    resolution = max(base.resolution, head.resolution)
    old, new = typical(base.runs), typical(head.runs)
    before, after = (float(side.pooled.mean()) for side in pair.samples)
    is_coarse = 100 * resolution > pair.rule.threshold * min(old, new)
    if is_coarse and max(abs(new - old), abs(after - before)) < resolution:
        note = "the difference is too small to be measured"
        same = Estimate("unchanged", None, tested=False, note=note)
        return Timing(same, pair.rule.threshold, len(head.runs))
    if head.better == "lower" and 0 <= min(old, new) < _NOTHING * resolution:
        found = _with_zero(comparison, pair, resolution, is_rising=old < new)
    if isinstance(found, Timing) and head.undirected and pair.rule.severity == "info":
        return f"nothing says which way is better, and it went from {old:g} to {new:g}"
    return found


def require_a_direction(records: Iterable[Measurement], rules: Rules) -> None:
    """Refuses a file, or a command's output, that would pass whatever its figures were."""
    outputs: dict[str | None, list[Measurement]] = defaultdict(list)
    for record in records:
        if record.runs:
            outputs[record.command].append(record)
    for command, found in outputs.items():
        undirected = [record for record in found if record.undirected]
        if not undirected or any(rules.rule(record).severity != "info" for record in found):
            continue
        # Where bench.toml itself says `info`, a direction would change nothing.
        directed = (record.but(severity="critical", declared=Rule()) for record in undirected)
        if first := next((r for r in directed if rules.rule(r).severity != "info"), None):
            place = f"the output of '{command}'" if command else "these results"
            unit = f" ({first.unit})" if first.unit else ""
            raise UserError(
                f"nothing in {place} can fail the gate: nothing says which way is better for "
                f"'{first.id}'{unit}. Add this to bench.toml, with \"higher\" if that is better:\n"
                f'[benchmarks.{json.dumps(first.id, ensure_ascii=False)}]\nbetter = "lower"'
            )


def _with_zero(
    comparison: Comparison, pair: Pair, resolution: float, is_rising: bool
) -> Timing | str:
    """The usual test, with 0 taken as half the resolution: any real amount is twice that."""
    base, head = (
        side and side.but(runs=[[max(v, resolution / 2) for v in run] for run in side.runs])
        for side in (pair.base, pair.head)
    )
    found = timing.assess(comparison, replace(pair, base=base, head=head))
    if isinstance(found, str):
        return found
    change, note = (None, "it was 0") if is_rising else (-1.0, None)
    estimate = replace(found.estimate, change=change, interval=None, note=note)
    # The ratio is made up, so its size must not fail a count that flickers between 0 and 1.
    old, new = (side.independent for side in pair.samples)
    if is_rising and min(new) <= max(old) and (estimate.surely_slower or not estimate.tested):
        estimate = replace(estimate, decision="inconclusive", surely_slower=False)
    return replace(found, estimate=estimate)
