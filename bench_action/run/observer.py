"""Who is told how a run is going."""

from bench_action.progress import Progress
from bench_action.verdict.model import Row


class Observer(Progress):
    """This one says nothing."""

    def finished(self, row: Row) -> None:
        """A benchmark needs no more rounds."""

    def idle(self) -> None:
        """Nothing more happens until a file is saved."""
