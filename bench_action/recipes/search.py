"""Draws recipes within a budget, and shrinks one that shows a fault."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bench_action.recipes.recipe import Recipe
from bench_action.recipes.sizes import SEED_BITS

_FIELDS = ("history", "scalars", "layout", "structure", "values", "sizes")
"""A choice belongs to the first of these that it makes. Each scalar is drawn by itself."""
_LONGER = 4  # times the budget, while changed code has not run
_MOST_SHRINKS = 60


@dataclass(frozen=True)
class Budget:
    """For combinations: whichever ends first. Each choice alone is always tried."""

    count: int
    seconds: float


def draw(
    choices: Sequence[Recipe],
    passed: Callable[[Recipe], bool],
    seed: int,
    budget: Budget,
    inputs: int = 1,
    wants_more: Callable[[], bool] = lambda: False,
) -> Iterator[Recipe]:
    """Each choice alone, then random combinations of those that `passed`.

    The caller tries each recipe before it takes the next. A choice that a call refuses would
    hide whatever it was combined with. `inputs` is how many arrays the call has.
    """
    alone = [Recipe(seed) | choice for choice in choices]
    yield from alone
    groups: dict[str, list[Recipe]] = {}
    for recipe in filter(passed, alone):
        if field := next((field for field in _FIELDS if getattr(recipe, field)), None):
            name = f"{recipe.scalars[0][0]}=" if field == "scalars" else field
            groups.setdefault(name, []).append(recipe)
    scalars = sum(name.endswith("=") for name in groups)
    chances = {name: min(0.4, 1.5 / scalars) if name.endswith("=") else 0.4 for name in groups}
    chances |= {"values": 0.7, "sizes": 0.7}
    rng, started, seen = random.Random(seed), time.monotonic(), {recipe.name for recipe in alone}
    decks: dict[str, list[Recipe]] = {field: [] for field in groups}
    for turn in range(1, _LONGER * budget.count + 1):
        spent = max(turn / budget.count, (time.monotonic() - started) / budget.seconds)
        if not groups or spent > (_LONGER if wants_more() else 1):
            return
        recipe = Recipe(only=rng.randint(1, inputs) if inputs > 1 and rng.random() < 0.4 else 0)
        for field, group in groups.items():
            if rng.random() < chances[field]:
                decks[field] = decks[field] or rng.sample(group, len(group))  # each in its turn
                recipe |= decks[field].pop()
        if recipe.checks and recipe.name not in seen:
            seen.add(recipe.name)
            yield replace(recipe, seed=seed + (turn << SEED_BITS))


def shrink(recipe: Recipe, fails: Callable[[Recipe], bool]) -> Recipe:
    """The recipe with the fewest choices and the smallest inputs that still `fails`."""
    tried = {recipe}
    while len(tried) < _MOST_SHRINKS:
        for simpler in recipe.simpler():
            if simpler not in tried:
                tried.add(simpler)
                if fails(simpler):
                    recipe = simpler
                    break
        else:
            break
    return recipe
