"""`bench-action list` and `bench-action devices`."""

from bench_action.cli import options


def list_benchmarks(
    suites: options.Suites = None,
    filters: options.Filters = None,
    groups: options.Groups = None,
    tags: options.Tags = None,
    skip_tags: options.SkipTags = None,
    config: options.ConfigFile = None,
) -> None:
    """Show what would run."""
    from bench_action.gate.request import Request
    from bench_action.gate.run import listing

    selection = options.selection(filters, groups, tags, skip_tags)
    for record in listing(Request(suites=suites or (), config=config, selection=selection)):
        print(record.id, record.message or "")
