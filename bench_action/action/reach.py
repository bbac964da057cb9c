"""`mode: reach` on a baseline branch: stores what each script runs, and times nothing."""

from collections.abc import Sequence

from bench_action.action import baselines
from bench_action.action.inputs import Inputs
from bench_action.action.stored import Folder, Plan
from bench_action.errors import UserError
from bench_action.results import baseline, redacted
from bench_action.results.model import Results
from bench_action.run.loop import listing
from bench_action.run.observer import Observer
from bench_action.schedule.request import Request
from bench_action.units import plural
from bench_action.verdict.model import Report


def store(
    inputs: Inputs, plan: Plan, folder: Folder, previous: Sequence[Results], observer: Observer
) -> Report:
    """The last baseline keeps its timings and its history."""
    request = Request(
        inputs.cwd, inputs.suite, inputs.config, inputs.selection, device=inputs.device
    )
    found = listing(request, observer)
    redacted.settle(record.id for record in found.benchmarks)
    found = redacted.record(found)
    faults = [f"{b.id} cannot be loaded: {b.message}" for b in found.benchmarks if b.message]
    if not found.reach:
        raise UserError(
            "`mode: reach` stored nothing. It needs a `script:` suite, and a checkout whose "
            f"tracked files no earlier step has changed. {' '.join(faults[:1])}".rstrip()
        )
    history = [e for e in plan.history if baseline.same_hardware(e.device, found.device)]
    first = Results(commit=found.commit, device=found.device, history=history)
    last = max(baselines.of_device(previous, first), key=lambda old: old.created, default=first)
    baselines.save(last.but(reach=found.reach), previous, inputs.name, folder.baseline)
    return Report(
        verdict="pass",
        reason=f"stored the reach of {plural(len(found.reach), 'script')}, and timed nothing",
        mode="none",
        commit=found.commit,
        device=found.device,
        warnings=[*plan.warnings, *faults],
    )
