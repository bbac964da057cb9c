"""NumPy arrays, torch tensors and CuPy arrays behind one set of functions.

None of the three is imported up front: a value cannot be one of their arrays before its owner has
imported them, and a project's own Python may have none.
"""

from __future__ import annotations

import gc
import math
import sys
from typing import TYPE_CHECKING, Any

from bench_action.devices.cuda import memory
from bench_action.devices.other_gpus import is_rocm
from bench_action.suite.runtime import BenchmarkError

if TYPE_CHECKING:
    from numpy.typing import NDArray


FRAMEWORKS = ("torch", "triton", "cupy", "jax", "numba.cuda")
"""They take seconds to import, and open no GPU by that."""


def frameworks() -> tuple[str, ...]:
    return tuple(name for name in FRAMEWORKS if name in sys.modules)


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_ours(value: object) -> bool:
    return _is_instance(value, "bench_action.suite.arrays", "Array")


def is_torch(value: object) -> bool:
    return _is_instance(value, "torch", "Tensor")


def is_cupy(value: object) -> bool:
    return _is_instance(value, "cupy", "ndarray")


def is_writable(value: Any) -> bool:
    """Whether it is an array of numbers that can be copied, restored and poisoned."""
    if _is_instance(value, "numpy", "ndarray"):
        return bool(value.flags.writeable and value.dtype.kind in "biufc")
    return is_cupy(value) or (is_torch(value) and value.layout == sys.modules["torch"].strided)


def gpu_of(value: Any) -> int | None:
    """The CUDA GPU that it lies on."""
    if is_torch(value) and value.is_cuda and not is_rocm(sys.modules["torch"]):
        return int(value.device.index)
    return int(value.device.id) if is_cupy(value) and not is_rocm(sys.modules["cupy"]) else None


def gpu_holding(value: Any) -> int | None:
    """Like `gpu_of`, also for the arrays of JAX, Numba and others, which we can only fetch."""
    if is_torch(value) or is_cupy(value):
        return gpu_of(value)
    if _is_instance(value, "jax", "Array"):
        device, *others = value.devices()
        is_cuda = "cuda" in device.client.platform_version.lower()
        return int(device.local_hardware_id) if is_cuda and not others else None
    if hasattr(type(value), "__cuda_array_interface__"):
        return memory.gpu_at(value.__cuda_array_interface__["data"][0])
    return None


def is_on_a_device(value: Any) -> bool:
    return is_cupy(value) or (is_torch(value) and value.device.type != "cpu")


def in_place(value: Any) -> Any:
    """One of `b`'s arrays as its tensor, where it has one."""
    return value._tensor if _is_ours(value) and value._tensor is not None else value


def size_and_dtype(value: Any) -> tuple[int, str]:
    """Of a result, fetching it only where nothing else tells."""
    from bench_action.suite.dtypes import NARROW, DType

    if _is_ours(value):
        return value.size, value.dtype
    if gpu_of(value) is not None and (
        value.dtype.itemsize > 1 or DType.name_of(value.dtype) in NARROW
    ):
        return math.prod(value.shape), DType.name_of(value.dtype)
    values, dtype = to_numpy(value)
    return int(values.size), dtype


def current_stream() -> int:
    """The stream that the frameworks launch on; 0 is the default one."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    of_torch = torch and torch.cuda.is_initialized() and torch.cuda.current_stream().cuda_stream
    return int(of_torch or (cupy and cupy.cuda.get_current_stream().ptr) or 0)


def known_streams() -> set[int]:
    """Those that the frameworks have made or could hand out."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    found = set()
    if torch and torch.cuda.is_initialized():  # it deals them out in turn, from a pool of 32
        found |= {torch.cuda.Stream().cuda_stream for _ in range(32)}
    if cupy:
        found |= {value.ptr for value in gc.get_objects() if type(value) is cupy.cuda.Stream}
    return found


def free_cached_memory() -> None:
    """Give the GPU's memory back, for the other side's process and the next benchmark."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def to_numpy(value: Any) -> tuple[NDArray[Any], str]:
    """A result as a NumPy array, with the name of the dtype that it was computed in."""
    from bench_action.suite.dtypes import NARROW, DType

    if _is_ours(value):
        return value.read(), value.dtype
    if is_torch(value):
        value = value.detach().to_dense().cpu()
        if value.is_floating_point() and (name := DType.name_of(value.dtype)) in NARROW:
            return value.float().numpy(), name
        is_one_byte = value.is_floating_point() and value.element_size() == 1
        value = (value.float() if is_one_byte else value).numpy(force=True)
    values = value.get() if is_cupy(value) else _as_array(value)
    if (name := DType.name_of(values.dtype)) in NARROW:  # JAX's, from ml_dtypes
        return values.astype("float32"), name
    return values, name


def overwrite(target: Any, source: Any) -> None:
    """As the array's owner would: torch counts this write, and a cache may rightly go by that."""
    if is_torch(target):
        with sys.modules["torch"].inference_mode(target.is_inference()):
            target.detach().copy_(source)
    else:
        target[...] = source


def span(value: Any) -> tuple[int, int]:
    """The addresses that an array lies between, as far as its strides are positive."""
    if is_torch(value):
        start, strides = value.data_ptr(), [s * value.element_size() for s in value.stride()]
    else:
        start, strides = value.data.ptr if is_cupy(value) else value.ctypes.data, value.strides
    return start, start + 1 + sum(
        max(0, (n - 1) * s) for n, s in zip(value.shape, strides, strict=True)
    )


def copy(value: Any) -> Any:
    return value.detach().clone() if is_torch(value) else value.copy()


def assign(target: Any, source: Any) -> None:
    # `.data` also takes writes where autograd or inference mode guards the tensor itself.
    (target.data if is_torch(target) else target)[...] = source


def same_bits(one: Any, other: Any) -> bool:
    return bool((as_bytes(one) == as_bytes(other)).all())


def poisoned_like(value: Any) -> Any:
    """A new array like `value`, of NaN or, for integers, of 0xA5 bytes."""
    if is_torch(value):
        result, is_float = value.new_empty(value.shape), value.is_floating_point()
        is_float |= value.is_complex()
    else:
        result, is_float = value.copy(), value.dtype.kind in "fc"
    as_bytes(result)[...] = 0xFF if is_float else 1 if "bool" in str(value.dtype) else 0xA5
    return result


def as_bytes(value: Any) -> Any:
    if is_torch(value):
        dense = value.detach().to_dense().resolve_conj().resolve_neg().contiguous()
        # A single element counts as contiguous at any stride.
        return dense.as_strided((dense.numel(),), (1,)).view(sys.modules["torch"].uint8)
    return value.ravel().view("uint8")


def _as_array(value: Any) -> NDArray[Any]:
    """Text, ragged lists and the like become one object, to be compared with `==`."""
    import numpy as np

    try:
        values = np.asarray(value)
    except ValueError:
        values = None
    except TypeError as error:
        raise BenchmarkError(
            f"a {type(value).__name__} cannot be checked ({error}): make `output` a function that "
            "returns a NumPy array"
        ) from None
    if values is None or (values.dtype.kind in "US" and not isinstance(value, np.ndarray)):
        values = np.empty((), object)
        values[()] = value
    return values
