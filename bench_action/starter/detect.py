"""Recognises the benchmarks and workflows that a repository already has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench_action import config, git
from bench_action.starter import environment, ignoring, imports, suites
from bench_action.starter.native import search
from bench_action.starter.native.model import Tool
from bench_action.starter.native.toolchain import Toolchain
from bench_action.starter.needs import Needs, Reader
from bench_action.starter.packages import MANIFESTS
from bench_action.starter.suites import Found
from bench_action.starter.tree import Tree, text_of
from bench_action.units import some_of
from bench_action.variants import interpreter
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.suites import TESTS

_OF_A_PACKAGE = (config.FILE_NAME, *MANIFESTS, "go.mod")
_CODE = {
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".hip", ".f90", ".rs", ".go", ".zig"),
    *(".py", ".pyx", ".jl", ".java", ".kt", ".scala", ".cs", ".swift", ".js", ".ts", ".rb"),
}
_MANY_SCRIPTS = 10
_WORKFLOWS = (".github/workflows/*.yml", ".github/workflows/*.yaml")


@dataclass(frozen=True)
class Detected:
    root: Path
    in_repository: bool
    folder: Path
    """Where bench.toml belongs: the root, or a monorepo's package."""
    suites: list[Found]
    unrunnable: dict[str, str]
    """Scripts that would not run, each with the reason."""
    tools: list[Tool]
    toolchain: Toolchain
    has_code: bool
    """Of its own, which an example kernel would not measure."""
    needs: Needs
    ignore: list[str]
    workflow: str | None
    """One that already uses this action for the folder."""
    hints: list[str]
    """About what was recognised but the user must set up."""
    python: Interpreter
    """The best there is for the suites."""
    python_setting: str | None

    def described(self) -> Iterator[str]:
        for kind, tool in suites.TOOLS.items():
            if folders := [suite.path.as_posix() for suite in self.suites if suite.kind == kind]:
                yield f"{tool}benchmarks in {some_of(folders, 3)}"
        if folders := [suite.path.as_posix() for suite in self.suites if suite.kind == TESTS]:
            yield f"unit tests in {some_of(folders, 3)}, whose calls will be checked and not timed"
        places = dict.fromkeys((tool.name, tool.evidence) for tool in self.tools)
        yield from (f"{name} benchmarks in {place}" for name, place in places)
        if self.python != interpreter.ours():
            yield f"the project's environment, with Python {self.python.version}"

    @property
    def package(self) -> str:
        """The folder from the root; empty where they are one."""
        return "/".join(self.folder.relative_to(self.root).parts)

    @property
    def has_only_tests(self) -> bool:
        return not self.tools and all(suite.kind == TESTS for suite in self.suites)

    @property
    def scripts(self) -> list[Path]:
        return [file for suite in self.suites if suite.kind == "script" for file in suite.files]

    @property
    def has_many_scripts(self) -> bool:
        """Timing them all would take hours."""
        return len(self.scripts) >= _MANY_SCRIPTS

    @property
    def uses_gpu(self) -> bool:
        beside = {script.parent for script in self.scripts}
        texts = (text_of(file) for file in self.needs.files if file.parent in beside)
        in_scripts = any("triton" in t or ("cuda" in t and "is_available" not in t) for t in texts)
        return in_scripts or self.toolchain.uses_cuda


def detect(cwd: Path) -> Detected:
    repository = git.root_of(cwd)
    root = repository or cwd
    above = (folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root))
    folder = next((f for f in above if any((f / n).is_file() for n in _OF_A_PACKAGE)), root)
    whole = Tree(root)
    tree = whole if folder == root else Tree(folder)
    pythons = environment.candidates(folder, root)
    reader = Reader(whole, folder, [*pythons, interpreter.ours()])
    found, unrunnable = _without_unrunnable(suites.find(tree), reader, folder)
    native = search.find(tree)
    file = folder / config.FILE_NAME
    commands = config.load(file).command if file.is_file() else [t.command for t in native.tools]
    hints = native.hints + [
        f"{path.as_posix()} uses github-action-benchmark. bench-action takes the same inputs: "
        "change that `uses:` line to keep its history."
        for path in whole.having(r"^[^#\n]*uses:.*/github-action-benchmark@", *_WORKFLOWS)
    ]
    needs = reader.needs(found)
    ignore = ignoring.prose(tree, needs.files, has_commands=bool(native.tools))
    workflow = next(_workflows(whole, folder), None)
    python, setting = interpreter.ours(), None
    if needs.requirements or any(suite.kind for suite in found):
        python = environment.choose(pythons, needs)
        setting = environment.setting(python, needs, folder, root)
    return Detected(
        root=root,
        in_repository=bool(repository),
        folder=folder,
        suites=found,
        unrunnable=unrunnable,
        tools=native.tools,
        toolchain=Toolchain.of(commands, native.packages, tree),
        has_code=any(p.suffix in _CODE and not p.parts[0].startswith(".") for p in tree.paths),
        needs=needs,
        ignore=ignore,
        workflow=workflow,
        hints=hints,
        python=python,
        python_setting=setting,
    )


def _without_unrunnable(
    found: list[Found], reader: Reader, folder: Path
) -> tuple[list[Found], dict[str, str]]:
    """A folder of scripts is no suite that anyone has run whole, and one failure fails the gate."""
    kept: list[Found] = []
    unrunnable: dict[str, str] = {}
    for suite in found:
        singles = [Found("script", file.relative_to(folder), [file]) for file in suite.files]
        reasons = {}
        for one in singles if suite.kind == "script" else ():
            if imports.needs_arguments(one.files[0]):
                reasons[one.name] = "needs arguments"
            elif unknown := reader.unknown(suite, one.files[0]):
                reasons[one.name] = f"needs {some_of(unknown)}"
        kept += [one for one in singles if one.name not in reasons] if reasons else [suite]
        unrunnable |= reasons
    return kept, unrunnable


def _workflows(tree: Tree, folder: Path) -> Iterator[str]:
    for path in tree.having(r"^[^#\n]*uses:.*/bench-action@", *_WORKFLOWS):
        names = re.findall(r"^\s*working-directory: *[\"']?([^\"'#\n\0]*)", tree.text(path), re.M)
        places = {tree.folder / name.strip() for name in names}
        gated = {place for place in places if (place / config.FILE_NAME).is_file()}
        if folder in places or (folder == tree.folder and not gated):
            yield path.as_posix()
