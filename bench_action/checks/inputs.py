"""One run on a variation: its result, its accuracy, its guard bands and what it overwrote."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.holdings import overlap
from bench_action.checks.specimen import Specimen
from bench_action.devices import tensors
from bench_action.outputs import accuracy
from bench_action.outputs.naming import about
from bench_action.suite.decorator import label
from bench_action.worker.session import Session

_ORDINARY = ("", "signed", "negative")
"""On the other values, formulas that are equally good lose digits in very different places."""


@dataclass(frozen=True)
class OtherInputs(Check):
    timed_shapes: tuple[tuple[int, ...], ...] = ()
    """Given where parameters are varied that may not be sizes at all."""

    def examine(self, session: Session) -> list[Outcome]:
        specimen = Specimen(session, self)
        shapes = tuple(array.shape for array in specimen.arrays if array._role != "scratch")
        if shapes and shapes == self.timed_shapes:
            raise NotApplicable("these parameters set no size")
        overwritten = _overwritten(specimen) if self.variation.seed is None else []
        outputs, references = specimen.results()
        outcome = specimen.judged(outputs, references)
        errors: dict[str, tuple[float, float]] = {}
        sketches = []
        for name, (values, own) in outputs.items():
            dtype, reference = specimen.rule.dtypes.get(name, own), references[name]
            sketches.append(accuracy.sketch(reference, dtype, specimen.rule.for_output(name)))
            if self.variation.values in _ORDINARY:
                terms, luck = specimen.terms(values), specimen.luck(values)
                found = accuracy.errors(values, dtype, reference, terms, luck)
                errors |= {about(name if len(outputs) > 1 else "", k): v for k, v in found.items()}
        setup = specimen.setup
        recipes = [draw.array._identity() for draw in setup.bench._draws]
        recipes += [f"{name}={label(value)}" for name, value in setup.params.items()]
        recipes += [f"seed {self.variation.seed}"]
        inputs = [f"{zlib.crc32(recipe.encode(errors='replace')):x}" for recipe in recipes]
        return [replace(outcome, errors=errors, inputs=inputs, reference=sketches), *overwritten]


def _overwritten(specimen: Specimen) -> list[Outcome]:
    """For each input, whether the run left it alone."""
    drawn = [draw.array for draw in specimen.setup.bench._draws]
    read = specimen.of_reference.values()
    inputs = [a for a in specimen.arrays if a._role == "input" and a._recipe != "zeros"]
    states = [
        (
            str(place),
            specimen.name_of(array),
            array._download is None
            or tensors.same_bits(array._download(), np.asarray(array._stored)),
        )
        for place, array in enumerate(
            [*drawn, *(a for a in inputs if a not in drawn and any(overlap(a, r) for r in read))], 1
        )
    ]
    states += [
        (own.name, f"`{own.name}`", tensors.same_bits(own.live, own.first)) for own in specimen.own
    ]
    return [
        Outcome(f"input {key}", "passed", weight="change")
        if is_intact
        else Outcome(f"input {key}", "failed", f"overwrites its input {name}", "change")
        for key, name, is_intact in states
    ]
