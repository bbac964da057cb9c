"""What is known of a benchmark or a tested function, and how the report words it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.checks.recorded.search import Search
from bench_action.checks.recorded.sides import Matched
from bench_action.checks.recorded.trial import Difference, Trial
from bench_action.paths import shown
from bench_action.results.model import RECORDED, CheckResult, Location, Measurement
from bench_action.units import plural


@dataclass
class Row:
    record: Measurement
    skipped: Sequence[str]
    is_lent: bool
    calls: list[Matched] = field(default_factory=list)
    gaps: dict[str, str] = field(default_factory=dict)
    """What was not checked, by function."""
    observed: int = 0
    """Calls without arrays whose results agreed."""
    failure: CheckResult | None = None
    is_new: bool = False
    """The change adds the benchmark, and the base computes something else for it."""
    is_fixed: bool = False

    @property
    def has_reference(self) -> bool:
        return has_reference(self.record)

    def fail(self, found: Difference, trial: Trial, root: Path) -> None:
        """`trial` has confirmed the difference."""
        function, recipe, saved = found.matched.call.function, found.recipe, trial.input_file
        ran = [Location(file=shown(Path(file), root), line=line) for file, line in trial.lines]
        place = "" if function == self.record.id else f" in `{function}`"
        text = f"differs from the base{place} {found.text}"
        path = str(saved) if saved and saved.exists() else None
        name = RECORDED if recipe.seed is None else f"{recipe.name}:{RECORDED}"
        self.failure = check("failed", text).but(
            name=name, replay=str(recipe), changed_lines=ran[:5], saved_input=path
        )

    def conclude(self, search: Search | None) -> CheckResult:
        """This also leaves in `gaps` only those that are worth a warning."""
        if search:
            done = {matched.call.function for matched in search.agreed}
            self.gaps = {
                f: why for f, why in self.gaps.items() if f not in done or search.difference
            }
            self.gaps |= {f: why for f, why in search.obstacles.items() if f not in done}
            self.gaps |= search.refusals
        self.is_new |= bool(self.is_lent and self.failure and self.failure.name == RECORDED)
        if self.is_new:
            return check("unavailable", "it is new, and the base computes something else")
        if self.failure:
            self.gaps = {}
            return self.failure
        if self.is_fixed:
            return check("passed", "an intended fix changes its results")
        if count := self.observed + (search.compared if search else 0):
            return check("passed", f"the same results on {plural(count, 'input')}")
        if search and not self.gaps:
            self.gaps[self.record.id] = "there was no time left"
        return check("unavailable", next(iter(self.gaps.values()), "it gives nothing to compare"))


def has_reference(record: Measurement) -> bool:
    return not record.check_waived and not record.checked_by_base


def untimed(id: str, file: str | None) -> Measurement:
    source = Location(file=file) if file else None
    return Measurement(id=id, source=source, check_waived=True, is_untimed=True)


def check(status: str, message: str | None = None) -> CheckResult:
    return CheckResult(name=RECORDED, status=status, message=message, weight="change")
