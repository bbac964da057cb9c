"""Gives the base each chosen benchmark that it lacks, in a second checkout where files differ."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench_action.measure.ledger import Ledger
from bench_action.measure.observation import Observation
from bench_action.measure.side import Side
from bench_action.measure.sources.functions import catalog
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.pipeline.lending import files, loan
from bench_action.pipeline.sides import Sides
from bench_action.results.model import Finding, Spec
from bench_action.variants.project import Project

Entries = dict[tuple[str, str], Entry]


class Lender:
    def __init__(self, sides: Sides, ledger: Ledger, announce: Callable[[str], None]) -> None:
        assert sides.base
        self._base, self._head = sides.base, sides.head
        self._checkouts = sides.checkouts
        self._loan = sides.checkouts.loans["base"]
        self._trusts_head = sides.policy.trusts_head
        self._ledger = ledger
        self._announce = announce
        self._set_aside: dict[str, Observation] = {}
        self._annexes: dict[tuple[str, ...], Side] = {}

    def own(self, offers: Sequence[Observation]) -> list[Observation]:
        """Of the base's offers. The rest have no say in what is chosen."""
        self._set_aside = {o.spec.id: o for o in offers if self._loan.is_lent(o.spec)}
        return [self._marked(o) for o in offers if o.spec.id not in self._set_aside]

    def fill_in(self, entries: Entries) -> None:
        """Enters the base's part of what only the head has in the ledger, and in `entries`."""
        lacking = []
        for seen in self._ledger.of("head"):
            id, offer = seen.spec.id, self._set_aside.get(seen.spec.id)
            if seen.result.message or self._ledger.get("base", id):
                continue
            if offer:
                self._ledger.enter("base", self._marked(offer, lent=True))
            elif not seen.spec.command:
                lacking.append(seen.spec)
        self._lend_to_commands()
        self._lend_functions(lacking, entries)

    def _marked(self, offer: Observation, lent: bool = False) -> Observation:
        spec, config = offer.spec, self._base.project.config
        own = [spec.source.file] if spec.source else []
        if spec.command:
            patterns = [p for c in config.command if c.id == spec.id for p in c.benchmark_files]
            own = files.matching(self._head.project, list(self._loan.files), patterns)
        state = "edited" if set(own).intersection(self._checkouts.edited) else None
        state = "lent" if set(own).intersection(self._loan.files) else state
        return replace(offer, spec=spec.but(lent=lent, files=state))

    def _lend_to_commands(self) -> None:
        donor, names, base = self._head.project, self._checkouts.on_offer, self._base
        for command in base.project.config.command:
            offer = self._ledger.get("base", command.id).get(command.id)
            patterns = loan.patterns_of(command, donor, self._trusts_head)
            named = files.matching(donor, names, patterns)
            lent = tuple(files.differing(donor.root, named, base.project.root))
            if offer and lent and self._ledger.get("head", command.id) and not base.setup_fault:
                if lent not in self._annexes:
                    root = self._checkouts.again(f"c{len(self._annexes):03}")
                    loan.lend(donor, names, root, patterns, with_suites=False)
                    folder = loan.there(base.project.folder, base.project, root)
                    project = replace(base.project, root=root, folder=folder, suites=[])
                    self._annexes[lent] = self._set_up(project)
                base.annexes[command.id] = self._annexes[lent]
                self._ledger.enter("base", replace(offer, spec=offer.spec.but(files="lent")))

    def _lend_functions(self, lacking: Sequence[Spec], entries: Entries) -> None:
        donor, names, base = self._head.project, self._checkouts.on_offer, self._base
        if not lacking:
            return
        offers, root = self._set_aside, base.project.root
        wanted = files.of_suites(donor, names, root, helpers=True)
        if files.differing(donor.root, wanted, root) and not base.setup_fault:
            annex = self._for_suites()
            base.annexes.update({spec.id: annex for spec in lacking})
            homes = {spec.source.file for spec in lacking if spec.source}
            offers, found = catalog.discover(annex, homes)
            root = annex.project.root
            helpers = files.differing(donor.root, wanted, root)
            if helpers and any(spec.id not in found for spec in lacking):
                annex.close()
                files.copy(donor.root, helpers, root)
                offers, found = catalog.discover(annex, homes)
            entries |= {("base", spec.id): found[spec.id] for spec in lacking if spec.id in found}
        for spec in lacking:
            offer = _offer(spec, offers)
            self._ledger.enter("base", replace(offer, spec=offer.spec.but(lent=True, files="lent")))

    def _for_suites(self) -> Side:
        """The head's benchmarks and config, with the base's code and its way to build that."""
        donor, old = self._head.project, self._base.project.config
        root = self._checkouts.again("lent")
        loan.lend(donor, self._checkouts.on_offer, root, (), with_suites=True)
        own = {"python_path": old.python_path, "setup": old.setup or donor.config.setup}
        folder = loan.there(self._base.project.folder, self._base.project, root)
        config, suites = donor.config.model_copy(update=own), loan.suites_in(root, donor)
        project = Project(root, folder, config, donor.config_name, suites)
        loan.bar_installed_copies(project, donor)
        return self._set_up(project)

    def _set_up(self, project: Project) -> Side:
        base = self._base
        isolation = replace(
            base.isolation,
            project=project,
            folder=Path(f"{project.root.parent}-own"),
            others=(*base.isolation.others, base.project.root),
        )
        annex = replace(base, project=project, isolation=isolation)
        project.folder.mkdir(parents=True, exist_ok=True)
        if not (command := project.config.setup):
            return annex
        self._announce("Setting up the base with the head's benchmarks")
        return replace(annex, setup_fault=annex.build(command, "the set-up command", is_late=True))


def _offer(spec: Spec, offers: Mapping[str, Observation]) -> Observation:
    """What the base's code makes of the head's benchmark."""
    if spec.id in offers:
        return offers[spec.id]
    unloaded = offers.get(spec.source.file) if spec.source else None
    absent = Finding(status="unavailable", message="its file defines no such benchmark there")
    return Observation(spec, result=unloaded.result if unloaded else absent)
