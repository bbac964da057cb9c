"""Weighs the head's checks against the base's. It is blamed only where the base is right."""

import glob
import math
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bench_action.recipes.recipe import NAMES, is_waived
from bench_action.results.model import CheckResult, Location, Measurement
from bench_action.units import format_number

Ruling = Literal["passed", "unavailable", "info", "warning", "changed", "failed"]

_MARGIN = 10  # times the base's error: a sum in another order can have that much more
_FAR_LESS_ACCURATE = 32
_NO_DIGIT_RIGHT = 0.5
_RULINGS: dict[str, Ruling] = {"wrong": "failed", "change": "changed", "warning": "warning"}
_NOT_REPLAYED = re.compile(
    r""" --(?:filter|vary|save-baseline)\b(?:[= ](?!-)(?:'[^']*'|"'"|[^\s'"])+)?"""
)
# Bits that a dtype holds exactly.
_BITS = {"bf16": 8, "f16": 11, "f32": 24, "c64": 24, "f64": 53, "c128": 53, "bool": 1} | {
    f"{kind}{bits}": bits for kind in "iu" for bits in (8, 16, 32, 64)
}
_BITS |= {"f8e5m2": 3, "f8e5m2fnuz": 3, "f8e4m3": 4, "f8e4m3fnuz": 4}


@dataclass(frozen=True)
class Weighed:
    name: str
    ruling: Ruling
    message: str | None = None
    """For a change, it follows the benchmark's name."""
    replay: str | None = None
    cause: Literal["result", "refusal", "accuracy", "reference", "gradient", "declaration"] = (
        "result"
    )
    changed_lines: Sequence[Location] = ()
    saved_input: str | None = None

    @property
    def counts(self) -> bool:
        return self.ruling in ("warning", "changed", "failed")

    def beside(self, change: float | None) -> str:
        """Such as "1.8× faster, 54× less accurate"."""
        is_trade = change is not None and change < -0.05 and self.cause == "accuracy"
        gain = f"{1 / (1 + change):.1f}× faster, " if change and is_trade else ""
        return gain + (self.message or "")


def weigh_all(
    base: Measurement | None, head: Measurement, is_replay: bool, is_new: bool = False
) -> list[Weighed]:
    """`base` is given only where the two can be compared."""
    controls = {check.name: check for check in base.checks} if base else {}
    found = []
    for check in head.checks:
        control = controls.get(check.name)
        if is_replay and base is None:
            control = CheckResult(name=check.name, status="passed")
        found.append(weigh(control, check, is_new))
    return found + (list(_declared(base, head)) if base else [])


def weigh(base: CheckResult | None, head: CheckResult, is_new: bool = False) -> Weighed:
    """`is_new`: there is a base, and it has no benchmark to compare this one with."""

    def ruled(ruling: Ruling, text: str | None, cause: str = "result") -> Weighed:
        evidence = head.changed_lines, head.saved_input
        return Weighed(head.name, ruling, text, head.replay, cause, *evidence)  # type: ignore[arg-type]

    on = f"on {head.given}" if head.given else ""
    fault, finding = (mark.join(filter(None, (on, head.message))) for mark in (", ", ": "))
    is_right = base is not None and base.status == "passed"
    if head.status == "unavailable" or (head.status == "error" and not is_right):
        return ruled("unavailable", head.message)
    if head.status == "error":
        ruling: Ruling = "warning" if head.weight == "warning" else "changed"
        return ruled(
            ruling,
            f"fails on {head.given or 'a run'}, where the base runs: {head.message}",
            "refusal",
        )
    if head.status == "failed":
        is_refused = base is not None and base.status == "error"
        if head.weight == "wrong" and ((is_new and base is None) or is_refused):
            why = "the base refuses that" if is_refused else "the base has nothing to compare"
            return ruled("changed", f"fails its own reference {finding}; {why}")
        if base is None or not is_right:
            return ruled(
                "info",
                fault + ("; the base is wrong too" if base and base.status == "failed" else ""),
            )
        if head.excess is not None and head.excess <= _MARGIN * (base.excess or 0):
            return ruled("info", f"{fault}; the base is nearly as far off")
        if head.weight == "change" and head.given:
            return ruled("changed", f"is wrong {finding}")
        return ruled(_RULINGS[head.weight], fault)
    if base is None or not is_right:
        return ruled("passed", None)
    if not _same_inputs(base, head) or not (base.reference and head.reference):
        if base.formula and head.formula and base.formula != head.formula and head.name == "timed":
            return ruled("changed", "has another reference or check than the base", "reference")
    elif not same_reference(base, head):
        if "gradient" in head.name:
            return ruled("changed", f"gives another gradient than the base {on}", "gradient")
        return ruled(
            "changed", f"passes its own reference {on}, and would fail the base's", "reference"
        )
    losses = [
        (value / base.errors[name][0], value, name)
        for name, (value, innocent) in head.errors.items()
        if name in base.errors and value > max(innocent, _FAR_LESS_ACCURATE * base.errors[name][0])
    ]
    if not losses:
        return ruled("passed", None)
    is_wrong = any(value >= _NO_DIGIT_RIGHT for _, value, _ in losses)
    times, value, name = max(losses, key=lambda loss: loss[1] if is_wrong else loss[0])
    if name.endswith("zeroed"):
        share = f"{value:.2%} of its elements"
        return ruled(
            "changed", f"keeps fewer digits {on}: {share} are 0, and should not be", "accuracy"
        )
    figures = f"{name}, the relative error is {value:.2g} where the base's is {value / times:.2g}"
    if is_wrong:
        return ruled(
            "failed", f"{on}, small values are lost beside large ones: {figures}", "accuracy"
        )
    return ruled("changed", f"{format_number(times)}× less accurate {on}: {figures}", "accuracy")


