"""bench.toml."""

import re
import tomllib
from collections import Counter
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from bench_action import files, limits
from bench_action.errors import UserError, did_you_mean
from bench_action.patterns import Patterns, ignore_patterns
from bench_action.recipes.recipe import WAIVABLE
from bench_action.results.model import Severity
from bench_action.results.quantities import Better
from bench_action.units import parse_percent

FILE_NAME = "bench.toml"


def _refuse_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank. Fill it in, or remove the key")
    return text


Threshold = Annotated[float, BeforeValidator(parse_percent, json_schema_input_type=float | str)]
Words = Annotated[
    list[str],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=list[str] | str,
    ),
]
Text = Annotated[str, AfterValidator(_refuse_blank)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Samples = Annotated[int, Field(gt=0, le=limits.SAMPLES_PER_PROCESS)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                known = f" The keys here are {', '.join(cls.model_fields)}."
                raise ValueError(
                    f"unknown key '{key}'.{did_you_mean(key, cls.model_fields) or known}"
                )
        return table


class Expression(Table):
    expr: str
    """A condition that must hold, such as `matmul_512 < 50 * ms`."""
    severity: Severity = "critical"


class Overrides(Table):
    threshold: Threshold | None = None
    """The slowdown that matters, in percent."""
    severity: Severity | None = None
    better: Better | None = None
    """For a figure of another tool's or of a command's, whose unit does not say."""
    samples: Samples | None = None
    """Samples in each process."""
    timeout: Seconds | None = None
    count_at: dict[str, int | float | str] | None = None
    """The parameters at which Oclgrind counts it; by default each size is cut down."""
    was: Text | None = None
    """Its id before a rename. It is compared with that benchmark, and continues its history."""
    quarantine: Text | None = None
    """Why it is in quarantine. It runs and is reported, and cannot fail the gate."""
    skip_checks: Words | None = None
    """Checks on other inputs that it is spared, as a failure names them."""

    @model_validator(mode="after")
    def _refuse_misspelled_checks(self) -> "Overrides":
        for name in self.skip_checks or ():  # any other name may be a parameter's
            if name == "timed":
                raise ValueError("skip_checks: the timed inputs are always checked. Drop 'timed'")
            if name not in WAIVABLE and (near := get_close_matches(name, WAIVABLE, 1, 0.85)):
                raise ValueError(f"skip_checks: no check is '{name}'. Did you mean '{near[0]}'?")
        return self


class Command(Table):
    id: Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
    run: Annotated[str, Field(min_length=1)]
    """A shell command. Output in a known format is read; otherwise the command is timed."""
    build: str | None = None
    """Runs once in each side's checkout."""
    output: str | None = None
    """The file or folder that `run` writes its results to, if not standard output."""
    benchmark_files: Words = []
    """Patterns of the files that define its benchmarks. The head's copies run on both sides."""
    timed: bool = False
    """Time the command as a whole, whatever it prints."""
    cpus: Annotated[int, Field(ge=1)] | None = None
    """Keep it to this many cores, the same for both sides. 1 suits code with one thread."""
    trace: bool = True
    """If it launches OpenCL or CUDA kernels, time and check them too, in further runs."""
    group: str | None = None
    tags: Words = []
    severity: Severity = "critical"
    threshold: Threshold | None = None
    timeout: Seconds | None = None

    @model_validator(mode="after")
    def _refuse_what_cannot_run(self) -> "Command":
        if self.timed and self.output:
            raise ValueError("a timed command has no results to read. Drop `timed` or `output`")
        if not self.run.strip() or "\0" in f"{self.run}{self.build}{self.output}":
            raise ValueError("`run` is blank, or a setting holds a NUL character. Correct it")
        for pattern in self.benchmark_files:
            if not Path(pattern).parts or {"/", ".."} & set(Path(pattern).parts):
                raise ValueError(
                    f"benchmark_files: {pattern!r} is no pattern of files in the repository. "
                    'Write it like "**/*_test.go" or "benches/"'
                )
        return self


class Drift(Table):
    ref: str
    """A commit, branch or tag; a pattern such as `v*` means the nearest such tag."""
    threshold: Threshold | None = None
    """By default, each benchmark's own."""
    severity: Severity = "warning"


class Config(Table):
    suite: Words | None = None
    """Folders and `bench_*.py` files, relative to this file; `builtin`; or `asv:`, `pytest:` or
    `script:` before the path of a suite that was written for another tool. `tests:` names unit
    tests, whose calls are checked and not timed."""
    default_tag: str | None = None
    """Only benchmarks with this tag run, unless --filter, --group or --tag is given."""
    device: str | None = None
    threshold: Threshold | None = None
    """For benchmarks that name none; 5 by default."""
    timeout: Seconds = 120
    """Seconds that any one step of a benchmark may take."""
    time_budget: Seconds | None = None
    """Seconds after which undecided benchmarks get no more rounds."""
    setup: str | None = None
    """A shell command that runs once in each side's checkout, before anything is imported."""
    python: Text | None = None
    """The interpreter of the project's own environment, relative to this file; by default, ours."""
    python_path: Words = []
    """Folders to import from, relative to the repository's root."""
    shared: Words = []
    """Paths or patterns that git does not track and both sides see, such as downloaded data."""
    ignore: Words = []
    """Patterns as in a .gitignore beside this file. A change to these alone runs nothing."""
    env: Words = []
    """Patterns of further environment variables that benchmarks may see."""
    counts: bool = False
    """Count the instructions of changed kernels on Oclgrind, and of commands on Callgrind."""
    verify: list[Expression] = []
    derived: dict[str, str] = {}
    benchmarks: dict[str, Overrides] = {}
    """By id or pattern; these override the decorator."""
    command: list[Command] = []
    drift: Drift | None = None

    @model_validator(mode="after")
    def _refuse_duplicate_commands(self) -> "Config":
        for id, count in Counter(command.id for command in self.command).items():
            if count > 1:
                raise ValueError(f"{count} commands have the id '{id}'. Give each its own")
        return self

    @model_validator(mode="after")
    def _refuse_what_is_no_path(self) -> "Config":
        if self.python and not self.python.isprintable():
            raise ValueError('python: it is no path. Write it like ".venv/bin/python"')
        return self

    @model_validator(mode="after")
    def _refuse_what_cannot_be_shared(self) -> "Config":
        for pattern in self.shared:
            parts = Path(pattern.removeprefix("../")).parts
            is_odd = any(p in ("/", "..") or "\0" in p or ("**" in p != "**") for p in parts)
            if is_odd or not parts:
                raise ValueError(
                    f"shared: {pattern!r} is no path or pattern in the repository or beside it. "
                    'Write it like "data/", "**/*.npy" or "../data"'
                )
        return self

    @model_validator(mode="after")
    def _refuse_unclear_renames(self) -> "Config":
        new_ids: dict[str, str] = {}
        for new, old in self.renames.items():
            if new == old:
                raise ValueError(f"[benchmarks.{new}] has its own id as `was`. Give the old one")
            if ("*" in new) != ("*" in old):
                raise ValueError(
                    f"[benchmarks.{new}] was '{old}', and only one of the two has a `*`. Write "
                    "two ids, or two patterns with one `*` each"
                )
            if new_ids.setdefault(old, new) != new:
                raise ValueError(f"both '{new_ids[old]}' and '{new}' have was = '{old}'. Keep one")
        return self

    @model_validator(mode="after")
    def _refuse_what_cannot_be_ignored(self) -> "Config":
        for pattern in self.ignore:
            try:
                ignore_patterns([pattern])
            except (ValueError, re.error):
                raise ValueError(
                    f'ignore: {pattern!r} is no pattern. Write it like "docs/**" or "*.md"'
                ) from None
        return self

    @property
    def renames(self) -> dict[str, str]:
        return {new: table.was for new, table in self.benchmarks.items() if table.was}

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.benchmarks)

    @property
    def is_built(self) -> bool:
        return bool(self.setup or any(command.build for command in self.command))

    def overrides_for(self, id: str) -> Overrides:
        """Patterns apply in the file's order, and the exact id last."""
        tables = [self.benchmarks[pattern] for pattern in self.patterns.naming(id)]
        settings = {
            k: v for table in tables for k, v in table.model_dump(exclude_none=True).items()
        }
        return Overrides.model_construct(**settings)


def candidates(cwd: Path, root: Path) -> list[Path]:
    """Where the config for `cwd` may be, nearest first."""
    return [folder / FILE_NAME for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]


def load(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(files.read_text(path, limits.CONFIG_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: is not valid TOML: {error}. Correct that line.") from None
    except ValidationError as error:
        cause = files.explain(error).rstrip(".")
        raise UserError(
            f"{path}: {cause}{'' if cause.endswith('?') else '.'} "
            "See docs/reference/configuration.md."
        ) from None
