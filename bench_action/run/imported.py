"""Evidence from results that were measured elsewhere."""

from pathlib import Path

from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.importers import directions, matching
from bench_action.policy import Policy, Rules
from bench_action.results import alignment, baseline, renames
from bench_action.results.model import Evidence, Measurement, Results
from bench_action.schedule import lineup
from bench_action.selection import Selection
from bench_action.units import some_of
from bench_action.verdict import verify
from bench_action.verdict.expressions import ExpressionError, parse
from bench_action.verdict.scope import Names, UnknownName


def gather(
    base: Results | None,
    head: Results,
    config: Config | None = None,
    config_name: str = "bench.toml",
    *,
    selection: Selection | None = None,
    paired: bool = False,
    flags: Policy | None = None,
    is_shared: bool = False,
) -> tuple[Evidence, Policy]:
    """`is_shared`: the config also serves a suite, so it may name benchmarks that are not here."""
    warnings = []
    flags = flags or Policy()
    flags = flags.but(renames=head.was | (config.renames if config else {}) | flags.renames)
    ids = list(dict.fromkeys(id for side in (head, base) if side for id in side.known_ids()))
    if base is not None:
        records = renames.base_with_new_ids(flags.renames, base, head).benchmarks
        if base.tool and head.tool:
            records = alignment.with_ids_of(records, head.benchmarks)
        base = base.but(benchmarks=alignment.in_units_of(records, head.benchmarks))
        if head.tool:
            base, head = matching.matched(base, head)
        warnings += [w for w in base.warnings if base.tool and w not in head.warnings]
    if config and head.tool:
        base, head = base and _directed(base, config), _directed(head, config)
    history = baseline.timeline(base) if base and base.history else []
    rules = [Rules.stored_in(side, config) for side in (head, base) if side]
    if config is not None:
        verify.validate(rules[0], config_name, None if is_shared else ids)
        if is_shared:
            rules, skipped = _without_others(rules, config, ids)
            text = f"Skipped in {config_name}, as about other benchmarks: {some_of(skipped, 3)}."
            warnings += [text] if skipped else []
        else:
            lineup.refuse_unknown_tables(config, config_name, ids)
    is_filtered = selection not in (None, Selection())
    if selection and is_filtered:
        offered = [*head.benchmarks, *(base.benchmarks if base else ())]
        base, head = _selected(base, head, offered, selection)
        warnings += selection.idle([b for b in offered if selection.takes(b)], offered)
    evidence = Evidence(
        head=head,
        base=base and base.but(history=[]),
        mode="paired" if paired else "baseline",
        filtered=is_filtered,
        history=history,
        warnings=warnings + (_pairing(base, head) if base and paired else []),
    )
    return evidence, flags.but(head=rules[0], base=base and rules[-1])


def _directed(side: Results, config: Config) -> Results:
    return side.but(benchmarks=[directions.as_configured(b, config) for b in side.benchmarks])


def serves_a_suite(config: Config, path: Path | None) -> bool:
    """Whether `run` would find benchmarks of its own through this config."""
    return bool(config.suite or config.command or (path and path.with_name("kernels").is_dir()))


def _without_others(
    sides: list[Rules], config: Config, ids: list[str]
) -> tuple[list[Rules], list[str]]:
    """Leaves out what is about the suite, where `run` checks it; and says which conditions."""
    names = Names(ids, sides[0].derived)

    def is_absent(text: str, is_condition: bool) -> bool:
        try:
            for name in parse(text, is_condition).names:
                names.figures(name)
        except ExpressionError as error:
            return isinstance(error, UnknownName)
        return False

    skipped = [rule.expr for rule in config.verify if is_absent(rule.expr, True)]
    derived = {name for name, text in config.derived.items() if is_absent(text, False)}
    kept = [
        side.but(
            verify=[rule for rule in side.verify if rule.expr not in skipped],
            derived={name: text for name, text in side.derived.items() if name not in derived},
        )
        for side in sides
    ]
    return kept, skipped


def _selected(
    base: Results | None, head: Results, offered: list[Measurement], selection: Selection
) -> tuple[Results | None, Results]:
    chosen = {b.id for b in offered if selection.takes(b.but(opt_in=False))}
    if head.benchmarks and chosen.isdisjoint(head.by_id()):
        raise UserError(selection.why_empty(head.benchmarks))

    def narrowed(side: Results) -> Results:
        return side.but(benchmarks=[b for b in side.benchmarks if b.id in chosen])

    left_out = [*head.deselected, *{b.id: None for b in offered if b.id not in chosen}]
    return base and narrowed(base), narrowed(head).but(deselected=left_out)


def _pairing(base: Results, head: Results) -> list[str]:
    bases = base.by_id()
    counts = {
        new.id: (len(old.runs), len(new.runs))
        for new in head.benchmarks
        if (old := bases.get(new.id)) and old.runs and new.runs
    }
    for id, (before, after) in counts.items():
        if before != after:
            raise UserError(
                f"--paired needs the same rounds on both sides, and '{id}' has {before} runs in "
                f"the base and {after} in the head. Take them again in turns, or drop --paired."
            )
    if counts and all(count == (1, 1) for count in counts.values()):
        return [
            "--paired had nothing to pair: each file holds one run. Append a run to each file in "
            "every round, or give a CSV a `run` column."
        ]
    return []
