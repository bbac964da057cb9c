"""Has Nsight Compute read the hardware counters of the CUDA kernels that got slower."""

import contextlib
import csv
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench_action.devices.cuda.sources import plain
from bench_action.errors import UserError
from bench_action.hooks import start
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault
from bench_action.progress import Progress
from bench_action.results.counters import COUNTERS, DURATION, Counters
from bench_action.sources.functions.subject import Subject
from bench_action.worker import messages

_MOST_BENCHMARKS, _MOST_LAUNCHES = 3, 100
_TIMEOUT_S = 40
_MARK = "gate"
"""Our own kernel, which follows each benchmark's launches."""


def read_counters(
    slower: Sequence[Subject], pool: Pool, progress: Progress
) -> dict[tuple[str, str], Counters]:
    """By side and id, for the worst of `slower` with each set of changed kernels; or none."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    program = shutil.which("ncu") or shutil.which("ncu", path=toolkit)
    if not (program and slower):
        return {}
    progress.stage("Reading hardware counters")
    kinds = {_changed_kernels(subject): subject for subject in reversed(slower)}
    subjects = [s for s in slower if any(s is kept for kept in kinds.values())][:_MOST_BENCHMARKS]
    logs = {side: pool.scratch / f"{side}-counters.csv" for side in ("base", "head")}
    with contextlib.closing(pool.group()) as group, contextlib.suppress(Fault, UserError):
        entries = {side: subjects[0].entries[side] for side in logs}
        workers = {
            side: group.lease(entry.variant, entry.device, under=_command(program, logs[side]))
            for side, entry in entries.items()
        }
        subjects = [s for s in subjects if s.entries["base"].variant is entries["base"].variant]

        def prepare(side: str, subject: Subject) -> Callable[[], object]:
            # With a seed it is set up as in a later round, which passes over a script's others.
            request = messages.Prepare(subject.entries[side].target, describe=False, seed=0)
            return workers[side].send(request, _TIMEOUT_S)

        begun = {side: prepare(side, subjects[0]) for side in logs}
        for side, worker in workers.items():  # a process keeps the counters until it ends
            for subject in subjects:
                (begun.pop(side, None) or prepare(side, subject))()
                worker.call(messages.RunProfiled(), _TIMEOUT_S)
            with contextlib.suppress(Fault):  # it writes its table once the worker has ended
                worker.call(messages.Exit(), _TIMEOUT_S)
    return {
        (side, subject.head.id): counters
        for side, log in logs.items()
        if log.exists()
        for subject, counters in zip(subjects, parse(log.read_text(errors="replace")), strict=False)
    }


def _changed_kernels(subject: Subject) -> frozenset[str]:
    """All of them, where none has other code than on the base."""
    launches = subject.head.changed_from(subject.base) or subject.head.launches
    return frozenset(launch.kernel for launch in launches)


def _command(program: str, log: Path) -> list[str]:
    """It leaves the GPU's clocks alone, which others may be using."""
    options = "--clock-control none --profile-from-start off --target-processes all"
    options += f" --launch-count {_MOST_LAUNCHES} --csv --page raw --print-units base"
    options += f" --print-kernel-base mangled --metrics {','.join([DURATION, *COUNTERS])}"
    # Were it started by a Python script, that would take the worker's variable for its own.
    return [program, *options.split(), "--log-file", str(log), "env", f"{start.WORKER}=1"]


def parse(log: str) -> Iterator[Counters]:
    """Each benchmark's totals by kernel. A ratio is the mean over the kernel's launches."""
    totals: Counters = defaultdict(lambda: defaultdict(float))
    launches = Counter[str]()
    for row in csv.DictReader(line for line in log.splitlines() if line.startswith('"')):
        if (kernel := plain(row.get("Kernel Name") or "")) == _MARK:
            yield {
                name: {k: v if k.endswith(".sum") else v / launches[name] for k, v in own.items()}
                for name, own in totals.items()
            }
            totals.clear()
            launches.clear()
        elif kernel:
            launches[kernel] += 1
            for name in (DURATION, *COUNTERS):
                with contextlib.suppress(ValueError):  # a GPU may lack it
                    value = float((row.get(name) or "").replace(",", ""))
                    totals[kernel][name] += value
