"""Rewrites a command so that its harness lists its benchmarks, or runs only some of them.

A command is shell text, so a rewriting may miss. Callers look at what it then reports.
"""

import json
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from bench_action.config import Command
from bench_action.results.model import Measurement

_WORD = r"""(?:'[^']*+'|"[^"]*+"|\\.|[^\s;&|<>()'"\\])++"""
_SPECIAL = re.compile(r"[][{}()\\*+?^$|]")


class Name(NamedTuple):
    """Of a benchmark, as its harness knows it."""

    text: str
    package: str = ""


class Harness:
    def __init__(self, command: Command) -> None:
        self._command = command

    def only(self, names: Sequence[Name], seconds: float | None = None) -> str:
        """The text that runs these; each for about `seconds`, if given."""
        raise NotImplementedError

    def listing(self) -> str | None:
        """The text that prints what `listed` reads, and runs nothing."""
        raise NotImplementedError

    def listed(self, output: str) -> list[Name]:
        raise NotImplementedError

    def under(self, text: str, tool: Sequence[str]) -> str | None:
        """With `tool` around the benchmarks' programs alone, where a build tool starts those."""
        return None


class Google(Harness):
    def only(self, names: Sequence[Name], seconds: float | None = None) -> str:
        text = self._with(self._command.run, "filter", _any_of(names))
        # Versions before 1.8 refuse a unit.
        return text if seconds is None else self._with(text, "min_time", f"{seconds:f}")

    def repeating(self, name: Name, iterations: int) -> str:
        """Versions before 1.8 ignore the number. What it prints, in JSON, shows that."""
        text = self._with(self._with(self.only([name]), "format", "json"), "repetitions", "1")
        return self._with(text, "min_time", f"{iterations}x")

    def listing(self) -> str:
        return self._with(self._command.run, "list_tests", "true")

    def listed(self, output: str) -> list[Name]:
        names = re.findall(r'"name": "(.*)"', output) or output.splitlines()
        return [Name(name) for name in names if name.strip()]

    def _with(self, text: str, flag: str, value: str) -> str:
        """Each flag has a variable, which reaches a program behind any script."""
        text = re.sub(rf"[ \t]--benchmark_{flag}={_WORD}", "", text)
        return f"export BENCHMARK_{flag.upper()}={shlex.quote(value)}; {text}"


class Go(Harness):
    FILTER = re.compile(rf"(?<=\s)--?(test\.)?bench(?:=|[ \t]++)({_WORD})")

    def only(self, names: Sequence[Name], seconds: float | None = None, more: str = "") -> str:
        """`more` is a further flag, without its `-`."""
        text, flags = self._command.run, [f"bench={shlex.quote('|'.join(map(_path, names)))}"]
        if seconds is not None:
            text = re.sub(rf"[ \t]--?(test\.)?(benchtime|count)(=|[ \t]++){_WORD}", "", text)
            flags.append(f"benchtime={seconds:f}s")
        # Each package that it is given is linked, whether or not anything of it runs.
        if all(packages := dict.fromkeys(name.package for name in names)):
            left = iter([f" {shlex.join(packages)}"])
            text = re.sub(r"[ \t]\S*\.\.\.(?![^\s;&|)])", lambda _: next(left, ""), text)
        flags += filter(None, [more])
        return self.FILTER.sub(lambda m: " ".join(f"-{m[1] or ''}{flag}" for flag in flags), text)

    def listing(self) -> str | None:
        """Only functions are listed, so a filter for the benchmarks within them would be lost."""
        if "/" in self.FILTER.findall(self._command.run)[0][1]:
            return None
        return self.FILTER.sub(lambda m: f"-{m[1] or ''}list={m[2]}", self._command.run)

    def listed(self, output: str) -> list[Name]:
        texts = re.split(r"^ok\s++(\S++).*", output, flags=re.MULTILINE)
        return [
            Name(name, package)
            for text, package in zip(texts[::2], [*texts[1::2], ""], strict=True)
            for name in re.findall(r"^Benchmark\w*+$", text, re.MULTILINE)
        ]


class Criterion(Harness):
    CARGO = re.compile(rf"\bcargo (?:\+\S++ )?(?:bench|criterion)(?:[ \t]++(?!\d>){_WORD})*+")
    _MARK = re.compile("criterion|--noplot|--(warm-up|measurement)-time|--sample-size")

    def only(self, names: Sequence[Name], seconds: float | None = None) -> str:
        # It takes no time below a second, and spends half of it warming up.
        lasting = "" if seconds is None else " --test" if seconds < 1 else " --profile-time 2"
        return self._with(shlex.quote(_any_of(names)) + lasting)

    def listing(self) -> str | None:
        """Cargo's other harnesses list in the same words, and read a filter in another way."""
        is_known = self._MARK.search(f"{self._command.run} {self._command.output}")
        return self._with("--list") if is_known else None

    def listed(self, output: str) -> list[Name]:
        return list(map(Name, re.findall(r"^(.*): bench(?:mark)?$", output, re.MULTILINE)))

    def under(self, text: str, tool: Sequence[str]) -> str:
        runner = shlex.quote(f"target.'cfg(all())'.runner={json.dumps(list(tool))}")
        return re.sub(r"\bcargo (\+\S+ )?bench", lambda m: f"{m[0]} --config {runner}", text)

    def _with(self, words: str) -> str:
        return self.CARGO.sub(
            lambda m: f"{m[0]}{'' if '--' in m[0].split() else ' --'} {words}", self._command.run
        )


def of(command: Command, ids: Sequence[str] = ()) -> Harness | None:
    """By its text, or by the `ids` that it has reported."""
    if command.timed:
        return None
    if len(Criterion.CARGO.findall(command.run)) == 1:
        return Criterion(command)
    if len(found := Go.FILTER.findall(command.run)) == 1:
        return Go(command) if found[0][0] or re.search(r"\bgo test\b", command.run) else None
    is_google = "--benchmark_" in command.run or any(id.endswith(":cpu_time") for id in ids)
    return Google(command) if is_google and command.run.count("--benchmark_filter") < 2 else None


def known(command: Command) -> Harness:
    """Of one that `of` has recognised, perhaps only by what it reported."""
    return of(command) or Google(command)


def names_of(reported: Sequence[Measurement]) -> list[Name]:
    """For each record of one run, the benchmark that it is a figure of."""
    ids, names = {record.id for record in reported}, []
    for record in reported:
        stems = (record.id[: mark.start()] for mark in re.finditer(":", record.id))
        stem = next((stem for stem in stems if stem in ids), record.id)
        names.append(Name(stem.removesuffix(f" ({record.group})"), record.group or ""))
    return names


def _any_of(names: Sequence[Name]) -> str:
    return f"^({'|'.join(_pattern(name.text) for name in names)})$"


def _path(name: Name) -> str:
    """Go matches each level apart. A number at the end may be its count of threads, or not."""
    *above, last = map(_pattern, name.text.split("/"))
    stem = re.sub(r"-\d+$", "", last)
    leaf = rf"{last}(-\d+)?" if stem == last else f"({stem}|{last})"
    return "/".join(f"^{level}$" for level in (*above, leaf))


def _pattern(text: str) -> str:
    """The harnesses' dialects differ in what may be escaped, and matching too much is harmless."""
    return _SPECIAL.sub(".", text)
