"""What all stored records are built from."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from bench_action import limits

FORMAT_VERSION = 1

Severity = Literal["critical", "warning", "info"]
Status = Literal["passed", "failed", "unchecked", "unavailable", "error"]
Percent = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Sample = Annotated[FiniteFloat, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]

_Item = TypeVar("_Item")
Many = Annotated[list[_Item], Field(fail_fast=True)]
"""A list that stops at its first bad item: millions of errors would exhaust memory."""


class Model(BaseModel):
    # Validators are built on first use: most commands need few of them.
    model_config = ConfigDict(defer_build=True)


class Frozen(Model):
    """A record that never changes."""

    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Location(Frozen):
    file: str
    """Relative to the repository's root, where it lies inside."""
    line: int = 1

    @property
    def is_in_repository(self) -> bool:
        return not {"", ".", ".."} & set(self.file.split("/"))
