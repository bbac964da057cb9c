"""Decides which benchmarks are examined, and runs their checks side by side."""

import contextlib
import hashlib
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

from bench_action.checks.examination import menu, sizes, tree
from bench_action.checks.examination.examiner import Examiner, Subject
from bench_action.checks.examination.menu import Order
from bench_action.checks.examination.tools import Crew
from bench_action.checks.findings import Checked
from bench_action.checks.survey import Code, Dissect
from bench_action.errors import UserError
from bench_action.outputs.tolerance import Tolerance
from bench_action.policy import Policy
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.progress import Progress
from bench_action.results.model import CheckResult, Measurement
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject as Benchmark
from bench_action.units import plural
from bench_action.worker import messages

_PATIENCE_S = 15


def check_results(
    benchmarks: Sequence[Benchmark],
    pool: Pool,
    progress: Progress,
    policy: Policy,
    commit: str | None,
    replay: str | None,
    is_stored: bool,
) -> Checked:
    return Examination(pool, progress, policy, commit).examine(benchmarks, replay, is_stored)


class Examination:
    def __init__(self, pool: Pool, progress: Progress, policy: Policy, commit: str | None) -> None:
        self._pool, self._progress, self._policy, self._commit = pool, progress, policy, commit
        self._tree = cache(tree.digest)

    def examine(
        self, benchmarks: Sequence[Benchmark], text: str | None, is_stored: bool
    ) -> Checked:
        subjects, results, codes = [], {}, {}
        replay = Order.parse(text) if text else None
        for benchmark in benchmarks:
            head, base, entries = benchmark.head, benchmark.base, benchmark.entries
            if not (head.status == "passed" and head.varies) or benchmark.is_serial:
                continue
            self._head = entries["head"].variant
            code = self._code(entries["head"], head)
            old = base.code if base else None
            if base and "base" in entries:
                old = self._code(entries["base"], base)
            codes["head", head.id], codes["base", head.id] = code, old
            if base and code and code == old and not replay and (base.checks or not is_stored):
                results["head", head.id] = base.checks
            elif subject := self._subject(entries, head, base):
                subjects.append(subject)
        if subjects:
            self._progress.stage(
                f"Trying other inputs on {plural(len(subjects), 'benchmark')}", len(subjects)
            )
            self._replay(subjects, replay) if replay else self._run(subjects)
        for subject in subjects:
            for side, found in (("head", subject.head), ("base", subject.base)):
                results[side, subject.id] = sorted(found.values(), key=_place)
        return Checked(results, codes)

    def _code(self, entry: Entry, record: Measurement) -> str | None:
        """Equal only where the checks would come out the same."""
        side = entry.variant
        root, target = side.project.root, entry.target
        with contextlib.suppress(Fault):
            worker = self._pool.lease(side, record.device)
            # At other sizes, CUDA work may launch kernels that its fingerprint knows nothing of.
            # A build may run Python that no benchmark imports.
            is_narrow = record.is_cuda and record.fingerprint and not side.isolation.is_built
            if is_narrow and (python := worker.call(Code(target, is_narrow=True))):
                rest = (others := self._tree(root, False)) and f"{others}{record.fingerprint}"
            else:
                python = worker.call(Code(target))
                rest = (not record.is_cuda and record.fingerprint) or self._tree(root)
            return rest and hashlib.sha256(f"{python}{rest}".encode()).hexdigest()[:16]
        return None

    def _subject(
        self, entries: Mapping[str, Entry], head: Measurement, base: Measurement | None
    ) -> Subject | None:
        try:
            anatomy = self._pool.lease(self._head, head.device).call(
                Dissect(entries["head"].target), entries["head"].timeout
            )
        except Fault:
            return None  # the next round meets the same fault, and reports it
        seed = int(self._commit[:8], 16) if self._commit else random.getrandbits(32)
        stored = {check.name: check for check in base.checks} if base else {}
        if earlier := next(filter(None, map(_order_of, stored.values())), None):
            mask = (1 << menu.SIZE_BITS) - 1  # at the sizes that the baseline was checked at
            seed = seed & ~mask | earlier.seed & mask
        binds = base and base.tolerance and not self._policy.trusts(head.id)
        tolerance = Tolerance(**vars(base.tolerance)) if binds and base else None
        patience = _PATIENCE_S + 10 * (head.cost or 0)
        return Subject(
            head.id, head.device, anatomy, entries, tolerance, seed, patience, base=stored
        )

    def _run(self, subjects: Sequence[Subject]) -> None:
        """Kernels compile for each size, and the tools are slow, so those go on beside the rest."""
        opencl = [s for s in subjects if s.anatomy.backend == "OpenCL"]
        cuda = [s for s in subjects if s.anatomy.backend == "Cuda"]
        # Starting a framework again takes as long as the sizes of one benchmark.
        compiled = opencl + cuda * (len(cuda) > 1)
        lanes = [("sizes", _sizes, compiled), ("oclgrind", _oclgrind, opencl)]
        tools = [(tool, partial(_sanitized, tool), cuda) for tool in menu.COMPUTE_SANITIZER]
        examiner = Examiner(self._own_worker)
        with self._beside([*lanes, *tools]):
            for subject in subjects:
                _values(examiner, subject)
                if not any(subject is other for other in compiled):
                    _sizes(examiner, subject)
                if subject.anatomy.backend != "Cuda":
                    _further(examiner, subject)
                self._progress.advance(subject.id)
        for subject in cuda:  # processes take turns on a GPU, so the tools would starve these
            _further(examiner, subject)

    def _replay(self, subjects: Sequence[Subject], order: Order) -> None:
        tool = "oclgrind" if order.name in menu.OCLGRIND else order.name
        with contextlib.closing(Crew(self._pool, tool, self._traits())) as crew:
            if not crew.is_installed:
                raise UserError(f"--vary {order}: its tool is not installed. See docs/checks.md.")
            for subject in subjects:
                Examiner(crew.worker, is_replay=True).put(
                    subject, order, to_both=order.name not in menu.SIZES
                )

    @contextlib.contextmanager
    def _beside(
        self, lanes: Sequence[tuple[str, Callable[[Examiner, Subject], None], Sequence[Subject]]]
    ) -> Iterator[None]:
        """Each lane is a thread with workers of its own. They end with the block."""

        def work(
            crew: Crew, put: Callable[[Examiner, Subject], None], own: Sequence[Subject]
        ) -> None:
            with contextlib.closing(crew):
                for subject in own:
                    put(Examiner(crew.worker), subject)

        crews = [
            (Crew(self._pool, tool, self._traits() if tool == "oclgrind" else {}), put, own)
            for tool, put, own in lanes
            if own
        ]
        for crew, _, own in crews:
            crew.borrow_templates(own)
        with ThreadPoolExecutor(max(1, len(crews))) as pool:
            try:
                running = [pool.submit(work, *lane) for lane in crews if lane[0].is_installed]
                yield
                for lane in running:
                    lane.result()
            finally:
                for crew, _, _ in crews:
                    crew.dismiss()

    def _own_worker(self, name: str, subject: Subject) -> Worker:
        return self._pool.lease(subject.entries[name].variant, subject.device)

    def _traits(self) -> dict[str, object]:
        with contextlib.suppress(UserError, Fault):
            return self._pool.lease(self._head).call(messages.Traits())
        return {}


