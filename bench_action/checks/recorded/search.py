"""Replays a function's recorded calls on both sides, until their outputs differ."""

import itertools
import math
import re
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bench_action.checks.recorded import sweeps
from bench_action.checks.recorded.compare import Noise, Terms, Values, differences
from bench_action.checks.recorded.protocol import Disturbance, Played, Recorded
from bench_action.checks.recorded.requests import SEED, Play
from bench_action.checks.recorded.sides import SIDES, Matched, Sides
from bench_action.checks.recorded.vary import ABSENT, ARRAYS
from bench_action.recipes import search
from bench_action.recipes.recipe import NOT_FINITE, Recipe, is_waived
from bench_action.recipes.sizes import ELEMENTS

Lines = dict[str, set[int]]

_REFUSAL = "the head refuses"
_VARIED_CALLS = 8  # at a time
_NO_RESULT = re.compile(r": its (gradient of|argument \S+ is overwritten)")
_ORDERED_CALLS = 32
_COMBINATIONS = search.Budget(24, math.inf)  # the run's own deadline bounds their time
_FIRST_COMBINATIONS = search.Budget(120, math.inf)
_FEWEST_DRAWS = 64  # elements, below which other seeds may all agree by chance
_NUDGES = 12
_TIMES_RESEEDED = 3
_FOR_ALL = "ragged strided tiny after-shorter transposed one sorted far constant larger padded"
_FOR_ALL += " after-similar ties sparse empty even descending reread after-longer unaligned"
_FOR_FLOATS = "large signed dominant zero-row small offset negative masked nan large-negative"
_FOR_INTEGERS = "signed-integers large-integers ends"


@dataclass(frozen=True)
class Difference:
    matched: Matched
    recipe: Recipe
    text: str
    """It follows the function's name."""


@dataclass
class Trial:
    """Compares the sides on one call."""

    sides: Sides
    matched: Matched
    traced: Lines = field(default_factory=dict)
    input_file: Path | None = None
    lines: Sequence[tuple[str, int]] = ()
    """Those of `traced` that ran on the head."""
    has_crashed: bool = False

    def outcome(self, recipe: Recipe) -> Difference | str | None:
        """`None` where they agree. A text says why they cannot be compared."""
        is_costly = recipe.sizes == "past-2g"
        base, head = self._both(recipe, in_full=is_costly)
        self.lines = head.lines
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
            return f"{_REFUSAL} {recipe.name} inputs with {head.message}"
        if head.status != "ran" and _is_guess(self.matched.call, recipe):
            return "the head takes no such argument"
        if head.status == "ran" and base.inputs.is_too_short and _shapes(base) != _shapes(head):
            return "its arrays are too short for its other arguments"
        if head.status == "ran":
            how = self._how(recipe, base, self.sides.values("head", head))
        else:
            base, values = self._base(recipe, Disturbance())
            numbers = (value.numbers for value in values.values() if value.numbers is not None)
            has_no_answer = base.inputs.is_finite and any(np.isnan(n).any() for n in numbers)
            if has_no_answer and recipe.seed is not None:
                return "the base has no answer for it"
            is_empty = any(0 in output.shape for output in base.outputs.values())
            is_refusal = head.message.startswith(("ValueError", "RuntimeError"))  # by a library
            is_refusal |= any(0 in output.shape[1:] for output in base.outputs.values())
            if is_refusal and recipe.seed is not None and (is_empty or base.inputs.is_too_short):
                return f"{_REFUSAL} {recipe.name} inputs with {head.message}"
            fault = "crashes" if head.status == "crashed" else f"raises {head.message}"
            how = f"it {fault}, and the base does not" if base.status == "ran" else None
        if how and self._has_misfit(recipe, base):
            return "an array of that shape does not fit"
        choices = "as recorded" if recipe.seed is None else f"({recipe.name})"
        text = f"on {base.inputs.text} {choices}: {how}"
        return Difference(self.matched, recipe, text) if how else None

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
        requests = {
            "base": Play(recipe, input_file=self.input_file),
            "head": Play(recipe, traced={} if in_full else self.traced),
        }
        waits = (self.sides.play(side, self.matched, requests[side], in_full) for side in SIDES)
        # One such run at a time is all that a GPU has room for.
        base, head = (wait() for wait in (waits if recipe.sizes == "past-2g" else list(waits)))
        return base, head

    def _base(self, recipe: Recipe, disturbance: Disturbance) -> tuple[Played, Values]:
        request = Play(recipe, disturbance=disturbance)
        played = self.sides.play("base", self.matched, request, in_full=True)()
        return played, self.sides.values("base", played)

    def _how(self, recipe: Recipe, base: Played, new: Values) -> str | None:
        """The base's noise is measured only until it explains the difference."""
        old, noise = self.sides.values("base", base), Noise()
        repeats = recipe.structure in ("constant", "ties") or recipe.sizes == "past-2g"
        is_lent, structure = self.matched.source.is_lent, recipe.structure
        dtype = dict(recipe.scalars).get(ARRAYS, "")
        terms = Terms(base.inputs, recipe.seed is None, repeats, is_lent, structure, dtype)
        found, nudged = next(differences(old, new, noise, terms), None), 0
        is_thin = base.inputs.size < _FEWEST_DRAWS or not base.inputs.is_finite
        digests: dict[str, str] = {}
        for disturbance in _disturbances(self.matched.call, recipe, base.inputs.is_finite):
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
        found = next(differences(old, new, noise, terms), None)
        return found and f"its {found[0]} {found[1]}"


