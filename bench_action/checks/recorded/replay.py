"""Runs a recorded call under a recipe, forward and backward."""

import contextlib
import importlib
import inspect
import math
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench_action.checks.recorded import unwritten, vary
from bench_action.checks.recorded.arrays import epsilon, largest_finite, part_of
from bench_action.checks.recorded.call import Call, is_traced, leaves, library_of, positional_names
from bench_action.checks.recorded.outputs import Outputs
from bench_action.checks.recorded.protocol import REPEAT, Disturbance, Inputs
from bench_action.checks.recorded.recorder import reseed
from bench_action.recipes.recipe import Recipe

_EARLIER = {"after-similar": "", "after-shorter": "tiny", "after-longer": "ragged"}
_SAMPLED = 1 << 18  # elements of an argument, to tell whether it was overwritten
_LARGE_COPIES = 7  # of an array past 2³¹ elements, that a call and its gradients may need


class NotReplayable(Exception):
    """That says nothing about the change."""


class Replay:
    def __init__(
        self, recorded: Call, recipe: Recipe, disturbance: Disturbance, with_parameters: bool
    ) -> None:
        self._recorded, self._recipe, self._disturbance = recorded, recipe, disturbance
        self._with_parameters = with_parameters
        self._fill: int | None = None
        call = vary.varied(recorded, recipe, with_parameters)
        if disturbance.kind in ("wider", "ties"):
            call = vary.widened(call, for_ties=disturbance.kind == "ties")
        if recipe.layout:
            plain = (replace(a, view=()) if a.name else a for a in call.arrays)
            call = replace(call, arrays=tuple(plain))
        if disturbance.kind in ("nudge", "ties"):
            call = vary.nudged(call, disturbance.number, for_ties=disturbance.kind == "ties")
        self.call = call
        self._repeats = _repeats(call) if recipe.sizes == "past-2g" else [1] * len(call.arrays)

    def inputs(self) -> Inputs:
        arrays, words = self.call.arrays, []
        for place, (array, repeats) in enumerate(zip(arrays, self._repeats, strict=True), 1):
            notes = [self._layout(place), f"{repeats:,} times over" if repeats > 1 else ""]
            words += (
                [" ".join(filter(None, [f"{array.name} {array}", *notes]))] if array.name else []
            )
        numbers = {k: v for k, v in self.call.scalars.items() if isinstance(v, int | float)}
        words += [f"{name}={value}" for name, value in (numbers | self.call.replaced).items()]
        return Inputs(
            ", ".join(words[:8]) or "arrays inside its objects",
            max(epsilon(array.dtype) for array in arrays),
            max(array.values.size for array in arrays) * max(self._repeats),
            max(vary.lengths_of(self.call), default=1),
            all(np.isfinite(array.values).all() for array in arrays),
            _axes_exceeded(self.call) > _axes_exceeded(self._recorded),
            max(
                (largest_finite(array.values) for array in arrays if epsilon(array.dtype)),
                default=0,
            ),
            any(array.contract == "mask" for array in arrays),
        )

    def run(self, outputs: Outputs, marks_unwritten: bool = False) -> None:
        if marks_unwritten and not any(array.is_on_a_gpu for array in self.call.arrays):
            self._fill = unwritten.OTHER if self._disturbance == REPEAT else unwritten.USUAL
        with unwritten.filled_with(self._fill) if self._fill else contextlib.nullcontext():
            self._run(outputs)

    def _run(self, outputs: Outputs) -> None:
        history = self._recipe.history
        if history in _EARLIER:
            self._another(_EARLIER[history] or self._recipe.sizes)
        arrays = [
            array.build(self._layout(place), repeats)
            for place, (array, repeats) in enumerate(
                zip(self.call.arrays, self._repeats, strict=True), 1
            )
        ]
        named = [(s, a) for s, a in zip(self.call.arrays, arrays, strict=True) if s.name]
        before = [part_of(array, _SAMPLED).tobytes() for _, array in named]
        result = self._invoke(self.call, arrays)
        if history == "reread":
            self._another(self._recipe.sizes)
        if result is not None:
            outputs.add("result", result)
        for (stored, array), old in zip(named, before, strict=True):
            is_written = part_of(array, _SAMPLED).tobytes() != old
            outputs.add(f"{'overwritten' if is_written else 'intact'} {stored.name}", array)
        for name, gradient in self._jax_gradients(arrays):
            outputs.add(f"gradient of {name}", gradient)
        if _backward(result):
            others = (f"weight {place}" for place in range(len(arrays)))
            for stored, array, other in zip(self.call.arrays, arrays, others, strict=True):
                if stored.requires_grad and (stored.name or self._with_parameters):
                    gradient = array.grad if array.grad is not None else array.detach() * 0
                    outputs.add(f"gradient of {stored.name or other}", gradient.to_dense())

    def _jax_gradients(self, arrays: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        stored = dict(enumerate(self.call.arrays))
        wanted = {i: arrays[i] for i, a in stored.items() if a.library == "jax" and a.requires_grad}

        def weighted(traced: dict[int, Any]) -> Any:
            result = self._invoke(self.call, [traced.get(i, a) for i, a in enumerate(arrays)])
            parts = (part for _, part in leaves("", result) if is_traced(part))
            rng = np.random.default_rng(0)
            return sum(((p * rng.uniform(0.5, 1.5, p.shape)).sum().real for p in parts), 0.0)

        for place, gradient in sys.modules["jax"].grad(weighted)(wanted).items() if wanted else ():
            if stored[place].name or self._with_parameters:
                yield stored[place].name or f"weight {place}", gradient

    def _layout(self, place: int) -> str:
        is_free = self.call.arrays[place - 1].name and self._recipe.reaches(place)
        return self._recipe.layout if is_free and self._disturbance.kind != "layout" else ""

    def _another(self, sizes: str) -> None:
        recipe = Recipe((self._recipe.seed or 0) + 1, values="offset", sizes=sizes)
        call = vary.varied(self._recorded, recipe, self._with_parameters)
        with contextlib.suppress(Exception):
            self._invoke(call, [array.build() for array in call.arrays])

    def _invoke(self, call: Call, arrays: Sequence[Any]) -> Any:
        try:
            importlib.import_module(call.function.module)
        except ModuleNotFoundError as error:  # any other error is that side's fault
            if not f"{call.function.module}.".startswith(f"{error.name}."):
                raise
        try:
            target = call.function.find()
            args, kwargs = call.load(arrays)
        except Exception as error:
            name = type(error).__name__
            raise NotReplayable(f"it or its arguments cannot be loaded ({name})") from None
        _require_fit(target, call.names, kwargs)
        number = self._disturbance.number
        if self._fill:
            unwritten.fill_small_buffers(self._fill)
        else:
            _soil_free_memory(arrays, number)
        shift = number + 1 if self._disturbance.kind == "seed" else 0
        _seed_generators(shift)
        args, kwargs = reseed(call.names, args, kwargs, shift)
        return target(*args, **kwargs)


def _axes_exceeded(call: Call) -> int:
    """How often a whole number among the arguments is greater than the length of an axis."""
    numbers = [value for value in (call.scalars | call.replaced).values() if type(value) is int]
    shapes = (array.values.shape for array in call.arrays[: len(call.arrays) - len(call.added)])
    return sum(number > length > 0 for shape in shapes for length in shape for number in numbers)


def _require_fit(target: Any, names: Sequence[str], kwargs: dict[str, Any]) -> None:
    now = positional_names(target, len(names))
    pairs = zip(names, now, strict=True)
    fits = all(old == new or (old not in now and new not in names) for old, new in pairs)
    try:
        inspect.signature(target).bind(*names, **kwargs)
    except TypeError:
        fits = False
    except ValueError:  # a compiled function need not have a signature
        pass
    if not fits:
        raise NotReplayable("the recorded call no longer fits its signature")


def _backward(result: Any) -> bool:
    """With a random upstream gradient: ones would hide a mistake in its use."""
    parts = (part for _, part in leaves("", result) if library_of(part) == "torch")
    if not (tensors := [part for part in parts if part.requires_grad]):
        return False
    torch, rng = sys.modules["torch"], np.random.default_rng(0)

    def upstream(tensor: Any) -> Any:
        count = min(tensor.numel(), 65_521)  # a prime, so that no two rows are alike
        drawn = torch.from_numpy(rng.uniform(0.5, 1.5, count) * rng.choice((-1, 1), count))
        times = math.ceil(tensor.numel() / max(count, 1))
        return drawn.to(tensor).repeat(times)[: tensor.numel()].view(tensor.shape)

    torch.autograd.backward(tensors, [upstream(tensor) for tensor in tensors])
    return True


def _repeats(call: Call) -> list[int]:
    """For each array, how many copies along its first axis take the largest past 2³¹ elements."""
    largest = max((a for a in call.arrays if a.name), key=lambda array: array.values.size)
    count = ((1 << 31) + (1 << 24)) // largest.values.size + 1
    torch = sys.modules["torch"]
    torch.cuda.empty_cache()
    needed = _LARGE_COPIES * (getattr(torch, largest.dtype).itemsize << 31)
    if torch.cuda.mem_get_info(largest.device)[0] < needed:
        raise MemoryError
    lead = largest.values.shape[:1]
    return [count if a.name and a.values.shape[:1] == lead else 1 for a in call.arrays]


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _soil_free_memory(arrays: Sequence[Any], number: int) -> None:
    """What a call reads without having written it then differs from run to run."""
    small = [a for a in arrays if math.prod(a.shape) <= _SAMPLED and "bool" not in str(a.dtype)]
    soiled = [(a.detach() if library_of(a) == "torch" else a) for a in small for _ in range(3)]
    with contextlib.suppress(Exception):
        [array * 0 + (number + 1) for array in soiled]
