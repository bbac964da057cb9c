"""One run of a `[[command]]`: what it reported, or else what it cost."""

import contextlib
import os
import random
import re
import select
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from bench_action import limits, redaction, scratch, shell
from bench_action.config import Command
from bench_action.devices.machine import allowed_cpus
from bench_action.devices.tracing.library import Runtimes
from bench_action.errors import UserError
from bench_action.hooks import watch
from bench_action.processes.worker import Fault, Hang, kind_of_exit
from bench_action.results.model import Measurement, Results
from bench_action.sources.commands import stopwatch
from bench_action.variants.isolation import Isolation

_PRINTED_BYTES = 1 << 20
_VARIES = re.compile(r"[\d/]")  # a word that is a number, an address, a time or a path


@dataclass(frozen=True)
class Conditions:
    """What is drawn anew for each round, and is the same for both sides."""

    cpus: Sequence[int]
    seed: int
    is_watched: bool = False
    """Refuse another checkout's files. That costs time, so one run a side does it.

    That run also tells which devices' runtimes it loads.
    """
    variables: Mapping[str, str] = field(default_factory=dict)
    under: Sequence[str] = ()
    """A command to start it by."""

    @classmethod
    def drawn(cls, command: Command) -> "Conditions":
        """The base's command says how many cores, or a change could hide a loss of threads."""
        cpus = random.sample(allowed_cpus(), len(allowed_cpus()))[: command.cpus]
        return cls(cpus, random.getrandbits(32))


@dataclass(frozen=True)
class Invocation:
    elapsed_ns: int
    peak_bytes: int
    reported: list[Measurement] | None
    """`None` where its output is in no known format, or was not read."""
    warnings: Sequence[str] = ()
    stderr: str = ""
    runtimes: Runtimes = field(default_factory=Runtimes)


def invoke(
    command: Command, isolation: Isolation, timeout: float, read: bool, conditions: Conditions
) -> Invocation:
    """Raises Fault unless it ends well, in time, with whatever results it gives whole."""
    output = isolation.project.folder / command.output if command.output else None
    found: Results | None
    earlier = dict(_stamps(output)) if output else {}
    with (
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        scratch.temporary() as loaded,
    ):
        if conditions.is_watched:
            loaded.chmod(0o733)  # or another user's process would tell it on standard output
            asking = Runtimes.asking(loaded)
            conditions = replace(conditions, variables={**conditions.variables, **asking})
        try:
            elapsed, peak = _run(command.run, isolation, timeout, conditions, stdout, stderr)
            printed = _printed(stderr, isolation)
            done = Invocation(elapsed, peak, None, (), printed, Runtimes.told_in(loaded))
            if output:
                fresh = [path for path, stamp in _stamps(output) if earlier.get(path) != stamp]
                found = _usable(_from_files(command, output, fresh), str(command.output))
            elif not read or (found := _from_output(stdout)) is None:
                return done
            return replace(done, reported=found.benchmarks, warnings=found.warnings)
        except (Fault, UserError, OSError) as error:
            scratch.require_room()
            log = "\n".join(filter(None, map(shell.tail, (stdout, stderr))))
            root = f"{isolation.project.root}/"
            kind = type(error) if isinstance(error, Fault) else Fault
            raise kind("error", str(error).replace(root, ""), log.replace(root, "")) from None


def run_untimed(
    command: Command, isolation: Isolation, timeout: float, conditions: Conditions
) -> tuple[Fault | None, str]:
    """Its fault, and the start of what it printed on each stream."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        failure = None
        try:
            _run(command.run, isolation, timeout, conditions, stdout, stderr)
        except Fault as fault:
            scratch.require_room()
            failure = fault
        return failure, "\n".join(_printed(stream, isolation) for stream in (stderr, stdout))


def new_complaints(base: Sequence[Invocation], head: Sequence[Invocation]) -> list[str]:
    """The lines that each of the head's runs has on standard error, and none of the base's."""

    def lines(run: Invocation) -> dict[str, str]:
        found: dict[str, str] = {}
        for words in map(str.split, run.stderr.splitlines()):
            key = " ".join("#" if _VARIES.search(word) else word for word in words)
            found.setdefault(key, " ".join(words))
        return found

    if not (base and head):
        return []
    olds, news = [*map(lines, base)], [*map(lines, head)]
    only = set(news[0]).intersection(*news).difference(*olds)
    return [line for key, line in news[0].items() if key in only and re.search(r"\w", key)]


def _printed(stream: IO[bytes], isolation: Isolation) -> str:
    text = os.pread(stream.fileno(), _PRINTED_BYTES, 0).decode(errors="replace")
    return redaction.message(text).replace(f"{isolation.project.root}/", "")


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
        *conditions.under,
        *shell.words(isolation.moved(text)),
    ]
    variables = {"PYTHONHASHSEED": str(conditions.seed)} | isolation.command_variables()
    variables |= conditions.variables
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
    with scratch.temporary() as own:
        folder = own / "results"
        for path in fresh:
            copy = folder / path.relative_to(output)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        # Tools that name each run's file themselves often put it in a folder of the machine's.
        only = Path(folder, fresh[0].relative_to(output)) if len(fresh) == 1 else folder
        try:
            return importers.load(only)
        except UserError as error:
            raise UserError(str(error).replace(str(folder), str(output))) from None


def _stamps(place: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
    """The files at or under `place`, each with what changes when it is written."""
    for path in place.rglob("*") if place.is_dir() else [place]:
        with contextlib.suppress(OSError):
            if path.is_file():
                state = path.stat()
                yield path, (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
