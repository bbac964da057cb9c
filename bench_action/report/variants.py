"""Comparison tables: the variants of one problem side by side, and the winner."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bench_action.report import safe
from bench_action.report.lines import NAME_LENGTH, Line
from bench_action.units import format_number, format_value

_TIE = 1.02
"""With one process each there is no spread to judge by, so this close is a tie."""


@dataclass(frozen=True)
class Entry:
    value: str
    """Its figure, or why it has none."""
    ratio: float | None = None
    """How many times worse than the best it is."""
    wins: bool = False

    def __str__(self) -> str:
        if self.ratio is None or self.ratio == 1:
            return self.value
        return f"{self.value} ({format_number(self.ratio)}×)"


@dataclass(frozen=True)
class Ranking:
    problem: str
    entries: dict[str, Entry]

    def entry(self, variant: str) -> Entry:
        return self.entries.get(variant, Entry(""))

    @property
    def winner(self) -> str:
        winners = [variant for variant, entry in self.entries.items() if entry.wins]
        return winners[0] if len(winners) == 1 else f"tie: {' / '.join(winners)}"


@dataclass(frozen=True)
class Table:
    variants: list[str]
    rankings: list[Ranking]


def tables(lines: Sequence[Line]) -> list[Table]:
    """A problem joins a table that has all its variants: some pairings are refused."""
    rankings = [c for problem, members in _problems(lines) if (c := _ranking(problem, members))]
    found: list[Table] = []
    for names in sorted(dict.fromkeys(tuple(c.entries) for c in rankings), key=len, reverse=True):
        if not any(set(names) <= set(table.variants) for table in found):
            found.append(Table(list(names), []))
    for ranking in rankings:
        table = next(table for table in found if ranking.entries.keys() <= set(table.variants))
        table.rankings.append(ranking)
    return found


def _problems(lines: Sequence[Line]) -> list[tuple[str, dict[str, Line]]]:
    by_size: dict[tuple[str | None, ...], list[Line]] = defaultdict(list)
    for line in lines:
        label = line.row.label
        if label and label.op and label.variant and line.state != "removed":
            by_size[line.row.group, label.op, label.dtype, label.shape].append(line)
    # A simulator runs a smaller size, and competes by its time for each operation.
    joined: dict[tuple[str | None, ...], list[Line]] = defaultdict(list)
    for key, members in by_size.items():
        is_alone = len(members) == 1 and _unit_cost(members)
        joined[(*key[:3], None) if is_alone else key] += members
    problems = []
    for (_, op, dtype, shape), members in joined.items():
        named = {safe.line(r.row.label.variant or "", 60): r for r in members if r.row.label}
        # A variant that appears twice means that the labels do not tell the problems apart.
        if len(named) == len(members):
            name = " ".join(filter(None, (op, shape, dtype)))
            problems.append((safe.line(name, NAME_LENGTH), named))
    return problems


def _unit_cost(members: Sequence[Line]) -> str | None:
    """A rate such as `ns_per_op` that all of them have."""
    rates = [line.row.head.rates if line.row.head else {} for line in members]
    return next(
        (k for k in rates[0] if k.startswith("ns_per_") and all(k in r for r in rates)), None
    )


def _ranking(problem: str, members: dict[str, Line]) -> Ranking | None:
    timed = {
        variant: (line, head)
        for variant, line in members.items()
        if (head := line.row.head) and head.median > 0 and not line.is_broken
    }
    lines = [line for line, _ in timed.values()]
    if len(timed) < 2 or len({(line.row.unit, line.row.better) for line in lines}) > 1:
        return None
    rate = _unit_cost(lines)
    power = 1 if lines[0].row.better == "lower" else -1
    costs, spreads, texts = {}, {}, {}
    for variant, (line, head) in timed.items():
        figure = head.rates[rate] if rate else head.median
        if figure <= 0:
            return None
        costs[variant] = figure**power
        ends = sorted((m * figure / head.median) ** power for m in head.medians if m > 0)
        trim = len(ends) // 4
        spreads[variant] = (ends[trim], ends[-1 - trim]) if ends else (costs[variant],) * 2
        per = safe.line(rate.removeprefix("ns_per_"), 40) if rate else ""
        texts[variant] = f"{format_value(figure)}/{per}" if rate else line.head
    best = min(costs, key=lambda variant: costs[variant])
    entries = {}
    for variant, line in members.items():
        if variant not in timed:
            entries[variant] = Entry("not timed" if line.row.identical else line.state)
            continue
        ratio = costs[variant] / costs[best]
        wins = ratio <= _TIE or spreads[variant][0] <= spreads[best][1]
        entries[variant] = Entry(texts[variant], ratio, wins)
    return Ranking(problem, entries)
