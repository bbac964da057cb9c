"""Evidence from results that were measured elsewhere."""

from pathlib import Path

from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.measure.selection import Selection
from bench_action.pipeline import lineup
from bench_action.results import baseline
from bench_action.results.model import Evidence, Results
from bench_action.results.quantities import unit_factor
from bench_action.units import some_of
from bench_action.verdict import verify
from bench_action.verdict.expressions import ExpressionError, parse
from bench_action.verdict.scope import Names, UnknownName


def evidence(
    base: Results | None,
    head: Results,
    config: Config | None = None,
    config_name: str = "bench.toml",
    *,
    selection: Selection | None = None,
    paired: bool = False,
    threshold: float | None = None,
    accept: bool = False,
    is_shared: bool = False,
) -> Evidence:
    """Applies the config and the selection to both sides, in place.

    `is_shared`: the config also serves a suite, so it may name benchmarks that are not here.
    """
    found = Evidence(
        head=head, mode="paired" if paired else "baseline", threshold=threshold, accept=accept
    )
    sides = [head] if base is None else [head, base]
    if base is not None:
        _align(base, head)
        found.history = baseline.timeline(base) if base.history else []
        found.warnings += [w for w in base.warnings if base.tool and w not in head.warnings]
    if config is not None:
        for side in sides:
            _configure(side, config)
        ids = list(dict.fromkeys(id for side in sides for id in verify.known_ids(side)))
        if is_shared:
            found.warnings += _drop_others_rules(sides, config, config_name, ids)
        else:
            verify.validate(head, config_name, ids)
            lineup.refuse_unknown_tables(config, config_name, ids)
    if selection and selection != Selection():
        found.filtered = True
        _select(sides, selection)
    if base is not None:
        found.base = base.model_copy(update={"history": []})
        if paired:
            found.warnings += _pairing(base, head)
    return found


def serves_a_suite(config: Config, path: Path | None) -> bool:
    """Whether `run` would find benchmarks of its own through this config."""
    return bool(config.suite or config.command or (path and path.with_name("kernels").is_dir()))


def _align(base: Results, head: Results) -> None:
    """Gives the base the head's ids and units, where only their spelling differs."""
    heads, bases = head.by_id(), base.by_id()
    qualified = {b.name_and_scope: b.id for b in head.benchmarks if b.id not in bases}
    for old in base.benchmarks:
        if old.id not in heads and base.tool and head.tool:
            old.id = qualified.pop(old.name_and_scope, old.id)
        new = heads.get(old.id)
        if new is None or old.unit == new.unit:
            continue
        if factor := unit_factor(old.unit, new.unit):
            old.unit, old.runs = new.unit, [[v * factor for v in run] for run in old.runs]
            old.bounds = old.bounds and (old.bounds[0] * factor, old.bounds[1] * factor)


def _configure(results: Results, config: Config) -> None:
    for benchmark in results.benchmarks:
        overrides = config.overrides_for(benchmark.id) if config.benchmarks else None
        if results.tool and config.threshold is not None:  # ours carry their own
            benchmark.threshold = config.threshold
        if overrides and overrides.severity:
            benchmark.severity = overrides.severity
        if overrides and overrides.threshold is not None:
            benchmark.threshold = overrides.threshold
            benchmark.exact |= results.tool is not None
    results.verify = list({rule.expr: rule for rule in (*results.verify, *config.rules)}.values())
    results.derived = results.derived | config.derived


def _drop_others_rules(
    sides: list[Results], config: Config, config_name: str, ids: list[str]
) -> list[str]:
    """Leaves out what is about the suite, where `run` checks it. Returns a warning if any."""
    verify.validate(sides[0], config_name)
    names = Names(ids, sides[0].derived)

    def is_absent(text: str, is_condition: bool) -> bool:
        try:
            for name in parse(text, is_condition).names:
                names.figures(name)
        except ExpressionError as error:
            return isinstance(error, UnknownName)
        return False

    rules = [rule.expr for rule in config.verify if is_absent(rule.expr, True)]
    derived = {name for name, text in config.derived.items() if is_absent(text, False)}
    for side in sides:
        side.verify = [rule for rule in side.verify if rule.expr not in rules]
        side.derived = {name: text for name, text in side.derived.items() if name not in derived}
    if not rules:
        return []
    return [f"Skipped in {config_name}, as about other benchmarks: {some_of(rules, 3)}."]


def _select(sides: list[Results], selection: Selection) -> None:
    head = sides[0]
    offered = [benchmark for side in sides for benchmark in side.benchmarks]
    chosen = {b.id for b in offered if selection.takes(b.model_copy(update={"opt_in": False}))}
    if head.benchmarks and chosen.isdisjoint(head.by_id()):
        raise UserError(selection.why_empty(head.benchmarks))
    head.deselected = [*head.deselected, *{b.id: None for b in offered if b.id not in chosen}]
    for side in sides:
        side.benchmarks = [b for b in side.benchmarks if b.id in chosen]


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
