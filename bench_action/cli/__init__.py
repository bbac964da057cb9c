"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from bench_action import __version__
from bench_action.cli import bisect, calibrate, ci, compare, history, init, inspect, run
from bench_action.errors import UserError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("init")(init.init)
app.command("run", cls=run.RunCommand)(run.run)
app.command("compare")(compare.compare)
app.command("history")(history.history)
app.command("bisect")(bisect.bisect)
app.command("list")(inspect.list_benchmarks)
app.command("devices")(inspect.devices)
app.command("calibrate")(calibrate.calibrate)
app.command("ci")(ci.ci)
app.command("report")(ci.report)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"bench-action {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A benchmark gate for pull requests.

    Exit status: 0 the gate passed, 1 the gate failed, 2 bad input or could not run.
    """


def main() -> None:
    gc.set_threshold(100_000)  # imports and samples make many objects, and hardly any cycles
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # unwind, so that nothing is left behind
    try:
        app(prog_name="bench-action")
    except (UserError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
