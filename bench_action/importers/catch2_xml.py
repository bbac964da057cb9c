"""Catch2: `--reporter xml`, which keeps long names whole."""

import re
from xml.etree import ElementTree

from bench_action import limits
from bench_action.importers import catch2
from bench_action.importers.sheet import Malformed, Sheet, Truncated

NAME = catch2.NAME

_ROOT = re.compile(r"<(Catch2TestRun|Catch)[ >]")


def recognises(text: str) -> bool:
    return "<BenchmarkResults" in text and bool(_ROOT.search(text))


def read(text: str, sheet: Sheet) -> None:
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
        for case in (*tree.iterfind("TestCase"), *tree.iterfind("Group/TestCase")):
            _read_scope(case, [], sheet)
            if case.find("OverallResult[@success='false']") is not None:
                sheet.fail(case.get("name", ""), "an assertion or a benchmark in it failed")
        root = _ROOT.search(text, end)


def _read_scope(element: ElementTree.Element, outer: list[str], sheet: Sheet) -> None:
    if len(outer) > limits.NESTING:
        raise Malformed(f"it nests deeper than the limit of {limits.NESTING} levels")
    titles = [*outer, element.get("name", "")]
    for result in element.iterfind("BenchmarkResults[mean]"):
        name, mean = result.get("name", ""), next(result.iterfind("mean"))
        try:
            value, low, high = (
                float(mean.get(k, "")) for k in ("value", "lowerBound", "upperBound")
            )
        except ValueError:
            raise Malformed(f"the mean of '{name[:200]}' is not a number") from None
        sheet.add(name, [[value]], "ns", scope=" ".join(titles), bounds=(low, high))
    for section in element.iterfind("Section"):
        _read_scope(section, titles, sheet)
