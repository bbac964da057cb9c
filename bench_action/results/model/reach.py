"""What benchmarks ran and read, so that a later change can skip those that it does not reach."""

from bench_action.results.model.base import Frozen
from bench_action.results.model.spec import Spec

Lines = dict[str, list[int]]


class Held(Frozen):
    """What the global variables of one name held, as a registry does."""

    code: Lines = {}
    """Functions that did not run."""
    variables: list[str] = []
    """The names of others, whose values lead to such functions."""

    def __or__(self, other: "Held") -> "Held":
        variables = sorted({*self.variables, *other.variables})
        return Held(code=_joined(self.code, other.code), variables=variables)


class Reach(Frozen):
    code: Lines = {}
    """For each Python file that was imported, the first lines of its functions that ran."""
    files: list[str] = []
    """Those that were used in any other way, so that all of their contents count."""
    searched: list[str] = []
    """The folders that were listed or on `sys.path`, and the modules' files that were sought."""
    held: dict[str, Held] = {}
    lost: Lines = {}
    """Functions that no variable held, so that nothing says who can call them."""
    holds_more: bool = False
    """There was too much to follow, so `held` is incomplete."""

    def __or__(self, other: "Reach") -> "Reach":
        shared = self.held.keys() & other.held.keys()
        return Reach(
            code=_joined(self.code, other.code),
            files=sorted({*self.files, *other.files}),
            searched=sorted({*self.searched, *other.searched}),
            held=self.held | other.held | {n: self.held[n] | other.held[n] for n in shared},
            lost=_joined(self.lost, other.lost),
            holds_more=self.holds_more or other.holds_more,
        )


def _joined(one: Lines, other: Lines) -> Lines:
    names = sorted(one.keys() | other.keys())
    return {name: sorted({*one.get(name, ()), *other.get(name, ())}) for name in names}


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
