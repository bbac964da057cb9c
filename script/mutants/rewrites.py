"""Changes that leave a kernel right: other orders of summing, formulas, tilings and spellings."""

from collections.abc import Callable, Iterator

from mutants.mistakes import Change
from mutants.subjects import Subject

_SUM, _GROUPS, _ROWS = "reduce/sum_cpu.cl", "reduce/sum_gpu.cl", "dtypes/rows.cl"
_NEIGHBOURS = "0.25f * (cell[-columns] + cell[columns] + cell[-1] + cell[1])"
_MATMUL, _FUNCTIONS = "matmul/matmul_cpu.cl", "dtypes/functions.h"

REWRITES: dict[str, list[tuple[str, str, str]]] = {
    "scan": [
        ("examples/scan.cl", "reach *= 2", "reach <<= 1"),
        (
            "examples/scan.cl",
            "sums[lane] = i < n ? in[i] : 0;",
            "sums[lane] = 0;\n    if (i < n) sums[lane] = in[i];",
        ),
        (
            "examples/scan.cl",
            "    if (lane == GROUP - 1)",
            "    barrier(CLK_LOCAL_MEM_FENCE);\n    if (lane == GROUP - 1)",
        ),
        ("examples/scan.cl", "if (i < n && block > 0)\n", "if (i >= n || !block) return;\n"),
        ("examples/scan.cl", "sums[lane] += earlier", "sums[lane] = (long)sums[lane] + earlier"),
    ],
    "stencil": [
        (
            "examples/stencil.cl",
            _NEIGHBOURS,
            "((cell[-1] + cell[1]) + (cell[-columns] + cell[columns])) / 4",
        ),
        (
            "examples/stencil.cl",
            _NEIGHBOURS,
            "fma(0.25f, cell[1], fma(0.25f, cell[-1], 0.25f * (cell[columns] + cell[-columns])))",
        ),
        (
            "examples/stencil.cl",
            _NEIGHBOURS,
            "dot((float4)(cell[1], cell[columns], cell[-1], cell[-columns]), (float4)0.25f)",
        ),
        ("examples/stencil.cl", "grid + row * columns", "grid + (size_t)row * columns"),
        ("examples/stencil.cl", "(row + 1 + colour) & 1", "(row + 1 + colour) % 2"),
    ],
    "histogram": [
        ("examples/histogram.cl", "atomic_inc(&own[data[i]])", "atomic_add(own + data[i], 1)"),
        (
            "examples/histogram.cl",
            "        atomic_add(&counts",
            "        if (own[bin]) atomic_add(&counts",
        ),
        ("examples/histogram.cl", "atomic_inc(&own[data[i]])", "atomic_inc(&counts[data[i]])"),
        ("examples/histogram.cl", "own[data[i]]", "own[data[n - 1 - i]]"),
    ],
    "sum": [
        (_SUM, "#define STREAMS 8", "#define STREAMS 2"),
        (_SUM, "#define BLOCK 256", "#define BLOCK 16"),
        (_SUM, "#define BLOCK 256", "#define BLOCK 1000000"),
        (_SUM, "n / (16 * STREAMS * cores)", "0"),  # one plain loop for each core
        (_SUM, "sums[s / 2] +=", "sums[0] +="),
        (_SUM, "collect(partials + other)", "collect(partials + cores - 1 - other)"),
        ("common.h", "(v.x + v.y) + (v.z + v.w)", "v.w + v.z + v.y + v.x"),
    ],
    "sum_in_groups": [
        (_GROUPS, "sums += loaded[u]", "sums += loaded[UNROLL - 1 - u]"),
        (_GROUPS, "sums += loaded[u]", "sums.x += sum4(loaded[u])"),
        (_GROUPS, "count = n / 4", "count = 0"),
        (
            "common.h",
            "COMBINE(room[item], room[item + distance])",
            "COMBINE(room[item + distance], room[item])",
        ),
        (_GROUPS, "    value = 0;\n", "    barrier(CLK_LOCAL_MEM_FENCE);\n    value = 0;\n"),
    ],
    "embedding": [
        ("common.h", "i + 16 <= n", "0"),
        (
            "common.h",
            "store16(to + i, load16(from + i))",
            "vstore16(vload16(0, from + i), 0, to + i)",
        ),
        ("embedding/embedding.cl", "table + ids[row] * WIDTH", "table + (size_t)ids[row] * WIDTH"),
    ],
    "cat": [
        ("shape/cat.cl", "i = at % size", "i = at - tensor * size"),
        ("shape/cat.cl", "min(size - i, end - at)", "min(min(size - i, end - at), 100u)"),
        ("shape/cat.cl", "// Joins", "// It joins"),
    ],
    "softmax": [
        (_ROWS, "exponential(held[h] - top)", "exp(held[h] - top)"),
        (_ROWS, "exponential(held[h] - top)", "two_to_the(held[h] * M_LOG2E_F - top * M_LOG2E_F)"),
        (_ROWS, "1.0f / total(sum, room)", "native_recip(total(sum, room))"),
        (_ROWS, "floats tops = -INFINITY", "floats tops = -FLT_MAX"),
        (
            _ROWS,
            "sum += held[h] = exponential(held[h] - top);",
            "held[h] = exponential(held[h] - top);\n sum += (floats)(FOLD(PLUS, held[h]) / LANES);",
        ),
    ],
    "layer_norm": [
        (
            _ROWS,
            "total(sum, room) / (width * LANES)",
            "total(sum, room) * (1.0f / (width * LANES))",
        ),
        (
            _ROWS,
            "held[h] * scale * load(weight + i) + load(bias + i)",
            "fma(held[h], scale * load(weight + i), load(bias + i))",
        ),
        (
            _ROWS,
            "            squares += held[h] * held[h];",
            "            squares = fma(held[h], held[h], squares);",
        ),
        (_ROWS, "EACH_HELD sum += held[h];", "EACH_HELD sum += held[width - 1 - h];"),
    ],
    "rms_norm_in_groups": [
        (
            _ROWS,
            "rsqrt(total(squares, room) / (width * LANES) + epsilon)",
            "1 / sqrt(total(squares, room) / (width * LANES) + epsilon)",
        ),
        (_ROWS, "held[h] * scale * load(weight + i))", "held[h] * (scale * load(weight + i)))"),
        (
            _ROWS,
            "EACH_HELD squares += held[h] * held[h];",
            "EACH_HELD squares += pown(held[h], 2);",
        ),
    ],
    "row_sum": [
        (_ROWS, "batch += load(", "sum += load("),
        (_ROWS, "load(from + i + u * GROUP)", "load(from + i + (BATCH - 1 - u) * GROUP)"),
    ],
    "log": [
        (_FUNCTIONS, "return log_two(x) * M_LN2_F", "return log(x)"),
        (_FUNCTIONS, "return log_two(x) * M_LN2_F", "return log_two(x) / M_LOG2E_F"),
        (_FUNCTIONS, "(m - 1.0f) / (m + 1.0f)", "(m - 1.0f) * (1.0f / (m + 1.0f))"),
    ],
    "topk": [
        ("axis/state.h", "keys[r] = max(held, key);", "keys[r] = held > key ? held : key;"),
        ("axis/axis_cpu.cl", "step + DEPTH <= end", "DEPTH == 1 && step < end"),
        ("axis/state.h", "key_of(x), index, true)", "key_of(x), index, false)"),
    ],
    "matmul": [
        (_MATMUL, "#pragma unroll 4", "#pragma unroll 2"),
        (_MATMUL, "long k = 0; k < depth; k++", "long k = depth - 1; k >= 0; k--"),
        (
            _MATMUL,
            "sum[r][v] += a[r * K + k] * panel[k * VECTORS + v];",
            "{ const vector p = a[r * K + k] * panel[k * VECTORS + v]; sum[r][v] += p; }",
        ),
    ],
    "fft": [
        ("fft/fft_cpu.cl", "times(turn[i / 2], turn[i - i / 2])", "times(turn[i - 1], turn[1])"),
        ("fft/fft_cpu.cl", "times(z[i], turn[i])", "times(turn[i], z[i])"),
    ],
}


def rewrites(subject: Subject, read: Callable[[str], str]) -> Iterator[Change]:
    for file, old, new in REWRITES[subject.id]:
        at = read(file).index(old)
        yield Change(subject, "innocent", file, at, at + len(old), new)