def _values(examiner: Examiner, subject: Subject) -> None:
    """On both sides, so that the base's reference binds."""
    examiner.put(subject, Order(menu.TIMED, subject.seed), to_both=True)
    examiner.put(subject, Order(menu.HALVED, subject.seed), to_both=True)
    for name in menu.value_names(subject.anatomy):
        # A stored baseline's reference is known only on the inputs that it had.
        stored = _order_of(subject.base.get(name)) if name != "seed" else None
        examiner.put(subject, stored or _quickest(name, subject), to_both=True)


def _further(examiner: Examiner, subject: Subject) -> None:
    for name in menu.FURTHER:
        if name != "streams" or subject.anatomy.backend == "Cuda":
            examiner.put(subject, _quickest(name, subject))
    if subject.anatomy.backend != "OpenCL":  # there, a launch that is left out shows as poison
        examiner.put(subject, Order(menu.REMEMBERED, subject.seed))


def _quickest(name: str, subject: Subject) -> Order:
    """Small, where both sides are right that way."""
    is_small = sizes.is_large(subject.anatomy) and subject.passes(menu.HALVED)
    return Order(name, subject.seed, is_small)


def _order_of(check: CheckResult | None) -> Order | None:
    with contextlib.suppress(UserError):  # a later release may have stored it
        return Order.parse(check.replay) if check and check.replay else None
    return None


def _sizes(examiner: Examiner, subject: Subject) -> None:
    for name in menu.SIZES:
        examiner.put(subject, Order(name, subject.seed))
    for name in () if subject.passes("ragged") else menu.ALIGNED_SIZES:
        examiner.put(subject, Order(name, subject.seed))
    if subject.anatomy.backend != "OpenCL":  # whose launches would not follow
        examiner.put(subject, Order("stretched", subject.seed))


def _oclgrind(examiner: Examiner, subject: Subject) -> None:
    ragged, aligned = menu.OCLGRIND
    examiner.put(subject, Order(ragged, subject.seed))
    if subject.anatomy.params and not subject.passes(ragged):
        examiner.put(subject, Order(aligned, subject.seed))


def _sanitized(tool: str, examiner: Examiner, subject: Subject) -> None:
    examiner.put(replace(subject, patience=4 * subject.patience), Order(tool, subject.seed))


def _place(check: CheckResult) -> int:
    name = check.name.partition(":")[0]
    return menu.NAMES.index(name) if name in menu.NAMES else 0
