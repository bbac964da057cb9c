"""Compares the sides on one call under one recipe, and measures the noise that may explain it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bench_action.checks.recorded.compare import Noise, Terms, Values, differences, worded
from bench_action.checks.recorded.protocol import REPEAT, Disturbance, Inputs, Played, Recorded
from bench_action.checks.recorded.requests import Play
from bench_action.checks.recorded.sides import Matched, Sides
from bench_action.checks.recorded.vary import ABSENT, ARRAYS
from bench_action.recipes.recipe import Recipe

Lines = dict[str, set[int]]

REFUSAL = "the head refuses"
_FEWEST_DRAWS = 64  # elements, below which other seeds may all agree by chance
_NUDGES = 12
_TIMES_RESEEDED = 3


@dataclass(frozen=True)
class Difference:
    matched: Matched
    recipe: Recipe
    text: str
    """It follows the function's name."""
    output: str = ""
    """Its name, where the head has not raised."""

    @property
    def is_of_result(self) -> bool:
        return not self.output.startswith(("gradient ", "intact "))


@dataclass
class Trial:
    """Compares the sides on one call."""

    sides: Sides
    matched: Matched
    traced: Lines = field(default_factory=dict)
    input_file: Path | None = None
    compiles: bool = False
    lines: Sequence[tuple[str, int]] = ()
    """Those of `traced` that ran on the head."""
    has_crashed: bool = False
    was_eager: bool = False

    def outcome(self, recipe: Recipe) -> Difference | str | None:
        """`None` where they agree. A text says why they cannot be compared."""
        is_costly = recipe.sizes == "past-2g"
        base, head = self._both(recipe, in_full=is_costly)
        self.lines, self.was_eager = head.lines, base.is_eager or head.is_eager
        if base.status == head.status == "ran" and base.digest == head.digest:
            return None
        if base.status == "ran" and (head.status == "ran" or self.traced) and not is_costly:
            base, head = self._both(recipe, in_full=True)  # untraced: a JIT may mind a tracer
        if base.status != "ran":
            self.has_crashed |= base.status == "crashed" or base.spoils
            is_its_own = base.status == "unavailable"
            return base.message if is_its_own else f"the base fails on it: {base.message:.80}"
        if head.status == "unavailable":
            return head.message
        if head.status == "refused" and recipe.seed is not None:
            return f"{REFUSAL} {recipe.name} inputs with {head.message}"
        if head.status != "ran" and _is_guess(self.matched.call, recipe):
            return "the head takes no such argument"
        if head.status == "ran" and base.inputs.is_too_short and _shapes(base) != _shapes(head):
            return "its arrays are too short for its other arguments"
        if head.status == "ran":
            output, how = self._how(recipe, base, self.sides.values("head", head)) or ("", "")
            how = how and f"its {worded(output)} {how}"
        else:
            output = ""
            base, values = self._base(recipe, Disturbance())
            if recipe.seed is not None and _is_degenerate(base, values, head.message):
                return f"{REFUSAL} {recipe.name} inputs with {head.message}"
            fault = "crashes" if head.status == "crashed" else f"raises {head.message}"
            how = f"it {fault}, and the base does not" if base.status == "ran" else ""
        if how and self._has_misfit(recipe, base):
            return "an array of that shape does not fit"
        choices = "as recorded" if recipe.seed is None else f"({recipe.name})"
        text = f"on {base.inputs.text} {choices}: {how}"
        return Difference(self.matched, recipe, text, output) if how else None

    def _has_misfit(self, recipe: Recipe, base: Played) -> bool:
        """An array in place of `None` is a wrong guess if it changes a result's shape."""
        others = tuple(pair for pair in recipe.scalars if pair[1] not in ABSENT)
        if others == recipe.scalars:
            return False
        without, _ = self._base(replace(recipe, scalars=others), Disturbance())
        return any(
            output.shape != base.outputs.get(name, output).shape
            for name, output in without.outputs.items()
        )

    def _both(self, recipe: Recipe, in_full: bool) -> tuple[Played, Played]:
        self.sides.load(self.matched.source)()
        request = Play(recipe, compiles=self.compiles)

        def play(side: str, request: Play) -> Callable[[], Played]:
            return self.sides.play(side, self.matched, request, in_full)

        base = play("base", replace(request, input_file=self.input_file))
        if recipe.sizes == "past-2g":  # one such run at a time is all that a GPU has room for
            played = base()
            return played, play("head", request)() if played.status == "ran" else played
        head = play("head", replace(request, traced={} if in_full else self.traced))
        return base(), head()

    def _base(self, recipe: Recipe, disturbance: Disturbance) -> tuple[Played, Values]:
        request = Play(recipe, disturbance=disturbance, compiles=self.compiles)
        played = self.sides.play("base", self.matched, request, in_full=True)()
        return played, self.sides.values("base", played)

    def _how(self, recipe: Recipe, base: Played, new: Values) -> tuple[str, str] | None:
        """An output, and how it differs. The base's noise is measured until it explains that."""
        old, noise = self.sides.values("base", base), Noise()
        repeats = recipe.structure in ("constant", "ties") or recipe.sizes == "past-2g"
        is_lent, structure = self.matched.source.is_lent, recipe.structure
        dtype = dict(recipe.scalars).get(ARRAYS, "")
        terms = Terms(base.inputs, recipe.seed is None, repeats, is_lent, structure, dtype)
        found, nudged = next(differences(old, new, noise, terms), None), 0
        is_thin = base.inputs.size < _FEWEST_DRAWS or not base.inputs.is_finite
        digests: dict[str, str] = {}
        for disturbance in _disturbances(self.matched.call, recipe, base.inputs):
            if found is None:
                return None
            played, values = self._base(recipe, disturbance)
            if played.status == "ran":
                if disturbance.kind == "layout" and any(differences(old, values, noise, terms)):
                    return None  # the base misreads that layout, so it is no control
                digests[disturbance.kind] = played.digest
                if base.digest == digests.get("") != digests.get("seed", base.digest):
                    self.sides.random.add(self.matched)
                {"wider": noise.wider, "ties": noise.ties}.get(disturbance.kind, noise.runs).append(
                    values
                )
                nudged += disturbance.kind == "nudge"
            elif disturbance.kind in ("", "layout"):  # the base does not agree with itself
                return None
            found = next(differences(old, new, noise, terms), None)
        if is_thin and recipe.seed is not None and self.matched in self.sides.random:
            return None
        noise.is_nudged = bool(nudged)
        return next(differences(old, new, noise, terms), None)


