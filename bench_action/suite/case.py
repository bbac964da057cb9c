"""What a benchmark function returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Limit = float | Sequence[float | None] | Mapping[Any, float | None] | None


@dataclass(frozen=True, kw_only=True)
class Case:
    """The work to time, and how to tell that its result is right.

    run:        Does the work once. Only this is timed. `None` means "no kernel yet".
    output:     Where `run` leaves its result: an array, a tuple or dict of arrays, or a function
                that returns them. By default, what `run` returns.
    reference:  Returns the right result: an array, or several as in `output`.
    check:      A function that takes the output and says whether it is right, in place of
                `reference`, for work with several right answers. `False` opts out of the result
                check. With neither, no reference is an error.
    atol, rtol: Each element may be off by `atol + rtol * abs(reference)`. With neither, the
                output's dtype sets a limit relative to the reference's largest magnitude.
                A tuple or a dict gives each output its own.
    min_cosine: The least cosine similarity between output and reference.
    reset:      Runs before every `run`, untimed. Device arrays need none: they are restored.
    flops, bytes: The work of one `run`, for GFLOPS and GB/s.
    counts:     Other units of work in one `run`: `{"op": 1000}` reports ns/op.
    timed_reference: Another implementation, timed beside this one for "% of reference".
    op, variant: Cases with the same op, shape and dtype are tabled together by variant.
    shape, dtype: What reports show; by default those of the largest input.
    """

    run: Callable[[], object] | None
    output: Any = None
    reference: Callable[[], Any] | None = None
    check: bool | Callable[[Any], bool] = True
    atol: Limit = None
    rtol: Limit = None
    min_cosine: float = 0.999
    reset: Callable[[], object] | None = None
    flops: float | None = None
    bytes: float | None = None
    counts: Mapping[str, float] = field(default_factory=dict)
    timed_reference: Callable[[], object] | None = None
    op: str | None = None
    variant: str | None = None
    shape: Sequence[int] | str | None = None
    dtype: str | None = None

    @property
    def is_checked(self) -> bool:
        return callable(self.check) or bool(self.check and self.reference)

    def __post_init__(self) -> None:
        for name in ("run", "reference", "reset", "timed_reference"):
            value = getattr(self, name)
            if value is not None and not callable(value):
                raise TypeError(f"Case's {name} must be a function: write {name}=lambda: ...")
        amounts = [("flops", self.flops), ("bytes", self.bytes), *self.counts.items()]
        amounts += [(n, v) for n in ("atol", "rtol") for v in by_output(getattr(self, n)).values()]
        for name, amount in amounts:
            if amount is not None and not 0 <= amount < float("inf"):
                raise ValueError(f"Case's {name} must be a finite number, 0 or more, not {amount}")
        if not -1 <= self.min_cosine <= 1:
            raise ValueError(f"Case's min_cosine must be between -1 and 1, not {self.min_cosine}")


def by_output(limit: Limit) -> dict[str, float | None]:
    """By each output's key, or its place from 1; under "" where it is one for all."""
    if isinstance(limit, Mapping):
        return {str(key): value for key, value in limit.items()}
    if isinstance(limit, Sequence):
        return {str(place): value for place, value in enumerate(limit, 1)}
    return {"": limit}
