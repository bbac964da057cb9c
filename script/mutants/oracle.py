"""A much heavier check, for the mutants that the gate lets through: are they wrong at all?

It shares the gate's way of drawing inputs, and none of its rules. It runs the original and the
mutant at many sizes up to twice the timed one, on every kind of value in the stated range, and then
interprets both at small sizes. It prints the first difference, if there is one.
"""

import itertools
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench_action.checks.bench import VariedBench
from bench_action.recipes.recipe import INTEGERS, Recipe
from bench_action.suite import discovery
from bench_action.worker.case_runner import CaseRunner
from bench_action.worker.host import Host
from bench_action.worker.setup import set_up

_VALUES = ("seed", "signed", "negative", "large", "large-negative", "offset", "small")
_KINDS = (*_VALUES, *(f"{name}-integers" for name in INTEGERS), "ties")
_REPEATS = 30
_WORSE = 32  # times the original's error, and that many roundings


def sizes(params: dict[str, object], most: float, count: int) -> Iterator[dict[str, str]]:
    """From 1 to `most` times the timed sizes, evenly in the logarithm; every other one is round."""
    rng = random.Random(1)

    def size(own: int, turn: int) -> int:
        top = max(2, most * own)
        value = max(1, round(top ** (turn / (count - 1)) * rng.uniform(0.6, 1)))
        return own if own < 5 else value if turn % 2 else 1 << value.bit_length() - 1

    whole = {
        k: v if isinstance(v, tuple) else (v,)
        for k, v in params.items()
        if isinstance(v, int | tuple)
    }
    for turn in range(count):
        yield {name: "x".join(str(size(n, turn)) for n in own) for name, own in whole.items()}


def observed(
    host: Host, file: Path, recipe: Recipe, size: dict[str, str], repeats: int
) -> tuple[float, set[str]]:
    """The largest relative error of any run, and what else went wrong."""
    host.end_benchmark()
    [definition] = discovery.load(file, file)
    setup = set_up(host, definition, file, size, VariedBench(host, file.parent, recipe, {}, False))
    runner, worst = CaseRunner(setup), 0.0
    references = runner.references(runner.outputs())
    for _ in range(repeats):
        for name, (values, dtype) in runner.outputs().items():
            want = references[name].reshape(values.shape).astype(np.complex128)
            is_finite = np.abs(want) < 3e38
            error = np.nan_to_num(np.abs(values - want)[is_finite], nan=np.inf)
            scale = max(np.abs(want[is_finite]).max(initial=0), 1e-35)
            rounding = {"f32": 2.0**-24, "c128": 2.0**-53}.get(dtype, 1e-300)
            worst = max(worst, error.max(initial=0) / scale / rounding)
        runner.run_again(poisons=True)
    faults = {"a stray write"} if any(a._guarded.breach() for a in setup.bench._arrays) else set()
    return worst, faults | runner.backend.complaints().keys()


def difference(device: str, original: Path, mutant: Path) -> str | None:
    os.environ["OCLGRIND_DATA_RACES"] = "1"
    is_interpreted = device == "oclgrind"
    posing = {"kind": "cpu", "compute_units": 2, "vector_width": 16} if is_interpreted else {}
    hosts = [
        Host(device, file.parent, Path(tempfile.mkdtemp()), "head", posing)
        for file in (original, mutant)
    ]
    params = discovery.load(original, original)[0].params
    dimensions = sum(
        len(v) if isinstance(v, tuple) else 1 for v in params.values() if isinstance(v, int | tuple)
    )
    small = 0.02 if dimensions == 1 and max(params.values()) > 2000 else 0.2
    tried = list(sizes(params, small, 3) if is_interpreted else [{}, *sizes(params, 2, 8)])
    kinds = _KINDS[:1] if is_interpreted else _KINDS
    for seed, (size, kind) in enumerate(itertools.product(tried, kinds), 1):
        recipe = Recipe.parse(f"{kind}:{seed}")
        repeats = _REPEATS if kind == "seed" and not is_interpreted else 1
        try:
            before, known = observed(hosts[0], original, recipe, size, repeats)
        except Exception:
            continue
        after, found = observed(hosts[1], mutant, recipe, size, repeats)
        if known or before > 1e5:
            continue
        if found or after > _WORSE * max(before, 1):
            what = ", ".join(found) or f"{after:.3g} roundings, not {before:.3g}"
            return f"{what} on {kind} values at {size}"
    return None


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        print(difference(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])) or "", flush=True)
    os._exit(0)
