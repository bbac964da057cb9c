"""New values at the same addresses must give the new answer."""

from dataclasses import replace

import numpy as np

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.holdings import is_array, overlap
from bench_action.checks.specimen import Specimen
from bench_action.devices import tensors
from bench_action.suite import Array
from bench_action.suite.bench import uniform
from bench_action.worker.session import Session

_FACTOR = 0.75  # for values that are not ours to draw: it keeps their signs and their order


class NewValues(Check):
    def examine(self, session: Session) -> list[Outcome]:
        return [refreshed(Specimen(session, self), 1, "with new values in the same arrays, ")]


def refreshed(specimen: Specimen, turn: int, when: str) -> Outcome:
    """Change the inputs that both the run and the reference read, and run again.

    What only one of them reads may have been worked out from the others during the set-up.
    """
    launched = specimen.trial.backend.arguments()
    used = [v for v in launched if is_array(v)] if launched else specimen.of_run.values()

    def is_shared(array: object) -> bool:
        sides = (used, specimen.of_reference.values())
        return all(any(overlap(array, value) for value in side) for side in sides)

    arrays = [
        a for a in specimen.arrays if a._role == "input" and a._recipe != "zeros" and is_shared(a)
    ]
    owns = [own for own in specimen.own if is_shared(own.live) and _is_float(own.live)]
    renewed = [_renew(specimen, array, turn) for array in arrays]
    for own in owns:
        tensors.assign(own.first, own.first * _FACTOR)
        tensors.overwrite(own.live, own.first)
        specimen.setup.host.keeper.adopt(own.live)
    if not (owns or any(renewed)):
        raise NotApplicable("its run and its reference share no input")
    specimen.trial.run_again(poisons=True)
    return replace(specimen.judged(*specimen.results(), when), value=None, at=None)


def _renew(specimen: Specimen, array: Array, turn: int) -> bool:
    element, draws = array._dtype, specimen.setup.bench._draws
    place = next((i for i, draw in enumerate(draws) if draw.array is array), None)
    if array._guarded is None or (
        place is None and array._stored is not None and not _is_float(array.host)
    ):
        return False
    if place is None:
        values = element.encode(array.host * _FACTOR)
    else:
        seed, draw = [specimen.variation.seed or 0, place, turn, 1], draws[place]
        values = uniform(seed, array.shape, element, (draw.low, draw.high))
    array._guarded.inside[...] = values
    vars(array).pop("exact", None)
    if array._upload:
        array._upload(np.asarray(values))
    specimen.setup.host.keeper.adopt(array._tensor)
    return True


def _is_float(value: object) -> bool:
    return "float" in (name := str(getattr(value, "dtype", ""))) or "complex" in name
