"""Renders a history for people and for programs."""

from bench_action.history.model import History
from bench_action.report import Format, dump_json
from bench_action.report.grid import Screen


def render(history: History, format: Format, verbosity: int, screen: Screen) -> str:
    if format == "json":
        return dump_json(history.model_dump(mode="json"))
    if format == "html":
        from bench_action.report.history import dashboard

        return dashboard.render(history)
    from bench_action.report.history import text

    if format == "csv":
        return text.spreadsheet(history)
    if format == "github-summary":
        return text.markdown(history)
    return text.terminal(history, verbosity, screen)
