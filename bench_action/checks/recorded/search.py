"""Replays a function's recorded calls on both sides, until their outputs differ."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence

from bench_action.checks.recorded import sweeps
from bench_action.checks.recorded.change import Change
from bench_action.checks.recorded.choices import choices_for, is_large, most_diverse, named_by
from bench_action.checks.recorded.requests import SEED
from bench_action.checks.recorded.sides import Matched, Sides
from bench_action.checks.recorded.trial import REFUSAL, Difference, Lines, Trial
from bench_action.recipes import search
from bench_action.recipes.recipe import NOT_FINITE, Recipe, is_waived

_VARIED_CALLS = 8  # at a time
_ORDERED_CALLS = 32
_AIMED_CALLS = 2
_COMBINATIONS = search.Budget(24, math.inf)  # the run's own deadline bounds their time
_FIRST_COMBINATIONS = search.Budget(120, math.inf)


class Search:
    """For the calls of one row. Each of its steps compares the sides once."""

    def __init__(
        self,
        sides: Sides,
        calls: Sequence[Matched],
        skipped: Sequence[str],
        has_reference: bool,
        change: Change,
    ) -> None:
        """Where a benchmark has a reference, that judges the results of its own calls."""
        self._sides, self.calls, self._skipped = sides, calls, skipped
        self._has_reference, self._change = has_reference, change
        self.difference: Difference | None = None
        self.compared = 0
        self.agreed: dict[Matched, Sequence[tuple[str, int]]] = {}
        """As they were recorded, each with the changed lines that it ran."""
        self.obstacles: dict[str, str] = {}
        """By function, why one of its calls was not compared as it was recorded."""
        self.refusals: dict[str, str] = {}
        self._eager: dict[str, Matched] = {}

    def as_recorded(self, calls: Container[Matched], traced: Lines) -> Iterator[None]:
        chosen = {matched: () for matched in self.calls if matched in calls}
        for matched in most_diverse(chosen, _ORDERED_CALLS):
            if self.difference:
                return
            outcome = (trial := Trial(self._sides, matched, traced)).outcome(Recipe())
            self._note_recorded(matched, outcome)
            if outcome is None:
                self.agreed[matched] = trial.lines
                if trial.was_eager:
                    self._eager.setdefault(matched.call.function, matched)
            elif isinstance(outcome, str):
                self.obstacles.setdefault(matched.call.function, outcome)
            yield

    def compiled(self) -> Iterator[None]:
        """One call of each function that has so far run without `torch.compile`."""
        for matched in self._eager.values():
            if not self.difference:
                trial = Trial(self._sides, matched, compiles=True)
                self._note_recorded(matched, trial.outcome(Recipe()))
                yield

    def under(self, recipe: Recipe) -> Iterator[None]:
        for matched in self.calls:
            if not self.difference:
                self._try(Trial(self._sides, matched), recipe)
                yield

    def varied(self, calls: Container[Matched], traced: Lines) -> Iterator[None]:
        ran = {matched: lines for matched, lines in self.agreed.items() if matched in calls}
        if not self._change.names_a_dtype({line for lines in ran.values() for line in lines}):
            # Nearly any rewrite overflows halves or has a constant in singles, and no caller minds.
            self._skipped = [*self._skipped, "arrays=float16", "arrays=float64"]
        chosen = most_diverse(ran, _ORDERED_CALLS)[:_ORDERED_CALLS]
        for matched in chosen[:_AIMED_CALLS]:
            for recipe in named_by(self._change, matched.call):
                yield from self.once(matched, Recipe(SEED) | recipe)
        # Narrow floats lose digits there, in so few elements that all must be compared.
        narrow = [m for m in chosen if any(dtype.endswith("float16") for dtype in m.call.dtypes)]
        for matched in () if self._has_reference else narrow[: 2 * _AIMED_CALLS]:
            sizes = "halved" if is_large(matched.call) else ""
            yield from self.once(matched, Recipe(SEED, structure="dominant", sizes=sizes))
        steps = [self._vary(matched, turn) for turn, matched in enumerate(chosen)]
        groups = (steps[n : n + _VARIED_CALLS] for n in range(0, len(steps), _VARIED_CALLS))
        varied = itertools.chain.from_iterable(map(in_turn, groups))
        # On a GPU, each further call may have kernels to compile.
        on_the_host = [matched for matched in ran if not matched.call.is_on_a_gpu]
        on_the_host = [m for m in on_the_host if not is_large(m.call)] or on_the_host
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
        if is_large(call) and not (self.difference or is_waived("halved", self._skipped)):
            halved = start | Recipe(sizes="halved")
            start = halved if self._try(trial, halved) is None else start
        choices, passed = choices_for(call, self._change.constants), set[str]()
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

    def _note_recorded(self, matched: Matched, outcome: Difference | str | None) -> None:
        """A reference has judged the result, but no gradient and no argument that was to stay."""
        is_judged = self._has_reference and isinstance(outcome, Difference) and outcome.is_of_result
        if not is_judged:
            self._note(matched, outcome)

    def _note(self, matched: Matched, outcome: Difference | str | None) -> None:
        if isinstance(outcome, Difference):
            self.difference = outcome
        elif outcome is None:
            self.compared += 1
        elif outcome.startswith(REFUSAL):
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
