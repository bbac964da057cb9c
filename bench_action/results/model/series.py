"""Samples."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from bench_action.results.model.base import Frozen, Many, Sample
from bench_action.results.model.rule import Rule
from bench_action.results.quantities import quantity


class Series(Frozen):
    """The samples of one metric."""

    unit: str = "ns"
    better: Literal["lower", "higher"] = "lower"
    runs: Many[Many[Sample]] = Field(default_factory=list)
    """One list of samples for each process."""
    bounds: tuple[FiniteFloat, FiniteFloat] | None = None
    """Another tool's own confidence interval, where it gave one number and no samples."""
    exact: bool = False
    """One number is enough to judge it by its own threshold, as for a size or a count."""
    resolution: Annotated[FiniteFloat, Field(ge=0)] = 0.0
    """In `unit`: a smaller difference is below the tool's clock, or is only its rounding."""
    undirected: bool = False
    """Nothing said which way is better, so `better` is only a default."""
    batch: int = 1

    @property
    def is_count(self) -> bool:
        """The code alone decides it, on any machine."""
        return self.unit != "ns" and (self.exact or quantity(self.unit).is_count)


class Overhead(Frozen):
    """What a run costs beside its measured time, and the rule that it was stored under."""

    runs: Many[Many[Sample]] = Field(default_factory=list)
    process_peaks: Many[Sample] = Field(default_factory=list)
    """Only for memory on the host: the whole process's MiB at each run's peak."""
    rule: Rule = Rule()
