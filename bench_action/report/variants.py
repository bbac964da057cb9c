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
class Placing:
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
class Contest:
    problem: str
    entries: dict[str, Placing]

    def entry(self, variant: str) -> Placing:
        return self.entries.get(variant, Placing(""))

    @property
    def winner(self) -> str:
        winners = [variant for variant, entry in self.entries.items() if entry.wins]
        return winners[0] if len(winners) == 1 else f"tie: {' / '.join(winners)}"


@dataclass(frozen=True)
class Table:
    variants: list[str]
    contests: list[Contest]


def tables(lines: Sequence[Line]) -> list[Table]:
    """A problem joins a table that has all its variants: some pairings are refused."""
    contests = [c for problem, rivals in _problems(lines) if (c := _contest(problem, rivals))]
    found: list[Table] = []
    for names in sorted(dict.fromkeys(tuple(c.entries) for c in contests), key=len, reverse=True):
        if not any(set(names) <= set(table.variants) for table in found):
            found.append(Table(list(names), []))
    for contest in contests:
        table = next(table for table in found if contest.entries.keys() <= set(table.variants))
        table.contests.append(contest)
    return found


def _problems(lines: Sequence[Line]) -> list[tuple[str, dict[str, Line]]]:
    by_size: dict[tuple[str | None, ...], list[Line]] = defaultdict(list)
    for line in lines:
        label = line.row.label
        if label and label.op and label.variant and line.state != "removed":
            by_size[line.row.group, label.op, label.dtype, label.shape].append(line)
    # A simulator runs a smaller size, and competes by its time for each operation.
    joined: dict[tuple[str | None, ...], list[Line]] = defaultdict(list)
    for key, rivals in by_size.items():
        is_alone = len(rivals) == 1 and _unit_cost(rivals)
        joined[(*key[:3], None) if is_alone else key] += rivals
    problems = []
    for (_, op, dtype, shape), rivals in joined.items():
        named = {safe.line(r.row.label.variant or "", 60): r for r in rivals if r.row.label}
        # A variant that appears twice means that the labels do not tell the problems apart.
        if len(named) == len(rivals):
            name = " ".join(filter(None, (op, shape, dtype)))
            problems.append((safe.line(name, NAME_LENGTH), named))
    return problems


def _unit_cost(rivals: Sequence[Line]) -> str | None:
    """A rate such as `ns_per_op` that all of them have."""
    rates = [line.row.head.rates if line.row.head else {} for line in rivals]
    return next(
        (k for k in rates[0] if k.startswith("ns_per_") and all(k in r for r in rates)), None
    )


def _contest(problem: str, rivals: dict[str, Line]) -> Contest | None:
    timed = {
        variant: (line, head)
        for variant, line in rivals.items()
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
    for variant, line in rivals.items():
        if variant not in timed:
            entries[variant] = Placing("not timed" if line.row.identical else line.state)
            continue
        ratio = costs[variant] / costs[best]
        wins = ratio <= _TIE or spreads[variant][0] <= spreads[best][1]
        entries[variant] = Placing(texts[variant], ratio, wins)
    return Contest(problem, entries)
