"""One HTML file that needs no network."""

from bench_action.report.html.document import render
from bench_action.report.html.standalone import json_script, page, templates

__all__ = ["json_script", "page", "render", "templates"]
