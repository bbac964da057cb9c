"""Asks a worker which benchmarks a side's suites define."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bench_action import limits
from bench_action.errors import UserError
from bench_action.measure.observation import Observation
from bench_action.measure.side import Side
from bench_action.paths import shown
from bench_action.processes.worker import Fault, Killed
from bench_action.results.model import Finding, Location, Spec
from bench_action.selection import Setting
from bench_action.worker.messages import Declaration, Discover, Target


@dataclass(frozen=True)
class Entry:
    """What a worker needs to run a benchmark."""

    target: Target
    timeout: float
    samples: int | None = None
    params: Sequence[str] = ()
    is_alone: bool = False
    frameworks: tuple[str, ...] = ()

    def under(self, setting: Setting, id: str) -> "Entry":
        """The same entry where the setting is not about it."""
        name, value = setting.target(id, self.params), setting.value
        if name is None:
            return self
        if name in self.params:
            overrides = self.target.overrides | {name: value}
            return replace(self, target=replace(self.target, overrides=overrides))
        if not (value.isdecimal() and 0 < int(value) <= limits.SAMPLES_PER_PROCESS):
            raise UserError(f"{setting.origin}: give 1 to {limits.SAMPLES_PER_PROCESS:,} samples.")
        return replace(self, samples=int(value))


Begun = Callable[[], list[Declaration]]


def begin(side: Side) -> Begun | None:
    """Asks for the first file's benchmarks. `discover` must be the next to use this side."""
    files = ((file, suite) for suite in side.project.suites for file in suite.files())
    with contextlib.suppress(UserError):  # `discover` meets it again
        for file, suite in () if side.setup_fault else files:
            return _send(side, Discover(file, suite.path, suite.kind))
    return None


def discover(
    side: Side, only: Collection[str] = (), begun: Begun | None = None
) -> tuple[dict[str, Observation], dict[str, Entry]]:
    """A file that cannot be imported becomes one broken offer, named after the file.

    `only` names the files to look in, if not all.
    """
    offers: dict[str, Observation] = {}
    entries: dict[str, Entry] = {}
    config = side.project.config
    files = {file: suite for suite in side.project.suites for file in suite.files()}
    for file, suite in files.items():
        name = shown(file, side.project.root)
        if only and name not in only:
            continue
        request = Discover(file, suite.path, suite.kind)
        found, begun = side.setup_fault or _declarations(side, name, request, begun), None
        if isinstance(found, Finding):
            offers[name] = Observation(Spec(id=name, source=Location(file=name)), result=found)
            continue
        for declared in found:
            tag, source = suite.default_tag, Location(file=name, line=declared.line)
            opt_in = tag is not None and tag not in declared.spec["tags"]
            offer = Observation(spec := Spec(**declared.spec, opt_in=opt_in, source=source))
            if twin := entries.get(spec.id):
                other = shown(twin.target.file, side.project.root)
                message = f"{name} and {other} both define '{spec.id}'. Rename one."
                offer = replace(offer, result=_refused(side, message))
            table = config.overrides_for(spec.id)
            offers[spec.id] = offer
            entries[spec.id] = Entry(
                Target(file, suite.path, spec.id, kind=suite.kind, key=declared.key),
                table.timeout or max(config.timeout, declared.timeout or 0),
                table.samples or declared.samples,
                declared.params,
                declared.is_alone,
                declared.frameworks if suite.kind else (),
            )
        if len(offers) > limits.BENCHMARKS:
            raise UserError(
                f"{name}: takes the suite over {limits.BENCHMARKS:,} benchmarks. Split it."
            )
    return offers, entries


def _send(side: Side, request: Discover) -> Begun:
    if request.kind == "script":
        side.worker_for(request.kind).end_round()  # each runs in a process of its own
    return (side.worker_for(request.kind) if request.kind else side.worker()).send(request)


def _declarations(
    side: Side, name: str, request: Discover, begun: Begun | None
) -> list[Declaration] | Finding:
    try:
        with contextlib.suppress(Killed):
            return (begun or _send(side, request))()
        return _send(side, request)()
    except Fault as fault:
        return fault.finding
    except UserError as error:
        return _refused(side, f"{name}: {error}")


def _refused(side: Side, message: str) -> Finding:
    """In another commit it is only broken: the change that repairs it must be able to land."""
    if side.isolation.is_working_tree:
        raise UserError(message)
    return Finding(status="error", message=message)
