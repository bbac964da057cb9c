"""`bench-action list` and `bench-action devices`."""

from bench_action.cli import options
from bench_action.errors import UserError
from bench_action.units import plural

_LISTED = {"id", "group", "tags", "severity", "threshold", "source"}


def list_benchmarks(
    suites: options.Suites = None,
    filters: options.Filters = None,
    groups: options.Groups = None,
    tags: options.Tags = None,
    skip_tags: options.SkipTags = None,
    config: options.ConfigFile = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
) -> None:
    """Show what would run."""
    from bench_action.cli.output import emit, screen
    from bench_action.cli.progress import Progress
    from bench_action.report import safe
    from bench_action.report.printout import Printout
    from bench_action.results import redacted
    from bench_action.run.loop import listing
    from bench_action.schedule.request import Request

    selection = options.selection(filters, groups, tags, skip_tags)
    with Progress() as progress:
        request = Request(suites=suites or (), config=config, selection=selection)
        found = listing(request, progress).benchmarks
    redacted.settle(record.id for record in found)
    found = redacted.record(found)
    if broken := [record for record in found if record.message]:
        first, *others = (safe.line(f"{b.id}: cannot be loaded: {b.message}") for b in broken)
        lines = [f"{first}. Fix it, then list again.", safe.block(broken[0].log or ""), *others]
        raise UserError("\n".join(lines))
    columns: dict[str, list[str]] = {
        "id": [b.id for b in found],
        "group": [b.group or "" for b in found],
        "severity": [b.severity for b in found],
        "threshold": [f"{b.threshold:g}%" for b in found],
        "tags": [" ".join(b.tags) for b in found],
        "source": [f"{b.source.file}:{b.source.line}" if b.source else "" for b in found],
    }
    data = {"benchmarks": [b.model_dump(include=_LISTED) for b in found]}
    printout = Printout(plural(len(found), "benchmark"), columns, data, selection.idle(found))
    emit(printout.render(format.value, screen(output)), output)


def devices(
    device: options.Device = None,
    format: options.OutputFormat = options.Format.TERMINAL,
    output: options.Output = None,
) -> None:
    """Show where benchmarks can run, and what is wrong with this runner."""
    from bench_action.cli.output import emit, screen
    from bench_action.processes.worker import Fault
    from bench_action.profiles.diagnosis import diagnose
    from bench_action.report.printout import Printout

    try:
        diagnosis = diagnose(device or "auto")
    except Fault as fault:
        raise UserError(f"a driver failed: {fault}. Check it with `clinfo`.") from None
    found = diagnosis.devices
    columns = {
        "name": [d.name for d in found],
        "--device": [d.selector for d in found],
        "runtime": [f"{d.runtime} {d.driver or ''}".strip() for d in found],
        "units": [str(d.compute_units or "") for d in found],
        "memory": [f"{d.memory / 2**30:.1f} GiB" for d in found],
        "features": [" ".join(d.features) for d in found],
        "state": ["broken" if d.fault else "chosen" if d.is_chosen else "ready" for d in found],
    }
    printout = Printout(
        plural(len(found), "device"), columns, diagnosis.model_dump(), diagnosis.warnings
    )
    emit(printout.render(format.value, screen(output)), output)
