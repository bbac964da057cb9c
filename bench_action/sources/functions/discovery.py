"""Asks a worker which benchmarks a variant's suites define."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bench_action import limits
from bench_action.errors import UserError, did_you_mean
from bench_action.paths import shown
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Hang, Killed
from bench_action.results.model import Location, RunStatus, Spec
from bench_action.selection import Setting
from bench_action.sources.model import Offer
from bench_action.variants.suites import Suite
from bench_action.variants.variant import Variant
from bench_action.worker.messages import Discover, ListFiles
from bench_action.worker.protocol import Declaration, Target

if TYPE_CHECKING:
    from bench_action.sources.functions.scripts import Scripts

_NO_TIMINGS = RunStatus(
    status="error",
    message="it ran, and called neither Triton's do_bench nor torch's Timer. Name a script "
    "that does when it is run without arguments, or make it a [[command]]",
)


@dataclass(frozen=True)
class Entry:
    """What a worker needs to run a benchmark."""

    variant: Variant
    target: Target
    timeout: float
    samples: int | None = None
    params: Sequence[str] = ()
    is_alone: bool = False
    frameworks: tuple[str, ...] = ()
    device: str | None = None
    """Set where the benchmark names a device of its own."""

    def under(self, setting: Setting, id: str) -> "Entry":
        """The same entry where the setting is not about it. `id` is the head's."""
        name, value = setting.target(id, self.params), setting.value
        if name is None:
            return self
        if name in self.params:
            overrides = self.target.overrides | {name: value}
            return replace(self, target=replace(self.target, overrides=overrides))
        if not (value.isdecimal() and 0 < int(value) <= limits.SAMPLES_PER_PROCESS):
            raise UserError(f"{setting.origin}: give 1 to {limits.SAMPLES_PER_PROCESS:,} samples.")
        return replace(self, samples=int(value))


