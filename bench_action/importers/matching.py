"""Sets two files' results side by side, where only the other file shows what a result is."""

import itertools
import re
from collections import Counter

from bench_action.importers import catch2
from bench_action.patterns import without_metric
from bench_action.results.model import Measurement, Results
from bench_action.results.quantities import quantity

LEFT_OVER = "it was not measured: these are the base's own samples"

_CUT = "..."
_LINE_BREAKS = re.compile(r"[\s-]++")
_MOST_PAIRS = 1_000_000
# Two runs of a fast benchmark on a console that rounds can agree in a few short numbers.
_FEWEST_VALUES, _FEWEST_DIGITS = 3, 30


def matched(base: Results, head: Results) -> tuple[Results, Results]:
    base = _with_whole_names(base, head)
    return base, _without_left_overs(base, _with_failures(base, head))


def _with_whole_names(base: Results, head: Results) -> Results:
    """The base under the head's ids, where a console wrapped or cut a name on either side."""
    old, new = base.by_id(), head.by_id()
    removed = [record for id, record in old.items() if id not in new]
    added = [record for id, record in new.items() if id not in old]
    wraps = catch2.NAME in f"{base.tool} {head.tool}"
    if len(removed) * len(added) > _MOST_PAIRS:
        return base
    pairs = [
        (one.id, other.id)
        for one in removed
        for other in added
        if one.unit == other.unit and _may_be_one(one.id, other.id, wraps)
    ]
    uses = Counter(id for pair in pairs for id in pair)
    ids = {one: other for one, other in pairs if uses[one] == uses[other] == 1}
    records = [r.but(id=ids[r.id]) if r.id in ids else r for r in base.benchmarks]
    return base.but(benchmarks=records)


def _with_failures(base: Results, head: Results) -> Results:
    """The head, in which a benchmark of the base's has failed if an error stands under its name."""
    records = head.by_id()
    for old in base.benchmarks:
        has_result = old.id in records and records[old.id].runs
        if old.runs and not has_result and (error := head.possible_errors.get(old.id)):
            records[old.id] = old.but(status="error", message=error, runs=[], bounds=None)
    return head.but(benchmarks=list(records.values()))


def _without_left_overs(base: Results, head: Results) -> Results:
    """The head without the base's runs. A cached folder or file keeps what no later run wrote."""
    old = base.by_id()
    repeated = {r.id for r in head.benchmarks if r.id in old and _begins_with(r, old[r.id])}
    proven = {id for id in repeated if _is_unrepeatable(old[id])}
    if not proven:
        return head

    def fresh(record: Measurement) -> Measurement:
        if record.id not in repeated or proven.isdisjoint((record.id, without_metric(record.id))):
            return record
        runs = record.runs[len(old[record.id].runs) :]
        return record.but(runs=runs, bounds=None, message=None if runs else LEFT_OVER)

    return head.but(benchmarks=list(map(fresh, head.benchmarks)))


def _may_be_one(one: str, other: str, wraps: bool) -> bool:
    if _CUT in one or _CUT in other:
        starts = sorted((name.partition(_CUT)[0] for name in (one, other)), key=len)
        ends = sorted((name.rpartition(_CUT)[2] for name in (one, other)), key=len)
        is_long = len(starts[0] + ends[0]) >= 30
        return is_long and starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
    is_long = wraps and min(len(one), len(other)) > catch2.NAME_WIDTH
    return is_long and _LINE_BREAKS.sub("", one) == _LINE_BREAKS.sub("", other)


def _begins_with(new: Measurement, old: Measurement) -> bool:
    is_same = bool(old.runs) and new.runs[: len(old.runs)] == old.runs
    return is_same and (new.bounds == old.bounds or len(new.runs) > len(old.runs))


def _is_unrepeatable(record: Measurement) -> bool:
    """Whether a second measurement could not give these very numbers, as it could a count's."""
    if not (record.unit == "ns" or quantity(record.unit).dimension.endswith("/s")):
        return False
    values = sorted(set(itertools.islice(itertools.chain(record.bounds or (), *record.runs), 100)))
    if len({f"{high - low:.3e}" for low, high in itertools.pairwise(values)}) == 1:
        return False  # the consecutive ticks of a coarse clock
    digits = {f"{value:.11e}".partition("e")[0].replace(".", "").rstrip("0") for value in values}
    return len(digits) >= _FEWEST_VALUES and sum(map(len, digits)) >= _FEWEST_DIGITS
