"""Judges a file that another tool wrote in an earlier step."""

import sys
from collections.abc import Sequence

from bench_action import config, importers
from bench_action.action.inputs import Inputs
from bench_action.action.stored import Folder, Plan
from bench_action.errors import UserError
from bench_action.importers.directions import as_configured
from bench_action.policy import Policy
from bench_action.results import baseline
from bench_action.results.model import Evidence, HistoryEntry, Measurement, Results
from bench_action.results.quantities import Better
from bench_action.run import imported

_DIRECTIONS: dict[str | None, Better] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
_DEFAULT_ALERT = 200.0


def gather(
    inputs: Inputs, plan: Plan, folder: Folder, stored: Sequence[baseline.Found], flags: Policy
) -> tuple[Evidence, Policy]:
    assert inputs.output_file_path
    head = importers.load(inputs.cwd / inputs.output_file_path, _DIRECTIONS.get(inputs.tool))
    if not importers.usable(head, str(inputs.output_file_path)).benchmarks:
        raise UserError(f"{inputs.output_file_path}: holds no benchmarks. Check the tool's log.")
    head = head.but(commit=plan.commit)
    base = None
    if found := baseline.choose(stored, head.device):
        base = found[1]
    elif plan.history:
        base = _as_results(plan.history[-1], head.tool)

    own = next((path for path in inputs.config_paths if inputs.config or path.is_file()), None)
    settings = config.load(own) if own else config.Config()
    warnings = []
    flags = flags.but(renames=settings.renames)
    if not flags.trusts_head and (theirs := folder.base_settings()) and theirs != settings:
        # The change that supplies a missing direction must be able to pass.
        records = (as_configured(b, settings) if b.undirected else b for b in head.benchmarks)
        head, settings = head.but(benchmarks=list(records)), theirs
        warnings.append(f"{config.FILE_NAME} was changed; the base's applies until this is merged.")
    # Hosted runners come with several CPU models, and github-action-benchmark compares across them.
    spans = bool(inputs.tool and base and not baseline.same_hardware(base.device, head.device))
    flags = flags.but(
        threshold=_threshold(inputs, spans), fail_beyond=_fail_beyond(inputs), spans_hardware=spans
    )
    evidence, policy = imported.gather(
        base,
        head,
        settings,
        selection=inputs.selection,
        flags=flags,
        is_shared=inputs.config is None and imported.serves_a_suite(settings, own),
    )
    aligned = evidence.base if found else None
    history = evidence.history or (baseline.timeline(aligned) if aligned else plan.history)
    name = found[0].name if found else "history"
    return evidence.but(
        history=history, base_name=name, warnings=evidence.warnings + warnings
    ), policy


def _fail_beyond(inputs: Inputs) -> float | None:
    """As github-action-benchmark has it, an alert fails only where that was asked for."""
    if not (inputs.tool is None if inputs.fail_on_alert is None else inputs.fail_on_alert):
        return sys.float_info.max
    return inputs.fail_threshold / 100 - 1 if inputs.fail_threshold else None


def _threshold(inputs: Inputs, spans_hardware: bool) -> float | None:
    if inputs.alert_threshold is not None:
        return max(0.0, inputs.alert_threshold - 100)
    wide = min(_DEFAULT_ALERT, max(100, inputs.fail_threshold or _DEFAULT_ALERT)) - 100
    if spans_hardware or (inputs.threshold is None and inputs.tool):
        return max(wide, inputs.threshold or 0)
    return inputs.threshold


def _as_results(entry: HistoryEntry, tool: str | None) -> Results:
    benchmarks = [
        Measurement(
            id=id,
            runs=[[value]],
            unit=entry.units.get(id, "ns"),
            better="higher" if id in entry.higher else "lower",
            check_waived=True,
        )
        for id, value in entry.values.items()
    ]
    return Results(
        tool=tool,
        commit=entry.commit,
        created=entry.created,
        device=entry.device,
        benchmarks=benchmarks,
    )
