"""`bench-action run --watch`."""

import contextlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from bench_action import redaction
from bench_action.cli import output as outputs
from bench_action.cli.options import Format
from bench_action.cli.progress import Progress
from bench_action.errors import UserError
from bench_action.report import dump_json, safe
from bench_action.report.series import Series
from bench_action.run.watch import reports
from bench_action.schedule.request import Request
from bench_action.verdict.model import Report


def watch(request: Request, format: Format, output: Path | None, verbosity: int) -> NoReturn:
    """Until it is interrupted."""
    series, streams = Series(), (Path(os.path.realpath(f"/dev/fd/{n}")) for n in (1, 2))
    written = [*streams, *([output.resolve()] if output else ())]
    with Progress() as progress, contextlib.closing(reports(request, progress, written)) as endless:
        while True:
            found = next(endless)
            progress.end()
            if isinstance(found, UserError):
                print(f"error: {found}", file=sys.stderr)
                reason = safe.line(redaction.message(f"It could not run: {found}"), 1_000)
                found = Report(verdict="fail", reason=reason, mode="paired")
            elif format == Format.TERMINAL:
                outputs.deliver(found, format, output, verbosity)
                outputs.emit(series.add(found, outputs.screen(None)), None)
            if format == Format.JSON:
                outputs.emit(dump_json(found.model_dump(mode="json"), indent=None), output)
            elif format != Format.TERMINAL:
                outputs.deliver(found, format, output, verbosity)
