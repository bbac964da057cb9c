"""A history as one HTML file, fit for GitHub Pages.

The tables are in the page. A benchmark's chart is drawn from embedded data when its row is
opened: hundreds of charts of a thousand runs would take a browser seconds.
"""

from importlib import resources
from typing import Any

from markupsafe import Markup

from bench_action.history.model import History
from bench_action.history.timeline import utc
from bench_action.report import html, safe
from bench_action.report.history.view import Part, TrendLine, day, move, short
from bench_action.report.html.plot import Axis, svg

_PACKAGE = "bench_action.report.history"
_SPARK_POINTS = 60
_SPARK_WIDTH, _SPARK_HEIGHT = 160, 26
_MOST_MOVES = 4


def render(history: History) -> str:
    parts = [Part(timeline) for timeline in history.timelines]
    data = {"repository": history.repository_url, "timelines": [_data(part) for part in parts]}
    template = html.templates(_PACKAGE).get_template("dashboard.html.jinja")
    body = template.render(
        history=history,
        parts=parts,
        data=html.json_script("history", data),
        move=move,
        day=day,
        short=short,
        text=safe.line,
        spark=_spark,
        most_moves=_MOST_MOVES,
    )
    assets = resources.files(_PACKAGE) / "templates"
    style, script = ((assets / f"dashboard.{end}").read_text("utf-8") for end in ("css", "js"))
    return html.page("Benchmark history", Markup(body), style, script)


def _data(part: Part) -> dict[str, Any]:
    timeline = part.timeline
    return {
        "runs": [
            (f"{utc(run.created):%Y-%m-%d %H:%M}", safe.line(run.commit or "", 64), run.device)
            for run in timeline.runs
        ],
        "devices": [safe.line(str(device), 200) for device in timeline.devices],
        "benchmarks": [
            {
                "unit": safe.line(line.trend.unit, 40),
                "values": line.trend.values,
                "changes": [(c.run, c.before, c.after, c.cause) for c in line.trend.changes],
            }
            for line in part.lines
        ],
    }


def _spark(line: TrendLine) -> Markup:
    values = line.profile(_SPARK_POINTS)
    # At least a tenth of the level, so that noise looks flat.
    middle = (min(values) + max(values)) / 2
    axis = Axis.linear([*values, 0.95 * middle, 1.05 * middle], str)
    points = " ".join(
        f"{_SPARK_WIDTH * index / max(len(values) - 1, 1):.0f},"
        f"{_SPARK_HEIGHT * (1 - axis.share(value)):.1f}"
        for index, value in enumerate(values)
    )
    description = f"from {line.first} to {line.level}"
    drawn = [f'<polyline points="{points}"/>']
    return svg(_SPARK_WIDTH, _SPARK_HEIGHT, description, drawn, f"spark {line.tone}")
