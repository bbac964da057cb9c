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
    criterion,
    criterion_text,
    csv_rows,
    custom,
    data_js,
    go,
    google,
    google_text,
    hyperfine,
    jmh,
    julia,
    libtest,
    luau,
    nvbench,
    plain,
    pyperf,
    pytest_benchmark,
)
from bench_action.importers.sheet import Sheet


class Format(Protocol):
    NAME: str

    def recognises(self, content: Any, /) -> bool: ...

    def read(self, content: Any, sheet: Sheet, /) -> None: ...


JSON: tuple[Format, ...] = (
    *(pytest_benchmark, pyperf, nvbench, google, plain, hyperfine, asv, jmh, benchmarkdotnet),
    *(julia, criterion, data_js, custom, bencher),
)
"""Given a parsed document. The first that recognises it reads it."""

TEXT: tuple[Format, ...] = (
    *(go, libtest, criterion_text, catch2, catch2_xml, google_text, benchmarkjs, luau, asv_text),
)
"""Given the text. All that recognise it read it: one `cargo bench` can print two formats."""

TABLE: Format = csv_rows
"""Given the text that nothing else recognised."""
