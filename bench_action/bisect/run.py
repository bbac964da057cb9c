"""Finds the commit that made a benchmark slower.

Each commit is paired with the good one, and is bad if it shows more than half of the whole
slowdown. That takes few rounds, because the answer is then put to an exact test against its
parent, in rounds of its own; if it fails, the search is repeated with more care.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from glob import escape
from pathlib import Path
from typing import Any

from bench_action import git
from bench_action.bisect import benchmark_edits, commit_pair, conclusion, search
from bench_action.bisect.commit_pair import CommitPair
from bench_action.errors import UserError
from bench_action.history.model import Bisection, Commit, Step
from bench_action.run.loop import open_workspace
from bench_action.run.observer import Observer
from bench_action.schedule.request import Request
from bench_action.selection import Selection
from bench_action.variants.workspace import Workspace
from bench_action.verdict.comparison import Comparison

_END_LOOKS = (4, 8, 16, 32, 48)
_STEP_LOOKS = ((2, 4, 8, 14), (5, 10, 20), (12, 24, 48))  # for each attempt at the search
_CONFIRM_LOOKS = {8: 0.008, 14: 0.001, 28: 0.001}  # rounds, and shares of an error rate of 1%


def bisect(
    request: Request,
    good: str,
    bad: str,
    observer: Observer | None = None,
    on_step: Callable[[Step], None] = lambda step: None,
) -> Bisection:
    """Only commits are measured, each in a temporary checkout."""
    if git.root_of(request.cwd) is None:
        raise UserError(f"{request.cwd} is not in a git repository. Run bisect inside one.")
    request, observer = (
        replace(request, counts=False, tries_other_inputs=False),
        observer or Observer(),
    )
    first, last = git.resolve(request.cwd, good), git.resolve(request.cwd, bad)
    if first == last:
        raise UserError(f"--good {good} and --bad {bad} are the same commit. Name an older --good.")
    if not _line(request.cwd, first, last):
        hint = (
            "Swap them."
            if _line(request.cwd, last, first)
            else f"Use `git merge-base {good} {bad}` as --good; in a shallow clone, first run "
            "`git fetch --unshallow`."
        )
        raise UserError(f"--good {good} is not an ancestor of --bad {bad}. {hint}")
    with open_workspace(request, observer) as workspace:
        return _Run(request, workspace, observer, on_step).solve(first, last)


def _line(folder: Path, good: str, bad: str) -> list[str]:
    """The commits from `good` to `bad`, by first parents where that leads there."""
    listing = git.git(folder, "rev-list", "--parents", "--ancestry-path", f"{good}..{bad}")
    parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
    line = [bad] if bad in parents else []
    while line and line[-1] != good:
        line.append(next(p for p in parents[line[-1]] if p in parents or p == good))
    return line[::-1]


@dataclass(frozen=True)
class _Finding:
    """Where a search ended, and how that compares with the last good commit."""

    parent: str
    suspects: Sequence[str]
    pair: CommitPair

    @property
    def is_confirmed(self) -> bool:
        return _is_significant(self.pair)


class _Run:
    def __init__(
        self,
        request: Request,
        workspace: Workspace,
        observer: Observer,
        on_step: Callable[[Step], None],
    ) -> None:
        self._workspace = workspace
        self._request = request
        self._observer = observer
        self._on_step = on_step
        self._started = time.monotonic()
        self._id = ""
        self._pairs: dict[tuple[str, str], CommitPair] = {}
        self._steps: list[Step] = []
        self._warnings: list[str] = []

    def solve(self, good: str, bad: str) -> Bisection:
        ends = self._pairs[good, bad] = self._choose(good, bad)
        self._extend(good, bad, ends, _END_LOOKS, _tells_the_total)
        if ends.obstacle:
            raise UserError(
                f"{self._id} cannot be bisected: {ends.obstacle}. Move --good or --bad."
            )
        is_slower = ends.shift > ends.threshold and ends.side_of(0.0) > 0
        self._note(good, bad, ends, is_slower)
        if not is_slower:
            return self._result(good, bad, ends, None)
        finding = self._search(good, bad, ends.shift)
        while inner := self._within_merge(finding):
            finding = inner
        return self._result(good, bad, ends, finding)

    def _choose(self, good: str, bad: str) -> CommitPair:
        """Of the selected benchmarks, follow the one that lost most, past its threshold if any."""
        ends = self._ends(good, bad)
        self._warnings += ends.evidence.warnings
        chosen = _worst(ends)
        self._id = chosen.id
        if (count := len(ends.head)) > 1:
            self._warnings.append(
                f"{count:,} benchmarks were selected, and the one that lost most was followed."
            )
            self._request = replace(self._request, selection=Selection([escape(chosen.id)]))
        return chosen

    def _ends(self, good: str, bad: str) -> Comparison:
        """By each commit's own benchmarks; failing that, by the working tree's on every commit.

        One that changed along the way would otherwise be compared with another version of itself.
        """
        own, is_newer = None, benchmark_edits.is_newer(self._request, bad)
        try:
            own = self._measure(good, bad, _END_LOOKS[0])
        except UserError:
            if not is_newer:
                raise
        if own:
            chosen = _worst(own)
            record = own.base.get(chosen.id)
            is_lent = record is not None and record.files == "lent"
            if not (is_lent or (is_newer and not chosen.is_slower)):
                return own
        before, self._request = self._request, replace(self._request, todays_benchmarks=True)
        if own and not is_newer:
            return own  # it was measured with the same files
        todays = None
        try:
            todays = self._measure(good, bad, _END_LOOKS[0])
        except UserError:
            if not own:
                raise
        if todays and not (own and _worst(todays).obstacle):
            return todays
        assert own
        self._request = before
        return own

    def _search(self, good: str, bad: str, total: float) -> _Finding:
        line = _line(self._request.cwd, good, bad)
        for attempt, rounds in enumerate(_STEP_LOOKS):
            if attempt:
                self._observer.stage("Searching again, with more rounds")

            def is_bad(place: int, rounds: Sequence[int] = rounds) -> bool | None:
                return self._is_bad(good, line[place], total / 2, rounds)

            low, high = search.narrow(len(line) - 1, is_bad)
            finding = _Finding(
                line[low], line[low + 1 : high + 1], self._confirm(line[low], line[high], total)
            )
            if finding.is_confirmed or len(line) == 2:
                break
        return finding

    def _is_bad(self, good: str, commit: str, limit: float, rounds: Sequence[int]) -> bool | None:
        found = self._pairs.get((good, commit))
        if found is None:
            try:
                comparison = self._measure(good, commit, rounds[0])
            except UserError as error:  # such as a suite that is missing there
                skipped = self._commit(commit)
                self._record(Step(commit=skipped, against=good, state="skipped", note=str(error)))
                return None
            found = self._pairs[good, commit] = CommitPair(self._id, comparison)
        self._extend(
            good, commit, found, rounds, lambda d: d.side_of(limit, self._pairs.values()) != 0
        )
        self._note(good, commit, found, found.shift > limit)
        return None if found.obstacle else found.shift > limit

    def _confirm(self, parent: str, commit: str, total: float) -> CommitPair:
        """In fresh rounds: those that led here would flatter the answer."""
        first = self._measure(parent, commit, min(_CONFIRM_LOOKS), profiles_any=True)
        found = CommitPair(self._id, first)

        def is_answered(d: CommitPair) -> bool:
            if _is_significant(d):  # a lucky streak on a noisy machine must face the next look
                return d.side_of(0.0, self._pairs.values()) > 0
            return d.side_of(total / 2) < 0 and d.side_of(0.0) <= 0

        self._extend(parent, commit, found, _CONFIRM_LOOKS, is_answered)
        self._note(parent, commit, found, _is_significant(found), "against the commit before")
        return found

    def _within_merge(self, finding: _Finding) -> _Finding | None:
        """The commit on a merged branch that brought the slowdown, if one did."""
        if not finding.is_confirmed or len(finding.suspects) > 1:
            return None
        merge = finding.suspects[0]
        parents = self._git("rev-list", "--parents", "-n1", merge).split()[1:]
        for tip in (parent for parent in parents if parent != finding.parent):
            fork = git.attempt(self._request.cwd, "merge-base", finding.parent, tip)
            total = finding.pair.shift
            if fork and fork != tip and self._is_bad(fork, tip, total / 2, _STEP_LOOKS[1]):
                inner = self._search(fork, tip, total)
                if inner.is_confirmed:
                    self._warnings.append(f"It came in with the merge {merge[:7]}.")
                    return inner
        return None

    def _measure(self, base: str, head: str, rounds: int, **terms: Any) -> Comparison:
        request = replace(self._request, **terms)
        return commit_pair.measure(request, self._observer, base, head, rounds, self._workspace)

    def _extend(
        self,
        base: str,
        head: str,
        found: CommitPair,
        looks: Iterable[int],
        done: Callable[[CommitPair], bool],
    ) -> None:
        for rounds in looks:
            if found.obstacle or found.is_identical:
                return
            if found.rounds < rounds:
                found.add(self._measure(base, head, rounds - found.rounds, measure_all=True))
            if found.rounds and done(found):
                return

    def _note(
        self, base: str, head: str, found: CommitPair, is_bad: bool, note: str | None = None
    ) -> None:
        self._record(
            Step(
                commit=self._commit(head),
                against=base,
                state="skipped" if found.obstacle else "bad" if is_bad else "good",
                change=found.estimate().change if found.rounds else None,
                rounds=found.rounds,
                note=found.obstacle or (f"identical {found.work}" if found.is_identical else note),
            )
        )

    def _record(self, step: Step) -> None:
        if step not in self._steps:
            self._steps.append(step)
            self._on_step(step)

    def _result(self, good: str, bad: str, ends: CommitPair, finding: _Finding | None) -> Bisection:
        total = ends.estimate().change if ends.rounds else None
        suspects = [self._commit(commit) for commit in finding.suspects] if finding else []
        if finding is None:
            fields = conclusion.no_slowdown(ends, total)
        elif finding.is_confirmed:
            fields = conclusion.confirmed(suspects, finding.pair, ends, self._warnings)
        else:
            fields = conclusion.unconfirmed(suspects)
        return Bisection(
            benchmark=self._id,
            good=self._commit(good),
            bad=self._commit(bad),
            total=total,
            steps=self._steps,
            warnings=list(dict.fromkeys(self._warnings)),
            seconds=round(time.monotonic() - self._started, 2),
            **fields,
        )

    def _commit(self, commit: str) -> Commit:
        subject = self._git("show", "--no-patch", "--no-show-signature", "--format=%s", commit)
        return Commit(hash=commit, subject=subject.encode(errors="replace").decode())

    def _git(self, *arguments: str) -> str:
        return git.git(self._request.cwd, *arguments)


def _worst(ends: Comparison) -> CommitPair:
    pairs = (CommitPair(id, ends) for id in ends.head)
    return max(pairs, key=lambda pair: (pair.obstacle is None, pair.is_slower, pair.shift))


def _tells_the_total(ends: CommitPair) -> bool:
    """The search compares with half of the total, so the total must be known to well under that."""
    if ends.shift <= ends.threshold:
        return ends.rounds > _END_LOOKS[0] and ends.side_of(ends.threshold) < 0
    return ends.side_of(ends.shift / 2) > 0


def _is_significant(found: CommitPair) -> bool:
    if found.obstacle or not found.rounds:
        return False
    significance = _CONFIRM_LOOKS.get(found.rounds, 0.0)
    return found.shift > 0 and (found.estimate().p_value or 1.0) <= significance
