"""The hardware counters that are read of a CUDA kernel, by Nsight Compute's names for them."""

from collections.abc import Iterator
from typing import NamedTuple

from bench_action.units import format_change, format_value

Counters = dict[str, dict[str, float]]
"""By kernel, and then by counter."""


class _Meaning(NamedTuple):
    words: str
    least: float
    """A smaller difference is noise, or explains nothing."""
    unit: str = ""


DURATION = "gpu__time_duration.sum"
_L1 = "l1tex__t_sectors_pipe_lsu_mem"
COUNTERS = {
    "dram__bytes_read.sum": _Meaning("reads from device memory", 1 << 18, "B"),
    "dram__bytes_write.sum": _Meaning("writes to device memory", 1 << 22, "B"),
    "smsp__inst_executed.sum": _Meaning("instructions executed by warps", 1000),
    "sm__inst_executed_pipe_tensor.sum": _Meaning("tensor-core instructions", 100),
    f"{_L1}_global_op_ld.sum": _Meaning("32-byte sectors that global loads touch", 1000),
    f"{_L1}_global_op_st.sum": _Meaning("32-byte sectors that global stores touch", 1000),
    f"{_L1}_global_op_red.sum": _Meaning("32-byte sectors that atomic updates touch", 1000),
    f"{_L1}_local_op_ld.sum": _Meaning("32-byte sectors read from local memory or spills", 1000),
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": _Meaning("bank conflicts", 10_000),
    "smsp__thread_inst_executed_per_inst_executed.ratio": _Meaning("active threads a warp", 1),
    "sm__warps_active.avg.pct_of_peak_sustained_active": _Meaning("achieved occupancy", 5, "%"),
}
_LEAST_CHANGE, _MOST_NAMED = 0.05, 3


def moved(base: Counters, head: Counters) -> Iterator[str]:
    """A sentence on the kernel that lost the most time, or on the whole run if it is new."""
    lost = {k: head[k].get(DURATION, 0) - base.get(k, {}).get(DURATION, 0) for k in head}
    kernel = max(lost, key=lost.__getitem__, default="")
    if not base or lost.get(kernel, 0) <= 0:
        return
    if kernel not in base:
        kernel = "The whole run"
        base, head = {kernel: _totals(base)}, {kernel: _totals(head)}
    found = []
    for name in (name for name in COUNTERS if name in base[kernel] and name in head[kernel]):
        meaning, old, new = COUNTERS[name], base[kernel][name], head[kernel][name]
        if abs(new - old) >= max(meaning.least, _LEAST_CHANGE * abs(old)):
            change = f" ({format_change(new / old - 1)})" if old and meaning.unit != "%" else ""
            text = f"{meaning.words} {_amount(old, meaning)} → {_amount(new, meaning)}{change}"
            found.append((abs(new - old) / max(abs(old), abs(new)), text))
    if texts := [text for _, text in sorted(found, reverse=True)[:_MOST_NAMED]]:
        yield f"{kernel}, by Nsight Compute's counters: {'; '.join(texts)}."


def _totals(counters: Counters) -> dict[str, float]:
    names = (name for name in COUNTERS if name.endswith(".sum"))
    return {name: sum(own.get(name, 0) for own in counters.values()) for name in names}


def _amount(value: float, meaning: _Meaning) -> str:
    if meaning.unit == "B":
        return format_value(value / 2**20, "MiB")
    return f"{value:,.0f}{meaning.unit}"
