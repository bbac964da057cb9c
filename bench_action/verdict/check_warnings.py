"""What the further checks found that does not fail the gate, and the way out of what does."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bench_action.patterns import covering
from bench_action.units import some_of
from bench_action.verdict.checks import replay_command, waiver
from bench_action.verdict.comparison import Comparison

_MOST = 5


def check_warnings(comparison: Comparison) -> Iterator[str]:
    """A warning for each benchmark that got worse, and one in all for those that did not."""
    command, worse, informing, waivers = comparison.evidence.command, {}, {}, {}
    for id, pair in comparison.pairs.items():
        base, head = pair.base, pair.head
        if (names := waiver(pair.checks)) and (
            (head and head.is_broken) or not comparison.accepts(id)
        ):
            waivers[id] = sorted({*names, *comparison.policy.skips(base, head)}) if head else names
        if not head or head.is_broken or (base and head.code and base.code == head.code):
            continue
        weights = {check.name: check.weight for check in head.checks}
        for check in reversed(pair.checks):
            if check.ruling == "warning":
                worse[id] = check
            elif check.ruling == "info" and weights[check.name] == "wrong":
                informing[id] = check
    yield from _ways_out(comparison, waivers)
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


def _ways_out(comparison: Comparison, waivers: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """One for all sizes of a function, where a pattern names just those."""
    alike: dict[object, list[str]] = defaultdict(list)
    for id, names in waivers.items():
        alike[comparison.head[id].source or id, *names].append(id)
    for ids in alike.values():
        pattern = covering(ids, comparison.evidence.known_ids())
        for table in [pattern] if pattern else ids:
            yield (
                f"If `{table}` need not pass the check that it fails, put `skip_checks = "
                f"{json.dumps(waivers[ids[0]])}` under "
                f"`[benchmarks.{json.dumps(table, ensure_ascii=False)}]` in bench.toml, and "
                "accept that."
            )