class Search:
    """For the calls of one row. Each of its steps compares the sides once."""

    def __init__(
        self,
        sides: Sides,
        calls: Sequence[Matched],
        skipped: Sequence[str],
        has_reference: bool,
        constants: Sequence[float],
    ) -> None:
        """Where a benchmark has a reference, that judges the results of its own calls."""
        self._sides, self.calls, self._skipped = sides, calls, skipped
        self._has_reference, self._constants = has_reference, constants
        self.difference: Difference | None = None
        self.compared = 0
        self.agreed: dict[Matched, Sequence[tuple[str, int]]] = {}
        """As they were recorded, each with the changed lines that it ran."""
        self.obstacles: dict[str, str] = {}
        """By function, why one of its calls was not compared as it was recorded."""
        self.refusals: dict[str, str] = {}

    def as_recorded(self, calls: Container[Matched], traced: Lines) -> Iterator[None]:
        chosen = {matched: () for matched in self.calls if matched in calls}
        for matched in _most_diverse(chosen, _ORDERED_CALLS):
            if self.difference:
                return
            outcome = (trial := Trial(self._sides, matched, traced)).outcome(Recipe())
            is_result = isinstance(outcome, Difference) and not _NO_RESULT.search(outcome.text)
            if not (self._has_reference and is_result):
                self._note(matched, outcome)
            if outcome is None:
                self.agreed[matched] = trial.lines
            elif isinstance(outcome, str):
                self.obstacles.setdefault(matched.call.function, outcome)
            yield

    def under(self, recipe: Recipe) -> Iterator[None]:
        for matched in self.calls:
            if not self.difference:
                self._try(Trial(self._sides, matched), recipe)
                yield

    def varied(self, calls: Container[Matched], traced: Lines) -> Iterator[None]:
        ran = {matched: lines for matched, lines in self.agreed.items() if matched in calls}
        for matched in () if self._has_reference else ran:
            # Narrow floats lose digits there, in so few elements that all must be compared.
            if any(dtype.endswith("float16") for dtype in matched.call.dtypes):
                sizes = "halved" if _is_large(matched.call) else ""
                yield from self.once(matched, Recipe(SEED, structure="dominant", sizes=sizes))
        chosen = _most_diverse(ran, _ORDERED_CALLS)[:_ORDERED_CALLS]
        steps = [self._vary(matched, turn) for turn, matched in enumerate(chosen)]
        groups = (steps[n : n + _VARIED_CALLS] for n in range(0, len(steps), _VARIED_CALLS))
        varied = itertools.chain.from_iterable(map(in_turn, groups))
        # On a GPU, each further call may have kernels to compile.
        on_the_host = [matched for matched in ran if not matched.call.is_on_a_gpu]
        on_the_host = [m for m in on_the_host if not _is_large(m.call)] or on_the_host
        pairs = sweeps.layouts(() if self._has_reference else on_the_host)
        laid_out = (step for pair in pairs for step in self.once(*pair))
        yield from in_turn([varied, laid_out, self._in_other_modes(on_the_host, traced)])

    def _in_other_modes(self, calls: Sequence[Matched], traced: Lines) -> Iterator[None]:
        """A mode is dropped once it has twice missed the changed lines that another one runs."""
        misses, hits = Counter[object](), set[object]()
        for matched, recipe in sweeps.modes(calls):
            mode = recipe.scalars
            is_off = bool(hits) and mode not in hits and misses[mode] >= 2
            if not (is_off or self.difference or is_waived(recipe.name, self._skipped)):
                trial = Trial(self._sides, matched, traced)
                self._try(trial, recipe)
                misses[mode] += 1
                hits |= {mode} if trial.lines else set()
                yield

    def once(self, matched: Matched, recipe: Recipe) -> Iterator[None]:
        if not (self.difference or is_waived(recipe.name, self._skipped)):
            self._try(Trial(self._sides, matched), recipe)
            yield

    def _vary(self, matched: Matched, turn: int) -> Iterator[None]:
        """Each call begins with other choices, so that all are tried early."""
        call, trial, start = matched.call, Trial(self._sides, matched), Recipe(SEED + turn)
        if _is_large(call) and not (self.difference or is_waived("halved", self._skipped)):
            halved = start | Recipe(sizes="halved")
            start = halved if self._try(trial, halved) is None else start
        choices, passed = _choices(call, self._constants), set[str]()
        first = 5 * turn % len(choices)
        choices = choices[first:] + choices[:first]
        is_flag = {name for name in call.others if name.endswith(("=True", "=False"))}
        drawn = search.draw(
            choices,
            # One flag may be valid only with another.
            lambda recipe: recipe.name in passed | is_flag and len(recipe.checks) == 1,
            SEED + turn,
            _COMBINATIONS if turn or call.is_on_a_gpu else _FIRST_COMBINATIONS,
            len(call.shapes),
        )
        for recipe in drawn:
            if self.difference or trial.has_crashed:
                return
            if self._has_reference and call.is_on_a_gpu and not recipe.scalars:
                continue  # its own checks have compiled kernels for those
            is_meant = {recipe.name, recipe.structure} & call.others.keys()
            if self._has_reference and recipe.structure in NOT_FINITE and not is_meant:
                continue  # they also know better what is right for a NaN
            if not is_waived(recipe.name, self._skipped):
                if self._try(trial, start | recipe) is None:
                    passed.add(recipe.name)
                yield

    def _try(self, trial: Trial, recipe: Recipe) -> Difference | str | None:
        self._note(trial.matched, outcome := trial.outcome(recipe))
        return outcome

    def _note(self, matched: Matched, outcome: Difference | str | None) -> None:
        if isinstance(outcome, Difference):
            self.difference = outcome
        elif outcome is None:
            self.compared += 1
        elif outcome.startswith(_REFUSAL):
            self.refusals.setdefault(matched.call.function, outcome)


