"""Whether the working tree has other benchmarks than a commit."""

from bench_action import git
from bench_action.errors import UserError
from bench_action.schedule.request import Request
from bench_action.variants import benchmark_files as files
from bench_action.variants.project import Address


def is_newer(request: Request, commit: str) -> bool:
    address = Address.of(request.cwd, request.suites, request.config)
    try:
        today, root = address.open(), address.root
    except UserError:
        return False
    edited = git.git(root, "diff", "-z", "--name-only", "--no-renames", commit, "--")
    untracked = git.git(root, "ls-files", "-z", "--others", "--exclude-standard")
    names = list(filter(None, f"{edited}\0{untracked}".split("\0")))
    patterns = [pattern for command in today.config.command for pattern in command.benchmark_files]
    return bool(files.of_suites(today, names, root) or files.matching(today, names, patterns))
