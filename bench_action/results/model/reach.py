"""What benchmarks ran and read, so that a later change can skip those that it does not reach."""

from bench_action.results.model.base import Frozen
from bench_action.results.model.spec import Spec


class Reach(Frozen):
    code: dict[str, list[int]] = {}
    """For each Python file that was imported, the first lines of its functions that ran."""
    files: list[str] = []
    """Those that were used in any other way, so that all of their contents count."""
    searched: list[str] = []
    """The folders that were listed or on `sys.path`, and the modules' files that were sought."""

    def __or__(self, other: "Reach") -> "Reach":
        names = sorted(self.code.keys() | other.code.keys())
        code = {n: sorted({*self.code.get(n, ()), *other.code.get(n, ())}) for n in names}
        files, searched = {*self.files, *other.files}, {*self.searched, *other.searched}
        return Reach(code=code, files=sorted(files), searched=sorted(searched))


class FileReach(Frozen):
    """Of one benchmark file."""

    file: str
    hash: str
    """Of the commit's files and of the variables that it was recorded with."""
    device: str
    """The key of the device."""
    benchmarks: list[Spec]
    loading: Reach
    """A script is loaded by running it to its end."""
    own: dict[str, Reach] = {}
    """By id, what a benchmark adds to that. One that is not here was not recorded."""
    fault: str | None = None
    """What a script raised. Its reach goes as far as it came, and its one benchmark is the file."""
