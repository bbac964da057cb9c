"""The kernels that are changed. Each gets a copy of the suite, so that many can change at once."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent

Region = tuple[str, str, str]
"""A file, the text that the region starts at, and the text that it stops before ("" for none)."""

_BENCHMARK = """\
from bench_action import benchmark

from .{module} import {function} as original


@benchmark(id="{id}", params={params!r})
def subject(b, **params):
    return original(b, **params)
"""


@dataclass(frozen=True)
class Subject:
    id: str
    function: str
    """As `folder.file.function`."""
    params: dict[str, object]
    regions: list[Region]
    """The code that these parameters run."""
    values: list[tuple[str, str]] = field(default_factory=list)
    """Floating-point expressions that could be rounded, each with its file."""
    swaps: list[tuple[str, str]] = field(default_factory=list)
    """Names that could be mistaken for each other."""
    is_gpu_shaped: bool = False

    def write(self, project: Path) -> None:
        """The file `bench.py` in its folder is all of its suite."""
        folder, ignored = project / self.id, shutil.ignore_patterns("__pycache__", "*.toml")
        shutil.copytree(ROOT / "kernels", folder, ignore=ignored)
        shutil.copytree(ROOT / "examples/kernels", folder / "examples", ignore=ignored)
        for file in folder.rglob("*.py"):
            file.write_text(file.read_text().replace("b.device.is_gpu", str(self.is_gpu_shaped)))
        module, _, function = self.function.rpartition(".")
        text = _BENCHMARK.format(module=module, function=function, id=self.id, params=self.params)
        (folder / "bench.py").write_text(text)


_SHARES = ("common.h", "INLINE uint share_begin", "// Vectors of")
_COPY = ("common.h", "INLINE void copy_floats", "INLINE float sum4")
_ARRIVAL = ("common.h", "// In OpenCL 1.2", "#endif")
_ACROSS = ("common.h", "    room[item] = value;", "#undef")
_ROWS = {"rows": 128, "columns": 1024}
_ROW_SWAPS = [("width", "rows"), ("HELD", "LANES")]
_AXIS = ("axis/axis_cpu.cl", "INLINE void finish", "#if SPLIT\n__kernel")
_AXIS_SWAPS = [("columns", "steps"), ("slots", "columns"), ("length", "steps")]
_MATMUL_SWAPS = [("N", "K"), ("K", "M"), ("depth", "DEPTH"), ("width", "WIDTH")]

SUBJECTS = [
    Subject(
        "scan",
        "examples.bench_scan.scan",
        {"n": 262_144},
        [("examples/scan.cl", "__kernel", "")],
        swaps=[("lane", "i"), ("block", "i")],
    ),
    Subject(
        "stencil",
        "examples.bench_stencil.stencil",
        {"rows": 256, "columns": 256},
        [("examples/stencil.cl", "__kernel", "")],
        [
            ("examples/stencil.cl", text)
            for text in ("cell[-1]", "cell[columns]", "cell[-columns] + cell[columns]")
        ],
        [("columns", "(int)(get_global_size(1) + 2)"), ("columns", "256")],
    ),
    Subject(
        "histogram",
        "examples.bench_histogram.histogram",
        {"n": 262_144},
        [("examples/histogram.cl", "__kernel", "")],
        swaps=[("get_global_size", "get_local_size"), ("get_local_id", "get_global_id")],
    ),
    Subject(
        "sum",
        "reduce.bench_reduce.reduce_sum",
        {"n": 262_144},
        [
            ("reduce/sum_cpu.cl", "INLINE float16", ""),
            ("common.h", "INLINE float sum4", "// Finishing"),
            _ARRIVAL,
        ],
        [
            ("reduce/sum_cpu.cl", text)
            for text in ("x[s * spacing + i]", "sum16(sums)", "as_float(collect(partials + other))")
        ],
        [("length", "BLOCK"), ("spacing", "count"), ("cores", "core")],
    ),
    Subject(
        "sum_in_groups",
        "reduce.bench_reduce.reduce_sum",
        {"n": 262_144},
        [("reduce/sum_gpu.cl", "    __local float", ""), _ACROSS],
        [("reduce/sum_gpu.cl", text) for text in ("vectors[i + u * GROUP]", "sum4(sums)")],
        [("groups", "GROUP"), ("count", "n")],
        is_gpu_shaped=True,
    ),
    Subject(
        "embedding",
        "embedding.bench_embedding.embedding",
        {"vocabulary": 4096, "width": 128, "rows": 512},
        [("embedding/embedding.cl", "    for (uint row", "#endif"), _SHARES, _COPY],
        [("common.h", "load16(from + i)")],
        [("WIDTH", "128"), ("WIDTH", "rows")],
    ),
    Subject(
        "cat",
        "shape.bench_shape.cat",
        {"tensors": 12, "rows": 256, "columns": 64},
        [("shape/cat.cl", "    for (uint at", "#endif"), _COPY],
        [("common.h", "load16(from + i)")],
        [("size", "count"), ("size", "16384")],
    ),
    Subject(
        "softmax",
        "dtypes.bench_rows.sweep",
        {"op": "softmax", "dtype": "f32", **_ROWS},
        [
            ("dtypes/rows.cl", "        floats tops", "__kernel"),
            ("dtypes/functions.h", "INLINE floats two_to_the", "INLINE floats log_two"),
        ],
        [
            ("dtypes/rows.cl", text)
            for text in ("held[h] - top", "1.0f / total(sum, room)", "held[h] * scale")
        ],
        _ROW_SWAPS,
    ),
    Subject(
        "layer_norm",
        "dtypes.bench_rows.sweep",
        {"op": "layer_norm", "dtype": "f32", **_ROWS},
        [("dtypes/rows.cl", "        floats sum = 0, squares", "#endif")],
        [
            ("dtypes/rows.cl", text)
            for text in (
                "total(sum, room) / (width * LANES)",
                "load(bias + i)",
                "held[h] * scale * load(weight + i) + load(bias + i)",
            )
        ],
        _ROW_SWAPS,
    ),
    Subject(
        "rms_norm_in_groups",
        "dtypes.bench_rows.sweep",
        {"op": "rms_norm", "dtype": "f32", **_ROWS},
        [("dtypes/rows.cl", "        floats squares = 0", "// The variance"), _ACROSS],
        [("dtypes/rows.cl", text) for text in ("total(squares, room)", "load(weight + i)")],
        _ROW_SWAPS,
        is_gpu_shaped=True,
    ),
    Subject(
        "row_sum",
        "dtypes.bench_rows.row_sum",
        {"dtype": "bf16", "rows": 64, "columns": 4096},
        [("dtypes/rows.cl", "void row_sum", "#ifdef HELD")],
        [("dtypes/rows.cl", text) for text in ("total(sum, room)",)],
        _ROW_SWAPS[:1],
    ),
    Subject(
        "log",
        "dtypes.bench_elementwise.sweep",
        {"op": "log", "dtype": "f32", **_ROWS},
        [("dtypes/functions.h", "    // normal = m", "    const floats special"), _SHARES],
        [
            ("dtypes/functions.h", text)
            for text in ("(m - 1.0f) / (m + 1.0f)", "z * (2 * M_LOG2E_F)", "log_two(x) * M_LN2_F")
        ],
    ),
    Subject(
        "topk",
        "axis.bench_axis.axis_reduction",
        {"op": "topk", "shape": (8, 64, 256), "axis": 2, "strategy": "group", "kind": "fused"},
        [_AXIS, ("axis/state.h", "INLINE ints flip_negatives", "")],
        [("axis/axis_cpu.cl", "RESULT(value_of(&s, rank, length))")],
        _AXIS_SWAPS,
    ),
    Subject(
        "matmul",
        "matmul.bench_matmul.matmul",
        {"n": 256},
        [
            ("matmul/matmul_cpu.cl", "static __attribute__", "#if COMPLEX"),
            ("matmul/matmul_cpu.cl", "INLINE void multiply", ""),
        ],
        [("matmul/matmul_cpu.cl", text) for text in ("a[r * K + k]", "panel[k * VECTORS + v]")],
        _MATMUL_SWAPS,
    ),
    Subject(
        "fft",
        "fft.bench_fft.fft",
        {"n": 1024},
        [
            ("fft/fft_cpu.cl", "INLINE void pass", "// Unzipping"),
            ("fft/fft_cpu.cl", "    const __global real *from = x", ""),
        ],
        [
            ("fft/fft_cpu.cl", text)
            for text in ("rows[2 * row + 1]", "roots[i * k * (ROWS / (radix * done))]")
        ],
        [("ROWS", "N"), ("radix", "RADIX")],
    ),
]