def replay_command(command: str | None, id: str, check: Weighed) -> str | None:
    """The run's own command, for this benchmark and check alone, and storing nothing."""
    if check.replay is None:
        return None
    start = command if command and "bench-action run" in command else "bench-action run"
    own = shlex.join(["--filter", glob.escape(id), "--vary", check.replay])
    return f"{_NOT_REPLAYED.sub('', start)} {own}"


def is_suspect(check: CheckResult) -> bool:
    """Whether the base's outcome could make this one count."""
    is_inaccurate = any(value > innocent for value, innocent in check.errors.values())
    return is_inaccurate or check.status in ("failed", "error")


def same_reference(one: CheckResult, other: CheckResult) -> bool:
    """Each of one's outputs has its like among the other's, which may have more."""
    return all(
        any(
            len(sums) == len(theirs)
            and all(
                math.isclose(a, b, rel_tol=0, abs_tol=3 * sums[0])
                for a, b in zip(sums[1:], theirs[1:], strict=True)
            )
            for theirs in other.reference
        )
        for sums in one.reference
    )


def waiver(found: Iterable[Weighed]) -> list[str]:
    """What `skip_checks` needs for these checks not to count: for each, its most telling choice."""
    names: list[str] = []
    counted = [check for check in found if check.ruling in ("changed", "failed")]
    for check in (check for check in counted if check.cause != "reference"):
        words = [re.split("[@=]", word)[0] for word in check.name.partition(":")[0].split(",")]
        if check.replay in (None, "timed") or words == ["seed"]:
            if check.ruling == "failed" or check.cause == "accuracy":
                return []  # nothing waives that
        elif not is_waived(check.name, names):
            names.append(max(reversed(words), key=lambda word: NAMES.get(word) != "sizes"))
    # The next seed would find further ones of a kind that fails so often.
    kinds = Counter(NAMES.get(name) for name in names)
    return list(dict.fromkeys(NAMES[n] if n in NAMES and kinds[NAMES[n]] > 2 else n for n in names))


def _same_inputs(base: CheckResult, head: CheckResult) -> bool:
    """One may have more, and other names for them; but no name may stand for other values."""
    old, new = ([text.rpartition("=") for text in side.inputs] for side in (base, head))
    theirs, ours = ({digest for _, _, digest in side} for side in (old, new))
    named = {name: digest for name, _, digest in old if name}
    is_swapped = any(named.get(name, digest) != digest for name, _, digest in new)
    # An earlier release stored no formula, and no digest of a benchmark's own arrays.
    is_within = theirs == ours or (base.formula is not None and (theirs < ours or ours < theirs))
    return is_within and not is_swapped


def _ranges(benchmark: Measurement) -> list[tuple[float, float, bool]]:
    return benchmark.workload.ranges if benchmark.workload else []


def _declared(base: Measurement, head: Measurement) -> Iterator[Weighed]:
    """Ways to an easier check that show without running one."""

    def changed(name: str, text: str) -> Weighed:
        return Weighed(name, "changed", text, cause="declaration")

    if base.varies and not head.varies:
        yield changed("variations", "opted out of variations")
    before, after = (side.tolerance.dtypes if side.tolerance else {} for side in (base, head))
    for name, dtype in before.items():
        if _BITS.get(after.get(name, ""), 99) < _BITS.get(dtype, 0):
            yield changed(
                "dtype",
                f"narrowed its output {name} from {dtype} to {after[name]}".replace("  ", " "),
            )
    wider = list(_ranges(head))
    for low, high, _ in sorted(_ranges(base), key=lambda span: span[0] - span[1]):
        covering = [span for span in wider if span[0] <= low and span[1] >= high]
        if covering:
            wider.remove(min(covering, key=lambda span: span[1] - span[0]))
        elif len(_ranges(head)) >= len(_ranges(base)):
            yield changed("range", f"narrowed the range of an input, which was {low:g} to {high:g}")
            return
