"""How slow work says what it is doing."""


class Progress:
    """This one says nothing."""

    def stage(self, text: str, steps: int | None = None) -> None:
        """A stage begins; `advance` will be called `steps` times."""

    def advance(self, id: str) -> None:
        """One step of the stage, for this benchmark, has ended."""
