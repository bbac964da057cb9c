"""What the further checks found that does not fail the gate, and the way out of what does."""

from collections import defaultdict
from collections.abc import Iterator

from bench_action.patterns import covering
from bench_action.units import some_of
from bench_action.verdict.checks import replay_command, waiver
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.model import Waiver

_MOST = 5


def check_warnings(comparison: Comparison) -> Iterator[str]:
    """A warning for each benchmark that got worse, and one in all for those that did not."""
    command, worse, informing = comparison.evidence.command, {}, {}
    for id, pair in comparison.pairs.items():
        base, head = pair.base, pair.head
        if not head or head.is_broken or (base and head.code and base.code == head.code):
            continue
        weights = {check.name: check.weight for check in head.checks}
        for check in reversed(pair.checks):
            if check.ruling == "warning":
                worse[id] = check
            elif check.ruling == "info" and weights[check.name] == "wrong":
                informing[id] = check
    for id, check in list(worse.items())[:_MOST]:
        replay = replay_command(command, id, check)
        how = f" Replay it: `{replay}`" if replay else ""
        yield f"{id} differs from the base on inputs that it need not take: {check.message}.{how}"
    if len(worse) > _MOST:
        yield f"So do {some_of(list(worse)[_MOST:])}."
    for id, check in list(informing.items())[:1]:
        replay = replay_command(command, id, check)
        yield (
            f"Wrong on other inputs, with no base that is right on them, so not gating: "
            f"{some_of(list(informing), 3)}."
            + (f" See the first with `{replay}`" if replay else "")
        )


def waivers(comparison: Comparison) -> dict[str, Waiver]:
    """By id. All sizes of a function share one, where a pattern names just those."""
    alike: dict[tuple[object, tuple[str, ...]], list[str]] = defaultdict(list)
    for id, pair in comparison.pairs.items():
        head, names = pair.head, waiver(pair.checks)
        if head and names and (head.is_broken or not comparison.accepts(id)):
            skipped = sorted({*names, *comparison.policy.skips(pair.base, head)})
            alike[head.source or id, tuple(skipped)].append(id)
    found: dict[str, Waiver] = {}
    for (_, checks), ids in alike.items():
        pattern = covering(ids, comparison.evidence.known_ids())
        found |= {id: Waiver(table=pattern or id, skip_checks=list(checks)) for id in ids}
    return found
