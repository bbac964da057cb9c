"""Catch2: `--reporter xml`, which keeps long names whole."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from bench_action import limits
from bench_action.importers import catch2, identity
from bench_action.importers.builder import Builder, Malformed, Truncated

NAME = catch2.NAME

_ROOT = re.compile(r"<(Catch2TestRun|Catch)[ >]")


def recognises(text: str) -> bool:
    return "<BenchmarkResults" in text and bool(_ROOT.search(text))


def read(text: str, builder: Builder) -> int:
    if text.count("<") > 20 * limits.BENCHMARKS:
        raise Malformed(f"it is over the limit of {20 * limits.BENCHMARKS:,} XML tags")
    # Starting at the root leaves out any declaration of entities, so none can be expanded.
    root = _ROOT.search(text)
    while root:
        end = text.find(closing := f"</{root[1]}>", root.end())
        if end < 0:
            raise Truncated(f"it has no {closing}")
        try:
            tree = ElementTree.fromstring(text[root.start() : end] + closing)
        except ElementTree.ParseError as error:
            raise Malformed(f"its XML is damaged ({error})") from None
        _read_run(tree, builder)
        root = _ROOT.search(text, end)
    return text.rfind("</Catch")


def _read_run(tree: ElementTree.Element, builder: Builder) -> None:
    found: list[tuple[identity.Case, ElementTree.Element]] = []
    for test in (*tree.iterfind("TestCase"), *tree.iterfind("Group/TestCase")):
        has_failed = test.find("OverallResult[@success='false']") is not None
        if has_failed:
            builder.fail(test.get("name", ""), "an assertion or a benchmark in it failed")
        found += [(c, r) for c, r in _results(test, []) if not has_failed or r.findall("mean")]
    scopes = identity.scopes(case for case, _ in found)
    for (case, result), scope in zip(found, scopes, strict=True):
        name, mean = case.name, result.find("mean")
        if mean is None:
            builder.unreadable(name, scope=scope)
            continue
        try:
            value, low, high = (
                float(mean.get(k, "")) for k in ("value", "lowerBound", "upperBound")
            )
        except ValueError:
            raise Malformed(f"the mean of '{name[:200]}' is not a number") from None
        builder.add(name, [[value]], "ns", scope=scope, bounds=(low, high))


def _results(
    element: ElementTree.Element, outer: list[str]
) -> Iterator[tuple[identity.Case, ElementTree.Element]]:
    if len(outer) > limits.NESTING:
        raise Malformed(f"it nests deeper than the limit of {limits.NESTING} levels")
    titles = [*outer, element.get("name", "")]
    for result in element.iterfind("BenchmarkResults"):
        yield identity.Case(result.get("name", ""), " ".join(titles)), result
    for section in element.iterfind("Section"):
        yield from _results(section, titles)
