"""One run of a `[[command]]`: what it reported, or else what it cost."""

import contextlib
import os
import select
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bench_action import limits, scratch, shell
from bench_action.config import Command
from bench_action.errors import UserError
from bench_action.hooks import watch
from bench_action.processes.worker import Fault, Hang, kind_of_exit
from bench_action.results.model import Measurement, Results
from bench_action.sources.commands import stopwatch
from bench_action.variants.isolation import Isolation


@dataclass(frozen=True)
class Conditions:
    """What is drawn anew for each round, and is the same for both sides."""

    cpus: Sequence[int]
    seed: int
    is_watched: bool = False
    """Refuse another checkout's files. That costs time, so one run a side does it."""


@dataclass(frozen=True)
class Invocation:
    elapsed_ns: int
    peak_bytes: int
    reported: list[Measurement] | None
    """`None` where its output is in no known format, or was not read."""
    warnings: Sequence[str] = ()


def invoke(
    command: Command, isolation: Isolation, timeout: float, read: bool, conditions: Conditions
) -> Invocation:
    """Raises Fault unless it ends well, in time, with whatever results it gives whole."""
    output = isolation.project.folder / command.output if command.output else None
    found: Results | None
    earlier = dict(_stamps(output)) if output else {}
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            elapsed, peak = _run(command.run, isolation, timeout, conditions, stdout, stderr)
            if output:
                fresh = [path for path, stamp in _stamps(output) if earlier.get(path) != stamp]
                found = _usable(_from_files(command, output, fresh), str(command.output))
            elif not read or (found := _from_output(stdout)) is None:
                return Invocation(elapsed, peak, None)
            return Invocation(elapsed, peak, found.benchmarks, found.warnings)
        except (Fault, UserError, OSError) as error:
            scratch.require_room()
            log = "\n".join(filter(None, map(shell.tail, (stdout, stderr))))
            root = f"{isolation.project.root}/"
            kind = type(error) if isinstance(error, Fault) else Fault
            raise kind("error", str(error).replace(root, ""), log.replace(root, "")) from None


def _run(
    text: str,
    isolation: Isolation,
    timeout: float,
    conditions: Conditions,
    stdout: IO[bytes],
    stderr: IO[bytes],
) -> tuple[int, int]:
    reader, writer = os.pipe()
    arguments = [
        str(writer),
        ",".join(map(str, conditions.cpus)),
        *shell.words(isolation.moved(text)),
    ]
    variables = {"PYTHONHASHSEED": str(conditions.seed)} | isolation.command_variables()
    if conditions.is_watched and isolation.others:
        variables[watch.VARIABLE] = "1"
        if file := isolation.foreign_program(text):
            raise Fault("error", watch.about(str(file)))
    with os.fdopen(reader, "rb") as report:
        with os.fdopen(writer, "wb"):
            process = shell.Group(
                [sys.executable, "-IS", stopwatch.__file__, *arguments],
                cwd=isolation.project.folder,
                env=variables,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[writer],
            )
        try:
            poll = select.poll()
            poll.register(report, select.POLLIN)
            if not poll.poll(timeout * 1000):
                remedy = "If it is only slow, raise its `timeout` in bench.toml"
                raise Hang("error", f"`{text}` did not end in {timeout:g} s. {remedy}")
            figures = [int(word) for word in report.read().split()]
        finally:
            process.close()
    status, elapsed, peak = figures or (process.returncode or 1, 0, 0)
    if status:
        raise kind_of_exit(status)("error", f"`{text}` {shell.describe_exit(status)}")
    return elapsed, peak


def _usable(results: Results, name: str) -> Results:
    """Benchmarks that were all skipped are unavailable, as a kernel is without its device."""
    from bench_action import importers

    is_skipped = {benchmark.status for benchmark in results.benchmarks} == {"unavailable"}
    return results if is_skipped else importers.usable(results, name)


def _from_output(stdout: IO[bytes]) -> Results | None:
    from bench_action import importers

    stdout.seek(0)
    try:
        results = importers.parse(stdout.read(limits.FILE_BYTES + 1), "its output")
        return _usable(results, "its output") if results.benchmarks else None
    except importers.UnknownFormat:
        return None
    except UserError as error:
        raise UserError(f"{error} To time it whatever it prints, set timed = true.") from None


def _from_files(command: Command, output: Path, fresh: list[Path]) -> Results:
    """Only what this run wrote: an earlier run's results would pass for a steady benchmark."""
    from bench_action import importers

    if not fresh:
        raise UserError(f"`{command.run}` did not write {command.output}. Correct `output`")
    if output.is_file():
        return importers.load(output)
    with tempfile.TemporaryDirectory() as folder:
        for path in fresh:
            copy = folder / path.relative_to(output)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        # Tools that name each run's file themselves often put it in a folder of the machine's.
        only = Path(folder, fresh[0].relative_to(output)) if len(fresh) == 1 else Path(folder)
        try:
            return importers.load(only)
        except UserError as error:
            raise UserError(str(error).replace(folder, str(output))) from None


def _stamps(place: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
    """The files at or under `place`, each with what changes when it is written."""
    for path in place.rglob("*") if place.is_dir() else [place]:
        with contextlib.suppress(OSError):
            if path.is_file():
                state = path.stat()
                yield path, (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
