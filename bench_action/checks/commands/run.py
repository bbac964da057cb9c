"""Makes the untimed runs of each command that launches kernels."""

import contextlib
import math
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench_action.checks import sanitizers
from bench_action.checks.commands import results
from bench_action.checks.findings import Checked
from bench_action.devices.opencl import drivers, oclgrind
from bench_action.devices.tracing import log
from bench_action.devices.tracing.library import Untraceable
from bench_action.devices.tracing.log import Log
from bench_action.policy import Policy
from bench_action.progress import Progress
from bench_action.recipes.recipe import is_waived
from bench_action.results.model import RECORDED, CheckResult, Launch, Measurement
from bench_action.sources.commands import device
from bench_action.sources.commands.discovery import Entry
from bench_action.sources.commands.invocation import Conditions, run_untimed
from bench_action.units import plural

_TOOLS = {"oclgrind": "opencl", "memcheck": "cuda", "racecheck": "cuda"}
_SANITIZER_S = 20
_MOST_WORK_ITEMS = 1 << 17
_LONGEST_NS = {"memcheck": 100e6, "racecheck": 5e6}
"""Of the changed kernels in one run."""

Reports = dict[str, str]
"""A tool's first report of each kind."""


@dataclass(frozen=True)
class Subject:
    """A command that has had its first round on both sides."""

    id: str
    entries: Mapping[str, Entry]
    state: device.State
    base: Measurement | None
    head: Measurement | None
    """Their `ID:device`. There are none where the head's command fails."""

    @property
    def changed(self) -> list[Launch]:
        return self.head.changed_from(self.base) if self.base and self.head else []


def check_commands(subjects: Sequence[Subject], policy: Policy, progress: Progress) -> Checked:
    found: dict[tuple[str, str], list[CheckResult]] = {}
    warnings: list[str] = []
    for subject in subjects:
        progress.stage(f"Checking the kernels of {subject.id}")
        base, head = subject.base, subject.head
        skipped = policy.skips(base, head) if head else []
        verdict = results.Verdict() if RECORDED in skipped else _compared(subject)
        if not (base and head):
            if verdict.difference:
                warnings.append(f"Before it fails, {subject.id} {verdict.difference}.")
            continue
        changed = subject.changed
        if verdict.gap and changed:
            whole = "not all compared" if verdict.compared else "not compared"
            warnings.append(
                f"The results of {subject.id} were {whole} with the base's: {verdict.gap}."
            )
        pairs = [] if RECORDED in skipped else [_as_checks(verdict)]
        for tool, kind in _TOOLS.items():
            if (own := [x for x in changed if x.kind == kind]) and not is_waived(tool, skipped):
                pairs += _sanitized(subject, tool, own)
        found["base", base.id] = [control for control, _ in pairs]
        found["head", head.id] = [check for _, check in pairs]
    return Checked(found, warnings=warnings)


def _compared(subject: Subject) -> results.Verdict:
    conditions = Conditions.drawn(subject.entries["base"].command)
    loaded = subject.state.own.runtimes
    with contextlib.ExitStack() as stack:

        def run(side: str) -> Log:
            runtimes = loaded.get(side) or loaded["base"]  # a head that fails has told nothing
            trace = device.traced(subject.entries[side], runtimes, "values", conditions)
            folder, fault = stack.enter_context(trace)
            if fault and (side == "base" or subject.head):
                raise Untraceable(f"when its buffers are read, {fault}")
            return log.read(folder, runtimes)

        try:
            names = list(dict.fromkeys(launch.kernel for launch in subject.changed))
            return results.compare(run, subject.state.is_per_launch, names)
        except Untraceable as why:
            return results.Verdict(gap=str(why))


def _as_checks(verdict: results.Verdict) -> tuple[CheckResult, CheckResult]:
    control = CheckResult(name=RECORDED, status="passed", weight="change")
    if verdict.difference:
        return control, control.but(status="failed", message=verdict.difference)
    if verdict.compared:
        return control, control.but(message=f"{plural(verdict.compared, 'buffer')} read back")
    return control, control.but(status="unavailable", message=verdict.gap)


def _sanitized(
    subject: Subject, tool: str, changed: Sequence[Launch]
) -> Iterator[tuple[CheckResult, CheckResult]]:
    """The base is run only if there is something to blame."""
    passed = CheckResult(name=tool, status="passed", replay=tool)
    assert subject.head
    try:
        if not sanitizers.program(tool):
            raise Untraceable(
                f"{'Oclgrind' if tool == 'oclgrind' else 'compute-sanitizer'} is not installed"
            )
        if tool == "oclgrind":
            items = sum(math.prod(x.global_size) * x.count for x in subject.head.launches)
            is_small = items <= _MOST_WORK_ITEMS
        else:
            is_small = sum(sum(launch.times[:1]) for launch in changed) <= _LONGEST_NS[tool]
        if not is_small:
            raise Untraceable("the program is too large for it")
        reports, is_complete = _reports(subject.entries["head"], tool, changed)
        if not (reports or is_complete):
            raise Untraceable(f"the program does not run to its end under it in {_SANITIZER_S} s")
    except Untraceable as why:
        yield (unavailable := passed.but(status="unavailable", message=str(why))), unavailable
        return
    if not reports:
        yield passed, passed
        return
    controls, is_complete = _reports(subject.entries["base"], tool, changed)
    for kind, report in reports.items():
        check = passed.but(name=f"{tool}: {kind}" if kind else tool)
        status = "failed" if kind in controls else "passed" if is_complete else "unavailable"
        yield check.but(status=status), check.but(status="failed", message=report)


def _reports(entry: Entry, tool: str, changed: Sequence[Launch]) -> tuple[Reports, bool]:
    """And whether the tool saw a whole run."""
    conditions, timeout = Conditions.drawn(entry.command), min(entry.timeout, _SANITIZER_S)
    if tool == "oclgrind":
        return _under_oclgrind(entry, conditions, timeout)
    isolation = entry.variant.isolation
    with tempfile.TemporaryDirectory(dir=isolation.folder.parent) as folder:
        under = ["/usr/bin/env", *sanitizers.command(tool, Path(folder, "%p"), "all")]
        for name in {launch.kernel.partition("<")[0] for launch in changed}:
            under += ["--kernel-name", f"kns={name}"]
        fault, _ = run_untimed(entry.command, isolation, timeout, replace(conditions, under=under))
        text = "".join(file.read_text("utf-8", "replace") for file in Path(folder).iterdir())
    report = sanitizers.summarised(text)
    is_complete = not fault and "SUMMARY: 0 " in text
    return {"": report} if report else {}, is_complete


def _under_oclgrind(entry: Entry, conditions: Conditions, timeout: float) -> tuple[Reports, bool]:
    """Its counts of instructions prove that the program did not choose another driver."""
    if not (vendors := drivers.simulator_folder()):
        return {}, False
    variables = {"OCL_ICD_VENDORS": str(vendors)}
    variables |= {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_INST_COUNTS": "1"}
    # Not set to nothing, which corrupts the heap of the loader in pyopencl's wheel.
    under = ["/usr/bin/env", "-u", "OCL_ICD_FILENAMES"]
    conditions = replace(conditions, variables=variables, under=under)
    fault, printed = run_untimed(entry.command, entry.variant.isolation, timeout, conditions)
    # Its lines are those of the program's text, which is no file.
    reports = oclgrind.summarised(re.sub(r"At line \d+ .* of input\.cl:", "", printed))
    is_cut = reports.pop(oclgrind.CUT_SHORT, None)
    return reports, "Instructions executed for kernel" in printed and not (is_cut or fault)
