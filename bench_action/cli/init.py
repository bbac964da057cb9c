"""`bench-action init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Make the workflow for a self-hosted GPU runner.")
    ] = False,
    example: Annotated[
        bool | None,
        typer.Option(
            help="Write an example kernel. By default, only where there are no benchmarks yet.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Write a starter suite, config and workflow. Nothing is overwritten."""
    from bench_action import config, files, git
    from bench_action.report import safe
    from bench_action.starter import drafts
    from bench_action.starter.survey import survey

    def say(text: str) -> None:
        print(safe.line(text, 1000))

    repository = git.root_of(Path.cwd())
    root = repository or Path.cwd()
    found = survey(root)
    kept = config.load(root / config.FILE_NAME) if (root / config.FILE_NAME).is_file() else None
    if example is None:
        example = not (found.suites or found.tools or (kept and (kept.suite or kept.command)))
    missing = drafts.draft(root, found, example, gpu)
    for name in missing:
        files.check_writable(root / name)

    for suite in found.suites:
        say(f"Found benchmarks in {suite}")
    for tool in found.tools:
        say(f"Found {tool.name} benchmarks in {tool.evidence}")
    for name in filter(None, (config.FILE_NAME if kept else None, found.workflow)):
        say(f"Kept {name}")
    for name, text in missing.items():
        files.write_text(root / name, text)
        say(f"Wrote {name}")
    for hint in found.hints + (drafts.left_out(kept, found, example) if kept else []):
        say(f"Note: {hint}")

    branch = safe.line(drafts.default_branch(root), 200)
    print(f"\nNext{'' if root == Path.cwd() else f', in {root}'}:")
    print("  1. Measure:  bench-action run")
    print(f"  2. Commit these files{'' if repository else ' (git init first)'}, and push them.")
    print(f"  3. Change some code, and compare:  bench-action run --against {branch}")
    print("  4. In the repository's settings, make the `bench` job a required check.")