def _disturbances(call: Recorded, recipe: Recipe, inputs: Inputs) -> Iterator[Disturbance]:
    has_floats = any("float" in dtype or "complex" in dtype for dtype in call.dtypes) or call.held
    nudges = [Disturbance("nudge", number) for number in range(_NUDGES if has_floats else 0)]
    yield from nudges[:2]
    yield REPEAT
    if recipe.sizes == "past-2g":
        yield Disturbance("seed")
        return
    if recipe.layout:
        yield Disturbance("layout")
    yield from (Disturbance("seed", number) for number in range(_TIMES_RESEEDED))
    if has_floats:
        yield Disturbance("wider")
    yield from nudges[2:]
    if inputs.has_mask or not (has_floats and inputs.is_finite):
        yield from (Disturbance("ties", number) for number in range(_NUDGES))


def _is_guess(call: Recorded, recipe: Recipe) -> bool:
    return any(call.others.get(word, "=" in word) for word in recipe.name.split(","))


def _shapes(played: Played) -> list[tuple[int, ...]]:
    return [output.shape for output in played.outputs.values()]


def _is_degenerate(base: Played, values: Values, error: str) -> bool:
    """Whether the base shows that it has no real answer either, where the head raises."""
    gaps = [np.isnan(v.numbers) for v in values.values() if v.numbers is not None]
    is_division = error.startswith("ZeroDivisionError")
    if base.inputs.is_finite and any(g.any() and (is_division or g.all()) for g in gaps):
        return True
    if any(0 in shape[1:] for shape in _shapes(base)):
        return True
    is_empty = any(0 in shape for shape in _shapes(base))
    is_refusal = error.startswith(("ValueError", "RuntimeError"))  # by a library
    return is_refusal and (is_empty or base.inputs.is_too_short)
