"""`Recipe`: independent choices that turn a call's inputs into others."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from bench_action.errors import UserError, did_you_mean

FLOATS = ("signed", "negative", "small", "large", "large-negative", "offset", "huge", "minute")
INTEGERS = ("signed", "negative", "large", "large-negative", "offset")
OUTSIDE = ("outside", "far-outside", "far-below")
NOT_FINITE = ("masked", "nan", "infinity")
STRUCTURES = ("ties", "constant", "sorted", "descending", "zero-row", "sparse", "dominant", "ends")
LAYOUTS = ("strided", "padded", "transposed", "unaligned")
CHOICES = {
    "values": (*FLOATS, *(f"{name}-integers" for name in INTEGERS), *OUTSIDE),
    "structure": (*STRUCTURES, *NOT_FINITE, "masked-row", "value"),
    "sizes": (
        *("halved", "ragged", "tiny", "one", "empty", "larger", "far", "even", "thirds"),
        *("length", "past-2g", "apart"),
    ),
    "layout": (*LAYOUTS, "reversed", "column-major", "newaxis"),
    "history": (
        *("after-similar", "after-shorter", "after-longer", "reread"),
        *("new-values", "repeats", "streams", "remembered", "gradient"),
    ),
    "tool": ("oclgrind", "memcheck", "racecheck"),
}
"""`value` and `length` take a number, as in `value@0.5`. Other sizes may: `ragged@64` has about
that many elements, and `far@2`, `one@2` and `empty@2` are about the second length."""
NAMES = {name: field for field, names in CHOICES.items() for name in names}
WAIVABLE = (*NAMES, *CHOICES, "scalars", "recorded")

_SPELLINGS = {"stretched": "ragged", "oclgrind-aligned": "halved,oclgrind"}
_WORD = re.compile(r"([a-z2-]+)(?:@(-?\d{1,30}(?:\.\d+)?(?:e[+-]?\d{1,3})?))?")
_SMALLER = (4, 16, 48, 64, 256, 4096)  # elements


@dataclass(frozen=True)
class Recipe:
    """Spelled as `--vary` takes it: `negative,ragged@64,alpha=0.5:1234`. Empty means unchanged."""

    seed: int | None = None
    """`None` keeps the values that were timed or recorded."""
    values: str = ""
    structure: str = ""
    sizes: str = ""
    layout: str = ""
    scalars: tuple[tuple[str, str], ...] = ()
    """Arguments by name, each with the text of its new value."""
    history: str = ""
    tool: str = ""
    only: int = 0
    """The input, counted from 1, that gets the values, structure and layout. 0 is all."""

    @classmethod
    def parse(cls, text: str) -> "Recipe":
        words, _, rest = text.partition(":")
        seed, _, size = rest.partition(":")
        if not re.fullmatch(r"\d{0,30}", seed) or size not in ("", "small"):
            raise _misspelled(text)
        recipe = cls(sizes="halved" if size else "")
        for word in _SPELLINGS.get(words, words).split(","):
            recipe |= _choice(word, text)
        return replace(recipe, seed=None if words == "timed" else int(seed or 0))

    def __str__(self) -> str:
        words = [*self._words(), *([f"input@{self.only}"] if self.only else [])]
        return "timed" if self.seed is None else f"{','.join(words) or 'seed'}:{self.seed}"

    def __or__(self, other: "Recipe") -> "Recipe":
        """Both recipes' choices; the other's where both make the same one."""
        chosen = {f.name: value for f in fields(other) if (value := getattr(other, f.name))}
        chosen["scalars"] = tuple(sorted(dict(self.scalars + other.scalars).items()))
        chosen["seed"] = self.seed if other.seed is None else other.seed
        return replace(self, **chosen)

    @property
    def name(self) -> str:
        """Its choices without the seed."""
        return str(self).partition(":")[0]

    @property
    def checks(self) -> list[str]:
        """The names in `skip_checks` that waive it: its choices', and its scalars'."""
        return [re.split("[@=]", word)[0] for word in self._words()]

    @property
    def is_unusual(self) -> bool:
        """Whether a kernel may rightly not take these inputs, so a fault is a policy change."""
        is_extreme = self.values in (*OUTSIDE, "huge", "minute") or self.structure == "ends"
        is_odd = (
            self.sizes.startswith("empty")
            or self.structure in (*NOT_FINITE, "masked-row")
            or self.history == "reread"
        )
        return bool(is_extreme or is_odd or self.layout or self.scalars)

    def reaches(self, place: int) -> bool:
        """Whether the input at this place, counted from 1, is varied."""
        return self.only in (0, place)

    def simpler(self) -> Iterator["Recipe"]:
        """Each has one choice fewer, or smaller inputs. The simplest come first."""
        for field in ("history", "layout", "structure", "values"):
            if getattr(self, field):
                yield self._without(field)
        for scalar in self.scalars:
            yield replace(self, scalars=tuple(s for s in self.scalars if s != scalar))
        if self.only:
            yield replace(self, only=0)
        kind, limit = split(self.sizes)
        if self.seed is None or kind in ("one", "empty", "tiny", "past-2g"):
            return
        is_plain = kind in ("halved", "ragged")
        for count in (n for n in _SMALLER if not (is_plain and limit) or n < limit):
            for other in ("halved",) if kind in ("", "halved") else ("halved", "ragged"):
                yield replace(self, sizes=f"{other}@{count}")

    def _without(self, field: str) -> "Recipe":
        nothing: dict[str, Any] = {field: ""}
        return replace(self, **nothing)

    def _words(self) -> list[str]:
        words = [getattr(self, field) for field in CHOICES]
        return [*filter(None, words), *(f"{name}={value}" for name, value in self.scalars)]


def is_waived(name: str, skipped: Collection[str]) -> bool:
    """Whether `skip_checks` names one of a check's choices, or their whole kind."""
    for word in name.partition(":")[0].split(","):
        choice = re.split("[@=]", word)[0]
        kind = "scalars" if "=" in word else NAMES.get(choice)
        if word in skipped or choice in skipped or kind in skipped:
            return True
    return False


def split(choice: str) -> tuple[str, float]:
    """A choice's name, and its number or 0."""
    name, _, number = choice.partition("@")
    return name, float(number or 0)


def _choice(word: str, text: str) -> Recipe:
    name, is_scalar, value = word.partition("=")
    if is_scalar and re.fullmatch(r"[\w.]+", name):
        return Recipe(scalars=((name, value),))
    if word in ("seed", "timed"):
        return Recipe()
    if re.fullmatch(r"input@\d{1,4}", word):
        return Recipe(only=int(split(word)[1]))
    match = _WORD.fullmatch(word)
    if not match or match[1] not in NAMES:
        raise _misspelled(text, did_you_mean(word, NAMES))
    field = NAMES[match[1]]
    number = ".+" if match[1] == "value" else r"\d{0,9}" if field == "sizes" else ""
    if word == "length" or not re.fullmatch(number, match[2] or ""):
        raise _misspelled(text)
    chosen: dict[str, Any] = {field: word}
    return Recipe(**chosen)


def _misspelled(text: str, hint: str = "") -> UserError:
    return UserError(f"--vary {text}: write it as the report gives it, such as signed:1234.{hint}")