def shrunk(sides: Sides, difference: Difference, skipped: Sequence[str]) -> Difference:
    """On the fewest choices and the smallest inputs that still show it."""
    found, trial = {difference.recipe: difference}, Trial(sides, difference.matched)

    def differs(recipe: Recipe) -> bool:
        if is_waived(recipe.name, skipped):  # which would waive the difference
            return False
        if isinstance(outcome := trial.outcome(recipe), Difference):
            found[recipe] = outcome
        return recipe in found

    return found[search.shrink(difference.recipe, differs)]


def in_turn(steps: Sequence[Iterator[None]]) -> Iterator[None]:
    waiting = deque(steps)
    while waiting:
        for _ in itertools.islice(current := waiting.popleft(), 1):
            waiting.append(current)
            yield


def _disturbances(call: Recorded, recipe: Recipe, is_finite: bool) -> Iterator[Disturbance]:
    has_floats = any("float" in dtype or "complex" in dtype for dtype in call.dtypes) or call.held
    nudges = [Disturbance("nudge", number) for number in range(_NUDGES if has_floats else 0)]
    yield from nudges[:2]
    yield Disturbance("", 1)
    if recipe.sizes == "past-2g":
        yield Disturbance("seed")
        return
    if recipe.layout:
        yield Disturbance("layout")
    yield from (Disturbance("seed", number) for number in range(_TIMES_RESEEDED))
    if has_floats:
        yield Disturbance("wider")
    yield from nudges[2:]
    if not (has_floats and is_finite):
        yield from (Disturbance("ties", number) for number in range(_NUDGES))


