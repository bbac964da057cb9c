"""A benchmark set up on a variation, with guard bands and a watch on its inputs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.holdings import holdings, is_array, overlap
from bench_action.devices import tensors
from bench_action.outputs import accuracy
from bench_action.outputs.naming import about, several
from bench_action.outputs.tolerance import Tolerance, short
from bench_action.suite import Array
from bench_action.suite.variation import Variation
from bench_action.worker.messages import Target
from bench_action.worker.session import Session
from bench_action.worker.setup import SetUp, set_up
from bench_action.worker.trial import Outputs, Trial

_FEW = 64  # elements in an output
_LUCK = 10.0  # so few signed sums can all come out near 0, where any error looks large


def set_up_varied(session: Session, target: Target, variation: Variation) -> SetUp:
    session.release()
    return set_up(
        session.host, session.definition(target), target.file, target.overrides, variation
    )


@dataclass(frozen=True)
class Own:
    """An array that the benchmark made itself, and that its reference reads."""

    name: str
    live: Any
    first: Any


class Specimen:
    """Making one runs the benchmark once."""

    def __init__(self, session: Session, check: Check, variation: Variation | None = None) -> None:
        self._check = check
        self.variation = variation = variation or check.variation
        self.setup = set_up_varied(session, check.target, variation)
        case, self.arrays = self.setup.case, self.setup.bench._arrays
        if not (case.reference and case.check):
            raise NotApplicable("it has no reference")
        self.of_run = {k: v for k, v in holdings(case.run, case.reset).items() if is_array(v)}
        self.of_reference = {k: v for k, v in holdings(case.reference).items() if is_array(v)}
        self.own = [
            Own(name, value, tensors.copy(value))
            for name, value in self.of_reference.items()
            if tensors.is_writable(value)
            and not any(overlap(value, array) for array in self.arrays)
        ]
        if variation.of == "integers":
            try:
                case.reference()  # or a kernel would follow wild indexes
            except Exception:
                raise NotApplicable("its reference refuses these values") from None
            for array in self.arrays:
                vars(array).pop("exact", None)
        self.trial = Trial(self.setup)
        self.rule = check.tolerance or Tolerance.of(case)

    def name_of(self, array: Array) -> str:
        names = (name for name, value in self.of_run.items() if name and overlap(value, array))
        alike = [other for other in self.arrays if other._role == array._role]
        place = f"{array._role} {alike.index(array) + 1}"
        return f"`{name}`" if (name := next(names, None)) else place

    def is_output(self, value: Any) -> bool:
        results = (*several(self.setup.case.output), *self.trial.results().values())
        return any(is_array(result) and overlap(result, value) for result in results)

    def breach(self) -> str | None:
        for array in self.arrays:
            if where := array._guarded and array._guarded.breach():
                return f"it writes {where} of {self.name_of(array)}, which has {array.size:,}"
        return None

    def results(self) -> tuple[Outputs, dict[str, NDArray[Any]]]:
        """The last run's outputs, and the references of the inputs as they were before any run."""
        outputs = self.trial.outputs()
        changed = [own for own in self.own if not tensors.same_bits(own.live, own.first)]
        if changed or self.setup.host.keeper.restores:
            outputs = {name: (values.copy(), dtype) for name, (values, dtype) in outputs.items()}
        for own in changed:
            tensors.assign(own.live, own.first)
        self.setup.host.keeper.restore()
        return outputs, self.trial.references(outputs)

    def judged(
        self, outputs: Outputs, references: dict[str, NDArray[Any]], when: str = ""
    ) -> Outcome:
        name, at, value = self._check.name, self._check.at, None
        if breach := self.breach():
            return Outcome(name, "failed", when + breach, spoils=self.trial.backend.holds_arrays)
        if at and at[0] in outputs and at[1] < outputs[at[0]][0].size:
            value = short(outputs[at[0]][0].flat[at[1]])
        found = []
        for key, (values, dtype) in outputs.items():
            rule, dtype = self.rule.for_output(key), self.rule.dtypes.get(key, dtype)
            if off := accuracy.deviation(
                values, dtype, references[key], rule, self.variation.values
            ):
                found.append((off.excess / self.luck(values), key, off))
        if not found:
            raise NotApplicable("its reference has no finite element")
        excess, key, off = max(found, key=lambda item: item[0])
        figure = float(f"{excess:.3g}") if math.isfinite(excess) else None
        if excess <= 1:
            return Outcome(name, "passed", excess=figure, value=value)
        message = when + about(key if len(outputs) > 1 else "", off.message or "")
        return Outcome(name, "failed", message, excess=figure, at=(key, off.at))

    def luck(self, output: NDArray[Any]) -> float:
        bench, variation = self.setup.bench, self.variation
        lows = [
            variation.range(d.array._dtype, (d.low, d.high), d.is_stated)[0] for d in bench._draws
        ]
        return _LUCK if output.size < _FEW and (self.own or min(lows, default=-1) < 0) else 1.0

    def terms(self, output: NDArray[Any]) -> float:
        """About how many numbers could have been summed for one element of this output."""
        inputs = [a for a in self.arrays if a._role == "input"] + [own.live for own in self.own]
        shapes = [tuple(array.shape) or (1,) for array in inputs]
        longest = max(
            (max(*shape, math.prod(shape) / max(output.size, 1)) for shape in shapes), default=0
        )
        counts = (
            value for value in self.setup.params.values() if isinstance(value, int | np.integer)
        )
        return float(longest or max(counts, default=1))
