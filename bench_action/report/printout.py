"""A titled table with notes, in any format: what `list`, `devices` and `calibrate` print."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bench_action.report import Format, dump_json, grid, markup, safe, spreadsheet

_PAGE = """\
<h1>{{ printout.title }}</h1>
<div class="scroll"><table class="sortable" id="sheet">
<thead><tr>{% for title in printout.columns %}<th>{{ title }}</th>{% endfor %}</tr></thead>
<tbody>{% for row in rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</tbody></table></div>
{% for note in printout.notes %}<p>{{ note }}</p>{% endfor %}
{% if printout.snippet %}<pre>{{ printout.snippet }}</pre>{% endif %}
"""


@dataclass(frozen=True)
class Printout:
    title: str
    columns: Mapping[str, Sequence[str]]
    data: object
    """What JSON prints."""
    notes: Sequence[str] = ()
    snippet: str = ""
    """TOML, ready to paste."""

    def render(self, format: Format, screen: grid.Screen) -> str:
        rows = list(zip(*self.columns.values(), strict=True))
        if format == "json":
            return dump_json(self.data)
        if format == "csv":
            return spreadsheet.table(list(self.columns), rows)
        if format == "html":
            from markupsafe import Markup

            from bench_action.report import html

            template = html.templates(html.__name__).from_string(_PAGE)
            return html.page(self.title, Markup(template.render(printout=self, rows=rows)))
        lines = self._terminal(screen) if format == "terminal" else self._markdown(rows)
        return "\n".join(lines) + "\n"

    def _terminal(self, screen: grid.Screen) -> Iterator[str]:
        yield from screen.wrap(safe.line(self.title), "bold")
        yield ""
        columns = [
            grid.Column(title, [safe.line(cell) for cell in cells], is_figure=False)
            for title, cells in self.columns.items()
        ]
        yield from (line for lines in grid.layout(columns, screen) for line in lines)
        for note in self.notes:
            yield from ("", *screen.wrap(safe.line(note)))
        if self.snippet:
            yield from ("", safe.block(self.snippet))

    def _markdown(self, rows: Sequence[Sequence[str]]) -> Iterator[str]:
        yield f"### {safe.prose(self.title)}\n"
        yield f"{markup.row(*self.columns)}\n{'|---' * len(self.columns)}|"
        yield from (markup.row(*map(markup.cell, row)) for row in rows)
        yield from (f"\n{safe.prose(note)}" for note in self.notes)
        if self.snippet:
            yield f"\n{safe.fenced(self.snippet, 'toml')}"
