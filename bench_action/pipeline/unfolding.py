"""Lines up the benchmarks of `[[command]]`s, whose ids are known only after the first round."""

from collections.abc import Collection, Sequence

from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.measure.selection import Selection, reaches_into
from bench_action.results.model import Evidence, Measurement
from bench_action.verdict.expressions import parse


def folded(stored: Sequence[Measurement]) -> list[Measurement]:
    """A baseline's records as a run offers them: one for each command."""
    offers = {b.command or b.id: b for b in stored}
    return [b.model_copy(update={"id": id}) if b.command else b for id, b in offers.items()]


def named_within(config: Config, commands: Collection[str]) -> list[str]:
    """What expressions and tables call benchmarks of these commands. Only a run could refute it."""
    texts = [(rule.expr, True) for rule in config.verify]
    texts += [(text, False) for text in config.derived.values()]
    targets = [name.target for text in texts for name in parse(*text).names]
    return [t for t in (*targets, *config.benchmarks) if any(reaches_into(c, t) for c in commands)]


def unfold(evidence: Evidence, selection: Selection, config: Config) -> list[str]:
    """Apply what was decided of each command to its benchmarks. Returns the head's known ids."""
    head, base = evidence.head, evidence.base
    members = [b for side in (head, base) if side for b in side.benchmarks if b.command]
    offered = list(head.benchmarks)
    left_out, dormant = set(head.deselected), set(head.dormant)
    narrow = Selection(filters=selection.filters or ["*"])

    def is_taken(b: Measurement) -> bool:
        if b.id == b.command and b.is_sound:  # timed as a whole, so there is nothing to reach into
            return narrow.takes(b.model_copy(update={"command": None}))
        return narrow.takes(b)

    dropped = {b.id: None for b in members if b.command in left_out or not is_taken(b)}
    head.benchmarks = [b for b in head.benchmarks if b.id not in dropped]
    if offered and not head.benchmarks and not evidence.shard:
        raise UserError(narrow.why_empty(offered))
    if base and evidence.mode == "paired":
        base.benchmarks = [b for b in base.benchmarks if b.id not in dropped]
    head.dormant += [b.id for b in members if b.command in dormant and b.id not in dormant]

    ran = {b.command for b in offered if b.command and not b.is_broken}
    unproven = named_within(config, {command.id for command in config.command} - ran)
    present = head.by_id()
    head.deselected += [
        id for id in dict.fromkeys([*dropped, *unproven]) if not (id in left_out or id in present)
    ]
    if evidence.shard and evidence.family:
        # The other shards' commands are taken to report as many benchmarks as this one's.
        own = [b.command for b in head.benchmarks if b.command]
        evidence.family += (len(own) - len(set(own))) * evidence.shard.count
    return [*present, *head.deselected, *head.dormant]