class Discovery:
    """Making one and `begin` wait for little, so that several variants can load side by side.

    `only` names the files to look in, if not all. `fault` is that of the variant's set-up.
    The files that are `known` are not loaded.
    """

    def __init__(
        self,
        pool: Pool,
        variant: Variant,
        scripts: "Scripts",
        only: Collection[str] | None,
        fault: RunStatus | None,
        known: Mapping[str, Sequence[Spec] | RunStatus],
    ) -> None:
        self._pool, self._variant, self._scripts, self._fault = pool, variant, scripts, fault
        self._only, self._known = only, known
        self._files: dict[str, tuple[Path, Suite]] = {}
        self._loaded: dict[str, list[Declaration] | RunStatus] = {}
        """Ahead of `offers`."""
        self._begun: dict[str, Callable[[], list[Declaration]]] = {}
        suites, untimed = variant.project.suites, variant.project.unit_tests
        self._suites = [suite for suite in suites if suite.path.exists() and suite not in untimed]
        self._listings = {
            suite: pool.lease_for_tool(variant, suite.kind).send(ListFiles(suite.path, suite.kind))
            for suite in self._suites
            if suite.kind == "pytest" and suite.path.is_dir() and not fault
        }

    def begin(self) -> None:
        """Starts to load the first file, and the scripts."""
        root, only = self._variant.project.root, self._only
        found = {shown(f, root): (f, suite) for suite in self._suites for f in self._listed(suite)}
        self._files = {name: at for name, at in found.items() if only is None or name in only}
        due = [name for name in self._files if not self._fault and name not in self._known]
        self._begun = {
            name: self._send(name)
            for name in due
            if name == due[0] or self._files[name][1].kind == "script"
        }

    def offers(self, beside: Sequence["Discovery"] = ()) -> Iterator[list[Offer]]:
        """Each file's. The discoveries `beside` it load their own copies meanwhile."""
        homes: dict[str, str] = {}
        for place, name in enumerate(names := list(self._files)):
            try:
                offers = self._offers(name, beside, homes)
            except KeyboardInterrupt:  # the scripts that have ended may have taken minutes
                ended = filter(self._scripts.has_listed, names[place + 1 :])
                yield from [self._offers(other, (), homes) for other in ended]
                raise
            yield offers

    def _offers(
        self, name: str, beside: Sequence["Discovery"], homes: dict[str, str]
    ) -> list[Offer]:
        """`homes` holds the file of each id so far."""
        known = self._fault or self._known.get(name)
        if isinstance(known, Sequence):
            return [Offer(spec, self._variant) for spec in known]
        found = known or self._loaded.get(name)
        found = self._declarations(name, beside) if found is None else found
        if found == [] and self._files[name][1].kind == "script":
            found = _NO_TIMINGS
        if isinstance(found, RunStatus):
            return [Offer(Spec(id=name, source=Location(file=name)), self._variant, result=found)]
        offers = [self._offer(declared, name, *self._files[name]) for declared in found]
        for index, offer in enumerate(offers):
            if (other := homes.setdefault(offer.spec.id, name)) != name:
                message = f"{name} and {other} both define '{offer.spec.id}'. Rename one."
                offers[index] = replace(offer, entry=None, result=self._refused(message))
        if len(homes) > limits.BENCHMARKS:
            raise UserError(
                f"{name}: takes the suite over {limits.BENCHMARKS:,} benchmarks. Split it."
            )
        return offers

    def _listed(self, suite: Suite) -> list[Path]:
        """By its own tool, unless that fails: loading the files then shows why."""
        with contextlib.suppress(Fault, UserError):
            if suite in self._listings and (names := self._listings[suite]()) is not None:
                return list(map(Path, names))
        return suite.files()

    def _offer(self, declared: Declaration, name: str, file: Path, suite: Suite) -> Offer:
        tag, config = suite.default_tag, self._variant.project.config
        opt_in = tag is not None and tag not in declared.spec["tags"]
        spec = Spec(**declared.spec, opt_in=opt_in, source=Location(file=name, line=declared.line))
        table = config.overrides_for(spec.id)
        entry = Entry(
            self._variant,
            Target(file, suite.path, spec.id, kind=suite.kind, key=declared.key),
            table.timeout or max(config.timeout, declared.timeout or 0),
            table.samples or declared.samples,
            declared.params,
            declared.is_alone,
            declared.frameworks,
            spec.device,
        )
        return Offer(spec, self._variant, entry)

    def _send(self, name: str) -> Callable[[], list[Declaration]]:
        (file, suite), pool, variant = self._files[name], self._pool, self._variant
        if suite.kind == "script":
            return self._scripts.send(name, file, suite.path)
        worker = pool.lease_for_tool(variant, suite.kind) if suite.kind else pool.lease(variant)
        worker.used_by.add(name)
        return worker.send(Discover(file, suite.path, suite.kind))

    def _load_ahead(self) -> None:
        """The next file, if it is one of ours: another tool's may run its timings as it loads."""
        left = (n for n in self._files if n not in self._known and n not in self._loaded)
        if (name := next(left, None)) and not (self._fault or self._files[name][1].kind):
            self._loaded[name] = self._declarations(name)

    def _declarations(
        self, name: str, beside: Sequence["Discovery"] = ()
    ) -> list[Declaration] | RunStatus:
        begun = self._begun.pop(name, None) or self._send(name)
        for other in beside if not self._files[name][1].kind else ():
            other._load_ahead()
        try:
            try:
                return begun()
            except Fault as fault:
                # Each file has a pytest session, and a conftest may not bear a second.
                if self._files[name][1].kind == "pytest" and not isinstance(fault, Hang):
                    self._pool.lease_for_tool(self._variant, "pytest").end_round()
                elif not isinstance(fault, Killed):
                    raise
            return self._send(name)()
        except Fault as fault:
            return fault.finding
        except UserError as error:
            return self._refused(f"{name}: {error}")

    def _refused(self, message: str) -> RunStatus:
        """In another commit it is only broken: the change that repairs it must be able to land."""
        if self._variant.isolation.is_working_tree:
            raise UserError(message)
        return RunStatus(status="error", message=message)


def with_settings(offer: Offer, settings: Sequence[Setting]) -> Offer:
    entry = offer.entry
    for setting in settings:
        entry = entry.under(setting, offer.spec.id) if isinstance(entry, Entry) else entry
    return offer if entry is offer.entry else replace(offer, entry=entry)


def refuse_idle_settings(offers: Sequence[Offer], settings: Sequence[Setting]) -> None:
    """A variable may be meant for another job. A flag that sets nothing is a mistake."""
    entries = [(offer.spec.id, offer.entry) for offer in offers if isinstance(offer.entry, Entry)]
    for setting in (setting for setting in settings if setting.origin.startswith("--")):
        if all(entry.under(setting, id) is entry for id, entry in entries):
            known = sorted({name for _, entry in entries for name in entry.params})
            hint = did_you_mean(setting.name, known) or f" They have: {', '.join(known) or 'none'}."
            raise UserError(f"{setting.origin}: no selected benchmark has that parameter.{hint}")
