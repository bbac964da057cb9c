"""What the memory-bound families share on the host; `common.h` is its other half."""

from collections.abc import Callable, Collection

from bench_action import Bench
from bench_action.errors import UserError

WARP = 32


def ceil_div(amount: int, step: int) -> int:
    return -(-amount // step)


def round_up(amount: int, step: int) -> int:
    return ceil_div(amount, step) * step


def power_of_two(at_most: int) -> int:
    return 1 << max(at_most, 1).bit_length() - 1


def lanes_for(count: int, widest: int) -> int:
    """The longest vector, up to `widest`, of which `count` elements are a whole number."""
    return next(lanes for lanes in (16, 8, 4, 1) if lanes <= widest and count % lanes == 0)


def group_size(b: Bench, wanted: int) -> int:
    """`wanted` work-items, or the largest power of two that the device allows."""
    return power_of_two(min(wanted, b.device.max_work_group_size))


def has_ptx(b: Bench) -> bool:
    """Whether the inline PTX in `common.h` runs here: NVIDIA's driver, Ampere or later."""
    return (b.device.compute_capability or (0, 0)) >= (8, 0)


def cpu_tasks(b: Bench, nbytes: int) -> int:
    """How many single-item work-groups share this much memory traffic on a CPU.

    Several for each core, so that one that wakes late or runs slowly is left fewer of them; but
    none so small that handing it out would take longer than doing it.
    """
    return max(1, min(8 * b.device.compute_units, nbytes >> 16))


def cpu_cores(b: Bench, nbytes: int) -> int:
    """How many cores this much memory traffic can keep busy."""
    return min(b.device.compute_units, cpu_tasks(b, nbytes))


def numpy_rival(b: Bench, dtype: str, work: Callable[[], object]) -> Callable[[], object] | None:
    """`work` as a timed reference, where NumPy has the same cores to run on and the same dtype."""
    return work if b.device.kind == "cpu" and dtype != "bf16" else None


def require_32_bit(b: Bench, elements: int) -> None:
    if elements >= 1 << 31:
        b.skip(f"its kernel indexes with 32 bits, too few for {elements:,} elements")


def require_among(**choices: tuple[str, Collection[str]]) -> None:
    """Each keyword is a parameter that `--set` may have changed: its value, and those allowed."""
    for name, (value, allowed) in choices.items():
        if value not in allowed:
            raise UserError(f"cannot set {name} to '{value}': give one of {', '.join(allowed)}.")
