"""Puts one check at a time to the head, and to the base where its answer matters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from bench_action.checks.check import Outcome
from bench_action.checks.examination import menu
from bench_action.checks.examination.menu import Order
from bench_action.checks.sanitizers import UnderComputeSanitizer, UnderOclgrind
from bench_action.checks.survey import Anatomy
from bench_action.errors import UserError
from bench_action.outputs.tolerance import Tolerance
from bench_action.processes.worker import Fault, Hang, Worker
from bench_action.results.model import CheckResult
from bench_action.sources.functions.discovery import Entry
from bench_action.verdict import checks

_GROSS = 100  # times the tolerance; a smaller error may be one seed's bad luck
_STORED = ("name", "status", "message", "excess", "errors", "inputs", "reference")

Results = dict[str, CheckResult]


@dataclass(frozen=True)
class Subject:
    """One benchmark under examination. Several examiners may add to its results at once."""

    id: str
    device: str | None
    anatomy: Anatomy
    entries: Mapping[str, Entry]
    """By side; the base's only where it is being run, and can be compared."""
    tolerance: Tolerance | None
    seed: int
    patience: float
    """Seconds for a first try."""
    head: Results = field(default_factory=dict)
    base: Results = field(default_factory=dict)
    """At the start, those of a stored baseline."""

    @property
    def is_wrong(self) -> bool:
        found = list(self.head.values())
        return any(checks.weigh(self.base.get(c.name), c).ruling == "failed" for c in found)

    def passes(self, name: str) -> bool:
        """On the head, and on the base as far as is known."""
        related = (
            c
            for side in (self.head, self.base)
            for c in list(side.values())
            if c.name.partition(":")[0] == name
        )
        return name in self.head and all(check.status == "passed" for check in related)


@dataclass(frozen=True)
class Examiner:
    worker: Callable[[str, Subject], Worker]
    """For a side: a new process where the last one's round has been ended."""
    is_replay: bool = False

    def put(self, subject: Subject, order: Order, to_both: bool = False) -> None:
        """A fault of the head is tried again, and the base with it, before it stands."""
        if subject.is_wrong or (exam := self._send(subject, "head", order)) is None:
            return
        is_live = "base" in subject.entries
        waiting = self._send(subject, "base", order) if to_both and is_live else None
        head, outcome = exam()
        base = waiting()[0] if waiting else {}
        if is_live and not base and any(map(checks.is_suspect, head.values())):
            base = self._ask(subject, "base", order)[0]
        controls = subject.base | base
        counted = [w for c in head.values() if (w := checks.weigh(controls.get(c.name), c)).counts]
        if counted:
            head, base = self._confirmed(subject, order, head, base, counted, outcome)
        subject.base.update(base)
        subject.head.update(head)

    def _confirmed(
        self,
        subject: Subject,
        order: Order,
        head: Results,
        base: Results,
        counted: list[checks.Weighed],
        outcome: Outcome,
    ) -> tuple[Results, Results]:
        first, cause = head[counted[0].name], counted[0].cause
        is_marginal = cause == "accuracy" or (
            cause == "result" and 1 < (first.excess or 0) < _GROSS
        )
        if (is_marginal and not self.is_replay) or order.name == menu.REMEMBERED:
            order = order.reseeded()
        if order.name != menu.REPEATS:  # whose fault need not come again
            # An earlier variation may have damaged this process. One on a GPU is dear to replace.
            if subject.anatomy.backend != "Cuda" or cause == "reference":
                self.worker("head", subject).end_round()
            again, outcome = self._ask(subject, "head", order, is_second=True)
            # A reference that differs from itself draws inputs that are not seeded.
            is_steady = cause != "reference" or checks.same_reference(
                first, again.get(first.name, first)
            )
            head = again if is_steady else {name: c.but(reference=[]) for name, c in again.items()}
        if "base" in subject.entries:
            base, control = self._ask(subject, "base", order, outcome.at, is_second=True)
            if control.value and outcome.message:
                message = f"{outcome.message}; the base gives {control.value}"
                head = head | {order.name: head[order.name].but(message=message)}
        return head, base

    def _ask(
        self,
        subject: Subject,
        side: str,
        order: Order,
        at: tuple[str, int] | None = None,
        is_second: bool = False,
    ) -> tuple[Results, Outcome]:
        wait = self._send(subject, side, order, at, is_second)
        assert wait
        return wait()

    def _send(
        self,
        subject: Subject,
        side: str,
        order: Order,
        at: tuple[str, int] | None = None,
        is_second: bool = False,
    ) -> Callable[[], tuple[Results, Outcome]] | None:
        entry = subject.entries[side]
        if (exam := menu.exam(order, subject.anatomy, entry.target)) is None:
            return None
        check = replace(
            exam.check,
            tolerance=subject.tolerance,
            at=at,
            is_control=is_second and side == "base",
            redraws=is_second and "base" not in subject.entries,
        )
        is_tool = isinstance(check, UnderOclgrind | UnderComputeSanitizer)
        worker = self.worker(side, subject)
        wait = worker.send(
            check, entry.timeout if is_second else min(subject.patience, entry.timeout)
        )

        def receive() -> tuple[Results, Outcome]:
            try:
                outcomes = wait()
            except (Fault, UserError) as fault:
                message = "it hangs" if isinstance(fault, Hang) else str(fault)
                outcomes = [
                    Outcome(
                        order.name, "unavailable" if is_tool else "failed", message, spoils=True
                    )
                ]
            if any(outcome.spoils for outcome in outcomes):
                worker.end_round()
            results = {
                outcome.name: CheckResult(
                    **{name: getattr(outcome, name) for name in _STORED},
                    weight=outcome.weight or exam.weight,
                    given="" if outcome.weight else exam.given,
                    replay=str(order),
                )
                for outcome in outcomes
            }
            return results, outcomes[0]

        return receive
