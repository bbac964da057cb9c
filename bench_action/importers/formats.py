"""The formats that can be imported."""

from typing import Any, Protocol

from bench_action.importers import (
    asv,
    asv_text,
    bencher,
    benchmarkdotnet,
    benchmarkjs,
    catch2,
    catch2_xml,
    codspeed,
    criterion,
    criterion_text,
    csv_rows,
    cubecl,
    custom,
    data_js,
    divan,
    fluxbench,
    fluxbench_csv,
    fluxbench_text,
    go,
    google,
    google_text,
    gungraun,
    gungraun_text,
    hyperfine,
    jmh,
    jmh_text,
    julia,
    libtest,
    luau,
    nanobench,
    nanobench_csv,
    nanobench_text,
    nvbench,
    plain,
    pyperf,
    pytest_benchmark,
    torch,
    triton,
    triton_csv,
    vitest,
    vitest_text,
)
from bench_action.importers.builder import Builder


class Document(Protocol):
    NAME: str

    def recognises(self, document: Any, /) -> bool: ...

    def read(self, document: Any, builder: Builder, /) -> None: ...


class Text(Protocol):
    NAME: str

    def recognises(self, text: str, /) -> bool: ...

    def read(self, text: str, builder: Builder, /) -> int:
        """Returns how far into the text the tool surely ran. Raises `Truncated` only last."""


JSON: tuple[Document, ...] = (
    *(codspeed, pytest_benchmark, pyperf, nvbench, google, plain, hyperfine, asv, jmh),
    *(benchmarkdotnet, julia, criterion, gungraun, vitest, fluxbench, nanobench),
    *(data_js, custom, bencher),
)
"""The first that recognises a document reads it."""

TEXT: tuple[Text, ...] = (
    *(go, libtest, criterion_text, divan, gungraun_text, catch2, catch2_xml, google_text),
    *(benchmarkjs, vitest_text, jmh_text, luau, asv_text, triton, torch),
    *(fluxbench_text, fluxbench_csv, cubecl, nanobench_text, nanobench_csv),
)
"""All that recognise a text read it: one script can run several tools."""

TABLES: tuple[Text, ...] = (csv_rows, triton_csv)
"""For a text that nothing else recognised."""