def _is_guess(call: Recorded, recipe: Recipe) -> bool:
    return any(call.others.get(word, "=" in word) for word in recipe.name.split(","))


def _choices(call: Recorded, constants: Sequence[float]) -> list[Recipe]:
    has_floats = any("float" in dtype for dtype in call.dtypes)
    contents = (_FOR_FLOATS if has_floats else _FOR_INTEGERS).split()
    contents += ["ends"] if has_floats and any("int" in dtype for dtype in call.dtypes) else []
    # Just past the numbers in the changed lines: as values, as lengths, and as whole arguments.
    whole = dict.fromkeys(
        word.partition("=")[0] for word in call.others if re.search(r"=\d+$", word)
    )
    past = [int(number) + 1 for number in constants if 16 <= number < 1e6 and number % 1 == 0]
    aimed = [f"value@{number:g}" for number in constants if number < 1000]
    aimed += [f"length@{number + axis}" for number in past for axis in range(2)]
    aimed += [f"{name}={number}" for number in past for name in whole if number < 10_000]
    mixed = itertools.chain(*itertools.zip_longest(_FOR_ALL.split(), call.others, contents, aimed))
    return [replace(Recipe.parse(word), seed=None) for word in mixed if word]


def _most_diverse(calls: Mapping[Matched, Sequence[tuple[str, int]]], count: int) -> list[Matched]:
    """The first `count` each have the most that those before lack. A tiny array hides much."""

    def traits(matched: Matched) -> set[object]:
        return {matched.call.function, *matched.call.traits, *calls[matched]}

    def worth(matched: Matched) -> tuple[bool, bool, int, int]:
        lengths = [length for shape in matched.call.shapes for length in shape]
        is_new = bool({matched.call.function, *calls[matched]} - seen)
        is_quick = matched.call.is_on_a_gpu or not _is_large(matched.call)
        gain = len(traits(matched) - seen) + 2 * (max(lengths, default=0) > 4)
        return is_new, is_quick, gain, len(lengths)

    chosen: list[Matched] = []
    seen: set[object] = set()
    left = list(calls)
    while left and len(chosen) < count:
        chosen.append(best := max(left, key=worth))
        left.remove(best)
        seen |= traits(best)
    return chosen + left


def for_large_indexes(calls: Iterable[Matched]) -> list[Matched]:
    """One call on a GPU for each function. Those that take the least memory and work come first."""

    def cost(matched: Matched) -> tuple[bool, int, bool, int]:
        call = matched.call
        sizes = list(map(_size, call.shapes))
        largest = call.shapes[place := sizes.index(max(sizes))]
        # A matrix that does not grow with the rows is likely to be multiplied with them.
        matrices = sum(len(shape) == 2 and shape[0] != largest[0] for shape in call.shapes)
        is_wide = not call.dtypes[place].endswith("16")
        return bool(matrices), len(call.held), is_wide, -largest[-1]

    on_a_gpu = (m for m in calls if m.call.is_on_a_gpu)
    found: dict[str, Matched] = {}
    for matched in sorted((m for m in on_a_gpu if max(map(_size, m.call.shapes)) > 1), key=cost):
        found.setdefault(matched.call.function, matched)
    return list(found.values())


def _shapes(played: Played) -> list[tuple[int, ...]]:
    return [output.shape for output in played.outputs.values()]


def _is_large(call: Recorded) -> bool:
    return max(map(_size, call.shapes), default=0) > 4 * ELEMENTS


def _size(shape: tuple[int, ...]) -> int:
    return math.prod(shape)
