"""The commands. Each imports what it needs when it runs, so `--help` is quick."""

from typing import Annotated

import typer

from bench_action import __version__
from bench_action.cli import bisect, calibrate, ci, compare, history, init, inspect, run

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
