"""Runs a suite against itself, then against itself with known extra work."""

from dataclasses import replace

from bench_action.errors import UserError
from bench_action.policy import Policy
from bench_action.results import redacted
from bench_action.results.model import Evidence
from bench_action.run.loop import gather
from bench_action.run.observer import Observer
from bench_action.schedule.request import Request
from bench_action.verdict.calibration import Calibration, calibration


def calibrate(request: Request, runs: int, observer: Observer) -> Calibration:
    mirrored = replace(
        request, mirror=True, measure_all=True, drift=False, counts=False, tries_other_inputs=False
    )

    def run(request: Request, name: str) -> tuple[Evidence, Policy]:
        observer.stage(f"The suite against itself, {name}")
        evidence, policy = gather(request)
        if broken := next((b for b in evidence.head.benchmarks if b.is_broken), None):
            raise UserError(
                f"{broken.id} cannot be calibrated: {broken.message}. Fix it or leave it out."
            )
        return redacted.evidence(evidence), policy

    unchanged = [run(mirrored, f"run {number + 1} of {runs}")[0] for number in range(runs)]
    return calibration(unchanged, *run(replace(mirrored, extra_work=True), "with extra work"))
