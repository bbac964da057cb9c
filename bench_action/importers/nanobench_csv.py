"""nanobench: what `render` writes with `templates::csv()`."""

from bench_action.importers import columns, identity, nanobench
from bench_action.importers.builder import Builder

NAME = nanobench.NAME

_LAYOUT = columns.Layout(text=("name", "title"), numbers=("elapsed", "batch", "instructions"))


def recognises(text: str) -> bool:
    return _LAYOUT.is_in(text)


def read(text: str, builder: Builder) -> int:
    for table in _LAYOUT.tables(text):
        results = [
            nanobench.Result.of_calls(
                identity.Case(cells["name"], cells["title"]),
                [numbers["elapsed"]],
                [numbers["instructions"]],
                numbers["batch"],
            )
            for cells, numbers in table.rows
        ]
        nanobench.add(results, builder)
        if table.damaged:
            builder.unreadable("")
    return text.rfind('";')
