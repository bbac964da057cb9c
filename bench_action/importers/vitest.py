"""vitest: `vitest bench --outputJson FILE`, or from version 5 `--reporter=json`."""

from pathlib import PureWindowsPath
from typing import Any

from bench_action.importers import identity
from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Sample, Schema, first, has

NAME = "vitest"

THREW = "vitest has no result for it, as when it throws"


class _Times(Schema):
    """In ms. It times each call, so the median of a short one is only a tick of the clock."""

    mean: Sample = None
    moe: Sample = None
    samples: Many[Sample] | None = None


class _Task(_Times):
    name: str
    latency: _Times | None = None
    """Version 5 keeps its times here."""
    fromStore: bool = False


class _Group(Schema):
    fullName: str
    benchmarks: Many[_Task]


class _Comparison(Schema):
    tasks: Many[_Task]


class _Test(Schema):
    ancestorTitles: Many[str] = []
    title: str
    status: str = ""
    failureMessages: Many[str] | None = None
    benchmarks: Many[_Comparison] = []


class _Module(Schema):
    groups: Many[_Group] = []
    name: str = ""
    status: str = ""
    message: str = ""
    assertionResults: Many[_Test] = []


class _File(Schema):
    files: Many[_Module] = []
    testResults: Many[_Module] = []


def recognises(document: Any) -> bool:
    if has(first(document, "testResults"), "assertionResults"):  # ordinary tests write this too
        modules = document["testResults"]
        return any(has(m, "name") and ".bench" in str(m["name"]) for m in modules) or any(
            first(test, "benchmarks")
            for module in modules
            if first(module, "assertionResults")
            for test in module["assertionResults"]
        )
    return has(first(document, "files"), "filepath", "groups")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    found = [
        (identity.Case(f"{group.fullName} > {task.name}"), task)
        for module in file.files
        for group in module.groups
        for task in group.benchmarks
    ]
    for module in file.testResults:
        found += _of_tests(module, builder)
    scopes = identity.scopes(case for case, _ in found)
    for (case, task), scope in zip(found, scopes, strict=True):
        times = task.latency or task
        if times.mean is None:
            builder.fail(case.name, THREW, scope)
            continue
        margin = None if times.samples else times.moe
        bounds = None if margin is None else (times.mean - margin, times.mean + margin)
        builder.add(case.name, [times.samples or [times.mean]], "ms", scope=scope, bounds=bounds)


def _of_tests(module: _Module, builder: Builder) -> list[tuple[identity.Case, _Task]]:
    path = PureWindowsPath(module.name)  # which takes either slash; the checkout's is in front
    if module.status == "failed" and module.message:
        builder.fail(path.name, module.message)
    found = []
    for test in module.assertionResults:
        title = " > ".join([path.name, *test.ancestorTitles, test.title])
        if test.status == "failed":
            builder.fail(title, (test.failureMessages or ["it failed"])[0].partition("\n")[0])
        tasks = (task for each in test.benchmarks for task in each.tasks if not task.fromStore)
        found += [(identity.Case(f"{title} > {t.name}", "", path.parent.name), t) for t in tasks]
    return found
