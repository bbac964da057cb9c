"""What a check of a result found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """`digest` names an output that passed, so that the same bytes need no second comparison."""

    status: Literal["passed", "failed", "unchecked"]
    message: str | None = None
    max_error: float | None = None
    cosine: float | None = None
    digest: str | None = None
