"""Tells a side that is broken from one that our checkout broke, by running it the other way.

A base that is really broken is only not compared, so that its repair can land. One that we broke
would be so for every later change too, and each would pass.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from glob import escape
from pathlib import Path

from bench_action.errors import UserError
from bench_action.hooks import watch
from bench_action.measure.ledger import Ledger
from bench_action.measure.observation import TIME
from bench_action.pipeline.sides import Sides
from bench_action.results.model import Evidence, Measurement, Results
from bench_action.run.request import Observer, Request
from bench_action.selection import Selection
from bench_action.units import some_of
from bench_action.variants.working_tree import WorkingTree

Measure = Callable[[Request], Evidence]

_LOG_LINES = 8
_BUILT = re.compile(r"\.(so|dylib|o|a)\b|\b(build|target|dist|bin)\b")  # never to be shared


class Inquiry:
    """Into what could not run at all in a pair of checkouts."""

    def __init__(self, request: Request, sides: Sides, ledger: Ledger) -> None:
        self._request = request
        self._checkouts = sides.checkouts
        self._device = sides.head.device
        self._lost: dict[str, list[Measurement]] = {}
        self._sound: dict[str, set[str]] = {}
        for side in ("head", "base"):
            # What fails only in a later round had all that it needed.
            never = {seen.spec.id for seen in ledger.of(side) if not seen.metrics[TIME].runs}
            records = [seen.record for seen in ledger.of(side)]
            # One that is known to be flaky may well run at a second try.
            steady = (r for r in records if not sides.policy.rule(None, r).quarantine)
            self._lost[side] = [r for r in steady if r.id in never and not r.is_sound]
            self._sound[side] = {r.id for r in records} - {r.id for r in self._lost[side]}

    def more_to_share(self) -> Sequence[str]:
        """The head's additions to `shared` apply only where something cannot run without."""
        return self._checkouts.asked_to_share if any(self._lost.values()) else ()

    def wants_setup(self) -> bool:
        """The head's new `setup` is lent to a base with a config only if it cannot do without."""
        loans = self._checkouts.loans.items()
        return any(loan.withholds_setup and self._lost[side] for side, loan in loans)

    def conclude(self, measure: Measure, observer: Observer) -> list[str]:
        """Raises UserError where the checkouts are at fault. Returns warnings."""
        tree = self._checkouts.tree
        if tree is None or self._request.is_trial or not any(self._lost.values()):
            return []
        ignored = [n for n in tree.ignored() if n.rstrip("/") not in self._checkouts.shared]
        self._try_with_ignored(ignored, tree.without_litter(ignored), measure, observer)
        if not self._request.flags.trusts_head:
            self._try_the_base(tree, measure, observer)
        named = list(dict.fromkeys(n for r in self._lost["head"] for n in _mentioned(ignored, r)))
        if not named:
            return []
        return [f"Neither side has {some_of(named)}, which git ignores. {_share(named)}"]

    def _try_with_ignored(
        self, ignored: list[str], data: list[str], measure: Measure, observer: Observer
    ) -> None:
        # Many a suite has something unavailable, which is not worth another build in every run.
        may_lack_data = data and not self._checkouts.projects["head"].config.is_built
        broken_on_base = {record.id for record in self._lost["base"]}
        lost = [
            record
            for record in self._lost["head"]
            if record.id not in self._sound["base"]
            and (record.status != "unavailable" or may_lack_data)
            and (record.status in ("error", "unavailable") or record.id in broken_on_base)
        ]
        tree = self._checkouts.tree
        assert tree
        beside = [f"../{path.name}" for path in tree.root.parent.iterdir()]
        for record in lost:
            told = f"{record.message} {record.log}"
            if watch.NOT_ITS_OWN in told:
                raise UserError(f"{record.id}: {_told(record)}")
            if named := [name for name in beside if name in told]:
                raise UserError(f"{record.id} needs {named[0]}: {_told(record)}\n{_share(named)}")
        if not (lost and data):
            return
        observer.stage("Trying what did not run with the files that git ignores")
        if cured := _cured(lost, self._trial(lost, measure, against=None, in_copy=True).head):
            record = cured
            named = _mentioned(ignored, record) or data
            raise UserError(
                f"{record.id} runs only with files that git ignores ({some_of(named)}), which "
                f"no side has, so no change could be compared: {_told(record)}\n{_share(named)}"
            )

    def _try_the_base(self, tree: WorkingTree, measure: Measure, observer: Observer) -> None:
        lost = [r for r in self._lost["base"] if r.id in self._sound["head"] and not r.lent]
        if lost and (missing := list(self._checkouts.missing)):
            raise UserError(
                f"the base was checked out without {some_of(missing)}, whose pinned commits are "
                f"not here, and {lost[0].id} does not run on it: {_told(lost[0])}\nFetch those "
                "submodules' history; if it is gone, accept the change."
            )
        extra = [n for n in tree.untracked if n in self._checkouts.edited or n.endswith("/")]
        if not (lost and extra):
            return
        observer.stage("Trying the base with the untracked files")
        if record := _cured(lost, self._trial(lost, measure, copied=extra).base):
            named = _mentioned(extra, record) or extra
            raise UserError(
                f"{record.id} runs on the base only with files that git does not track "
                f"({some_of(named)}), so no change could be compared: {_told(record)}\n"
                f"{_share(named)} If they are part of this change, `git add` them."
            )

    def _trial(self, lost: Sequence[Measurement], measure: Measure, **terms: object) -> Evidence:
        """One short round of these."""
        is_named = not any(record.source and record.source.file == record.id for record in lost)
        only = Selection(sorted({escape(record.origin) for record in lost}))
        request = replace(
            self._request,
            selection=only if is_named else self._request.selection,
            device=self._device,
            shard=None,
            baselines=None,
            for_baseline=False,
            drift=False,
            examines=False,
            counts=False,
            rounds=1,
            samples=1,
            is_trial=True,
        )
        try:
            return measure(replace(request, **terms))  # type: ignore[arg-type]
        except UserError:
            return Evidence(head=Results())


def _cured(lost: Sequence[Measurement], there: Results | None) -> Measurement | None:
    """One that ran there. A file or a command that failed whole stands for all that it holds."""
    records = there.by_id() if there else {}
    whole = {
        name
        for r in records.values()
        if r.is_sound
        for name in (r.origin, r.source and r.source.file)
    }
    return next(
        (r for r in lost if (records[r.id].is_sound if r.id in records else r.id in whole)), None
    )


def _mentioned(names: Sequence[str], record: Measurement) -> list[str]:
    """Only to word a message by."""
    text = f"{record.message} {record.log}"
    return [name for name in names if Path(name).name + "/" * name.endswith("/") in text]


def _share(names: Sequence[str]) -> str:
    example = next((name for name in names if not _BUILT.search(name)), "data/")
    return (
        f'Give data to both sides with shared = ["{example}"] in bench.toml; have `setup` or '
        "`build` make whatever is built."
    )


def _told(record: Measurement) -> str:
    log = (record.log or "").splitlines()[-_LOG_LINES:]
    return "\n    ".join([str(record.message), *log])
