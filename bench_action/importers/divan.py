"""divan's tree, as `cargo bench` prints it."""

import itertools
import re
from dataclasses import dataclass, field

from bench_action.importers import crashes, identity
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, quantity

NAME = "divan"

_HEADER = re.compile(r"fastest ++│ slowest ++│ median ++│ mean ++│")
_BRANCH = re.compile(r"[├╰]─ ")
_CELL = re.compile(rf" *+({NUMBER})(?: (\S++))? *+")
_LABEL = re.compile(r"(?<= )(max alloc|dealloc|alloc|grow|shrink):")
_COUNTS = re.compile(r"│ \d++ ++│ \d++ *+$")
_TIMES = {"m": "min", "h": "hr"}


@dataclass
class _Node:
    name: str
    is_ignored: bool = False
    is_parent: bool = False
    label: str = ""
    """Of the rows being read below it."""
    time: tuple[float, str] | None = None
    rates: list[tuple[float, str]] = field(default_factory=list)
    amounts: dict[str, dict[str, float]] = field(default_factory=dict)
    """By label, the count and the bytes."""
    is_damaged: bool = False


def recognises(text: str) -> bool:
    return "│ slowest" in text and bool(_HEADER.search(text))


def read(text: str, builder: Builder) -> int:
    parts = _HEADER.split(text)
    nodes: list[_Node] = []
    for before, table in itertools.pairwise(parts):
        nodes = _nodes("".join(before[-500:].split()[-1:]), table)
        _add([node for node in nodes if not node.is_parent], builder)
    end = text.rfind("│")
    if nodes and not (nodes[-1].time or nodes[-1].is_ignored):
        if crash := crashes.find(text, end):
            builder.fail(nodes[-1].name, f"it crashed: {crash}")
        elif not text.endswith("\n"):
            raise Truncated("its last benchmark has no result")
    return end


def _nodes(root: str, table: str) -> list[_Node]:
    """A name is printed before its benchmark runs, so the figures may come lines later."""
    nodes: list[_Node] = []
    path = [_Node(root)]
    for line in table.split("\n"):
        if branch := _BRANCH.search(line):
            indent = line[: branch.start()]
            del path[1 + (len(indent) - len(indent.rstrip("│ "))) // 3 :]
            name, _, line = line[branch.end() :].partition("  ")
            path[-1].is_parent = True
            path.append(_Node(f"{path[-1].name}::{name}", is_ignored="(ignored)" in line))
            nodes.append(path[-1])
            check_count(len(nodes))
        elif nodes and nodes[-1].time and _COUNTS.search(line):  # its name was lost
            nodes.append(_Node(""))
        if nodes and "│" in line:
            _read_row(line, nodes[-1])
    return nodes


def _read_row(line: str, node: _Node) -> None:
    if label := _LABEL.search(line):
        node.label = label[1]
        node.amounts.setdefault(node.label, {})
        return
    cells = line.rsplit("│", 5)
    figures = [_CELL.fullmatch(cell) for cell in cells[1:4]]
    if len(cells) < 6 or not (all(figures) and (median := figures[1])):
        node.is_damaged |= any(map(_CELL.fullmatch, cells))
        return
    value, unit = number(median[1]), _TIMES.get(median[2], median[2] or "")
    if cells[4].strip():  # only the row of times has a count of samples
        node.time = value, unit
    elif unit.endswith(("/s", "Hz")):
        node.rates.append((value, unit))
    else:
        rows, kind = node.amounts.setdefault(node.label, {}), "B/op" if unit else "allocs/op"
        node.is_damaged |= kind in rows or not node.label
        rows.setdefault(kind, value * quantity(unit).factor)


def _add(leaves: list[_Node], builder: Builder) -> None:
    # It prints nothing for no allocations, so only other benchmarks show that they were counted.
    is_profiled = any(leaf.label for leaf in leaves)
    scopes = identity.scopes(identity.Case(leaf.name, builder.target) for leaf in leaves)
    for leaf, scope in zip(leaves, scopes, strict=True):
        if leaf.is_ignored:
            builder.skip(leaf.name, "it is ignored", scope)
        elif leaf.is_damaged or not (leaf.time and leaf.name):
            builder.unreadable(leaf.name, scope=scope)
        if not (leaf.time and leaf.name):
            continue
        builder.add(leaf.name, [[leaf.time[0]]], leaf.time[1], scope=scope)
        for rate, unit in leaf.rates:
            meaning = quantity(unit)
            runs = [[rate * meaning.factor]]
            builder.add(leaf.name, runs, meaning.dimension, metric="throughput", scope=scope)
        if not is_profiled:
            continue
        for metric, unit in (("allocs", "allocs/op"), ("allocated", "B/op")):
            amount = None if leaf.is_damaged else leaf.amounts.get("alloc", {unit: 0.0}).get(unit)
            builder.add(leaf.name, [[amount]], unit, metric=metric, scope=scope)
